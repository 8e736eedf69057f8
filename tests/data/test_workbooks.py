"""What a spreadsheet shows, where its file holds something else."""

import datetime
import io
import zipfile

import numpy as np
import openpyxl
import pytest

from dropsweep import DropsweepError
from dropsweep.data.encoders import Encoder


def sheet_of(frame, above=()):
    sheet = openpyxl.Workbook().active
    for row in [*above, list(frame), *frame.to_numpy().tolist()]:
        sheet.append(row)
    return sheet


def saved(sheet, replacing=("", "")):
    """`replacing` edits the XML, since openpyxl stores no formula's value."""
    file = io.BytesIO()
    sheet.parent.save(file)
    edited = io.BytesIO()
    with zipfile.ZipFile(file) as before, zipfile.ZipFile(edited, "w") as after:
        for name in before.namelist():
            xml = before.read(name).decode().replace("<v />", "<v></v>").replace("<v/>", "<v></v>")
            after.writestr(name, xml.replace(*replacing))
    return edited.getvalue()


def test_each_row_of_a_merged_cell_is_in_its_group(read, frame):
    frame = frame.assign(litter=[f"litter {row // 3}" for row in range(60)])
    sheet = sheet_of(frame, above=[[], ["Our litters"]])
    sheet.merge_cells("A2:E2")
    for top in range(4, 64, 3):
        sheet.merge_cells(f"E{top}:E{top + 2}")
    sheet["A65"] = None
    sheet.merge_cells("A65:E66")

    data = read(saved(sheet), "book.xlsx", group="litter")
    assert data.fingerprint == read(frame, group="litter").fingerprint
    assert np.bincount(data.groups()).tolist() == [3] * 20
    assert any("merged cell" in note and "E4:E6" in note for note in data.notes)


def test_a_tall_header_is_no_row(read, frame):
    sheet = sheet_of(frame)
    sheet.insert_rows(2)
    sheet["A2"] = "in euros"
    for column in "BCD":
        sheet.merge_cells(f"{column}1:{column}2")
    assert read(saved(sheet), "book.xlsx").fingerprint == read(frame).fingerprint


def with_formulas(frame):
    return sheet_of(frame.assign(double=[f"=2*B{row}" for row in range(2, 62)]))


@pytest.mark.parametrize("stored", ["<v></v>", "", "<v>0</v>"])
def test_formulas_that_were_never_worked_out_are_named(read, frame, stored):
    with pytest.raises(DropsweepError, match=r"'double' .* not stored, the first in cell E2"):
        read(saved(with_formulas(frame), ("<v></v>", stored)), "book.xlsx")


def test_a_column_of_such_formulas_may_be_dropped(read, frame):
    data = read(saved(with_formulas(frame)), "book.xlsx", drop=["Double"])
    assert data.fingerprint == read(frame).fingerprint


def test_a_formula_may_give_a_number_or_empty_text(read, frame):
    sheet = with_formulas(frame)
    data = read(saved(sheet, ("<v></v>", "<v>7</v>")), "book.xlsx")
    assert data.inputs()["encoding"]["double"]["mean"] == 7
    as_text = saved(sheet, ('"><f>', '" t="str"><f>'))
    assert read(as_text, "book.xlsx").fingerprint == read(frame).fingerprint


def test_new_rows_may_have_formulas_in_a_column_that_the_model_does_not_use(read, frame, tmp_path):
    data = read(frame)
    path = tmp_path / "new.xlsx"
    path.write_bytes(saved(with_formulas(frame)))
    assert np.array_equal(Encoder.load(data.inputs()).transform(path)[0], data.arrays().features)


def test_percentages_and_times_are_the_same_as_in_the_sheets_csv(read, frame):
    minutes = frame["price"].round().astype(int).tolist()
    typed = frame.assign(
        share=frame["age"] / 100,
        start=[datetime.time(each // 60 % 24, each % 60) for each in minutes],
        wait=np.array([datetime.timedelta(minutes=each) for each in minutes], object),
    )
    shown = frame.assign(
        share=frame["age"].map("{}%".format),
        start=[time.strftime("%I:%M %p") for time in typed["start"]],
        wait=[f"{each // 60}:{each % 60:02}:00" for each in minutes],
    )
    encoding = read(saved(sheet_of(typed)), "book.xlsx").inputs()["encoding"]
    assert encoding == read(shown).inputs()["encoding"]
    assert 0.18 < encoding["share"]["mean"] < 0.4
    assert 500 * 60 < encoding["wait"]["mean"] < 3000 * 60
