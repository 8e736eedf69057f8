"""The dots that stand for trials, and the marks on those that have a role."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dropsweep.core.decision import Decision
from dropsweep.core.measures import Measure
from dropsweep.core.summary import Summary
from dropsweep.core.trial import Record, Role
from dropsweep.report.figures.style import BLUE, GREEN, GREY, ORANGE, PURPLE, RED
from dropsweep.report.wording import ROLE_NAMES
from dropsweep.storage.manifest import NO_DROPOUT

Coordinate = Callable[[Any], Any]  # where a summary or a record lies along an axis

_OUTLINE = {"edgecolors": "black", "linewidths": 0.5}
_ROLE_STYLES: dict[Role, dict[str, Any]] = {
    Role.REFERENCE: {"marker": "D", "s": 55, "facecolors": ORANGE, **_OUTLINE},
    Role.CURRENT: {"marker": "s", "s": 55, "facecolors": "white", **_OUTLINE, "linewidths": 1.2},
    Role.WINNER: {"marker": "v", "s": 80, "facecolors": RED, **_OUTLINE},
    Role.BEST_LOSS: {"marker": "*", "s": 170, "facecolors": PURPLE, **_OUTLINE},
}
_RING: dict[str, Any] = {"s": 330, "facecolors": "none", "edgecolors": GREEN, "linewidths": 2.2}
# Areas are in square points. A panel's dots share one, so that many do not hide each other.
_AREA_OF_ALL_DOTS = 1500
_SMALLEST_DOT = 3
_LARGEST_DOT = 26
_TOO_MANY_TO_OUTLINE = 200


def by_measure(measure: Measure) -> Coordinate:
    return lambda trial: trial.metrics[measure]


def by_key(key: str) -> Coordinate:
    """A trial that lacks the key is not drawn."""
    return lambda trial: trial.setting.get(key, math.nan)


@dataclass(frozen=True)
class Naming:
    """What the verdict knows of the roles. A plot of bare results knows neither."""

    reference_name: str = NO_DROPOUT
    model_role: Role | None = None

    def label(self, role: Role) -> str:
        name = ROLE_NAMES.get(role, self.reference_name)
        return f"{name} (use this)" if role == self.model_role else name


@dataclass(frozen=True)
class Dots:
    label: str
    x: np.ndarray
    y: np.ndarray
    is_ringed: bool = False

    def __len__(self) -> int:
        return len(self.x)


@dataclass(frozen=True)
class TrialDots:
    above_floor: Dots
    below_floor: Dots


@dataclass(frozen=True)
class Plane:
    """What a panel has along its two axes."""

    x: Coordinate
    y: Coordinate

    def dots(self, label: str, trials: Sequence[Summary | Record]) -> Dots:
        across = [self.x(trial) for trial in trials]
        up = [self.y(trial) for trial in trials]
        return Dots(label, np.array(across), np.array(up))

    def trial_dots(self, decision: Decision, summaries: list[Summary]) -> TrialDots:
        above = []
        below = []
        for summary in summaries:
            if decision.clears_floor(summary):
                above.append(summary)
            else:
                below.append(summary)
        label = "trial" if decision.floor.level is None else "at or above the floor"
        return TrialDots(self.dots(label, above), self.dots("below the floor", below))

    def role_dots(self, roles: Mapping[Role, Summary], naming: Naming) -> dict[Role, Dots]:
        marked = {}
        for role in _ROLE_STYLES:
            if role in roles:
                dot = self.dots(naming.label(role), [roles[role]])
                marked[role] = replace(dot, is_ringed=role == naming.model_role)
        return marked


def draw_dots(axes: Axes, dots: Dots, n_in_panel: int, **style: Any) -> None:
    if not dots:
        return  # and so they stay out of the legend
    area = np.clip(_AREA_OF_ALL_DOTS / n_in_panel, _SMALLEST_DOT, _LARGEST_DOT)
    axes.scatter(dots.x, dots.y, s=area, label=dots.label, zorder=2.5, **style)


def draw_trials(
    axes: Axes, trials: TrialDots, colour: str = BLUE, colour_below: str = GREY
) -> None:
    n_trials = len(trials.above_floor) + len(trials.below_floor)
    outline = 0.5 if n_trials < _TOO_MANY_TO_OUTLINE else 0.0
    draw_dots(
        axes, trials.above_floor, n_trials, color=colour, edgecolors="black", linewidths=outline
    )
    draw_dots(axes, trials.below_floor, n_trials, color=colour_below, marker="x", linewidths=1)


def draw_roles(axes: Axes, roles: dict[Role, Dots]) -> None:
    for role, dot in roles.items():
        style = _ROLE_STYLES[role]
        axes.scatter(dot.x, dot.y, label=dot.label, zorder=4, clip_on=False, **style)
        if dot.is_ringed:
            axes.scatter(dot.x, dot.y, zorder=4, clip_on=False, **_RING)
