"""The closing summary, as plain text."""

import textwrap

from dropsweep.report import tables
from dropsweep.report.checks import run_checks
from dropsweep.report.headline import first_line, single_line
from dropsweep.report.remarks import coverage, remarks
from dropsweep.verdict.findings import Analysis, Finding
from dropsweep.verdict.settings import describe

WIDTH = 100
MAX_REPLICATE_ROWS = 12


def _table(rows: tables.Table) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return ["", *lines] if lines else []


def _paragraph(text: str) -> str:
    return textwrap.fill(
        text, WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )


def _finding(analysis: Analysis, finding: Finding) -> list[str]:
    decision, title = finding.decision, describe(finding.decision.condition)
    lines = ["", f"Verdict{f' for {title}' * bool(title)}: {first_line(finding)}"]
    lines += [_paragraph(f"  {remark}") for remark in remarks(finding)]
    if finding.comparisons:
        note = f"  Changes from the first row, with 95% intervals. {coverage(finding)}"
        lines += [*_table(tables.changes(finding)), _paragraph(note)]
    if len(replicates := tables.replicates(decision)) <= MAX_REPLICATE_ROWS + 1:
        lines += _table(replicates)
    if contenders := tables.contenders(finding):
        lines += [*_table(contenders), _paragraph(f"  {tables.contenders_note(decision)}"), ""]
    for check in run_checks(decision, analysis.history, analysis.manifest):
        lines += [
            _paragraph(f"Check: {check.message}"),
            *[f"  {check.command}"] * bool(check.command),
        ]
    if command := finding.command(finding.model_role):
        lines.append(f"Train it: {command}")
    return lines


def summarise(analysis: Analysis) -> list[str]:
    if not analysis.findings:
        return ["", _paragraph(single_line(analysis))]
    lines = [line for finding in analysis.findings for line in _finding(analysis, finding)]
    lines += [f"Errors: {cause}" for cause in analysis.causes()]
    return lines + [analysis.unfinished()] * bool(analysis.unfinished())
