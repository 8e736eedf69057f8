"""report.html: one file that needs no network, with its figures also saved as PNG."""

import base64
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import jinja2
import pandas as pd

from dropsweep.core.measures import TEST_LOSS, TEST_SCORE
from dropsweep.core.trial import Role
from dropsweep.report.figures.curves import learning_curves, training
from dropsweep.report.figures.effects import effects
from dropsweep.report.figures.marks import Naming
from dropsweep.report.figures.rate_map import rate_map
from dropsweep.report.figures.search_progress import search_progress
from dropsweep.report.figures.slices import Slicer
from dropsweep.report.figures.style import Plot
from dropsweep.report.figures.tradeoff import tradeoff
from dropsweep.report.page_content import PageFigure, overview, sweep_section
from dropsweep.report.publishing import SIGNATURE, publish
from dropsweep.verdict.analysis import Analysis
from dropsweep.verdict.averages import epochs_of
from dropsweep.verdict.finding import Finding
from dropsweep.verdict.keys import varies

_MAX_EFFECTS = 5  # side by side in one figure
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("dropsweep.report", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["base64"] = lambda png: base64.b64encode(png).decode()


class _NamedPlot(NamedTuple):
    name: str
    plot: Plot


def write_page(analyses: list[Analysis], path: Path) -> None:
    is_comparison = len(analyses) > 1 or len(analyses[0].findings) > 1
    gallery_numbers = itertools.count(1)
    sweeps = []
    files = {}
    for analysis in analyses:
        galleries = []
        for plots in _plots_by_gallery(analysis):
            # The figures of a whole page share one folder.
            suffix = f"_{next(gallery_numbers)}" if is_comparison else ""
            gallery = [_rendered(plot, file_stem=name + suffix) for name, plot in plots]
            galleries.append(gallery)
            files.update({figure.file_stem: figure.png for figure in gallery})
        sweeps.append(sweep_section(analysis, galleries))

    side_by_side = overview(analyses) if is_comparison else None
    page = _TEMPLATES.get_template("report.html.j2").render(overview=side_by_side, sweeps=sweeps)
    publish(path, page, files)


def _rendered(plot: Plot, file_stem: str) -> PageFigure:
    return PageFigure(
        file_stem=file_stem,
        title=plot.get_suptitle(),
        is_wide=plot.is_wide,
        png=plot.png(software=SIGNATURE),
    )


def _plots_by_gallery(analysis: Analysis) -> list[Iterator[_NamedPlot]]:
    if not analysis.findings:
        return [_single_run_plots(analysis)]
    return [_plots(finding, analysis.history) for finding in analysis.findings]


def _single_run_plots(analysis: Analysis) -> Iterator[_NamedPlot]:
    epochs = epochs_of(analysis.history, analysis.last_run.decision.records)
    if not epochs.empty:
        yield _NamedPlot("training", training(epochs))


def _plots(finding: Finding, history: pd.DataFrame) -> Iterator[_NamedPlot]:
    """Those for which the trials have something to show."""
    decision = finding.decision
    naming = Naming(finding.reference_name, finding.model_role)
    yield from _surface_plots(finding, naming)
    has_scores = any(summary.metrics.has(TEST_SCORE) for summary in decision.searched)
    if has_scores and not decision.has_only_scores:
        yield _NamedPlot("tradeoff", tradeoff(decision, naming))
    if decision.answer and history[TEST_LOSS.name].notna().any():
        yield _NamedPlot("learning_curves", learning_curves(decision, history, naming))
    if len(decision.searched) > 1:
        yield _NamedPlot("search_progress", search_progress(decision, naming))


def _surface_plots(finding: Finding, naming: Naming) -> Iterator[_NamedPlot]:
    decision = finding.decision
    surface = finding.surface
    around = decision.best_loss
    if finding.model_role == Role.WINNER:
        around = decision.winner
    slicer = Slicer(surface, around)
    if len(surface.site_axes) > 1:
        yield _NamedPlot("gap_map", rate_map(slicer, naming))

    moved_keys = [key for key in surface.axes if varies(key, decision.searched)]
    for start in range(0, len(moved_keys), _MAX_EFFECTS):
        keys = moved_keys[start : start + _MAX_EFFECTS]
        name = "effects"
        if start > 0:
            name += f"_from_{start + 1}"
        yield _NamedPlot(name, effects(slicer, keys, naming))
