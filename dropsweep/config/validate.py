"""From a composed config to a typed one whose values all make sense."""

import re
from dataclasses import fields, is_dataclass
from typing import Any, cast

from omegaconf import MISSING, DictConfig, OmegaConf

from dropsweep.config.data_schema import DATA_RULES, DataConfig
from dropsweep.config.dropout_layers import LAYERS_KEY
from dropsweep.config.messages import unknown_key_message
from dropsweep.config.rules import BELOW_ONE, NOT_NEGATIVE, POSITIVE, RATE, WIDTHS, Rule, one_of
from dropsweep.config.schema import (
    BUILT_IN_MODELS,
    OPTIONS_OF_SCHEMA,
    Config,
    OptimizerConfig,
    flatten,
)
from dropsweep.core.objectives import OBJECTIVES
from dropsweep.core.scores import SCORES
from dropsweep.core.sites import entries_of, is_listed, is_numbered, is_within
from dropsweep.core.values import as_text
from dropsweep.errors import DropsweepError

_LARGEST_SEED = 2**32 - 1
_DEVICE = re.compile(r"auto|cpu|mps|cuda(:\d+)?")


def _is_auto_or_count(value: int | str) -> bool:
    return value == "auto" if isinstance(value, str) else value >= 0


# These rules let `null` pass. The schema's types say where that is allowed.
_RULES: dict[str, Rule] = {
    "optimizer.lr": POSITIVE,
    "optimizer.schedule": one_of("linear", "cosine", "constant"),
    "optimizer.weight_decay": NOT_NEGATIVE,
    "optimizer.momentum": BELOW_ONE,
    "optimizer.beta1": BELOW_ONE,
    "optimizer.beta2": BELOW_ONE,
    "optimizer.eps": POSITIVE,
    **DATA_RULES,
    "objective.name": one_of(*OBJECTIVES),
    "objective.score": one_of("auto", *SCORES),
    "objective.tolerance": RATE,
    "pruner.name": one_of("floor", "median", "hyperband", "none"),
    "confirm.seeds": Rule(_is_auto_or_count, "auto, or a whole number from 0"),
    "confirm.worthwhile": BELOW_ONE,
    "sweep.name": one_of("search", "grid", "random"),
    "sweep.n_points": POSITIVE,
    "timeout.trial": POSITIVE,
    "timeout.sweep": POSITIVE,
    "checkpoint": one_of("last", "best"),
    "epochs": POSITIVE,
    "seed": Rule(lambda value: 0 <= value <= _LARGEST_SEED, f"from 0 to {_LARGEST_SEED}"),
    "device": Rule(lambda value: bool(_DEVICE.fullmatch(value)), "auto, cpu, cuda, cuda:N or mps"),
}

# The `model` node has no schema, so these rules refuse `null` themselves.
_BUILT_IN_MODEL_RULES: dict[str, Rule] = {
    "model.hidden": WIDTHS,
    "model.channels": WIDTHS,
    "model.noise": one_of("bernoulli", "gaussian"),
    "model.init": one_of("default", "normal"),
    "model.dropout0": RATE,
    "model.dropout1": RATE,
    "model.dropout2": RATE,
}


def require_values(composed: DictConfig) -> None:
    """Refuse a config that is not built on our schema, or that still has a `???`."""
    if OmegaConf.get_type(composed) is not Config:
        raise DropsweepError("A primary config must start its defaults list with `config`.")

    values = flatten(OmegaConf.to_container(composed))
    missing = sorted(key for key, value in values.items() if value == MISSING)
    if missing:
        overrides = " ".join(f"{key}=..." for key in missing)
        raise DropsweepError(f"A value is missing. Add {overrides}")


def validate(composed: DictConfig) -> Config:
    """Check a composed config, less its `hydra` node, and return it typed and resolved."""
    config = cast(Config, OmegaConf.to_object(composed))
    _refuse_added_keys(config)
    _require_fitting_name("optimizer", config.optimizer)
    _require_fitting_name("data", config.data)

    entries = entries_of(getattr(config, config.root), config.root)
    _check_site_lists(config, list(entries))
    _check_values(config, flatten(config) | entries, list(entries))
    return config


def _refuse_added_keys(config: Config) -> None:
    """Hydra lets `+key=value` add a key that the schema lacks, and nothing would read it."""
    node_of_prefix: dict[str, Any] = {"": config}
    for group, node in vars(config).items():
        node_of_prefix[f"{group}."] = node

    for prefix, node in node_of_prefix.items():
        if not is_dataclass(node) or not config.is_used(prefix):
            continue
        declared = {field.name for field in fields(node)}
        added = vars(node).keys() - declared
        if added:
            known = list(flatten(config))
            raise DropsweepError(unknown_key_message(prefix + min(added), known))


def _require_fitting_name(group: str, node: OptimizerConfig | DataConfig) -> None:
    """`optimizer.name=adam` changes the name alone, and leaves the keys of SGD."""
    if node.name not in OPTIONS_OF_SCHEMA.get(type(node), ()):
        raise DropsweepError(
            f"{group}.name={node.name} does not fit the other {group} keys. "
            f"Choose with {group}=NAME; "
            f"a {group} config of your own extends a built-in one in its defaults list."
        )


def _check_site_lists(config: Config, target_keys: list[str]) -> None:
    """`sweep.sites` and `sweep.fixed` name keys of the target, and no key is in both."""
    sites = config.sweep.sites or []
    fixed = config.sweep.fixed
    for name in sites:
        _require_key_of_target("sweep.sites", name, config, target_keys)
    for name in fixed:
        _require_key_of_target("sweep.fixed", name, config, target_keys)

    for key in target_keys:
        if is_listed(key, sites) and is_listed(key, fixed):
            raise DropsweepError(
                f"{key} is in both sweep.sites and sweep.fixed. Remove it from one."
            )


def _require_key_of_target(listing: str, name: str, config: Config, target_keys: list[str]) -> None:
    # We hold only those of an app's keys that trials override. Its composer knows them all.
    if config.root == "app" or any(is_listed(key, [name]) for key in target_keys):
        return
    parameter_keys = [key for key in target_keys if not key.endswith("_target_")]
    known = ", ".join(key.removeprefix(f"{config.root}.") for key in parameter_keys)
    raise DropsweepError(f"{listing}: {config.target} has no key '{name}'. It has: {known}.")


def _check_values(config: Config, values: dict[str, Any], target_keys: list[str]) -> None:
    numbered_rates = {key: RATE for key in target_keys if is_numbered(key)}
    never_null = _rules_that_refuse_null(config, target_keys)
    rules = _RULES | numbered_rates | never_null

    for key, rule in rules.items():
        if key not in values:
            continue
        value = values[key]
        if value is None and key not in never_null:
            continue
        if not rule.holds(value):
            raise DropsweepError(f"{key} must be {rule.expectation}; got {as_text(value)}.")


def _rules_that_refuse_null(config: Config, target_keys: list[str]) -> dict[str, Rule]:
    sites = config.sweep.sites or []
    rules = {key: RATE for key in target_keys if is_listed(key, sites)}
    rules |= {key: RATE for key in target_keys if is_within(key, LAYERS_KEY)}
    if config.target in BUILT_IN_MODELS:
        rules |= _BUILT_IN_MODEL_RULES
    return rules
