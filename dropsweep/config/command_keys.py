"""The `trainer.*` keys of a command: a few options, and one key for each placeholder."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from omegaconf import DictConfig, open_dict

from dropsweep.config.app_command import AppCommand
from dropsweep.config.command import COMMAND_NAME, Command, parse_command, require_passwords
from dropsweep.config.messages import unknown_key_message
from dropsweep.config.schema import Config
from dropsweep.core.objectives import HIGHEST_SCORE, SMALLEST_GAP
from dropsweep.core.sites import is_listed, sounds_like_rate
from dropsweep.errors import DropsweepError

LABEL_NAMES = (
    "test_loss",
    "train_eval_loss",
    "holdout_loss",
    "test_score",
    "train_score",
    "holdout_score",
)
APP_DIGEST_NAME = "_app_digest_"  # of the app's config, less what trials override
_USUAL_SEED_KEY = "seed"
_FOLDER = "folder"
_DIRECTIONS = ("minimize", "maximize")
_OPTION_NAMES = (COMMAND_NAME, APP_DIGEST_NAME, "seed_key", "direction", *LABEL_NAMES)


@dataclass(frozen=True)
class CommandOptions:
    seed_key: str | None  # None if the command takes no seed
    lone_result: str  # the name of the result that a lone number is
    labels: dict[str, str]  # by the name of the result

    @classmethod
    def of(cls, node: Mapping[str, Any]) -> Self:
        """From the `trainer` node of a config."""
        labels = {name: str(node[name]) for name in LABEL_NAMES if node.get(name) is not None}
        is_score = node.get("direction") == "maximize"
        if "test_score" in labels and "test_loss" not in labels:
            is_score = True
        return cls(node.get("seed_key"), "test_score" if is_score else "test_loss", labels)


def words_for(config: Config, folder: Path, with_secrets: bool = False) -> list[str]:
    """The user's own command that trains this config. `folder` is the trial's."""
    command = config.command
    assert command is not None
    if with_secrets:
        command = command.with_secrets()
    seed_key = CommandOptions.of(config.trainer).seed_key
    seed = {seed_key: config.seed} if seed_key else {}
    if command.is_app:
        return app_command_of(command).with_values(config.app | seed).words
    return command.filled(config.trainer | seed | {_FOLDER: folder})


def app_command_of(command: Command) -> AppCommand:
    return AppCommand.of(command.filled({}))


def fit_to_command(composed: Any) -> set[str]:
    """Refuse the keys that the command has no use for, and add those that it needs.

    Returns the keys that were added.
    """
    node = composed.trainer
    command = parse_command(str(node[COMMAND_NAME]))
    require_passwords(command)
    _require_usable_options(node)
    _refuse_unknown_names(node, command)
    is_score = CommandOptions.of(node).lone_result == "test_score"
    if is_score and composed.objective.name == SMALLEST_GAP.name:
        composed.objective.name = HIGHEST_SCORE.name
    if command.is_app:
        return set()

    settle_seed_key(node, known=command.placeholders)
    rates = _rates_to_add(node, command, listed_sites=composed.sweep.sites or [])
    with open_dict(node):
        node.update(dict.fromkeys(rates, 0.0))
    return {f"trainer.{name}" for name in rates}


def settle_seed_key(node: DictConfig, known: list[str]) -> None:
    """`known` are the command's placeholders, or the app's keys."""
    if node.seed_key is None or node.seed_key in known:
        return
    if node.seed_key != _USUAL_SEED_KEY:
        raise DropsweepError(
            f"trainer.seed_key: the command has no key or placeholder '{node.seed_key}'."
        )
    node.seed_key = None


def _require_usable_options(node: Any) -> None:
    if node.direction not in _DIRECTIONS:
        raise DropsweepError(
            f"trainer.direction must be minimize or maximize; got {node.direction}."
        )
    options = CommandOptions.of(node)
    for name, label in options.labels.items():
        if not label.strip():
            raise DropsweepError(f"trainer.{name} must be the text that comes before the number.")
    if options.labels and options.lone_result not in options.labels:
        raise DropsweepError(
            f"With labels, every result is read from the output. "
            f"Add 'trainer.{options.lone_result}=TEXT'."
        )


def _refuse_unknown_names(node: Any, command: Command) -> None:
    for name in command.placeholders:
        if name in _OPTION_NAMES:
            raise DropsweepError(
                f"trainer.{name} is an option of dropsweep's, so give {{{name}}} another name."
            )
    for name in node:
        if name in (node.seed_key, _FOLDER):
            raise DropsweepError(f"trainer.{name} cannot be set: each trial gets its own.")
        if name in _OPTION_NAMES or name in command.placeholders:
            continue
        if command.is_app:
            raise DropsweepError(
                f"trainer.{name} is no option of a command. An app's own overrides go after --."
            )
        known = [f"trainer.{each}" for each in (*command.placeholders, *_OPTION_NAMES)]
        unknown = unknown_key_message(f"trainer.{name}", known)
        raise DropsweepError(f"The command has no {{{name}}}. {unknown}")


def _rates_to_add(node: Any, command: Command, listed_sites: list[str]) -> list[str]:
    """The placeholders that have no value. Raises if one of them is no rate."""
    rates = []
    for name in command.placeholders:
        key = f"trainer.{name}"
        if name in (node.seed_key, _FOLDER) or node.get(name) is not None:
            continue
        if not sounds_like_rate(key) and not is_listed(key, listed_sites):
            raise DropsweepError(
                f"The command's {{{name}}} needs a value. Add {key}=... before --, "
                f"or write {{{{{name}}}}} if the program is to get those braces."
            )
        rates.append(name)
    return rates
