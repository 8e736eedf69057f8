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
        return [f"{name}: left out, as {why}; {naming('keep', name)} keeps it" for name, why in self.left_out.items()]

    def copies(self, policy: str, notes: list[str]) -> np.ndarray | None:
        columns = [leaks.as_array(column) for _, column in self.features.items()]
        if not columns:
            raise DropsweepError("\n  ".join(["The table has no column to learn from.", *self.notes()]))
        return find_copies(np.column_stack(columns), policy, notes)

    def leave_out_ids_and_dates(self) -> None:
        for name, column in self.features.items():
            if name in self.trusted or not leaks.may_be_id(column):
                continue
            if leaks.is_saved_index(name) and not (name == "column 1" and "column 2" in self.values):
                self.left_out[name] = "it is a saved index"
            elif leaks.is_text(column) and are_dates(column):
                self.left_out[name] = "it holds dates (data.time can split by them)"
            elif leaks.is_row_id(name, column.iloc[self.train]):
                self.left_out[name] = "nearly every row differs, like an ID"

    def leave_out_repeated_ids(self, copies: np.ndarray | None) -> list[str]:
        """Returns the columns that name groups of rows."""
        # Copies of a row agree in everything, which would make any column look like such an ID.
        rows = self.train if copies is None else self.train[~pd.Series(copies[self.train]).duplicated()]
        found = []
        for name, column in self.values.items():
            if name not in self.trusted and leaks.may_be_id(column) and not leaks.is_saved_index(name):
                if self._names_groups(name, column.iloc[rows], rows):
                    found.append(name)
                elif copies is not None and name not in self.dropped and leaks.is_row_id(name, column.iloc[rows]):
                    self.left_out.setdefault(name, "nearly every row differs, like an ID")
        self.left_out |= {name: "it is an ID that repeats" for name in found if name not in self.dropped}
        return found

    def _names_groups(self, name: str, column: pd.Series, rows: np.ndarray) -> bool:
        if leaks.is_group_by_name(name, column):
            return True
        if leaks.is_text(column) and are_dates(column):
            return False
        fixes_target, are_codes = leaks.fixes_target(column, self.target.values[rows]), leaks.are_codes(column)
        if not (fixes_target or are_codes) or leaks.copies_target(leaks.as_array(self.values[name]), self.target, rows):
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
        for name, column in self.features.items():
            if name not in kept and leaks.copies_target(leaks.as_array(column), self.target, self.train):
                raise DropsweepError(
                    f"The column '{name}' is a copy of the target '{target_name}', so any model would look perfect. "
                    f"Leave it out with {naming('drop', name)}. If it really is known before the target is, keep it "
                    f"with {naming('keep', name)}."
                )
