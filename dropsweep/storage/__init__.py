"""A run's folder and its study: the only code that knows their names and formats."""
