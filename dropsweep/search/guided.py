"""The default search where only rates are searched: a fixed opening, then the guide, and in a long search TPE."""

from collections.abc import Collection
from itertools import chain

from dropsweep.core.objectives import Objective
from dropsweep.core.space import Key, Space
from dropsweep.core.trial import Point, State
from dropsweep.core.winner import Decision
from dropsweep.search.designs import spread_points
from dropsweep.search.guide import Guide
from dropsweep.search.interface import Outcome
from dropsweep.search.sampled import SampledSearch, rounded
from dropsweep.search.samplers import GPThenTPE


class GuidedSearch:
    learns = True

    def __init__(
        self, sampler: GPThenTPE, space: Space, objective: Objective, opening: list[Point], resumed: int = 0
    ) -> None:
        self.sampler, self.space, self.opening = sampler, space, opening[resumed:]
        self.guide, self.blind = Guide(space, sampler.seed), spread_points(space, sampler.seed)
        self.late = SampledSearch(sampler.late, space, objective, [], resumed)
        self.outcomes: dict[Key, Outcome] = {}
        self.untold: list[tuple[Point, Outcome]] = []  # to TPE, which most searches never reach

    def propose(self, decision: Decision, tried: Collection[Key]) -> Point:
        if len(tried) < self.sampler.gp_trials or self.opening:
            fixed = (self.opening.pop(0) for _ in list(self.opening))
            is_informed = len(self.outcomes) + (decision.reference is not None) >= max(1, self.sampler.n_startup_trials)
            chosen = self.guide.ranked(decision, self.outcomes, tried) if is_informed else self.blind
            distributions = self.space.distributions
            tidy = ({site: rounded(rate, distributions[site]) for site, rate in point.items()} for point in chosen)
            for point in chain(fixed, tidy):
                if any(point.values()) and self.space.key(point) not in tried:
                    return point
        while self.untold:
            self.late.observe(decision, *self.untold.pop(0))
        return self.late.propose(decision, tried)

    def observe(self, decision: Decision, point: Point, outcome: Outcome) -> None:
        self.untold.append((point, outcome))
        if outcome.state != State.FAILED:
            self.outcomes[self.space.key(point)] = outcome
