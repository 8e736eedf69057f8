"""The arithmetic of a Gaussian process, for the search and for the report's surface.

Written on NumPy because scikit-learn's and Optuna's each take seconds to import.
"""

from typing import NamedTuple

import numpy as np


def matern(left: np.ndarray, right: np.ndarray, lengths: np.ndarray | float) -> np.ndarray:
    """The Matern 5/2 correlation between two sets of points."""
    left = left / lengths
    right = right / lengths
    squared_norms = (left**2).sum(1)[:, None] + (right**2).sum(1)
    squared_distances = np.maximum(0, squared_norms - 2 * left @ right.T)
    reach = np.sqrt(5 * squared_distances)
    return (1 + reach + reach**2 / 3) * np.exp(-reach)


class Prediction(NamedTuple):
    means: np.ndarray  # one for each new point
    loadings: np.ndarray  # how far each seen value's surprise moves each new point

    @property
    def explained_variance(self) -> np.ndarray:
        return (self.loadings**2).sum(1)


class Posterior:
    """A process of mean 0, once `values` have been seen. Their `covariance` includes the noise."""

    def __init__(self, covariance: np.ndarray, values: np.ndarray) -> None:
        self.root = np.linalg.cholesky(covariance)
        # These are independent and standard normal, if the model is right.
        self.surprises = np.linalg.solve(self.root, values)
        self.squares = float(self.surprises @ self.surprises)
        self.log_determinant = 2 * float(np.log(self.root.diagonal()).sum())

    def at(self, covariances: np.ndarray) -> Prediction:
        """For new points that have these covariances to the seen ones."""
        loadings = covariances @ np.linalg.inv(self.root).T
        return Prediction(means=loadings @ self.surprises, loadings=loadings)
