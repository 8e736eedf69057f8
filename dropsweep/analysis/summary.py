"""The closing summary, as plain text."""

import textwrap

from dropsweep.analysis.findings import Analysis, Finding
from dropsweep.analysis.verdict import coverage

WIDTH = 100
MAX_REPLICATE_ROWS = 12


def _table(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return ["", *lines] if lines else []


def _paragraph(text: str) -> str:
    return textwrap.fill(text, WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)


def _finding(finding: Finding) -> list[str]:
    decision = finding.decision
    lines = ["", f"Verdict{f' for {finding.title}' if finding.title else ''}: {finding.verdict}"]
    if finding.confirmation:
        lines += [*_table(finding.changes()), _paragraph("  " + coverage(finding.confirmation))]
    if len(replicates := finding.replicates()) <= MAX_REPLICATE_ROWS + 1:
        lines += _table(replicates)
    if contenders := finding.contenders():
        lines += [
            *_table(contenders),
            f"  On the test split; the reference is a mean over seeds. Accuracy floor: {decision.floor.level or 0:.2%}.",
            "",
        ]
    if tied := finding.ties():
        lines.append(_paragraph(f"Within seed noise of the answer: trial {tied}"))
    for check in finding.checks:
        lines += [_paragraph(f"Check: {check.message}"), f"  {check.command}"]
    if replay := finding.replay():
        lines.append(f"Replay: {replay}")
    return lines


def summarise(analysis: Analysis) -> str:
    if not analysis.findings:
        return "\n" + _paragraph(analysis.single_verdict())
    lines = [line for finding in analysis.findings for line in _finding(finding)]
    lines += [f"Errors: {cause}" for cause in analysis.causes()]
    return "\n".join(lines + [analysis.unfinished()] * bool(analysis.unfinished()))
