"""The encoder of a table: its columns' encoders side by side, and the reading of new rows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from dropsweep.data.encoders.columns import CategoryColumn, NumberColumn
from dropsweep.data.encoders.examples import NewExamples
from dropsweep.data.encoders.seen import Seen, SeenCategories, SeenNumbers
from dropsweep.data.readers.delimited import TableRequest
from dropsweep.data.readers.names import find_columns
from dropsweep.data.readers.numbers import NumberStyle, read_numbers
from dropsweep.data.readers.tables import Table, read_table, table_of, typed_columns
from dropsweep.data.wording import listed
from dropsweep.errors import DropsweepError

_WANTED_BY = "The model's inputs"  # who asks for a column, in messages


@dataclass(frozen=True)
class TableEncoder:
    """Encodes each column that the model uses, in the order in which it takes them."""

    columns: dict[str, NumberColumn | CategoryColumn]
    reading: dict[str, Any]  # how the training file was saved
    seen: Seen

    @classmethod
    def fit(cls, values: pd.DataFrame, is_train: np.ndarray, reading: dict[str, Any]) -> Self:
        columns: dict[str, NumberColumn | CategoryColumn] = {}
        seen: Seen = {}
        for name, column in values.items():
            if column.dtype == "category":
                categories = CategoryColumn.fit(column, is_train)
                columns[name] = categories
                seen[name] = SeenCategories.fit(column[is_train], categories)
            else:
                columns[name] = NumberColumn.fit(column, is_train)
                seen[name] = SeenNumbers.fit(column.to_numpy()[is_train])
        return cls(columns, reading, seen)

    @classmethod
    def load(cls, encoding: dict[str, Any], reading: dict[str, Any], seen: Seen) -> Self:
        columns: dict[str, NumberColumn | CategoryColumn] = {}
        for name, entry in encoding.items():
            if "categories" in entry:
                columns[name] = CategoryColumn(**entry)
            else:
                columns[name] = NumberColumn(**entry)
        return cls(columns, reading, seen)

    def encoding(self) -> dict[str, Any]:
        return {name: vars(column) for name, column in self.columns.items()}

    @property
    def shape(self) -> tuple[int, ...]:
        width = sum(column.width for column in self.columns.values())
        return (width,)

    @property
    def places(self) -> dict[str, slice]:
        """Where each column's features lie."""
        places = {}
        start = 0
        for name, column in self.columns.items():
            places[name] = slice(start, start + column.width)
            start += column.width
        return places

    @property
    def numbers(self) -> list[int]:
        """The features that are standardised numbers."""
        numeric = [
            name for name, column in self.columns.items() if isinstance(column, NumberColumn)
        ]
        places = self.places
        return [places[name].start for name in numeric]

    def describe(self) -> list[str]:
        """A note for each way of encoding, which lists the columns that are encoded so."""
        by_way: dict[str, list[str]] = {}
        for name, column in self.columns.items():
            shown = name
            if isinstance(column, CategoryColumn):
                shown = f"{name} ({column.width})"
            by_way.setdefault(column.how, []).append(shown)
        return [f"{how}: {listed(names)}" for how, names in by_way.items()]

    def transform(self, values: pd.DataFrame) -> np.ndarray:
        features = np.zeros((len(values), *self.shape), np.float32)
        for name, place in self.places.items():
            self.columns[name].fill(features[:, place], values[name])
        return features

    def read(self, source: Any, options: dict[str, Any]) -> NewExamples:
        """The columns that the model uses, from a file or from anything that makes a DataFrame."""
        reading = self.reading | options
        if isinstance(source, Path):
            table = self._read_file(source, reading)
            what = str(source)
        else:
            table = self._read_rows(source, reading)
            what = "the table"

        names = list(self.columns)
        its_names = find_columns(names, list(table.cells), _WANTED_BY, what)
        cells = table.cells[its_names].set_axis(names, axis=1)

        numeric = [name for name in names if isinstance(self.columns[name], NumberColumn)]
        style = self._number_style(table.delimiter, stated=options.get("decimal"))
        lenient = self.reading.get("lenient", [])
        numbers = read_numbers(cells[numeric], style, lenient=lenient, required=True)
        values = typed_columns(cells, numbers.columns)
        return NewExamples(values, notes=table.notes)

    def compare(self, values: pd.DataFrame) -> list[str]:
        """Notes on how new rows differ from the training rows."""
        notes = []
        for name, column in self.columns.items():
            seen = self.seen.get(name)
            if isinstance(seen, SeenNumbers):
                notes += seen.compare(name, values[name].to_numpy())
            elif seen and isinstance(column, CategoryColumn):
                notes += seen.compare(name, values[name], column)
        return notes

    @property
    def _converts_units(self) -> bool:
        """Whether 90% is 0.9, and a duration counts seconds. Some stored models expect neither."""
        return not self.reading.get("units_as_written")

    def _read_file(self, path: Path, reading: dict[str, Any]) -> Table:
        names = list(self.columns)
        if path.suffix.lower() in (".npy", ".npz"):
            raise DropsweepError(
                f"The model was trained on a table with the columns {listed(names)}. Give it one."
            )
        # UTF-8 is tried first. Text in another encoding is hardly ever valid UTF-8, but UTF-8 is
        # often valid, and wrong, in another.
        encodings = ("utf-8", reading.get("encoding", "utf-8"))
        request = TableRequest(
            wanted=names,
            key=_WANTED_BY,
            header=reading.get("header", True),
            encodings=encodings,
            max_gib=reading.get("max_gib"),
            every_row=True,
            in_seconds=self._converts_units,
        )
        table = read_table(path, request)
        if not request.header:
            self._name_by_position(table)
        return table

    def _read_rows(self, rows: Any, reading: dict[str, Any]) -> Table:
        try:
            frame = pd.DataFrame(rows)
        except (ValueError, TypeError) as error:
            raise DropsweepError(f"Cannot make a table of these rows: {error}") from error
        if self._has_names(rows, frame, reading):
            return table_of(frame, only=list(self.columns), in_seconds=self._converts_units)
        table = table_of(frame, only=None, in_seconds=self._converts_units)
        self._name_by_position(table)
        return table

    def _has_names(self, rows: Any, frame: pd.DataFrame, reading: dict[str, Any]) -> bool:
        """Whether the labels of the `frame` that was made of `rows` are names, not positions."""
        if any(isinstance(label, str) for label in frame.columns):
            return True
        # Numbers are names only in the user's own DataFrame, and only if the training file's
        # header had those numbers.
        if not isinstance(rows, pd.DataFrame) or not reading.get("header", True):
            return False
        labels = {str(label) for label in frame.columns}
        return labels.issuperset(self.columns)

    def _name_by_position(self, table: Table) -> None:
        """Name the columns after the layout that has as many."""
        used = list(self.columns)
        as_in_training = self.reading.get("columns", used)
        less_the_target = [name for name in as_in_training if name != self.reading.get("target")]
        layouts = [as_in_training, less_the_target, used]

        width = len(table.cells.columns)
        for layout in layouts:
            if len(layout) == width:
                table.cells.columns = layout
                return
        widths = sorted({len(layout) for layout in layouts})
        expected = " or ".join(map(str, widths))
        raise DropsweepError(
            f"These rows have {width} columns and no names; expected {expected}, as in training."
        )

    def _number_style(self, delimiter: str | None, stated: str | None) -> NumberStyle:
        trained_with = self.reading.get("decimal")
        # The training file's decimal mark says little about a file that another program wrote.
        is_saved_alike = delimiter in (None, self.reading.get("delimiter"))
        usual = trained_with if is_saved_alike else None
        return NumberStyle(
            stated=stated,
            usual=usual,
            doubt_points=trained_with == "comma",
            as_fractions=self._converts_units,
        )
