"""The default search where only rates are searched: a fixed opening, then the guide, and in a long search TPE."""

from collections.abc import Collection, Iterator

from dropsweep.core.objectives import Objective
from dropsweep.core.space import Key, Space, extremes, is_plain_interval
from dropsweep.core.trial import Point, State
from dropsweep.core.winner import Decision
from dropsweep.search.designs import each_site_heavy, spread_points
from dropsweep.search.guide import Guide
from dropsweep.search.interface import Outcome
from dropsweep.search.sampled import SampledSearch, rounded
from dropsweep.search.samplers import GPThenTPE

LIGHTEST = 0.05  # as a share of the highest rate searched


def can_guide(space: Space, objective: Objective) -> bool:
    """The guide knows how dropout behaves, and nothing of other keys or of a front."""
    only_rates = set(space.distributions) == set(space.sites) and len(objective.columns) == 1
    return (
        bool(space.sites)
        and only_rates
        and all(map(is_plain_interval, space.distributions.values()))
    )


class GuidedSearch:
    learns = True

    def __init__(
        self,
        sampler: GPThenTPE,
        space: Space,
        objective: Objective,
        opening: list[Point],
        resumed: int = 0,
    ) -> None:
        # An opening of several points has moved each site already.
        opening = opening if len(opening) > 1 else opening + each_site_heavy(space)
        self.sampler, self.space, self.opening = sampler, space, opening[resumed:]
        self.guide, self.blind = Guide(space, sampler.seed), spread_points(space, sampler.seed)
        self.late = SampledSearch(sampler.late, space, objective, [], resumed)
        self.outcomes: dict[Key, Outcome] = {}
        self.untold: list[tuple[Point, Outcome]] = []  # to TPE, which most searches never reach

    def propose(self, decision: Decision, tried: Collection[Key]) -> Point:
        for point in self._candidates(decision, tried):
            if any(point.values()) and self.space.key(point) not in tried:
                return point
        for point, outcome in self.untold:
            self.late.observe(decision, point, outcome)
        self.untold.clear()
        return self.late.propose(decision, tried)

    def _has_dropout(self, point: Point) -> bool:
        """Next to none is the reference's to try. As a candidate it could differ from that only by luck."""
        return any(
            rate >= LIGHTEST * extremes(self.space.distributions[site])[1]
            for site, rate in point.items()
        )

    def _candidates(self, decision: Decision, tried: Collection[Key]) -> Iterator[Point]:
        while self.opening:
            yield self.opening.pop(0)
        if len(tried) < self.sampler.gp_trials:
            finished = len(self.outcomes) + (decision.reference is not None)
            is_informed = finished >= max(1, self.sampler.n_startup_trials)
            for point in (
                self.guide.ranked(decision, self.outcomes, tried) if is_informed else self.blind
            ):
                if self._has_dropout(point):
                    yield {
                        site: rounded(rate, self.space.distributions[site])
                        for site, rate in point.items()
                    }

    def observe(self, decision: Decision, point: Point, outcome: Outcome) -> None:
        self.untold.append((point, outcome))
        if outcome.state != State.FAILED:
            self.outcomes[self.space.key(point)] = outcome
