"""Hydra's task function, for single runs and the stock sweepers. Our sweeper does not call it."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any, ClassVar

from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, read_write

from dropsweep.system.imports import importing

# What the command holds until it has written its report. `run_app` lets go of it.
HELD = ExitStack()


class PastHydra(BaseException):
    """Carries an error out of Hydra, as its `__cause__`.

    Hydra prints a line of its own before an `Exception` from a task, and only warns of one from a
    callback. It lets a `BaseException` pass.
    """


class StockSweep(Callback):
    """Tells us where a stock sweeper writes, and gives the Optuna one our sites to search."""

    # Where the report goes once Hydra is done. A single run sets it too.
    folder: ClassVar[Path | None] = None

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        StockSweep.folder = Path(config.hydra.sweep.dir).absolute()
        _show_presence(StockSweep.folder, is_single=False)
        if config.hydra.runtime.choices["hydra/sweeper"] == "optuna":
            _add_sites_to_search(config)


def _show_presence(path: Path, is_single: bool) -> None:
    """So that `dropsweep status` sees the command while it loads, and between its jobs."""
    from dropsweep.storage.folder import Folder
    from dropsweep.storage.manifest import Kind
    from dropsweep.storage.presence import CommandNote, at_work

    try:
        Folder(path).open(Kind.SINGLE if is_single else Kind.STOCK)
        HELD.enter_context(at_work(path, CommandNote()))
    except Exception as error:
        raise PastHydra from error


def _add_sites_to_search(config: DictConfig) -> None:
    from dropsweep.config.sweep_command import overrides_for_stock_search
    from dropsweep.executors.variables import with_job_variables

    try:
        config_loader = GlobalHydra.instance().config_loader()
        with with_job_variables(config):
            overrides = overrides_for_stock_search(config, config_loader)
    except Exception as error:
        raise PastHydra from error
    with read_write(config.hydra.overrides):
        config.hydra.overrides.task = overrides


def task(composed: DictConfig) -> Any:
    """Run one trial. The engine is imported only now, which keeps --help and completion quick."""
    with importing():
        from dropsweep.engine.hydra_job import single_run, stock_job
        from dropsweep.storage.folder import Folder

    hydra_config = HydraConfig.get()
    if hydra_config.mode == RunMode.MULTIRUN:
        sweep_path = Path(hydra_config.runtime.cwd, hydra_config.sweep.dir)
        return stock_job(composed, hydra_config, Folder(sweep_path))

    StockSweep.folder = Path(hydra_config.runtime.output_dir)
    _show_presence(StockSweep.folder, is_single=True)
    try:
        return single_run(composed, hydra_config, Folder(StockSweep.folder))
    except Exception as error:
        raise PastHydra from error
