"""An analysis laid out for the terminal."""

import textwrap
from pathlib import Path

from dropsweep.report.finding_text import FindingText, text_of
from dropsweep.report.first_line import single_run_line
from dropsweep.report.notes import commonest_errors, unfinished_note
from dropsweep.report.rivals import on_rivals
from dropsweep.report.tables import TextTable
from dropsweep.system.files import shorter
from dropsweep.verdict.analysis import Analysis

_WIDTH = 100
_MAX_REPLICATE_ROWS = 12  # a longer table is left to the page


def plain_lines(analysis: Analysis) -> list[str]:
    if not analysis.findings:
        paragraphs = [single_run_line(analysis), *on_rivals(analysis.last_run)]
        return ["", *map(_paragraph, paragraphs)]

    lines = []
    for finding in analysis.findings:
        text = text_of(finding, analysis)
        lines += _verdict_lines(text)
        lines += _evidence_lines(text)
        lines += _next_step_lines(text, analysis.folder)
    lines += [f"Errors: {error}" for error in commonest_errors(analysis)]
    if analysis.is_unfinished:
        lines.append(unfinished_note(analysis))
    return lines


def _verdict_lines(text: FindingText) -> list[str]:
    title = "Verdict"
    if text.condition:
        title += f" for {text.condition}"
    remarks = [_paragraph(f"  {remark}") for remark in text.remarks]
    return ["", f"{title}: {text.first_line}", *remarks]


def _evidence_lines(text: FindingText) -> list[str]:
    """One table, and for a search on several seeds a second. The page has the rest."""
    lines = []
    if text.replicates and len(text.replicates.rows) <= _MAX_REPLICATE_ROWS:
        lines += _table_lines(text.replicates)
    if text.standings:
        lines += _table_lines(text.standings)
        lines += [_paragraph(f"  {text.standings_note}"), ""]
    elif text.contenders:
        lines += _table_lines(text.contenders)
        lines += [_paragraph(f"  {text.contenders_note}"), ""]
    return lines


def _next_step_lines(text: FindingText, folder: Path) -> list[str]:
    """Commands are not wrapped, so that they can be copied."""
    lines = []
    for advice in text.advice:
        lines.append(_paragraph(f"Check: {advice.message}"))
        lines += [f"  {line}" for line in advice.lines]
    if text.continuation:
        lines.append(f"To confirm further: {text.continuation_in(shorter(folder))}")
    if text.command:
        lines.append(f"Train it: {text.command}")
    return lines


def _table_lines(table: TextTable) -> list[str]:
    rows = [table.header, *table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [""]
    marked_row = None if table.marked is None else table.rows[table.marked]
    for row in rows:
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        margin = "> " if row is marked_row else "  "
        lines.append(margin + "  ".join(cells).rstrip())
    return lines


def _paragraph(text: str) -> str:
    return textwrap.fill(
        text, _WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
