"""From a composed config to a typed one whose values all make sense."""

import re
from dataclasses import fields, is_dataclass

from omegaconf import DictConfig, OmegaConf

from dropsweep.config.data_schema import DATA_RULES
from dropsweep.config.messages import unknown_key_message
from dropsweep.config.rules import BELOW_ONE, NOT_NEGATIVE, POSITIVE, RATE, WIDTHS, Rule, one_of
from dropsweep.config.schema import NAMES, Config, MLPConfig, flatten
from dropsweep.errors import DropsweepError

_RULES: dict[str, Rule] = {
    "model.dropout1": RATE,
    "model.dropout2": RATE,
    "optimizer.lr": POSITIVE,
    "optimizer.schedule": one_of("linear", "cosine", "constant"),
    "optimizer.weight_decay": NOT_NEGATIVE,
    "optimizer.momentum": BELOW_ONE,
    "optimizer.beta1": BELOW_ONE,
    "optimizer.beta2": BELOW_ONE,
    "optimizer.eps": POSITIVE,
    **DATA_RULES,
    "objective.name": one_of("gap", "test_loss", "accuracy", "pareto"),
    "objective.tolerance": RATE,
    "pruner.name": one_of("floor", "median", "hyperband", "none"),
    "confirm.seeds": NOT_NEGATIVE,
    "sweep.name": one_of("search", "grid", "random"),
    "sweep.n_points": POSITIVE,
    "sweep.pairs": ((lambda value: {len(pair) for pair in value} == {2}), "a list of [dropout1,dropout2] pairs"),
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


def validate(composed: DictConfig) -> Config:
    """Check a composed config, less its `hydra` node, and return it typed and resolved."""
    if missing := sorted(OmegaConf.missing_keys(composed)):
        raise DropsweepError(f"A value is missing. Add {' '.join(f'{key}=...' for key in missing)}")
    config = OmegaConf.to_object(composed)
    if not isinstance(config, Config):
        raise DropsweepError("A primary config must start its defaults list with `config`.")
    for prefix, node in [("", config), *((f"{name}.", child) for name, child in vars(config).items())]:
        if is_dataclass(node) and (extra := vars(node).keys() - {field.name for field in fields(node)}):
            raise DropsweepError(unknown_key_message(prefix + min(extra), list(flatten(config))))

    for group, node in (("optimizer", config.optimizer), ("data", config.data)):
        if node.name not in NAMES.get(type(node), ()):
            raise DropsweepError(
                f"{group}.name={node.name} does not fit the other {group} keys. Choose with {group}=NAME; "
                f"a {group} config of your own extends a built-in one in its defaults list."
            )

    values = flatten(config)
    for key in ("model._target_", "model.dropout1", "model.dropout2"):
        if values.get(key) is None:
            raise DropsweepError(f"{key} is not set. A model's config needs _target_, dropout1 and dropout2.")
    rules = _RULES | _BUILT_IN_MODEL_RULES if isinstance(config.model, MLPConfig) else _RULES
    for key, (holds, expectation) in rules.items():
        if values.get(key) is not None and not holds(values[key]):
            raise DropsweepError(f"{key} must be {expectation}; got {values[key]}.")
    return config
