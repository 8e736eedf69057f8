"""From a results table, and what lies beside it, to a finding for each sweep and condition."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from dropsweep.core.rule import WinnerRule
from dropsweep.core.trial import Examples, Phase, Record
from dropsweep.core.winner import decide, decide_each_condition
from dropsweep.storage import columns
from dropsweep.storage.folder import Folder
from dropsweep.storage.layout import HISTORY_FILE
from dropsweep.storage.manifest import Manifest, load_manifest
from dropsweep.storage.reading import load_history, load_results, records_of_frame
from dropsweep.verdict.confirmation import compare
from dropsweep.verdict.finding import Finding


@dataclass(frozen=True)
class Analysis:
    """Of one sweep, or of a folder's single runs."""

    name: str
    manifest: Manifest | None
    records: list[Record]  # in order of number, and without their curves
    findings: list[Finding]  # one for each condition; none for single runs
    results: pd.DataFrame  # the same trials, for the report's table of them
    history: pd.DataFrame  # their epochs

    @property
    def n_searched(self) -> int:
        return sum(record.phase == Phase.SEARCH for record in self.records)

    @property
    def n_planned(self) -> int:
        """The search trials of the finished sweep; 0 if that is not known."""
        return self.manifest.planned_trials if self.manifest else 0

    @property
    def is_unfinished(self) -> bool:
        return self.n_searched < self.n_planned

    @property
    def errors(self) -> Counter[str]:
        return Counter(record.error for record in self.records if record.error)

    @property
    def last_run(self) -> Finding:
        """The latest trial on its own, which is what there is to say about single runs."""
        records = self.records[-1:]
        decision = decide(records, WinnerRule.stated_in(records))
        return Finding(decision, comparisons=[], manifest=self.manifest)


def analyse(
    table: Path, tolerance: float | None = None, objective: str | None = None
) -> list[Analysis]:
    """One analysis for each sweep in a results table, by default under the sweep's own rule."""
    folder = Folder(table.parent)
    all_results = load_results(table)
    manifest = load_manifest(folder.path)
    history = _history_in(folder)

    analyses = []
    for name, results in all_results.groupby(columns.SWEEP, sort=False):
        records = records_of_frame(results)
        analysis = Analysis(
            name=name,
            manifest=manifest,
            records=records,
            findings=_findings(records, folder, manifest, tolerance, objective),
            results=results,
            history=history[history[columns.SWEEP] == name],
        )
        analyses.append(analysis)
    return analyses


def _history_in(folder: Folder) -> pd.DataFrame:
    path = folder.path / HISTORY_FILE
    if not path.exists():
        return pd.DataFrame(columns=list(columns.HISTORY))
    return load_history(path)


def _findings(
    records: list[Record],
    folder: Folder,
    manifest: Manifest | None,
    tolerance: float | None,
    objective: str | None,
) -> list[Finding]:
    """In the manifest's order of conditions, whichever of them ended a trial first."""

    def examples_of(number: int) -> Examples:
        return folder.trial(number).examples()

    swept = [record for record in records if record.phase != Phase.SINGLE]
    findings = []
    for decision in decide_each_condition(swept, tolerance, objective):
        comparisons = compare(decision, examples_of)
        findings.append(Finding(decision, comparisons, manifest))
    return sorted(findings, key=lambda finding: finding.data_index)
