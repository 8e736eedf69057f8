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
from dropsweep.system.files import users_path


class Sweep:
    """The folder of a sweep or of a single run, as `load` gives it.

    Example:
        >>> sweep = dropsweep.load("outputs/mine")
        >>> sweep.verdict["params"]
        >>> sweep.predict("new_rows.csv")
    """

    def __init__(self, folder: Path, allow: Sequence[str]) -> None:
        self.folder = folder
        self.allow = [str(file) for file in allow]

    def __repr__(self) -> str:
        return f"dropsweep.load({str(self.folder)!r})"

    @cached_property
    def results(self) -> pd.DataFrame:
        """A row for each trial, as `load_results` gives them.

        Example:
            >>> dropsweep.load("outputs/mine").results.query("phase == 'search'")
        """
        return load_results(self.folder)

    @cached_property
    def history(self) -> pd.DataFrame:
        """A row for each trial and epoch, as `load_history` gives them.

        Example:
            >>> dropsweep.load("outputs/mine").history.groupby("trial")["test_loss"].min()
        """
        return load_history(self.folder)

    @cached_property
    def verdict(self) -> dict[str, Any]:
        """As in verdict.json. It is worked out from the tables, so that file need not be there.

        Example:
            >>> dropsweep.load("outputs/mine").verdict["recommendation"]
            'best_loss'
        """
        from dropsweep.verdict.analysis import analyse
        from dropsweep.verdict.verdict_file import verdict_of

        analysis = analyse(self.folder / layout.RESULTS_FILE)[-1]
        if not analysis.findings:
            raise DropsweepError(
                f"{self.folder} holds a single run, which has no verdict. Sweep with -m."
            )
        return verdict_of(analysis)

    def predict(self, rows: Any, condition: int | None = None, **reading: Any) -> pd.DataFrame:
        """`prediction` and `probability_CLASS` for each row of a DataFrame, an array or a file.

        The rows keep their order. `condition` counts from 1, in a sweep that has several.
        `reading` says how a file is saved.

        Example:
            >>> sweep = dropsweep.load("outputs/mine")
            >>> sweep.predict("new_rows.csv", decimal="comma")["prediction"]
        """
        from dropsweep.api.prediction import predict
        from dropsweep.storage.model_to_use import model_to_use

        with usercode.allowing(self.allow):
            model = model_to_use(Folder(self.folder), condition)
            return predict(model, rows, reading)


def load(folder: str | os.PathLike[str], allow: Sequence[str] = ()) -> Sweep:
    """Open the folder of a sweep or of a single run. That runs none of its author's code.

    `allow` names the files that `predict` may import, for a model of the user's own.

    Example:
        >>> sweep = dropsweep.load("outputs/mine", allow=["my_model.py"])
        >>> sweep.results.head()
    """
    path = users_path(folder)
    has_table = (path / layout.RESULTS_FILE).exists()
    has_model = (path / layout.WEIGHTS_FILE).exists()
    if not has_table and not has_model:
        raise DropsweepError(
            f"{path} is not the folder of a run or a sweep: it has no {layout.RESULTS_FILE}."
        )
    if isinstance(allow, str | os.PathLike):
        allow = [allow]
    return Sweep(path, allow)
