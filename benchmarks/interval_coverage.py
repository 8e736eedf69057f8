"""Do the verdict's 95% intervals cover the change on new data, for real networks?

Trains small networks with and without dropout on many seeds and scores them on a large pool, whose
mean change is the truth. Then draws holdouts and seeds from the pool, as sweeps would.

    python benchmarks/interval_coverage.py [CASE ...] [--draws N]
"""

import argparse
import gzip
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import sklearn
import torch
from sklearn import datasets
from torch.nn import functional

from dropsweep.core.scores import ACCURACY, AUC, BALANCED_ACCURACY, R2, Score
from dropsweep.core.trial import Role
from dropsweep.verdict.intervals import Change, Runs, loss_change, score_change
from dropsweep.verdict.paired_runs import Aspect

FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist
N_EXAMPLES = 60_000
POOL_SIZE = 50_000
POOL_SEEDS = 20
CONFIRM_SEEDS = 3  # the first look's, and so the hardest case
HOLDOUT_SIZES = (90, 500, 5000)
LEARNING_RATE = 3e-3
BATCH_SIZE = 100
# The rates at each of three sites. Here the candidates' roles are only three names.
RATES = {
    Role.REFERENCE: (0, 0, 0),
    Role.WINNER: (0, 0.7, 0.6),
    Role.BEST_LOSS: (0.2, 0.3, 0.3),
    Role.CURRENT: (0, 0.1, 0.1),
}
CANDIDATES = [role for role in RATES if role != Role.REFERENCE]

Data = tuple[np.ndarray, np.ndarray]  # features and targets
Sweep = dict[Role, dict[Aspect, Change]]  # by candidate


def fashion(positive: int | None = None) -> Data:
    """At half the resolution. With `positive`, that class against the other nine."""
    pixels = read_idx("train-images-idx3-ubyte.gz", header_size=16)
    labels = read_idx("train-labels-idx1-ubyte.gz", header_size=8)
    halved = pixels.reshape(-1, 14, 2, 14, 2).mean(axis=(2, 4))
    if positive is not None:
        labels = labels == positive
    return halved.reshape(-1, 14 * 14), labels.astype(np.int64)


def read_idx(name: str, header_size: int) -> np.ndarray:
    content = gzip.decompress((FASHION / name).read_bytes())
    return np.frombuffer(content, np.uint8, offset=header_size)


def table(weights: list[float], seed: int, noise: float) -> Data:
    return datasets.make_classification(
        n_samples=N_EXAMPLES,
        n_features=30,
        n_informative=8,
        n_classes=len(weights),
        weights=weights,
        flip_y=noise,
        random_state=seed,
    )


def regression() -> Data:
    return datasets.make_friedman1(n_samples=N_EXAMPLES, n_features=20, noise=2, random_state=0)


@dataclass(frozen=True)
class Case:
    data: Callable[[], Data]
    score: Score
    train_size: int
    epochs: int


CASES = {
    "images": Case(fashion, ACCURACY, train_size=1000, epochs=50),
    "images-10%": Case(partial(fashion, positive=6), AUC, train_size=1000, epochs=30),
    "table": Case(
        partial(table, [0.5, 0.5], seed=0, noise=0.1), ACCURACY, train_size=600, epochs=50
    ),
    "table-5%": Case(
        partial(table, [0.95, 0.05], seed=1, noise=0.01), AUC, train_size=1500, epochs=25
    ),
    "regression": Case(regression, R2, train_size=400, epochs=80),
    # The method was settled on the cases above, before these were first run.
    "images-short": Case(fashion, ACCURACY, train_size=3000, epochs=6),
    "coats-10%": Case(partial(fashion, positive=4), AUC, train_size=600, epochs=40),
    "three-uneven": Case(
        partial(table, [0.75, 0.17, 0.08], seed=2, noise=0.03),
        BALANCED_ACCURACY,
        train_size=1000,
        epochs=30,
    ),
    "table-8%": Case(
        partial(table, [0.92, 0.08], seed=3, noise=0.0), AUC, train_size=800, epochs=20
    ),
}


@dataclass(frozen=True)
class Trained:
    """One setting's results, by seed and then by the pool's example."""

    outputs: np.ndarray
    losses: np.ndarray
    train_losses: np.ndarray  # by seed alone


@dataclass(frozen=True)
class Pool:
    score: Score
    targets: np.ndarray
    settings: dict[Role, Trained]


def losses_of(outputs: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    y = y.expand(outputs.shape[:2])
    if y.is_floating_point():
        return (outputs[..., 0] - y) ** 2
    return functional.cross_entropy(outputs.transpose(1, 2), y, reduction="none")


class Networks:
    """One for each of the pool's seeds, computed side by side."""

    def __init__(self, widths: list[int], rates: tuple[float, ...], generator: torch.Generator):
        self.rates = rates
        self.weights = []
        self.biases = []
        for n_in, n_out in pairwise(widths):
            weight = torch.randn(POOL_SEEDS, n_in, n_out, generator=generator) / n_in**0.5
            self.weights.append(weight.requires_grad_())
            self.biases.append(torch.zeros(POOL_SEEDS, 1, n_out, requires_grad=True))

    def __call__(self, values: torch.Tensor, training: bool) -> torch.Tensor:
        for depth, rate in enumerate(self.rates):
            if depth > 0:
                values = values.relu()
            values = functional.dropout(values, rate, training)
            values = values @ self.weights[depth] + self.biases[depth]
        return values


def train(x: torch.Tensor, y: torch.Tensor, rates: tuple[float, ...], case: Case) -> torch.Tensor:
    """Every seed's outputs on every example. All rates share their first weights and batches."""
    generator = torch.Generator().manual_seed(0)
    n_outputs = 1 if y.is_floating_point() else int(y.max()) + 1
    networks = Networks([x.shape[1], 64, 64, n_outputs], rates, generator)
    optimizer = torch.optim.Adam([*networks.weights, *networks.biases], LEARNING_RATE)

    for epoch in range(case.epochs):
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - epoch / case.epochs)
        orders = torch.rand(POOL_SEEDS, case.train_size, generator=generator).argsort()
        for batch in orders.split(BATCH_SIZE, dim=1):
            optimizer.zero_grad()
            losses = losses_of(networks(x[batch], training=True), y[batch])
            losses.mean(dim=1).sum().backward()
            optimizer.step()
    with torch.no_grad():
        return torch.cat([networks(part, training=False) for part in x.split(1000)], dim=1)


def make_pool(case: Case) -> Pool:
    """The first examples are trained on, and those after them are the pool."""
    torch.manual_seed(0)
    n_train = case.train_size
    features, targets = case.data()
    features = features[: n_train + POOL_SIZE]
    targets = targets[: n_train + POOL_SIZE]
    if case.score.for_regression:
        targets = ((targets - targets.mean()) / targets.std()).astype(np.float32)
    standardised = (features - features.mean(axis=0)) / features.std()
    x = torch.tensor(standardised, dtype=torch.float32)
    y = torch.tensor(targets)

    settings = {}
    for role, rates in RATES.items():
        outputs = train(x, y, rates, case)
        losses = losses_of(outputs, y).numpy()
        settings[role] = Trained(
            outputs=outputs.numpy()[:, n_train:],
            losses=losses[:, n_train:],
            train_losses=losses[:, :n_train].mean(axis=1),
        )
    return Pool(case.score, targets[n_train:], settings)


def draw(pool: Pool, size: int, random: np.random.Generator) -> Sweep:
    """One sweep's confirmation, on a holdout of this size."""
    seeds = random.integers(POOL_SEEDS, size=CONFIRM_SEEDS)
    examples = random.integers(len(pool.targets), size=size)
    is_cross_entropy = not pool.score.for_regression
    reference = runs_of(pool, Role.REFERENCE, seeds, examples)

    sweep = {}
    for role in CANDIDATES:
        candidate = runs_of(pool, role, seeds, examples)
        sweep[role] = changes_between(reference, candidate, is_cross_entropy)
    return sweep


def runs_of(pool: Pool, role: Role, seeds: np.ndarray, examples: np.ndarray) -> dict[Aspect, Runs]:
    trained = pool.settings[role]
    drawn = np.ix_(seeds, examples)
    targets = pool.targets[examples]
    losses = trained.losses[drawn].astype(np.float64)
    scores = np.array([pool.score.by_example(run, targets) for run in trained.outputs[drawn]])
    mean_losses = losses.mean(axis=1)
    return {
        Aspect.GAP: Runs(mean_losses - trained.train_losses[seeds], losses),
        Aspect.LOSS: Runs(mean_losses, losses),
        Aspect.SCORE: Runs(scores.mean(axis=1), scores),
    }


def changes_between(
    reference: dict[Aspect, Runs], candidate: dict[Aspect, Runs], cross_entropy: bool
) -> dict[Aspect, Change]:
    changes = {}
    for aspect in (Aspect.GAP, Aspect.LOSS):
        changes[aspect] = loss_change(reference[aspect], candidate[aspect], None, cross_entropy)
    # AUC has no value on a holdout without a positive.
    if np.isfinite(reference[Aspect.SCORE].by_seed).all():
        changes[Aspect.SCORE] = score_change(reference[Aspect.SCORE], candidate[Aspect.SCORE], None)
    return changes


def true_changes(pool: Pool) -> dict[Role, dict[Aspect, float]]:
    reference = true_levels(pool, Role.REFERENCE)
    truths = {}
    for role in CANDIDATES:
        levels = true_levels(pool, role)
        truths[role] = {aspect: levels[aspect] - reference[aspect] for aspect in Aspect}
    return truths


def true_levels(pool: Pool, role: Role) -> dict[Aspect, float]:
    trained = pool.settings[role]
    loss = trained.losses.mean(dtype=np.float64)
    scores = [pool.score.measure(run, pool.targets) for run in trained.outputs]
    return {
        Aspect.GAP: loss - trained.train_losses.mean(),
        Aspect.LOSS: loss,
        Aspect.SCORE: np.mean(scores),
    }


class Coverage(NamedTuple):
    share: float  # of the intervals that hold the truth
    width: float  # their mean, over that of the central 95% of the errors that were really made


def coverage_of(changes: list[Change], truth: float) -> Coverage:
    low, high = np.array([change.interval() for change in changes]).T
    estimates = [change.mean for change in changes]
    needed_width = np.ptp(np.quantile(estimates, [0.025, 0.975]))
    is_covered = (low <= truth) & (truth <= high)
    return Coverage(share=is_covered.mean(), width=np.mean(high - low) / needed_width)


def coverage_cell(
    sweeps: list[Sweep], aspect: Aspect, truths: dict[Role, dict[Aspect, float]]
) -> str:
    coverages = []
    for role in CANDIDATES:
        changes = [sweep[role][aspect] for sweep in sweeps if aspect in sweep[role]]
        coverages.append(coverage_of(changes, truths[role][aspect]))
    shares = [coverage.share for coverage in coverages]
    widths = [coverage.width for coverage in coverages]
    return f"{np.mean(shares):.1%} ({min(shares):.1%}), {np.mean(widths):.2f}"


def print_rows(name: str, pool: Pool, draws: int) -> None:
    random = np.random.default_rng(1)
    truths = true_changes(pool)
    for size in HOLDOUT_SIZES:
        sweeps = [draw(pool, size, random) for _ in range(draws)]
        cells = [name, pool.score.name, str(size)]
        cells += [coverage_cell(sweeps, aspect, truths) for aspect in Aspect]
        print_row(cells)


def print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = ", ".join(CASES).replace("%", "%%")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=names)
    parser.add_argument("--draws", type=int, default=400)
    options = parser.parse_args()
    sklearn.set_config(skip_parameter_validation=True)

    print(
        "Coverage over the three candidates (that of the worst), "
        "then width over the width needed.\n"
    )
    header = ["case", "score", "holdout", *Aspect]
    print_row(header)
    print("|---" * len(header) + "|")
    for name in options.cases or CASES:
        print_rows(name, make_pool(CASES[name]), options.draws)


if __name__ == "__main__":
    main()
