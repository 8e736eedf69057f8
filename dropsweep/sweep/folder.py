"""What a controller takes over from its folder: the right to record, and the rows so far."""

import secrets
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dropsweep.files import write_text
from dropsweep.jobs.job import TOKEN_FILE, Finished
from dropsweep.results.columns import HISTORY_FILE, RESULTS_FILE
from dropsweep.results.load import read_table
from dropsweep.results.write import Row, table_lock


@contextmanager
def controller_token(folder: Path) -> Iterator[str]:
    """Jobs record only while the folder holds their controller's token, which shuts out a dead one's strays."""
    token = secrets.token_hex(8)
    with table_lock(folder):
        write_text(folder / TOKEN_FILE, token)
        for name in (RESULTS_FILE, HISTORY_FILE):
            for scratch in folder.glob(f".{name}.*.tmp"):
                scratch.unlink()
    try:
        yield token
    finally:
        (folder / TOKEN_FILE).unlink(missing_ok=True)


def read_runs(folder: Path) -> list[Finished]:
    if not (folder / RESULTS_FILE).exists():
        return []
    epochs: dict[int, list[Row]] = defaultdict(list)
    if (folder / HISTORY_FILE).exists():
        for epoch in read_table(folder / HISTORY_FILE).sort_values("epoch").drop(columns="sweep").to_dict("records"):
            epochs[epoch.pop("trial")].append(epoch)
    rows = read_table(folder / RESULTS_FILE, keys_as_text=True).to_dict("records")
    return [Finished(row, epochs[row["trial"]]) for row in rows]
