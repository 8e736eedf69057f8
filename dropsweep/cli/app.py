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

from dropsweep.cli.task import PastHydra, StockSweep, task
from dropsweep.config import invocation, usercode
from dropsweep.config.messages import explain_config_error
from dropsweep.config.overrides import with_open_keys, with_text_quoted
from dropsweep.config.schema import NAMES, Config
from dropsweep.errors import DropsweepError
from dropsweep.system.imports import importing
from dropsweep.system.redaction import hide_storage_password, redact_logs_and_warnings

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel has conf/ inside the package; a checkout has it beside.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


@cache
def register_schema() -> None:
    """Store the schemas outside any group, so that --help and tab completion offer only what is in conf/."""
    store = ConfigStore.instance()
    for schema in (Config, *NAMES):
        store.store(name=schema.__name__, node=schema)


def run_app(arguments: list[str], allow: list[str]) -> None:
    register_schema()
    usercode.allow(allow)
    os.environ[invocation.RUN_VARIABLE] = invocation.new_run_name()
    os.environ["HYDRA_FULL_ERROR"] = (
        "1"  # so that errors reach us rather than Hydra's traceback printer
    )
    redact_logs_and_warnings()
    is_sweep = bool({"-m", "--multirun"} & set(arguments))
    arguments = [
        with_open_keys(with_text_quoted(hide_storage_password(each), is_sweep))
        for each in arguments
    ]
    sys.argv, StockSweep.folder = ["dropsweep", *arguments], None
    whitelist = [*usercode.whitelist(), f"{StockSweep.__module__}.{StockSweep.__name__}"]
    try:
        try:
            hydra.main(str(CONF), "config", execution_whitelist=whitelist)(task)()
        except PastHydra as carrier:
            assert carrier.__cause__ is not None
            raise carrier.__cause__ from carrier.__cause__.__cause__
    except (HydraException, OmegaConfBaseException) as error:
        raise DropsweepError(explain_config_error(error)) from error
    except ValueError as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        if not frame.f_globals["__name__"].startswith("hydra"):
            raise
        raise DropsweepError(
            str(error)
        ) from error  # how Hydra and the stock sweepers refuse an argument
    finally:
        _remove_unused_folder(Path("outputs", invocation.run_name()))
    if StockSweep.folder:
        with importing():
            from dropsweep.report.conclusion import conclude

        conclude(StockSweep.folder)


def _remove_unused_folder(folder: Path) -> None:
    with suppress(OSError):
        if all(path.suffix == ".lock" for path in folder.iterdir()):
            for lock in folder.iterdir():
                lock.unlink()
            folder.rmdir()
