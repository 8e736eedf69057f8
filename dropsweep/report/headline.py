"""The recommendation in plain words: one line to act on."""

import math

import pandas as pd

from dropsweep.core.columns import key_of_column
from dropsweep.core.trial import Role, State
from dropsweep.core.winner import Decision, decide_condition
from dropsweep.report.units import unit_of
from dropsweep.storage.manifest import NO_DROPOUT
from dropsweep.verdict.confirmation import Measure
from dropsweep.verdict.findings import Analysis, Finding
from dropsweep.verdict.recommendation import WORTHWHILE, Candidate, Doubt, judge, judged_by
from dropsweep.verdict.settings import describe, describe_points, params


def first_line(finding: Finding) -> str:
    decision, recommendation = finding.decision, finding.recommendation
    if recommendation.role is None:
        counts = decision.rows.groupby(["phase", "state"]).size()
        listed = ", ".join(f"{count} {phase} {state}" for (phase, state), count in counts.items())
        return f"No answer: no search trial has completed ({listed})."
    action = _action(finding, recommendation.role)
    if recommendation.doubt:
        return f"{_doubt(finding)}. The best guess, unproven: {action}."
    reason = (
        _gain(finding, recommendation.candidate) if recommendation.candidate else _no_gain(finding)
    )
    return f"{action[0].upper()}{action[1:]}: {reason}."


def _action(finding: Finding, role: Role) -> str:
    decision = finding.decision
    values = params(decision, decision.roles[role])
    if role in (Role.WINNER, Role.BEST_LOSS):
        rounded = {key_of_column(site): leeway.rounded for site, leeway in finding.leeways.items()}
        return f"use {'about ' * bool(rounded)}{describe(values | rounded)}"
    sites = [key_of_column(site) for site in decision.sites]
    others = describe({key: value for key, value in values.items() if key not in sites})
    keep = f"keep {finding.reference_name}" + f", with {others}" * bool(others)
    if role == Role.REFERENCE:
        return keep
    epoch = decision.confirmation_rows(role)["best_epoch"].median()
    return f"stop early, at about epoch {epoch:.0f} of {_epochs(decision)} (checkpoint=best), and {keep}"


def _epochs(decision: Decision) -> int:
    return int(decision.confirmation_rows(Role.REFERENCE)["epochs_run"].max())


def _size(decision: Decision, candidate: Candidate, gain: float) -> str:
    """A loss has no natural unit, so its changes are shares of the reference's."""
    measure, base = judged_by(decision), candidate.change.reference
    if measure == Measure.SCORE or base <= 0:
        return unit_of(decision, measure).amount(gain)
    return f"{gain / base:.{0 if abs(gain) >= 0.095 * base else 1}%}"


def _gain(finding: Finding, candidate: Candidate) -> str:
    decision, measure = finding.decision, judged_by(finding.decision)
    least, most = (
        _size(decision, candidate, end) for end in sorted(map(abs, candidate.change.interval()))
    )
    where = "on new examples" if not candidate.flattered else "on the examples scored here"
    against = "the last epoch" if candidate.role == Role.EARLY_STOP else finding.reference_name
    text = (
        f"{where} the {unit_of(decision, measure).label} is {_size(decision, candidate, candidate.gain)} "
        f"{'lower' if measure == Measure.LOSS else 'higher'} than with {against} (95% interval {least} to {most})"
    )
    if measure == Measure.LOSS and (score := candidate.comparison.changes.get(Measure.SCORE)):
        unit, (low, high) = unit_of(decision, Measure.SCORE), score.interval()
        moved = f"{unit.amount(abs(score.mean))} {'higher' if score.mean > 0 else 'lower'}"
        text += (
            f", and {unit.label} is {moved}"
            if low * high > 0
            else f", with no clear change in {unit.label}"
        )
    return text


def _no_gain(finding: Finding) -> str:
    decision, measure = finding.decision, judged_by(finding.decision)
    text = f"nothing that was tried improves the {unit_of(decision, measure).label} by as much as {WORTHWHILE:.0%}"
    candidates = judge(decision, finding.comparisons)
    text += " on the examples scored here" * any(each.flattered for each in candidates)
    if any(each.most >= each.worthwhile for each in candidates):
        score = unit_of(decision, Measure.SCORE)
        text += f" without costing more than {score.amount(decision.tolerance)} of {score.label}"
    return text


def _doubt(finding: Finding) -> str:
    decision, doubt, candidate = (
        finding.decision,
        finding.recommendation.doubt,
        finding.recommendation.candidate,
    )
    if doubt == Doubt.NO_REFERENCE:
        return (
            "Undecided: no run without dropout has completed, so there is nothing to compare with"
        )
    if doubt == Doubt.NOT_STORED:
        return "Undecided: no results by example are stored with these tables, so luck cannot be ruled out"
    if candidate is None and decision.best_loss is None:
        return "Undecided: no trial with dropout has completed"
    if candidate is None:
        return "Undecided: the search's leaders have not been confirmed on two or more fresh seeds (confirm.seeds)"
    change, measure = candidate.change, judged_by(decision)
    label, split = (
        unit_of(decision, measure).label,
        "holdout" if measure in candidate.comparison.on_holdout else "test",
    )
    if doubt == Doubt.DIVERGED:
        return f"Undecided: the setting with the best {label} diverged on some seeds"
    if doubt == Doubt.FLATTERED:
        lack = (
            "there is no holdout"
            if change.units
            else f"{split} results come as means, not by example"
        )
        return f"Undecided: a gain of {_size(decision, candidate, candidate.gain)} is too small to trust when {lack}"
    margin = candidate.gain - candidate.least
    reach = f"only a gain in {label} of over {_size(decision, candidate, margin)} would have shown"
    if measure == Measure.LOSS and margin >= change.reference > 0:
        reach = f"not even a {label} that fell to zero would have shown"
    if doubt == Doubt.FEW_SEEDS:
        return f"Too few seeds to tell: with confirm.seeds={change.seeds}, {reach}"
    examples = f"{change.units:.0f} independent {split} examples"
    if doubt == Doubt.TINY_HOLDOUT:
        classes = candidate.comparison.classes
        if classes is not None:
            examples += f" ({len(classes) - pd.Series(classes).value_counts().max()} outside the commonest class)"
        return f"Too few examples to tell: {examples} settle nothing, and {reach}"
    return f"Too few examples to tell: with {examples}, {reach}"


def single_line(analysis: Analysis) -> str:
    """The last single run in a sentence."""
    decision, row = decide_condition(analysis.results.tail(1), {}), analysis.results.iloc[-1]
    rates = describe_points(decision, [row])[0] or (
        analysis.manifest.reference_name if analysis.manifest else NO_DROPOUT
    )
    if row["state"] != State.COMPLETE:
        return f"The run with {rates} {row['state']}: {row['error']}."
    measured = [
        f"{unit.label} {unit.level(row[name])}"
        for name in ("train_loss", "test_loss", "gap", "train_score", "test_score", "holdout_score")
        if not math.isnan(row[name]) and (unit := unit_of(decision, name))
    ]
    kept = "" if math.isnan(row["best_epoch"]) else f" at epoch {row['best_epoch']:.0f}"
    return f"With {rates}, scored{kept} with dropout off: {', '.join(measured)}."
