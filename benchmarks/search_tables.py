"""Tables of real runs at scattered rates, and smooth surfaces through them on which a search can be replayed."""

from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import qmc
from sklearn import datasets

import dropsweep
from dropsweep.core.columns import column_of

HOME = Path("outputs/benchmarks/tables")
TOP = 0.9
MEASURES = ["gap", "test_loss", "test_score"]
ALIKE = 20
SAMPLE = ["experiment=quickstart"]
DEEP = [*SAMPLE, "model.hidden=[200,100,50]", "data.train_size=2000"]
CSV = ["data=csv", "data.target=y"]
# By name: the overrides, the sites and the number of points.
TABLES = {
    "quickstart": (SAMPLE, [1, 2], 64),
    "regression": ([*CSV, f"data.path={HOME}/regression.csv"], [1, 2], 64),
    "three_sites": ([*SAMPLE, "epochs=40", "seed=3"], [0, 1, 2], 96),
    "adam": ([*SAMPLE, "optimizer=adam", "epochs=30", "seed=1"], [1, 2], 56),
    "fashion_mnist": (["data.holdout=0"], [1, 2], 44),
    "four_sites": ([*DEEP, "seed=4"], [0, 1, 2, 3], 128),
    "three_layers": ([*DEEP, "seed=2"], [1, 2], 64),
    "uneven": ([*CSV, f"data.path={HOME}/uneven.csv"], [0, 1, 2], 96),
}


def write_files():
    HOME.mkdir(parents=True, exist_ok=True)
    made_up = {
        "regression": datasets.make_friedman1(2000, 20, noise=1.0, random_state=0),
        "uneven": datasets.make_classification(
            3000, 30, n_informative=10, weights=[0.88], flip_y=0.04, random_state=0
        ),
    }
    for name, (inputs, targets) in made_up.items():
        pd.DataFrame(inputs.round(4)).add_prefix("x").assign(y=targets).to_csv(
            HOME / f"{name}.csv", index=False
        )


def train(name, more):
    """Rates add up, so with more sites the points lean to the light ones, where the floor runs."""
    overrides, sites, count = TABLES[name]
    shares = qmc.Halton(len(sites), seed=0).random(count) ** (len(sites) / 2)
    shares = np.clip(1.1 * shares - 0.05, 0, 1)  # some on the edges
    pairs = str(np.round(TOP * shares, 3).tolist()).replace(" ", "")
    names = ",".join(f"dropout{site}" for site in sites)
    grid = ["sweep=grid", f"sweep.sites=[{names}]", f"sweep.pairs={pairs}", "confirm.seeds=0"]
    dropsweep.run_sweep([*overrides, *grid, *more], HOME / name)


def _terms(rates, degree):
    stretched = -np.log(1 - 0.8 * np.atleast_2d(rates))
    factors = np.column_stack([np.ones(len(stretched)), stretched])
    return factors[:, list(combinations_with_replacement(range(factors.shape[1]), degree))].prod(2)


class Table:
    """The truth is a polynomial through the runs, and so of another kind than any sampler's model.

    A replayed trial is the truth plus the residuals of a run with a like score, so its noise is that of real runs.
    """

    def __init__(self, name):
        results, history = dropsweep.load_results(HOME / name), dropsweep.load_history(HOME / name)
        self.sites = [f"model.dropout{site}" for site in TABLES[name][1]]
        rows = results[results["state"] == "complete"]
        self.rows, self.tolerance = rows.to_dict("records"), rows["objective.tolerance"].iloc[0]
        self.curves = [
            history.loc[history["trial"] == trial, "test_score"].to_numpy()
            for trial in rows["trial"]
        ]
        self.rates, values = (
            rows[list(map(column_of, self.sites))].to_numpy(),
            rows[MEASURES].to_numpy(float),
        )
        # A few collapsed models must not bend the surface near the floor: they are squashed, and count for less.
        self.centre = values[np.argmax(values[:, 2])]
        self.unit = np.array([10 * np.ptp(values[:, 0]), 0.2 * self.centre[1], 4 * self.tolerance])
        squashed = np.arcsinh((values - self.centre) / self.unit)
        weights = 1 / (1 + squashed[:, 2:] ** 2)
        fits = [self._fit(squashed, weights, degree) for degree in (2, 3, 4)]
        self.degree, self.coefficients, self.residuals, _ = min(fits, key=lambda fit: fit[-1])
        self.scores = np.array([self.truth(rates)[2] for rates in self.rates])

    def _fit(self, squashed, weights, degree):
        terms = _terms(self.rates, degree)
        solver = np.linalg.solve(
            (weights * terms).T @ (weights * terms) + 1e-4 * np.eye(terms.shape[1]), terms.T
        )
        solver *= weights.T**2
        free = 1 - np.einsum("ij,ji->i", terms, solver)[:, None]
        residuals = squashed - terms @ solver @ squashed
        left_out = np.log(np.abs(weights * residuals / free).mean(0)).sum()
        return degree, solver @ squashed, residuals / np.sqrt(free), left_out

    def truth(self, rates, noise=0):
        """The gap, the test loss and the score."""
        return self.centre + self.unit * np.sinh(
            _terms(rates, self.degree)[0] @ self.coefficients + noise
        )

    def train(self, rates, random):
        """Cells and the score after each epoch."""
        alike = np.argsort(np.abs(self.scores - self.truth(rates)[2]))[:ALIKE]
        values = self.truth(rates, random.choice([-1, 1]) * self.residuals[random.choice(alike)])
        curve = self.curves[np.square(self.rates - rates).sum(1).argmin()]
        return dict(zip(MEASURES, values.tolist(), strict=True)), curve - curve[-1] + values[2]
