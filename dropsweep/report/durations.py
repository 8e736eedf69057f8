"""Lengths of time in words."""

from dropsweep.storage.presence import Forecast

_MINUTE = 60
_HOUR = 60 * _MINUTE
_DAY = 24 * _HOUR


def duration_text(seconds: float) -> str:
    """In one unit, and with no more digits than an estimate deserves."""
    if seconds < 100:
        return f"{max(1, round(seconds))} s"
    if seconds < 100 * _MINUTE:
        return f"{round(seconds / _MINUTE)} min"
    if seconds < 2 * _DAY:
        return f"{round(seconds / _HOUR, 1):g} h"
    return f"{round(seconds / _DAY, 1):g} days"


def time_left_text(forecast: Forecast) -> str:
    if forecast.seconds is None or forecast.most_seconds is None:
        return "the time left is not known until a trial completes"
    expected = duration_text(forecast.seconds)
    most = duration_text(forecast.most_seconds)
    if most == expected:
        return f"about {expected} left"
    return f"about {expected} left, or up to {most} with more seeds"
