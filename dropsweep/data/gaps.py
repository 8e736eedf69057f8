"""Empty cells in a column of IDs.

A spreadsheet saves merged cells with the ID in the first row alone. If each empty cell then stood
for a group of its own, every group would cross the splits.
"""

import pandas as pd

from dropsweep.errors import DropsweepError


def look_merged(ids: pd.Series) -> bool:
    """Whether the empty cells seem to continue the ID above them."""
    is_empty = ids.isna()
    if not is_empty.any() or is_empty.iloc[0]:
        return False
    if is_empty.mean() >= 0.5:
        return True
    # Where IDs are merely missing, those above the gaps are written in other rows too.
    is_written_once = ~ids.duplicated(keep=False)
    continues_such_an_id = is_written_once.astype(float).mask(is_empty).ffill()[is_empty]
    return bool(continues_such_an_id.mean() > 0.5)


def merged_cells(ids: pd.Series, way_out: str) -> DropsweepError:
    return DropsweepError(
        f"{_where_empty(ids)}, as merged cells leave it. Those rows would be parted from their "
        f"groups. Write the ID in every row. {way_out}"
    )


def check_gaps(ids: pd.Series, notes: list[str]) -> None:
    """Refuse a group column that merged cells left empty, and tell of any other gaps in it."""
    if look_merged(ids):
        raise merged_cells(ids, way_out="A row that belongs with no other needs an ID of its own.")
    if ids.hasnans:
        notes.append(f"{_where_empty(ids)}; each of those counts as a group of its own")


def _where_empty(ids: pd.Series) -> str:
    is_empty = ids.isna()
    return f"'{ids.name}' is empty in {is_empty.sum():,} rows, the first at row {is_empty.idxmax()}"
