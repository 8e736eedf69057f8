"""Bringing what an earlier release stored up to the current format, as it is read.

Names are spelled out here, because they are those of the old formats and must never change.
A new config key needs an entry in the identity's step: the value under which the old trials ran.
"""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dropsweep.errors import DropsweepError
from dropsweep.storage.layout import MANIFEST_FILE
from dropsweep.system.files import read_json

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 4

_OF_A_FINISHED_MODEL = (
    "finished_test_loss",
    "finished_test_score",
    "finished_holdout_loss",
    "finished_holdout_score",
    "finished_epoch",
    "temperature",
)

# How a user's own data was divided and encoded up to format 3.
_ONE_PLAIN_SPLIT = {"data.folds": 0, "data.clip": None, "data.bins": 0}

# A generous guess at a column's range, where only its mean and deviation were stored.
_DEVIATIONS_IN_RANGE = 10

Stored = dict[str, Any]
Step = Callable[[Stored], Stored]  # from one format to the next


def current_manifest(stored: Stored, what: str) -> Stored:
    steps = {1: _manifest_from_1, 2: _manifest_from_2, 3: _manifest_from_3}
    return _migrated(stored, steps, what)


def study_identity(attributes: Stored, what: str) -> Stored | None:
    """What a study's trials ran under. None if its attributes are not ours."""
    if "dropsweep" in attributes:
        stored = attributes["dropsweep"]
    elif "identity" in attributes:  # format 1 had an attribute for each entry
        stored = attributes
    else:
        return None
    return _migrated(stored, {1: _study_from_1, 2: _unchanged, 3: _study_from_3}, what)["identity"]


def current_frame(frame: "pd.DataFrame", folder: Path | None = None) -> "pd.DataFrame":
    """Results or history, with the columns that its format lacks. `folder` is where it lay."""
    return frame.assign(**_lacking_cells(frame, folder))


def current_row(row: Stored) -> Stored:
    return row | _lacking_cells(row, folder=None)


def current_inputs(inputs: Stored, data_config: Stored) -> Stored:
    """The contents of an inputs.json. It carries no version, so its entries tell."""
    if "reading" not in inputs and "numeric" in data_config:
        inputs = _inputs_from_1(inputs, data_config)
    if "seen" not in inputs:
        inputs = _inputs_from_2(inputs)
    return inputs


def _inputs_from_1(inputs: Stored, data_config: Stored) -> Stored:
    """How a table is read stood in the config alone."""
    return inputs | {
        "reading": {"lenient": data_config["numeric"]},
        "file_options": {"decimal": data_config["decimal"], "encoding": data_config["encoding"]},
    }


def _inputs_from_2(inputs: Stored) -> Stored:
    """90% was 90, and a duration counted the units of its type. No column's range was kept."""
    try:
        seen = _seen_in_format_2(inputs["encoding"])
        reading = inputs.get("reading", {}) | {"units_as_written": True}
    except (KeyError, TypeError, ValueError, AttributeError):
        return inputs  # It is damaged, which loading it will say.
    return inputs | {"reading": reading, "seen": seen}


def _seen_in_format_2(encoding: Stored) -> Stored:
    """A share of 1 stands for one that is not known, since no rows can exceed it."""
    seen = {}
    is_of_arrays = isinstance(encoding.get("mean"), list)
    if is_of_arrays:
        for index, mean in enumerate(encoding["mean"]):
            seen[str(index)] = _numbers_around(mean, encoding["scale"][index], empty_share=1)
        return seen
    for name, entry in encoding.items():
        if "categories" in entry:
            seen[name] = {"empty_share": 1, "unknown_share": 0}
        else:
            empty_share = 1 if entry["missing_flag"] else 0
            seen[name] = _numbers_around(entry["mean"], entry["scale"], empty_share)
    return seen


def _numbers_around(mean: float, scale: float, empty_share: int) -> Stored:
    lowest = mean - _DEVIATIONS_IN_RANGE * scale
    highest = mean + _DEVIATIONS_IN_RANGE * scale
    return {
        "lowest": lowest,
        "highest": highest,
        "low": lowest,
        "high": highest,
        "tail_share": 1,
        "empty_share": empty_share,
    }


def _migrated(stored: Stored, steps: Mapping[int, Step], what: str) -> Stored:
    version = stored["format_version"]
    if version > FORMAT_VERSION:
        raise DropsweepError(f"{what} has format {version}. Upgrade dropsweep to open it.")
    for earlier in range(version, FORMAT_VERSION):
        stored = steps[earlier](stored)
    return stored | {"format_version": FORMAT_VERSION}


def _manifest_from_1(stored: Stored) -> Stored:
    data = []
    for old_facts in stored["data"]:
        facts = old_facts | {"score": "accuracy"}
        facts["chance_score"] = facts.pop("majority_share")
        data.append(facts)

    identity = stored["identity"]
    if stored["kind"] == "sweep":
        identity = _identity_from_1(identity)

    provenance = {"first_trial": 0, "device": stored["device"], "versions": stored["versions"]}
    return stored | {"data": data, "identity": identity, "provenance": [provenance]}


def _manifest_from_2(stored: Stored) -> Stored:
    """A key that was typed as "+key" was stored so. The search's first row has `own_point`."""
    ranges = {key.lstrip("+"): ends for key, ends in stored.get("ranges", {}).items()}
    kept = {name: value for name, value in stored.items() if name != "own_point"}
    return kept | {"ranges": ranges}


def _manifest_from_3(stored: Stored) -> Stored:
    return _study_from_3(stored) | {"earlier_defaults": _keys_new_in_4(stored["identity"])}


def _study_from_3(stored: Stored) -> Stored:
    new_keys = _keys_new_in_4(stored["identity"])
    return stored | {"identity": stored["identity"] | {key: [new_keys[key]] for key in new_keys}}


def _keys_new_in_4(identity: Stored) -> Stored:
    is_own_data = "data.test_share" in identity
    return _ONE_PLAIN_SPLIT if is_own_data else {}


def _unchanged(stored: Stored) -> Stored:
    return stored


def _study_from_1(stored: Stored) -> Stored:
    return stored | {"identity": _identity_from_1(stored["identity"])}


def _identity_from_1(stored: Stored) -> Stored:
    """Format 2 lists each key's distinct values, so that their order does not matter."""
    identity: Stored = {
        "checkpoint": ["last"],
        "objective.score": ["accuracy"],
        "sweep.fixed": [[]],
    }
    for key_and_variant, value in stored.items():
        key = key_and_variant.partition(" (variant")[0]
        if key == "seed":
            value = sorted(value)
        identity.setdefault(key, []).append(value)

    targets = identity.get("model._target_", [])
    if any(target.startswith("dropsweep.models.") for target in targets):
        identity.setdefault("model.dropout0", []).append(0.0)
    identity["the code"] = identity.pop("the model's file", [])
    return identity


def _lacking_cells(cells: Any, folder: Path | None) -> Stored:
    """For a frame or one row. Tables travel alone and carry no version, so their columns tell."""
    return _lacking_in_format_1(cells, folder) | _lacking_in_format_2(cells)


def _lacking_in_format_2(cells: Any) -> Stored:
    """No model was finished."""
    is_of_results = "state" in cells
    if not is_of_results:
        return {}
    return {name: math.nan for name in _OF_A_FINISHED_MODEL if name not in cells}


def _lacking_in_format_1(cells: Any, folder: Path | None) -> Stored:
    is_format_1 = "test_acc" in cells and "test_score" not in cells
    if not is_format_1:
        return {}

    lacking = {}
    for split in ("train", "test", "holdout"):
        if f"{split}_acc" in cells:
            lacking[f"{split}_score"] = cells[f"{split}_acc"]

    is_of_results = "state" in cells
    if is_of_results:
        lacking |= {"role": None, "best_epoch": math.nan}
        rule = _rule_of_format_1(folder)
        lacking |= {key: value for key, value in rule.items() if key not in cells}
    return lacking


def _rule_of_format_1(folder: Path | None) -> Stored:
    """It stood in the manifest. A table without one gets the defaults of its time."""
    manifest = {}
    if folder is not None and (folder / MANIFEST_FILE).exists():
        manifest = read_json(folder / MANIFEST_FILE)
    return {
        "objective.name": manifest.get("objective", "gap"),
        "objective.score": "accuracy",
        "objective.tolerance": manifest.get("tolerance", 0.01),
    }
