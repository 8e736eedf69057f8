"""A command of the user's: a Hydra app, or any other program."""
