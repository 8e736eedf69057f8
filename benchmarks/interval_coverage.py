"""Do the verdict's 95% intervals cover the change on new data, and does it recommend only what is real?

Trains small networks with and without dropout on many seeds and scores them on a large pool, whose mean change is
the truth. Then draws holdouts and seeds from the pool, as sweeps would.

    python benchmarks/interval_coverage.py [CASE ...] [--draws N]
"""

import argparse
import gzip
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
import torch
from sklearn import datasets
from torch.nn import functional

from dropsweep.core.scores import SCORES
from dropsweep.core.trial import Phase, Role, State
from dropsweep.core.winner import METRICS, decide
from dropsweep.verdict.confirmation import Comparison, Measure
from dropsweep.verdict.intervals import Change, Runs, loss_change, score_change
from dropsweep.verdict.recommendation import recommend

FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist
POOL, POOL_SEEDS, SEEDS = 50_000, 20, 5
HOLDOUTS = (90, 500, 5000)
RATES = [
    (0, 0, 0),
    (0, 0.7, 0.6),
    (0.2, 0.3, 0.3),
    (0, 0.1, 0.1),
]  # the reference, then three candidates
CANDIDATES = (Role.WINNER, Role.BEST_LOSS, Role.EARLY_STOP)  # to the rule, only three names
PLANTED = 0.2  # of the reference's loss

Data = tuple[np.ndarray, np.ndarray]


def fashion(positive: int | None = None) -> Data:
    """At half the resolution; with `positive`, that class against the other nine."""
    pixels, labels = (
        np.frombuffer(
            gzip.decompress((FASHION / f"train-{name}-ubyte.gz").read_bytes()),
            np.uint8,
            offset=offset,
        )
        for name, offset in (("images-idx3", 16), ("labels-idx1", 8))
    )
    x = pixels.reshape(-1, 14, 2, 14, 2).mean((2, 4)).reshape(-1, 196)
    return x, (labels if positive is None else labels == positive).astype(np.int64)


def table(weights: list[float], seed: int, noise: float) -> Data:
    return datasets.make_classification(
        60_000,
        30,
        n_informative=8,
        n_classes=len(weights),
        weights=weights,
        flip_y=noise,
        random_state=seed,
    )


@dataclass(frozen=True)
class Case:
    data: Callable[[], Data]
    score: str
    train_size: int
    epochs: int


CASES = {
    "images": Case(fashion, "accuracy", 1000, 50),
    "images-10%": Case(lambda: fashion(6), "auc", 1000, 30),
    "table": Case(lambda: table([0.5, 0.5], 0, 0.1), "accuracy", 600, 50),
    "table-5%": Case(lambda: table([0.95, 0.05], 1, 0.01), "auc", 1500, 25),
    "regression": Case(
        lambda: datasets.make_friedman1(60_000, 20, noise=2, random_state=0), "r2", 400, 80
    ),
    # The method was settled on the cases above, before these were first run.
    "images-short": Case(fashion, "accuracy", 3000, 6),
    "coats-10%": Case(lambda: fashion(4), "auc", 600, 40),
    "three-uneven": Case(lambda: table([0.75, 0.17, 0.08], 2, 0.03), "balanced_accuracy", 1000, 30),
    "table-8%": Case(lambda: table([0.92, 0.08], 3, 0.0), "auc", 800, 20),
}


@dataclass(frozen=True)
class Pool:
    """Arrays by setting, seed and, where they have one, example."""

    score: str
    targets: np.ndarray
    outputs: np.ndarray
    losses: np.ndarray
    train_losses: np.ndarray


def losses_of(outputs: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    y = y.expand(outputs.shape[:2])
    if y.is_floating_point():
        return (outputs[..., 0] - y) ** 2
    return functional.cross_entropy(outputs.transpose(1, 2), y, reduction="none")


def train(x: torch.Tensor, y: torch.Tensor, rates: tuple[float, ...], case: Case) -> torch.Tensor:
    """Every seed's outputs on every example. The seeds train side by side, from weights that all rates share."""
    shared = torch.Generator().manual_seed(0)
    widths = [x.shape[1], 64, 64, 1 if y.is_floating_point() else int(y.max()) + 1]
    weights = [
        torch.randn(POOL_SEEDS, a, b, generator=shared).div(a**0.5).requires_grad_()
        for a, b in pairwise(widths)
    ]
    biases = [torch.zeros(POOL_SEEDS, 1, width, requires_grad=True) for width in widths[1:]]

    def forward(values: torch.Tensor, training: bool) -> torch.Tensor:
        for depth, (weight, bias, rate) in enumerate(zip(weights, biases, rates, strict=True)):
            values = (
                functional.dropout(values.relu() if depth else values, rate, training) @ weight
                + bias
            )
        return values

    optimizer = torch.optim.Adam([*weights, *biases], 3e-3)
    for epoch in range(case.epochs):
        optimizer.param_groups[0]["lr"] = 3e-3 * (1 - epoch / case.epochs)
        for batch in (
            torch.rand(POOL_SEEDS, case.train_size, generator=shared).argsort().split(100, 1)
        ):
            optimizer.zero_grad()
            losses_of(forward(x[batch], True), y[batch]).mean(1).sum().backward()
            optimizer.step()
    with torch.no_grad():
        return torch.cat([forward(part, False) for part in x.split(1000)], 1)


def make_pool(case: Case) -> Pool:
    torch.manual_seed(0)
    features, targets = (array[: case.train_size + POOL] for array in case.data())
    if SCORES[case.score].for_regression:
        targets = ((targets - targets.mean()) / targets.std()).astype(np.float32)
    x, y = (
        torch.tensor((features - features.mean(0)) / features.std(), dtype=torch.float32),
        torch.tensor(targets),
    )
    outputs = [train(x, y, rates, case) for rates in RATES]
    losses, cut = np.stack([losses_of(each, y) for each in outputs]), case.train_size
    return Pool(
        case.score,
        targets[cut:],
        np.stack(outputs)[:, :, cut:],
        losses[..., cut:],
        losses[..., :cut].mean(2),
    )


def draw(pool: Pool, size: int, random: np.random.Generator) -> list[Comparison]:
    """One sweep's confirmation."""
    seeds, examples = (
        random.integers(POOL_SEEDS, size=(SEEDS, 1)),
        random.integers(len(pool.targets), size=size),
    )
    score, targets = SCORES[pool.score], pool.targets[examples]
    losses = pool.losses[:, seeds, examples].astype(np.float64)
    scores = np.array(
        [
            [score.by_example(run, targets) for run in runs]
            for runs in pool.outputs[:, seeds, examples]
        ]
    )
    classes, train_losses = (
        None if score.for_regression else targets,
        pool.train_losses[:, seeds[:, 0]],
    )
    comparisons = []
    for number, role in enumerate(CANDIDATES, 1):
        pair, changes = (0, number), {}
        for measure, less in ((Measure.GAP, train_losses), (Measure.LOSS, 0 * train_losses)):
            runs = (Runs(losses[side].mean(1) - less[side], losses[side]) for side in pair)
            changes[measure] = loss_change(*runs, None, cross_entropy=classes is not None)
        if np.isfinite(scores).all():  # AUC has no value on a holdout without a positive
            changes[Measure.SCORE] = score_change(
                *(Runs(scores[side].mean(1), scores[side]) for side in pair), None
            )
        comparisons.append(Comparison((role,), changes, set(Measure), classes, 0, False))
    return comparisons


def true_changes(pool: Pool) -> dict[Measure, np.ndarray]:
    losses = pool.losses.mean((1, 2), dtype=np.float64)
    scores = np.array(
        [
            np.mean([SCORES[pool.score].measure(run, pool.targets) for run in runs])
            for runs in pool.outputs
        ]
    )
    levels = {
        Measure.GAP: losses - pool.train_losses.mean(1),
        Measure.LOSS: losses,
        Measure.SCORE: scores,
    }
    return {measure: level[1:] - level[0] for measure, level in levels.items()}


def coverage_and_width(changes: list[Change], truth: float) -> tuple[float, float]:
    """The width is the mean, over that of the central 95% of the errors that the estimates really made."""
    low, high = np.array([change.interval() for change in changes]).T
    needed = np.ptp(np.quantile([change.mean for change in changes], [0.025, 0.975]))
    return np.mean((low <= truth) & (truth <= high)), np.mean(high - low) / needed


def recommended(sweeps: list[list[Comparison]], shifts: np.ndarray) -> float:
    """The share of sweeps that recommend a change once each candidate's loss is shifted. No score holds one back."""
    rows = pd.DataFrame(
        {"phase": [Phase.REFERENCE, Phase.SEARCH], "dropout1": [0, 0.5], "trial": [0, 1]}
    )
    (decision,) = decide(
        rows.assign(
            sweep="", state=State.COMPLETE, seed=0, role=None, **dict.fromkeys(METRICS, 1.0)
        )
    )

    def shifted(comparison: Comparison, shift: float) -> Comparison:
        change = comparison.changes[Measure.LOSS]
        return replace(
            comparison, changes={Measure.LOSS: replace(change, candidate=change.candidate + shift)}
        )

    return np.mean(
        [
            recommend(decision, list(map(shifted, sweep, shifts))).name in CANDIDATES
            for sweep in sweeps
        ]
    )


def measure_pool(name: str, pool: Pool, draws: int) -> None:
    truths, random = true_changes(pool), np.random.default_rng(1)
    for size in HOLDOUTS:
        sweeps, cells = [draw(pool, size, random) for _ in range(draws)], []
        for measure, truth in truths.items():
            by_candidate = (
                [each.changes[measure] for each in same if measure in each.changes]
                for same in zip(*sweeps, strict=True)
            )
            covered, width = np.array(list(map(coverage_and_width, by_candidate, truth))).T
            cells.append(f"{covered.mean():.1%} ({covered.min():.1%}), {width.mean():.2f}")
        planted = np.array([0, -PLANTED * pool.losses[0].mean(), 0])
        rates = [
            f"{recommended(sweeps, effect - truths[Measure.LOSS]):.1%}" for effect in (0, planted)
        ]
        print("|", " | ".join([name, pool.score, str(size), *cells, *rates]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help=", ".join(CASES).replace("%", "%%")
    )
    parser.add_argument("--draws", type=int, default=400)
    options = parser.parse_args()
    sklearn.set_config(skip_parameter_validation=True)
    print(
        "Coverage over the three candidates (that of the worst), then width over the width needed.\n"
    )
    print(
        f"| case | score | holdout | gap | loss | score | recommends, no effect | one gain of {PLANTED:.0%} |"
    )
    print("|---" * 8 + "|")
    for name in options.cases or CASES:
        measure_pool(name, make_pool(CASES[name]), options.draws)


if __name__ == "__main__":
    main()
