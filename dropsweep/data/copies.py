"""Which examples belong together: equal ones, and those of one group.

Both are told by a numbering. Each example has a number, which it shares with those that it belongs
with. The numbers count from 0, in the order of their first appearance.
"""

import numpy as np
import pandas as pd

from dropsweep.data.splits import SPLIT_SEED

# Columns that go together, as a species and its size do, make equal rows much commoner than
# shuffled columns would.
_MOST_LINKS_FOR_ONE_BY_CHANCE = 20
_LONG_CHAIN = 4  # groups


def count_groups(numbering: np.ndarray) -> int:
    return int(numbering.max()) + 1


def find_copies(
    features: np.ndarray, policy: str, notes: list[str], groups: np.ndarray | None = None
) -> np.ndarray | None:
    """A number for each example, shared by its copies. None if there are no copies.

    `policy` is the value of `data.copies`. Labels play no part. `groups` numbers the examples by
    their ID, if they have one.
    """
    if policy == "apart":
        return None
    rows = features.reshape(len(features), -1)
    numbering = _number_rows(rows)
    n_distinct = count_groups(numbering)
    if n_distinct == len(rows):
        return None

    if policy == "auto" and _mostly_repeats(numbering) and _repeat_by_chance(rows):
        # New rows will repeat too. A test split of unseen combinations alone would ask a harder
        # question than the user's.
        notes.append(
            f"only {n_distinct:,} examples differ, as the features have so few values that they "
            "repeat by chance; each counts as its own, and data.copies=together keeps equal ones "
            "in one split"
        )
        return None

    if policy == "auto" and groups is not None and _link_groups_by_chance(rows, numbering, groups):
        notes.append(
            "some examples of different groups are equal, as chance would have it; they may part, "
            "and data.copies=together keeps their groups in one split"
        )
        return None

    n_copies = len(rows) - n_distinct
    notes.append(
        f"{n_copies:,} of {len(rows):,} examples repeat an earlier one; equal examples stay in "
        "one split, and data.copies=apart lets them part"
    )
    return numbering


def _number_rows(rows: np.ndarray) -> np.ndarray:
    """The same number for equal rows."""
    if rows.dtype.kind == "f":
        # This turns -0.0 into 0.0. They are equal, but their bytes are not.
        rows = rows + 0.0
    hashes = (hash(row.tobytes()) for row in rows)
    numbering, _ = pd.factorize(np.fromiter(hashes, np.int64, count=len(rows)))
    return numbering


def _mostly_repeats(numbering: np.ndarray) -> bool:
    return 2 * count_groups(numbering) <= len(numbering)


def _repeat_by_chance(rows: np.ndarray) -> bool:
    """Whether most rows still repeat once each column is shuffled, which breaks up true copies."""
    return _mostly_repeats(_number_shuffled_rows(rows))


def _number_shuffled_rows(rows: np.ndarray) -> np.ndarray:
    shuffled = np.random.default_rng(SPLIT_SEED).permuted(rows, axis=0)
    return _number_rows(shuffled)


def _link_groups_by_chance(rows: np.ndarray, numbering: np.ndarray, groups: np.ndarray) -> bool:
    """Whether there are equal rows in different groups, and the features are coarse enough for it.

    A few such rows would chain all the groups into one.
    """
    n_links = _count_links(numbering, groups)
    if not n_links:
        return False
    # True copies would leave their values in the shuffled columns twice, to meet again.
    is_first = ~pd.Index(numbering).duplicated()
    distinct_rows = rows[is_first]
    n_links_by_chance = _count_links(_number_shuffled_rows(distinct_rows), groups[is_first])
    if n_links <= _MOST_LINKS_FOR_ONE_BY_CHANCE * n_links_by_chance:
        return True

    # Groups may all meet the same conditions, as shoppers meet one week's prices. Entering groups
    # twice would join them in pairs, and no further.
    chains = joined(numbering, groups)
    assert chains is not None
    are_chained = _LONG_CHAIN * count_groups(chains) < count_groups(groups)
    most_values = max(len(pd.unique(column)) for column in distinct_rows.T)
    return are_chained and 2 * most_values < len(distinct_rows)


def _count_links(numbering: np.ndarray, groups: np.ndarray) -> int:
    """How often an example turns up in a further group."""
    pairs = numbering * count_groups(groups) + groups
    return len(pd.unique(pairs)) - count_groups(numbering)


def number_groups(values: pd.Series) -> np.ndarray:
    """A number for each row, shared by those with its value. A row without a value stands alone."""
    codes, _ = pd.factorize(values)
    is_missing = codes < 0
    lone_codes = -1 - np.arange(len(codes))
    numbering, _ = pd.factorize(np.where(is_missing, lone_codes, codes))
    return numbering


def joined(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    """The smallest groups that part neither numbering's groups."""
    if first is None:
        return second
    if second is None:
        return first
    from scipy.sparse import coo_array, csgraph

    # Every group of either numbering is a node of a graph, and each row links its two groups.
    n_rows = len(first)
    n_nodes = 2 * n_rows
    link_ends = (first, second + n_rows)
    links = coo_array((np.ones(n_rows, bool), link_ends), shape=(n_nodes, n_nodes))
    _, component_of_node = csgraph.connected_components(links, directed=False)
    numbering, _ = pd.factorize(component_of_node[first])
    return numbering
