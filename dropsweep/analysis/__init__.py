"""The report and the closing summary, from the tables alone. Imports no torch."""
