"""The tables that the summary and the report share. Each is a header and rows of text, or empty."""

import pandas as pd

from dropsweep.core.columns import RESULTS
from dropsweep.core.trial import Phase, Role, State
from dropsweep.core.winner import Decision
from dropsweep.report.remarks import ROLE_NAMES
from dropsweep.report.units import Unit, unit_of
from dropsweep.verdict.confirmation import Measure
from dropsweep.verdict.findings import Finding
from dropsweep.verdict.noise import ties
from dropsweep.verdict.settings import describe_points

MAX_TIES_LISTED = 5
Table = list[list[str]]


def _shown(decision: Decision) -> dict[str, Unit]:
    names = ("gap", "test_loss", "test_score", "train_loss")
    return {name: unit_of(decision, name) for name in names if decision.rows[name].notna().any()}


def changes(finding: Finding) -> Table:
    """Each candidate's change from the reference, with its interval."""
    if not finding.comparisons:
        return []
    first = finding.comparisons[0].changes
    units = {
        measure: unit_of(finding.decision, measure)
        for measure in (Measure.LOSS, Measure.SCORE, Measure.GAP)
    }
    units = {measure: unit for measure, unit in units.items() if measure in first}
    table = [
        ["", *(unit.label + " (changes in points)" * unit.is_share for unit in units.values())],
        [
            finding.reference_name,
            *(unit.level(first[measure].reference) for measure, unit in units.items()),
        ],
    ]
    for comparison in finding.comparisons:
        cells = [
            "{} ({} to {})".format(*map(unit.step, (change.mean, *change.interval())))
            if change
            else ""
            for measure, unit in units.items()
            for change in [comparison.changes.get(measure)]
        ]
        table.append([", ".join(ROLE_NAMES[role] for role in comparison.roles), *cells])
    return table


def contenders(finding: Finding) -> Table:
    """The search's leaders beside the reference and the config's own rates."""
    decision, shown, own = finding.decision, _shown(finding.decision), finding.own_rows
    named = {
        ROLE_NAMES.get(role, role): point
        for role, point in decision.roles.items()
        if role != Role.EARLY_STOP
    }
    if len(own) and (own["state"] == State.COMPLETE).all():
        named["your config"] = own.iloc[0].to_dict() | own[list(shown)].mean().to_dict()
    names: dict[tuple[str, ...], list[str]] = {}  # one point may have several
    for (name, point), settings in zip(
        named.items(), describe_points(decision, [*named.values()]), strict=True
    ):
        cells = (
            str(point["trial"]),
            settings,
            *(unit.level(point[column]) for column, unit in shown.items()),
        )
        names.setdefault(cells, []).append(name)
    rows = [[", ".join(each), *cells] for cells, each in names.items()]
    return (
        [["", "trial", "settings", *(unit.label for unit in shown.values())], *rows] if rows else []
    )


def contenders_note(decision: Decision) -> str:
    note = "On the test split; the reference is a mean over seeds."
    if decision.objective.has_floor and decision.floor.level is not None:
        unit = unit_of(decision, "test_score")
        note += f" The winner has the smallest gap with a {unit.label} of {unit.level(decision.floor.level)} or more."
        note += " No such trial beat the reference." * (decision.winner is None)
    if len(tied := ties(decision)):
        listed = ", ".join(map(str, tied["trial"].head(MAX_TIES_LISTED)))
        more = f" and {len(tied) - MAX_TIES_LISTED} more" * (len(tied) > MAX_TIES_LISTED)
        leader = Role.REFERENCE if decision.winner is None else Role.WINNER
        note += f" Within seed noise of the {leader}: trial {listed}{more}."
    return note


def replicates(decision: Decision) -> Table:
    """Each point's mean and standard deviation, if the search ran on several seeds."""
    if not (decision.points["seeds"] > 1).any():
        return []
    rows, shown = decision.rows[decision.rows["phase"] == Phase.SEARCH], _shown(decision)
    spread = (
        rows.groupby(decision.settings, dropna=False)[list(shown)]
        .std()
        .add_suffix(" sd")
        .reset_index()
    )
    points = decision.points.merge(spread, on=decision.settings).to_dict("records")
    table = [
        [
            name,
            *(
                f"{unit.level(point[key])} \u00b1 {unit.level(point[f'{key} sd'])}"
                for key, unit in shown.items()
            ),
        ]
        for name, point in zip(describe_points(decision, points), points, strict=True)
    ]
    return [["mean \u00b1 sd over seeds", *(unit.label for unit in shown.values())], *table]


def trials(results: pd.DataFrame) -> Table:
    """Every row, less the columns that say nothing new."""
    idle = [
        name for name in results if name not in RESULTS and results[name].nunique(dropna=False) == 1
    ]
    idle += [
        f"{split}_score" for split in ("train", "test", "holdout") if _is_accuracy(results, split)
    ]
    shown = results.drop(columns=["sweep", "command", *idle], errors="ignore").dropna(
        axis=1, how="all"
    )
    rows = [
        [
            "" if pd.isna(value) else f"{value:.5g}" if isinstance(value, float) else str(value)
            for value in row
        ]
        for row in shown.itertuples(index=False)
    ]
    return [list(shown), *rows]


def _is_accuracy(results: pd.DataFrame, split: str) -> bool:
    return results[f"{split}_score"].equals(results[f"{split}_acc"])
