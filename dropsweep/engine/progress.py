"""A line for each finished trial; on a terminal also a bar with the time left."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dropsweep.core import measures
from dropsweep.core.measures import Measure, Metrics
from dropsweep.core.rule import WinnerRule
from dropsweep.core.scores import Score
from dropsweep.core.sites import without_root
from dropsweep.core.space import Space
from dropsweep.core.trial import EpochRecord, Record, State
from dropsweep.system.terminal import show

# Only the built-in loop has the running figures, which are with dropout on.
_OF_AN_EPOCH = (
    measures.RUNNING_TRAIN_LOSS,
    measures.RUNNING_TRAIN_ACC,
    measures.TEST_LOSS,
    measures.TEST_SCORE,
)
_OF_A_TRIAL = (measures.GAP, measures.TEST_LOSS, measures.TEST_SCORE)
_SECONDS_A_DAY = 24 * 3600


def show_epoch(score: Score | None, epoch: EpochRecord) -> None:
    """For a single run."""
    figures = _figures(epoch.metrics, _OF_AN_EPOCH, score)
    show(f"{_epoch_word(score)} {epoch.number:>4}  {figures}")


def _epoch_word(score: Score | None) -> str:
    """A training function has no score of ours, and reports steps of its own choosing."""
    return "epoch" if score else "step"


def _figures(metrics: Metrics, shown: tuple[Measure, ...], score: Score | None) -> str:
    figures = [
        _figure(measure, metrics[measure], score) for measure in shown if metrics.has(measure)
    ]
    return "  ".join(figures)


def _figure(measure: Measure, value: float, score: Score | None) -> str:
    label = measure.name.replace("_", " ")
    is_share = measure == measures.RUNNING_TRAIN_ACC
    if measure == measures.TEST_SCORE and score:
        label = f"test {score.label}"
        is_share = score.is_share
    return f"{label} {value:.2%}" if is_share else f"{label} {value:.4f}"


class Progress:
    """Shows nothing but the first traceback of the user's own code."""

    _has_shown_traceback = False

    def expect(self, n_trials: int) -> None:
        """So many are running or still to start."""

    def show(self, record: Record) -> None:
        """A trial has ended."""

    def show_traceback(self, text: str) -> None:
        if text and not self._has_shown_traceback:
            self._has_shown_traceback = True
            show(text.rstrip())


class SweepProgress(Progress):
    def __init__(self, space: Space) -> None:
        self._site_keys = space.site_keys
        swept_keys = [*space.conditions[0], *space.distributions]
        self._other_keys = [key for key in swept_keys if key not in space.site_keys]
        self._n_done = 0
        self._bar: Any = None

    @contextmanager
    def on_terminal(self) -> Iterator[None]:
        """Show the bar meanwhile, if the output goes to a terminal."""
        if not sys.stdout.isatty():
            yield
            return
        self._bar = _new_bar()
        with self._bar:
            yield

    def expect(self, n_trials: int) -> None:
        if self._bar:
            # The bar's own `update` would forget the pace so far.
            self._bar.tasks[0].total = self._n_done + n_trials

    def show(self, record: Record) -> None:
        show(f"{record.number:>4} {record.phase:<9} {self._values(record)}  {_outcome(record)}")
        self._n_done += 1
        if self._bar:
            self._bar.advance(self._bar.tasks[0].id)

    def _values(self, record: Record) -> str:
        words = []
        for key in self._site_keys:
            words.append(f"{without_root(key)} {float(record.values[key]):<6.4g}")
        words.append(f"seed {record.seed:<4}")
        words += [f"{key}={record.values.get(key, '')}" for key in self._other_keys]
        return " ".join(words)


def _outcome(record: Record) -> str:
    if record.error:
        return f"{record.state}: {record.error}"
    score = WinnerRule.of(record.values).score
    figures = _figures(record.metrics, _OF_A_TRIAL, score)
    if record.state == State.PRUNED:
        return f"pruned after {_epoch_word(score)} {record.curve[-1].number} at {figures}"
    return figures


def _new_bar() -> Any:
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.SpinnerColumn(),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("trials,"),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
        console=Console(soft_wrap=True),
        transient=True,
        refresh_per_second=4,
        speed_estimate_period=_SECONDS_A_DAY,  # trials may be minutes apart
    )
    bar.add_task("", total=None)
    return bar
