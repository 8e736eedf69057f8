"""The `dropsweep` command, and its hand-over to Hydra."""
