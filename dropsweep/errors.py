"""The one exception that users are meant to see, and any other in a line."""

from dropsweep.redaction import redact

MAX_ERROR_LENGTH = 500


class DropsweepError(Exception):
    """A problem that the user can fix. The command line prints the message without a traceback."""


def describe_error(error: BaseException) -> str:
    return " ".join(redact(f"{type(error).__name__}: {error}").split())[:MAX_ERROR_LENGTH]
