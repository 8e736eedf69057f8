"""The draws that make the test split and the holdout.

Stored sweeps depend on them to the row. So they use RandomState, whose stream is frozen, and not a
library's splitters, which may draw otherwise in its next release.

The examples that are not trained on stand in a queue. Each has a turn in it, and the holdout is cut
from its front. So the holdout's share can change without a new draw.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

# Splits do not follow `seed`, because every trial must be scored on the same examples.
SPLIT_SEED = 0
# The turn of an example that joins neither the test split nor the holdout.
UNUSED = -1
# Groups are drawn class by class if more than this share of the rows have their group's class.
_PURE_GROUPS_SHARE = 0.9


@dataclass
class Division:
    """Which examples are trained on, and in what order the others join the holdout.

    Attributes:
        is_test: For each example, whether it is kept from training.
        turns: For each of those, its turn to join the holdout, or UNUSED. Examples with equal
            turns join together.
        groups: For each example, a number that it shares with those that it belongs with. None
            if each stands alone.
    """

    is_test: np.ndarray
    turns: np.ndarray
    groups: np.ndarray | None = None

    @property
    def is_train(self) -> np.ndarray:
        return ~self.is_test


class HoldoutCut(NamedTuple):
    """Two masks over the turns. An UNUSED turn is in neither."""

    stays: np.ndarray
    taken: np.ndarray


def _starts(lengths: np.ndarray) -> np.ndarray:
    """Where each run begins, if runs of these lengths are laid end to end."""
    return lengths.cumsum() - lengths


def rank_within_class(labels: np.ndarray, last: np.ndarray | None = None) -> np.ndarray:
    """Each example's place in a fixed shuffle of its class, from 0.

    Those marked `last` follow the others of their class.
    """
    shuffled = np.random.RandomState(SPLIT_SEED).permutation(len(labels))
    sort_keys = labels if last is None else 2 * labels + last
    order = shuffled[np.argsort(sort_keys[shuffled], kind="stable")]

    counts = np.bincount(labels)
    class_starts = np.repeat(_starts(counts), counts)
    rank = np.empty(len(labels), np.int64)
    rank[order] = np.arange(len(labels)) - class_starts
    return rank


def draw_test(
    strata: np.ndarray, share: float, min_rows: int, sizes: np.ndarray | None = None
) -> np.ndarray:
    """Mark a share of each stratum that has `min_rows`, but never all of it.

    What is drawn are whole items, each of which is one row or has `sizes` rows.
    """
    if sizes is None:
        sizes = np.ones(len(strata))
    totals = np.bincount(strata, weights=sizes)
    quotas = _quotas(totals, share, min_rows)[strata]
    # An item that alone would overfill its stratum's quota is the last to be drawn.
    rank = rank_within_class(strata, last=sizes > quotas)

    # Each stratum's items are laid end to end. One fits if its middle lies within the quota.
    order = np.lexsort((rank, strata))
    ends = sizes[order].cumsum()
    stratum_starts = _starts(totals)[strata[order]]
    midpoints = np.empty(len(strata))
    midpoints[order] = ends - sizes[order] / 2 - stratum_starts
    fits = midpoints <= quotas

    is_first = (rank == 0) & (quotas > 0)
    is_last = rank == np.bincount(strata)[strata] - 1
    return (fits | is_first) & ~is_last


def _quotas(totals: np.ndarray, share: float, min_rows: int) -> np.ndarray:
    """How many of its rows each stratum should give."""
    wanted = np.round(totals * share)
    some_but_not_all = np.clip(wanted, 1, totals - 1)
    return np.where(totals < min_rows, 0, some_but_not_all)


def draw_test_groups(
    strata: np.ndarray, share: float, min_rows: int, groups: np.ndarray
) -> np.ndarray:
    """Mark the rows of whole groups, of which there are three or more."""
    _, first_rows, sizes = np.unique(groups, return_index=True, return_counts=True)
    group_strata = strata[first_rows]
    is_like_its_group = group_strata[groups] == strata
    if is_like_its_group.mean() <= _PURE_GROUPS_SHARE:
        group_strata = np.zeros_like(group_strata)

    chosen = draw_test(group_strata, share, min_rows, sizes)
    if chosen.sum() < 2:
        # The test split and the holdout need a group each, so the smallest ones make up two.
        chosen_then_smallest = np.argsort(np.where(chosen, 0, sizes), kind="stable")
        chosen[chosen_then_smallest[:2]] = True
    return chosen[groups]


def draw_latest(times: np.ndarray, share: float) -> np.ndarray:
    """Mark the latest rows."""
    turns = latest_first(times)
    in_share = cut_holdout(turns, share).taken
    # The test split and the holdout need a time each, as long as one is left to train on.
    fewest_times = min(2, turns.max())
    return in_share | (turns < fewest_times)


def latest_first(times: np.ndarray) -> np.ndarray:
    """Turns that count back from the latest time, which has turn 0."""
    _, turns = np.unique(-times, return_inverse=True)
    return turns.astype(np.int64)


def shuffled_turns(count: int) -> np.ndarray:
    """Turns drawn without a look at the labels, so that the holdout's cannot reach the search."""
    shuffled = np.random.RandomState(SPLIT_SEED).permutation(count)
    return np.argsort(shuffled).astype(np.int64)


def cut_holdout(turns: np.ndarray, share: float) -> HoldoutCut:
    """Take the rows whose turns come first and make up about `share`. Some rows always stay."""
    is_used = turns != UNUSED
    distinct, counts = np.unique(turns[is_used], return_counts=True)
    wanted_rows = round(is_used.sum() * share)

    rows_before_each_turn = _starts(counts)
    n_turns_taken = int(np.abs(rows_before_each_turn - wanted_rows).argmin())
    if wanted_rows > 0 and len(distinct) > 1:
        n_turns_taken = max(n_turns_taken, 1)

    stays = turns >= distinct[n_turns_taken]
    return HoldoutCut(stays=stays, taken=is_used & ~stays)
