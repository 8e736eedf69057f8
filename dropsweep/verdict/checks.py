"""Signs that a sweep's answer deserves a second look."""

import math
from dataclasses import dataclass

import pandas as pd

from dropsweep.core.decision import Decision
from dropsweep.core.measures import TEST_LOSS, TEST_SCORE, Metrics
from dropsweep.core.summary import Summary
from dropsweep.core.trial import Phase, State
from dropsweep.core.values import is_number
from dropsweep.verdict.averages import epochs_of, mean_by_epoch
from dropsweep.verdict.finding import Finding
from dropsweep.verdict.keys import is_wide
from dropsweep.verdict.noise import seed_noise

DIVERGED_SHARE = 0.2
ABOVE_CHANCE = 0.02  # a test score this far above chance is of some use
FITTED = 0.1  # a train score this far above chance has fitted the training data
EDGE = 0.02  # of a range's width
HIGHEST_RATE = 0.99
# Training is too short if the test loss is still falling, and the train loss has not yet pulled
# away from it.
STILL_FALLING = 0.01  # of the test loss, over the last fifth of the epochs
NOT_PULLED_AWAY = 0.1  # the gap as a share of the test loss
OVERFITTED = 0.33  # the gap as a share of the test loss
SMALL_GAP = 0.02
SMALL_SCORE_GAP = 0.025
LOWER_EARLIER = 0.02  # of the last test loss
FEWEST_TO_CORRELATE = 6
CLEAR_CORRELATION = 0.8


@dataclass(frozen=True)
class ManyDiverged:
    n_diverged: int
    n_trials: int


@dataclass(frozen=True)
class LearnedNothing:
    """The reference does no better than a model that gives every example the same answer."""

    score: float
    chance_score: float


@dataclass(frozen=True)
class AtEdge:
    """The setting to use lies at an end of a key's range, and the range can be widened."""

    key: str
    value: float
    wider_low: float
    wider_high: float


@dataclass(frozen=True)
class TooShort:
    n_epochs: int  # at which the reference has a test loss
    last_epoch: int


@dataclass(frozen=True)
class HardlyOverfits:
    reference: Metrics
    n_epochs: int


@dataclass(frozen=True)
class NoisySeeds:
    """Luck decides which settings clear the floor."""

    deviation: float  # of a setting's mean score
    n_seeds: int


@dataclass(frozen=True)
class LowerEarlier:
    """We cannot finish a function's models, and its reference would have gained by that."""

    step: int
    lowest_loss: float
    last_loss: float


@dataclass(frozen=True)
class ScoreRisesWithLoss:
    """A function's score may be one for which lower is better."""


Concern = (
    ManyDiverged
    | LearnedNothing
    | AtEdge
    | TooShort
    | HardlyOverfits
    | NoisySeeds
    | LowerEarlier
    | ScoreRisesWithLoss
)


def run_checks(finding: Finding, history: pd.DataFrame) -> list[Concern]:
    decision = finding.decision
    reference = decision.reference
    concerns: list[Concern | None] = [_score_rises_with_loss(decision), _many_diverged(decision)]
    if reference is not None:
        concerns += _beside_reference(finding, reference, history)
    return [concern for concern in concerns if concern is not None]


def _beside_reference(
    finding: Finding, reference: Summary, history: pd.DataFrame
) -> list[Concern | None]:
    decision = finding.decision
    learned_nothing = _learned_nothing(finding, reference.metrics)
    if learned_nothing:
        return [learned_nothing]  # which makes the others beside the point

    # Training that is too short hardly overfits either, so only its cause is named.
    length = _too_short(decision, reference, history) or _hardly_overfits(decision, reference)
    earlier = _lower_earlier(decision, reference, history)
    return [*_edges(finding), length, earlier, _noisy_seeds(decision)]


def _many_diverged(decision: Decision) -> ManyDiverged | None:
    n_trials = len(decision.records)
    n_diverged = sum(record.state == State.DIVERGED for record in decision.records)
    if n_diverged >= DIVERGED_SHARE * n_trials:
        return ManyDiverged(n_diverged, n_trials)
    return None


def _learned_nothing(finding: Finding, reference: Metrics) -> LearnedNothing | None:
    chance = finding.chance_score
    if chance is None:
        return None

    useful_score = chance + ABOVE_CHANCE
    has_fitted = reference.train_score > chance + FITTED
    searched = finding.decision.searched
    is_rescued = any(summary.metrics.test_score > useful_score for summary in searched)
    if has_fitted and is_rescued:
        return None  # it has overfitted instead
    if reference.test_score <= useful_score:
        return LearnedNothing(reference.test_score, chance)
    return None


def _edges(finding: Finding) -> list[AtEdge | None]:
    chosen = finding.chosen
    if chosen is None or finding.manifest is None:
        return []

    edges = []
    for key, (low, high) in finding.manifest.ranges.items():
        value = chosen.setting.get(key)
        if not is_number(value) or low == high:
            continue
        is_site = key in finding.decision.site_keys
        if is_site and finding.configured("sweep.pairs"):
            continue  # listed pairs are no range, and a range cannot be added to them
        edges.append(_at_edge(key, chosen.setting[key], low, high, is_site))
    return edges


def _at_edge(key: str, value: float, low: float, high: float, is_site: bool) -> AtEdge | None:
    scale = math.log if is_wide([low, high]) else float
    position = (scale(value) - scale(low)) / (scale(high) - scale(low))
    higher = _higher_end(key, high, is_site)
    if position >= 1 - EDGE and higher > high:
        return AtEdge(key, value, wider_low=low, wider_high=higher)
    lower = _lower_end(low, is_site)
    if position <= EDGE and lower < low:
        return AtEdge(key, value, wider_low=lower, wider_high=high)
    return None


def _higher_end(key: str, high: float, is_site: bool) -> float:
    # A key that was kept below 1 may well have to be, as a momentum must.
    may_be_share = high < 1 and not key.endswith("lr")
    if is_site or may_be_share:
        return min(HIGHEST_RATE, 2 * high)
    return 3 * high


def _lower_end(low: float, is_site: bool) -> float:
    if is_site:
        return 0
    if isinstance(low, int):
        return max(1, low // 3)
    return low / 3


def _score_rises_with_loss(decision: Decision) -> ScoreRisesWithLoss | None:
    scored = [each.metrics for each in decision.searched if each.metrics.has(TEST_SCORE)]
    if not decision.rule.is_of_users_training or len(scored) < FEWEST_TO_CORRELATE:
        return None
    losses = pd.Series([metrics.test_loss for metrics in scored]).rank()
    scores = pd.Series([metrics.test_score for metrics in scored]).rank()
    if losses.nunique() > 1 and scores.nunique() > 1 and losses.corr(scores) > CLEAR_CORRELATION:
        return ScoreRisesWithLoss()
    return None


def _reference_curve(decision: Decision, reference: Summary, history: pd.DataFrame) -> pd.Series:
    """Its mean test loss, by epoch."""
    records = decision.records_of(reference.setting, Phase.REFERENCE)
    return mean_by_epoch(epochs_of(history, records), TEST_LOSS)


def _lower_earlier(
    decision: Decision, reference: Summary, history: pd.DataFrame
) -> LowerEarlier | None:
    if not decision.rule.is_of_users_training:
        return None
    losses = _reference_curve(decision, reference, history)
    last_loss = reference.metrics.test_loss
    if losses.empty or losses.min() >= last_loss - LOWER_EARLIER * abs(last_loss):
        return None
    if losses.idxmin() == losses.index[-1]:
        return None
    return LowerEarlier(int(losses.idxmin()), float(losses.min()), last_loss)


def _too_short(decision: Decision, reference: Summary, history: pd.DataFrame) -> TooShort | None:
    losses = _reference_curve(decision, reference, history)
    if not _is_falling(decision, losses.tolist()):
        return None
    if reference.metrics.gap < NOT_PULLED_AWAY * reference.metrics.test_loss:
        return TooShort(n_epochs=len(losses), last_epoch=losses.index[-1])
    return None


def _is_falling(decision: Decision, losses: list[float]) -> bool:
    if not losses:
        return False
    if len(losses) == 1:
        # One epoch of our own trainer is short. A function's one step may be all of its training.
        return not decision.rule.is_of_users_training
    last_fifth = math.ceil(len(losses) / 5)
    earlier_loss = losses[-1 - last_fifth]
    return losses[-1] < (1 - STILL_FALLING) * earlier_loss


def _hardly_overfits(decision: Decision, reference: Summary) -> HardlyOverfits | None:
    metrics = reference.metrics
    small_gap = SMALL_GAP
    if decision.rule.is_of_users_training:
        small_gap *= abs(metrics.test_loss)  # a function's loss may have any scale

    score_gap = metrics.train_score - metrics.test_score
    is_small = metrics.gap < small_gap or score_gap < SMALL_SCORE_GAP
    # Near a perfect score both gaps are small, however much of the test loss is overfitting.
    is_small_share = metrics.gap < OVERFITTED * abs(metrics.test_loss)
    if not (is_small and is_small_share):
        return None
    n_epochs = max(record.epochs_run for record in decision.records)
    return HardlyOverfits(metrics, n_epochs)


def _noisy_seeds(decision: Decision) -> NoisySeeds | None:
    if not decision.objective.has_floor:
        return None
    n_seeds = max((summary.n_seeds for summary in decision.searched), default=1)
    deviation = seed_noise(decision, TEST_SCORE).deviation / math.sqrt(n_seeds)
    if deviation > decision.rule.tolerance / 2:
        return NoisySeeds(deviation, n_seeds)
    return None
