"""Tables of real runs at scattered rates, and smooth surfaces through them, for replays."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import qmc
from sklearn import datasets

import dropsweep
from dropsweep.core.measures import (
    FINISHED_TEST_LOSS,
    GAP,
    TEST_LOSS,
    TEST_SCORE,
    Metrics,
)
from dropsweep.core.rule import WinnerRule
from dropsweep.storage.folder import Folder

HOME = Path("outputs/benchmarks/tables")
TOP = 0.9  # the highest rate
MEASURES = [GAP, TEST_LOSS, TEST_SCORE, FINISHED_TEST_LOSS]
SCORE_COLUMN = MEASURES.index(TEST_SCORE)
ALIKE = 20  # runs with the nearest scores, whose noise a replayed trial may take
SAMPLE = ["experiment=quickstart"]
DEEP = [*SAMPLE, "model.hidden=[200,100,50]", "data.train_size=2000"]
CSV = ["data=csv", "data.target=y"]
NARROW = "model.hidden=[64,64]"
ONE_SPLIT = "data.folds=0"


class Design(NamedTuple):
    overrides: list[str]
    site_numbers: list[int]
    n_points: int


TABLES = {
    "quickstart": Design(SAMPLE, [1, 2], 64),
    "regression": Design([*CSV, f"data.path={HOME}/regression.csv"], [1, 2], 64),
    "three_sites": Design([*SAMPLE, "epochs=40", "seed=3"], [0, 1, 2], 96),
    "adam": Design([*SAMPLE, "optimizer=adam", "epochs=30", "seed=1"], [1, 2], 56),
    "fashion_mnist": Design(["data.holdout=0"], [1, 2], 44),
    "four_sites": Design([*DEEP, "seed=4"], [0, 1, 2, 3], 128),
    "three_layers": Design([*DEEP, "seed=2"], [1, 2], 64),
    "uneven": Design([*CSV, f"data.path={HOME}/uneven.csv"], [0, 1, 2], 96),
}


def _small_table(name, epochs):
    return [*CSV, f"data.path={HOME}/{name}.csv", NARROW, f"epochs={epochs}"]


# These train in a minute each. The rule for stopping a search was chosen on the first four.
STOP_TUNED_ON = {
    "short": Design([*SAMPLE, "epochs=8", "model.hidden=[128,128]"], [1, 2], 48),
    "few_images": Design([*SAMPLE, NARROW, "data.train_size=1000", "seed=5"], [0, 1, 2], 72),
    "cancer": Design(_small_table("cancer", epochs=40), [1, 2], 48),
    "small_regression": Design([*_small_table("regression", epochs=40), ONE_SPLIT], [1, 2], 48),
}
# These were listed before any result was seen.
STOP_JUDGED_ON = {
    "small_adam": Design(
        [*SAMPLE, NARROW, "optimizer=adam", "data.train_size=2000", "epochs=30"], [1, 2], 48
    ),
    "diabetes": Design(_small_table("diabetes", epochs=60), [1, 2], 48),
    "digits": Design([*_small_table("digits", epochs=40), ONE_SPLIT], [1, 2], 48),
    "small_uneven": Design([*_small_table("uneven", epochs=25), ONE_SPLIT], [0, 1, 2], 72),
}
TABLES |= STOP_TUNED_ON | STOP_JUDGED_ON


def write_files():
    HOME.mkdir(parents=True, exist_ok=True)
    sources = {
        "regression": datasets.make_friedman1(2000, 20, noise=1.0, random_state=0),
        "uneven": datasets.make_classification(
            3000, 30, n_informative=10, weights=[0.88], flip_y=0.04, random_state=0
        ),
        "cancer": datasets.load_breast_cancer(return_X_y=True),
        "diabetes": datasets.load_diabetes(return_X_y=True),
        "digits": datasets.load_digits(return_X_y=True),
    }
    for name, (inputs, targets) in sources.items():
        table = pd.DataFrame(inputs.round(4)).add_prefix("x").assign(y=targets)
        table.to_csv(HOME / f"{name}.csv", index=False)


def train(name, more_overrides):
    design = TABLES[name]
    n_sites = len(design.site_numbers)
    # Rates add up, so with more sites the points lean to light ones, where the floor runs.
    shares = qmc.Halton(n_sites, seed=0).random(design.n_points) ** (n_sites / 2)
    shares = np.clip(1.1 * shares - 0.05, 0, 1)  # some on the edges
    pairs = str(np.round(TOP * shares, 3).tolist()).replace(" ", "")
    names = ",".join(f"dropout{number}" for number in design.site_numbers)
    grid = ["sweep=grid", f"sweep.sites=[{names}]", f"sweep.pairs={pairs}", "confirm.seeds=0"]
    dropsweep.run_sweep([*design.overrides, *grid, *more_overrides], HOME / name)


def _terms(rates, degree):
    """Every product of up to `degree` rates, for each row of rates."""
    stretched = -np.log(1 - 0.8 * np.atleast_2d(rates))
    factors = np.column_stack([np.ones(len(stretched)), stretched])
    products = list(combinations_with_replacement(range(factors.shape[1]), degree))
    return factors[:, products].prod(2)


@dataclass(frozen=True)
class Polynomial:
    degree: int
    coefficients: np.ndarray
    residuals: np.ndarray
    left_out_error: float


def _fit(rates, squashed, weights, degree):
    """By weighted least squares."""
    terms = _terms(rates, degree)
    weighted = weights * terms
    ridge = 1e-4 * np.eye(terms.shape[1])
    solver = np.linalg.solve(weighted.T @ weighted + ridge, terms.T) * weights.T**2
    freedom = 1 - np.einsum("ij,ji->i", terms, solver)[:, None]
    residuals = squashed - terms @ solver @ squashed
    left_out_error = np.log(np.abs(weights * residuals / freedom).mean(0)).sum()
    return Polynomial(degree, solver @ squashed, residuals / np.sqrt(freedom), left_out_error)


class Run(NamedTuple):
    metrics: Metrics
    scores: np.ndarray  # after each epoch


class Table:
    """The truth is a polynomial through the runs, and so of another kind than any sampler's model.

    A replayed trial is the truth plus the residuals of a run with a like score. So its noise is
    that of real runs.
    """

    def __init__(self, name):
        records = [record for record in Folder(HOME / name).records() if record.is_complete]
        records.sort(key=lambda record: record.number)
        self.site_keys = [f"model.dropout{number}" for number in TABLES[name].site_numbers]
        self.rule = WinnerRule.stated_in(records)
        self.rates = np.array([self.rates_of(record.setting) for record in records])
        self.curves = [_scores_of(record) for record in records]
        values = np.array([_values_of(record.metrics) for record in records])

        # A few collapsed models must not bend the surface near the floor.
        # So they are squashed, and count for less.
        best = max(records, key=lambda record: record.metrics.test_score).metrics
        gaps = [record.metrics.gap for record in records]
        self.centre = np.array(_values_of(best))
        loss_unit = 0.2 * best.test_loss
        self.unit = np.array([10 * np.ptp(gaps), loss_unit, 4 * self.rule.tolerance, loss_unit])
        squashed = np.arcsinh((values - self.centre) / self.unit)
        weights = 1 / (1 + squashed[:, [SCORE_COLUMN]] ** 2)

        fits = [_fit(self.rates, squashed, weights, degree) for degree in (2, 3, 4)]
        self.polynomial = min(fits, key=lambda fit: fit.left_out_error)
        self.true_scores = np.array([self.truth(rates).test_score for rates in self.rates])

    def rates_of(self, setting):
        return [float(setting[key]) for key in self.site_keys]

    def truth(self, rates, noise=0):
        (terms,) = _terms(rates, self.polynomial.degree)
        squashed = terms @ self.polynomial.coefficients + noise
        values = self.centre + self.unit * np.sinh(squashed)
        gap, test_loss, test_score, finished_loss = values.tolist()
        return Metrics(
            gap=gap,
            test_loss=test_loss,
            test_score=test_score,
            finished_test_loss=finished_loss,
            finished_test_score=test_score,
        )

    def train(self, rates, random):
        distances = np.abs(self.true_scores - self.truth(rates).test_score)
        alike = np.argsort(distances)[:ALIKE]
        noise = random.choice([-1, 1]) * self.polynomial.residuals[random.choice(alike)]
        metrics = self.truth(rates, noise)
        nearest_curve = self.curves[np.square(self.rates - rates).sum(1).argmin()]
        return Run(metrics, scores=nearest_curve - nearest_curve[-1] + metrics.test_score)


def _values_of(metrics):
    return [metrics[measure] for measure in MEASURES]


def _scores_of(record):
    return np.array([epoch.metrics.test_score for epoch in record.curve])
