"""Everything that is known about a folder, before any of it is worded or drawn."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from dropsweep.core import columns
from dropsweep.core.trial import Phase, Role
from dropsweep.core.values import ran_under
from dropsweep.core.winner import Decision, decide
from dropsweep.storage.folder import Folder
from dropsweep.storage.layout import HISTORY_FILE
from dropsweep.storage.manifest import NO_DROPOUT, Manifest, load_manifest
from dropsweep.storage.reading import load_history, load_results
from dropsweep.verdict.confirmation import Comparison, Measure, compare
from dropsweep.verdict.intervals import Change
from dropsweep.verdict.leeway import Leeway, leeways
from dropsweep.verdict.recommendation import Recommendation, recommend
from dropsweep.verdict.settings import condition_number, params, plain
from dropsweep.verdict.surface import Surface


@dataclass(frozen=True)
class Finding:
    """One condition of a sweep."""

    decision: Decision
    comparisons: list[Comparison]
    manifest: Manifest | None

    @cached_property
    def recommendation(self) -> Recommendation:
        return recommend(self.decision, self.comparisons)

    @property
    def model_role(self) -> Role | None:
        """The role whose model to use: the recommended one or, if undecided, the best guess."""
        return self.recommendation.role

    @property
    def reference_name(self) -> str:
        return self.manifest.reference_name if self.manifest else NO_DROPOUT

    @cached_property
    def surface(self) -> Surface:
        return Surface(self.decision)

    @cached_property
    def leeways(self) -> dict[str, Leeway]:
        """Of the model to use, if that has dropout."""
        if self.model_role not in (Role.WINNER, Role.BEST_LOSS):
            return {}
        return leeways(self.decision, self.surface, self.decision.roles[self.model_role])

    @cached_property
    def own_rows(self) -> pd.DataFrame:
        """The search rows at the config's own rates."""
        rows = self.decision.rows[self.decision.rows["phase"] == Phase.SEARCH].sort_values("trial")
        own = self.manifest.own_point if self.manifest else {}
        first = (
            next((row for _, row in rows.iterrows() if ran_under(row, own)), None) if own else None
        )
        return rows.iloc[:0] if first is None else self.decision.rows_of(first, Phase.SEARCH)

    def params(self) -> dict[str, Any]:
        """The overrides that give the model to use."""
        if self.model_role is None:
            return {}
        stopping = {"checkpoint": "best"} if self.model_role == Role.EARLY_STOP else {}
        return params(self.decision, self.decision.roles[self.model_role]) | stopping

    def measured(self, column: str) -> float:
        """A metric of the model to use, on the test split."""
        if self.model_role == Role.EARLY_STOP:
            return float(self.decision.confirmation_rows(Role.EARLY_STOP)[column].mean())
        return float(self.decision.roles[self.model_role][column]) if self.model_role else math.nan

    def command(self, role: Role | None) -> str:
        """The command that trains a role's model, if the table has it."""
        rows = self.decision.rows
        if role is None or "command" not in rows:
            return ""
        return str(
            rows.loc[rows["trial"] == self.decision.model_trial(role), "command"].fillna("").iloc[0]
        )


@dataclass(frozen=True)
class Analysis:
    folder: Path
    name: str
    manifest: Manifest | None
    results: pd.DataFrame
    history: pd.DataFrame
    findings: list[Finding]  # empty for single runs

    def unfinished(self) -> str:
        searched = int((self.results["phase"] == Phase.SEARCH).sum())
        if self.manifest is None or searched >= self.manifest.planned_trials:
            return ""
        return f"This sweep is running or was stopped, at {searched} of {self.manifest.planned_trials} search trials."

    def causes(self) -> list[str]:
        """The commonest errors, with their counts."""
        return [
            f"{count} x {error}"
            for error, count in self.results["error"].value_counts().head(3).items()
        ]


def analyse(
    table: Path, tolerance: float | None = None, objective: str | None = None
) -> list[Analysis]:
    """One analysis for each sweep in a results table, by default under the sweep's own rule."""
    folder, results = table.parent, load_results(table)
    manifest, epochs = load_manifest(folder), folder / HISTORY_FILE
    history = (
        load_history(epochs) if epochs.exists() else pd.DataFrame(columns=list(columns.HISTORY))
    )
    analyses = []
    for name, rows in results.groupby("sweep", sort=False):
        decisions = decide(rows[rows["phase"] != Phase.SINGLE], tolerance, objective)
        decisions.sort(key=lambda decision: condition_number(decision, manifest))
        findings = [
            Finding(decision, compare(decision, Folder(folder).examples), manifest)
            for decision in decisions
        ]
        analyses.append(
            Analysis(folder, str(name), manifest, rows, history[history["sweep"] == name], findings)
        )
    return analyses


def verdict_of(analysis: Analysis) -> dict[str, Any]:
    """The content of verdict.json."""
    if len(analysis.findings) == 1:
        return _verdict(analysis.findings[0])
    return {
        "conditions": [
            {"condition": plain(each.decision.condition)} | _verdict(each)
            for each in analysis.findings
        ]
    }


def _verdict(finding: Finding) -> dict[str, Any]:
    recommendation, score = finding.recommendation, finding.decision.score
    changes = {
        str(role): {str(measure): _change(comparison.changes.get(measure)) for measure in Measure}
        for comparison in finding.comparisons
        for role in comparison.roles
    }
    guess = (
        {"model": recommendation.role and str(recommendation.role)} if recommendation.doubt else {}
    )
    details = {"params": finding.params(), "score": score and score.name, "changes": changes}
    return {"recommendation": recommendation.name} | guess | details


def _change(change: Change | None) -> dict[str, float] | None:
    if change is None:
        return None
    return dict(zip(("change", "low", "high"), (change.mean, *change.interval()), strict=True))
