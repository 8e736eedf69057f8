"""report.html: one file that needs no network, with its figures also saved as PNG."""

import base64
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from dropsweep.core.trial import Role
from dropsweep.report import figures, maps, tables
from dropsweep.report.checks import run_checks
from dropsweep.report.drawing import Plot
from dropsweep.report.headline import first_line, single_line
from dropsweep.report.publishing import SIGNATURE, publish
from dropsweep.report.remarks import coverage, remarks
from dropsweep.report.units import unit_of
from dropsweep.verdict.findings import Analysis, Finding
from dropsweep.verdict.settings import describe

MAX_EFFECTS = 5  # side by side in one figure
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("dropsweep.report", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def _plots(finding: Finding, history: pd.DataFrame) -> Iterator[tuple[str, Plot]]:
    decision, surface = finding.decision, finding.surface
    around = decision.winner if finding.model_role == Role.WINNER else decision.best_loss
    if len(surface.sites) > 1:
        yield "gap_map", maps.rate_map(decision, surface, around, finding.reference_name)
    moved = [name for name in surface.settings if decision.points[name].nunique(dropna=False) > 1]
    for start in range(0, len(moved), MAX_EFFECTS):
        names = moved[start : start + MAX_EFFECTS]
        name = f"effects_from_{start + 1}" if start else "effects"
        yield name, maps.effects(decision, surface, around, finding.reference_name, names)
    if decision.points["test_score"].notna().any():
        yield "tradeoff", figures.tradeoff(decision, finding.reference_name)
    if decision.answer is not None and history["test_loss"].notna().any():
        yield "learning_curves", figures.learning_curves(decision, history, finding.reference_name)
    if len(decision.points) > 1:
        yield "search_progress", figures.search_progress(decision, finding.reference_name)


def write_page(analyses: list[Analysis], path: Path) -> None:
    several = sum(len(analysis.findings) or 1 for analysis in analyses) > 1
    sections: list[dict[str, bytes]] = []

    def images(plots: dict[str, Plot]) -> list[dict[str, Any]]:
        suffix = f"_{len(sections) + 1}" * several
        sections.append(
            {name + suffix: plot.png(software=SIGNATURE) for name, plot in plots.items()}
        )
        return [
            {
                "alt": plot.get_suptitle(),
                "wide": plot.is_wide,
                "data": base64.b64encode(png).decode(),
            }
            for plot, png in zip(plots.values(), sections[-1].values(), strict=True)
        ]

    sweeps = []
    for analysis in analyses:
        findings = [
            (finding, images(dict(_plots(finding, analysis.history))))
            for finding in analysis.findings
        ]
        epochs = analysis.history[analysis.history["trial"] == analysis.results["trial"].iloc[-1]]
        single = [] if findings or epochs.empty else images({"training": figures.training(epochs)})
        sweeps.append({"analysis": analysis, "findings": findings, "single": single})
    helpers = (
        coverage,
        describe,
        first_line,
        remarks,
        run_checks,
        shlex.join,
        single_line,
        unit_of,
    )
    page = _TEMPLATES.get_template("report.html.j2").render(
        {helper.__name__: helper for helper in helpers},
        sweeps=sweeps,
        several=several,
        tables=tables,
        Role=Role,
    )
    publish(path, page, {name: png for section in sections for name, png in section.items()})
