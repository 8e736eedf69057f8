"""Writing the report and printing the summary, after a run or on request."""

import os
from pathlib import Path

from dropsweep.analysis.findings import Analysis, analyse, verdict_of
from dropsweep.analysis.page import write_page
from dropsweep.analysis.summary import summarise
from dropsweep.errors import DropsweepError
from dropsweep.files import shorter, write_json
from dropsweep.storage.layout import REPORT_FILE, RESULTS_FILE, VERDICT_FILE
from dropsweep.storage.reading import Paths, find_tables

COMPARISON_FILE = "comparison.html"


def write_report(
    paths: Paths, tolerance: float | None = None, objective: str | None = None, output: Path | None = None
) -> tuple[list[Analysis], Path]:
    """One sweep's report goes in its folder, a comparison of several in the folder that they share."""
    tables = find_tables(paths)
    analyses = [analysis for table in tables for analysis in analyse(table, tolerance, objective)]
    if not analyses:
        raise DropsweepError(f"{tables[0]} has no rows.")
    if output is None:
        shared = Path(os.path.commonpath([table.absolute().parent for table in tables]))
        output = shared / (REPORT_FILE if len(tables) == 1 else COMPARISON_FILE)
    output.parent.mkdir(parents=True, exist_ok=True)
    write_page(analyses, output)
    return analyses, output


def report(
    paths: Paths, tolerance: float | None = None, objective: str | None = None, output: Path | None = None
) -> list[Analysis]:
    analyses, page = write_report(paths, tolerance, objective, output)
    for analysis in analyses:
        print(f"\n== {analysis.name} ==" * (len(analyses) > 1) + summarise(analysis))
    if len(analyses) == 1:
        print(f"Table:  {shorter(analyses[0].folder / RESULTS_FILE)}")
    print(f"Report: {shorter(page)}", flush=True)
    return analyses


def conclude(folder: Path, analyses: list[Analysis] | None = None) -> None:
    """End a run or a sweep. Raises if nothing completed, so that the exit status says so."""
    analysis = report(folder)[-1]
    if analysis.findings:
        write_json(folder / VERDICT_FILE, verdict_of(analysis))
    last = analysis.results.iloc[-1]
    if not analysis.findings and last["state"] != "complete":
        advice = " Try a lower optimizer.lr." * (last["state"] == "diverged")
        raise DropsweepError(f"The run {last['state']}: {last['error']}.{advice}")
    if analysis.findings and not any(finding.decision.has_answer for finding in analysis.findings):
        states = " or ".join(sorted(set(analysis.results.query("phase == 'search'")["state"]) - {"complete"}))
        raise DropsweepError(
            f"No search trial completed: they {states or 'did not start'}. {'; '.join(analysis.causes())}"
        )
