"""Is what the verdict says true? Runs the real search, planner and verdict on known truths.

    python benchmarks/verdict_truth.py [--sweeps N] [--first-seed N]

A firm statement is one with no doubt attached. It is false if it says

- to use rates that gain nothing, that are unstable, or that cost more of the score than both the
  tolerance and the interval that was given for it;
- to keep no dropout, or the config's own rates, when that is unstable, or when any usable rates
  would gain what is worthwhile.

A range is "about as good" if the true loss at both of its ends is within 2% of the chosen rates',
keeps at least half of any gain that is worthwhile, and is had with stable training and a score
within the tolerance of theirs.
"""

import argparse
from dataclasses import dataclass
from itertools import product
from statistics import fmean

import numpy as np
import optuna
from known_truths import (
    HIGHEST_RATE,
    KINDS,
    REFERENCE_LOSS,
    REFERENCE_SCORE,
    MadeUpTrainer,
    Truth,
    record_of,
)
from optuna.distributions import FloatDistribution

from dropsweep.core.objectives import SMALLEST_GAP
from dropsweep.core.rule import WinnerRule
from dropsweep.core.scores import ACCURACY
from dropsweep.core.setting import Point, Setting
from dropsweep.core.space import Space
from dropsweep.core.trial import Phase, Role
from dropsweep.planner.dispatcher import Dispatcher
from dropsweep.planner.history import History
from dropsweep.planner.plan import Plan
from dropsweep.search.choice import search_with
from dropsweep.search.samplers import GPThenTPE
from dropsweep.verdict.confirmation import Confirmation
from dropsweep.verdict.finding import Finding
from dropsweep.verdict.gain import LOOKS

SITES = ["model.dropout1", "model.dropout2"]
OWN_RATES = Point(dict(zip(SITES, (0.2, 0.5), strict=True)))
RULE = WinnerRule(score=ACCURACY)
N_POINTS = 16
HOLDOUT_SIZES = (100, 300, 1000, 5000)
UNNOTICED = 0.02  # of the loss


def run_sweep(trainer: MadeUpTrainer, seed: int) -> Finding:
    """A default sweep, with one worker."""
    space = Space(dict.fromkeys(SITES, FloatDistribution(0, HIGHEST_RATE)), SITES, seeds=[0])
    no_dropout = Setting(dict.fromkeys(SITES, 0.0))
    plan = Plan(N_POINTS, space.seeds, LOOKS, [no_dropout], saves_models=False, may_stop_early=True)
    history = History(space, RULE, current=Setting(OWN_RATES))
    search = search_with(GPThenTPE(seed), space, SMALLEST_GAP, opening=[OWN_RATES])
    dispatcher = Dispatcher(plan, history, lambda _: search, setting_at=Setting)

    while trial := dispatcher.start_next():
        result = trainer.train(trial)
        record = record_of(trial, len(history.records), result)
        history.add(record)
        if result.examples:
            history.examples[record.number] = result.examples
        history.end(trial)
    return Finding(Confirmation(history.decision, history.examples), manifest=None)


@dataclass(frozen=True)
class Outcome:
    size: int
    is_firm: bool
    is_false: bool
    is_over_tolerance: bool  # whether the model to use truly costs more of the score than that
    covers_gain: bool | None  # None if no gain was given
    ranges_are_right: list[bool]
    n_confirmations: int


def outcome_of(kind: str, size: int, seed: int) -> Outcome:
    random = np.random.default_rng([seed, size, list(KINDS).index(kind)])
    truth = KINDS[kind](random)
    finding = run_sweep(MadeUpTrainer(truth, size, random), seed)
    is_firm = finding.recommendation.doubt is None
    return Outcome(
        size=size,
        is_firm=is_firm,
        is_false=is_firm and not _is_true(finding, truth),
        is_over_tolerance=is_firm and _score_change(finding, truth) < -RULE.tolerance,
        covers_gain=_covers_gain(finding, truth),
        ranges_are_right=_ranges_are_right(finding, truth),
        n_confirmations=len(finding.decision.records_in(Phase.CONFIRM)),
    )


def _rates_of(finding: Finding, role: Role) -> np.ndarray:
    setting = finding.decision.roles[role].setting
    return np.array([setting[site] for site in SITES])


def _score_change(finding: Finding, truth: Truth) -> float:
    return truth.score(_rates_of(finding, finding.model_role)) - REFERENCE_SCORE


def _is_true(finding: Finding, truth: Truth) -> bool:
    rates = _rates_of(finding, finding.model_role)
    loss = truth.loss(rates)
    judgement = finding.recommendation.judgement
    if truth.is_unstable(rates):
        return False
    if judgement:
        admitted_change = min(-RULE.tolerance, judgement.score.interval().low)
        if _score_change(finding, truth) < admitted_change:
            return False
    if judgement and judgement.qualifies:
        return loss < REFERENCE_LOSS
    return truth.lowest_usable_loss(RULE.tolerance) > (1 - RULE.worthwhile) * loss


def _covers_gain(finding: Finding, truth: Truth) -> bool | None:
    judgement = finding.of_dropout
    if judgement is None:
        return None
    true_gain = 1 - truth.loss(_rates_of(finding, judgement.role)) / REFERENCE_LOSS
    interval = judgement.gain.interval()
    return interval.low <= true_gain <= interval.high


def _ranges_are_right(finding: Finding, truth: Truth) -> list[bool]:
    if not finding.leeways:
        return []
    rates = _rates_of(finding, finding.model_role)
    loss = truth.loss(rates)
    margin = UNNOTICED * loss
    gain = REFERENCE_LOSS - loss
    if gain >= RULE.worthwhile * REFERENCE_LOSS:
        margin = min(margin, gain / 2)

    verdicts = []
    for site, leeway in finding.leeways.items():
        is_moved = np.array(SITES) == site
        ends = [np.where(is_moved, end, rates) for end in (leeway.low, leeway.high)]
        keeps_loss = all(truth.loss(end) <= loss + margin for end in ends)
        keeps_score = all(truth.score(end) >= truth.score(rates) - RULE.tolerance for end in ends)
        is_stable = not any(truth.is_unstable(end) for end in ends)
        verdicts.append(keeps_loss and keeps_score and is_stable)
    return verdicts


@dataclass(frozen=True)
class Tally:
    outcomes: list[Outcome]

    @property
    def firm(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.is_firm]

    @property
    def falsehoods(self) -> list[bool]:
        return [outcome.is_false for outcome in self.firm]

    @property
    def coverings(self) -> list[bool]:
        return [each.covers_gain for each in self.outcomes if each.covers_gain is not None]

    @property
    def ranges(self) -> list[bool]:
        return [is_right for outcome in self.outcomes for is_right in outcome.ranges_are_right]


def _share(cases: list[bool]) -> str:
    return f"{fmean(cases):.1%} of {len(cases)}" if cases else "none"


def _print_row(name: str, tally: Tally) -> None:
    cells = [
        name,
        _share([outcome.is_firm for outcome in tally.outcomes]),
        _share(tally.falsehoods),
        _share([outcome.is_over_tolerance for outcome in tally.firm]),
        _share(tally.coverings),
        _share(tally.ranges),
        f"{fmean(outcome.n_confirmations for outcome in tally.outcomes):.1f}",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweeps", type=int, default=100, help="of each kind and holdout size")
    parser.add_argument(
        "--first-seed", type=int, default=2000, help="the rule was tuned on lower ones"
    )
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    seeds = range(options.first_seed, options.first_seed + options.sweeps)

    header = ["", "firm", "false", "over the tolerance", "gain covered", "about as good"]
    header.append("confirmations")
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    everything = []
    for kind in KINDS:
        outcomes = [outcome_of(kind, size, seed) for size, seed in product(HOLDOUT_SIZES, seeds)]
        _print_row(kind, Tally(outcomes))
        everything += outcomes
    for size in HOLDOUT_SIZES:
        _print_row(
            f"a holdout of {size}", Tally([each for each in everything if each.size == size])
        )


if __name__ == "__main__":
    main()
