"""Everything that the report and the summary say about a folder, before any of it is drawn or laid out."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from dropsweep.analysis.checks import Check, run_checks
from dropsweep.analysis.confirmation import Confirmation, confirm, ties
from dropsweep.analysis.verdict import describe_point, describe_values, verdict
from dropsweep.core import columns
from dropsweep.core.trial import Role
from dropsweep.core.winner import Decision, decide
from dropsweep.storage.layout import HISTORY_FILE
from dropsweep.storage.manifest import Manifest, load_manifest
from dropsweep.storage.reading import load_history, load_results

MAX_TIES_LISTED = 10
_SHOWN = {"gap": "{:.4f}", "test_loss": "{:.4f}", "test_score": "{:.2%}", "train_loss": "{:.4f}"}


@dataclass(frozen=True)
class Finding:
    """One condition of a sweep."""

    decision: Decision
    confirmation: Confirmation | None
    verdict: str
    checks: list[Check]

    @property
    def title(self) -> str:
        return describe_values(self.decision.condition)

    @property
    def model_role(self) -> Role | None:
        if not self.decision.has_answer:
            return None
        return Role.REFERENCE if self.decision.winner is None else Role.WINNER

    def contenders(self) -> list[list[str]]:
        """A header, then the winner beside the reference and the trial with the lowest test loss."""
        decision, points = self.decision, self.decision.points
        lowest = points.astype(object).iloc[points["test_loss"].argmin()] if len(points) else None
        named = {"winner": decision.winner, "reference": decision.reference, "lowest-loss trial": lowest}
        rows = [
            [
                name,
                str(point["trial"]),
                describe_point(decision, point),
                *(form.format(point[key]) for key, form in _SHOWN.items()),
            ]
            for name, point in named.items()
            if point is not None
        ]
        return [["", "trial", "settings", *(key.replace("_", " ") for key in _SHOWN)], *rows] if rows else []

    def replicates(self) -> list[list[str]]:
        """A header, then each point's mean and standard deviation, if the search ran on several seeds."""
        decision = self.decision
        if not (decision.points["seeds"] > 1).any():
            return []
        rows = decision.rows[decision.rows["phase"] == "search"]
        spread = rows.groupby(decision.settings, dropna=False)[list(_SHOWN)].std().add_suffix(" sd").reset_index()
        table = [
            [
                describe_point(decision, point),
                *(f"{form} \u00b1 {form}".format(point[key], point[f"{key} sd"]) for key, form in _SHOWN.items()),
            ]
            for point in decision.points.merge(spread, on=decision.settings).to_dict("records")
        ]
        return [["mean \u00b1 sd over seeds", *(key.replace("_", " ") for key in _SHOWN)], *table]

    def changes(self) -> list[list[str]]:
        """A header, then what the confirmation measured."""
        rows = []
        for name, change in self.confirmation.changes.items() if self.confirmation else ():
            level, step, factor = ("{:.2%}", "{:+.2f}", 100) if name == "accuracy" else ("{:.4f}", "{:+.4f}", 1)
            mean, low, high = (step.format(factor * value) for value in (change.mean, change.low, change.high))
            unit = " points" * (name == "accuracy")
            rows.append(
                [name, level.format(change.reference), level.format(change.winner), mean + unit, f"{low} to {high}"]
            )
        return [["", "no dropout", "winner", "change", "95% interval"], *rows] if rows else []

    def ties(self) -> str:
        tied = ties(self.decision)
        listed = [
            f"{point['trial']} ({describe_point(self.decision, point)})"
            for point in tied.head(MAX_TIES_LISTED).to_dict("records")
        ]
        return ", ".join(listed) + (f" and {len(tied) - len(listed)} more" if len(tied) > len(listed) else "")

    def replay(self) -> str:
        rows, answer = self.decision.rows, self.decision.answer
        if answer is None or not self.decision.has_answer or "command" not in rows:
            return ""
        return str(rows.loc[rows["trial"] == answer["trial"], "command"].fillna("").iloc[0])


@dataclass(frozen=True)
class Analysis:
    folder: Path
    name: str
    manifest: Manifest | None
    results: pd.DataFrame
    history: pd.DataFrame
    findings: list[Finding]  # empty for single runs

    def single_verdict(self) -> str:
        """The last single run in a sentence."""
        row = self.results.iloc[-1]
        rates = describe_values(dict(row.filter(like="drop")))
        if row["state"] != "complete":
            return f"The run with {rates} {row['state']}: {row['error']}."
        holdout = f"; holdout accuracy {row['holdout_acc']:.2%}" if pd.notna(row["holdout_acc"]) else ""
        return (
            f"{rates}, scored with dropout off: train loss {row['train_loss']:.4f}, test loss {row['test_loss']:.4f}, "
            f"gap {row['gap']:.4f}; train accuracy {row['train_acc']:.2%}, "
            f"test accuracy {row['test_acc']:.2%}{holdout}."
        )

    def unfinished(self) -> str:
        searched = int((self.results["phase"] == "search").sum())
        if self.manifest is None or searched >= self.manifest.planned_trials:
            return ""
        return f"This sweep is running or was stopped, at {searched} of {self.manifest.planned_trials} search trials."

    def causes(self) -> list[str]:
        """The commonest errors, with their counts."""
        return [f"{count} x {error}" for error, count in self.results["error"].value_counts().head(3).items()]


def verdict_of(analysis: Analysis) -> dict[str, Any]:
    """The content of verdict.json."""
    verdicts = [{"recommendation": "undecided", "model": finding.model_role} for finding in analysis.findings]
    return verdicts[0] if len(verdicts) == 1 else {"conditions": verdicts}


def analyse(table: Path, tolerance: float | None = None, objective: str | None = None) -> list[Analysis]:
    """One analysis for each sweep in a results table. The tolerance defaults to the sweep's own."""
    folder, results = table.parent, load_results(table)
    manifest = load_manifest(folder)
    has_history = (folder / HISTORY_FILE).exists()
    history = load_history(folder / HISTORY_FILE) if has_history else pd.DataFrame(columns=list(columns.HISTORY))
    analyses = []
    for name, rows in results.groupby("sweep", sort=False):
        curves, findings = history[history["sweep"] == name], []
        for decision in decide(rows[rows["phase"] != "single"], tolerance, objective):
            confirmation = confirm(decision)
            findings.append(
                Finding(decision, confirmation, verdict(decision, confirmation), run_checks(decision, curves, manifest))
            )
        analyses.append(Analysis(folder, str(name), manifest, rows, curves, findings))
    return analyses
