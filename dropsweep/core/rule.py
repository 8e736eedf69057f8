"""The options of the winner rule.

Every row states them, so that a table is judged by its own rule wherever it is copied to.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from dropsweep.core.objectives import OBJECTIVES, SMALLEST_GAP, Objective
from dropsweep.core.scores import SCORES, Score
from dropsweep.core.trial import Record
from dropsweep.core.values import as_text
from dropsweep.errors import DropsweepError

DEFAULT_TOLERANCE = 0.01
DEFAULT_WORTHWHILE = 0.05
OBJECTIVE_KEY = "objective.name"
SCORE_KEY = "objective.score"
TOLERANCE_KEY = "objective.tolerance"
NAMED_SITES_KEY = "sweep.sites"
FIXED_KEY = "sweep.fixed"
WORTHWHILE_KEY = "confirm.worthwhile"


@dataclass(frozen=True)
class WinnerRule:
    objective: Objective = SMALLEST_GAP
    tolerance: float = DEFAULT_TOLERANCE  # how far below the best score the floor lies
    score: Score | None = None  # None for a user's own training, whose score is its own
    named_sites: tuple[str, ...] = ()  # keys that are sites, whatever their names
    fixed: tuple[str, ...] = ()  # keys that are no sites, whatever their names
    worthwhile: float = DEFAULT_WORTHWHILE  # the smallest gain that matters, as a share of the loss

    @property
    def is_of_users_training(self) -> bool:
        """Whether it judges a function or a command, and not our own trainer."""
        return self.score is None

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """From the values of a config or of a row, by key."""
        tolerance = float(values.get(TOLERANCE_KEY, DEFAULT_TOLERANCE))
        if not 0 <= tolerance <= 1:
            raise DropsweepError(
                f"The tolerance is a share of the score from 0 to 1, such as 0.01; got {tolerance}."
            )
        name = values.get(OBJECTIVE_KEY, SMALLEST_GAP.name)
        if name not in OBJECTIVES:
            raise DropsweepError(
                f"Unknown objective '{name}'. Choose one of: {', '.join(OBJECTIVES)}."
            )
        return cls(
            objective=OBJECTIVES[name],
            tolerance=tolerance,
            score=SCORES.get(values.get(SCORE_KEY, "")),
            named_sites=_names(values.get(NAMED_SITES_KEY)),
            fixed=_names(values.get(FIXED_KEY)),
            worthwhile=float(values.get(WORTHWHILE_KEY, DEFAULT_WORTHWHILE)),
        )

    @classmethod
    def stated_in(
        cls, records: Iterable[Record], tolerance: float | None = None, objective: str | None = None
    ) -> Self:
        """The rule in the latest rows, unless another tolerance or objective is given."""
        values: dict[str, Any] = {}
        for record in records:
            values.update(record.values)
        if tolerance is not None:
            values[TOLERANCE_KEY] = tolerance
        if objective:
            values[OBJECTIVE_KEY] = objective
        return cls.of(values)

    def as_values(self) -> dict[str, Any]:
        """What each row states."""
        values = {
            OBJECTIVE_KEY: self.objective.name,
            SCORE_KEY: self.score.name if self.score else None,
            TOLERANCE_KEY: self.tolerance,
        }
        if self.named_sites:
            values[NAMED_SITES_KEY] = as_text(list(self.named_sites))
        if self.fixed:
            values[FIXED_KEY] = as_text(list(self.fixed))
        if self.worthwhile != DEFAULT_WORTHWHILE:
            values[WORTHWHILE_KEY] = self.worthwhile
        return values


def _names(listed: list[str] | str | None) -> tuple[str, ...]:
    """A config has a list, and a row has its text, such as "[p1,p2]"."""
    if isinstance(listed, str):
        listed = listed.strip("[]").split(",")
    return tuple(name for name in listed or () if name)
