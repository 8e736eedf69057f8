"""Signs that a sweep's answer deserves a second look, each with the command to run next."""

import math
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from dropsweep.analysis.confirmation import seed_noise
from dropsweep.core.columns import column_of
from dropsweep.core.winner import Decision
from dropsweep.storage.manifest import DataFacts, Manifest

EDGE = 0.02  # of a range's width
HIGHEST_RATE = 0.99
SMALL_GAP = 0.02
SMALL_ACCURACY_GAP = 0.025
DIVERGED_SHARE = 0.2
ABOVE_CHANCE = 0.02
# Training is too short if the test loss is still falling and the train loss has not yet pulled away from it.
STILL_FALLING = 0.01  # of the test loss, over the last fifth of the epochs
NOT_PULLED_AWAY = 0.1  # the gap as a share of the test loss


@dataclass(frozen=True)
class Check:
    name: str
    message: str
    command: str


def next_command(manifest: Manifest | None, *changes: str) -> str:
    """The sweep's own command with some overrides replaced."""
    replaced = {change.partition("=")[0] for change in changes} | {"hydra.sweeper.study_name"}
    arguments = manifest.command if manifest else ["-m"]
    kept = [argument for argument in arguments if argument.partition("=")[0].lstrip("+") not in replaced]
    return shlex.join(["dropsweep", *kept, *changes])


def run_checks(decision: Decision, history: pd.DataFrame, manifest: Manifest | None) -> list[Check]:
    found = _problems(decision, history, manifest)
    return [Check(name, message, next_command(manifest, *changes)) for name, message, *changes in found]


def _facts(decision: Decision, manifest: Manifest | None) -> DataFacts | None:
    wanted = {key: str(value) for key, value in decision.condition.items()}
    entries = manifest.data if manifest else []
    return next((facts for facts in entries if facts.condition == wanted), entries[0] if entries else None)


def _problems(decision: Decision, history: pd.DataFrame, manifest: Manifest | None) -> Iterator[tuple[str, ...]]:
    rows, reference, facts = decision.rows, decision.reference, _facts(decision, manifest)
    lr = manifest.identity.get("optimizer.lr", [None])[0] if manifest else None
    lower_lr = f"optimizer.lr={lr / 10:g}" if isinstance(lr, float) else "optimizer.lr=0.001"
    if (diverged := (rows["state"] == "diverged").sum()) >= DIVERGED_SHARE * len(rows):
        yield "diverged", f"{diverged} of {len(rows)} trials diverged. Try a lower learning rate.", lower_lr
    if reference is None:
        return
    if facts and facts.chance_score is not None and reference["test_score"] <= facts.chance_score + ABOVE_CHANCE:
        message = (
            f"The reference learned nothing: it scores {reference['test_acc']:.1%}, and naming the commonest class "
            f"scores {facts.chance_score:.1%}. Look at the data, or try another learning rate."
        )
        yield "learned_nothing", message, lower_lr
        return

    yield from _edges(decision, manifest)
    curves = history[history["trial"].isin(decision.rows_of(reference, "reference")["trial"])]
    losses = curves.groupby("epoch")["test_loss"].mean()
    epochs = len(losses)
    falling = epochs == 1 or (
        epochs and losses.iloc[-1] < (1 - STILL_FALLING) * losses.iloc[-1 - math.ceil(epochs / 5)]
    )
    if falling and reference["gap"] < NOT_PULLED_AWAY * reference["test_loss"]:
        message = f"Training looks too short: the reference's test loss had not settled after {epochs} epoch(s)."
        yield "too_short", message, f"epochs={max(10, 3 * epochs)}"
    elif reference["gap"] < SMALL_GAP or reference["train_score"] - reference["test_score"] < SMALL_ACCURACY_GAP:
        message = (
            f"The model hardly overfits ({reference['train_acc']:.1%} on training data, {reference['test_acc']:.1%} "
            "on test data without dropout), so dropout has little to fix. It would matter more in longer training."
        )
        yield "hardly_overfits", message, f"epochs={3 * int(rows['epochs_run'].max())}"

    noise = seed_noise(decision, "test_score")[0] / math.sqrt(
        decision.points["seeds"].max() if len(decision.points) else 1
    )
    if noise > decision.tolerance / 2:
        message = (
            f"Seeds alone move accuracy by {100 * noise:.1f} points (sd), against a tolerance of "
            f"{100 * decision.tolerance:.1f}, so luck decides who clears the floor. Average over more seeds."
        )
        yield ("seed_noise", message, f"seed=range(0,{3 * rows[rows['phase'] == 'search']['seed'].nunique() or 3})")


def _edges(decision: Decision, manifest: Manifest | None) -> Iterator[tuple[str, ...]]:
    if decision.winner is None or manifest is None:
        return
    for key, (low, high) in manifest.ranges.items():
        column = column_of(key)
        if column in decision.sites and any(manifest.identity.get("sweep.pairs", [])):
            continue  # listed pairs are no range, and a range cannot be added to them
        value = decision.winner[column]
        scale = math.log if low > 0 and high / low >= 20 else float
        position = (scale(value) - scale(low)) / (scale(high) - scale(low))
        if position >= 1 - EDGE:
            bounded = column in decision.sites or (high < 1 and column != "optimizer.lr")
            wider = (low, min(HIGHEST_RATE, 2 * high) if bounded else 3 * high)
        elif position <= EDGE:
            wider = (0 if column in decision.sites else max(1, low // 3) if isinstance(low, int) else low / 3, high)
        else:
            continue
        if wider[0] < low or wider[1] > high:
            is_grid = manifest.identity.get("sweep.name") == ["grid"]
            message = f"The winner's {column}, {value:g}, is at the edge of the range searched. Widen it."
            values = sorted({*wider, *decision.points[column]})
            sweep = ",".join(f"{value:g}" for value in values) if is_grid else f"interval({wider[0]:g},{wider[1]:g})"
            yield "edge", message, f"{key}={sweep}"
