"""One condition of a sweep: what it has run, and what it should run next."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import pandas as pd
from optuna.trial import FrozenTrial

from dropsweep.config.schema import Config
from dropsweep.data.prepared import PreparedData
from dropsweep.jobs.job import Finished, StopRule, reference_seeds
from dropsweep.results.columns import RESULTS, column_of
from dropsweep.results.objectives import OBJECTIVES
from dropsweep.results.rule import ROUNDING, Decision, decide_condition
from dropsweep.sweep.ledger import Ledger
from dropsweep.sweep.plan import Plan
from dropsweep.sweep.pruning import make_pruning
from dropsweep.sweep.space import RATE_KEYS, Key, Point, ran_under
from dropsweep.sweep.steering import Steering

CONFIRM_SEED_OFFSET = 1000


@dataclass(frozen=True)
class Task:
    branch: "Branch"
    phase: str
    point: Point
    seed: int
    replay_of: int | None = None  # a finished trial whose weights are wanted


class Branch:
    def __init__(
        self,
        plan: Plan,
        condition: dict[str, Any],
        config: Config,
        data: PreparedData,
        ledger: Ledger,
        tolerance: float,
    ) -> None:
        self.plan, self.space, self.condition = plan, plan.space, condition
        self.data, self.ledger, self.tolerance = data, ledger, tolerance
        self.objective = config.objective.name
        self.shared = plan.options.storage is not None
        # One seed below the floor does not put the mean of several there.
        averaged = len(self.space.seeds) > 1 and config.pruner.name == "floor"
        self.pruning = make_pruning("none" if averaged else config.pruner.name, config.epochs or 1, tolerance)
        self.steering: Steering | None = None
        self.runs: list[Finished] = []
        self.searched: dict[Key, dict[int, Finished]] = {}  # by point and seed
        self.known: set[Key] = set()  # every point in the study
        self.ours: dict[Key, int] = {}  # the running points that are ours to finish, with their study numbers
        self.closed: set[Key] = set()
        self.waiting: deque[Task] = deque()
        self._untried = iter(self.space.grid or ())
        self._decision: Decision | None = None

    @property
    def decision(self) -> Decision:
        if self._decision is None:
            rows = pd.DataFrame([run.row for run in self.runs], columns=None if self.runs else list(RESULTS))
            rows = rows.astype({name: kind for name, kind in RESULTS.items() if kind == "float64"})
            self._decision = decide_condition(rows, self.tolerance, self.objective, "", self.condition)
        return self._decision

    def add(self, run: Finished) -> None:
        """Take in a row of the table, new or from before a resume."""
        row = run.row
        self.runs.append(run)
        self._decision = None
        if row["phase"] in ("reference", "search") and row["state"] in ("complete", "pruned"):
            self.pruning.observe(row["trial"], [epoch["test_acc"] for epoch in run.history], row["state"] == "complete")
        if row["phase"] == "search":
            point = self.space.point_of(row)
            self.searched.setdefault(self.space.key(point), {})[row["seed"]] = run
            self._close_if_done(point)

    def stop_rule(self, trial: int, epochs: int) -> StopRule | None:
        return self.pruning.rule(trial, epochs, self.decision.floor)

    def _missing(self, phase: str, point: Point, seeds: list[int]) -> list[Task]:
        """Reference and confirmation runs that failed are tried again; only search rows are counted."""
        done = {
            run.row["seed"]
            for run in self.runs
            if run.row["phase"] == phase and run.row["state"] != "failed" and ran_under(run.row, point)
        }
        return [Task(self, phase, point, seed) for seed in seeds if seed not in done]

    def reference_tasks(self) -> list[Task]:
        return self._missing("reference", self.plan.reference, reference_seeds(self.space.seeds))

    def answer_point(self) -> Point:
        winner = self.decision.winner
        if winner is None:
            return self.plan.reference
        return {key: winner[column_of(key)] for key in RATE_KEYS} | self.space.point_of(winner)

    def confirm_tasks(self) -> list[Task]:
        if self.decision.winner is None or self.decision.reference is None:
            return []
        first = (max(self.space.seeds) + CONFIRM_SEED_OFFSET) % 2**31
        seeds = list(range(first, first + self.plan.config.confirm.seeds))
        tasks = [
            task
            for point in (self.plan.reference, self.answer_point())
            for task in self._missing("confirm", point, seeds)
        ]
        return sorted(tasks, key=lambda task: task.seed)

    def next_search_task(self) -> Task | None:
        while not self.waiting and len(self.known) < self.plan.n_points:
            point = self._new_point()
            number = self.ledger.open(point)
            if self.shared and self._lost_race(point, number):
                self.ledger.withdraw(number)
                if self.steering:
                    self.steering.forget(point)
                return None
            self._take(point, number)
        return self.waiting.popleft() if self.waiting else None

    def _new_point(self) -> Point:
        if self.steering is None:
            return next(point for point in self._untried if self.space.key(point) not in self.known)
        self.steering.move_floor(self.decision.floor, self.decision.reference_gap)
        if self.decision.reference is not None:
            self.steering.observe_reference(self.decision.reference.to_dict())
        return self.steering.propose(lambda key: key not in self.known)

    def _lost_race(self, point: Point, number: int) -> bool:
        earlier = {self.space.key(trial.params) for trial in self.ledger.trials() if trial.number < number}
        self.known |= earlier
        return self.space.key(point) in earlier or len(earlier) >= self.plan.n_points

    def _take(self, point: Point, number: int) -> None:
        key = self.space.key(point)
        self.known.add(key)
        self.ours[key] = number
        done = self.searched.get(key, {})
        self.waiting.extend(Task(self, "search", point, seed) for seed in self.space.seeds if seed not in done)
        self._close_if_done(point)

    def _close_if_done(self, point: Point) -> None:
        key = self.space.key(point)
        runs = list(self.searched.get(key, {}).values())
        if key in self.ours and len(runs) >= len(self.space.seeds):
            means = self._learn(point, runs)
            complete = means is not None and means["gap"] is not None
            shortfall = (
                self.decision.floor - ROUNDING - means["test_acc"] if means and self.objective == "gap" else math.nan
            )
            self.ledger.close(
                self.ours.pop(key), runs, OBJECTIVES[self.objective].values(means) if complete else None, shortfall
            )

    def _learn(self, point: Point, runs: list[Finished]) -> dict[str, Any] | None:
        """Tell the sampler how a point did. Returns its means; the gap is None if it was pruned."""
        self.closed.add(self.space.key(point))
        states = {run.row["state"] for run in runs}
        means: dict[str, Any] | None = None
        if not states & {"failed", "diverged"}:
            means = {name: fmean(run.row[name] for run in runs) for name in ("test_acc", "test_loss")}
            means["gap"] = None if "pruned" in states else fmean(run.row["gap"] for run in runs)
        if self.steering and (means or "diverged" in states):
            self.steering.observe(point, means)
        elif self.steering:
            self.steering.forget(point)
        return means

    def reconcile(self, copy_run: Callable[[Task, dict[str, Any]], None]) -> None:
        """Make the table and the study agree, and take over the trials that nobody is running any more."""
        for trial in self.ledger.trials():
            key = self.space.key(trial.params)
            self.known.add(key)
            if key in self.closed or key in self.ours:
                continue
            if trial.state.is_finished():
                self._copy(trial, copy_run)
            elif not self.shared or self.ledger.is_abandoned(trial):
                self.ledger.adopt(trial.number)
                self._take(trial.params, trial.number)
        for key in [key for key in self.searched if key not in self.known]:
            point = self.space.point_of(next(iter(self.searched[key].values())).row)
            self._take(point, self.ledger.open(point))

    def _copy(self, trial: FrozenTrial, copy_run: Callable[[Task, dict[str, Any]], None]) -> None:
        key = self.space.key(trial.params)
        for packed in trial.user_attrs["runs"]:
            if packed["row"]["seed"] not in self.searched.get(key, {}):
                copy_run(Task(self, "search", trial.params, packed["row"]["seed"]), packed)
        self._learn(trial.params, list(self.searched[key].values()))

    @property
    def search_is_over(self) -> bool:
        return len(self.known) >= self.plan.n_points and self.known <= self.closed
