"""All that the terminal and the page both say of one finding. Each lays it out in its own way."""

from dataclasses import dataclass

import pandas as pd

from dropsweep.report import notes, tables
from dropsweep.report.advice import Advice, advise
from dropsweep.report.first_line import first_line
from dropsweep.report.tables import TextTable
from dropsweep.report.wording import describe
from dropsweep.verdict.checks import run_checks
from dropsweep.verdict.finding import Finding


@dataclass(frozen=True)
class FindingText:
    condition: str  # empty if the sweep has only one
    first_line: str
    remarks: list[str]
    changes: TextTable | None
    changes_note: str
    replicates: TextTable | None
    contenders: TextTable | None
    contenders_note: str
    advice: list[Advice]
    command: str | None  # that trains the model to use


def text_of(finding: Finding, history: pd.DataFrame) -> FindingText:
    concerns = run_checks(finding, history)
    return FindingText(
        condition=describe(finding.decision.condition),
        first_line=first_line(finding),
        remarks=notes.remarks(finding),
        changes=tables.changes(finding),
        changes_note=notes.changes_note(finding),
        replicates=tables.replicates(finding),
        contenders=tables.contenders(finding),
        contenders_note=notes.contenders_note(finding.decision),
        advice=[advise(finding, concern) for concern in concerns],
        command=finding.model_command,
    )
