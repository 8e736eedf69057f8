"""Which columns of a table are features, and which rows belong together.

Only the training rows are consulted.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from dropsweep.data import gaps, ids, leaks
from dropsweep.data.copies import find_copies, number_groups
from dropsweep.data.ids import Evidence, Reading, RepeatingColumn
from dropsweep.data.readers.text import are_dates
from dropsweep.data.targets import TargetValues
from dropsweep.data.wording import listed, naming
from dropsweep.errors import DropsweepError

_LIKE_A_ROW_ID = "nearly every row differs, like an ID"
# An ID with fewer empty cells than this may just be missing here and there.
_MERGED_SHARE = 0.25


@dataclass
class GroupIds:
    """The columns that name groups of rows, and those that may as well be features."""

    certain: list[str] = field(default_factory=list)
    doubtful: list[str] = field(default_factory=list)


@dataclass
class Screening:
    """A table's columns, from which those that would give the answer away are left out in steps.

    Attributes:
        values: Every column but the target, as floats or categories.
        target: What is to be predicted.
        train: The numbers of the rows that may be consulted.
        trusted: The columns whose kind the user named.
        dropped: The columns that the user dropped. They are no features, but they may still show
            which rows belong together.
        left_out: The columns that have been left out so far, with the reason for each.
    """

    values: pd.DataFrame
    target: TargetValues
    train: np.ndarray
    trusted: set[str]
    dropped: list[str]
    left_out: dict[str, str] = field(default_factory=dict)

    @property
    def features(self) -> pd.DataFrame:
        return self.values.drop(columns=[*self.left_out, *self.dropped])

    def notes(self) -> list[str]:
        """Why each column was left out, unless the user dropped it anyway."""
        notes = []
        for name, why in self.left_out.items():
            if name not in self.dropped:
                notes.append(f"{name}: left out, as {why}; {naming('keep', name)} keeps it")
        return notes

    def yearly_columns(self) -> list[str]:
        """The features that hold years, and by which the rows are ordered or told apart."""
        names = []
        for name, column in self.features.select_dtypes("number").items():
            years = column.iloc[self.train]
            if name in self.trusted or not leaks.are_years(years.to_numpy()):
                continue
            is_sorted = years.is_monotonic_increasing or years.is_monotonic_decreasing
            if years.nunique() > 2 and (is_sorted or years.is_unique):
                names.append(name)
        return names

    def copies(
        self, policy: str, notes: list[str], groups: np.ndarray | None = None
    ) -> np.ndarray | None:
        """A number for each row, shared by those with the same features. None if all differ."""
        columns = [leaks.as_array(column) for _, column in self.features.items()]
        if not columns:
            lines = ["The table has no column to learn from.", *self.notes()]
            raise DropsweepError("\n  ".join(lines))
        return find_copies(np.column_stack(columns), policy, notes, groups)

    def leave_out_ids_and_dates(self) -> None:
        """Leave out saved indices, dates, and columns that name each row."""
        candidates = []
        for name, column in self.features.items():
            if name in self.trusted or not ids.may_be_id(column):
                continue
            if self._is_saved_index(name):
                self.left_out[name] = "it is a saved index"
            elif _holds_dates(column):
                self.left_out[name] = "it holds dates (data.time can split by them)"
            else:
                candidates.append(name)
        self._leave_out_row_ids(candidates, self.train)

    def _leave_out_row_ids(self, names: list[str], rows: np.ndarray) -> None:
        evidence = self._evidence(rows)
        for name in names:
            reading = ids.read_as_row_id(name, self.values[name], evidence)
            # Beside dates, a counter is not needed to tell the time.
            if reading is Reading.EITHER and not self._has_dates():
                raise _id_or_time(name)
            if reading is not Reading.FEATURE:
                self.left_out[name] = _LIKE_A_ROW_ID
                # It must not pass for a feature that makes a later counter needless.
                evidence = self._evidence(rows)

    def _has_dates(self) -> bool:
        return any(_holds_dates(column) for _, column in self.values.items())

    def _is_saved_index(self, name: str) -> bool:
        # A first column without a name is an index only if the second has a name.
        if name == "column 1" and "column 2" in self.values:
            return False
        return ids.is_saved_index(name)

    def find_group_ids(self, copies: np.ndarray | None) -> GroupIds:
        """Judge each column whose values repeat."""
        # Copies of a row agree in everything, which would make any column look like such an ID.
        rows = self._train_without_copies(copies)
        evidence = self._evidence(rows)
        found = GroupIds()
        features = []
        for name, column in list(self.values.items()):
            if not self._may_name_groups(name, column):
                continue
            candidate = RepeatingColumn(name, column, evidence)
            reading = candidate.reading()
            is_feature = name in evidence.features
            if reading is Reading.ID:
                found.certain.append(name)
            elif reading is Reading.EITHER:
                # Words that are no feature anyway are not worth a question.
                if is_feature or candidate.is_named or not candidate.holds_words:
                    found.doubtful.append(name)
            elif is_feature:
                features.append(name)
            elif self._cut_to_repeated_stems(name, column, rows):
                found.certain.append(name)

        if copies is not None:
            # An ID that was copied along with its rows shows only once the copies are gone.
            self._leave_out_row_ids(features, rows)
        return found

    def leave_out_group_ids(self, names: list[str]) -> None:
        for name in names:
            if self.left_out.get(name, _LIKE_A_ROW_ID) == _LIKE_A_ROW_ID:
                self.left_out[name] = "it is an ID that repeats"

    def leave_out_names_within(self, groups: np.ndarray) -> None:
        """Leave out text that no two groups share, since no test row would have a known value."""
        for name, column in self.features.items():
            if name in self.trusted or not leaks.is_text(column) or column.hasnans:
                continue
            if self.lies_within(name, groups):
                self.left_out[name] = "each of its values belongs to one group"

    def refuse_merged_ids(self) -> None:
        """Stop at a column that would name groups, if its empty cells continued those above."""
        evidence = self._evidence(self.train)
        for name, column in self.values.items():
            if name in self.dropped or not column.hasnans:
                continue
            is_written_once = column.dropna().is_unique
            if not is_written_once or column.isna().mean() < _MERGED_SHARE:
                continue
            if not self._may_name_groups(name, column) or not gaps.look_merged(column):
                continue
            if RepeatingColumn(name, column.ffill(), evidence).reading() is not Reading.FEATURE:
                way_out = f"If it names no groups, add {naming('drop', name)}."
                raise gaps.merged_cells(column, way_out)

    def _evidence(self, rows: np.ndarray) -> Evidence:
        return Evidence(features=self.features, target=self.target, train=self.train, rows=rows)

    def _train_without_copies(self, copies: np.ndarray | None) -> np.ndarray:
        if copies is None:
            return self.train
        repeats_an_earlier_row = pd.Series(copies[self.train]).duplicated()
        return self.train[~repeats_an_earlier_row]

    def _may_name_groups(self, name: str, column: pd.Series) -> bool:
        if name in self.trusted or ids.is_saved_index(name):
            return False
        return ids.may_be_id(column) and not _holds_dates(column)

    def _cut_to_repeated_stems(self, name: str, column: pd.Series, rows: np.ndarray) -> bool:
        """If codes like S01_3 begin with an ID that repeats, put that in their place.

        Returns whether they did.
        """
        if not ids.are_codes(column):
            return False
        stems = ids.stems(column)
        if not leaks.fixes_target(stems.iloc[rows], self.target.values[rows]):
            return False
        example = stems.dropna().iloc[0]
        self.left_out[name] = f"it starts with an ID that repeats, such as {example!r}"
        self.values[name] = stems
        return True

    def lies_within(self, name: str, groups: np.ndarray) -> bool:
        """Whether each of a column's values belongs to one of the groups, as visits to patients."""
        own_groups = number_groups(self.values[name])
        n_groups_spanned = pd.Series(groups).groupby(own_groups).nunique()
        return bool(n_groups_spanned.max() == 1)

    def choose_group(self, found: GroupIds) -> str | None:
        """The ID whose groups hold those of all the others whole. Stop if that is in doubt."""
        n_values = {name: self.values[name].nunique() for name in found.certain + found.doubtful}
        most_values_first = sorted(n_values, key=n_values.__getitem__, reverse=True)
        if not found.certain:
            if found.doubtful:
                raise _group_or_feature(most_values_first, n_values)
            return None

        widest = min(found.certain, key=n_values.__getitem__)
        groups = number_groups(self.values[widest])
        if not all(self.lies_within(name, groups) for name in n_values):
            raise _group_or_feature(most_values_first, n_values)
        return widest

    def refuse_target_copies(self, kept: list[str], target_name: str) -> None:
        """Stop if a feature, or several together, are the target in disguise."""
        columns = {}
        for name, column in self.features.items():
            if name not in kept:
                columns[name] = leaks.as_array(column)

        found = []
        for name, array in columns.items():
            if leaks.copies_target(array, self.target, self.train):
                found.append(name)
        if not found:
            found = self._one_hot_target(columns)
        if found:
            raise _copy_of_target(found, target_name)

    def _one_hot_target(self, columns: dict[str, np.ndarray]) -> list[str]:
        """The columns, if there are such, that together are the target, one-hot.

        Feathers mark the birds and no more, which makes them a good feature. It takes a column
        for each class, or for all but one, to give the target away.
        """
        n_classes = len(self.target.labels)
        if n_classes <= 2 or len(self.train) < leaks.MIN_ROWS:
            return []
        labels = self.target.values[self.train]
        marks = {}
        for name, column in columns.items():
            marked = leaks.marked_class(column[self.train], labels)
            if marked is not None:
                marks[name] = marked
        n_marked_classes = len(set(marks.values()))
        if n_marked_classes < n_classes - 1:
            return []
        return list(marks)


def _holds_dates(column: pd.Series) -> bool:
    return leaks.is_text(column) and are_dates(column)


def _id_or_time(name: str) -> DropsweepError:
    return DropsweepError(
        f"'{name}' differs in every row, and the target moves with it. The result depends on what "
        "it is, so add one of these:\n"
        f"  {naming('drop', name)} if it only numbers the rows of a sorted file\n"
        f"  {naming('keep', name)} if it is a feature, such as a day or a dose\n"
        f"  \"data.time='{name}'\" if it is a time, and the model is to predict later rows"
    )


def _group_or_feature(names: list[str], n_values: dict[str, int]) -> DropsweepError:
    counted = listed([f"'{name}' ({n_values[name]:,} values)" for name in names])
    lines = [
        f"{counted} could name groups of rows, or be ordinary features. The result depends on "
        "which, so add one of these:"
    ]
    for name in names:
        lines.append(
            f"\"data.group='{name}'\" if new rows will have other values of it, as new patients "
            "do; the model is then scored on values that it never saw"
        )
    lines.append(
        f"{naming('keep', *names)} if new rows will have the same values, as with species or "
        "brands; the model then learns from them"
    )
    return DropsweepError("\n  ".join(lines))


def _copy_of_target(names: list[str], target_name: str) -> DropsweepError:
    culprits = " with ".join(map(repr, names))
    drop = naming("drop", *names)
    keep = naming("keep", *names)
    return DropsweepError(
        f"{culprits} is a copy of the target '{target_name}', so any model would look perfect. "
        f"Leave it out with {drop}. If it really is known before the target is, keep it with "
        f"{keep}."
    )
