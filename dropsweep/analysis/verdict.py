"""The answer in a sentence. Only confirmation rows can make it claim an improvement."""

from typing import Any

import pandas as pd

from dropsweep.analysis.confirmation import Confirmation
from dropsweep.core.winner import Decision

# Measure: the direction that is an improvement, and the words for better and for worse.
_WORDS = {
    "gap": (-1, "smaller gap", "larger gap"),
    "loss": (-1, "better loss", "worse loss"),
    "accuracy": (1, "higher accuracy", "lower accuracy"),
}
_MEASURES = {"gap": "gap", "pareto": "gap", "test_loss": "loss", "accuracy": "accuracy"}
_UNBEATEN = {
    "gap": "no trial at or above the accuracy floor had a smaller gap than",
    "loss": "no trial had a lower test loss than",
    "accuracy": "no trial was more accurate than",
}


def describe_values(values: dict[str, Any]) -> str:
    return " ".join(
        f"{key}={value:g}" if isinstance(value, float) else f"{key}={value}" for key, value in values.items()
    )


def varied_settings(decision: Decision) -> list[str]:
    """The settings other than the rates that differ between trials."""
    return [
        name
        for name in decision.settings
        if name not in decision.sites and decision.rows[name].nunique(dropna=False) > 1
    ]


def describe_point(decision: Decision, point: pd.Series) -> str:
    return describe_values({name: point[name] for name in [*decision.sites, *varied_settings(decision)]})


def compare(confirmation: Confirmation, objective: str) -> str:
    """Such as "smaller gap, but worse loss". A gain is claimed only if the objective itself shows one."""
    measure = _MEASURES[objective]
    signs = {name: change.direction * _WORDS[name][0] for name, change in confirmation.changes.items()}
    gains = " and ".join(_WORDS[name][1] for name, sign in signs.items() if sign > 0)
    costs = " and ".join(_WORDS[name][2] for name, sign in signs.items() if sign < 0)
    if signs[measure] < 0:
        return costs
    if signs[measure] == 0:
        return f"no detectable difference in {measure}" + (f", but {costs}" if costs else "")
    if costs:
        return f"{gains}, but {costs}"
    level = " or ".join(name for name, sign in signs.items() if sign == 0)
    return gains + (f", with no detectable change in {level}" if level else "")


def verdict(decision: Decision, confirmation: Confirmation | None) -> str:
    if not decision.has_answer:
        counts = decision.rows.groupby(["phase", "state"]).size()
        listed = ", ".join(f"{count} {phase} {state}" for (phase, state), count in counts.items())
        return f"No answer: no search trial has completed ({listed})."
    if decision.winner is None:
        return f"No dropout: {_UNBEATEN[_MEASURES[decision.objective.name]]} the reference."
    winner = describe_point(decision, decision.winner)
    if confirmation is None:
        return f"{winner} leads the search. It has not been confirmed on fresh seeds, so its lead may be luck."
    broken = f" {confirmation.broken_seeds} more seeds diverged or failed." if confirmation.broken_seeds else ""
    return f"{winner} against no dropout: {compare(confirmation, decision.objective.name)}.{broken}"


def coverage(confirmation: Confirmation) -> str:
    split = "the holdout, which the search never saw" if confirmation.on_holdout else (
        "the test split that chose the winner, as there is no holdout; this flatters the winner"
    )  # fmt: skip
    return (
        f"{confirmation.seeds} paired fresh seeds, scored on {split}. The 95% intervals cover training noise "
        "(initial weights, batch order, masks), not the luck of which examples are in the data."
    )
