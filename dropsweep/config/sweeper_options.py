"""The `hydra.sweeper.*` keys, which are those of hydra-optuna-sweeper."""

from dataclasses import dataclass
from typing import cast

import optuna
from omegaconf import DictConfig, OmegaConf
from optuna.distributions import BaseDistribution, CategoricalDistribution

from dropsweep.config import usercode
from dropsweep.config.overrides import escaped
from dropsweep.config.ranges import MAX_TRIALS, categorical
from dropsweep.core.columns import column_of, is_setting
from dropsweep.core.space import size
from dropsweep.errors import DropsweepError
from dropsweep.system.redaction import describe_error, remember_url

_CUSTOM_SPACE_PROBES = 20


@dataclass
class SweeperOptions:
    storage: str | None = None
    study_name: str | None = None
    n_trials: int | None = None
    n_jobs: int | None = None
    max_failure_rate: float = 1.0
    custom_search_space: str | None = None


def read_options(master: DictConfig) -> SweeperOptions:
    node = master.hydra.sweeper
    remember_url(str(node.storage))
    values = {
        key: node[key] for key in node if key not in ("_target_", "sampler", "params", "direction")
    }
    options = cast(
        SweeperOptions, OmegaConf.to_object(OmegaConf.merge(SweeperOptions, escaped(values)))
    )
    if options.n_jobs == -1:  # Optuna's and joblib's word for every core
        options.n_jobs = None
    for key in ("n_trials", "n_jobs"):
        if (value := getattr(options, key)) is not None and value < 1:
            raise DropsweepError(f"hydra.sweeper.{key} must be 1 or more; got {value}.")
    if not 0 <= options.max_failure_rate <= 1:
        raise DropsweepError(
            f"hydra.sweeper.max_failure_rate must be between 0 and 1; got {options.max_failure_rate}."
        )
    if node.direction != master.objective.direction:
        raise DropsweepError(
            "The objective sets the direction. Use objective=gap, test_loss, accuracy or pareto."
        )
    return options


def custom_distributions(name: str | None, master: DictConfig) -> dict[str, BaseDistribution]:
    """What a `custom_search_space` function suggests."""
    if not name:
        return {}
    extend, study = (
        usercode.load(name),
        optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0)),
    )
    trials = [study.ask() for _ in range(_CUSTOM_SPACE_PROBES)]
    try:
        for trial in trials:
            extend(master, trial)
    except Exception as error:
        raise DropsweepError(f"{name} failed: {describe_error(error)}") from error
    found = trials[0].distributions
    if any(trial.distributions != found for trial in trials):
        raise DropsweepError(
            f"{name} must suggest the same settings, over the same ranges, in every trial."
        )
    for key, each in found.items():
        if not is_setting(column_of(key)):
            raise DropsweepError(
                f"{name} suggests '{key}'. It may suggest model.*, optimizer.*, trainer.* and epochs."
            )
        if MAX_TRIALS < size(each) < float("inf") and isinstance(
            each, optuna.distributions.FloatDistribution
        ):
            raise DropsweepError(
                f"{name} gives '{key}' over {MAX_TRIALS:,} steps. Leave the step out."
            )
    return {
        key: categorical(each.choices) if isinstance(each, CategoricalDistribution) else each
        for key, each in found.items()
    }
