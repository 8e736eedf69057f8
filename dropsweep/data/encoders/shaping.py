"""The last step of encoding: numbers that no outlier can carry off, and in which steps show.

It starts from standardised features. Each fold fits its own, so that no held-out row has a say in
a mean, a scale or a bin. The bins are the piecewise-linear ones of Gorishniy, Rubachev and Babenko.
"""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np

MOST_BINS = 8
# Bins cost time and memory, so by default they add at most so many inputs, and values in all.
_MOST_ADDED_INPUTS = 256
_MOST_ADDED_VALUES = 2**24
# Beside bins of full height, a small table's model would overlook the number itself.
BIN_HEIGHT = 0.4

_TAIL = 0.01  # of the values at each end, which count as if they lay where that tail begins
_MOST_ROWS_FITTED = 20_000
_FEWEST_IMAGES_FITTED = 32
_VALUES_AT_ONCE = 2**18
_LARGEST_SHARE_OF_CLIP = 1 - 1e-6


@dataclass(frozen=True)
class Shaping:
    """The fields are its entry in inputs.json. With no numbers, it only fills gaps with 0.

    Attributes:
        numbers: The features, or channels, that hold numbers rather than flags or categories.
        mean: Of each of those. A gap counts as this.
        scale: Its standard deviation.
        clip: How many of those a value can approach. None for no limit.
        binned: The features that are also given as bins, which follow all the features.
        edges: For each of those, where its bins begin and end. A bin is 0 at the middle edge.

    Example:
        >>> sizes = np.array([[1.0], [2.0], [3.0], [4.0], [5.0]], np.float32)
        >>> shaping = Shaping.fit(sizes, np.arange(5), numbers=[0], clip=3.0, bins=2)
        >>> shaping.transform(np.array([[3.0], [4.0], [1e6]], np.float32)).round(1)
        array([[0. , 0. , 0. ],
               [0.7, 0. , 0.2],
               [3. , 0. , 0.4]], dtype=float32)
    """

    numbers: list[int] = field(default_factory=list)
    mean: list[float] = field(default_factory=list)
    scale: list[float] = field(default_factory=list)
    clip: float | None = None
    binned: list[int] = field(default_factory=list)
    edges: list[list[float]] = field(default_factory=list)

    @classmethod
    def fit(
        cls,
        features: np.ndarray,
        rows: np.ndarray,
        numbers: list[int],
        clip: float | None,
        bins: int | str,
    ) -> Self:
        """On these rows of the features. `bins` is the value of `data.bins`."""
        ordered = _ordered(features, rows, numbers)
        n_steps = (np.diff(ordered, axis=0) > 0).sum(axis=0)
        # Bins would add nothing to a number with two values.
        binned = [number for number, steps in zip(numbers, n_steps, strict=True) if steps > 1]
        n_bins = _default_bins(len(binned), len(features)) if bins == "auto" else int(bins)
        layout = cls(numbers=numbers, clip=clip, binned=binned if n_bins else [])
        return layout._fitted_to(ordered, n_bins)

    def refit(self, features: np.ndarray, rows: np.ndarray) -> Self:
        """The same inputs in the same places, fitted on other rows."""
        if not self.numbers:
            return self
        return self._fitted_to(_ordered(features, rows, self.numbers), self.n_bins)

    def stored(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def n_bins(self) -> int:
        return len(self.edges[0]) - 1 if self.edges else 0

    @property
    def n_added_inputs(self) -> int:
        return len(self.binned) * self.n_bins

    def transform(self, features: np.ndarray, may_overwrite: bool = False) -> np.ndarray:
        """A model's inputs."""
        if features.dtype.kind != "f":
            return features  # pixels or token IDs
        n_rows, width, *image_size = features.shape
        inputs = features
        if self.binned or not may_overwrite:
            inputs = np.empty((n_rows, width + self.n_added_inputs, *image_size), np.float32)
        n_at_once = 1 + _VALUES_AT_ONCE // math.prod(inputs.shape[1:])
        for start in range(0, n_rows, n_at_once):
            rows = slice(start, start + n_at_once)
            self._fill(_columns_last(inputs[rows]), _columns_last(features[rows]))
        return inputs

    def plain(self, inputs: np.ndarray) -> np.ndarray:
        """From a table's inputs, its standardised features with no clip and no bins."""
        features = inputs[:, : inputs.shape[1] - self.n_added_inputs].astype(np.float64)
        if self.clip:
            clipped = features[:, self.numbers]
            shares = np.minimum(np.abs(clipped) / self.clip, _LARGEST_SHARE_OF_CLIP)
            features[:, self.numbers] = clipped / np.sqrt(1 - shares**2)
        return features

    def _fitted_to(self, ordered: np.ndarray, n_bins: int) -> Self:
        low, high = _quantiles(ordered, np.array([_TAIL, 1 - _TAIL]))
        # All that varies in a column that is nearly constant may lie in its tails.
        tamed = np.where(low < high, np.clip(ordered, low, high), ordered)
        present = np.ma.masked_invalid(tamed)
        scale = present.std(axis=0).filled(0.0)
        is_constant = ~(np.diff(tamed, axis=0) > 0).any(axis=0)

        is_binned = np.isin(self.numbers, self.binned)
        edges = _quantiles(ordered[:, is_binned], np.linspace(0, 1, n_bins + 1))
        return replace(
            self,
            mean=present.mean(axis=0).filled(0.0).tolist(),
            scale=np.where(is_constant, 1.0, scale).tolist(),
            edges=np.nan_to_num(edges).T.tolist(),
        )

    def _fill(self, inputs: np.ndarray, features: np.ndarray) -> None:
        width = features.shape[-1]
        inputs[..., :width] = features
        standardised = (features[..., self.numbers] - np.array(self.mean)) / np.array(self.scale)
        if self.clip:
            standardised /= np.sqrt(1 + (standardised / self.clip) ** 2)
        inputs[..., self.numbers] = standardised
        if self.binned:
            inputs[..., width:] = self._bins(features[:, self.binned])
        inputs[np.isnan(inputs)] = 0

    def _bins(self, values: np.ndarray) -> np.ndarray:
        """How much of each bin lies between the middle edge and the value."""
        edges = np.array(self.edges)
        starts = edges[:, :-1]
        widths = np.diff(edges)
        middles = edges[:, [self.n_bins // 2]]
        covered_by_value = np.clip(values[:, :, None] - starts, 0, widths)
        covered_by_middle = np.clip(middles - starts, 0, widths)
        # A value that many rows share leaves bins with no width, and those stay at 0.
        shares = (covered_by_value - covered_by_middle) / np.where(widths > 0, widths, 1)
        return BIN_HEIGHT * shares.reshape(len(values), -1)


def _default_bins(n_binned: int, n_rows: int) -> int:
    most_inputs = min(_MOST_ADDED_INPUTS, _MOST_ADDED_VALUES // n_rows)
    n_bins = min(MOST_BINS, most_inputs // max(1, n_binned))
    return n_bins if n_bins > 1 else 0


def _columns_last(features: np.ndarray) -> np.ndarray:
    """A view in which an image's channels stand where a table's columns do."""
    return np.moveaxis(features, 1, -1)


def _ordered(features: np.ndarray, rows: np.ndarray, numbers: list[int]) -> np.ndarray:
    """Each number's values in these rows, or in a sample of them, rising. Gaps come last."""
    values_a_row = math.prod(features.shape[2:])
    n_wanted = max(_FEWEST_IMAGES_FITTED, _MOST_ROWS_FITTED // values_a_row)
    if len(rows) > n_wanted:
        rows = np.random.RandomState(0).choice(rows, n_wanted, replace=False)
    values = _columns_last(features[rows])[..., numbers]
    columns = values.reshape(len(rows) * values_a_row, len(numbers))
    return np.sort(columns.astype(np.float64), axis=0)


def _quantiles(ordered: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """A row for each level, of values that occur. NumPy's own is slow on columns with gaps."""
    n_present = (~np.isnan(ordered)).sum(axis=0)
    last_places = np.maximum(n_present - 1, 0)
    places = np.rint(levels[:, None] * last_places).astype(np.int64)
    return np.take_along_axis(ordered, places, axis=0)
