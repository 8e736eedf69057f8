"""Signs that a sweep's answer deserves a second look, each with the command to run next."""

import math
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from dropsweep.core.columns import column_of
from dropsweep.core.trial import Phase, State
from dropsweep.core.winner import Decision
from dropsweep.report.units import unit_of
from dropsweep.storage.manifest import Manifest
from dropsweep.verdict.confirmation import Measure
from dropsweep.verdict.noise import seed_noise
from dropsweep.verdict.settings import condition_number
from dropsweep.verdict.surface import WIDE

EDGE = 0.02  # of a range's width
HIGHEST_RATE = 0.99
SMALL_GAP = 0.02
SMALL_SCORE_GAP = 0.025
OVERFITTED = 0.33  # the gap as a share of the test loss
DIVERGED_SHARE = 0.2
ABOVE_CHANCE = 0.02
FITTED = 0.1  # a train score this far above chance
# Training is too short if the test loss is still falling and the train loss has not yet pulled away from it.
STILL_FALLING = 0.01  # of the test loss, over the last fifth of the epochs
NOT_PULLED_AWAY = 0.1  # the gap as a share of the test loss


@dataclass(frozen=True)
class Check:
    name: str
    message: str
    command: str  # empty if no key of ours would help


def next_command(manifest: Manifest | None, *changes: str) -> str:
    """The sweep's own command with some overrides replaced."""
    replaced = {change.partition("=")[0] for change in changes} | {"hydra.sweeper.study_name"}
    arguments = manifest.command if manifest else ["-m"]
    kept = [
        argument for argument in arguments if argument.partition("=")[0].lstrip("+") not in replaced
    ]
    return shlex.join(["dropsweep", *kept, *changes])


def run_checks(decision: Decision, history: pd.DataFrame, manifest: Manifest | None) -> list[Check]:
    found = _problems(decision, history, manifest)
    return [
        Check(name, text, next_command(manifest, *changes) if changes else "")
        for name, text, *changes in found
    ]


def _stored(manifest: Manifest | None, key: str) -> Any:
    return next(iter(manifest.identity.get(key, ())), None) if manifest else None


def _problems(
    decision: Decision, history: pd.DataFrame, manifest: Manifest | None
) -> Iterator[tuple[str, ...]]:
    rows, reference, score = decision.rows, decision.reference, unit_of(decision, Measure.SCORE)
    # A training function has neither of the keys that we would advise changing.
    lr, built_in = _stored(manifest, "optimizer.lr"), decision.score is not None
    lower_lr = [f"optimizer.lr={lr / 10 if isinstance(lr, float) else 0.001:g}"] * built_in
    if (diverged := (rows["state"] == State.DIVERGED).sum()) >= DIVERGED_SHARE * len(rows):
        yield (
            "diverged",
            f"{diverged} of {len(rows)} trials diverged. Try a lower learning rate.",
            *lower_lr,
        )
    if reference is None:
        return
    chance = (
        manifest.data[condition_number(decision, manifest)].chance_score
        if manifest and manifest.data
        else None
    )
    if chance is not None and _learned_nothing(decision, reference, chance):
        message = (
            f"The reference learned nothing: its {score.label} is {score.level(reference['test_score'])}, and giving "
            f"every example the same answer scores {score.level(chance)}. Look at the data, or try another learning "
            "rate."
        )
        yield "learned_nothing", message, *lower_lr
        return

    yield from _edges(decision, manifest)
    curves = history[history["trial"].isin(decision.rows_of(reference, Phase.REFERENCE)["trial"])]
    losses = curves.groupby("epoch")["test_loss"].mean().dropna()
    if (
        _is_falling(losses, built_in)
        and reference["gap"] < NOT_PULLED_AWAY * reference["test_loss"]
    ):
        longer = [f"epochs={max(10, 3 * len(losses))}"] * built_in
        end = f"{'epoch' if built_in else 'step'} {losses.index[-1]}"
        yield (
            "too_short",
            f"Training looks too short: the reference's test loss had not settled by {end}.",
            *longer,
        )
    elif _hardly_overfits(decision, reference):
        message = (
            f"The model hardly overfits (without dropout, a loss of {reference['train_loss']:.3f} on training data and "
            f"{reference['test_loss']:.3f} on test data), so dropout has little to fix. It would matter more in "
            "longer training."
        )
        yield "hardly_overfits", message, *[f"epochs={3 * rows['epochs_run'].max()}"] * built_in

    seeds = decision.points["seeds"].max() if len(decision.points) else 1
    noise = seed_noise(decision, "test_score")[0] / math.sqrt(seeds)
    if decision.objective.has_floor and noise > decision.tolerance / 2:
        message = (
            f"Seeds alone move {score.label} by {score.amount(noise)} (sd), against a tolerance of "
            f"{score.amount(decision.tolerance)}, so luck decides who clears the floor. Average over more seeds."
        )
        yield "seed_noise", message, f"seed=range(0,{3 * seeds})"


def _learned_nothing(decision: Decision, reference: pd.Series, chance: float) -> bool:
    """A reference that fits its training data, and that dropout rescues, has overfitted instead."""
    useful = chance + ABOVE_CHANCE
    rescued = (
        reference["train_score"] > chance + FITTED and decision.points["test_score"].max() > useful
    )
    return reference["test_score"] <= useful and not rescued


def _is_falling(losses: pd.Series, by_epoch: bool) -> bool:
    if len(losses) < 2:
        return by_epoch and len(losses) == 1
    return losses.iloc[-1] < (1 - STILL_FALLING) * losses.iloc[-1 - math.ceil(len(losses) / 5)]


def _hardly_overfits(decision: Decision, reference: pd.Series) -> bool:
    """Near a perfect score both differences are small, however much of the test loss is overfitting."""
    if not reference["gap"] < OVERFITTED * abs(reference["test_loss"]):
        return False
    small_gap = (
        SMALL_GAP if decision.score else SMALL_GAP * abs(reference["test_loss"])
    )  # a function's has any scale
    return (
        reference["gap"] < small_gap
        or reference["train_score"] - reference["test_score"] < SMALL_SCORE_GAP
    )


def _edges(decision: Decision, manifest: Manifest | None) -> Iterator[tuple[str, ...]]:
    if decision.winner is None or manifest is None:
        return
    for key, (low, high) in manifest.ranges.items():
        column = column_of(key)
        if column in decision.sites and _stored(manifest, "sweep.pairs"):
            continue  # listed pairs are no range, and a range cannot be added to them
        if column not in decision.settings or low == high:
            continue
        value = decision.winner[column]
        scale = math.log if low > 0 and high / low >= WIDE else float
        position = (scale(value) - scale(low)) / (scale(high) - scale(low))
        if position >= 1 - EDGE:
            bounded = column in decision.sites or (high < 1 and not column.endswith("lr"))
            wider = (low, min(HIGHEST_RATE, 2 * high) if bounded else 3 * high)
        elif position <= EDGE:
            wider = (
                0
                if column in decision.sites
                else max(1, low // 3)
                if isinstance(low, int)
                else low / 3,
                high,
            )
        else:
            continue
        if wider[0] < low or wider[1] > high:
            is_grid = _stored(manifest, "sweep.name") == "grid"
            message = (
                f"The winner's {column}, {value:g}, is at the edge of the range searched. Widen it."
            )
            values = sorted({*wider, *decision.points[column]})
            sweep = (
                ",".join(f"{value:g}" for value in values)
                if is_grid
                else f"interval({wider[0]:g},{wider[1]:g})"
            )
            yield "edge", message, f"{key}={sweep}"
