"""Building the configured sampler, and the default one."""

import importlib.util
from functools import cached_property
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import DictConfig
from optuna import Study, samplers
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial

from dropsweep.config.messages import install_hint
from dropsweep.core.objectives import PARETO
from dropsweep.errors import DropsweepError
from dropsweep.system.imports import importing

_WHITELIST = ("hydra_plugins.hydra_optuna_sweeper.*", "optuna.samplers.*", f"{__name__}.GPThenTPE")


class GPThenTPE(samplers.BaseSampler):
    """A Gaussian process needs the fewest trials, but its cost grows with their cube.

    So TPE takes over from it. Where only rates are searched, `GuidedSearch` stands in for `early`.
    """

    def __init__(self, seed: int, n_startup_trials: int = 3, gp_trials: int = 40) -> None:
        self.seed = seed
        self.n_startup_trials = n_startup_trials
        self.gp_trials = gp_trials
        self.late = samplers.TPESampler(
            seed=seed, n_startup_trials=n_startup_trials, multivariate=True
        )

    @cached_property
    def early(self) -> samplers.GPSampler:
        """Built on first use, as it imports torch, and the first trials need not wait for that."""
        with importing():
            import torch
        torch.set_num_threads(1)  # the workers have every core, and threads that wait for one spin
        return samplers.GPSampler(seed=self.seed, n_startup_trials=self.n_startup_trials)

    def _for(self, trial: FrozenTrial) -> samplers.BaseSampler:
        return self.early if trial.number < self.gp_trials else self.late

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return self._for(trial).infer_relative_search_space(study, trial)

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return self._for(trial).sample_relative(study, trial, search_space)

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        return self._for(trial).sample_independent(study, trial, param_name, param_distribution)


def make_sampler(
    node: DictConfig, sweep_name: str, objective: str, default_seed: int, seed_offset: int
) -> samplers.BaseSampler:
    """`seed_offset` keeps a resumed sweep from drawing its first points again."""
    seed = default_seed if node.get("seed") is None else node.seed
    seed = (seed + seed_offset) % 2**32
    if sweep_name == "random":
        return samplers.RandomSampler(seed)
    if node._target_.endswith("CmaEsSampler"):
        _require_cmaes_to_work(objective)
    try:
        return instantiate(node, seed=seed, _execution_whitelist_=_WHITELIST)
    except (InstantiationException, ValueError, TypeError) as error:
        raise DropsweepError(f"Cannot build the sampler: {error.__cause__ or error}") from error


def _require_cmaes_to_work(objective: str) -> None:
    if importlib.util.find_spec("cmaes") is None:
        raise DropsweepError(f"The CMA-ES sampler is not installed. {install_hint('cmaes')}")
    if objective == PARETO.name:
        raise DropsweepError(
            "CMA-ES has one objective. For objective=pareto use the tpe, gp or nsgaii sampler."
        )
