"""dropsweep's own training loop, for its own models and for a user's nn.Module."""
