"""What each objective optimises."""

from dataclasses import dataclass

from dropsweep.core.measures import GAP, TEST_LOSS, TEST_SCORE, Direction, Measure, Metrics

# What a sampler is told of a trial that diverged.
WORST = Metrics(gap=100.0, test_loss=100.0, test_score=0.0)


@dataclass(frozen=True)
class Objective:
    name: str
    measures: tuple[Measure, ...]  # what a study optimises
    has_floor: bool

    @property
    def directions(self) -> list[Direction]:
        return [measure.direction for measure in self.measures]

    @property
    def is_front(self) -> bool:
        """Whether it looks for a whole Pareto front, and not for one best point."""
        return len(self.measures) > 1

    @property
    def is_guarded(self) -> bool:
        """Whether a search must be kept from going below the floor."""
        return self.has_floor and not self.is_front

    @property
    def ranking(self) -> Measure:
        """The measure that picks the winner."""
        return self.measures[0]

    @property
    def quality(self) -> Measure:
        """The measure that says how good a model is, which the gap does not."""
        return TEST_LOSS if self.has_floor else self.ranking

    @property
    def needs(self) -> set[Measure]:
        """All that trials must measure to be judged by it."""
        if self.has_floor:
            return {*self.measures, TEST_SCORE}
        return set(self.measures)

    def values(self, metrics: Metrics) -> list[float]:
        return [float(metrics[measure]) for measure in self.measures]


SMALLEST_GAP = Objective("gap", (GAP,), has_floor=True)
PARETO = Objective("pareto", (GAP, TEST_SCORE), has_floor=True)
LOWEST_LOSS = Objective(TEST_LOSS.name, (TEST_LOSS,), has_floor=False)
HIGHEST_SCORE = Objective("accuracy", (TEST_SCORE,), has_floor=False)
OBJECTIVES = {each.name: each for each in (SMALLEST_GAP, PARETO, LOWEST_LOSS, HIGHEST_SCORE)}
