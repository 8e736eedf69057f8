"""Bringing what an earlier release stored up to the current format. Everything is migrated as it is read.

A new config key needs an entry in the identity's step: the value under which the old trials ran.
"""

from collections.abc import Callable
from typing import Any

from dropsweep.errors import DropsweepError

FORMAT_VERSION = 2

Stored = dict[str, Any]


def _identity_1(stored: Stored) -> Stored:
    """Format 2 lists each key's distinct values, so that the order of conditions and choices does not matter."""
    added: Stored = {"checkpoint": "last", "objective.score": "accuracy", "sweep.fixed": []}
    identity = {key: [value] for key, value in added.items()}
    for key, value in stored.items():
        name = key.partition(" (variant")[0]
        identity.setdefault(name, []).append(sorted(value) if name == "seed" else value)
    if any(target.startswith("dropsweep.models.") for target in identity.get("model._target_", [])):
        identity.setdefault("model.dropout0", []).append(0.0)
    identity["the code"] = identity.pop("the model's file", [])
    return identity


def _manifest_1(stored: Stored) -> Stored:
    data = [
        {name: value for name, value in facts.items() if name != "majority_share"}
        | {"score": "accuracy", "chance_score": facts["majority_share"]}
        for facts in stored["data"]
    ]
    identity = _identity_1(stored["identity"]) if stored["kind"] == "sweep" else stored["identity"]
    provenance = [{"first_trial": 0, "device": stored["device"], "versions": stored["versions"]}]
    return stored | {"data": data, "identity": identity, "provenance": provenance}


def _study_1(stored: Stored) -> Stored:
    return stored | {"identity": _identity_1(stored["identity"])}


def _migrated(stored: Stored, steps: dict[int, Callable[[Stored], Stored]], what: str) -> Stored:
    if stored["format_version"] > FORMAT_VERSION:
        raise DropsweepError(
            f"{what} has format {stored['format_version']}. Upgrade dropsweep to open it."
        )
    for version in range(stored["format_version"], FORMAT_VERSION):
        stored = steps[version](stored)
    return stored | {"format_version": FORMAT_VERSION}


def current_manifest(stored: Stored, what: str) -> Stored:
    return _migrated(stored, {1: _manifest_1}, what)


def current_study_attributes(stored: Stored, what: str) -> Stored:
    return _migrated(stored, {1: _study_1}, what)


def is_format_1(cells: Any) -> bool:
    """Tables travel alone and carry no version, so their columns tell. Takes a frame or one row."""
    return "test_score" not in cells and "test_acc" in cells


def current_cells(cells: Any, objective: str = "gap", tolerance: float = 0.01) -> Any:
    """A frame or one row, of results or history, with the columns that its format lacks."""
    if not is_format_1(cells):
        return cells
    added = {
        f"{split}_score": cells[f"{split}_acc"]
        for split in ("train", "test", "holdout")
        if f"{split}_acc" in cells
    }
    if "state" in cells:
        rule = {
            "objective.name": objective,
            "objective.score": "accuracy",
            "objective.tolerance": tolerance,
        }
        added |= {"role": None, "best_epoch": float("nan")} | {
            key: rule[key] for key in rule if key not in cells
        }
    return cells | added if isinstance(cells, dict) else cells.assign(**added)
