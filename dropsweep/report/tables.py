"""The tables of the terminal and of the page, with every cell as text."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from dropsweep.core import measures
from dropsweep.core.decision import Decision
from dropsweep.core.measures import Measure
from dropsweep.core.summary import Summary
from dropsweep.core.trial import Role, State
from dropsweep.report.units import Unit, unit_of, unit_of_aspect
from dropsweep.report.wording import ROLE_NAMES, describe_setting
from dropsweep.storage import columns
from dropsweep.storage.rows import is_empty
from dropsweep.verdict.averages import deviation_over, mean_over
from dropsweep.verdict.confirmation import Aspect
from dropsweep.verdict.finding import Finding
from dropsweep.verdict.intervals import Change

_SHOWN_ASPECTS = (Aspect.LOSS, Aspect.SCORE, Aspect.GAP)
_SHOWN_MEASURES = (measures.GAP, measures.TEST_LOSS, measures.TEST_SCORE, measures.TRAIN_LOSS)
_ACCURACY_BESIDE = {
    measures.TRAIN_SCORE: measures.TRAIN_ACC,
    measures.TEST_SCORE: measures.TEST_ACC,
    measures.HOLDOUT_SCORE: measures.HOLDOUT_ACC,
}


@dataclass(frozen=True)
class TextTable:
    header: list[str]
    rows: list[list[str]]


def changes(finding: Finding) -> TextTable | None:
    """The reference's levels, and then each candidate's changes from them, with intervals."""
    if not finding.comparisons:
        return None
    first_changes = finding.comparisons[0].changes
    aspects = [aspect for aspect in _SHOWN_ASPECTS if aspect in first_changes]
    units = {aspect: unit_of_aspect(finding.decision, aspect) for aspect in aspects}

    levels = [units[aspect].level(first_changes[aspect].reference) for aspect in aspects]
    rows = [[finding.reference_name, *levels]]
    for comparison in finding.comparisons:
        name = ", ".join(ROLE_NAMES[role] for role in comparison.roles)
        cells = [_change_text(comparison.changes.get(each), units[each]) for each in aspects]
        rows.append([name, *cells])
    headings = [_heading_of_changes(unit) for unit in units.values()]
    return TextTable(["", *headings], rows)


def _heading_of_changes(unit: Unit) -> str:
    if unit.is_share:
        return f"{unit.label} (changes in points)"
    return unit.label


def _change_text(change: Change | None, unit: Unit) -> str:
    if change is None:
        return ""
    interval = change.interval()
    return f"{unit.step(change.mean)} ({unit.step(interval.low)} to {unit.step(interval.high)})"


def contenders(finding: Finding) -> TextTable | None:
    """The search's leaders beside the reference and the config's own rates."""
    units = _shown_units(finding.decision)
    # One setting may have several names, and then has one row.
    names_by_cells: dict[tuple[str, ...], list[str]] = {}
    for role, summary in finding.decision.roles.items():
        if role == Role.EARLY_STOP:
            continue
        levels = [unit.level(summary.metrics[measure]) for measure, unit in units.items()]
        cells = _contender_cells(finding, summary, levels)
        names_by_cells.setdefault(cells, []).append(ROLE_NAMES.get(role, role))

    own = finding.own_rates
    if own and own.state == State.COMPLETE:
        levels = [unit.level(mean_over(own.records, measure)) for measure, unit in units.items()]
        cells = _contender_cells(finding, own, levels)
        names_by_cells.setdefault(cells, []).append("your config")

    if not names_by_cells:
        return None
    labels = [unit.label for unit in units.values()]
    rows = [[", ".join(names), *cells] for cells, names in names_by_cells.items()]
    return TextTable(["", "trial", "settings", *labels], rows)


def _contender_cells(finding: Finding, summary: Summary, levels: list[str]) -> tuple[str, ...]:
    return (str(summary.first.number), describe_setting(finding, summary.setting), *levels)


def replicates(finding: Finding) -> TextTable | None:
    """Each setting's mean and standard deviation, if the search ran on several seeds."""
    searched = finding.decision.searched
    if all(summary.n_seeds == 1 for summary in searched):
        return None

    units = _shown_units(finding.decision)
    rows = []
    for summary in searched:
        row = [describe_setting(finding, summary.setting)]
        for measure, unit in units.items():
            mean = unit.level(summary.metrics[measure])
            deviation = unit.level(deviation_over(summary.records, measure))
            row.append(f"{mean} \u00b1 {deviation}")
        rows.append(row)
    labels = [unit.label for unit in units.values()]
    return TextTable(["mean \u00b1 sd over seeds", *labels], rows)


def _shown_units(decision: Decision) -> dict[Measure, Unit]:
    measured = [measure for measure in _SHOWN_MEASURES if decision.has(measure)]
    return {measure: unit_of(decision, measure) for measure in measured}


def trials(results: pd.DataFrame) -> TextTable:
    """Every row of one sweep's results, less the columns that say nothing new."""
    shown = results.drop(columns=_idle_columns(results), errors="ignore")
    shown = shown.dropna(axis="columns", how="all")
    # Column by column, as pandas is slow to hand out rows.
    texts_by_column = []
    for _, cells in shown.items():
        texts_by_column.append([_cell_text(cell) for cell in cells.tolist()])
    rows = [list(row) for row in zip(*texts_by_column, strict=True)]
    return TextTable(list(shown.columns), rows)


def _idle_columns(results: pd.DataFrame) -> list[str]:
    idle = [columns.SWEEP, columns.COMMAND]
    for name, cells in results.items():
        if name not in columns.RESULTS and cells.nunique(dropna=False) == 1:
            idle.append(name)
    for score, accuracy in _ACCURACY_BESIDE.items():
        if results[score.name].equals(results[accuracy.name]):
            idle.append(score.name)
    return idle


def _cell_text(cell: Any) -> str:
    if is_empty(cell):
        return ""
    if isinstance(cell, float):
        return f"{cell:.5g}"
    return str(cell)
