"""A run's folder and its study: what they hold, and how that is read and written."""
