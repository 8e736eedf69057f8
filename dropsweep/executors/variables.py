"""`hydra.job.env_set` beyond Hydra's jobs: before they start, and in the command that replays one.

Hydra sets these variables only while a job runs. But the user's code is also imported before any
job, to read its signature and to check it, and it may read them then.
"""

import copy
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf, read_write
from omegaconf.errors import OmegaConfBaseException

from dropsweep.config.invocation import typed_overrides
from dropsweep.config.overrides import key_of, quoted
from dropsweep.system.environment import with_variables
from dropsweep.system.redaction import redact

_VARIABLE_KEYS = ("hydra.job.env_set", "hydra.job.env_copy")
# Hydra fills in these keys of `hydra.job` for each job of a sweep, and not for a single run.
_NUMBERING_KEYS = ("num", "id")


@contextmanager
def with_job_variables(master: DictConfig) -> Iterator[None]:
    """Set the variables as the sweep's first job will have them, here and in new processes."""
    with with_variables(_first_job_variables(master)):
        yield


def _first_job_variables(master: DictConfig) -> dict[str, str]:
    if not master.hydra.job.env_set:
        return {}
    config = copy.deepcopy(master)
    job = config.hydra.job
    with read_write(job):
        job.num = 0
        job.id = "0"

    variables = {}
    with _as_hydra_config(config):
        for name in job.env_set:
            # A value that follows a swept key may not exist until there is a trial.
            with suppress(OmegaConfBaseException):
                variables[name] = str(job.env_set[name])
    return variables


@contextmanager
def _as_hydra_config(config: DictConfig) -> Iterator[None]:
    """Have interpolations such as `${hydra:job.num}` read this config."""
    holder = HydraConfig.instance()
    earlier = holder.cfg
    holder.set_config(config)
    try:
        yield
    finally:
        holder.cfg = earlier


def variables_in_force(hydra_config: Any) -> dict[str, str]:
    """The values that `with_job_variables` has given this process."""
    return {name: os.environ[name] for name in hydra_config.job.env_set if name in os.environ}


def pinning_overrides(hydra_config: Any) -> list[str]:
    """Overrides that keep a job from extending a variable that has been extended already.

    Each job would otherwise add to a value such as `PATH=${oc.env:PATH}:/more` a second time.
    """
    written = _unresolved_variables(hydra_config)
    overrides = []
    for name, value in variables_in_force(hydra_config).items():
        if f"oc.env:{name}" in written[name]:
            overrides.append(f"++hydra.job.env_set.{name}={quoted(value)}")
    return overrides


def _unresolved_variables(hydra_config: Any) -> dict[str, str]:
    """Each variable's value as it was written, with any interpolation still in it."""
    written: Any = OmegaConf.to_container(hydra_config.job.env_set, resolve=False)
    return {name: str(value) for name, value in written.items()}


def variable_overrides(hydra_config: Any, trial_number: int) -> list[str]:
    """The overrides that give a single run the variables that a trial had.

    Variables from a config file need none, as the single run reads the same file.
    """
    overrides = []
    for override in typed_overrides(hydra_config, "hydra"):
        if key_of(override).startswith(_VARIABLE_KEYS):
            overrides.append(redact(override))

    # A running job's config has its values resolved already, so the overrides are searched too.
    written = " ".join([*overrides, *_unresolved_variables(hydra_config).values()])
    for key in _NUMBERING_KEYS:
        if f"job.{key}}}" in written:
            number = OmegaConf.select(hydra_config.job, key, default=trial_number)
            overrides.append(f"hydra.job.{key}={number}")
    return overrides
