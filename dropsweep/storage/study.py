"""The stored Optuna study: a mirror of the search rows for dashboards, and a meeting place for shared searches.

It decides nothing. A running trial in it is a claim on a point; a finished one carries a copy of the point's rows.
"""

import math
import os
import socket
import time
import uuid
import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
import psutil
from optuna.storages import RDBStorage
from optuna.trial import FrozenTrial, TrialState

from dropsweep.core.columns import LEADING, column_of, is_condition, is_setting
from dropsweep.core.floor import FLOOR_CONSTRAINT
from dropsweep.core.objectives import Objective
from dropsweep.core.space import Space, nearest
from dropsweep.core.trial import Point, Record, Row, State
from dropsweep.errors import DropsweepError
from dropsweep.storage.database import STORAGE_ERRORS
from dropsweep.storage.identity import Identity
from dropsweep.storage.migrations import FORMAT_VERSION, current_cells, current_study_attributes

HEARTBEAT_SECONDS = 10
PRESUMED_DEAD_SECONDS = 60
_STATES = {State.COMPLETE: TrialState.COMPLETE, State.PRUNED: TrialState.PRUNED}


@dataclass(frozen=True)
class Claim:
    number: int
    point: Point
    trial: FrozenTrial

    @property
    def is_finished(self) -> bool:
        return self.trial.state.is_finished()

    @property
    def records(self) -> list[Record]:
        """The measured cells of a finished point's rows."""
        return [
            Record(current_cells(run["row"]), list(map(current_cells, run["history"])))
            for run in self.trial.user_attrs["runs"]
        ]


class StoredStudy:
    def __init__(
        self,
        storage: RDBStorage,
        name: str,
        space: Space,
        objective: Objective,
        identity: Identity,
        folder: Path,
    ) -> None:
        self.storage, self.space = storage, space
        self.owner = uuid.uuid5(uuid.NAMESPACE_URL, f"{socket.gethostname()}:{folder}").hex
        self.study = optuna.create_study(
            storage=storage, study_name=name, directions=objective.directions, load_if_exists=True
        )
        self.study_id = storage.get_study_id_from_name(name)
        self._last_beat = -math.inf
        self._heard: dict[str, tuple[Any, float]] = {}
        attributes, what = self.study.user_attrs, f"The study '{name}'"
        # Since format 2 the version and the identity share an attribute, so that no kill can part them.
        if stored := attributes.get("dropsweep") or ("identity" in attributes and attributes):
            identity.require_same(
                current_study_attributes(stored, what)["identity"], what, "hydra.sweeper.study_name"
            )
        elif self.study.trials:
            raise DropsweepError(
                f"{what} was not made by dropsweep's sweeper. Choose another hydra.sweeper.study_name."
            )
        if "dropsweep" not in attributes:
            self.study.set_user_attr(
                "dropsweep", {"format_version": FORMAT_VERSION, "identity": identity.values}
            )
            self.study.set_user_attr(
                "format_version", FORMAT_VERSION
            )  # where every release looks for it
        # Optuna refuses a trial whose choices are in another order than the first trial's.
        first = next(iter(self.study.get_trials(deepcopy=False)), None)
        earlier = first.distributions if first else {}
        self.distributions = {
            name: earlier.get(name, each) for name, each in space.distributions.items()
        }

    def claims(self) -> list[Claim]:
        return [
            Claim(
                trial.number,
                self.space.point_of({column_of(k): v for k, v in trial.params.items()}),
                trial,
            )
            for trial in self.study.get_trials(deepcopy=False)
            if "withdrawn" not in trial.user_attrs
        ]

    def _id(self, number: int) -> int:
        return self.storage.get_trial_id_from_study_id_trial_number(self.study_id, number)

    def open(self, point: Point) -> int:
        """Note that a point is being trained. Returns its number in the study."""
        template = optuna.trial.create_trial(
            state=TrialState.RUNNING,
            params={name: nearest(each, point[name]) for name, each in self.distributions.items()},
            distributions=self.distributions,
            user_attrs={"owner": self.owner},
        )
        return self.storage.get_trial_number_from_id(
            self.storage.create_new_trial(self.study_id, template)
        )

    def adopt(self, number: int) -> None:
        self.storage.set_trial_user_attr(self._id(number), "owner", self.owner)

    def withdraw(self, number: int) -> None:
        """Another controller took the same point, or the last place, a moment earlier."""
        self.storage.set_trial_user_attr(self._id(number), "withdrawn", True)
        self.storage.set_trial_state_values(self._id(number), TrialState.FAIL)

    def close(
        self,
        number: int,
        records: list[Record],
        state: State,
        values: list[float],
        shortfall: float,
    ) -> None:
        """`values` count only if the point is complete, and `shortfall` unless it is NaN."""
        trial, is_complete = self._id(number), state == State.COMPLETE
        runs = [
            {"row": _measured(record.row), "history": list(map(_plain, record.history))}
            for record in records
        ]
        with suppress(
            optuna.exceptions.UpdateFinishedTrialError
        ):  # by a controller that took us for dead
            self.storage.set_trial_user_attr(trial, "runs", runs)
            if is_complete and not math.isnan(shortfall):
                with warnings.catch_warnings(
                    action="ignore"
                ):  # that it is set already, if a kill came just after
                    optuna.trial.Trial(self.study, trial).set_constraint(
                        FLOOR_CONSTRAINT, shortfall
                    )
            self.storage.set_trial_state_values(
                trial, _STATES.get(state, TrialState.FAIL), values if is_complete else None
            )

    def beat(self) -> None:
        """Tell other controllers of a shared study that our running trials are in hand."""
        if time.monotonic() - self._last_beat > HEARTBEAT_SECONDS:
            self._last_beat = time.monotonic()
            sign = {"host": socket.gethostname(), "pid": os.getpid(), "time": time.time()}
            self.study.set_user_attr(f"alive {self.owner}", sign)

    def sign_off(self) -> None:
        with suppress(*STORAGE_ERRORS):
            if self._last_beat > -math.inf:
                self.study.set_user_attr(f"alive {self.owner}", None)
        self.storage.remove_session()
        self.storage.engine.dispose()  # SQLite folds its log into study.db, which can then be copied alone

    def is_abandoned(self, claim: Claim) -> bool:
        owner = claim.trial.user_attrs["owner"]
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


def _plain(cells: Row) -> Row:
    return {
        name: None if isinstance(cell, float) and not math.isfinite(cell) else cell
        for name, cell in cells.items()
    }


def _measured(row: Row) -> Row:
    """The cells that do not follow from the point. Those that do are each machine's own to write."""
    described = (*LEADING.keys() - {"trial", "state", "seed"}, "command")
    return _plain({
        name: cell for name, cell in row.items() if not (name in described or is_setting(name) or is_condition(name))
    })  # fmt: skip
