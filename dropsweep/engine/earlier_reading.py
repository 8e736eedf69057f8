"""Whether a table still means what it did when an earlier release swept it.

The data's fingerprint cannot tell: standardised, a column is the same in any unit. And where it
does differ, it does not say why.
"""

import math
from typing import Any

from dropsweep.data.wording import listed
from dropsweep.errors import DropsweepError
from dropsweep.storage import layout
from dropsweep.storage.folder import Folder
from dropsweep.system.files import read_json

_Inputs = dict[str, Any]  # the contents of an inputs.json

# Units lie further apart than this, and the same column under another split lies closer.
_RATIO_OF_UNITS = 30


def require_same_reading(folder: Folder, inputs_by_condition: list[_Inputs | None]) -> None:
    """Raises if a model that an earlier release stored here took none of these inputs."""
    current = [inputs for inputs in inputs_by_condition if inputs and _is_of_a_table(inputs)]
    if not current:
        return
    for file in sorted((folder.path / layout.WINNER).rglob(layout.INPUTS_FILE)):
        stored = read_json(file)
        is_of_this_release = "seen" in stored
        if is_of_this_release or not _is_of_a_table(stored):
            continue
        changes = min((_changes(stored, inputs) for inputs in current), key=len)
        if changes:
            raise DropsweepError(
                f"{folder.path} holds trials of an earlier release, and the table now reads "
                f"differently: {listed(changes, most=8)}. If the file and the command are the "
                "same, the changelog says why. The sweep still loads, reports and predicts, but "
                "new trials could not be compared with it. Choose another hydra.sweep.dir."
            )


def _is_of_a_table(inputs: _Inputs) -> bool:
    entries = inputs.get("encoding", {}).values()
    return bool(entries) and all(isinstance(entry, dict) for entry in entries)


def _changes(stored: _Inputs, current: _Inputs) -> list[str]:
    before = stored["encoding"]
    now = current["encoding"]
    changes = []
    for name in before | now:
        change = _change(before.get(name), now.get(name))
        if change:
            changes.append(f"'{name}' {change}")
    # Format 1 has only classes, and no entry for the target.
    change = _change(stored.get("target", {"labels": []}), current["target"])
    if change:
        changes.append(f"the target {change}")
    return changes


def _change(before: dict[str, Any] | None, now: dict[str, Any] | None) -> str | None:
    """From a column's two entries, which are None where it is no feature."""
    if _kind(before) != _kind(now):
        return f"was {_kind(before)} and is now {_kind(now)}"
    if not before or not now or "mean" not in before:
        return None
    ratio = _size(now) / _size(before)
    if 1 / _RATIO_OF_UNITS < ratio < _RATIO_OF_UNITS:
        return None
    return f"has another unit (its mean was {before['mean']:.4g} and is now {now['mean']:.4g})"


def _kind(entry: dict[str, Any] | None) -> str:
    if entry is None:
        return "left out"
    return "numbers" if "mean" in entry else "categories"


def _size(entry: dict[str, Any]) -> float:
    return math.hypot(entry["mean"], entry["scale"])
