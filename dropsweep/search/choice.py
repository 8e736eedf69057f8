"""The search that a spec asks for."""

from optuna.samplers import BaseSampler

from dropsweep.config.spec import SweepSpec
from dropsweep.core.objectives import OBJECTIVES, Objective
from dropsweep.core.space import Space
from dropsweep.core.trial import Point
from dropsweep.search.designs import one_site_at_a_time, opening_design
from dropsweep.search.guided import GuidedSearch, can_guide
from dropsweep.search.interface import GridSearch, Search
from dropsweep.search.sampled import SampledSearch
from dropsweep.search.samplers import GPThenTPE, make_sampler


def sampler_for(spec: SweepSpec, resumed: int = 0) -> BaseSampler:
    node, config = spec.composer.hydra_config.sweeper.sampler, spec.config
    return make_sampler(
        node, config.sweep.name, config.objective.name, spec.space.seeds[0], resumed
    )


def search_for(spec: SweepSpec, resumed: int, probes_sites: bool) -> Search:
    """`probes_sites` is for code that cannot be tried out beforehand."""
    if spec.space.grid is not None:
        return GridSearch(spec.space)
    sampler, opening = sampler_for(spec, resumed), [spec.base] * spec.starts_at_own_rates
    if probes_sites and spec.config.sweep.name == "search":
        opening += one_site_at_a_time(spec.space, spec.base)
    return search_with(
        sampler, spec.space, OBJECTIVES[spec.config.objective.name], opening, resumed
    )


def search_with(
    sampler: BaseSampler, space: Space, objective: Objective, opening: list[Point], resumed: int = 0
) -> Search:
    if isinstance(sampler, GPThenTPE):
        if can_guide(space, objective):
            return GuidedSearch(sampler, space, objective, opening, resumed)
        opening = opening + opening_design(space)[: max(1, 5 - len(opening))]
    return SampledSearch(sampler, space, objective, opening, resumed)
