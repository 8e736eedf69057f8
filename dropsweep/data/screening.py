"""Which columns of a table are features, and which rows belong together. Only training rows are consulted."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from dropsweep.data import leaks
from dropsweep.data.copies import find_copies, number_groups
from dropsweep.data.readers.text import are_dates
from dropsweep.data.targets import Target
from dropsweep.data.wording import listed, naming
from dropsweep.errors import DropsweepError

_ROW_ID = "nearly every row differs, like an ID"


@dataclass
class Screening:
    values: pd.DataFrame  # every column but the target, as floats or categories
    target: Target
    train: np.ndarray  # row numbers
    trusted: set[str]  # columns whose kind the user named
    dropped: list[str]  # no features, though they may still show which rows belong together
    left_out: dict[str, str] = field(default_factory=dict)  # the reason for each

    @property
    def features(self) -> pd.DataFrame:
        return self.values.drop(columns=[*self.left_out, *self.dropped])

    def notes(self) -> list[str]:
        reasons = {name: why for name, why in self.left_out.items() if name not in self.dropped}
        return [
            f"{name}: left out, as {why}; {naming('keep', name)} keeps it"
            for name, why in reasons.items()
        ]

    def copies(self, policy: str, notes: list[str]) -> np.ndarray | None:
        columns = [leaks.as_array(column) for _, column in self.features.items()]
        if not columns:
            raise DropsweepError(
                "\n  ".join(["The table has no column to learn from.", *self.notes()])
            )
        return find_copies(np.column_stack(columns), policy, notes)

    def leave_out_ids_and_dates(self) -> None:
        for name, column in self.features.items():
            if name in self.trusted or not leaks.may_be_id(column):
                continue
            if leaks.is_saved_index(name) and not (
                name == "column 1" and "column 2" in self.values
            ):
                self.left_out[name] = "it is a saved index"
            elif leaks.is_text(column) and are_dates(column):
                self.left_out[name] = "it holds dates (data.time can split by them)"
            elif leaks.is_row_id(name, column.iloc[self.train]):
                self.left_out[name] = _ROW_ID

    def leave_out_repeated_ids(self, copies: np.ndarray | None) -> list[str]:
        """Returns the columns that name groups of rows."""
        # Copies of a row agree in everything, which would make any column look like such an ID.
        rows = (
            self.train
            if copies is None
            else self.train[~pd.Series(copies[self.train]).duplicated()]
        )
        found = []
        for name, column in list(self.values.items()):
            if name in self.trusted or not leaks.may_be_id(column) or leaks.is_saved_index(name):
                continue
            if leaks.is_text(column) and are_dates(column):
                continue
            is_feature = name not in self.left_out and name not in self.dropped
            if self._names_groups(name, column.iloc[rows], rows):
                found.append(name)
                self.left_out[name] = "it is an ID that repeats"
            elif is_feature and copies is not None and leaks.is_row_id(name, column.iloc[rows]):
                self.left_out[name] = _ROW_ID
            elif not is_feature and leaks.are_codes(column):
                stems = leaks.stems(column)
                if leaks.fixes_target(stems.iloc[rows], self.target.values[rows]):
                    found.append(name)
                    self.left_out[name] = (
                        f"it starts with an ID that repeats, such as {stems.dropna().iloc[0]!r}"
                    )
                    self.values[name] = stems
        return found

    def _names_groups(self, name: str, column: pd.Series, rows: np.ndarray) -> bool:
        if leaks.is_group_by_name(name, column):
            return True
        fixes_target, are_codes = (
            leaks.fixes_target(column, self.target.values[rows]),
            leaks.are_codes(column),
        )
        if not (fixes_target or are_codes) or leaks.copies_target(
            leaks.as_array(self.values[name]), self.target, rows
        ):
            return False
        others = self.features.drop(columns=name, errors="ignore").iloc[rows]
        if leaks.rows_are_alike(column, others, self.target.strata[rows]):
            return True
        if not fixes_target or not leaks.is_text(column) or name in self.dropped:
            return False
        if are_codes or name in self.left_out:
            return True
        raise DropsweepError(
            f"Rows with the same '{name}' have the same target, and it has {column.nunique():,} values. If it names "
            f"someone or something that new rows will not share, such as a patient, add \"data.group='{name}'\". "
            f"If it is an ordinary category, add {naming('keep', name)}."
        )

    def widest_group(self, names: list[str]) -> str:
        """Of several IDs, the one whose groups hold the others' whole, as patients hold their visits."""
        numbered = pd.DataFrame({name: number_groups(self.values[name]) for name in names})
        widest = numbered.max().idxmin()
        if any(numbered.groupby(name)[widest].nunique().max() > 1 for name in names):
            raise DropsweepError(
                f"The columns {listed([repr(name) for name in names])} look like IDs that repeat. Say whose rows must "
                f"stay together in one split, as in \"data.group='{widest}'\". data.keep=[...] names any that are "
                "ordinary categories."
            )
        return str(widest)

    def refuse_target_copies(self, kept: list[str], target_name: str) -> None:
        columns = {
            name: leaks.as_array(column)
            for name, column in self.features.items()
            if name not in kept
        }
        found = [
            name
            for name, column in columns.items()
            if leaks.copies_target(column, self.target, self.train)
        ]
        if not found and len(self.target.labels) > 2 and len(self.train) >= leaks.MIN_ROWS:
            # Feathers mark the birds and no more. A column for each class is the target, one-hot.
            labels = self.target.values[self.train]
            marks = {
                name: leaks.marked_class(column[self.train], labels)
                for name, column in columns.items()
            }
            if len(set(marks.values()) - {None}) >= len(self.target.labels) - 1:
                found = [name for name, marked in marks.items() if marked is not None]
        if found:
            raise DropsweepError(
                f"{' with '.join(map(repr, found))} is a copy of the target '{target_name}', so any model would look "
                f"perfect. Leave it out with {naming('drop', *found)}. If it really is known before the target is, "
                f"keep it with {naming('keep', *found)}."
            )
