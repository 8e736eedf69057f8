"""Each trial's gap against its score, with the floor and the Pareto front."""

from dataclasses import dataclass

from dropsweep.core.decision import Decision
from dropsweep.core.measures import GAP, TEST_LOSS, TEST_SCORE
from dropsweep.core.summary import Summary
from dropsweep.core.trial import Role
from dropsweep.report.figures.marks import (
    Dots,
    Naming,
    Plane,
    TrialDots,
    by_measure,
    draw_roles,
    draw_trials,
)
from dropsweep.report.figures.style import GREEN, Plot, axis_unit, measure_along, new_figure, styled
from dropsweep.report.units import Unit, score_unit, unit_of

_ZOOM = 0.08  # how far below the floor a score is still shown


@dataclass(frozen=True)
class _Tradeoff:
    title: str
    x_unit: Unit
    y_unit: Unit
    n_hidden: int
    front: Dots
    trials: TrialDots
    floor: float | None
    roles: dict[Role, Dots]


def tradeoff(decision: Decision, naming: Naming) -> Plot:
    return _draw(_tradeoff_of(decision, naming))


def _tradeoff_of(decision: Decision, naming: Naming) -> _Tradeoff:
    shown = _near_floor(decision, decision.searched)
    if any(summary.metrics.has(GAP) for summary in shown):
        measure = GAP
        front = _near_floor(decision, decision.front)
    else:
        measure = TEST_LOSS
        front = []

    plane = Plane(x=by_measure(TEST_SCORE), y=by_measure(measure))
    subject = unit_of(decision, measure).label.capitalize()
    title = f"{subject} against {score_unit(decision).label}"
    n_hidden = len(decision.searched) - len(shown)
    return _Tradeoff(
        title=title,
        x_unit=axis_unit(decision, TEST_SCORE),
        y_unit=axis_unit(decision, measure),
        n_hidden=n_hidden,
        front=plane.dots("Pareto front", front),
        trials=plane.trial_dots(decision, shown),
        floor=decision.floor.level,
        roles=plane.role_dots(decision.roles, naming),
    )


def _near_floor(decision: Decision, summaries: list[Summary]) -> list[Summary]:
    """Those without a score are kept."""
    kept = []
    for summary in summaries:
        is_far_below = decision.floor.shortfall(summary.metrics.test_score) > _ZOOM
        if not is_far_below:
            kept.append(summary)
    return kept


@styled
def _draw(shown: _Tradeoff) -> Plot:
    figure = new_figure(shown.title)
    (axes,) = figure.axes
    if shown.n_hidden:
        axes.set_title(f"{shown.n_hidden} far below the floor left out")
    measure_along(axes.xaxis, shown.x_unit)
    measure_along(axes.yaxis, shown.y_unit)

    front = shown.front
    if len(front) > 1:
        axes.plot(front.x, front.y, color=GREEN, linewidth=1.2, label=front.label, zorder=0.9)
    draw_trials(axes, shown.trials)
    if shown.floor is not None:
        axes.axvline(shown.floor, color="black", linestyle="--", linewidth=1, label="floor")
    draw_roles(axes, shown.roles)
    axes.margins(0.08)
    return figure
