"""Writing the report and printing the summary, after a run or on request."""

import os
from pathlib import Path

from dropsweep.core.trial import Phase, State
from dropsweep.errors import DropsweepError
from dropsweep.report.page import write_page
from dropsweep.report.summary import summarise
from dropsweep.storage.layout import (
    RECOMMENDED,
    REPORT_FILE,
    RESULTS_FILE,
    VERDICT_FILE,
    WEIGHTS_FILE,
)
from dropsweep.storage.reading import Paths, find_tables
from dropsweep.system.files import shorter, write_json
from dropsweep.system.terminal import show
from dropsweep.verdict.findings import Analysis, analyse, verdict_of

COMPARISON_FILE = "comparison.html"


def write_report(
    paths: Paths,
    tolerance: float | None = None,
    objective: str | None = None,
    output: Path | None = None,
) -> tuple[list[Analysis], Path]:
    """One sweep's report goes in its folder, a comparison of several in the folder that they share."""
    tables = find_tables(paths)
    analyses = [analysis for table in tables for analysis in analyse(table, tolerance, objective)]
    if not analyses:
        raise DropsweepError(f"{tables[0]} has no rows.")
    if output is None:
        shared = Path(os.path.commonpath([table.absolute().parent for table in tables]))
        output = shared / (REPORT_FILE if len(tables) == 1 else COMPARISON_FILE)
    write_page(analyses, output)
    return analyses, output


def report(
    paths: Paths,
    tolerance: float | None = None,
    objective: str | None = None,
    output: Path | None = None,
) -> list[Analysis]:
    analyses, page = write_report(paths, tolerance, objective, output)
    _show_summaries(analyses)
    show(f"Report: {shorter(page)}")
    return analyses


def _show_summaries(analyses: list[Analysis]) -> None:
    for analysis in analyses:
        show(*[f"\n== {analysis.name} =="] * (len(analyses) > 1), *summarise(analysis))


def conclude(folder: Path, analyses: list[Analysis] | None = None) -> None:
    """End a run or a sweep. Raises if nothing completed, so that the exit status says so."""
    analyses = analyses or analyse(folder / RESULTS_FILE)
    analysis = analyses[-1]
    if analysis.findings:
        write_json(folder / VERDICT_FILE, verdict_of(analysis))
    _show_summaries(analyses)  # before the report, which may be refused
    if (folder / RECOMMENDED).exists():
        has_weights = any((folder / RECOMMENDED).rglob(WEIGHTS_FILE))
        show(f"{'Model: ' if has_weights else 'Config:'} {shorter(folder / RECOMMENDED)}")
    show(f"Table:  {shorter(folder / RESULTS_FILE)}")
    write_page(analyses, folder / REPORT_FILE)
    show(f"Report: {shorter(folder / REPORT_FILE)}")

    rows, last = analysis.results, analysis.results.iloc[-1]
    if not analysis.findings and last["state"] != State.COMPLETE:
        advice = " Try a lower optimizer.lr." * (last["state"] == State.DIVERGED)
        raise DropsweepError(f"The run {last['state']}: {last['error']}.{advice}")
    if analysis.findings and not any(finding.decision.has_answer for finding in analysis.findings):
        states = " or ".join(
            sorted(set(rows.loc[rows["phase"] == Phase.SEARCH, "state"]) - {State.COMPLETE})
        )
        raise DropsweepError(
            f"No search trial completed: they {states or 'did not start'}. {'; '.join(analysis.causes())}"
        )
