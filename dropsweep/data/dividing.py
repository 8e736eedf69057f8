"""The steps that every source of the user's shares: divide the examples, then encode them."""

import numpy as np

from dropsweep.config.data_schema import OwnDataConfig
from dropsweep.data import splits
from dropsweep.data.copies import joined
from dropsweep.data.decoded import Decoded
from dropsweep.data.encoders import Encoder, FeatureEncoder
from dropsweep.data.encoders.target import TargetEncoder
from dropsweep.data.splits import Split
from dropsweep.data.targets import Target
from dropsweep.data.wording import listed
from dropsweep.errors import DropsweepError

MIN_GROUPS = 3  # one for each split


def plain_test(
    target: Target, given: np.ndarray | None, share: float, times: np.ndarray | None
) -> np.ndarray:
    """The examples that would not be trained on if each stood alone."""
    if given is not None:
        return given
    if times is not None:
        return splits.draw_latest(times, share)
    return splits.draw_test(target.strata, share, target.min_rows)


def divide(
    target: Target,
    given: np.ndarray | None,
    config: OwnDataConfig,
    notes: list[str],
    copies: np.ndarray | None,
    named_groups: np.ndarray | None = None,
    times: np.ndarray | None = None,
) -> Split:
    """A split that parts no copies and no group."""
    is_test = plain_test(target, given, config.test_share, times)
    if is_test.all() or not is_test.any():
        raise DropsweepError(
            "The data has too few examples, or times, for both a training and a test split."
        )
    groups = joined(copies, named_groups)
    if groups is not None and groups.max() + 1 == len(groups):
        groups = None
    if groups is not None and given is None and times is None and _seen(groups, is_test).any():
        if groups.max() + 1 < MIN_GROUPS:
            raise _inseparable(
                f"The examples form fewer than {MIN_GROUPS} groups, one for each split", notes
            )
        is_test = splits.draw_test_groups(target.strata, config.test_share, target.min_rows, groups)

    turns = (
        splits.shuffled_turns(int(is_test.sum()))
        if times is None
        else splits.latest_first(times[is_test])
    )
    if groups is not None:
        # A group takes one turn: that of its first row, which favours no size, or else of its earliest.
        order = np.arange(len(turns)) if times is None else np.argsort(-turns, kind="stable")
        _, firsts, members = np.unique(
            groups[is_test][order], return_index=True, return_inverse=True
        )
        turns[order] = turns[order][firsts][members]
        seen = _seen(groups, is_test)
        if seen.all():
            raise _inseparable(
                "Every test example has a copy, or others of its group, in the training data", notes
            )
        if seen.any():
            turns[seen] = splits.UNUSED
            notes.append(
                f"left out {seen.sum():,} of {len(seen):,} test examples, which have a copy, or others of their "
                "group, in the training data"
            )
    if np.ptp(turns[turns != splits.UNUSED]) == 0:
        notes.append("there is no holdout, as the test examples are all of one time or one group")
    if given is None:
        _note_lone_classes(target, is_test, notes)
    return Split(is_test, turns, groups)


def _seen(groups: np.ndarray, is_test: np.ndarray) -> np.ndarray:
    return np.isin(groups[is_test], groups[~is_test])


def _inseparable(why: str, notes: list[str]) -> DropsweepError:
    return DropsweepError(
        "\n  ".join([f"{why}, so no score would be honest. How the data was read:", *notes])
    )


def _note_lone_classes(target: Target, is_test: np.ndarray, notes: list[str]) -> None:
    if not target.labels:
        return
    classes, counts = target.classes, np.bincount(target.values)
    for rows, fate in (
        (is_test, "trained on but not scored"),
        (~is_test, "scored but not trained on"),
    ):
        if lone := [
            f"'{classes[code]}' ({counts[code]})"
            for code in np.setdiff1d(target.values, target.values[rows])
        ]:
            notes.append(f"{fate}, as too few of their rows can be split off: {listed(lone, 10)}")


def assemble(
    encoder: FeatureEncoder,
    features: np.ndarray,
    target: Target,
    split: Split,
    notes: list[str],
    ids: np.ndarray | None = None,
) -> Decoded:
    """`features` are as `encoder` gave them."""
    target_encoder = TargetEncoder.fit(target, ~split.is_test)
    inputs = Encoder(encoder, target_encoder).inputs()
    compact_ids = None if ids is None else ids.astype(np.min_scalar_type(int(ids.max())))
    labels = target_encoder.transform(target.values)
    return Decoded(features, labels, split, inputs, target.notes + notes, compact_ids)
