"""The arithmetic of a Gaussian process, for the search and for the report's surface.

Written on NumPy because scikit-learn's and Optuna's each take seconds to import.
"""

import numpy as np


def matern(left: np.ndarray, right: np.ndarray, lengths: np.ndarray | float) -> np.ndarray:
    """The Matern 5/2 correlation between two sets of points."""
    left, right = left / lengths, right / lengths
    reach = np.sqrt(
        5 * np.maximum(0, (left**2).sum(1)[:, None] + (right**2).sum(1) - 2 * left @ right.T)
    )
    return (1 + reach + reach**2 / 3) * np.exp(-reach)


class Posterior:
    """A process of mean 0, once `values` have been seen. Their `covariance` includes their noise."""

    def __init__(self, covariance: np.ndarray, values: np.ndarray) -> None:
        self.root = np.linalg.cholesky(covariance)
        self.surprises = np.linalg.solve(
            self.root, values
        )  # independent and standard normal, if the model is right
        self.squares = float(self.surprises @ self.surprises)
        self.log_determinant = 2 * float(np.log(self.root.diagonal()).sum())

    def at(self, near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For new points with these covariances to the seen ones: their means, and how each surprise moves each.

        The squares of a row of the latter add up to the variance that the values have explained.
        """
        loadings = near @ np.linalg.inv(self.root).T
        return loadings @ self.surprises, loadings
