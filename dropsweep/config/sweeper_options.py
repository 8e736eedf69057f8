"""The `hydra.sweeper.*` keys, which are those of hydra-optuna-sweeper."""

import math
from dataclasses import dataclass
from typing import cast

import optuna
from omegaconf import DictConfig, OmegaConf
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

from dropsweep.config import usercode
from dropsweep.config.overrides import escaped
from dropsweep.config.ranges import MAX_TRIALS, categorical
from dropsweep.core.distributions import size
from dropsweep.core.setting import is_setting
from dropsweep.errors import DropsweepError
from dropsweep.system.redaction import describe_error, remember_url

_KEYS_READ_ELSEWHERE = ("_target_", "sampler", "params", "direction")
# Optuna and joblib both take this `n_jobs` to mean every core.
_EVERY_CORE = -1
# A `custom_search_space` function is called this often, to see that it always suggests the same.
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
    """The checked options in the config of a whole sweep, which Hydra calls its master config."""
    node = master.hydra.sweeper
    remember_url(str(node.storage))

    values = {key: node[key] for key in node if key not in _KEYS_READ_ELSEWHERE}
    merged = OmegaConf.merge(SweeperOptions, escaped(values))
    options = cast(SweeperOptions, OmegaConf.to_object(merged))
    if options.n_jobs == _EVERY_CORE:
        options.n_jobs = None

    _require_at_least_one("n_trials", options.n_trials)
    _require_at_least_one("n_jobs", options.n_jobs)
    if not 0 <= options.max_failure_rate <= 1:
        raise DropsweepError(
            "hydra.sweeper.max_failure_rate must be between 0 and 1; "
            f"got {options.max_failure_rate}."
        )
    if node.direction != master.objective.direction:
        raise DropsweepError(
            "The objective sets the direction. Use objective=gap, test_loss, accuracy or pareto."
        )
    return options


def _require_at_least_one(key: str, count: int | None) -> None:
    if count is not None and count < 1:
        raise DropsweepError(f"hydra.sweeper.{key} must be 1 or more; got {count}.")


def custom_distributions(name: str | None, master: DictConfig) -> dict[str, BaseDistribution]:
    """What the `custom_search_space` function of this dotted name suggests, by key."""
    if not name:
        return {}

    distributions = {}
    for key, distribution in _suggested_by(name, master).items():
        _require_searchable(name, key, distribution)
        if isinstance(distribution, CategoricalDistribution):
            distribution = categorical(distribution.choices)
        distributions[key] = distribution
    return distributions


def _suggested_by(name: str, master: DictConfig) -> dict[str, BaseDistribution]:
    """Call the function on the trials of a throwaway study, and see what it asks of them."""
    suggest = usercode.load(name)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
    trials = [study.ask() for _ in range(_CUSTOM_SPACE_PROBES)]
    try:
        for trial in trials:
            suggest(master, trial)
    except Exception as error:
        raise DropsweepError(f"{name} failed: {describe_error(error)}") from error

    suggested = trials[0].distributions
    if any(trial.distributions != suggested for trial in trials):
        raise DropsweepError(
            f"{name} must suggest the same settings, over the same ranges, in every trial."
        )
    return suggested


def _require_searchable(name: str, key: str, distribution: BaseDistribution) -> None:
    if not is_setting(key):
        raise DropsweepError(
            f"{name} suggests '{key}'. It may suggest model.*, optimizer.*, trainer.*, epochs and "
            "data.batch_size."
        )
    has_too_many_steps = MAX_TRIALS < size(distribution) < math.inf
    if has_too_many_steps and isinstance(distribution, FloatDistribution):
        raise DropsweepError(f"{name} gives '{key}' over {MAX_TRIALS:,} steps. Leave the step out.")
