"""report.html: one file that needs no network, with its figures also saved as PNG."""

import base64
import re
import shlex
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from dropsweep.analysis import figures
from dropsweep.analysis.findings import Analysis, Finding
from dropsweep.analysis.verdict import coverage, varied_settings
from dropsweep.core.columns import RESULTS
from dropsweep.files import replacing, write_text

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("dropsweep.analysis", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def _plots(finding: Finding, history: pd.DataFrame) -> dict[str, figures.Plot]:
    decision, plots = finding.decision, {}
    if (decision.rows["phase"] == "search").any():
        plots["gap_map"] = figures.gap_map(decision)
    if len(decision.points) and decision.floor.level is not None:
        plots["tradeoff"] = figures.tradeoff(decision)
    if decision.answer is not None and len(history):
        plots["learning_curves"] = figures.learning_curves(decision, history)
    if len(decision.points) > 1:
        plots["search_progress"] = figures.search_progress(decision)
        plots |= {f"effect_{key}": figures.effect(decision, key) for key in varied_settings(decision)}
    return plots


def _trial_table(results: pd.DataFrame) -> dict[str, Any]:
    constant = [name for name in results if name not in RESULTS and results[name].nunique(dropna=False) == 1]
    shown = results.drop(columns=["sweep", "command", *constant], errors="ignore").dropna(axis=1, how="all")
    rows = [
        ["" if pd.isna(value) else f"{value:.5g}" if isinstance(value, float) else str(value) for value in row]
        for row in shown.itertuples(index=False)
    ]
    return {"header": list(shown), "rows": rows}


def write_page(analyses: list[Analysis], path: Path) -> None:
    gallery = path.parent / ("figures" if path.stem == "report" else f"{path.stem}_figures")
    several = sum(len(analysis.findings) or 1 for analysis in analyses) > 1
    sections = 0

    def images(plots: dict[str, figures.Plot]) -> list[dict[str, str]]:
        nonlocal sections
        sections += 1
        embedded = []
        for name, plot in plots.items():
            png = plot.png()
            gallery.mkdir(exist_ok=True)
            file_name = re.sub(r"[^\w.-]", "_", f"{name}_{sections}" if several else name)
            with replacing(gallery / f"{file_name}.png") as scratch:
                scratch.write_bytes(png)
            embedded.append({"alt": plot.axes[0].get_title("left"), "data": base64.b64encode(png).decode()})
        return embedded

    sweeps = []
    for analysis in analyses:
        findings = [(finding, images(_plots(finding, analysis.history))) for finding in analysis.findings]
        epochs = analysis.history[analysis.history["trial"] == analysis.results["trial"].iloc[-1]]
        single = [] if findings or epochs.empty else images({"training": figures.training(epochs)})
        sweeps.append(
            {"analysis": analysis, "findings": findings, "single": single, "trials": _trial_table(analysis.results)}
        )
    page = _TEMPLATES.get_template("report.html.j2").render(
        sweeps=sweeps, several=several, coverage=coverage, join=shlex.join
    )
    write_text(path, page)
