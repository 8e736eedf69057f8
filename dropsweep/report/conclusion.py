"""Printing the verdict and writing the report, after a run or on request."""

import os
from pathlib import Path
from typing import NamedTuple

from dropsweep.core.trial import Phase, Record, State
from dropsweep.errors import DropsweepError
from dropsweep.report.notes import commonest_errors
from dropsweep.report.page import write_page
from dropsweep.report.plain_text import plain_lines
from dropsweep.storage import layout
from dropsweep.storage.reading import Paths, find_tables
from dropsweep.system.files import behind_links, is_stream, shorter, writing_output
from dropsweep.system.terminal import show
from dropsweep.verdict.analysis import Analysis, analyse
from dropsweep.verdict.verdict_file import save_verdict

COMPARISON_FILE = "comparison.html"


class WrittenReport(NamedTuple):
    analyses: list[Analysis]
    page: Path


def write_report(
    paths: Paths,
    tolerance: float | None = None,
    objective: str | None = None,
    output: Path | None = None,
) -> WrittenReport:
    """Write the page for the sweeps that the paths name, and print nothing."""
    tables = find_tables(paths)
    analyses = []
    for table in tables:
        analyses += analyse(table, tolerance, objective)
    if not analyses:
        raise DropsweepError(f"{tables[0]} has no rows.")

    page = output or _default_page(tables)
    if output is None:
        write_page(analyses, page)
    elif is_stream(output):
        # The page holds its figures. Their copies go with the scratch folder.
        with writing_output(output) as scratch:
            write_page(analyses, scratch)
    else:
        write_page(analyses, behind_links(output))
    return WrittenReport(analyses, page)


def _default_page(tables: list[Path]) -> Path:
    """One sweep's report goes in its folder, and a comparison in the folder that they share."""
    folders = [table.absolute().parent for table in tables]
    shared_folder = Path(os.path.commonpath(folders))
    if len(tables) == 1:
        return shared_folder / layout.REPORT_FILE
    return shared_folder / COMPARISON_FILE


def report(
    paths: Paths,
    tolerance: float | None = None,
    objective: str | None = None,
    output: Path | None = None,
) -> list[Analysis]:
    """What `dropsweep report` does. It leaves verdict.json as the sweep wrote it."""
    written = write_report(paths, tolerance, objective, output)
    _show_analyses(written.analyses)
    show(f"Report: {shorter(written.page)}")
    return written.analyses


def conclude(folder: Path) -> None:
    """End a single run, or a stock sweeper's sweep."""
    analyses = analyse(folder / layout.RESULTS_FILE)
    save_verdict(folder, analyses[-1])
    present(folder, analyses)


def present(folder: Path, analyses: list[Analysis]) -> None:
    """Print the summary and write the page. Raises if nothing completed, for the exit status."""
    table = folder / layout.RESULTS_FILE
    latest = analyses[-1]

    # These come before the page, which is refused if a user's file is in its way.
    _show_analyses(analyses)
    _show_model(folder / layout.RECOMMENDED)
    show(f"Table:  {shorter(table)}")

    page = folder / layout.REPORT_FILE
    write_page(analyses, page)
    show(f"Report: {shorter(page)}")

    if latest.findings:
        _require_answer(latest)
    else:
        _require_complete(latest.records[-1])


def _show_analyses(analyses: list[Analysis]) -> None:
    for analysis in analyses:
        lines = plain_lines(analysis)
        if len(analyses) > 1:
            lines = ["", f"== {analysis.name} ==", *lines]
        show(*lines)


def _show_model(home: Path) -> None:
    if not home.exists():
        return
    if any(home.rglob(layout.WEIGHTS_FILE)):
        show(f"Model:  {shorter(home)}")
    else:
        show(f"Config: {shorter(home)}")


def _require_complete(run: Record) -> None:
    if run.is_complete:
        return
    message = f"The run {run.state}: {run.error}."
    if run.state == State.DIVERGED:
        message += " Try a lower optimizer.lr."
    raise DropsweepError(message)


def _require_answer(analysis: Analysis) -> None:
    if any(finding.decision.has_answer for finding in analysis.findings):
        return
    states = {record.state for record in analysis.records if record.phase == Phase.SEARCH}
    states.discard(State.COMPLETE)
    endings = " or ".join(sorted(states)) or "did not start"
    errors = "; ".join(commonest_errors(analysis))
    raise DropsweepError(f"No search trial completed: they {endings}. {errors}")
