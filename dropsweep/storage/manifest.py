"""sweep.json: what a run was, as far as its tables do not say."""

from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from dropsweep.core.rivals import Rivals
from dropsweep.core.setting import Condition, Setting
from dropsweep.errors import DropsweepError
from dropsweep.storage.layout import MANIFEST_FILE
from dropsweep.storage.migrations import FORMAT_VERSION, current_manifest
from dropsweep.system.files import read_json, write_json

NO_DROPOUT = "no dropout"


class Kind(StrEnum):
    SINGLE = "single"
    SWEEP = "sweep"
    STOCK = "stock"  # one of Hydra's own sweepers


@dataclass
class DataFacts:
    """All but the condition are empty for a training function, which brings its own data."""

    # The swept data.* values that this entry describes, as text.
    condition: dict[str, Any] = field(default_factory=dict)
    fingerprint: str = ""
    n_train: int = 0  # of one fold, if there are folds
    n_test: int = 0
    n_holdout: int = 0
    n_folds: int = 0  # 0 for one split
    n_classes: int = 0  # 0 for regression
    score: str | None = None
    # The test score of a model that gives every example the same answer.
    chance_score: float | None = None
    rivals: Rivals = field(default_factory=Rivals)  # empty until the run has ended

    @property
    def sizes(self) -> str:
        if self.n_folds:
            folds = f"{self.n_folds} folds that each train on {self.n_train:,}"
            return f"{folds} of {self.n_test:,} examples"
        unseen = f"{self.n_test:,} test and {self.n_holdout:,} holdout"
        return f"{self.n_train:,} training, {unseen} examples"

    def describes(self, condition: Condition) -> bool:
        return condition.is_part_of(self.condition)


@dataclass
class Provenance:
    """What trained the trials from `first_trial` on."""

    first_trial: int
    device: str
    versions: dict[str, str]


@dataclass
class Manifest:
    name: str
    kind: Kind
    command: list[str]  # the arguments after `dropsweep`, less the output folder and any password
    objective: str
    tolerance: float  # the first condition's; each row has its own
    data: list[DataFacts]
    device: str  # of the first command, as are the versions; `provenance` has every command's
    versions: dict[str, str]
    provenance: list[Provenance] = field(default_factory=list)
    # Another phrase if the model is still random with every site at 0.
    reference_name: str = NO_DROPOUT
    # The lowest and the highest value of each searched key that is a number.
    ranges: dict[str, list[float]] = field(default_factory=dict)
    # The whole setting that the config has, if it can be trained. It is confirmed as `current`.
    current_setting: dict[str, Any] = field(default_factory=dict)
    planned_trials: int = 0  # search rows of the finished sweep; 0 if not known
    # The most points of a search that may stop early, under each condition. 0 if it may not.
    most_points: int = 0
    # The first trial since the sweep last ran to its end. None if it has not been run since.
    unfinished_since: int | None = None
    # What every row says of the keys that are overridden but not swept.
    labels: dict[str, str] = field(default_factory=dict)
    # What must not change on resuming: each key's values.
    identity: dict[str, Any] = field(default_factory=dict)
    # For keys that are newer than the sweep, the values under which its trials ran.
    earlier_defaults: dict[str, Any] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION

    @property
    def current(self) -> Setting | None:
        return Setting(self.current_setting) if self.current_setting else None

    @property
    def condition_keys(self) -> list[str]:
        return list(self.data[0].condition)

    def save(self, folder: Path) -> None:
        write_json(folder / MANIFEST_FILE, asdict(self))


def load_manifest(folder: Path) -> Manifest | None:
    """The folder's manifest, or None if it has none, as when only the tables were copied."""
    path = folder / MANIFEST_FILE
    if not path.exists():
        return None
    try:
        stored = current_manifest(read_json(path), str(path))
        stored["kind"] = Kind(stored["kind"])
        stored["data"] = [_load_facts(facts) for facts in stored["data"]]
        stored["provenance"] = [Provenance(**entry) for entry in stored["provenance"]]
        return Manifest(**stored)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DropsweepError(f"{path} is damaged ({error!r}). Restore it from a copy.") from error


def records_its_end(folder: Path) -> bool:
    """A loaded `unfinished_since` is None for a finished sweep and for an earlier format alike."""
    return "unfinished_since" in read_json(folder / MANIFEST_FILE)


def _load_facts(stored: dict[str, Any]) -> DataFacts:
    facts = DataFacts(**stored)
    if "rivals" in stored:
        facts.rivals = Rivals.load(stored["rivals"])
    return facts
