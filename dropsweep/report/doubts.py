"""Why a verdict is unproven, in words."""

from dropsweep.core.decision import Decision
from dropsweep.core.trial import Role
from dropsweep.report.of_commands import how_to_pass_a_seed, takes_no_seed
from dropsweep.report.units import gain_text, interval_text, score_unit, unit_of_aspect
from dropsweep.verdict.finding import Finding
from dropsweep.verdict.judgement import Judgement
from dropsweep.verdict.recommendation import Doubt

_ALWAYS_WORDED_ALIKE = {
    Doubt.NO_REFERENCE: "no run without dropout has completed, so there is nothing to compare with",
    Doubt.NOT_FINISHED: (
        "this sweep stored its models only as they were trained, and most of a gain between those "
        "may be overconfidence that needs no dropout to cure"
    ),
    Doubt.NOT_STORED: (
        "no results by example are stored with these tables, so luck cannot be ruled out"
    ),
    Doubt.RAGGED: (
        "the holdout's arrays differ in length between trials, so they are not of the same examples"
    ),
    Doubt.GUESSING: "on new examples, an answer that is always the same may do as well",
    Doubt.UNSTABLE: "the best setting with dropout diverged or failed on some seeds",
}


def doubt_text(finding: Finding) -> str:
    decision = finding.decision
    doubt = finding.recommendation.doubt
    judgement = finding.recommendation.judgement
    if doubt in _ALWAYS_WORDED_ALIKE:
        return _ALWAYS_WORDED_ALIKE[doubt]
    if doubt == Doubt.UNSTABLE_REFERENCE:
        return (
            f"training with {finding.reference_name} {how_often_broken(decision, Role.REFERENCE)}"
        )
    if judgement:
        return _about_candidate(decision, doubt, judgement)
    if decision.best_loss is None:
        return "no trial with dropout has completed"
    if takes_no_seed(finding) and decision.seeds_are_alike:
        return (
            "the command takes no seed, and gives the same result in every run, so luck cannot be "
            f"ruled out. To pass one, {how_to_pass_a_seed(finding)}"
        )
    return "the search's leaders have not been confirmed on two or more fresh seeds (confirm.seeds)"


def how_often_broken(decision: Decision, role: Role) -> str:
    """Such as "diverged in 3 of 5 runs"."""
    broken = decision.broken_runs(role)
    endings = " or ".join(sorted({run.state for run in broken}))
    return f"{endings} in {len(broken)} of {len(decision.runs_of(role))} runs"


def _about_candidate(decision: Decision, doubt: Doubt | None, judgement: Judgement) -> str:
    change = judgement.change
    split = "holdout" if judgement.is_on_holdout else "test"
    examples = f"{change.units:.0f} independent {split} examples"
    if doubt == Doubt.TINY_HOLDOUT:
        n_rare = judgement.comparison.n_rare_examples
        if n_rare is not None:
            examples += f" ({n_rare} outside the commonest class)"
        return f"{examples} are too few to tell"

    gain = gain_text(decision, judgement, judgement.gain.size)
    if doubt == Doubt.COSTS_SCORE:
        unit = score_unit(decision)
        tolerance = unit.amount(decision.rule.tolerance)
        return (
            f"the best rates gain {gain}, but probably cost more than {tolerance} of {unit.label}, "
            "and lower rates may not"
        )
    if doubt == Doubt.FLATTERED:
        lack = "there is no holdout"
        if not change.covers_examples:
            lack = f"{split} results come as means, not by example"
        return f"a gain of {gain} is too small to trust when {lack}"

    label = unit_of_aspect(decision, judgement.aspect).label
    text = f"the best rates' gain in {label} is from {interval_text(decision, judgement)}"
    if doubt == Doubt.FEW_SEEDS:
        return f"{text}, and {change.n_seeds} seeds are too few to tell"
    return f"{text}, and with {examples} more seeds would hardly narrow that"
