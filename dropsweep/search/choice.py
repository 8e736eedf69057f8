"""The search that a spec asks for."""

import math

from optuna.samplers import BaseSampler

from dropsweep.config.spec import SweepSpec
from dropsweep.core.objectives import OBJECTIVES, Objective
from dropsweep.core.setting import Point
from dropsweep.core.space import Space
from dropsweep.search.designs import one_site_at_a_time, opening_design
from dropsweep.search.guided import GuidedSearch, can_guide
from dropsweep.search.interface import GridSearch, Search
from dropsweep.search.sampled import SampledSearch
from dropsweep.search.samplers import GPThenTPE, make_sampler
from dropsweep.search.settling import fewest_points

_OPENING_POINTS = 5  # that Optuna's Gaussian process gets before it takes over


def sampler_for(spec: SweepSpec, n_earlier: int = 0) -> BaseSampler:
    return make_sampler(
        spec.composer.hydra_config.sweeper.sampler,
        sweep_name=spec.config.sweep.name,
        objective=spec.config.objective.name,
        default_seed=spec.space.seeds[0],
        seed_offset=n_earlier,
    )


def earliest_stop(spec: SweepSpec) -> float:
    """In points. Infinite without our own guide, as no other search can tell when to stop."""
    objective = OBJECTIVES[spec.config.objective.name]
    if can_guide(spec.space, objective) and isinstance(sampler_for(spec), GPThenTPE):
        return fewest_points(spec.space)
    return math.inf


def search_for(spec: SweepSpec, n_earlier: int, probes_sites: bool) -> Search:
    """`n_earlier` points have been tried by earlier commands.

    `probes_sites` is for code that cannot be tried out beforehand. The search then starts by
    moving each site alone.
    """
    if spec.space.grid is not None:
        return GridSearch(spec.space.grid)
    opening = []
    if spec.starts_at_own_rates:
        opening.append(spec.base)
    if probes_sites and spec.is_guided_by_results:
        opening += one_site_at_a_time(spec.space, spec.base)
    objective = OBJECTIVES[spec.config.objective.name]
    return search_with(sampler_for(spec, n_earlier), spec.space, objective, opening, n_earlier)


def search_with(
    sampler: BaseSampler,
    space: Space,
    objective: Objective,
    opening: list[Point],
    n_earlier: int = 0,
) -> Search:
    """`opening` are the first points to try."""
    if isinstance(sampler, GPThenTPE):
        if can_guide(space, objective):
            return GuidedSearch(sampler, space, objective, opening, n_earlier)
        n_lacking = max(1, _OPENING_POINTS - len(opening))
        opening = opening + opening_design(space)[:n_lacking]
    return SampledSearch(sampler, space, objective, opening, n_earlier)
