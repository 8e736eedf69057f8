"""Deciding what to recommend, from a run's folder alone. Imports no torch, and words nothing."""
