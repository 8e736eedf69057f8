"""The recommendation in plain words: one line to act on."""

from collections import Counter

from dropsweep.core import measures
from dropsweep.core.decision import Decision
from dropsweep.core.trial import Role
from dropsweep.report.doubts import doubt_text
from dropsweep.report.units import gain_text, interval_text, score_unit, unit_of, unit_of_aspect
from dropsweep.report.wording import describe, describe_setting
from dropsweep.verdict.analysis import Analysis
from dropsweep.verdict.finding import Finding
from dropsweep.verdict.intervals import Change
from dropsweep.verdict.judgement import Judgement
from dropsweep.verdict.paired_runs import Aspect

_SINGLE_RUN_MEASURES = (
    measures.TRAIN_LOSS,
    measures.TEST_LOSS,
    measures.GAP,
    measures.TRAIN_SCORE,
    measures.TEST_SCORE,
    measures.HOLDOUT_SCORE,
)


def first_line(finding: Finding) -> str:
    """What to use, and then how sure that is."""
    recommendation = finding.recommendation
    if recommendation.role is None:
        return _no_answer(finding.decision)

    action = _action(finding, recommendation.role)
    # str.capitalize would turn the rest into lower case, the user's keys with it.
    action = action[0].upper() + action[1:]
    if recommendation.doubt:
        line = f"{action}, though that is unproven: {doubt_text(finding)}."
    elif recommendation.judgement:
        line = f"{action}: {_why_it_won(finding, recommendation.judgement)}."
    else:
        line = f"{action}: {_why_nothing_won(finding)}."

    if finding.beats_guessing is False:
        return f"No model clearly beats guessing. {line}"
    return line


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
        return f"stop early (checkpoint=best), and {_keep_reference(finding)}"

    values = finding.model_values
    if finding.keeps_current:
        return f"keep your {describe(values)}"
    if not finding.leeways:
        return f"use {describe(values)}"
    rounded = {key: leeway.rounded for key, leeway in finding.leeways.items()}
    return f"use about {describe(values | rounded)}"


def _keep_reference(finding: Finding) -> str:
    sites = finding.decision.site_keys
    others = {key: value for key, value in finding.model_values.items() if key not in sites}
    current = finding.decision.current
    is_a_change = current is not None and finding.decision.has_dropout(Role.CURRENT)
    verb = "use" if is_a_change else "keep"
    if not others:
        return f"{verb} {finding.reference_name}"
    return f"{verb} {finding.reference_name}, with {describe(others)}"


def _why_it_won(finding: Finding, judgement: Judgement) -> str:
    decision = finding.decision
    interval = interval_text(decision, judgement)
    if not judgement.qualifies:
        # Only the config's own setting is kept without proof.
        return (
            f"nothing that was tried beats that, and its gain over {finding.reference_name} "
            f"is from {interval}"
        )

    where = "on the examples scored here" if judgement.is_flattered else "on new examples"
    label = unit_of_aspect(decision, judgement.aspect).label
    gain = gain_text(decision, judgement, judgement.gain.size)
    better = "lower" if judgement.aspect == Aspect.LOSS else "higher"
    than = "than the best" if finding.model_is_finished else "than"
    text = (
        f"{where} the {label} is {gain} {better} {than} with {finding.reference_name} "
        f"(95% interval {interval})"
    )
    if judgement.score and judgement.aspect == Aspect.LOSS:
        text += f", {_score_besides(decision, judgement.score)}"
    return text


def _score_besides(decision: Decision, score: Change) -> str:
    """It names the worst case if that is beyond the tolerance."""
    unit = score_unit(decision)
    interval = score.interval()
    text = f"with no clear change in {unit.label}"
    if interval.excludes_zero:
        direction = "higher" if score.mean > 0 else "lower"
        text = f"and {unit.label} is {unit.amount(abs(score.mean))} {direction}"
    if interval.low < -decision.rule.tolerance:
        text += f" (at worst {unit.amount(-interval.low)} lower)"
    return text


def _why_nothing_won(finding: Finding) -> str:
    decision = finding.decision
    best = max(finding.jury.candidates, key=lambda judgement: judgement.most_gain)
    label = unit_of_aspect(decision, best.aspect).label
    if best.most_gain > 0:
        most = gain_text(decision, best, best.most_gain)
        text = f"the best rates that were found would improve the {label} by {most} at most"
    else:
        text = f"even the best rates that were found make the {label} worse"
    if best.is_flattered:
        text += " on the examples scored here"
    return text
