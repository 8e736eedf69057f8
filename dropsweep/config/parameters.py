"""What a user's class or function can be called with."""

import inspect
import sys
from functools import cache, partial
from typing import Any, NamedTuple

from dropsweep.core.sites import sounds_like_rate

NO_DEFAULT = inspect.Parameter.empty


class TargetParameters(NamedTuple):
    # Each named parameter, with its default or `NO_DEFAULT`.
    defaults: dict[str, Any]
    # Whether it also takes keywords of any other name, through `**`.
    takes_any: bool


@cache
def parameters_of(function: Any) -> TargetParameters:
    try:
        signature = _signature_of(function)
    except ValueError:
        # Compiled code may have no signature, so nothing can be ruled out.
        return TargetParameters(defaults={}, takes_any=True)

    defaults = {}
    takes_any = False
    for parameter in signature.parameters.values():
        if parameter.kind == parameter.VAR_KEYWORD:
            takes_any = True
        elif parameter.kind != parameter.VAR_POSITIONAL:
            defaults[parameter.name] = parameter.default
    return TargetParameters(defaults, takes_any)


def _signature_of(function: Any) -> inspect.Signature:
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        # Annotations are evaluated only now, and may name what only a type checker imports.
        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


def tuples_of_rates(bound: partial[Any]) -> dict[str, tuple[Any, ...]]:
    """The keywords that a config holds as lists of rates, but whose defaults are tuples."""
    tuples = {}
    for name, value in bound.keywords.items():
        if not (isinstance(value, list) and sounds_like_rate(name)):
            continue
        if type(parameters_of(bound.func).defaults.get(name)) is tuple:
            tuples[name] = tuple(value)
    return tuples
