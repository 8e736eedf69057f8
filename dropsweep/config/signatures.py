"""The keys of a model or a training function are the parameters of its signature."""

import inspect
from functools import cache
from typing import Any

from omegaconf import DictConfig, OmegaConf, open_dict

from dropsweep.config import usercode
from dropsweep.config.messages import unknown_key_message
from dropsweep.config.overrides import escaped
from dropsweep.config.schema import BUILT_IN_MODELS, Config
from dropsweep.core.sites import is_listed, is_numbered, sounds_like_rate
from dropsweep.errors import DropsweepError

# What dropsweep itself passes to a target that names it.
SUPPLIED = {
    "model": ("in_features", "input_shape", "n_classes", "num_classes"),
    "trainer": ("seed", "report", "device", "folder"),
}
_BUILT_IN_KEYS = (
    "hidden",
    "noise",
    "init",
)  # listed, as reading their signatures would import torch
_PLAIN = (bool, int, float, str)


@cache
def parameters_of(function: Any) -> tuple[dict[str, Any], bool]:
    """Each named parameter's default, and whether there is a `**` parameter."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # compiled code
        return {}, True
    named = {
        each.name: each.default
        for each in parameters
        if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
    }
    return named, any(each.kind == each.VAR_KEYWORD for each in parameters)


def fit_to_signature(composed: DictConfig, typed: set[str]) -> set[str]:
    """Refuse keys that the target does not take, and add its defaults. Returns the keys that were added.

    `typed` are the keys that the command names.
    """
    root = "trainer" if composed.trainer else "model"
    node, sites = composed[root], composed.sweep.sites or ()
    if "_target_" not in node:
        advice = " The trainer.* keys need trainer=function trainer._target_=FILE.FUNCTION." * (
            root == "trainer"
        )
        raise DropsweepError(f"{root}._target_ is not set.{advice}")
    with open_dict(node):
        if node._target_ in BUILT_IN_MODELS:
            defaults = _fit_built_in(node, sites)
        else:
            defaults = _fit_own(node, root, sites, typed)
        added = {name: value for name, value in defaults.items() if name not in node}
        node.update(escaped(added))
    return {f"{root}.{name}" for name in added}


def _refuse_unknown(node: DictConfig, root: str, known: list[str]) -> None:
    for name in map(str, node):
        if name not in known and not (name.startswith("_") and name.endswith("_")):
            raise DropsweepError(
                unknown_key_message(f"{root}.{name}", [f"{root}.{each}" for each in known])
            )


def _fit_built_in(node: DictConfig, sites: Any) -> dict[str, Any]:
    numbered = [str(name) for name in node if is_numbered(f"model.{name!s}")]
    _refuse_unknown(
        node, "model", [*numbered, *_BUILT_IN_KEYS, *["channels"] * node._target_.endswith("CNN")]
    )
    later = (site.removeprefix("model.") for site in sites)
    return {name: node.get("dropout2", 0.0) for name in later if is_numbered(f"model.{name}")}


def _fit_own(node: DictConfig, root: str, sites: Any, typed: set[str]) -> dict[str, Any]:
    load = usercode.load_script if root == "trainer" else usercode.load
    parameters, takes_any = parameters_of(load(node._target_))
    has_own_rates = any(map(sounds_like_rate, parameters))
    for name in [str(name) for name in node if is_numbered(f"{root}.{name!s}")]:
        # Our config groups offer these; a target that has no use for them need not take them.
        is_wanted = (
            name in parameters or f"{root}.{name}" in typed or is_listed(f"{root}.{name}", sites)
        )
        if not is_wanted and (has_own_rates or not takes_any or name == "dropout0"):
            del node[name]
    if not takes_any:
        _refuse_unknown(node, root, list(parameters))
    if root == "trainer" and (taken := [name for name in SUPPLIED[root] if name in node]):
        advice = f" Use {taken[0]}=... instead." * (taken[0] in ("seed", "device"))
        raise DropsweepError(
            f"trainer.{taken[0]} cannot be set: dropsweep passes it to each trial.{advice}"
        )

    defaults = {}
    for name, default in parameters.items():
        is_named = is_listed(f"{root}.{name}", sites)
        if name in SUPPLIED[root] or name in node or OmegaConf.is_missing(node, name):
            continue
        if type(default) in _PLAIN:
            defaults[name] = default
        elif is_named or (default is inspect.Parameter.empty and sounds_like_rate(name)):
            defaults[name] = 0.0
        elif default is inspect.Parameter.empty and "_args_" not in node:
            raise DropsweepError(f"{node._target_} needs a value for {name}. Add {root}.{name}=...")
    return defaults


def default_in_signature(config: Config, key: str) -> Any:
    """None if the key is no parameter with a plain default."""
    if config.target in BUILT_IN_MODELS:
        return config.model["dropout2"] if is_numbered(key) else None
    default = parameters_of(usercode.load(config.target))[0].get(
        key.removeprefix(f"{config.root}.")
    )
    return default if type(default) in _PLAIN else None
