"""trials/N: what a trial leaves beside its row."""

import io
import shutil
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from dropsweep.core.trial import Examples, TrialResult, Weights
from dropsweep.errors import DropsweepError
from dropsweep.storage import layout
from dropsweep.system.files import write_bytes, write_json, write_text
from dropsweep.system.redaction import redact


@dataclass(frozen=True)
class TrialFolder:
    path: Path

    @property
    def config_file(self) -> Path:
        return self.path / layout.CONFIG_FILE

    @property
    def weights_file(self) -> Path:
        return self.path / layout.WEIGHTS_FILE

    @property
    def inputs_file(self) -> Path:
        return self.path / layout.INPUTS_FILE

    @property
    def examples_file(self) -> Path:
        return self.path / layout.EXAMPLES_FILE

    @property
    def finished(self) -> "TrialFolder":
        """Where the weights and inputs of its finished model are."""
        return TrialFolder(self.path / layout.FINISHED)

    def start(self, config_yaml: str) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        write_text(self.config_file, config_yaml)

    def has_started(self) -> bool:
        return self.config_file.exists()

    def save(self, result: TrialResult) -> None:
        if result.traceback:
            write_text(self.path / layout.TRACEBACK_FILE, redact(result.traceback))
        if result.examples:
            write_bytes(self.examples_file, _packed(result.examples))
        if result.finished_weights:
            self.finished._save_weights(result.finished_weights)
        if result.weights:
            self._save_weights(result.weights)

    def _save_weights(self, weights: Weights) -> None:
        self.path.mkdir(exist_ok=True)
        # The weights come last, so that they never stand without their inputs.
        write_json(self.inputs_file, weights.inputs)
        write_bytes(self.weights_file, weights.packed)

    def discard_weights(self) -> None:
        self.weights_file.unlink(missing_ok=True)
        self.inputs_file.unlink(missing_ok=True)
        shutil.rmtree(self.finished.path, ignore_errors=True)

    def traceback(self) -> str:
        path = self.path / layout.TRACEBACK_FILE
        return path.read_text(encoding="utf-8") if path.exists() else ""

    def examples(self) -> Examples:
        """Empty if the trial stored none, or only the tables were copied."""
        if not self.examples_file.exists():
            return Examples()
        try:
            with np.load(self.examples_file, allow_pickle=False) as stored:
                return Examples(**stored)
        except (ValueError, TypeError, EOFError, BadZipFile) as error:
            raise DropsweepError(
                f"{self.examples_file} is damaged. Restore it from a copy, or delete it."
            ) from error


def _packed(examples: Examples) -> bytes:
    arrays = {name: array for name, array in vars(examples).items() if array is not None}
    packed = io.BytesIO()
    np.savez(packed, **arrays)
    return packed.getvalue()
