"""The files that name and hold a finished sweep's models: optimization_results.yaml, winner/ and recommended/."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from dropsweep.config.data_schema import READING_KEYS
from dropsweep.config.overrides import escaped, unescaped
from dropsweep.config.schema import BUILT_IN_MODELS, Config, as_dict, flatten
from dropsweep.core.trial import Phase
from dropsweep.errors import DropsweepError
from dropsweep.storage import layout
from dropsweep.storage.folder import Folder
from dropsweep.system.files import read_json, replacing, write_json, write_text

_PACKAGE_LINE = "# @package _global_\n"


def config_yaml(values: dict[str, Any]) -> str:
    return OmegaConf.to_yaml(escaped(values))


def read_config(path: Path) -> dict[str, Any]:
    """A config that we wrote. Nothing is resolved in it, so someone else's can reach no resolver."""
    try:
        return unescaped(OmegaConf.to_container(OmegaConf.load(path), resolve=False))
    except Exception as error:
        raise DropsweepError(f"Cannot read {path}: {str(error).splitlines()[0]}") from error


def save_optimum(folder: Folder, answers: list[dict[str, Any]], has_conditions: bool) -> None:
    body = {"conditions": answers} if has_conditions else answers[0]
    write_text(folder.path / layout.OPTIMUM_FILE, OmegaConf.to_yaml({"name": "optuna", **body}))


class SavedModel:
    """winner/ or recommended/: weights, how to feed them, and an experiment that trains them again."""

    def __init__(self, folder: Folder, name: str, condition: int | None = None) -> None:
        """Conditions count from 1, if there are several."""
        self.home = folder.path / name / str(condition or "")
        self.experiment = self.home / "experiment" / f"{name}.yaml"
        self.weights, self.inputs = self.home / layout.WEIGHTS_FILE, self.home / layout.INPUTS_FILE

    def holds(self, config: Config) -> bool:
        """Whether the weights here were trained with this config. An earlier format lacks the newer keys."""
        if not (self.weights.exists() and self.experiment.exists()):
            return False
        stored, wanted = flatten(read_config(self.experiment)), flatten(_experiment(config))
        unimportant = ("defaults", "data.max_gib", *(f"data.{key}" for key in READING_KEYS))
        return all(
            stored[key] == wanted[key]
            for key in stored.keys() & wanted.keys()
            if key not in unimportant
        )

    def save(self, config: Config, trial: Path, inputs: dict[str, Any] | None) -> None:
        """`inputs` serves if the trial stored none. Weights never stand beside another trial's config."""
        if self.holds(config) and not (trial / layout.WEIGHTS_FILE).exists():
            return
        self.experiment.parent.mkdir(parents=True, exist_ok=True)
        if not self.holds(config):
            self.weights.unlink(missing_ok=True)
        write_text(self.experiment, _PACKAGE_LINE + config_yaml(_experiment(config)))
        if inputs is not None:
            own = trial / layout.INPUTS_FILE
            write_json(self.inputs, read_json(own) if own.exists() else inputs)
        if (trial / layout.WEIGHTS_FILE).exists():
            with replacing(self.weights) as scratch:
                shutil.copyfile(trial / layout.WEIGHTS_FILE, scratch)


@dataclass(frozen=True)
class StoredModel:
    weights: Path
    inputs: dict[str, Any] | None  # None for a single run in format 1
    config: dict[str, Any]


def model_to_use(folder: Folder, condition: int | None) -> StoredModel:
    """The recommended model, a single run's, or the winner of a sweep from before there were recommendations."""
    homes = [
        folder.path / name
        for name in (layout.RECOMMENDED, layout.WINNER)
        if (folder.path / name).is_dir()
    ]
    home = next(iter(homes), folder.path)
    numbered = sorted(
        (int(path.name) for path in home.glob("*/") if path.name.isdecimal()) if homes else ()
    )
    if condition not in numbered and (numbered or condition is not None):
        choices = (
            f"conditions {', '.join(map(str, numbered))}. Choose one with --condition"
            if numbered
            else "one model"
        )
        raise DropsweepError(f"{folder.path} holds {choices}.")
    home /= str(condition or "")
    if not homes and (singles := [each for each in folder.records() if each.phase == Phase.SINGLE]):
        home = folder.trial(singles[-1].number)
    configs = [*home.glob("experiment/*.yaml"), *home.glob(layout.CONFIG_FILE)]
    config = read_config(configs[0]) if configs else {}
    if config.get("trainer"):
        raise DropsweepError(
            f"{folder.path} was trained by a function, whose model only that function knows."
        )
    if not (isinstance(config.get("model"), dict) and (home / layout.WEIGHTS_FILE).exists()):
        raise DropsweepError(
            f"{folder.path} has no trained model. A run that completes leaves one, and so does a sweep by "
            "dropsweep's own sweeper when it ends."
        )
    inputs = home / layout.INPUTS_FILE
    return StoredModel(
        home / layout.WEIGHTS_FILE, read_json(inputs) if inputs.exists() else None, config
    )


def _experiment(config: Config) -> dict[str, Any]:
    options = {"trainer": "function"}
    if not config.trainer:
        model = BUILT_IN_MODELS.get(config.target, "custom")
        options = {"optimizer": config.optimizer.name, "model": model, "data": config.data.name}
    values = as_dict(config)
    kept = {key: values[key] for key in (*options, "epochs", "checkpoint", "seed") if key in values}
    score = {"objective": {"score": config.objective.score}} if config.objective.score else {}
    return (
        {"defaults": [{f"override /{group}": option} for group, option in options.items()]}
        | kept
        | score
    )
