"""What the training rows held in each column, and where new rows depart from it.

A new cell may be unusual in a few ways: empty, unknown, low, high, or far out. Training had some
share of each. One rule, `_stands_out`, says whether new rows have too many.
"""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from dropsweep.data.encoders.columns import CategoryColumn
from dropsweep.data.readers.numbers import MISSING_LABELS
from dropsweep.errors import DropsweepError

_TAIL = 0.05  # the share of the training values that count as low, and as high
_CHANCE = 1e-5  # how seldom rows that are like the training rows may stand out by luck
# Rows that share a value or two were chosen by it, and say nothing about its unit.
_MIN_SHIFTED_VALUES = 3
# A long tail reaches further in new rows, by up to so many times its length.
_TAIL_LENGTHS = 3
# Beside a value that is so many ranges out, float32 rounds every other column away.
_RANGES_TO_OVERFLOW = 2**24


@dataclass(frozen=True)
class SeenNumbers:
    """The fields are the column's entry under `seen` in inputs.json.

    0 is the same in every unit, so it counts as neither low nor high.

    Attributes:
        lowest: Where the range of the values starts.
        highest: Where it ends.
        low: Few values lie below this.
        high: Few lie above this.
        tail_share: How many of the values other than 0 may lie below `low`, or above `high`.
        empty_share: How many of the cells are empty.
    """

    lowest: float
    highest: float
    low: float
    high: float
    tail_share: float
    empty_share: float

    @classmethod
    def fit(cls, training: np.ndarray) -> Self:
        training = training.astype(np.float64, copy=False)
        is_empty = np.isnan(training)
        values = np.zeros(1) if is_empty.all() else training[~is_empty]
        sized = values[values != 0] if values.any() else values
        low, high = np.quantile(sized, [_TAIL, 1 - _TAIL])
        return cls(
            lowest=float(values.min()),
            highest=float(values.max()),
            low=float(low),
            high=float(high),
            tail_share=_tail_share(len(sized)),
            empty_share=float(is_empty.mean()),
        )

    def compare(self, name: str, values: np.ndarray) -> list[str]:
        """Notes on how new `values` differ. Raises if the model could not compute with one."""
        values = values.astype(np.float64, copy=False)
        self._require_computable(name, values)
        is_empty = np.isnan(values)
        notes = []
        if _stands_out(is_empty, self.empty_share):
            notes.append(_empty_note(name, is_empty, self.empty_share, "the training mean"))

        is_sized = ~is_empty & (values != 0)
        is_low = is_sized & (values < self.low)
        is_high = is_sized & (values > self.high)
        is_far = self._is_far(values)
        if _is_shifted(values, is_sized, is_low, self.tail_share):
            notes.append(self._shift_note(name, values, is_low, "lower"))
            is_far &= ~is_low
        elif _is_shifted(values, is_sized, is_high, self.tail_share):
            notes.append(self._shift_note(name, values, is_high, "higher"))
            is_far &= ~is_high
        if _stands_out(is_far, training_share=0):
            notes.append(self._far_note(name, values, is_far))
        return notes

    @property
    def _span(self) -> float:
        """A constant is encoded with a scale of 1."""
        return self.highest - self.lowest or 1.0

    @property
    def _known_range(self) -> str:
        return f"{self.lowest:.6g} to {self.highest:.6g}"

    def _is_far(self, values: np.ndarray) -> np.ndarray:
        """Marks the values that miss the range by more than its own length."""
        reach_down = max(self._span, _TAIL_LENGTHS * (self.low - self.lowest))
        reach_up = max(self._span, _TAIL_LENGTHS * (self.highest - self.high))
        is_far = (values < self.lowest - reach_down) | (values > self.highest + reach_up)
        if self.lowest > 0:
            # In too large a unit, a value is close to 0, and is far out only by its ratio.
            ratio = max(self.highest / self.lowest, 10)
            is_far |= (values > 0) & (values < self.lowest / ratio)
        return is_far

    def _require_computable(self, name: str, values: np.ndarray) -> None:
        reach = _RANGES_TO_OVERFLOW * self._span
        overflows = (values < self.lowest - reach) | (values > self.highest + reach)
        if overflows.any():
            index = overflows.argmax()
            raise DropsweepError(
                f"{name}: row {index + 1} has {values[index]:.6g}, which is too far from the "
                f"model's range of {self._known_range} to compute with. Mend the value."
            )

    def _shift_note(self, name: str, values: np.ndarray, is_off: np.ndarray, side: str) -> str:
        typical = np.median(values[is_off])
        usual_range = f"{self.low:.6g} to {self.high:.6g}"
        return (
            f"{name}: far {side} than in training in {_rows(is_off)}: about "
            f"{typical:.6g}, where most were {usual_range}. "
            "Is it in other units, or another column?"
        )

    def _far_note(self, name: str, values: np.ndarray, is_far: np.ndarray) -> str:
        return (
            f"{name}: far outside the model's range of {self._known_range} in {_rows(is_far)}, "
            f"which has {values[is_far.argmax()]:.6g}. Do not trust such a row's prediction"
        )


@dataclass(frozen=True)
class SeenCategories:
    """The fields are the column's entry under `seen` in inputs.json."""

    empty_share: float
    unknown_share: float  # of the cells with a value too rare to have a feature of its own

    @classmethod
    def fit(cls, training: pd.Series, column: CategoryColumn) -> Self:
        is_empty = _is_empty(training)
        is_unknown = ~is_empty & (column.places(training) < 0)
        return cls(empty_share=float(is_empty.mean()), unknown_share=float(is_unknown.mean()))

    def compare(self, name: str, values: pd.Series, column: CategoryColumn) -> list[str]:
        """Notes on how new `values` differ."""
        is_empty = _is_empty(values)
        is_unknown = ~is_empty & (column.places(values) < 0)
        notes = []
        if _stands_out(is_empty, self.empty_share):
            notes.append(_empty_note(name, is_empty, self.empty_share, "none of the categories"))
        if _stands_out(is_unknown, self.unknown_share):
            example = values.iloc[is_unknown.argmax()]
            notes.append(
                f"{name}: a value that the model does not know in {_rows(is_unknown)}, which has "
                f"{example!r}; it counts as none of the categories"
            )
        return notes


Seen = dict[str, SeenNumbers | SeenCategories]  # by column


def load_seen(stored: dict[str, dict[str, Any]]) -> Seen:
    seen: Seen = {}
    for name, entry in stored.items():
        kind = SeenCategories if "unknown_share" in entry else SeenNumbers
        seen[name] = kind(**{field: float(value) for field, value in entry.items()})
    return seen


def stored_seen(seen: Seen) -> dict[str, dict[str, Any]]:
    return {name: asdict(entry) for name, entry in seen.items()}


def _stands_out(is_unusual: np.ndarray, training_share: float) -> bool:
    """Whether new cells are unusual more often than the training cells were.

    One will do if training had none. Otherwise it takes most of the cells that would be usual, and
    more than luck explains.
    """
    n_unusual = int(is_unusual.sum())
    if not n_unusual:
        return False
    if training_share == 0:
        return True
    if is_unusual.mean() < (3 + training_share) / 4:
        return False
    chance_of_so_many = bdtrc(n_unusual - 1, len(is_unusual), training_share)
    return bool(chance_of_so_many < _CHANCE)


def _is_shifted(
    values: np.ndarray, is_sized: np.ndarray, is_off: np.ndarray, training_share: float
) -> bool:
    if not _stands_out(is_off[is_sized], training_share):
        return False
    return len(np.unique(values[is_off])) >= _MIN_SHIFTED_VALUES


def _tail_share(n_values: int) -> float:
    """Few values say little about where the tails begin, so more may lie in them."""
    return min(1.0, _TAIL + 2 / n_values)


def _is_empty(categories: pd.Series) -> np.ndarray:
    return (categories.isna() | categories.isin(MISSING_LABELS)).to_numpy()


def _empty_note(name: str, is_empty: np.ndarray, training_share: float, stand_in: str) -> str:
    in_training = f"{training_share:.2%} were" if training_share else "none was"
    return (
        f"{name}: empty in {_rows(is_empty)}, where in training {in_training}; "
        f"it counts as {stand_in}"
    )


def _rows(is_meant: np.ndarray) -> str:
    """Rows count from 1, as do those of the predictions."""
    first = is_meant.argmax() + 1
    n_rows = is_meant.sum()
    if n_rows == 1:
        return f"row {first}"
    return f"{n_rows:,} of {len(is_meant):,} rows, first in row {first}"
