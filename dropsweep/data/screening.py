"""Which columns of a table are features, and which rows belong together.

Only the training rows are consulted.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from dropsweep.data import leaks
from dropsweep.data.copies import find_copies, number_groups
from dropsweep.data.readers.text import are_dates
from dropsweep.data.targets import TargetValues
from dropsweep.data.wording import listed, naming
from dropsweep.errors import DropsweepError

_LIKE_A_ROW_ID = "nearly every row differs, like an ID"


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

    def copies(self, policy: str, notes: list[str]) -> np.ndarray | None:
        """A number for each row, shared by those with the same features. None if all differ."""
        columns = [leaks.as_array(column) for _, column in self.features.items()]
        if not columns:
            lines = ["The table has no column to learn from.", *self.notes()]
            raise DropsweepError("\n  ".join(lines))
        return find_copies(np.column_stack(columns), policy, notes)

    def leave_out_ids_and_dates(self) -> None:
        """Leave out saved indices, dates, and columns that name each row."""
        for name, column in self.features.items():
            if name in self.trusted or not leaks.may_be_id(column):
                continue
            if self._is_saved_index(name):
                self.left_out[name] = "it is a saved index"
            elif _holds_dates(column):
                self.left_out[name] = "it holds dates (data.time can split by them)"
            elif leaks.is_row_id(name, column.iloc[self.train]):
                self.left_out[name] = _LIKE_A_ROW_ID

    def _is_saved_index(self, name: str) -> bool:
        # A first column without a name is an index only if the second has a name.
        if name == "column 1" and "column 2" in self.values:
            return False
        return leaks.is_saved_index(name)

    def leave_out_repeated_ids(self, copies: np.ndarray | None) -> list[str]:
        """Leave out the columns that name groups of rows, and return their names."""
        # Copies of a row agree in everything, which would make any column look like such an ID.
        rows = self._train_without_copies(copies)
        group_ids = []
        for name, column in list(self.values.items()):
            if not self._may_name_groups(name, column):
                continue
            is_feature = name not in self.left_out and name not in self.dropped
            consulted = column.iloc[rows]
            if self._names_groups(name, consulted, rows):
                group_ids.append(name)
                self.left_out[name] = "it is an ID that repeats"
            elif is_feature:
                # An ID that was copied along with its rows shows only once the copies are gone.
                if copies is not None and leaks.is_row_id(name, consulted):
                    self.left_out[name] = _LIKE_A_ROW_ID
            elif self._cut_to_repeated_stems(name, column, rows):
                group_ids.append(name)
        return group_ids

    def _train_without_copies(self, copies: np.ndarray | None) -> np.ndarray:
        if copies is None:
            return self.train
        repeats_an_earlier_row = pd.Series(copies[self.train]).duplicated()
        return self.train[~repeats_an_earlier_row]

    def _may_name_groups(self, name: str, column: pd.Series) -> bool:
        if name in self.trusted or leaks.is_saved_index(name):
            return False
        return leaks.may_be_id(column) and not _holds_dates(column)

    def _names_groups(self, name: str, consulted: pd.Series, rows: np.ndarray) -> bool:
        """Whether a column is an ID that repeats. `consulted` holds its values in these rows."""
        if leaks.is_group_by_name(name, consulted):
            return True
        fixes_target = leaks.fixes_target(consulted, self.target.values[rows])
        are_codes = leaks.are_codes(consulted)
        if not (fixes_target or are_codes):
            return False
        whole_column = leaks.as_array(self.values[name])
        if leaks.copies_target(whole_column, self.target, rows):
            return False

        others = self.features.drop(columns=name, errors="ignore").iloc[rows]
        if leaks.rows_are_alike(consulted, others, self.target.strata[rows]):
            return True
        if not fixes_target or not leaks.is_text(consulted):
            return False
        if name in self.dropped:
            return False
        if are_codes or name in self.left_out:
            return True
        raise _id_or_category(name, n_values=consulted.nunique())

    def _cut_to_repeated_stems(self, name: str, column: pd.Series, rows: np.ndarray) -> bool:
        """If codes like S01_3 begin with an ID that repeats, put that in their place.

        Returns whether they did.
        """
        if not leaks.are_codes(column):
            return False
        stems = leaks.stems(column)
        if not leaks.fixes_target(stems.iloc[rows], self.target.values[rows]):
            return False
        example = stems.dropna().iloc[0]
        self.left_out[name] = f"it starts with an ID that repeats, such as {example!r}"
        self.values[name] = stems
        return True

    def widest_group(self, names: list[str]) -> str:
        """Of several IDs, the one whose groups hold the others' whole, as patients hold visits."""
        numbered = pd.DataFrame({name: number_groups(self.values[name]) for name in names})
        widest = numbered.max().idxmin()  # It has the fewest groups.
        for name in names:
            n_wide_groups_spanned = numbered.groupby(name)[widest].nunique()
            if n_wide_groups_spanned.max() > 1:
                quoted = [repr(each) for each in names]
                raise DropsweepError(
                    f"The columns {listed(quoted)} look like IDs that repeat. Say whose rows must "
                    f"stay together in one split, as in \"data.group='{widest}'\". "
                    "data.keep=[...] names any that are ordinary categories."
                )
        return str(widest)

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


def _id_or_category(name: str, n_values: int) -> DropsweepError:
    return DropsweepError(
        f"Rows with the same '{name}' have the same target, and it has {n_values:,} values. If it "
        "names someone or something that new rows will not share, such as a patient, add "
        f"\"data.group='{name}'\". If it is an ordinary category, add {naming('keep', name)}."
    )


def _copy_of_target(names: list[str], target_name: str) -> DropsweepError:
    culprits = " with ".join(map(repr, names))
    drop = naming("drop", *names)
    keep = naming("keep", *names)
    return DropsweepError(
        f"{culprits} is a copy of the target '{target_name}', so any model would look perfect. "
        f"Leave it out with {drop}. If it really is known before the target is, keep it with "
        f"{keep}."
    )
