"""A line for each finished trial; on a terminal also a bar with the time left."""

import sys
from types import TracebackType
from typing import Any, Self

from rich import progress
from rich.console import Console

from dropsweep.results.columns import RATES, column_of
from dropsweep.results.write import Row


class Progress:
    def __init__(self) -> None:
        self.bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("trials,"),
            progress.TimeRemainingColumn(),
            progress.TextColumn("left"),
            console=Console(soft_wrap=True),
            disable=not sys.stdout.isatty(),
            transient=True,
            refresh_per_second=4,
            speed_estimate_period=24 * 3600,  # trials may be minutes apart
        )
        self.task = self.bar.add_task("", total=None)
        self.done = 0

    def __enter__(self) -> Self:
        self.bar.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.bar.stop()

    def expect(self, trials: int) -> None:
        self.bar.update(self.task, total=self.done + trials, advance=0)

    def show(self, row: Row, values: dict[str, Any]) -> None:
        others = "".join(f" {column_of(key)}={value}" for key, value in values.items() if column_of(key) not in RATES)
        if row["state"] == "complete":
            outcome = f"gap {row['gap']:.4f}  test loss {row['test_loss']:.4f}  test acc {row['test_acc']:.2%}"
        elif row["state"] == "pruned":
            outcome = f"pruned after epoch {row['epochs_run']} at test acc {row['test_acc']:.2%}"
        else:
            outcome = f"{row['state']}: {row['error']}"
        rates = f"dropout {row['dropout1']:<6g} {row['dropout2']:<6g}"
        print(f"{row['trial']:>4} {row['phase']:<9} {rates} seed {row['seed']:<4}{others}  {outcome}", flush=True)
        self.done += 1
        self.bar.advance(self.task)
