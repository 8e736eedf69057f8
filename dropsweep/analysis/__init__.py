"""The recommendation, the report and the closing summary, from a run's folder alone. Imports no torch."""
