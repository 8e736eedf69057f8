"""The draws that make the test split and the holdout.

Stored sweeps depend on them to the row. So they use RandomState, whose stream is frozen, and not a library's
splitters, which may draw otherwise in its next release.
"""

from dataclasses import dataclass

import numpy as np

SPLIT_SEED = 0  # splits do not follow `seed`: every trial must be scored on the same examples
UNUSED = -1


@dataclass
class Split:
    is_test: np.ndarray  # for each example: it is not trained on
    turns: (
        np.ndarray
    )  # for each of those: its turn to join the holdout, or UNUSED. Equal turns join together
    groups: np.ndarray | None = (
        None  # for each example: a number shared by those that belong together
    )


def rank_within_class(labels: np.ndarray, last: np.ndarray | None = None) -> np.ndarray:
    """Each example's place in a fixed shuffle of its class, from 0. Those marked `last` follow the others."""
    shuffled = np.random.RandomState(SPLIT_SEED).permutation(len(labels))
    keys = labels if last is None else 2 * labels + last
    order = shuffled[np.argsort(keys[shuffled], kind="stable")]
    counts = np.bincount(labels)
    rank = np.empty(len(labels), np.int64)
    rank[order] = np.arange(len(labels)) - np.repeat(counts.cumsum() - counts, counts)
    return rank


def draw_test(
    strata: np.ndarray, share: float, min_rows: int, sizes: np.ndarray | None = None
) -> np.ndarray:
    """Mark whole items of `sizes` rows: a share of each stratum that has `min_rows`, but never all of it."""
    sizes = np.ones(len(strata)) if sizes is None else sizes
    totals = np.bincount(strata, sizes)
    quotas = np.where(totals < min_rows, 0, np.clip(np.round(totals * share), 1, totals - 1))[
        strata
    ]
    rank = rank_within_class(strata, last=sizes > quotas)
    order = np.lexsort((rank, strata))
    midpoints = np.empty(len(strata))
    midpoints[order] = (
        sizes[order].cumsum() - sizes[order] / 2 - (totals.cumsum() - totals)[strata[order]]
    )
    wanted = (midpoints <= quotas) | ((rank == 0) & (quotas > 0))
    return wanted & (rank < np.bincount(strata)[strata] - 1)


def draw_test_groups(
    strata: np.ndarray, share: float, min_rows: int, groups: np.ndarray
) -> np.ndarray:
    """Mark the rows of whole groups, of which there are three or more."""
    _, firsts, sizes = np.unique(groups, return_index=True, return_counts=True)
    one_class_each = (strata[firsts][groups] == strata).mean() > 0.9
    chosen = draw_test(strata[firsts] * one_class_each, share, min_rows, sizes)
    if chosen.sum() < 2:  # the test split and the holdout need one each
        chosen[np.argsort(np.where(chosen, 0, sizes), kind="stable")[:2]] = True
    return chosen[groups]


def draw_latest(times: np.ndarray, share: float) -> np.ndarray:
    """Mark the latest rows, and two times if there are three, for the test split and the holdout need one each."""
    turns = latest_first(times)
    return cut_holdout(turns, share)[1] | (turns < min(2, turns.max()))


def latest_first(times: np.ndarray) -> np.ndarray:
    return np.unique(-times, return_inverse=True)[1].astype(np.int64)


def shuffled_turns(count: int) -> np.ndarray:
    """Drawn without a look at the labels, so that nothing about the holdout can reach the search."""
    return np.argsort(np.random.RandomState(SPLIT_SEED).permutation(count)).astype(np.int64)


def cut_holdout(turns: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the rows that stay, never none, and of those whose turns come first and make up about `share`."""
    used = turns != UNUSED
    distinct, counts = np.unique(turns[used], return_counts=True)
    wanted = round(used.sum() * share)
    taken = int(np.abs(counts.cumsum() - counts - wanted).argmin())
    stays = turns >= distinct[max(taken, int(wanted > 0 and len(distinct) > 1))]
    return stays, used & ~stays
