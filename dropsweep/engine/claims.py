"""Keeping one condition's history and its stored study in step.

A command claims a point in the study before it trains it. So a point that was interrupted is tried
again, a lost table can be refilled, and the commands that share a study never train the same point.
"""

import math
import os
import socket
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from dropsweep.core.setting import Point, Setting
from dropsweep.core.trial import Record
from dropsweep.planner.history import History
from dropsweep.storage.database import STORAGE_ERRORS
from dropsweep.storage.study import Claim, StoredStudy

HEARTBEAT_SECONDS = 10
PRESUMED_DEAD_SECONDS = 60


class Claims:
    """For a study that is this folder's alone."""

    def __init__(
        self,
        study: StoredStudy,
        history: History,
        setting_at: Callable[[Point], Setting],
        folder: Path,
    ) -> None:
        self._study = study
        self._history = history
        self._setting_at = setting_at
        # A resumed command has the same name, and so gets its own claims back at once.
        self._owner = uuid.uuid5(uuid.NAMESPACE_URL, f"{socket.gethostname()}:{folder}").hex
        self._held: dict[Point, int] = {}  # the numbers of our unfinished claims
        self._finished: set[Point] = set()  # in the study
        self._has_caught_up = False

    def take(self, point: Point) -> bool:
        """Claim a new point. Returns whether it is ours to train."""
        self._held[point] = self._study.claim(point, self._owner)
        return True

    def finish_ended_points(self) -> None:
        """Copy each of our points that has all its rows to the study."""
        outcomes = self._history.outcomes
        for point in [point for point in self._held if point in outcomes]:
            self._study.finish(self._held.pop(point), outcomes[point], self._history.decision)
            self._finished.add(point)

    def catch_up(self) -> list[Record]:
        """Make the study and the history agree. Returns the rows that only the study has."""
        if self._has_caught_up:
            return []
        self._has_caught_up = True
        return self._reconcile()

    def close(self) -> None:
        self._study.close()

    def _is_abandoned(self, claim: Claim) -> bool:
        """Whether nobody is training an unfinished point any more."""
        return True

    def _reconcile(self) -> list[Record]:
        lacking_rows = []
        elsewhere = set()
        for claim in self._study.claims():
            if claim.point in self._finished or claim.point in self._held:
                continue
            if claim.is_finished:
                self._finished.add(claim.point)
                lacking_rows += self._rows_not_in_table(claim)
            elif self._is_abandoned(claim):
                self._adopt(claim)
            else:
                elsewhere.add(claim.point)
        self._history.leave_to_others(elsewhere)

        # A study that was lost, or is new to this folder, lacks points that the table has.
        in_study = {*self._finished, *self._held, *elsewhere}
        for point in [*self._history.outcomes, *self._history.open_points]:
            if point not in in_study:
                self._held[point] = self._study.claim(point, self._owner)
        self.finish_ended_points()
        return lacking_rows

    def _adopt(self, claim: Claim) -> None:
        self._study.hand_over(claim.number, self._owner)
        self._held[claim.point] = claim.number
        self._history.open_point(self._setting_at(claim.point))

    def _rows_not_in_table(self, claim: Claim) -> list[Record]:
        seeds_in_table = {record.seed for record in self._history.records_at(claim.point)}
        rows = []
        for record in claim.records:
            if record.seed not in seeds_in_table:
                values = {**self._setting_at(claim.point), **record.values}
                rows.append(replace(record, values=values))
        return rows


class _LastHeard(NamedTuple):
    sign: dict[str, Any]
    time: float  # on our own clock, as machines' clocks may differ


class SharedClaims(Claims):
    """For a study in a database of the user's, where other commands may be at work too."""

    def __init__(
        self,
        study: StoredStudy,
        history: History,
        setting_at: Callable[[Point], Setting],
        folder: Path,
        n_points: int,
    ) -> None:
        """`n_points` is the size of the whole search, over all commands."""
        super().__init__(study, history, setting_at, folder)
        self._n_points = n_points
        self._last_beat = -math.inf
        self._last_heard: dict[str, _LastHeard] = {}

    def take(self, point: Point) -> bool:
        """The earlier claim wins, if two commands want the same point or the last place."""
        number = self._study.claim(point, self._owner)
        earlier = {claim.point for claim in self._study.claims() if claim.number < number}
        if point in earlier or len(earlier) >= self._n_points:
            self._study.withdraw(number)
            return False
        self._held[point] = number
        return True

    def catch_up(self) -> list[Record]:
        self._beat()
        return self._reconcile()

    def close(self) -> None:
        if self._last_beat > -math.inf:
            with suppress(*STORAGE_ERRORS):
                self._study.set_sign_of_life(self._owner, None)
        super().close()

    def _beat(self) -> None:
        """Tell the other commands that our points are in hand."""
        if time.monotonic() - self._last_beat > HEARTBEAT_SECONDS:
            self._last_beat = time.monotonic()
            sign = {"host": socket.gethostname(), "pid": os.getpid(), "time": time.time()}
            self._study.set_sign_of_life(self._owner, sign)

    def _is_abandoned(self, claim: Claim) -> bool:
        sign = self._study.sign_of_life(claim.owner)
        if claim.owner == self._owner or not sign:
            return True
        if sign["host"] == socket.gethostname() and not psutil.pid_exists(sign["pid"]):
            return True

        heard = self._last_heard.get(claim.owner)
        if heard is None or heard.sign != sign:
            heard = _LastHeard(sign, time.monotonic())
            self._last_heard[claim.owner] = heard
        return time.monotonic() - heard.time > PRESUMED_DEAD_SECONDS
