"""Which examples belong together: equal ones, and those of one group."""

import numpy as np
import pandas as pd

from dropsweep.data.splits import SPLIT_SEED


def _number_rows(rows: np.ndarray) -> np.ndarray:
    """The same number for equal rows, counting from 0 in the order of their first appearance."""
    if rows.dtype.kind == "f":
        rows = rows + 0.0  # -0.0 equals 0.0, but its bytes do not
    return pd.factorize(np.fromiter((hash(row.tobytes()) for row in rows), np.int64, len(rows)))[0]


def find_copies(features: np.ndarray, policy: str, notes: list[str]) -> np.ndarray | None:
    """A number for each example, shared by its copies; None if there are none. Labels play no part."""
    if policy == "apart":
        return None
    rows = features.reshape(len(features), -1)
    numbers = _number_rows(rows)
    distinct = int(numbers.max()) + 1
    if distinct == len(rows):
        return None
    if policy == "auto" and 2 * distinct <= len(rows):
        # With its columns shuffled a table has no copies. If most rows still repeat, new rows will repeat too, and
        # a test split of unseen combinations alone would ask a harder question than the user's.
        by_chance = _number_rows(np.random.default_rng(SPLIT_SEED).permuted(rows, axis=0)).max() + 1
        if 2 * by_chance <= len(rows):
            notes.append(
                f"only {distinct:,} examples differ, as the features have so few values that they repeat by chance; "
                "each counts as its own, and data.copies=together keeps equal ones in one split"
            )
            return None
    notes.append(
        f"{len(rows) - distinct:,} of {len(rows):,} examples repeat an earlier one; equal examples stay in one split, "
        "and data.copies=apart lets them part"
    )
    return numbers


def number_groups(values: pd.Series) -> np.ndarray:
    """A number for each row, shared by those with its value. A row without a value stands alone."""
    codes = pd.factorize(values)[0]
    return pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]


def joined(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    """The smallest groups that part neither numbering's groups."""
    if first is None or second is None:
        return second if first is None else first
    from scipy.sparse import coo_array, csgraph

    size = 2 * len(first)
    links = coo_array((np.ones(len(first), bool), (first, second + len(first))), shape=(size, size))
    return pd.factorize(csgraph.connected_components(links, directed=False)[1][first])[0]
