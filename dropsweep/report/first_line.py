"""The recommendation in plain words: one line to act on."""

from collections import Counter

import pandas as pd

from dropsweep.core import measures
from dropsweep.core.decision import Decision
from dropsweep.core.trial import Role
from dropsweep.report.units import score_unit, unit_of, unit_of_aspect
from dropsweep.report.wording import describe, describe_setting
from dropsweep.verdict.analysis import Analysis
from dropsweep.verdict.confirmation import Aspect
from dropsweep.verdict.finding import Finding
from dropsweep.verdict.intervals import Change
from dropsweep.verdict.judgement import WORTHWHILE, Judgement, judged_by
from dropsweep.verdict.recommendation import Doubt

_TWO_DIGIT_SHARE = 0.095  # from here on, a share rounds to 10% or more and needs no decimal
_SINGLE_RUN_MEASURES = (
    measures.TRAIN_LOSS,
    measures.TEST_LOSS,
    measures.GAP,
    measures.TRAIN_SCORE,
    measures.TEST_SCORE,
    measures.HOLDOUT_SCORE,
)


def first_line(finding: Finding) -> str:
    recommendation = finding.recommendation
    if recommendation.role is None:
        return _no_answer(finding.decision)

    action = _action(finding, recommendation.role)
    if recommendation.doubt:
        return f"{_doubt(finding)}. The best guess, unproven: {action}."

    if recommendation.judgement:
        reason = _gain(finding, recommendation.judgement)
    else:
        reason = _no_gain(finding)
    # str.capitalize would turn the rest into lower case, the user's keys with it.
    return f"{action[0].upper()}{action[1:]}: {reason}."


def single_run_line(analysis: Analysis) -> str:
    """What stands in its place for the last single run."""
    run = analysis.last_run
    (record,) = run.decision.records
    rates = describe_setting(run, record.setting) or run.reference_name
    if not record.is_complete:
        return f"The run with {rates} {record.state}: {record.error}."

    numbers = []
    for measure in _SINGLE_RUN_MEASURES:
        if record.metrics.has(measure):
            unit = unit_of(run.decision, measure)
            numbers.append(f"{unit.label} {unit.level(record.metrics[measure])}")
    scored = "scored"
    if record.best_epoch is not None:
        scored += f" at epoch {record.best_epoch}"
    return f"With {rates}, {scored} with dropout off: {', '.join(numbers)}."


def _no_answer(decision: Decision) -> str:
    counts = Counter(f"{record.phase} {record.state}" for record in decision.records)
    listed = ", ".join(f"{counts[kind]} {kind}" for kind in sorted(counts))
    return f"No answer: no search trial has completed ({listed})."


def _action(finding: Finding, role: Role) -> str:
    if role == Role.REFERENCE:
        return _keep_reference(finding)
    if role == Role.EARLY_STOP:
        return f"{_stop_early(finding.decision)}, and {_keep_reference(finding)}"

    values = finding.model_overrides
    if not finding.leeways:
        return f"use {describe(values)}"
    rounded = {key: leeway.rounded for key, leeway in finding.leeways.items()}
    return f"use about {describe(values | rounded)}"


def _keep_reference(finding: Finding) -> str:
    decision = finding.decision
    values = finding.varied_values(decision.roles[Role.REFERENCE].setting)
    others = {key: value for key, value in values.items() if key not in decision.site_keys}
    if not others:
        return f"keep {finding.reference_name}"
    return f"keep {finding.reference_name}, with {describe(others)}"


def _stop_early(decision: Decision) -> str:
    best_epochs = [record.best_epoch for record in decision.confirmations(Role.EARLY_STOP)]
    best_epoch = pd.Series(best_epochs, dtype=float).median()  # which passes over broken runs
    n_epochs = max(record.epochs_run for record in decision.confirmations(Role.REFERENCE))
    return f"stop early, at about epoch {best_epoch:.0f} of {n_epochs} (checkpoint=best)"


def _size(decision: Decision, judgement: Judgement, gain: float) -> str:
    """A loss has no natural unit, so its changes are shares of the reference's."""
    reference = judgement.change.reference
    if judgement.aspect == Aspect.SCORE or reference <= 0:
        return unit_of_aspect(decision, judgement.aspect).amount(gain)
    if abs(gain) >= _TWO_DIGIT_SHARE * reference:
        return f"{gain / reference:.0%}"
    return f"{gain / reference:.1%}"


def _gain(finding: Finding, judgement: Judgement) -> str:
    decision = finding.decision
    where = "on new examples"
    if judgement.is_flattered:
        where = "on the examples scored here"
    against = finding.reference_name
    if judgement.role == Role.EARLY_STOP:
        against = "the last epoch"

    label = unit_of_aspect(decision, judgement.aspect).label
    gain = _size(decision, judgement, judgement.gain)
    better = "lower" if judgement.aspect == Aspect.LOSS else "higher"
    ends = [abs(end) for end in judgement.change.interval()]
    least = _size(decision, judgement, min(ends))
    most = _size(decision, judgement, max(ends))
    text = (
        f"{where} the {label} is {gain} {better} than with {against} "
        f"(95% interval {least} to {most})"
    )

    score = judgement.comparison.changes.get(Aspect.SCORE)
    if score and judgement.aspect == Aspect.LOSS:
        text += f", {_score_besides(decision, score)}"
    return text


def _score_besides(decision: Decision, score: Change) -> str:
    unit = score_unit(decision)
    if not score.interval().excludes_zero:
        return f"with no clear change in {unit.label}"
    direction = "higher" if score.mean > 0 else "lower"
    return f"and {unit.label} is {unit.amount(abs(score.mean))} {direction}"


def _no_gain(finding: Finding) -> str:
    decision = finding.decision
    label = unit_of_aspect(decision, judged_by(decision)).label
    text = f"nothing that was tried improves the {label} by as much as {WORTHWHILE:.0%}"
    if any(judgement.is_flattered for judgement in finding.judgements):
        text += " on the examples scored here"
    if any(judgement.may_be_worthwhile for judgement in finding.judgements):
        unit = score_unit(decision)
        tolerance = unit.amount(decision.rule.tolerance)
        text += f" without costing more than {tolerance} of {unit.label}"
    return text


def _doubt(finding: Finding) -> str:
    doubt = finding.recommendation.doubt
    judgement = finding.recommendation.judgement
    if judgement:
        return _doubt_about_candidate(finding.decision, doubt, judgement)
    if doubt == Doubt.NO_REFERENCE:
        return (
            "Undecided: no run without dropout has completed, so there is nothing to compare with"
        )
    if doubt == Doubt.NOT_STORED:
        return (
            "Undecided: no results by example are stored with these tables, "
            "so luck cannot be ruled out"
        )
    if finding.decision.best_loss is None:
        return "Undecided: no trial with dropout has completed"
    return (
        "Undecided: the search's leaders have not been confirmed on two or more fresh seeds "
        "(confirm.seeds)"
    )


def _doubt_about_candidate(decision: Decision, doubt: Doubt | None, judgement: Judgement) -> str:
    change = judgement.change
    split = "holdout" if judgement.is_on_holdout else "test"
    if doubt == Doubt.DIVERGED:
        label = unit_of_aspect(decision, judgement.aspect).label
        return f"Undecided: the setting with the best {label} diverged on some seeds"
    if doubt == Doubt.FLATTERED:
        gain = _size(decision, judgement, judgement.gain)
        lack = "there is no holdout"
        if not change.covers_examples:
            lack = f"{split} results come as means, not by example"
        return f"Undecided: a gain of {gain} is too small to trust when {lack}"

    reach = _what_would_have_shown(decision, judgement)
    if doubt == Doubt.FEW_SEEDS:
        return f"Too few seeds to tell: with confirm.seeds={change.n_seeds}, {reach}"
    examples = f"{change.units:.0f} independent {split} examples"
    if doubt == Doubt.FEW_EXAMPLES:
        return f"Too few examples to tell: with {examples}, {reach}"

    n_rare = judgement.comparison.n_rare_examples
    if n_rare is not None:
        examples += f" ({n_rare} outside the commonest class)"
    return f"Too few examples to tell: {examples} settle nothing, and {reach}"


def _what_would_have_shown(decision: Decision, judgement: Judgement) -> str:
    label = unit_of_aspect(decision, judgement.aspect).label
    if judgement.aspect == Aspect.LOSS and 0 < judgement.change.reference <= judgement.margin:
        return f"not even a {label} that fell to zero would have shown"
    margin = _size(decision, judgement, judgement.margin)
    return f"only a gain in {label} of over {margin} would have shown"
