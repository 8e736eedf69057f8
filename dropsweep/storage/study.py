"""The stored Optuna study: a mirror of the search, with a trial for each point.

A running trial in it is a claim on a point. A finished one carries a copy of the point's rows.
It serves dashboards, refills a lost table, and is where the machines of a shared search meet.
"""

import math
import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import optuna
from optuna.storages import RDBStorage
from optuna.trial import FrozenTrial, TrialState

from dropsweep.core.decision import Decision
from dropsweep.core.distributions import nearest
from dropsweep.core.floor import FLOOR_CONSTRAINT
from dropsweep.core.objectives import Objective
from dropsweep.core.setting import Point, is_condition, is_setting
from dropsweep.core.space import Space
from dropsweep.core.summary import Summary
from dropsweep.core.trial import Phase, Record, State
from dropsweep.errors import DropsweepError
from dropsweep.storage import columns
from dropsweep.storage.identity import Identity
from dropsweep.storage.migrations import FORMAT_VERSION, current_row, study_identity
from dropsweep.storage.rows import Row, epoch_of_row, record_of_row, row_of_epoch, row_of_record

_OUR_ATTRIBUTE = "dropsweep"
_OWNER = "owner"
_WITHDRAWN = "withdrawn"
_RUNS = "runs"
_STUDY_STATES = {
    State.COMPLETE: TrialState.COMPLETE,
    State.PRUNED: TrialState.PRUNED,
    State.DIVERGED: TrialState.FAIL,
    State.FAILED: TrialState.FAIL,
}


@dataclass(frozen=True)
class Claim:
    """A point that some command has begun."""

    point: Point
    trial: FrozenTrial

    @property
    def number(self) -> int:
        """In the study, whose numbers are not those of the tables."""
        return self.trial.number

    @property
    def owner(self) -> str:
        return self.trial.user_attrs[_OWNER]

    @property
    def is_finished(self) -> bool:
        return self.trial.state.is_finished()

    @property
    def records(self) -> list[Record]:
        """What a finished point's trials measured. They do not say which point that is."""
        return [_record_of_run(run) for run in self.trial.user_attrs[_RUNS]]


class StoredStudy:
    def __init__(self, storage: RDBStorage, name: str, space: Space, objective: Objective) -> None:
        self.storage = storage
        self.space = space
        self.study = optuna.create_study(
            storage=storage, study_name=name, directions=objective.directions, load_if_exists=True
        )
        self._study_id = storage.get_study_id_from_name(name)

        # Optuna refuses a trial whose choices are in another order than the first trial's,
        # so the study keeps the distributions that it began with, and their names.
        trials = self.study.get_trials(deepcopy=False)
        self._distributions = trials[0].distributions if trials else space.distributions

    def require_identity(self, identity: Identity) -> None:
        """Refuse a study of other trials, and mark a new one as ours."""
        what = f"The study '{self.study.study_name}'"
        attributes = self.study.user_attrs
        stored = study_identity(attributes, what)
        if stored is not None:
            identity.require_same(stored, what, "hydra.sweeper.study_name")
        elif self.study.trials:
            raise DropsweepError(
                f"{what} was not made by dropsweep's sweeper. "
                "Choose another hydra.sweeper.study_name."
            )
        if _OUR_ATTRIBUTE not in attributes:
            # The version and the identity share an attribute, so that no kill can part them.
            ours = {"format_version": FORMAT_VERSION, "identity": identity.values}
            self.study.set_user_attr(_OUR_ATTRIBUTE, ours)
            # This is where every release looks for the version.
            self.study.set_user_attr("format_version", FORMAT_VERSION)

    def claims(self) -> list[Claim]:
        claims = []
        for trial in self.study.get_trials(deepcopy=False):
            if _WITHDRAWN not in trial.user_attrs:
                values = {_key_of(name): value for name, value in trial.params.items()}
                claims.append(Claim(self.space.point_of(values), trial))
        return claims

    def claim(self, point: Point, owner: str) -> int:
        """Note that a point is being trained. Returns the claim's number."""
        params = {}
        for name, distribution in self._distributions.items():
            params[name] = nearest(distribution, point[_key_of(name)])
        template = optuna.trial.create_trial(
            state=TrialState.RUNNING,
            params=params,
            distributions=self._distributions,
            user_attrs={_OWNER: owner},
        )
        trial_id = self.storage.create_new_trial(self._study_id, template)
        return self.storage.get_trial_number_from_id(trial_id)

    def hand_over(self, number: int, owner: str) -> None:
        self.storage.set_trial_user_attr(self._id(number), _OWNER, owner)

    def withdraw(self, number: int) -> None:
        trial_id = self._id(number)
        self.storage.set_trial_user_attr(trial_id, _WITHDRAWN, True)
        self.storage.set_trial_state_values(trial_id, TrialState.FAIL)

    def finish(self, number: int, outcome: Summary, decision: Decision) -> None:
        """Store how a claimed point did, judged by the floor as it stands."""
        trial_id = self._id(number)
        runs = [_run_of_record(record) for record in outcome.records]
        # It may have been finished by a command that took us for dead.
        with suppress(optuna.exceptions.UpdateFinishedTrialError):
            self.storage.set_trial_user_attr(trial_id, _RUNS, runs)
            values = None
            if outcome.state == State.COMPLETE:
                values = decision.objective.values(outcome.metrics)
                self._set_floor_constraint(trial_id, outcome, decision)
            self.storage.set_trial_state_values(trial_id, _STUDY_STATES[outcome.state], values)

    def _set_floor_constraint(self, trial_id: int, outcome: Summary, decision: Decision) -> None:
        shortfall = decision.floor.shortfall(outcome.metrics.test_score)
        if not decision.objective.is_guarded or math.isnan(shortfall):
            return
        # Optuna warns if it is set already, as it is if a kill came just after.
        with warnings.catch_warnings(action="ignore"):
            optuna.trial.Trial(self.study, trial_id).set_constraint(FLOOR_CONSTRAINT, shortfall)

    def sign_of_life(self, owner: str) -> dict[str, Any] | None:
        return self.study.user_attrs.get(f"alive {owner}")

    def set_sign_of_life(self, owner: str, sign: dict[str, Any] | None) -> None:
        self.study.set_user_attr(f"alive {owner}", sign)

    def delete(self) -> None:
        """Any other study in the same database stays."""
        self.storage.delete_study(self._study_id)
        self.close()

    def close(self) -> None:
        """SQLite then folds its log into study.db, which can be copied alone."""
        self.storage.remove_session()
        self.storage.engine.dispose()

    def _id(self, number: int) -> int:
        return self.storage.get_trial_id_from_study_id_trial_number(self._study_id, number)


def _key_of(param_name: str) -> str:
    """A key that was typed as "+key" may have been stored so."""
    return param_name.lstrip("+")


def _run_of_record(record: Record) -> dict[str, Any]:
    """Only what does not follow from the point. What does is each machine's own to write."""
    row = row_of_record(record)
    for key in record.values:
        if is_setting(key) or is_condition(key):
            del row[columns.column_of(key)]
    for column in (columns.SWEEP, columns.PHASE, columns.COMMAND):
        del row[column]
    history = [_for_json(row_of_epoch(epoch)) for epoch in record.curve]
    return {"row": _for_json(row), "history": history}


def _record_of_run(run: dict[str, Any]) -> Record:
    row = current_row(run["row"]) | {columns.SWEEP: "", columns.PHASE: Phase.SEARCH}
    curve = [epoch_of_row(current_row(epoch)) for epoch in run["history"]]
    return record_of_row(row, curve)


def _for_json(row: Row) -> Row:
    """JSON has no NaN and no infinity."""
    plain = {}
    for column, cell in row.items():
        is_storable = not isinstance(cell, float) or math.isfinite(cell)
        plain[column] = cell if is_storable else None
    return plain
