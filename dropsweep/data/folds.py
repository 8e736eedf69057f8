"""Cross-validation: how many folds the data gets, and which rows fall in each."""

import warnings
from dataclasses import dataclass

import numpy as np

from dropsweep.config.data_schema import NpzConfig, OwnDataConfig, TableConfig
from dropsweep.errors import DropsweepError

USUAL_FOLDS = 5
MOST_ROWS = 20_000
_MOST_VALUES = 2**24  # each worker holds a copy of them for each fold


@dataclass
class Folds:
    """Every example is trained on in all folds but one, and is scored in that one.

    Attributes:
        count: How many folds there are.
        is_scored: False for the examples of a class that is too rare to be scored.
        groups: As in a `Division`.
    """

    count: int
    is_scored: np.ndarray
    groups: np.ndarray | None = None

    @property
    def is_train(self) -> np.ndarray:
        return np.ones(len(self.is_scored), bool)


def count_folds(
    config: OwnDataConfig, n_rows: int, width: int, n_groups: int, own_split: str | None
) -> int:
    """0 for one split. `own_split` names the user's own way of setting test examples apart."""
    own_split = own_split or stated_share(config)
    if config.folds == "auto":
        is_small = n_rows <= MOST_ROWS and n_rows * width <= _MOST_VALUES
        if own_split or not is_small or not isinstance(config, TableConfig | NpzConfig):
            return 0
        return min(USUAL_FOLDS, n_groups)

    count = int(config.folds)
    if count and own_split:
        raise DropsweepError(
            f"data.folds={count} scores every example in turn, which does not go with "
            f"{own_split}. Use one of the two."
        )
    if count > n_groups:
        what = "examples" if n_groups == n_rows else "groups of examples that must stay together"
        raise DropsweepError(f"data.folds={count} is more than the {n_groups} {what}.")
    return count


def stated_share(config: OwnDataConfig) -> str | None:
    """The key by which the user asks for one split, if any."""
    if config.test_share != OwnDataConfig.test_share:
        return "data.test_share"
    if config.holdout != OwnDataConfig.holdout:
        return "data.holdout"
    return None


def draw_folds(strata: np.ndarray, groups: np.ndarray | None, count: int, seed: int) -> np.ndarray:
    """Each example's fold. Whole groups are dealt out, and each fold gets some of each class."""
    from sklearn.model_selection import StratifiedKFold

    if groups is None:
        groups = np.arange(len(strata))
    # StratifiedGroupKFold would take seconds where a few copies make thousands of groups.
    _, first_rows, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
    group_strata = strata[first_rows]
    if np.bincount(group_strata).max() < count:
        group_strata = np.zeros_like(group_strata)

    fold_of_group = np.empty(len(first_rows), np.int64)
    splitter = StratifiedKFold(count, shuffle=True, random_state=seed)
    # It warns of a class with fewer members than there are folds, and deals that out well enough.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for fold, (_, held_out) in enumerate(splitter.split(first_rows, group_strata)):
            fold_of_group[held_out] = fold
    return fold_of_group[group_of_row]
