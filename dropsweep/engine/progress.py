"""A line for each finished trial, and the time left: in a bar, in a log, and for onlookers."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dropsweep.core import measures
from dropsweep.core.measures import Measure, Metrics
from dropsweep.core.rule import WinnerRule
from dropsweep.core.scores import Score
from dropsweep.core.setting import own_name
from dropsweep.core.sites import without_root
from dropsweep.core.space import Space
from dropsweep.core.trial import EpochRecord, Record, State
from dropsweep.report.durations import time_left_text
from dropsweep.storage.presence import Forecast, Presence, SweepNote
from dropsweep.system.terminal import show

# Only the built-in loop has the running figures, which are with dropout on.
_OF_AN_EPOCH = (
    measures.RUNNING_TRAIN_LOSS,
    measures.RUNNING_TRAIN_ACC,
    measures.TEST_LOSS,
    measures.TEST_SCORE,
)
_OF_A_TRIAL = (measures.GAP, measures.TEST_LOSS, measures.TEST_SCORE)
_SECONDS_BETWEEN_LOGGED_FORECASTS = 15


def swept_keys(space: Space) -> list[str]:
    return [*space.conditions[0], *space.distributions]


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

    def expect(self, forecast: Forecast) -> None:
        """So much is left. It is told after each trial, and about once a second."""

    def show(self, record: Record) -> None:
        """A trial has ended."""

    def show_traceback(self, text: str) -> None:
        if text and not self._has_shown_traceback:
            self._has_shown_traceback = True
            show(text.rstrip())


class SweepProgress(Progress):
    def __init__(self, space: Space, presence: Presence) -> None:
        self._site_keys = space.site_keys
        self._other_keys = [key for key in swept_keys(space) if key not in space.site_keys]
        self._n_done = 0
        self._bar: Any = None
        self._presence = presence
        self._has_forecast = False
        self._n_done_when_logged = 0
        self._time_when_logged = time.monotonic()

    @contextmanager
    def on_terminal(self) -> Iterator[None]:
        """Show the bar meanwhile, if the output goes to a terminal."""
        if not sys.stdout.isatty():
            yield
            return
        self._bar = _new_bar()
        with self._bar:
            yield

    def expect(self, forecast: Forecast) -> None:
        self._tell_onlookers(forecast)
        if self._bar:
            self._bar.update(
                self._bar.tasks[0].id,
                total=self._n_done + forecast.n_trials,
                completed=self._n_done,
                description=time_left_text(forecast),
            )
        else:
            self._log(forecast)

    def _tell_onlookers(self, forecast: Forecast) -> None:
        note = SweepNote(**vars(forecast), written=time.time())
        is_first_or_last = not self._has_forecast or forecast.n_trials == 0
        self._has_forecast = True
        if is_first_or_last:
            self._presence.write(note)
        else:
            self._presence.update(note)

    def _log(self, forecast: Forecast) -> None:
        """Only once another trial has ended, and seldom enough to leave their lines readable."""
        if forecast.seconds is None or forecast.n_trials == 0:
            return
        if self._n_done == self._n_done_when_logged:
            return
        if time.monotonic() - self._time_when_logged < _SECONDS_BETWEEN_LOGGED_FORECASTS:
            return
        self._n_done_when_logged = self._n_done
        self._time_when_logged = time.monotonic()
        n_expected = self._n_done + forecast.n_trials
        show(f"Progress: {self._n_done}/{n_expected} trials, {time_left_text(forecast)}")

    def show(self, record: Record) -> None:
        show(f"{record.number:>4} {record.phase:<9} {self._values(record)}  {_outcome(record)}")
        self._n_done += 1

    def _values(self, record: Record) -> str:
        words = []
        for key in self._site_keys:
            words.append(f"{without_root(key)} {float(record.values[key]):<6.4g}")
        words.append(f"seed {record.seed:<4}")
        words += [f"{own_name(key)}={record.values.get(key, '')}" for key in self._other_keys]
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
        progress.BarColumn(bar_width=15),
        progress.MofNCompleteColumn(),
        progress.TextColumn("trials, {task.description}"),
        console=Console(soft_wrap=True),
        transient=True,
        refresh_per_second=4,
    )
    bar.add_task("", total=None)
    return bar
