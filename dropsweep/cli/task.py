"""Hydra's task function, for single runs and the stock sweepers. Our own sweeper does not call it."""

from pathlib import Path
from typing import Any, ClassVar

from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, read_write

from dropsweep.system.imports import importing


class PastHydra(BaseException):
    """Carries an error out of Hydra, which would put a line of its own before an `Exception`, or only warn of it."""


class StockSweep(Callback):
    folder: ClassVar[Path | None] = (
        None  # where the report goes once Hydra is done; a single run sets it too
    )

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        StockSweep.folder = Path(config.hydra.sweep.dir).absolute()
        if config.hydra.runtime.choices["hydra/sweeper"] == "optuna":
            from dropsweep.config.planning import overrides_for_stock_search

            try:
                overrides = overrides_for_stock_search(
                    config, GlobalHydra.instance().config_loader()
                )
            except Exception as error:
                raise PastHydra from error
            with read_write(config.hydra.overrides):
                config.hydra.overrides.task = overrides


def task(composed: DictConfig) -> Any:
    """Imports only what it runs, which keeps --help and tab completion quick."""
    with importing():
        from dropsweep.engine.hydra_job import single_run, stock_job
        from dropsweep.storage.folder import Folder

    hydra_config = HydraConfig.get()
    if hydra_config.mode == RunMode.MULTIRUN:
        return stock_job(
            composed, hydra_config, Folder(Path(hydra_config.runtime.cwd, hydra_config.sweep.dir))
        )
    StockSweep.folder = Path(hydra_config.runtime.output_dir)
    try:
        return single_run(composed, hydra_config, Folder(StockSweep.folder))
    except Exception as error:
        raise PastHydra from error
