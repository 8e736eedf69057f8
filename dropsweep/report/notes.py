"""The sentences that follow the first line, and those that stand under the tables."""

from collections.abc import Iterator

from dropsweep.core.decision import Decision
from dropsweep.core.measures import TEST_SCORE
from dropsweep.core.setting import own_name
from dropsweep.core.trial import Role
from dropsweep.report.doubts import how_often_broken
from dropsweep.report.of_commands import on_seeds
from dropsweep.report.units import gain_text, interval_text, score_unit, unit_of, unit_of_aspect
from dropsweep.report.wording import ROLE_NAMES, describe_setting, name_of_roles
from dropsweep.verdict.analysis import Analysis
from dropsweep.verdict.confirmation import holdout_looks
from dropsweep.verdict.finding import Finding
from dropsweep.verdict.noise import ties
from dropsweep.verdict.paired_runs import Aspect
from dropsweep.verdict.recommendation import Doubt

_MAX_TIES_LISTED = 5
_MAX_ERRORS_LISTED = 3


def remarks(finding: Finding) -> list[str]:
    """What the user should know besides the first line."""
    return [
        *_on_leeways(finding),
        *_on_current(finding),
        *_on_lost_score(finding),
        *_on_unconfirmed_winner(finding),
        *_on_broken_runs(finding),
        *_on_holdout_looks(finding),
        *on_seeds(finding),
    ]


def _on_leeways(finding: Finding) -> Iterator[str]:
    ranges = []
    for key, leeway in finding.leeways.items():
        ranges.append(f"{own_name(key)} {leeway.low:g} to {leeway.high:g}")
    listed = ", ".join(ranges)
    if len(ranges) > 1:
        yield f"About as good, changing one at a time: {listed}."
    elif ranges:
        yield f"About as good: {listed}."


def _on_current(finding: Finding) -> Iterator[str]:
    """What it gains to change from the config's own setting."""
    decision = finding.decision
    judgement = finding.over_current
    if decision.current is None or judgement is None:
        return
    if decision.reference and decision.current.setting == decision.reference.setting:
        return  # the first line has said it
    label = unit_of_aspect(decision, judgement.aspect).label
    gain = gain_text(decision, judgement, judgement.gain.size)
    yield (
        f"Against your config ({describe_setting(finding, decision.current.setting)}), "
        f"that gains {gain} in {label} (95% interval {interval_text(decision, judgement)})."
    )


def _on_lost_score(finding: Finding) -> Iterator[str]:
    unit = score_unit(finding.decision)
    tolerance = unit.amount(finding.decision.rule.tolerance)
    for judgement in finding.judgements:
        if judgement.score is None or not judgement.costs_score:
            continue
        lost = unit.amount(-judgement.score.mean)
        split = "holdout" if Aspect.SCORE in judgement.comparison.on_holdout else "test split"
        yield (
            f'"{ROLE_NAMES[judgement.role].capitalize()}" loses {lost} of {unit.label} on the '
            f"{split}, which exceeds the tolerance of {tolerance}."
        )


def _on_unconfirmed_winner(finding: Finding) -> Iterator[str]:
    winner = finding.decision.winner
    if winner and finding.winner_is_left_out:
        setting = describe_setting(finding, winner.setting)
        yield f"The winner under this rule, {setting}, has not been confirmed on fresh seeds."


def _on_broken_runs(finding: Finding) -> Iterator[str]:
    decision = finding.decision
    is_in_first_line = finding.recommendation.doubt == Doubt.UNSTABLE_REFERENCE
    for roles in finding.confirmation.roles_by_runs:
        role = roles[0]
        if role == Role.EARLY_STOP or (role == Role.REFERENCE and is_in_first_line):
            continue
        if decision.broken_runs(role):
            name = name_of_roles(finding, roles).capitalize()
            yield f'"{name}" {how_often_broken(decision, role)}, which counts against it.'


def _on_holdout_looks(finding: Finding) -> Iterator[str]:
    looks = holdout_looks(finding.decision)
    if looks > 1:
        yield (
            f"The holdout has been looked at {looks} times. "
            "Each look is another chance of a lucky result."
        )


def standings_note(finding: Finding) -> str:
    """What was compared, what the intervals rest on, and what they leave out."""
    if not finding.comparisons:
        return ""
    compared = "Each model is as its training left it."
    if finding.model_is_finished:
        compared = (
            "Each model is finished: taken at its best epoch and, if it classifies, rescaled."
        )
    counts = sorted(
        {each.changes[finding.confirmation.main_aspect].n_seeds for each in finding.comparisons}
    )
    n_seeds = " or ".join(map(str, counts))
    return (
        f"{compared} {n_seeds} paired fresh seeds, scored on {_split_scored(finding)}. "
        f"The intervals cover {_luck_covered(finding)}."
    )


def _split_scored(finding: Finding) -> str:
    comparison = finding.comparisons[0]
    if comparison.runs.n_folds:
        return f"{comparison.runs.n_folds} folds that each seed deals anew"
    on_test_split = comparison.changes.keys() - comparison.on_holdout
    if finding.confirmation.main_aspect in on_test_split:
        return (
            "the test split that chose the candidates, as there is no holdout; this flatters them"
        )
    split = "the holdout, which the search never saw"
    if Aspect.SCORE in on_test_split:
        split += f" (the {score_unit(finding.decision).label} on the test split, which flatters it)"
    return split


def _luck_covered(finding: Finding) -> str:
    over_seeds_only = set()
    for comparison in finding.comparisons:
        for aspect, change in comparison.changes.items():
            if not change.covers_examples:
                over_seeds_only.add(aspect)

    if over_seeds_only.issuperset(finding.comparisons[0].changes):
        return (
            "the luck of the seeds only, not of which examples were scored, so they are too narrow"
        )
    luck = "the luck of the seeds and of which examples were scored"
    if finding.comparisons[0].runs.n_folds:
        luck += ", and are widened as the same examples trained and chose the models"
    if not over_seeds_only:
        return luck
    exception = "loss and gap"
    if Aspect.SCORE in over_seeds_only:
        exception = score_unit(finding.decision).label
    return f"{luck}, but for the {exception} that of the seeds only"


def contenders_note(decision: Decision) -> str:
    """How the winner was chosen, and which trials it cannot be told from."""
    sentences = ["On the test split; the reference is a mean over seeds."]
    if decision.objective.has_floor and decision.floor.level is not None:
        unit = unit_of(decision, TEST_SCORE)
        floor = unit.level(decision.floor.level)
        sentences.append(f"The winner has the smallest gap with a {unit.label} of {floor} or more.")
        if decision.winner is None:
            sentences.append("No such trial beat the reference.")

    tied = [str(summary.first.number) for summary in ties(decision)]
    if tied:
        listed = ", ".join(tied[:_MAX_TIES_LISTED])
        if len(tied) > _MAX_TIES_LISTED:
            listed += f" and {len(tied) - _MAX_TIES_LISTED} more"
        sentences.append(f"Within seed noise of the {decision.answer_role}: trial {listed}.")
    return " ".join(sentences)


def unfinished_note(analysis: Analysis) -> str:
    """Empty if the sweep has run to its end."""
    if not analysis.is_unfinished:
        return ""
    if analysis.n_searched < analysis.n_planned:
        place = f"at {analysis.n_searched} of {analysis.n_planned} search trials"
    else:
        place = "after its search"
    note = f"This sweep is running or was stopped, {place}."
    if analysis.n_left_out:
        note += (
            " The verdict and the saved models are from when it last ran to its end, "
            f"and do not count the {analysis.n_left_out} trial(s) since."
        )
    return note


def commonest_errors(analysis: Analysis) -> list[str]:
    commonest = analysis.errors.most_common(_MAX_ERRORS_LISTED)
    return [f"{count} x {error}" for error, count in commonest]
