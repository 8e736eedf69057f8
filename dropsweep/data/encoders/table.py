"""The encoder of a table: its columns' encoders side by side, and the reading of new rows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from dropsweep.data.encoders.columns import CategoryColumn, NumberColumn
from dropsweep.data.encoders.examples import Examples
from dropsweep.data.readers.delimited import Request
from dropsweep.data.readers.names import find_columns
from dropsweep.data.readers.numbers import MISSING_LABELS, NumberStyle, read_numbers
from dropsweep.data.readers.tables import Table, read_table, table_of
from dropsweep.data.readers.text import as_categories
from dropsweep.data.wording import listed
from dropsweep.errors import DropsweepError


@dataclass(frozen=True)
class TableEncoder:
    columns: dict[str, NumberColumn | CategoryColumn]
    reading: dict[str, Any]  # how the training file was saved

    @classmethod
    def fit(cls, values: pd.DataFrame, is_train: np.ndarray, reading: dict[str, Any]) -> Self:
        columns = {
            name: (CategoryColumn if column.dtype == "category" else NumberColumn).fit(
                column, is_train
            )
            for name, column in values.items()
        }
        return cls(columns, reading)

    @classmethod
    def load(cls, encoding: dict[str, Any], reading: dict[str, Any]) -> Self:
        columns = {
            name: CategoryColumn(**entry) if "categories" in entry else NumberColumn(**entry)
            for name, entry in encoding.items()
        }
        return cls(columns, reading)

    def encoding(self) -> dict[str, Any]:
        return {name: vars(column) for name, column in self.columns.items()}

    @property
    def shape(self) -> tuple[int, ...]:
        return (sum(column.width for column in self.columns.values()),)

    def describe(self) -> list[str]:
        names: dict[str, list[str]] = {}
        for name, column in self.columns.items():
            names.setdefault(column.how, []).append(
                name + f" ({column.width})" * isinstance(column, CategoryColumn)
            )
        return [f"{how}: {listed(group)}" for how, group in names.items()]

    def transform(self, values: pd.DataFrame) -> np.ndarray:
        features, start = np.zeros((len(values), *self.shape), np.float32), 0
        for name, column in self.columns.items():
            column.fill(features[:, start : start + column.width], values[name])
            start += column.width
        return features

    def read(self, source: Any, options: dict[str, Any]) -> Examples:
        table = self._read_table(source, self.reading | options)
        names = list(self.columns)
        what = source if isinstance(source, Path) else "the table"
        cells = table.cells[
            find_columns(names, list(table.cells), "The model's inputs", what)
        ].set_axis(names, axis=1)
        numeric = [name for name in names if isinstance(self.columns[name], NumberColumn)]
        # The training file's decimal mark says little about a file that another program wrote.
        usual = self.reading.get("decimal")
        alike = table.delimiter in (None, self.reading.get("delimiter"))
        style = NumberStyle(
            options.get("decimal"), usual if alike else None, doubt_points=usual == "comma"
        )
        numbers = read_numbers(
            cells[numeric], style, self.reading.get("lenient", []), required=True
        )[0]
        values = {
            name: numbers[name] if name in numbers else as_categories(cells[name]) for name in names
        }
        return Examples(
            pd.DataFrame(values, copy=False), notes=table.notes + self._note_unseen(values)
        )

    def _note_unseen(self, values: dict[str, pd.Series]) -> list[str]:
        notes = []
        for name, column in self.columns.items():
            if isinstance(column, CategoryColumn):
                unseen = values[name][column.places(values[name]) < 0].dropna()
                if len(unseen := unseen[~unseen.isin(MISSING_LABELS)]):
                    notes.append(
                        f"{name}: {len(unseen):,} rows have a value that the model does not know, such as "
                        f"{unseen.iloc[0]!r}; it counts as none of the categories"
                    )
        return notes

    def _read_table(self, source: Any, reading: dict[str, Any]) -> Table:
        names, header = list(self.columns), reading.get("header", True)
        if isinstance(source, Path) and source.suffix.lower() not in (".npy", ".npz"):
            # Text in another encoding is hardly ever valid UTF-8, but UTF-8 is often valid, and wrong, in another.
            encodings = ("utf-8", reading.get("encoding", "utf-8"))
            request = Request(
                names,
                "The model's inputs",
                header,
                encodings,
                reading.get("max_gib"),
                every_row=True,
            )
            table = read_table(source, request)
        elif isinstance(source, Path):
            raise DropsweepError(
                f"The model was trained on a table with the columns {listed(names)}. Give it one."
            )
        else:
            try:
                frame = pd.DataFrame(source)
            except (ValueError, TypeError) as error:
                raise DropsweepError(f"Cannot make a table of these rows: {error}") from error
            named = any(isinstance(name, str) for name in frame.columns)
            header = named or (
                isinstance(source, pd.DataFrame) and set(names) <= set(map(str, frame.columns))
            )
            header = header and (named or reading.get("header", True))
            table = table_of(frame, names if header else None)
        if not header:
            table.cells.columns = self._names_by_position(table.cells.shape[1])
        return table

    def _names_by_position(self, count: int) -> list[str]:
        """The training file's columns, those less the target, or just the ones that the model uses."""
        every = self.reading.get("columns", list(self.columns))
        layouts = [
            every,
            [name for name in every if name != self.reading.get("target")],
            list(self.columns),
        ]
        for layout in layouts:
            if len(layout) == count:
                return layout
        expected = " or ".join(map(str, sorted({len(layout) for layout in layouts})))
        raise DropsweepError(
            f"These rows have {count} columns and no names; expected {expected}, as in training."
        )
