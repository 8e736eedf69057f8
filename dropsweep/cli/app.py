"""Handing a command line to Hydra."""

import os
import sys
import traceback
from contextlib import suppress
from functools import cache
from pathlib import Path

import hydra
from hydra.core.config_store import ConfigStore
from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException

from dropsweep.cli.flags import asks_for_sweep
from dropsweep.cli.task import HELD, PastHydra, StockSweep, task
from dropsweep.config import invocation, usercode
from dropsweep.config.command import CHOICE_OF_TRAINER, give_command, split_at_command
from dropsweep.config.command_keys import LABEL_NAMES
from dropsweep.config.messages import explain_config_error
from dropsweep.config.overrides import key_of, with_open_keys
from dropsweep.config.schema import OPTIONS_OF_SCHEMA, Config
from dropsweep.config.shell_text import as_text_override, with_text_quoted
from dropsweep.errors import DropsweepError
from dropsweep.system.imports import importing
from dropsweep.system.redaction import hide_storage_password, redact_logs_and_warnings


def run_app(arguments: list[str], allow: list[str]) -> None:
    """Run whatever Hydra makes of the arguments: a single run, a sweep, `--help` or completion."""
    arguments = _with_command_given(arguments)
    register_schema()
    usercode.allow(allow)
    os.environ[invocation.RUN_VARIABLE] = invocation.new_run_name()
    # With this set, errors reach us rather than Hydra's traceback printer.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    redact_logs_and_warnings()
    sys.argv = ["dropsweep", *_prepared_for_hydra(arguments)]
    StockSweep.folder = None

    try:
        with HELD:
            _run_to_conclusion()
    finally:
        _remove_unused_folder(Path("outputs", invocation.run_name()))


def _run_to_conclusion() -> None:
    try:
        _run_hydra()
    except (HydraException, OmegaConfBaseException) as error:
        raise DropsweepError(explain_config_error(error)) from error
    except ValueError as error:
        # This is how Hydra and the stock sweepers refuse an argument.
        if _was_raised_by_hydra(error):
            raise DropsweepError(str(error)) from error
        raise

    if StockSweep.folder:
        with importing():
            from dropsweep.report.conclusion import conclude

        conclude(StockSweep.folder)


@cache
def register_schema() -> None:
    """Store the schemas outside any group, so that --help and completion offer only conf/."""
    store = ConfigStore.instance()
    for schema in (Config, *OPTIONS_OF_SCHEMA):
        store.store(name=schema.__name__, node=schema)


def _with_command_given(arguments: list[str]) -> list[str]:
    """Hydra does not get the words after `--`, but the choice of the trainer that runs them."""
    ours, rest = split_at_command(arguments)
    give_command(rest[1:])
    if not rest:
        return ours
    for argument in ours:
        if key_of(argument) == "trainer" and argument != CHOICE_OF_TRAINER:
            raise DropsweepError(f"Give either {argument} or a command after --, and not both.")
    return [*map(_with_label_quoted, ours), CHOICE_OF_TRAINER]


def _with_label_quoted(override: str) -> str:
    is_label = key_of(override) in (f"trainer.{name}" for name in LABEL_NAMES)
    return as_text_override(override) if is_label else override


def _prepared_for_hydra(arguments: list[str]) -> list[str]:
    is_sweep = asks_for_sweep(arguments)
    prepared = []
    for argument in arguments:
        argument = hide_storage_password(argument)
        argument = with_text_quoted(argument, is_sweep)
        prepared.append(with_open_keys(argument))
    return prepared


def _run_hydra() -> None:
    """Hydra reads its arguments from `sys.argv`."""
    callback = f"{StockSweep.__module__}.{StockSweep.__name__}"
    as_hydra_app = hydra.main(
        config_path=str(_conf_folder()),
        config_name=invocation.DEFAULT_CONFIG_NAME,
        execution_whitelist=[*usercode.whitelist(), callback],
    )
    app = as_hydra_app(task)
    try:
        app()
    except PastHydra as carrier:
        error = carrier.__cause__
        assert error is not None
        # Naming the error's own cause keeps the carrier out of its traceback.
        raise error from error.__cause__


def _conf_folder() -> Path:
    """A wheel has conf/ inside the package, and a checkout has it beside."""
    package = Path(__file__).resolve().parent.parent
    if (package / "conf").is_dir():
        return package / "conf"
    return package.parent / "conf"


def _was_raised_by_hydra(error: Exception) -> bool:
    frames = [frame for frame, _line in traceback.walk_tb(error.__traceback__)]
    innermost = frames[-1]
    # The stock sweepers are in `hydra_plugins`, which this prefix covers too.
    return innermost.f_globals["__name__"].startswith("hydra")


def _remove_unused_folder(folder: Path) -> None:
    """A command that was refused may have left its default folder, with nothing but locks in it."""
    with suppress(OSError):
        files = list(folder.iterdir())
        if any(file.suffix != ".lock" for file in files):
            return
        for lock in files:
            lock.unlink()
        folder.rmdir()
