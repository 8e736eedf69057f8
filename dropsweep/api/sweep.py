"""A finished sweep or run, for analysis and for predictions."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from dropsweep.config import usercode
from dropsweep.errors import DropsweepError
from dropsweep.storage import layout
from dropsweep.storage.folder import Folder
from dropsweep.storage.reading import load_history, load_results


class Sweep:
    def __init__(self, folder: Path, allow: Sequence[str]) -> None:
        self.folder, self.allow = folder, list(map(str, allow))

    def __repr__(self) -> str:
        return f"dropsweep.load({str(self.folder)!r})"

    @cached_property
    def results(self) -> pd.DataFrame:
        return load_results(self.folder)

    @cached_property
    def history(self) -> pd.DataFrame:
        return load_history(self.folder)

    @cached_property
    def verdict(self) -> dict[str, Any]:
        """As in verdict.json. It is worked out from the tables, so a sweep that has no such file has one too."""
        from dropsweep.verdict.findings import analyse, verdict_of

        analysis = analyse(self.folder / layout.RESULTS_FILE)[-1]
        if not analysis.findings:
            raise DropsweepError(
                f"{self.folder} holds a single run, which has no verdict. Sweep with -m."
            )
        return verdict_of(analysis)

    def predict(self, rows: Any, condition: int | None = None, **reading: Any) -> pd.DataFrame:
        """`prediction` and `probability_CLASS` for each row of a DataFrame, an array or a file, in order.

        `condition` counts from 1, in a sweep that has several. `reading` says how a file is saved.
        """
        from dropsweep.api.prediction import predict
        from dropsweep.storage.exports import model_to_use

        with usercode.allowing(self.allow):
            return predict(model_to_use(Folder(self.folder), condition), rows, reading)


def load(folder: str | os.PathLike[str], allow: Sequence[str] = ()) -> Sweep:
    """Opening a folder runs none of its author's code. `allow` names the files that `predict` may import."""
    path = Path(folder).expanduser()
    if not any((path / name).exists() for name in (layout.RESULTS_FILE, layout.WEIGHTS_FILE)):
        raise DropsweepError(
            f"{path} is not the folder of a run or a sweep: it has no {layout.RESULTS_FILE}."
        )
    return Sweep(path, [allow] if isinstance(allow, str | os.PathLike) else allow)
