"""The tables of the terminal and of the page, with every cell as text."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from dropsweep.core import measures
from dropsweep.core.decision import Decision
from dropsweep.core.measures import Measure
from dropsweep.core.trial import Role
from dropsweep.report.units import Unit, gain_with_interval, unit_of, unit_of_aspect
from dropsweep.report.wording import describe_setting, name_of_roles
from dropsweep.storage import columns
from dropsweep.storage.rows import is_empty
from dropsweep.verdict.averages import deviation_over
from dropsweep.verdict.finding import Finding
from dropsweep.verdict.intervals import Change
from dropsweep.verdict.judgement import judgement_of
from dropsweep.verdict.paired_runs import Aspect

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
    marked: int | None = None  # the row of the model to use


def standings(finding: Finding) -> TextTable | None:
    """The steps from the config's own setting, through the best without dropout, to dropout."""
    judgements = finding.judgements
    if not judgements:
        return None
    decision = finding.decision
    aspects = [] if decision.has_only_scores else [Aspect.LOSS]
    if judgements[0].score:
        aspects.append(Aspect.SCORE)
    units = {aspect: unit_of_aspect(decision, aspect) for aspect in aspects}
    has_gap = decision.has(measures.GAP)

    rows = []
    steps = _confirmed_in_steps(finding)
    for roles in steps:
        summary = decision.roles[roles[0]]
        row = [name_of_roles(finding, roles), describe_setting(finding, summary.setting)]
        if has_gap:
            row.append(unit_of(decision, measures.GAP).level(summary.metrics.gap))
        for aspect, unit in units.items():
            row.append(unit.level(finding.confirmation.level_of(roles[0], aspect)))
        row.append(_gain_cell(finding, roles[0]))
        rows.append(row)

    header = ["", "settings"]
    if has_gap:
        header.append("search's gap")
    header += [unit.label for unit in units.values()]
    return TextTable([*header, "gain (95% interval)"], rows, _row_of_model(finding, steps))


def _confirmed_in_steps(finding: Finding) -> list[tuple[Role, ...]]:
    confirmed = []
    for roles in finding.confirmation.roles_by_runs:
        if roles[0] != Role.EARLY_STOP and finding.decision.confirmations(roles[0]):
            confirmed.append(roles)
    return sorted(confirmed, key=lambda roles: Role.CURRENT not in roles)


def _gain_cell(finding: Finding, role: Role) -> str:
    judgement = judgement_of(role, finding.judgements)
    return gain_with_interval(finding.decision, judgement) if judgement else ""


def changes(finding: Finding) -> TextTable | None:
    """The reference's levels, and then each candidate's changes from them, all as trained."""
    if not finding.comparisons:
        return None
    first_changes = finding.comparisons[0].changes
    aspects = [aspect for aspect in _SHOWN_ASPECTS if aspect in first_changes]
    units = {aspect: unit_of_aspect(finding.decision, aspect) for aspect in aspects}

    levels = [units[aspect].level(first_changes[aspect].reference) for aspect in aspects]
    rows = [[finding.reference_name, *levels]]
    for comparison in finding.comparisons:
        name = name_of_roles(finding, comparison.roles)
        cells = [_change_text(comparison.changes.get(each), units[each]) for each in aspects]
        rows.append([name, *cells])
    headings = [_heading_of_changes(unit) for unit in units.values()]
    roles_by_row = [(Role.REFERENCE,), *(each.roles for each in finding.comparisons)]
    return TextTable(["", *headings], rows, _row_of_model(finding, roles_by_row))


def _row_of_model(finding: Finding, roles_by_row: list[tuple[Role, ...]]) -> int | None:
    for index, roles in enumerate(roles_by_row):
        if finding.model_role in roles:
            return index
    return None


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
    roles_by_row = [
        each for each in finding.confirmation.roles_by_runs if Role.EARLY_STOP not in each
    ]
    if not roles_by_row:
        return None
    rows = []
    for roles in roles_by_row:
        summary = finding.decision.roles[roles[0]]
        setting = describe_setting(finding, summary.setting)
        levels = [unit.level(summary.metrics[measure]) for measure, unit in units.items()]
        rows.append([name_of_roles(finding, roles), str(summary.first.number), setting, *levels])
    labels = [unit.label for unit in units.values()]
    header = ["", "trial", "settings", *labels]
    return TextTable(header, rows, _row_of_model(finding, roles_by_row))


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
    marked = None
    if finding.model_role and finding.decision.roles[finding.model_role] in searched:
        marked = searched.index(finding.decision.roles[finding.model_role])
    return TextTable(["mean \u00b1 sd over seeds", *labels], rows, marked)


def _shown_units(decision: Decision) -> dict[Measure, Unit]:
    measured = [measure for measure in _SHOWN_MEASURES if decision.has(measure)]
    return {measure: unit_of(decision, measure) for measure in measured}


def trials(results: pd.DataFrame, model_trial: int | None) -> TextTable:
    """Every row of one sweep's results, less the columns that say nothing new."""
    shown = results.drop(columns=_idle_columns(results), errors="ignore")
    shown = shown.dropna(axis="columns", how="all")
    # Column by column, as pandas is slow to hand out rows.
    texts_by_column = []
    for _, cells in shown.items():
        texts_by_column.append([_cell_text(cell) for cell in cells.tolist()])
    rows = [list(row) for row in zip(*texts_by_column, strict=True)]
    numbers = results[columns.TRIAL].tolist()
    marked = numbers.index(model_trial) if model_trial in numbers else None
    return TextTable(list(shown.columns), rows, marked)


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
