"""Made-up trainings whose true loss, score and chance of diverging are known for every setting.

All noise multiplies the loss by something whose mean is 1, so the truth is exact. Examples' losses
have a long tail, and each example likes or dislikes dropout in its own way, whatever the seed.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.special import ndtri

from dropsweep.core.measures import Metrics
from dropsweep.core.trial import Examples, Finish, Phase, Record, State, Trial, TrialResult

HIGHEST_RATE = 0.9
REFERENCE_LOSS = 0.5
REFERENCE_SCORE = 0.85
GUESS_LOSS = 2.3
CHANCE_OF_DIVERGING = 0.5  # where training is unstable
# Standard deviations of the logarithm of one example's loss.
BETWEEN_EXAMPLES = 1.0
BETWEEN_RUNS = 0.2
# How far what decides a hit strays from the example's difficulty: by setting, and by run.
HIT_NOISE = 0.15


@dataclass(frozen=True)
class Truth:
    best_rates: tuple[float, float]
    seed_noise: float  # as a share of the loss
    taste: float  # how differently examples take to a rate of 1, in the logarithm of their loss
    gain: float = 0.0  # at the best rates, as a share of the reference's loss
    harm: float = 0.0  # at a mean rate of 1
    score_cost: float = 0.0  # for each unit of mean rate beyond `free_rate`
    free_rate: float = 0.0
    unstable_from: float = 1.0  # a mean rate
    has_unstable_reference: bool = False

    def loss(self, rates: np.ndarray) -> float:
        distance = np.mean((rates / self.best_rates - 1) ** 2)
        # Far from the best rates, dropout does harm, but not without limit.
        share_of_gain = 1 - min(distance, 3.0)
        return REFERENCE_LOSS * (1 - self.gain * share_of_gain + self.harm * rates.mean())

    def score(self, rates: np.ndarray) -> float:
        return REFERENCE_SCORE - self.score_cost * max(0.0, rates.mean() - self.free_rate)

    def is_unstable(self, rates: np.ndarray) -> bool:
        if not rates.any():
            return self.has_unstable_reference
        return bool(rates.mean() >= self.unstable_from)

    def lowest_usable_loss(self, tolerance: float) -> float:
        """Among the stable settings whose score is within the tolerance of the reference's."""
        losses = []
        for pair in product(np.linspace(0, HIGHEST_RATE, 19), repeat=2):
            rates = np.array(pair)
            keeps_score = self.score(rates) >= REFERENCE_SCORE - tolerance
            if keeps_score and not self.is_unstable(rates):
                losses.append(self.loss(rates))
        return min(losses)


def no_effect(random: np.random.Generator) -> Truth:
    first, second = random.uniform(0.2, 0.6, 2)
    return Truth(
        best_rates=(first, second),
        seed_noise=random.choice([0.003, 0.01, 0.03]),
        taste=random.choice([0.2, 0.4, 0.8]),
    )


def small_gain(random: np.random.Generator) -> Truth:
    """On both sides of what is worthwhile."""
    return replace(no_effect(random), gain=random.uniform(0.01, 0.08))


def large_gain(random: np.random.Generator) -> Truth:
    return replace(no_effect(random), gain=random.uniform(0.1, 0.35))


def harm(random: np.random.Generator) -> Truth:
    return replace(no_effect(random), harm=random.uniform(0.05, 0.5))


def trade(random: np.random.Generator) -> Truth:
    """The loss still falls where the score has begun to."""
    return replace(
        large_gain(random), score_cost=random.uniform(0.05, 0.2), free_rate=random.uniform(0, 0.3)
    )


def unstable(random: np.random.Generator) -> Truth:
    """Either the reference, or the rates from about the best ones up."""
    if random.random() < 0.5:
        return replace(no_effect(random), has_unstable_reference=True)
    return replace(large_gain(random), unstable_from=random.uniform(0.2, 0.5))


KINDS: dict[str, Callable[[np.random.Generator], Truth]] = {
    "no effect": no_effect,
    "small gain": small_gain,
    "large gain": large_gain,
    "harm": harm,
    "a trade against the score": trade,
    "unstable": unstable,
}


def _factor(normal: np.ndarray, deviation: float) -> np.ndarray:
    """Log-normal with a mean of 1, from standard normal draws."""
    return np.exp(deviation * normal - deviation**2 / 2)


class Split:
    def __init__(self, size: int, random: np.random.Generator) -> None:
        self._difficulty = random.normal(size=size)
        self._tastes = random.normal(size=(2, size))  # by site
        self._hit_tastes = random.normal(size=(2, size))

    def losses(self, truth: Truth, rates: np.ndarray, run: np.random.Generator) -> np.ndarray:
        losses = truth.loss(rates) * _factor(self._difficulty, BETWEEN_EXAMPLES)
        for rate, tastes in zip(rates, self._tastes, strict=True):
            losses *= _factor(tastes, truth.taste * rate)
        return losses * _factor(run.normal(size=len(losses)), BETWEEN_RUNS)

    def hits(self, truth: Truth, rates: np.ndarray, run: np.random.Generator) -> np.ndarray:
        luck = rates @ self._hit_tastes + run.normal(size=len(self._difficulty))
        deviation = np.sqrt(1 + HIT_NOISE**2 * (1 + rates @ rates))
        hardness = (self._difficulty + HIT_NOISE * luck) / deviation
        return (hardness < ndtri(truth.score(rates))).astype(float)


class MadeUpTrainer:
    """Its test split and its holdout are of the same size, as those of a user's table are."""

    def __init__(self, truth: Truth, size: int, random: np.random.Generator) -> None:
        self._truth = truth
        self._test = Split(size, random)
        self._holdout = Split(size, random)
        self._classes = random.integers(2, size=size)
        self._entropy = int(random.integers(2**31))

    def train(self, trial: Trial) -> TrialResult:
        truth = self._truth
        rates = np.array(list(trial.setting.values()))
        run = np.random.default_rng([self._entropy, trial.seed, zlib.crc32(rates.tobytes())])
        if truth.is_unstable(rates) and run.random() < CHANCE_OF_DIVERGING:
            return TrialResult(State.DIVERGED)

        seed_luck = _factor(run.normal(), truth.seed_noise)
        # As it is trained, a model with little dropout is too sure of itself.
        overconfidence = 1 + 0.5 * (1 - rates.mean())
        finished_loss = seed_luck * self._test.losses(truth, rates, run).mean()
        train_loss = 0.05 + 0.4 * rates.mean()
        score = self._test.hits(truth, rates, run).mean()
        metrics = Metrics(
            train_loss=train_loss,
            test_loss=overconfidence * finished_loss,
            gap=overconfidence * finished_loss - train_loss,
            test_score=score,
            finished_test_loss=finished_loss,
            finished_test_score=score,
        )
        result = TrialResult(State.COMPLETE, metrics, finish=Finish(1, overconfidence))
        if trial.phase != Phase.CONFIRM:
            return result

        losses = seed_luck * self._holdout.losses(truth, rates, run)
        hits = self._holdout.hits(truth, rates, run)
        examples = Examples(
            loss=overconfidence * losses,
            score=hits,
            classes=self._classes,
            finished_loss=losses,
            finished_score=hits,
            guess_loss=np.full(len(losses), GUESS_LOSS),
        )
        metrics = replace(
            metrics,
            holdout_loss=overconfidence * losses.mean(),
            holdout_score=hits.mean(),
            finished_holdout_loss=losses.mean(),
            finished_holdout_score=hits.mean(),
        )
        return replace(result, metrics=metrics, examples=examples)


def record_of(trial: Trial, number: int, result: TrialResult) -> Record:
    """The row that a made-up training would have written."""
    return Record(
        sweep="made up",
        number=number,
        phase=trial.phase,
        state=result.state,
        seed=trial.seed,
        values=trial.setting,
        role=trial.role,
        metrics=result.metrics,
        finish=result.finish,
    )
