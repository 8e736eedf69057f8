"""The objective by trial, and the best so far."""

import math
from dataclasses import dataclass

import numpy as np

from dropsweep.core.decision import Decision
from dropsweep.core.summary import Summary
from dropsweep.core.trial import Phase, Role
from dropsweep.report.figures.marks import (
    Dots,
    Naming,
    Plane,
    TrialDots,
    by_measure,
    draw_roles,
    draw_trials,
)
from dropsweep.report.figures.style import (
    GREEN,
    ORANGE,
    Plot,
    axis_unit,
    count_along,
    measure_along,
    new_figure,
    styled,
)
from dropsweep.report.units import Unit


@dataclass(frozen=True)
class _SearchProgress:
    unit: Unit
    has_floor: bool
    trials: TrialDots
    best_so_far: Dots
    reference_name: str
    reference_level: float | None
    roles: dict[Role, Dots]


def search_progress(decision: Decision, naming: Naming) -> Plot:
    return _draw(_progress_of(decision, naming))


def _progress_of(decision: Decision, naming: Naming) -> _SearchProgress:
    measure = decision.objective.ranking
    plane = Plane(x=_trial_number, y=by_measure(measure))
    marked_roles = {}
    for role, summary in decision.roles.items():
        if role in (Role.WINNER, naming.model_role) and summary.first.phase == Phase.SEARCH:
            marked_roles[role] = summary
    reference_level = None
    if decision.reference:
        reference_level = decision.reference.metrics[measure]

    return _SearchProgress(
        unit=axis_unit(decision, measure),
        has_floor=decision.objective.has_floor,
        trials=plane.trial_dots(decision, decision.searched),
        best_so_far=_best_so_far(decision),
        reference_name=naming.label(Role.REFERENCE),
        reference_level=reference_level,
        roles=plane.role_dots(marked_roles, naming),
    )


def _trial_number(summary: Summary) -> int:
    return summary.first.number


def _best_so_far(decision: Decision) -> Dots:
    """At each candidate, and once more at the search's last trial, where the line ends."""
    measure = decision.objective.ranking
    numbers = []
    levels = []
    lowest_cost = math.inf
    for candidate in decision.candidates:
        lowest_cost = min(lowest_cost, candidate.cost(measure))
        numbers.append(_trial_number(candidate))
        if candidate.metrics.has(measure):
            levels.append(measure.sign * lowest_cost)
        else:
            levels.append(math.nan)
    if numbers:
        numbers.append(_trial_number(decision.searched[-1]))
        levels.append(levels[-1])
    return Dots("best so far", np.array(numbers), np.array(levels))


@styled
def _draw(shown: _SearchProgress) -> Plot:
    figure = new_figure("Search progress")
    (axes,) = figure.axes
    if shown.has_floor:
        axes.set_title("judged by the final floor")
    count_along(axes.xaxis, "trial")
    measure_along(axes.yaxis, shown.unit)

    draw_trials(axes, shown.trials)
    best = shown.best_so_far
    if best:
        axes.step(best.x, best.y, where="post", color=GREEN, label=best.label)
    if shown.reference_level is not None:
        axes.axhline(
            shown.reference_level, color=ORANGE, linestyle="--", label=shown.reference_name
        )
    draw_roles(axes, shown.roles)
    axes.margins(0.08)
    return figure
