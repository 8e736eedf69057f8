"""What the user should know besides the first line."""

from collections.abc import Iterator

from dropsweep.core.columns import key_of_column
from dropsweep.core.trial import Role, State
from dropsweep.report.units import unit_of
from dropsweep.verdict.confirmation import Measure, holdout_looks
from dropsweep.verdict.findings import Finding
from dropsweep.verdict.recommendation import within_tolerance
from dropsweep.verdict.settings import describe_points

ROLE_NAMES = {Role.WINNER: "winner", Role.BEST_LOSS: "lowest loss", Role.EARLY_STOP: "early stop"}


def _beyond_tolerance(finding: Finding) -> Iterator[str]:
    decision, unit = finding.decision, unit_of(finding.decision, Measure.SCORE)
    for comparison in finding.comparisons:
        score = comparison.changes.get(Measure.SCORE)
        if score and not within_tolerance(decision, score.reference, score.candidate):
            split = "holdout" if Measure.SCORE in comparison.on_holdout else "test split"
            yield (
                f'The "{ROLE_NAMES[comparison.roles[0]]}" loses {unit.amount(-score.mean)} of {unit.label} on the '
                f"{split}, which exceeds the tolerance of {unit.amount(decision.tolerance)}."
            )


def remarks(finding: Finding) -> list[str]:
    """What follows the first line."""
    decision, said = finding.decision, []
    if ranges := [
        f"{key_of_column(site)} {each.low:g} to {each.high:g}"
        for site, each in finding.leeways.items()
    ]:
        said.append(
            f"About as good{', changing one at a time' * (len(ranges) > 1)}: {', '.join(ranges)}."
        )
    said += [*_own_rates(finding), *_beyond_tolerance(finding)]
    confirmed = {role for comparison in finding.comparisons for role in comparison.roles}
    if confirmed and decision.winner is not None and Role.WINNER not in confirmed:
        (winner,) = describe_points(decision, [decision.winner])
        said.append(f"The winner under this rule, {winner}, has not been confirmed on fresh seeds.")
    said += [
        f'{each.broken_seeds} more seed(s) diverged or failed for the "{ROLE_NAMES[each.roles[0]]}" or the reference.'
        for each in finding.comparisons
        if each.broken_seeds
    ]
    if (looks := holdout_looks(decision)) > 1:
        said.append(
            f"The holdout has been looked at {looks} times. Each look is another chance of a lucky result."
        )
    return said


def _own_rates(finding: Finding) -> Iterator[str]:
    decision, rows, role = finding.decision, finding.own_rows, finding.model_role
    if rows.empty or role is None:
        return
    subject = f"Your config's own rates ({describe_points(decision, [rows.iloc[0]])[0]})"
    if states := sorted(set(rows["state"]) - {State.COMPLETE}):
        yield f"{subject} {'were stopped early as a poor trial' if states[0] == State.PRUNED else states[0]}."
    elif decision.roles[role]["trial"] == rows["trial"].min():
        yield f"{subject} are the ones to use."
    else:
        column = decision.objective.quality[0]
        unit = unit_of(decision, column)
        own, chosen = unit.level(rows[column].mean()), unit.level(finding.measured(column))
        yield f"{subject} had a {unit.label} of {own}, against {chosen} for the model to use."


def coverage(finding: Finding) -> str:
    """What the confirmation's intervals rest on, and what they leave out."""
    comparison, label = finding.comparisons[0], unit_of(finding.decision, Measure.SCORE).label
    split = "the holdout, which the search never saw"
    if Measure.LOSS not in comparison.on_holdout:
        split = (
            "the test split that chose the candidates, as there is no holdout; this flatters them"
        )
    elif Measure.SCORE in comparison.changes.keys() - comparison.on_holdout:
        split += f" (the {label} on the test split, which flatters it)"
    seeds_only = {
        measure
        for each in finding.comparisons
        for measure in each.changes
        if not each.changes[measure].units
    }
    covered = "cover the luck of the seeds and of which examples were scored"
    if seeds_only >= comparison.changes.keys():
        covered = "cover the luck of the seeds only, not of which examples were scored, so they are too narrow"
    elif seeds_only:
        covered += f", but for the {label if Measure.SCORE in seeds_only else 'loss and gap'} that of the seeds only"
    return f"{comparison.changes[Measure.LOSS].seeds} paired fresh seeds, scored on {split}. The intervals {covered}."
