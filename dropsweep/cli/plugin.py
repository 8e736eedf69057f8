"""The sweeper that Hydra finds through our entry point.

Every Hydra program on the machine imports this file, so its heavy imports wait inside `sweep`.
"""

import warnings
from contextlib import closing
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig

from dropsweep.system.imports import importing

# This is `hydra/sweeper=dropsweep` in a user's own app. Our command has a file of that name in
# conf/, which goes before it. None leaves an option at our command's default.
_IN_USERS_APP: dict[str, Any] = {
    "_target_": "dropsweep.cli.plugin.DropoutSweeper",
    "direction": None,
    "n_trials": None,
    "n_jobs": None,
    "storage": None,
    "study_name": None,
    "max_failure_rate": None,
    "params": {},
    "overrides": [],  # any others of our command's
}
# A launcher's job has the store of its parent before it imports this file.
ConfigStore.instance().store(
    "dropsweep", _IN_USERS_APP, group="hydra/sweeper", provider="dropsweep", replace=True
)


class DropoutSweeper(Sweeper):
    def __init__(self, **options: Any) -> None:
        """`sweep` reads the options from the config, where their interpolations still show."""

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        self.hydra_context = hydra_context
        self.config = config

    def sweep(self, arguments: list[str]) -> None:
        assert self.config is not None
        is_users_app = "overrides" in self.config.hydra.sweeper
        if is_users_app:
            from dropsweep.cli.hand_over import hand_over

            hand_over(self.config)

        from dropsweep.executors.variables import with_job_variables

        # The user's code is imported before any job starts, and may read the variables then.
        with with_job_variables(self.config):
            self._sweep()

    def _sweep(self) -> None:
        assert self.hydra_context is not None
        assert self.config is not None
        with importing():
            import optuna

            from dropsweep.config.planning import spec_of_sweep
            from dropsweep.executors.choice import executor_for
            from dropsweep.search.choice import sampler_for
            from dropsweep.storage.folder import Folder
            from dropsweep.storage.manifest import Kind

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)

        spec = spec_of_sweep(self.config, self.hydra_context.config_loader)
        if spec.space.grid is None:
            # The sampler is built here only to refuse a bad one before anything starts.
            sampler_for(spec)

        path = Path(self.config.hydra.sweep.dir)
        folder = Folder(path.absolute())
        folder.open(Kind.SWEEP)
        with folder.exclusive():
            executor = executor_for(self.config, self.hydra_context, spec.options.n_jobs)
            with closing(executor):
                # The engine is imported last, so that a config error is quick and the workers
                # start meanwhile.
                with importing():
                    from dropsweep.engine.sweep import sweep

                sweep(spec, folder, executor)
