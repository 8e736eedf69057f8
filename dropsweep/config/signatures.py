"""The keys of a model or a training function are the parameters of its signature.

Hydra accepts any `model.*` or `trainer.*` key, so it is here that a wrong one is refused. A
parameter that the config leaves out is added with its default, which lets it be a site.
"""

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import InterpolationResolutionError

from dropsweep.config import hidden_rates, usercode
from dropsweep.config.dropout_layers import LAYERS_ENTRY, LAYERS_KEY
from dropsweep.config.factory import CLASS_COUNTS, counts_image_channels
from dropsweep.config.messages import unknown_key_message
from dropsweep.config.overrides import escaped
from dropsweep.config.parameters import NO_DEFAULT, TargetParameters, parameters_of
from dropsweep.config.schema import BUILT_IN_MODELS, Config
from dropsweep.core.sites import (
    entries_of,
    is_listed,
    is_numbered,
    is_within,
    rates_in,
    sounds_like_rate,
    without_root,
)
from dropsweep.core.values import is_number
from dropsweep.errors import DropsweepError

# The arguments that dropsweep itself passes to a target that has a parameter of that name.
_SUPPLIED = {
    "model": ("in_features", "input_shape", *CLASS_COUNTS),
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
# The textbook's rates, for a model that requires them. Any other required rate starts at 0.
_REQUIRED_RATES = {"model.dropout1": 0.2, "model.dropout2": 0.5}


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

    def is_listed_layer(self, name: str) -> bool:
        return self.is_listed_site(f"{LAYERS_ENTRY}.{name}")

    def unresolved(self) -> dict[str, Any]:
        return cast(dict[str, Any], OmegaConf.to_container(self.node))

    def resolved(self) -> dict[str, Any]:
        """Without what is tied to a key that has yet to be added."""
        values = {}
        for name in self.names():
            with suppress(InterpolationResolutionError):
                value = self.node[name]
                if OmegaConf.is_config(value):
                    value = OmegaConf.to_container(value, resolve=True)
                values[name] = value
        return values

    def keys(self) -> set[str]:
        """Those of its names, and of all the entries in them."""
        return {*map(self.key, self.names()), *entries_of(self.unresolved(), self.root)}

    def rate_keys(self) -> list[str]:
        """Unlike the sites, these include a rate that is in `sweep.fixed`, or that is 1."""
        keys = []
        for key, value in entries_of(self.resolved(), self.root).items():
            is_named_so = sounds_like_rate(key) or is_listed(key, self.listed_sites)
            if is_named_so and is_number(value) and 0 <= value <= 1:
                keys.append(key)
        return keys

    def add(self, defaults: dict[str, Any]) -> None:
        lacking = {name: value for name, value in defaults.items() if not self.has(name)}
        self.node.update(escaped(lacking))


def default_in_signature(config: Config, key: str) -> Any:
    """The value that a key has if the config leaves it out. None if it has no plain default."""
    if config.command:
        return None
    if config.target in BUILT_IN_MODELS:
        return config.model["dropout2"] if is_numbered(key) else None

    name = without_root(key)
    parameters = parameters_of(usercode.load(config.target))
    default = entries_of(parameters.defaults).get(name)
    if type(default) in _PLAIN_TYPES:
        return default
    if default is NO_DEFAULT:
        return _REQUIRED_RATES.get(key)
    if config.root != "model" or key not in config.sites:
        return None

    if is_within(key, LAYERS_KEY):
        return hidden_rates.rates_of_layers(config.model).get(without_root(name))
    if parameters.takes_any and name in config.model and name not in parameters.defaults:
        node = _without_keyword_rates(config.model, parameters, config.sweep.sites or ())
        return hidden_rates.default_of_keyword(node, name)
    return None


def fit_to_signature(composed: DictConfig, typed_keys: set[str], stated_keys: set[str]) -> set[str]:
    """Refuse the keys that the target does not take, and add its defaults to `composed`.

    `typed_keys` are those that the trial's overrides name. `stated_keys` are those that the user
    has given a value or a range, which is the same for every trial. Returns the added keys.
    """
    root = "trainer" if composed.trainer else "model"
    node = composed[root]
    listed_sites = composed.sweep.sites or ()
    target = _TargetNode(root=root, node=node, listed_sites=listed_sites, typed_keys=typed_keys)
    _require_target(target)

    keys_before = target.keys()
    with open_dict(node):
        if node._target_ in BUILT_IN_MODELS:
            target.add(_fit_built_in_model(target))
        else:
            _fit_users_target(target, stated_keys)
    return target.keys() - keys_before


def _require_target(target: _TargetNode) -> None:
    if "_target_" in target.node:
        return
    message = f"{target.root}._target_ is not set."
    if target.root == "trainer":
        message += (
            " The trainer.* keys need trainer=function trainer._target_=FILE.FUNCTION, "
            "or a command after --."
        )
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


def _fit_users_target(target: _TargetNode, stated_keys: set[str]) -> None:
    """Check the keys of a user's model or training function, and add its defaults."""
    is_function = target.root == "trainer"
    load = usercode.load_script if is_function else usercode.load
    parameters = parameters_of(load(target.node._target_))

    _remove_unwanted_rates(target, parameters)
    if not parameters.takes_any:
        ours = [] if is_function else [LAYERS_ENTRY]
        _refuse_unknown_names(target, [*parameters.defaults, *ours])
    if is_function:
        _refuse_supplied_names(target)
    _complete_partly_typed(target, parameters)
    target.add(_defaults_to_add(target, parameters))
    if is_function:
        return
    if parameters.takes_any:
        target.add(_keyword_rates(target, parameters, stated_keys))
    _add_layer_rates(target)


def _remove_unwanted_rates(target: _TargetNode, parameters: TargetParameters) -> None:
    """Our experiments offer numbered rates. A target with no use for them need not take them."""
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
    for name in _SUPPLIED[target.root]:
        if name not in target.node:
            continue
        message = f"{target.key(name)} cannot be set: dropsweep passes it to each trial."
        if name in _SUPPLIED_FROM_KEYS:
            message += f" Use {name}=... instead."
        raise DropsweepError(message)


def _complete_partly_typed(target: _TargetNode, parameters: TargetParameters) -> None:
    """`model.rates.0=0.3` changes one entry of a default list or dict, and keeps the others."""
    for name, default in parameters.defaults.items():
        if not target.has(name) or not _is_plain_container(default):
            continue
        entries = entries_of(target.unresolved()[name], target.key(name))
        if target.key(name) in entries or not entries.keys() <= target.typed_keys:
            continue  # the config gives the whole of it
        target.node[name] = escaped(_with_lists(default))
        for key, value in entries.items():
            OmegaConf.update(target.node, without_root(key), value, force_add=True)


def _defaults_to_add(target: _TargetNode, parameters: TargetParameters) -> dict[str, Any]:
    """Values for the parameters that the config leaves out. Raises if a required one has none."""
    defaults = {}
    for name, default in parameters.defaults.items():
        if target.has(name) or _is_supplied(target, name, default):
            continue

        key = target.key(name)
        is_required = default is NO_DEFAULT
        if type(default) in _PLAIN_TYPES:
            defaults[name] = default
        elif _is_plain_container(default) and rates_in(default, key, target.listed_sites):
            defaults[name] = _with_lists(default)
        elif is_required and sounds_like_rate(name):
            defaults[name] = _REQUIRED_RATES.get(key, 0.0)
        elif target.is_listed_site(name) or (default is None and key in _REQUIRED_RATES):
            defaults[name] = 0.0
        elif is_required and "_args_" not in target.node:
            # Hydra's `_args_` are passed by position, so they could have held the value.
            raise DropsweepError(f"{target.node._target_} needs a value for {name}. Add {key}=...")
    return defaults


def _is_supplied(target: _TargetNode, name: str, default: Any) -> bool:
    if name in _SUPPLIED[target.root]:
        return True
    return target.root == "model" and counts_image_channels(name, default)


def _is_plain_container(default: Any) -> bool:
    """Whether it is a list, tuple or dict that a config can hold, and give back the same."""
    if type(default) is dict:
        if not all(isinstance(name, str) and name.isidentifier() for name in default):
            return False
        children = list(default.values())
    elif type(default) in (list, tuple):
        children = list(default)
    else:
        return False
    others = [child for child in children if child is not None and type(child) not in _PLAIN_TYPES]
    return all(map(_is_plain_container, others))


def _with_lists(default: Any) -> Any:
    """An entry of a tuple could not be overridden."""
    return json.loads(json.dumps(default))


def _keyword_rates(
    target: _TargetNode, parameters: TargetParameters, stated_keys: set[str]
) -> dict[str, float]:
    """The rates to pass through a model's `**kwargs`, each at the model's own default.

    They are those that `sweep.sites` lists. If no rate is named anywhere, they are all that are
    found.
    """
    listed = [site.removeprefix("model.") for site in target.listed_sites]
    lacking = [name for name in listed if name.isidentifier() and not target.has(name)]
    lacking = [name for name in lacking if name != LAYERS_ENTRY]
    stated = stated_keys | {target.key(name) for name in parameters.defaults}
    has_named_rate = bool(listed) or any(
        is_within(key, stated_key) for key in target.rate_keys() for stated_key in stated
    )
    if has_named_rate and not lacking:
        return {}

    node = _without_keyword_rates(target.resolved(), parameters, target.listed_sites)
    if lacking:
        return {name: hidden_rates.default_of_keyword(node, name) for name in lacking}
    return hidden_rates.rates_of_keywords(node)


def _without_keyword_rates(
    node: dict[str, Any], parameters: TargetParameters, listed_sites: Collection[str]
) -> dict[str, Any]:
    kept = {}
    for name, value in node.items():
        is_rate = sounds_like_rate(name) or is_listed(f"model.{name}", listed_sites)
        if name in parameters.defaults or not (is_rate and is_number(value)):
            kept[name] = value
    return kept


def _add_layer_rates(target: _TargetNode) -> None:
    """All of them if the model has no other rate, and otherwise those that `sweep.sites` lists."""
    given = target.unresolved().get(LAYERS_ENTRY, {})
    if not isinstance(given, dict):
        raise DropsweepError(f"{LAYERS_KEY} holds a rate for each layer. Set {LAYERS_KEY}.NAME=...")
    has_other_rate = any(not is_within(key, LAYERS_KEY) for key in target.rate_keys())
    lists_a_layer = any(LAYERS_ENTRY in site.split(".") for site in target.listed_sites)
    if has_other_rate and not lists_a_layer:
        return

    rates = hidden_rates.rates_of_layers(target.resolved())
    if has_other_rate:
        rates = {name: rates[name] for name in rates if target.is_listed_layer(name)}
    if rates:
        target.node[LAYERS_ENTRY] = rates | given
