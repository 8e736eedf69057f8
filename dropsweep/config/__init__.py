"""The typed schema of a run, and its validation. Imports no torch."""
