"""The keys of a model or a training function are the parameters of its signature.

Hydra accepts any `model.*` or `trainer.*` key, so it is here that a wrong one is refused. A
parameter that the config leaves out is added with its default, which lets it be a site.
"""

import inspect
import sys
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from omegaconf import DictConfig, OmegaConf, open_dict

from dropsweep.config import usercode
from dropsweep.config.messages import unknown_key_message
from dropsweep.config.overrides import escaped
from dropsweep.config.schema import BUILT_IN_MODELS, Config
from dropsweep.core.sites import is_listed, is_numbered, sounds_like_rate
from dropsweep.errors import DropsweepError

# The arguments that dropsweep itself passes to a target that has a parameter of that name.
SUPPLIED = {
    "model": ("in_features", "input_shape", "n_classes", "num_classes"),
    "trainer": ("seed", "report", "device", "folder"),
}
# Those of them that a user sets with a top-level key of the same name.
_SUPPLIED_FROM_KEYS = ("seed", "device")

# The parameters of our own networks, besides their rates. They are listed here because reading the
# signatures would import torch.
_BUILT_IN_PARAMETERS = ("hidden", "noise", "init")
_CNN_PARAMETERS = ("channels",)

# Only a default of exactly one of these types becomes a key.
_PLAIN_TYPES = (bool, int, float, str)
_NO_DEFAULT = inspect.Parameter.empty


class TargetParameters(NamedTuple):
    """What a class or function can be called with."""

    # Each named parameter, with its default or `inspect.Parameter.empty`.
    defaults: dict[str, Any]
    # Whether it also takes keywords of any other name, through `**`.
    takes_any: bool


@dataclass(frozen=True)
class _TargetNode:
    """The `model` or `trainer` node of a config, with what the command says about its keys.

    A parameter's *name* is `dropout1`, and its *key* is `model.dropout1`.
    """

    root: str
    node: DictConfig
    listed_sites: Collection[str]
    typed_keys: set[str]

    def key(self, name: str) -> str:
        return f"{self.root}.{name}"

    def names(self) -> list[str]:
        return [str(name) for name in self.node]

    def numbered_rates(self) -> list[str]:
        """The names such as `dropout1`."""
        return [name for name in self.names() if is_numbered(self.key(name))]

    def is_listed_site(self, name: str) -> bool:
        return is_listed(self.key(name), self.listed_sites)

    def is_asked_for(self, name: str) -> bool:
        """Whether the user sets the key in the command, or lists it in `sweep.sites`."""
        return self.key(name) in self.typed_keys or self.is_listed_site(name)

    def has(self, name: str) -> bool:
        """OmegaConf's `in` alone overlooks a key whose value is `???`."""
        return name in self.node or OmegaConf.is_missing(self.node, name)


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


def default_in_signature(config: Config, key: str) -> Any:
    """The value that a key has if the config leaves it out. None if it has no plain default."""
    if config.target in BUILT_IN_MODELS:
        return config.model["dropout2"] if is_numbered(key) else None

    parameters = parameters_of(usercode.load(config.target))
    name = key.removeprefix(f"{config.root}.")
    default = parameters.defaults.get(name)
    return default if type(default) in _PLAIN_TYPES else None


def fit_to_signature(composed: DictConfig, typed_keys: set[str]) -> set[str]:
    """Refuse the keys that the target does not take, and add its defaults to `composed`.

    `typed_keys` are those that the command names. Returns the keys that were added.
    """
    root = "trainer" if composed.trainer else "model"
    node = composed[root]
    listed_sites = composed.sweep.sites or ()
    target = _TargetNode(root=root, node=node, listed_sites=listed_sites, typed_keys=typed_keys)
    _require_target(target)

    with open_dict(node):
        if node._target_ in BUILT_IN_MODELS:
            defaults = _fit_built_in_model(target)
        else:
            defaults = _fit_users_target(target)
        added = {name: value for name, value in defaults.items() if name not in node}
        node.update(escaped(added))
    return {target.key(name) for name in added}


def _require_target(target: _TargetNode) -> None:
    if "_target_" in target.node:
        return
    message = f"{target.root}._target_ is not set."
    if target.root == "trainer":
        message += " The trainer.* keys need trainer=function trainer._target_=FILE.FUNCTION."
    raise DropsweepError(message)


def _fit_built_in_model(target: _TargetNode) -> dict[str, Any]:
    """Check the keys of one of our own networks, and return the defaults of its listed sites."""
    known = [*target.numbered_rates(), *_BUILT_IN_PARAMETERS]
    if BUILT_IN_MODELS[target.node._target_] == "cnn":
        known += _CNN_PARAMETERS
    _refuse_unknown_names(target, known)

    defaults = {}
    for site in target.listed_sites:
        name = site.removeprefix("model.")
        if is_numbered(target.key(name)):
            # A later layer drops at the rate of the second, unless it has a key of its own.
            defaults[name] = target.node.get("dropout2", 0.0)
    return defaults


def _fit_users_target(target: _TargetNode) -> dict[str, Any]:
    """Check the keys of a user's model or training function, and return the defaults to add."""
    is_function = target.root == "trainer"
    load = usercode.load_script if is_function else usercode.load
    parameters = parameters_of(load(target.node._target_))

    _remove_unwanted_rates(target, parameters)
    if not parameters.takes_any:
        _refuse_unknown_names(target, list(parameters.defaults))
    if is_function:
        _refuse_supplied_names(target)
    return _defaults_to_add(target, parameters)


def _remove_unwanted_rates(target: _TargetNode, parameters: TargetParameters) -> None:
    """Our config groups offer numbered rates. A target with no use for them need not take them."""
    has_own_rates = any(sounds_like_rate(name) for name in parameters.defaults)
    takes_rates_as_keywords = parameters.takes_any and not has_own_rates

    for name in target.numbered_rates():
        if name in parameters.defaults or target.is_asked_for(name):
            continue
        # Only the rates of hidden layers are passed unasked, and dropout0 is that of the inputs.
        if takes_rates_as_keywords and name != "dropout0":
            continue
        del target.node[name]


def _refuse_unknown_names(target: _TargetNode, known: list[str]) -> None:
    for name in target.names():
        is_for_hydra = name.startswith("_") and name.endswith("_")
        if name in known or is_for_hydra:
            continue
        known_keys = [target.key(known_name) for known_name in known]
        raise DropsweepError(unknown_key_message(target.key(name), known_keys))


def _refuse_supplied_names(target: _TargetNode) -> None:
    for name in SUPPLIED[target.root]:
        if name not in target.node:
            continue
        message = f"{target.key(name)} cannot be set: dropsweep passes it to each trial."
        if name in _SUPPLIED_FROM_KEYS:
            message += f" Use {name}=... instead."
        raise DropsweepError(message)


def _defaults_to_add(target: _TargetNode, parameters: TargetParameters) -> dict[str, Any]:
    """Values for the parameters that the config leaves out. Raises if a required one has none."""
    defaults = {}
    for name, default in parameters.defaults.items():
        if name in SUPPLIED[target.root] or target.has(name):
            continue

        is_required = default is _NO_DEFAULT
        is_required_rate = is_required and sounds_like_rate(name)
        if type(default) in _PLAIN_TYPES:
            defaults[name] = default
        elif is_required_rate or target.is_listed_site(name):
            defaults[name] = 0.0
        elif is_required and "_args_" not in target.node:
            # Hydra's `_args_` are passed by position, so they could have held the value.
            raise DropsweepError(
                f"{target.node._target_} needs a value for {name}. Add {target.key(name)}=..."
            )
    return defaults
