"""Presenting a verdict: the closing summary, the figures and report.html. Decides nothing."""
