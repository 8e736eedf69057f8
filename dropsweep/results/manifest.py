"""sweep.json: what a run was, as far as its tables do not say."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from dropsweep.errors import DropsweepError
from dropsweep.files import write_text

MANIFEST_FILE = "sweep.json"
FORMAT_VERSION = 1


@dataclass
class DataFacts:
    condition: dict[str, Any]  # the swept data.* values that this entry describes; empty if none are swept
    fingerprint: str
    n_train: int
    n_test: int
    n_holdout: int
    n_classes: int
    majority_share: float  # the test accuracy of always naming the commonest class


@dataclass
class Manifest:
    name: str
    kind: str  # who wrote the folder: "single", "sweep", or "stock" for one of Hydra's own sweepers
    command: list[str]  # the arguments after `dropsweep`, less the output folder and any password
    objective: str
    tolerance: float
    data: list[DataFacts]
    device: str
    versions: dict[str, str]
    ranges: dict[str, list[float]] = field(default_factory=dict)  # searched numeric key: [low, high]
    planned_trials: int = 0  # search rows of the finished sweep; 0 if not known
    labels: dict[str, str] = field(default_factory=dict)  # the cells of overridden keys that are not swept
    identity: dict[str, Any] = field(default_factory=dict)  # what must not change on resuming
    format_version: int = FORMAT_VERSION

    def save(self, folder: Path) -> None:
        write_text(folder / MANIFEST_FILE, json.dumps(asdict(self), indent=2) + "\n")


def load_manifest(folder: Path) -> Manifest | None:
    """The folder's manifest, or None if it has none, as when only the tables were copied."""
    path = folder / MANIFEST_FILE
    if not path.exists():
        return None
    try:
        stored = json.loads(path.read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise DropsweepError(f"{path} has format {stored['format_version']}. Upgrade dropsweep to open it.")
        return Manifest(**stored | {"data": [DataFacts(**facts) for facts in stored["data"]]})
    except (ValueError, KeyError, TypeError) as error:
        raise DropsweepError(f"{path} is damaged ({error!r}). Restore it from a copy.") from error
