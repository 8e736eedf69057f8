"""Dividing the examples of any source of the user's: into folds, or into one split."""

import numpy as np

from dropsweep.config.data_schema import OwnDataConfig
from dropsweep.data import splits
from dropsweep.data.copies import count_groups, joined
from dropsweep.data.folds import Folds, count_folds
from dropsweep.data.splits import Division
from dropsweep.data.targets import TargetValues
from dropsweep.data.wording import listed
from dropsweep.errors import DropsweepError

MIN_GROUPS = 3  # one for each split


def plain_test(
    target: TargetValues, given_test: np.ndarray | None, share: float, times: np.ndarray | None
) -> np.ndarray:
    """The examples that would not be trained on if each stood alone."""
    if given_test is not None:
        return given_test
    if times is not None:
        return splits.draw_latest(times, share)
    return splits.draw_test(target.strata, share, target.min_rows)


def divide(
    target: TargetValues,
    given_test: np.ndarray | None,
    config: OwnDataConfig,
    notes: list[str],
    width: int,
    copies: np.ndarray | None,
    named_groups: np.ndarray | None = None,
    times: np.ndarray | None = None,
) -> Division | Folds:
    """A division that parts no copies and no group.

    Args:
        target: What is predicted. Each class gives the test split its share.
        given_test: Marks the test examples, if the user set some apart.
        config: Gives the folds, or the share of the examples that is not trained on.
        notes: What the user should know is added to these.
        width: How many values an encoded example has, at most.
        copies: A number for each example, shared by those that equal it.
        named_groups: A number for each example, shared by those with its ID.
        times: The rank of each example's time, if the latest are to be the test examples.
    """
    groups = _groups_to_keep_whole(copies, named_groups)
    n_rows = len(target.values)
    n_groups = n_rows if groups is None else count_groups(groups)
    n_folds = count_folds(config, n_rows, width, n_groups, _own_split(given_test, times))
    if not n_folds:
        return _one_split(target, given_test, config, notes, groups, times)

    _require_enough_groups(n_groups, notes)
    is_scored = np.bincount(target.strata)[target.strata] >= target.min_rows
    if target.labels:
        _note_classes_not_in(is_scored, "trained on but not scored", target, notes)
    return Folds(n_folds, is_scored, groups)


def _own_split(given_test: np.ndarray | None, times: np.ndarray | None) -> str | None:
    if given_test is not None:
        return "test examples of your own"
    return None if times is None else "data.time"


def _one_split(
    target: TargetValues,
    given_test: np.ndarray | None,
    config: OwnDataConfig,
    notes: list[str],
    groups: np.ndarray | None,
    times: np.ndarray | None,
) -> Division:
    is_test = plain_test(target, given_test, config.test_share, times)
    if is_test.all() or not is_test.any():
        raise DropsweepError(
            "The data has too few examples, or times, for both a training and a test split."
        )

    is_drawn_at_random = given_test is None and times is None
    if groups is not None and is_drawn_at_random and _seen_in_training(groups, is_test).any():
        _require_enough_groups(count_groups(groups), notes)
        is_test = splits.draw_test_groups(target.strata, config.test_share, target.min_rows, groups)

    turns = _turns(is_test, groups, times)
    if groups is not None:
        _leave_out_seen(turns, _seen_in_training(groups, is_test), notes)

    used_turns = turns[turns != splits.UNUSED]
    if used_turns.min() == used_turns.max():
        notes.append("there is no holdout, as the test examples are all of one time or one group")
    if given_test is None and target.labels:
        _note_classes_not_in(is_test, "trained on but not scored", target, notes)
        _note_classes_not_in(~is_test, "scored but not trained on", target, notes)
    return Division(is_test=is_test, turns=turns, groups=groups)


def _groups_to_keep_whole(
    copies: np.ndarray | None, named_groups: np.ndarray | None
) -> np.ndarray | None:
    """None if each example stands alone."""
    groups = joined(copies, named_groups)
    if groups is None or count_groups(groups) == len(groups):
        return None
    return groups


def _seen_in_training(groups: np.ndarray, is_test: np.ndarray) -> np.ndarray:
    """For each test example, whether another of its group is trained on."""
    return np.isin(groups[is_test], groups[~is_test])


def _require_enough_groups(n_groups: int, notes: list[str]) -> None:
    if n_groups < MIN_GROUPS:
        why = f"The examples form fewer than {MIN_GROUPS} groups, one for each split"
        raise _inseparable(why, notes)


def _turns(is_test: np.ndarray, groups: np.ndarray | None, times: np.ndarray | None) -> np.ndarray:
    """Each test example's turn to join the holdout. A whole group takes one turn."""
    if times is None:
        turns = splits.shuffled_turns(int(is_test.sum()))
    else:
        turns = splits.latest_first(times[is_test])
    if groups is None:
        return turns

    # A group takes the turn of its first row, which favours no size of group. If there are times,
    # it takes that of its earliest row.
    order = np.arange(len(turns)) if times is None else np.argsort(-turns, kind="stable")
    ordered_groups = groups[is_test][order]
    _, first_rows, group_of_row = np.unique(ordered_groups, return_index=True, return_inverse=True)
    group_turns = turns[order][first_rows]
    turns[order] = group_turns[group_of_row]
    return turns


def _leave_out_seen(turns: np.ndarray, is_seen: np.ndarray, notes: list[str]) -> None:
    """Take the turn from each test example that training would give away."""
    if not is_seen.any():
        return
    if is_seen.all():
        why = "Every test example has a copy, or others of its group, in the training data"
        raise _inseparable(why, notes)
    turns[is_seen] = splits.UNUSED
    notes.append(
        f"left out {is_seen.sum():,} of {len(is_seen):,} test examples, which have a copy, or "
        "others of their group, in the training data"
    )


def _inseparable(why: str, notes: list[str]) -> DropsweepError:
    headline = f"{why}, so no score would be honest. How the data was read:"
    return DropsweepError("\n  ".join([headline, *notes]))


def _note_classes_not_in(
    rows: np.ndarray, fate: str, target: TargetValues, notes: list[str]
) -> None:
    absent = np.setdiff1d(target.values, target.values[rows])
    if not len(absent):
        return
    classes = target.classes
    counts = np.bincount(target.values)
    named = [f"'{classes[code]}' ({counts[code]})" for code in absent]
    notes.append(f"{fate}, as too few of their rows can be split off: {listed(named, most=10)}")
