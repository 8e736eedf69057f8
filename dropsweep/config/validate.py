"""From a composed config to a typed one whose values all make sense."""

import re
from dataclasses import fields, is_dataclass
from typing import cast

from omegaconf import MISSING, DictConfig, OmegaConf

from dropsweep.config.data_schema import DATA_RULES
from dropsweep.config.messages import unknown_key_message
from dropsweep.config.rules import BELOW_ONE, NOT_NEGATIVE, POSITIVE, RATE, WIDTHS, Rule, one_of
from dropsweep.config.schema import BUILT_IN_MODELS, NAMES, Config, flatten
from dropsweep.core.objectives import OBJECTIVES
from dropsweep.core.scores import SCORES
from dropsweep.core.sites import is_listed, is_numbered
from dropsweep.core.values import as_text
from dropsweep.errors import DropsweepError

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
    "confirm.seeds": NOT_NEGATIVE,
    "sweep.name": one_of("search", "grid", "random"),
    "sweep.n_points": POSITIVE,
    "timeout.trial": POSITIVE,
    "timeout.sweep": POSITIVE,
    "checkpoint": one_of("last", "best"),
    "epochs": POSITIVE,
    "seed": ((lambda value: 0 <= value < 2**32), "from 0 to 4294967295"),
    "device": (
        (lambda value: bool(re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", value))),
        "auto, cpu, cuda, cuda:N or mps",
    ),
}
_BUILT_IN_MODEL_RULES: dict[str, Rule] = {
    "model.hidden": WIDTHS,
    "model.channels": WIDTHS,
    "model.noise": one_of("bernoulli", "gaussian"),
    "model.init": one_of("default", "normal"),
}


def require_values(composed: DictConfig) -> None:
    if OmegaConf.get_type(composed) is not Config:
        raise DropsweepError("A primary config must start its defaults list with `config`.")
    if missing := sorted(
        key for key, value in flatten(OmegaConf.to_container(composed)).items() if value == MISSING
    ):
        raise DropsweepError(f"A value is missing. Add {' '.join(f'{key}=...' for key in missing)}")


def validate(composed: DictConfig) -> Config:
    """Check a composed config, less its `hydra` node, and return it typed and resolved."""
    config = cast(Config, OmegaConf.to_object(composed))
    for prefix, node in [
        ("", config),
        *((f"{name}.", child) for name, child in vars(config).items()),
    ]:
        if (
            is_dataclass(node)
            and config.is_used(prefix)
            and (extra := vars(node).keys() - {field.name for field in fields(node)})
        ):
            raise DropsweepError(unknown_key_message(prefix + min(extra), list(flatten(config))))

    for group, node in (("optimizer", config.optimizer), ("data", config.data)):
        if node.name not in NAMES.get(type(node), ()):
            raise DropsweepError(
                f"{group}.name={node.name} does not fit the other {group} keys. Choose with {group}=NAME; "
                f"a {group} config of your own extends a built-in one in its defaults list."
            )

    values = flatten(config)
    keys = [key for key in values if key.startswith(f"{config.root}.")]
    for setting, names in (
        ("sweep.sites", config.sweep.sites or []),
        ("sweep.fixed", config.sweep.fixed),
    ):
        for name in names:
            if not any(is_listed(key, [name]) for key in keys):
                known = ", ".join(
                    key.partition(".")[2] for key in keys if not key.endswith("_target_")
                )
                raise DropsweepError(
                    f"{setting}: {config.target} has no key '{name}'. It has: {known}."
                )
    named = [key for key in keys if is_listed(key, config.sweep.sites or [])]
    if both := [key for key in named if is_listed(key, config.sweep.fixed)]:
        raise DropsweepError(
            f"{both[0]} is in both sweep.sites and sweep.fixed. Remove it from one."
        )

    required = dict.fromkeys(named, RATE)
    if config.target in BUILT_IN_MODELS:
        required |= _BUILT_IN_MODEL_RULES | dict.fromkeys(
            ("model.dropout0", "model.dropout1", "model.dropout2"), RATE
        )
    for key, (holds, expectation) in (
        _RULES | dict.fromkeys(filter(is_numbered, keys), RATE) | required
    ).items():
        if (
            key in values
            and (values[key] is not None or key in required)
            and not holds(values[key])
        ):
            raise DropsweepError(f"{key} must be {expectation}; got {as_text(values[key])}.")
    return config
