"""A training function of the user's, called in a process of its own for each trial."""
