"""winner/ and recommended/: weights, how to feed them, and an experiment that trains them again."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dropsweep.config.data_schema import READING_KEYS
from dropsweep.config.schema import Config, flatten
from dropsweep.storage import layout
from dropsweep.storage.config_file import experiment_of, experiment_yaml, read_config
from dropsweep.storage.folder import Folder
from dropsweep.storage.trial_folder import TrialFolder
from dropsweep.system.files import read_json, replacing, write_json, write_text

# These may change when a sweep resumes, and the weights are still the same.
_UNIMPORTANT_KEYS = ("defaults", *(f"data.{key}" for key in READING_KEYS))


@dataclass(frozen=True)
class SavedModel:
    folder: Folder
    name: str  # layout.WINNER or layout.RECOMMENDED
    condition_number: int | None = None  # from 1, if the sweep has several

    @property
    def path(self) -> Path:
        if self.condition_number is None:
            return self.folder.path / self.name
        return self.folder.path / self.name / str(self.condition_number)

    @property
    def config_file(self) -> Path:
        return self.path / layout.EXPERIMENT / f"{self.name}.yaml"

    @property
    def weights_file(self) -> Path:
        return self.path / layout.WEIGHTS_FILE

    @property
    def inputs_file(self) -> Path:
        return self.path / layout.INPUTS_FILE

    def holds(self, config: Config) -> bool:
        """Whether there are weights here, and they were trained with this config."""
        if not (self.weights_file.exists() and self.config_file.exists()):
            return False
        stored = flatten(read_config(self.config_file))
        wanted = flatten(experiment_of(config))
        # An earlier release did not have every key.
        compared = (stored.keys() & wanted.keys()) - set(_UNIMPORTANT_KEYS)
        return all(stored[key] == wanted[key] for key in compared)

    def save(self, config: Config, trial: TrialFolder, inputs: dict[str, Any] | None) -> None:
        """Take a trial's model, unless it is here already. `inputs` serves if it stored none."""
        is_here = self.holds(config)
        if not is_here:
            # Weights must never stand beside another trial's config, even for a moment.
            self.weights_file.unlink(missing_ok=True)
        self.config_file.parent.mkdir(parents=True, exist_ok=True)
        write_text(self.config_file, experiment_yaml(config))
        if is_here and self.inputs_file.exists():
            # The trial may have been replayed, on a CPU or a release that rounds in another way.
            return
        if trial.inputs_file.exists():
            inputs = read_json(trial.inputs_file)
        if inputs is not None:
            write_json(self.inputs_file, inputs)
        if trial.weights_file.exists():
            _copy(trial.weights_file, self.weights_file)

    def give_back(self, trial: TrialFolder) -> None:
        """Copy the model's files to the trial that they came from, and that has lost its own."""
        trial.path.mkdir(parents=True, exist_ok=True)
        if self.inputs_file.exists():
            _copy(self.inputs_file, trial.inputs_file)
        _copy(self.weights_file, trial.weights_file)


def _copy(source: Path, target: Path) -> None:
    with replacing(target) as scratch:
        shutil.copyfile(source, scratch)
