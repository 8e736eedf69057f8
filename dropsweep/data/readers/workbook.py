"""A sheet of an .xlsx file, with the values that a spreadsheet shows."""

import zipfile
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import Element, iterparse

import pandas as pd

from dropsweep.data.memory import check_size
from dropsweep.data.readers.files import MEMORY_PER_FILE_BYTE
from dropsweep.data.readers.header import HEADER_WITHIN
from dropsweep.data.readers.names import same_name
from dropsweep.data.wording import listed, naming
from dropsweep.errors import DropsweepError

# This, and then the cell's address, stands for a formula without a value until it is known
# whether the cell is needed.
_UNCALCULATED = "#UNCALCULATED!"

_NAMESPACE = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
_ROW = f"{_NAMESPACE}row"
_FORMULA = f"{_NAMESPACE}f"
_VALUE = f"{_NAMESPACE}v"
_MERGE = f"{_NAMESPACE}mergeCell"
_SETTINGS_PART = "xl/workbook.xml"
_CALCULATE_ON_OPENING = b'fullCalcOnLoad="1"'


@dataclass
class _Markup:
    """What a sheet's XML says that its values do not. Cells go by their addresses, like B7."""

    merged: list[str] = field(default_factory=list)  # ranges, like A2:A5
    without_value: list[str] = field(default_factory=list)  # formulas
    with_zero: list[str] = field(default_factory=list)  # formulas
    has_results: bool = False  # whether any formula has another value than 0

    def add_formula(self, cell: Element) -> None:
        address = cell.get("r", "A1")
        value = cell.findtext(_VALUE)
        gives_empty_text = value == "" and cell.get("t") == "str"
        if value == "0":
            self.with_zero.append(address)
        elif value or gives_empty_text or cell.get("t") == "inlineStr":
            self.has_results = True
        else:
            self.without_value.append(address)

    def uncalculated(self, awaits_calculation: bool) -> list[str]:
        # Some libraries store 0 for each formula, and ask the spreadsheet to work them out.
        if awaits_calculation and not self.has_results:
            return self.without_value + self.with_zero
        return self.without_value


def read_workbook(path: Path, wanted: list[str], max_gib: float | None, notes: list[str]) -> bytes:
    """The first sheet that names a wanted column, or else the first of all.

    It is given as CSV, so that its header is found as in any other table.
    """
    with zipfile.ZipFile(path) as archive:
        unpacked_size = sum(part.file_size for part in archive.infolist())
        check_size(unpacked_size * MEMORY_PER_FILE_BYTE, str(path), max_gib)
        awaits_calculation = _awaits_calculation(archive)

    with pd.ExcelFile(path, engine="openpyxl") as book:
        sheets = book.sheet_names
        sheet = sheets[0]
        if len(sheets) > 1:
            sheet = _choose_sheet(book, wanted)
            notes.append(
                f"read the sheet '{sheet}' of {listed(sheets)}; put another first to read that"
            )
        cells = _read_sheet(book, sheet)
        # openpyxl tells of merged cells only if it loads a whole workbook, at far more memory.
        with book.book[sheet]._get_source() as xml:
            markup = _read_markup(xml)

    cells = _with_formulas_marked(cells, markup.uncalculated(awaits_calculation))
    _fill_merged_rows(cells, markup.merged, _header_row(cells, wanted), notes)
    return cells.to_csv(header=False, index=False).encode()


def require_calculated(cells: pd.DataFrame, ignored: Collection[str], path: Path) -> None:
    """Stop at a formula without a value, unless its column is `ignored`."""
    ignored_names = {same_name(str(name)) for name in ignored}
    for name, column in cells.items():
        if same_name(name) in ignored_names:
            continue
        formulas = column[column.str.startswith(_UNCALCULATED)]
        if len(formulas):
            address = formulas.iloc[0].removeprefix(_UNCALCULATED)
            raise DropsweepError(
                f"Column '{name}' of {path} has formulas whose values are not stored, the first "
                f"in cell {address}. Open the file in a spreadsheet and save it, or train without "
                f"the column: {naming('drop', name)}."
            )


def _awaits_calculation(archive: zipfile.ZipFile) -> bool:
    if _SETTINGS_PART not in archive.namelist():
        return False
    return _CALCULATE_ON_OPENING in archive.read(_SETTINGS_PART)


def _choose_sheet(book: pd.ExcelFile, wanted: list[str]) -> str:
    for sheet in book.sheet_names:
        top = _read_sheet(book, sheet, n_rows=HEADER_WITHIN)
        if _header_row(top, wanted) is not None:
            return sheet
    return book.sheet_names[0]


def _header_row(cells: pd.DataFrame, wanted: list[str]) -> int | None:
    """The first row, from 0, that names a wanted column."""
    wanted_names = set(map(same_name, wanted))
    for index, row in enumerate(cells[:HEADER_WITHIN].to_numpy(str)):
        if wanted_names.intersection(map(same_name, row)):
            return index
    return None


def _read_sheet(book: pd.ExcelFile, sheet: str, n_rows: int | None = None) -> pd.DataFrame:
    """The cells from A1 on, with no row taken for a header and no word for a gap."""
    return pd.read_excel(
        book, sheet_name=sheet, nrows=n_rows, header=None, dtype=object, na_filter=False
    )


def _read_markup(xml: IO[bytes]) -> _Markup:
    markup = _Markup()
    for _, element in iterparse(xml):
        if element.tag == _MERGE:
            markup.merged.append(element.attrib["ref"])
        elif element.tag == _ROW:
            for cell in element:
                if cell.find(_FORMULA) is not None:
                    markup.add_formula(cell)
            element.clear()
    return markup


def _with_formulas_marked(cells: pd.DataFrame, addresses: list[str]) -> pd.DataFrame:
    from openpyxl.utils import coordinate_to_tuple  # type: ignore[import-untyped]

    if not addresses:
        return cells
    places = [coordinate_to_tuple(address) for address in addresses]
    # pandas has cut off the last rows and columns if they seemed empty.
    height = max(len(cells), *(row for row, _ in places))
    width = max(len(cells.columns), *(column for _, column in places))
    whole = cells.reindex(index=range(height), columns=range(width))
    grid = whole.to_numpy(object, copy=True)
    for address, (row, column) in zip(addresses, places, strict=True):
        grid[row - 1, column - 1] = _UNCALCULATED + address
    return pd.DataFrame(grid, dtype=object)


def _fill_merged_rows(
    cells: pd.DataFrame, ranges: list[str], header_row: int | None, notes: list[str]
) -> None:
    """Give each row of a merged cell the value, which the file holds in the first alone.

    Nothing is copied sideways: a cell that spans columns is a title or a remark.
    """
    from openpyxl.utils import range_boundaries

    height, width = cells.shape
    filled = []
    for merged in sorted(ranges, key=range_boundaries):
        left, top, _, bottom = range_boundaries(merged)
        column = left - 1
        first_row = top - 1
        is_among_the_values = first_row < height and column < width
        # A tall header's name is no value of the row below it.
        if bottom > top and first_row != header_row and is_among_the_values:
            cells.iloc[first_row + 1 : bottom, column] = cells.iat[first_row, column]
            filled.append(merged)
    if filled:
        notes.append(f"each row of a merged cell has its value: {listed(filled, most=3)}")
