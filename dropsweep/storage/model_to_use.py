"""Finding the model in a run's folder that predictions are made with."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dropsweep.config.schema import BUILT_IN_MODELS
from dropsweep.core.trial import Phase
from dropsweep.errors import DropsweepError
from dropsweep.storage import layout
from dropsweep.storage.config_file import read_config
from dropsweep.storage.folder import Folder
from dropsweep.storage.identity import CODE_ENTRY
from dropsweep.storage.manifest import Manifest, load_manifest
from dropsweep.storage.migrations import current_inputs
from dropsweep.system.files import read_json

# Entries of an inputs.json.
MODEL_CODE = "model_code"  # a `ModelCode`
TEMPERATURE = "temperature"  # by which a finished model's logits are divided


@dataclass(frozen=True)
class ModelCode:
    """The code of a user's model, as it was when the weights were trained."""

    digest: str
    outputs: list[float] | None  # for made-up examples; None if it gave none
    covers_imports: bool = True


@dataclass(frozen=True)
class ModelToUse:
    weights_file: Path
    inputs: dict[str, Any] | None  # None if none were stored with the weights
    config: dict[str, Any]
    manifest: Manifest | None  # of the run that trained it
    code: ModelCode | None  # None for a built-in model, or if nothing is known


def model_to_use(folder: Folder, condition_number: int | None) -> ModelToUse:
    """The recommended model or, where there is none, the winner or a single run's model."""
    home = _home(folder, condition_number)
    config_files = [*home.glob(f"{layout.EXPERIMENT}/*.yaml"), *home.glob(layout.CONFIG_FILE)]
    config = read_config(config_files[0]) if config_files else {}
    if config.get("trainer"):
        raise DropsweepError(
            f"{folder.path} was trained by a function or a command, which alone knows its model."
        )

    weights_file = home / layout.WEIGHTS_FILE
    if not isinstance(config.get("model"), dict) or not weights_file.exists():
        raise DropsweepError(
            f"{folder.path} has no trained model. A run that completes leaves one, and so does "
            "a sweep by dropsweep's own sweeper when it ends."
        )

    inputs = None
    if (home / layout.INPUTS_FILE).exists():
        inputs = current_inputs(read_json(home / layout.INPUTS_FILE), config.get("data", {}))
    manifest = load_manifest(folder.path)
    code = _stored_code(inputs, home) or _code_in_manifest(manifest, config["model"])
    return ModelToUse(weights_file, inputs, config, manifest, code)


def _stored_code(inputs: dict[str, Any] | None, home: Path) -> ModelCode | None:
    if not inputs or MODEL_CODE not in inputs:
        return None
    try:
        stored = inputs[MODEL_CODE]
        outputs = stored["outputs"]
        if outputs is not None:
            outputs = [float(output) for output in outputs]
        return ModelCode(stored["digest"], outputs)
    except (KeyError, TypeError, ValueError) as error:
        raise DropsweepError(
            f"{home / layout.INPUTS_FILE} is damaged ({error!r}). Restore it from a copy."
        ) from error


def _code_in_manifest(manifest: Manifest | None, model: dict[str, Any]) -> ModelCode | None:
    """Earlier releases stored only a digest of the model's own file, and only in the manifest."""
    if manifest is None or model.get("_target_") in BUILT_IN_MODELS:
        return None
    digests = [digest for digest in manifest.identity.get(CODE_ENTRY, []) if digest]
    # If the sweep searched the models of several files, it does not say which digest is whose.
    if len(digests) != 1:
        return None
    (digest,) = digests
    return ModelCode(digest, outputs=None, covers_imports=False)


def _home(folder: Folder, condition_number: int | None) -> Path:
    """The folder that holds the model's files, if there are any."""
    for name in (layout.RECOMMENDED, layout.WINNER):
        if (folder.path / name).is_dir():
            return _of_condition(folder, folder.path / name, condition_number)

    if condition_number is not None:
        raise DropsweepError(f"{folder.path} holds one model.")
    single_runs = [record for record in folder.records() if record.phase == Phase.SINGLE]
    if single_runs:
        return folder.trial(single_runs[-1].number).path
    # The user may have named a model's own folder.
    return folder.path


def _of_condition(folder: Folder, home: Path, wanted: int | None) -> Path:
    numbers = sorted(int(path.name) for path in home.glob("*/") if path.name.isdecimal())
    if not numbers:
        if wanted is not None:
            raise DropsweepError(f"{folder.path} holds one model.")
        return home
    if wanted not in numbers:
        listed = ", ".join(map(str, numbers))
        raise DropsweepError(
            f"{folder.path} holds conditions {listed}. Choose one with --condition."
        )
    return home / str(wanted)
