"""A Hydra app's composed config, which only the app's own Python can give us."""

import json
import math
import os
import re
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from omegaconf import MISSING

from dropsweep.config.app_command import AppCommand
from dropsweep.config.command import COMMAND_VARIABLES
from dropsweep.config.overrides import quoted
from dropsweep.config.usercode import short_digest
from dropsweep.core.setting import APP_PREFIX, own_name
from dropsweep.core.sites import entries_of, find_sites, is_listed, is_within
from dropsweep.errors import DropsweepError
from dropsweep.system.for_apps import dropsweep_callback
from dropsweep.system.printed import describe_ending, last_lines
from dropsweep.system.programs import Program
from dropsweep.system.terminal import show

_CALLBACK_FILE = Path(dropsweep_callback.__file__)
_KEY_THAT_AN_OVERRIDE_CAN_NAME = re.compile(r"[\w$.-]+", re.ASCII)
_REFERENCE = re.compile(r"\$\{\s*(?P<dots>\.*)(?P<path>[\w.\[\]-]+)\s*\}")
_TEXT_DIGEST_LENGTH = 8
_USUAL_START_SECONDS = 60
_NOT_AN_APP = (
    "If it is no Hydra app, show where its rates and its seed go, as in:\n"
    "  dropsweep -m -- python main.py --dropout {dropout} --seed {seed}"
)
_NOT_WHITELISTED = f'Add "{_CALLBACK_FILE.stem}.*" to the execution_whitelist of its hydra.main.'


@dataclass(frozen=True)
class AppConfig:
    """Its keys are the app's own, such as `model.layers.0.dropout`."""

    tree: dict[str, Any]  # with no interpolation resolved
    numbers: Mapping[str, float]  # the interpolations that give a number
    choices: Mapping[str, str | None]  # the option of each config group
    maximizes: bool = False  # whether it is set up for a sweeper that does

    @cached_property
    def nodes(self) -> dict[str, Any]:
        """By key: every value, and every list and dict that holds some."""
        return dict(_nodes_under(self.tree, prefix=""))

    def value_of(self, key: str) -> Any:
        """As an override would have to give it. None if it has none, or none that is known."""
        if key in self.numbers:
            return self.numbers[key]
        return _in_hydras_grammar(self.nodes.get(key))

    def rates(
        self, named: Collection[str], fixed: Collection[str], changed: Mapping[str, Any]
    ) -> dict[str, float]:
        """The sites, once the keys of `changed` have those values.

        A rate that is worked out from another site is none, as it follows that.
        """
        values = {}
        for key, node in entries_of(self.tree).items():
            is_changed = any(is_within(key, other) for other in changed)
            if _KEY_THAT_AN_OVERRIDE_CAN_NAME.fullmatch(key) and not is_changed:
                is_open = node == MISSING or (node is None and key in named)
                values[key] = 0.0 if is_open else self.numbers.get(key, node)
        values |= entries_of(changed)

        rooted = {APP_PREFIX + key: value for key, value in values.items()}
        keys = [own_name(key) for key in find_sites(rooted, named, fixed)]
        leaders = {*keys, *(own_name(key) for key in rooted if is_listed(key, fixed))}
        own = [key for key in keys if key in named or not self._follows(key, leaders)]
        return {key: values[key] for key in own}

    def _follows(self, key: str, leaders: set[str]) -> bool:
        if key not in self.numbers:
            return False
        referred = list(_keys_referred_to(key, self.nodes[key]))
        return any(other in leaders or self._follows(other, leaders) for other in referred)


def contents_of(tree: dict[str, Any], left_out: Collection[str]) -> dict[str, Any]:
    """What is compared of an app's config. Text may be a secret, so a digest stands for it."""
    prefixes = tuple(f"{key}." for key in left_out)
    contents = {}
    for key, node in _nodes_under(tree, prefix=""):
        if key in left_out or key.startswith(prefixes) or isinstance(node, dict | list):
            continue
        if isinstance(node, str):
            digest = short_digest(node.encode(errors="backslashreplace"))
            node = f"text {digest[:_TEXT_DIGEST_LENGTH]}"
        contents[key] = node
    return contents


def digest_of(contents: dict[str, Any]) -> str:
    return short_digest(json.dumps(contents, sort_keys=True).encode())


def users_environment() -> dict[str, str]:
    """Ours, less what is meant for this sweep's own processes."""
    return {name: value for name, value in os.environ.items() if name not in COMMAND_VARIABLES}


def with_callback(
    command: AppCommand, callback: type, reply: Path, home: Path, environment: dict[str, str]
) -> Program:
    """One run of the app, in which a callback of ours writes to `reply`."""
    target = f"{_CALLBACK_FILE.stem}.{callback.__name__}"
    # The app's config may itself ask for a sweep.
    command = command.adding("hydra.mode=RUN", f"+hydra.callbacks.dropsweep._target_={target}")
    import_path = filter(None, [environment.get("PYTHONPATH"), str(_CALLBACK_FILE.parent)])
    variables = {
        "PYTHONPATH": os.pathsep.join(import_path),
        dropsweep_callback.REPLY_VARIABLE: str(reply),
    }
    return Program(command.words, home, environment | variables)


class _SlowStart:
    """A program that is no Hydra app may ignore our arguments, and train for hours."""

    def __init__(self) -> None:
        self._due = time.monotonic() + _USUAL_START_SECONDS

    def mention_once(self) -> None:
        if time.monotonic() > self._due:
            self._due = math.inf
            show("Still waiting for the command to compose its Hydra config.", _NOT_AN_APP)


def inspect_app(command: AppCommand, home: Path) -> AppConfig:
    """Start the app, which ends as soon as it has composed its config."""
    environment = users_environment()
    # With this, which our own command sets, Hydra would bury its message in a traceback.
    environment.pop("HYDRA_FULL_ERROR", None)
    with tempfile.TemporaryDirectory() as folder:
        reply = Path(folder, "reply.json")
        output = Path(folder, "output.txt")
        program = with_callback(command, dropsweep_callback.Inspect, reply, home, environment)
        ending = program.run(output, while_waiting=_SlowStart().mention_once)
        if reply.exists():
            content = json.loads(reply.read_bytes())
            # Optuna's sweeper keeps it as an enum, whose text is "Direction.maximize".
            maximizes = content["direction"].endswith("maximize")
            return AppConfig(content["config"], content["numbers"], content["choices"], maximizes)

        is_barred = any("whitelist" in line for line in last_lines(output))
        raise DropsweepError(
            f"The command has no placeholder, so it was asked for its Hydra config, but {ending} "
            f"and gave none. {describe_ending(output)}\n"
            f"{_NOT_WHITELISTED if is_barred else _NOT_AN_APP}"
        )


def _nodes_under(node: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    children = enumerate(node) if isinstance(node, list) else node.items()
    for name, child in children:
        yield f"{prefix}{name}", child
        if isinstance(child, dict | list):
            yield from _nodes_under(child, prefix=f"{prefix}{name}.")


def _keys_referred_to(key: str, interpolation: str) -> Iterator[str]:
    """In `${..p}`, the first dot stands for the key's parent, and each further one goes up."""
    for found in _REFERENCE.finditer(interpolation):
        n_dots = len(found["dots"])
        parents = key.split(".")[:-n_dots] if n_dots else []
        path = found["path"].replace("[", ".").replace("]", "").strip(".")
        yield ".".join([*parents, path])


def _in_hydras_grammar(node: Any) -> Any:
    if isinstance(node, dict) or node == MISSING or "${" in str(node):
        return None
    if isinstance(node, list):
        return [_in_hydras_grammar(item) for item in node]
    return quoted(node) if isinstance(node, str) else node
