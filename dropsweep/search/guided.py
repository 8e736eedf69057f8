"""The default search where only rates are searched.

It has a fixed opening, then follows the guide, and in a long search hands over to TPE.
"""

from collections.abc import Iterator

from dropsweep.core.distributions import is_plain_interval
from dropsweep.core.objectives import Objective
from dropsweep.core.setting import Point
from dropsweep.core.space import Space
from dropsweep.search.designs import each_site_heavy, has_dropout, spread_points
from dropsweep.search.guide import Guide
from dropsweep.search.interface import SearchState
from dropsweep.search.sampled import SampledSearch, rounded
from dropsweep.search.samplers import GPThenTPE


def can_guide(space: Space, objective: Objective) -> bool:
    """The guide knows how dropout behaves, and nothing of other keys or of a front."""
    if not space.has_only_sites or objective.is_front:
        return False
    return all(is_plain_interval(each) for each in space.distributions.values())


class GuidedSearch:
    learns = True

    def __init__(
        self,
        sampler: GPThenTPE,
        space: Space,
        objective: Objective,
        opening: list[Point],
        n_earlier: int = 0,
    ) -> None:
        has_moved_each_site = len(opening) > 1
        if not has_moved_each_site:
            opening = opening + each_site_heavy(space)
        self._opening = opening[n_earlier:]
        self._sampler = sampler
        self._space = space
        self._guide = Guide(space, sampler.seed)
        self._blind_points = spread_points(space, sampler.seed)
        self._late = SampledSearch(sampler.late, space, objective, opening=[], n_earlier=n_earlier)

    def propose(self, state: SearchState) -> Point:
        for point in self._candidates(state):
            if any(point.values()) and not state.has_tried(point):
                return point
        return self._late.propose(state)

    def _candidates(self, state: SearchState) -> Iterator[Point]:
        while self._opening:
            yield self._opening.pop(0)
        if state.n_tried >= self._sampler.gp_trials:
            return
        points = self._guide.ranked(state) if self._is_informed(state) else self._blind_points
        for point in points:
            if has_dropout(self._space, point):
                yield rounded(point, self._space)

    def _is_informed(self, state: SearchState) -> bool:
        n_results = len(state.outcomes) - state.n_failed
        if state.decision.reference is not None:
            n_results += 1
        return n_results >= max(1, self._sampler.n_startup_trials)
