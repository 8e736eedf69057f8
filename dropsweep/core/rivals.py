"""Rivals are scikit-learn's plain models, scored as the network is, to give its error a scale."""

from dataclasses import dataclass, field
from typing import Any, Self

LINEAR = "linear"
BOOSTING = "boosting"


@dataclass(frozen=True)
class Level:
    loss: float
    score: float


@dataclass(frozen=True)
class Rival:
    name: str
    test: Level  # out of fold, if there are folds
    holdout: Level | None

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        holdout = Level(**stored["holdout"]) if stored["holdout"] else None
        return cls(stored["name"], Level(**stored["test"]), holdout)


@dataclass(frozen=True)
class Rivals:
    """Of one condition."""

    models: list[Rival] = field(default_factory=list)
    most_rows: int | None = None  # that they were trained on, if there were more
    # One or two columns that are all that it takes to be near perfect. They may be a leak.
    telling_columns: list[str] = field(default_factory=list)

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        models = [Rival.load(entry) for entry in stored["models"]]
        return cls(models, stored["most_rows"], stored["telling_columns"])
