"""The stored Optuna study: a trial for each search point, for dashboards and for sharing a search.

A finished trial carries its rows, so a table can be refilled from the study as well as the reverse.
"""

import math
import os
import socket
import sqlite3
import time
import uuid
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import optuna
import psutil
from optuna.storages import RDBStorage
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy import URL, make_url
from sqlalchemy.exc import IntegrityError, ProgrammingError, SQLAlchemyError

from dropsweep.config.messages import install_hint
from dropsweep.errors import DropsweepError
from dropsweep.files import replacing
from dropsweep.jobs.job import Finished
from dropsweep.results.columns import TRAILING
from dropsweep.results.manifest import FORMAT_VERSION
from dropsweep.results.objectives import OBJECTIVES
from dropsweep.sweep.identity import require_same
from dropsweep.sweep.space import Point, Space
from dropsweep.sweep.steering import FLOOR_CONSTRAINT

STUDY_FILE = "study.db"
HEARTBEAT_SECONDS = 10
PRESUMED_DEAD_SECONDS = 60
STORAGE_ERRORS = (SQLAlchemyError, sqlite3.Error, optuna.exceptions.StorageInternalError)


def _sqlite(path: Path) -> URL:
    return URL.create("sqlite", database=str(path))


def open_storage(url: str | None, folder: Path) -> RDBStorage:
    try:
        if url is None and not (folder / STUDY_FILE).exists():
            # A kill while Optuna creates its tables would leave a file that it refuses to open.
            with replacing(folder / STUDY_FILE) as scratch:
                RDBStorage(_sqlite(scratch).render_as_string()).engine.dispose()
        parsed = make_url(url) if url else _sqlite(folder / STUDY_FILE)
        options: dict[str, Any] = {"pool_pre_ping": True}  # a long trial may outlast an idle connection
        if parsed.get_backend_name() == "sqlite" and parsed.database:
            # With a write-ahead log, readers never block the writer.
            with closing(sqlite3.connect(parsed.database, timeout=60)) as connection:
                connection.execute("PRAGMA journal_mode=WAL")
            options = {"connect_args": {"timeout": 60}}
        elif parsed.get_backend_name() == "postgresql":
            options["connect_args"] = {"connect_timeout": 10}
        address = parsed.render_as_string(hide_password=False)
        try:
            return RDBStorage(address, options)
        except (IntegrityError, ProgrammingError):  # another controller is creating the tables too
            time.sleep(2)
            return RDBStorage(address, options)
    except ImportError as error:
        hint = (
            install_hint("postgres") if "postgres" in str(url) else "Install the driver that SQLAlchemy needs for it."
        )
        raise DropsweepError(f"There is no database driver for {url}. {hint}") from error
    except (*STORAGE_ERRORS, ValueError) as error:
        raise DropsweepError(
            f"Cannot open the study at {url or folder / STUDY_FILE}: {storage_cause(error)}"
        ) from error


def storage_cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return " ".join(str(error).split())


class Ledger:
    def __init__(
        self, storage: RDBStorage, name: str, space: Space, objective: str, identity: dict[str, Any], folder: Path
    ) -> None:
        self.storage, self.space = storage, space
        self.owner = uuid.uuid5(uuid.NAMESPACE_URL, f"{socket.gethostname()}:{folder}").hex
        self.study = optuna.create_study(
            storage=storage, study_name=name, directions=OBJECTIVES[objective].directions, load_if_exists=True
        )
        self.study_id = storage.get_study_id_from_name(name)
        self._last_beat = -math.inf
        self._heard: dict[str, tuple[Any, float]] = {}
        attributes = self.study.user_attrs
        if attributes.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
            raise DropsweepError(f"The study '{name}' is from a newer dropsweep. Upgrade to open it.")
        if "identity" in attributes:
            require_same(attributes["identity"], identity, f"The study '{name}'", "hydra.sweeper.study_name")
        elif self.study.trials:
            raise DropsweepError(
                f"The study '{name}' was not made by dropsweep's sweeper. Choose another hydra.sweeper.study_name."
            )
        else:
            self.study.set_user_attr("format_version", FORMAT_VERSION)
            self.study.set_user_attr("identity", identity)

    def trials(self) -> list[FrozenTrial]:
        return [trial for trial in self.study.get_trials(deepcopy=False) if "withdrawn" not in trial.user_attrs]

    def _id(self, number: int) -> int:
        return self.storage.get_trial_id_from_study_id_trial_number(self.study_id, number)

    def open(self, point: Point) -> int:
        """Note that a point is being trained. Returns its number in the study."""
        template = optuna.trial.create_trial(
            state=TrialState.RUNNING,
            params=point,
            distributions=self.space.distributions,
            user_attrs={"owner": self.owner},
        )
        return self.storage.get_trial_number_from_id(self.storage.create_new_trial(self.study_id, template))

    def adopt(self, number: int) -> None:
        self.storage.set_trial_user_attr(self._id(number), "owner", self.owner)

    def withdraw(self, number: int) -> None:
        """Another controller took the same point, or the last place, a moment earlier."""
        self.storage.set_trial_user_attr(self._id(number), "withdrawn", True)
        self.storage.set_trial_state_values(self._id(number), TrialState.FAIL)

    def close(self, number: int, runs: list[Finished], values: list[float] | None, shortfall: float) -> None:
        """`values` is None unless every run completed. `shortfall` is NaN where no floor applies."""
        states = {run.row["state"] for run in runs}
        state = (
            TrialState.COMPLETE if values else TrialState.FAIL if states & {"failed", "diverged"} else TrialState.PRUNED
        )
        trial = self._id(number)
        with suppress(optuna.exceptions.UpdateFinishedTrialError):  # by a controller that took us for dead
            self.storage.set_trial_user_attr(trial, "runs", [_packed(run) for run in runs])
            if values and not math.isnan(shortfall):
                optuna.trial.Trial(self.study, trial).set_constraint(FLOOR_CONSTRAINT, shortfall)
            self.storage.set_trial_state_values(trial, state, values)

    def beat(self) -> None:
        """Tell other controllers of a shared study that our running trials are in hand."""
        if time.monotonic() - self._last_beat > HEARTBEAT_SECONDS:
            self._last_beat = time.monotonic()
            sign = {"host": socket.gethostname(), "pid": os.getpid(), "time": time.time()}
            self.study.set_user_attr(f"alive {self.owner}", sign)

    def sign_off(self, shared: bool) -> None:
        with suppress(*STORAGE_ERRORS):
            if shared:
                self.study.set_user_attr(f"alive {self.owner}", None)
        self.storage.remove_session()
        self.storage.engine.dispose()  # SQLite folds its log into study.db, which can then be copied alone

    def is_abandoned(self, trial: FrozenTrial) -> bool:
        owner = trial.user_attrs["owner"]
        sign = self.study.user_attrs.get(f"alive {owner}")
        if (
            owner == self.owner
            or not sign
            or (sign["host"] == socket.gethostname() and not psutil.pid_exists(sign["pid"]))
        ):
            return True
        # Silence is timed on our own clock, as machines' clocks may differ.
        if self._heard.get(owner, (None,))[0] != sign:
            self._heard[owner] = sign, time.monotonic()
        return time.monotonic() - self._heard[owner][1] > PRESUMED_DEAD_SECONDS


def _packed(run: Finished) -> dict[str, Any]:
    def plain(values: dict[str, Any]) -> dict[str, Any]:
        return {
            key: None if isinstance(value, float) and not math.isfinite(value) else value
            for key, value in values.items()
        }

    kept = ["trial", "state", "seed", *(name for name in TRAILING if name != "command")]
    return {"row": plain({name: run.row[name] for name in kept}), "history": list(map(plain, run.history))}
