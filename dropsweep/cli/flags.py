"""What we have to know about a command line before Hydra, which is slow to import, reads it."""

_SWEEP_FLAGS = ("-m", "--multirun")
_PLUGIN_CHOICES = ("hydra/sweeper=", "hydra/launcher=")


def asks_for_sweep(arguments: list[str]) -> bool:
    return any(argument in _SWEEP_FLAGS for argument in arguments)


def chooses_sweeper_or_launcher(arguments: list[str]) -> bool:
    return any(argument.startswith(_PLUGIN_CHOICES) for argument in arguments)
