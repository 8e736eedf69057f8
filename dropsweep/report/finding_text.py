"""All that the terminal and the page both say of one finding. Each lays it out in its own way."""

from dataclasses import dataclass

from dropsweep.report import notes, tables
from dropsweep.report.advice import Advice, advise, continuation, on_lone_number
from dropsweep.report.first_line import first_line
from dropsweep.report.resuming import command_in
from dropsweep.report.rivals import on_rivals
from dropsweep.report.tables import TextTable
from dropsweep.report.wording import describe
from dropsweep.verdict.analysis import Analysis
from dropsweep.verdict.checks import run_checks
from dropsweep.verdict.finding import Finding


@dataclass(frozen=True)
class FindingText:
    condition: str  # empty if the sweep has only one
    first_line: str
    is_proven: bool
    remarks: list[str]
    standings: TextTable | None
    standings_note: str
    changes: TextTable | None
    replicates: TextTable | None
    contenders: TextTable | None
    contenders_note: str
    advice: list[Advice]
    command: str | None  # that trains the model to use
    continuation: list[str] | None  # the arguments that go on confirming, less the folder

    def continuation_in(self, folder: str) -> str:
        assert self.continuation is not None
        return command_in(self.continuation, folder)


def text_of(finding: Finding, analysis: Analysis) -> FindingText:
    concerns = run_checks(finding, analysis.history)
    return FindingText(
        condition=describe(finding.decision.condition),
        first_line=first_line(finding),
        is_proven=finding.recommendation.doubt is None,
        remarks=[*notes.remarks(finding), *on_rivals(finding)],
        standings=tables.standings(finding),
        standings_note=notes.standings_note(finding),
        changes=tables.changes(finding),
        replicates=tables.replicates(finding),
        contenders=tables.contenders(finding),
        contenders_note=notes.contenders_note(finding.decision),
        advice=[*on_lone_number(finding), *(advise(finding, concern) for concern in concerns)],
        command=finding.model_command,
        continuation=continuation(finding),
    )
