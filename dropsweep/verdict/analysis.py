"""From a results table, and what lies beside it, to a finding for each sweep and condition."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from dropsweep.core.rule import WinnerRule
from dropsweep.core.trial import Phase, Record
from dropsweep.core.winner import decide, decide_each_condition
from dropsweep.storage import columns
from dropsweep.storage.folder import Folder
from dropsweep.storage.layout import HISTORY_FILE, OPTIMUM_FILE
from dropsweep.storage.manifest import Kind, Manifest, load_manifest, records_its_end
from dropsweep.storage.reading import load_history, load_results, records_of_frame
from dropsweep.storage.stored_verdict import delivered_role
from dropsweep.verdict.confirmation import Confirmation
from dropsweep.verdict.finding import Finding
from dropsweep.verdict.recommendation import Doubt


@dataclass(frozen=True)
class Analysis:
    """Of one sweep, or of a folder's single runs."""

    name: str
    folder: Path
    manifest: Manifest | None
    records: list[Record]  # in order of number, and without their curves
    findings: list[Finding]  # one for each condition; none for single runs
    n_left_out: int  # trials that the findings do not count: see `_counted`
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
        if self.manifest is None:
            return False
        if self.manifest.unfinished_since is not None:
            return True
        if self.manifest.kind == Kind.SWEEP and records_its_end(self.folder):
            return False  # even with fewer trials than planned, as when its time was up
        return self.n_searched < self.n_planned

    @property
    def errors(self) -> Counter[str]:
        return Counter(record.error for record in self.records if record.error)

    @property
    def last_run(self) -> Finding:
        """The latest trial on its own, which is what there is to say about single runs."""
        records = self.records[-1:]
        decision = decide(records, WinnerRule.stated_in(records))
        return Finding(Confirmation(decision, examples={}), self.manifest)


def analyse(
    table: Path,
    tolerance: float | None = None,
    objective: str | None = None,
    manifest: Manifest | None = None,
) -> list[Analysis]:
    """One analysis for each sweep in a results table.

    The rule and the manifest are by default those that the sweep has stored.
    """
    folder = Folder(table.parent)
    all_results = load_results(table)
    manifest = manifest or load_manifest(folder.path)
    history = _history_in(folder)

    analyses = []
    for name, results in all_results.groupby(columns.SWEEP, sort=False):
        records = records_of_frame(results)
        counted = _counted(records, folder, manifest)
        analysis = Analysis(
            name=name,
            folder=folder.path,
            manifest=manifest,
            records=records,
            findings=_findings(counted, folder, manifest, tolerance, objective),
            n_left_out=len(records) - len(counted),
            results=results,
            history=history[history[columns.SWEEP] == name],
        )
        analyses.append(analysis)
    return analyses


def _counted(records: list[Record], folder: Folder, manifest: Manifest | None) -> list[Record]:
    """The trials that the verdict rests on.

    Once a sweep has saved an answer, that stands until it has run to its end again. The saved
    models and verdict.json change only then, and the report must name the same model as they do.
    """
    if manifest is None or manifest.unfinished_since is None:
        return records
    if not (folder.path / OPTIMUM_FILE).exists():
        return records
    earlier = [record for record in records if record.number < manifest.unfinished_since]
    # None are left if the table was lost, and is being refilled from the study.
    return earlier or records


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
    swept = [record for record in records if record.phase != Phase.SINGLE]
    current = manifest.current if manifest else None
    findings = []
    for decision in decide_each_condition(swept, tolerance, objective, current):
        numbers = [record.number for record in decision.records_in(Phase.CONFIRM)]
        examples = {number: folder.trial(number).examples() for number in numbers}
        finding = Finding(Confirmation(decision, examples), manifest)
        if finding.recommendation.doubt == Doubt.NOT_FINISHED:
            # Today's rule cannot judge these rows, and the report must name the saved model.
            role = delivered_role(folder.path, decision.condition)
            finding = replace(finding, delivered_role=role)
        findings.append(finding)
    return sorted(findings, key=lambda finding: finding.data_index)
