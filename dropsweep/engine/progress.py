"""A line for each finished trial; on a terminal also a bar with the time left."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dropsweep.core.columns import column_of
from dropsweep.core.scores import SCORES
from dropsweep.core.trial import Point, Record, Row, State
from dropsweep.core.values import is_number
from dropsweep.system.terminal import show


def _figures(row: Row, score_name: str | None, columns: tuple[str, ...]) -> str:
    score, figures = SCORES.get(score_name or ""), []
    for name in (name for name in columns if is_number(row.get(name))):
        label = f"test {score.label}" if name == "test_score" and score else name.replace("_", " ")
        is_share = name.endswith("_acc") or (name == "test_score" and score and score.is_share)
        figures.append(f"{label} {row[name]:{'.2%' if is_share else '.4f'}}")
    return "  ".join(figures)


def _unit(score_name: str | None) -> str:
    return "epoch" if score_name else "step"


def show_epoch(score_name: str | None, epoch: Row) -> None:
    """For a single run. Only the built-in loop has a score with a name, and running figures with dropout on."""
    columns = ("running_train_loss", "running_train_acc", "test_loss", "test_score")
    show(f"{_unit(score_name)} {epoch['epoch']:>4}  {_figures(epoch, score_name, columns)}")


class Progress:
    """Shows nothing but the user's own tracebacks."""

    has_shown_traceback = False

    def expect(self, trials: int) -> None:
        pass

    def show(self, record: Record, values: Point) -> None:
        pass

    def show_traceback(self, text: str) -> None:
        if text and not self.has_shown_traceback:
            self.has_shown_traceback = True
            show(text.rstrip())


class SweepProgress(Progress):
    def __init__(self, searched: list[str]) -> None:
        self.sites, self.done = list(map(column_of, searched)), 0
        self.bar: Any = None

    @contextmanager
    def on_terminal(self) -> Iterator[None]:
        if not sys.stdout.isatty():
            yield
            return
        from rich import progress
        from rich.console import Console

        self.bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("trials,"),
            progress.TimeRemainingColumn(),
            progress.TextColumn("left"),
            console=Console(soft_wrap=True),
            transient=True,
            refresh_per_second=4,
            speed_estimate_period=24 * 3600,  # trials may be minutes apart
        )
        self.task = self.bar.add_task("", total=None)
        with self.bar:
            yield

    def expect(self, trials: int) -> None:
        if self.bar:
            self.bar.tasks[0].total = self.done + trials  # `update` would forget the pace so far

    def show(self, record: Record, values: Point) -> None:
        row = record.row
        figures = _figures(row, row["objective.score"], ("gap", "test_loss", "test_score"))
        outcome = f"{record.state}: {row['error']}" if row["error"] else figures
        if record.state == State.PRUNED:
            outcome = f"pruned after {_unit(row['objective.score'])} {record.history[-1]['epoch']} at {figures}"
        rates = "".join(f"{float(row[site]):<7.4g} " for site in self.sites)
        others = "".join(
            f" {column_of(key)}={value}"
            for key, value in values.items()
            if not isinstance(row[column_of(key)], float)
        )
        show(
            f"{record.number:>4} {record.phase:<9} {'dropout ' * bool(rates)}{rates}seed {row['seed']:<4}{others}  "
            + outcome
        )
        self.done += 1
        if self.bar:
            self.bar.advance(self.task)
