"""The one exception that users are meant to see."""


class DropsweepError(Exception):
    """A problem that the user can fix. The command line prints the message without a traceback.

    Example:
        >>> try:
        ...     dropsweep.load("no/such/folder")
        ... except dropsweep.DropsweepError as error:
        ...     print(error)
    """
