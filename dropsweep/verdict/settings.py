"""Which of a sweep's settings differ between its trials, and how they are written."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from dropsweep.core.columns import key_of_column
from dropsweep.core.trial import Phase
from dropsweep.core.values import as_text, ran_under
from dropsweep.core.winner import Decision
from dropsweep.storage.manifest import Manifest


def varied(decision: Decision) -> list[str]:
    """The columns that tell one trial from another, sites first. A site that only the reference turns off is one."""
    names = [*sorted(decision.sites, key=key_of_column), *decision.settings]
    differing = [
        name for name in dict.fromkeys(names) if decision.rows[name].nunique(dropna=False) > 1
    ]
    return differing or [site for site in names[: len(decision.sites)] if decision.rows[site].any()]


def searched(decision: Decision) -> list[str]:
    rows = decision.rows[decision.rows["phase"] == Phase.SEARCH]
    return [name for name in varied(decision) if rows[name].nunique(dropna=False) > 1]


def params(decision: Decision, point: pd.Series) -> dict[str, Any]:
    """A point's own settings by config key, as plain Python values."""
    return plain({key_of_column(name): point[name] for name in varied(decision)})


def plain(cells: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: None if pd.isna(cell) else pd.Series([cell]).tolist()[0] for key, cell in cells.items()
    }


def short_name(key: str) -> str:
    return key.removeprefix("model.").removeprefix("trainer.")


def value_text(value: Any) -> str:
    if pd.isna(value):
        return "null"
    return (
        f"{value:.3g}"
        if isinstance(value, float) and abs(value) < 100
        else as_text(value).removesuffix(".0")
    )


def describe(values: Mapping[str, Any]) -> str:
    return " ".join(f"{key}={value_text(value)}" for key, value in values.items())


def describe_points(decision: Decision, points: list[Any]) -> list[str]:
    names = varied(decision)
    return [describe({short_name(name): point[name] for name in names}) for point in points]


def condition_number(decision: Decision, manifest: Manifest | None) -> int:
    """Which entry of `manifest.data` describes the decision's data."""
    row, entries = decision.rows.iloc[0], manifest.data if manifest else []
    return next(
        (number for number, facts in enumerate(entries) if ran_under(row, facts.condition)), 0
    )
