"""Losses by epoch: of a sweep's leaders, or of one run."""

from dataclasses import dataclass

import pandas as pd

from dropsweep.core.decision import Decision
from dropsweep.core.measures import RUNNING_TRAIN_LOSS, TEST_ACC, TEST_LOSS, TEST_SCORE
from dropsweep.core.trial import Role
from dropsweep.report.figures.marks import Naming
from dropsweep.report.figures.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    Plot,
    count_along,
    new_figure,
    styled,
)
from dropsweep.verdict.averages import epochs_of, mean_by_epoch

_ROLE_COLOURS = {
    Role.REFERENCE: ORANGE,
    Role.WINNER: BLUE,
    Role.BEST_LOSS: PURPLE,
    Role.CURRENT: GREY,
}
_MAX_MARKED_EPOCHS = 20


@dataclass(frozen=True)
class _Line:
    label: str
    values: pd.Series  # by epoch; a line without any is not drawn
    colour: str
    linestyle: str


@dataclass(frozen=True)
class _Curves:
    title: str
    subtitle: str
    x_label: str
    y_label: str
    lines: list[_Line]
    y_limits: tuple[float, float] | None = None


def learning_curves(decision: Decision, history: pd.DataFrame, naming: Naming) -> Plot:
    return _draw(_curves_of_leaders(decision, history, naming))


def training(epochs: pd.DataFrame) -> Plot:
    """The textbook's plot of one run."""
    return _draw(_curves_of_run(epochs))


def _curves_of_leaders(decision: Decision, history: pd.DataFrame, naming: Naming) -> _Curves:
    lines = []
    subtitle = ""
    for role in _distinct_roles(decision):
        name = naming.label(role)
        epochs = _epochs_in_role(decision, role, history)
        test_losses = mean_by_epoch(epochs, TEST_LOSS)
        train_losses = mean_by_epoch(epochs, RUNNING_TRAIN_LOSS)
        lines.append(_Line(f"{name}, test", test_losses, _ROLE_COLOURS[role], linestyle="-"))
        lines.append(_Line(f"{name}, train", train_losses, _ROLE_COLOURS[role], linestyle="--"))
        if not train_losses.empty:
            subtitle = "train: the running mean, with dropout on"

    # A training function reports steps of its own choosing.
    x_label = "epoch" if decision.rule.score else "step"
    return _Curves(
        title="Learning curves",
        subtitle=subtitle,
        x_label=x_label,
        y_label="loss",
        lines=lines,
        y_limits=_limits_after_start(lines),
    )


def _distinct_roles(decision: Decision) -> list[Role]:
    """A setting that has two roles is drawn once."""
    first_roles: dict[int, Role] = {}
    for role, summary in decision.roles.items():
        if role in _ROLE_COLOURS:
            first_roles.setdefault(summary.first.number, role)
    return list(first_roles.values())


def _epochs_in_role(decision: Decision, role: Role, history: pd.DataFrame) -> pd.DataFrame:
    records = decision.roles[role].records
    return epochs_of(history, [record for record in records if record.is_complete])


def _limits_after_start(lines: list[_Line]) -> tuple[float, float] | None:
    """The first tenth's high losses would squeeze the part where the curves part ways."""
    later = []
    for line in lines:
        first_tenth = len(line.values) // 10
        later += line.values.iloc[first_tenth:].tolist()
    low = min(later, default=0.0)
    high = max(later, default=0.0)
    if low == high:
        return None
    return (low - 0.05 * (high - low), high + 0.15 * (high - low))


def _curves_of_run(epochs: pd.DataFrame) -> _Curves:
    train_losses = mean_by_epoch(epochs, RUNNING_TRAIN_LOSS)
    test_losses = mean_by_epoch(epochs, TEST_LOSS)
    scores = mean_by_epoch(epochs, TEST_ACC)
    score_name = "accuracy"
    if scores.empty:
        scores = mean_by_epoch(epochs, TEST_SCORE)
        score_name = "score"

    lines = [
        _Line("train loss", train_losses, BLUE, linestyle="-"),
        _Line("test loss", test_losses, ORANGE, linestyle="--"),
        _Line(f"test {score_name}", scores, GREEN, linestyle="-."),
    ]
    subtitle = ""
    if not train_losses.empty:
        subtitle = "train loss: the running mean, with dropout on"
    y_label = "loss"
    if not scores.empty:
        y_label += f", and {score_name}"
    return _Curves("Training", subtitle, x_label="epoch", y_label=y_label, lines=lines)


@styled
def _draw(shown: _Curves) -> Plot:
    figure = new_figure(shown.title)
    (axes,) = figure.axes
    axes.set_title(shown.subtitle)
    count_along(axes.xaxis, shown.x_label)
    axes.set_ylabel(shown.y_label)

    for line in shown.lines:
        if line.values.empty:
            continue
        marker = "." if len(line.values) <= _MAX_MARKED_EPOCHS else None
        axes.plot(
            line.values,
            marker=marker,
            label=line.label,
            color=line.colour,
            linestyle=line.linestyle,
        )
    if shown.y_limits:
        axes.set_ylim(shown.y_limits)
    return figure
