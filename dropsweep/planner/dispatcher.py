"""Handing out the agenda's trials one at a time, and asking the search when they run out."""

from collections.abc import Callable
from dataclasses import replace

from dropsweep.core.setting import Point, Setting
from dropsweep.core.trial import Trial
from dropsweep.planner.agenda import Agenda, next_trials
from dropsweep.planner.history import History
from dropsweep.planner.plan import Plan
from dropsweep.search.interface import Search
from dropsweep.search.rounds import Rounds


class Dispatcher:
    """The part of planning that is not pure, since a search draws random numbers."""

    def __init__(
        self,
        plan: Plan,
        history: History,
        make_search: Callable[[int], Search],
        setting_at: Callable[[Point], Setting],
        claim: Callable[[Point], bool] = lambda point: True,
    ) -> None:
        """`make_search` is given the number of points that earlier commands have tried.

        `setting_at` adds what is not searched to a point. `claim` says whether a point is ours
        to train: in a shared study, another command may have been quicker.
        """
        self.plan = plan
        self.history = history
        self._make_search = make_search
        self._setting_at = setting_at
        self._claim = claim
        self._search: Search | None = None
        self._rounds = Rounds(plan.n_points)

    def agenda(self) -> Agenda:
        return next_trials(self.plan, self.history)

    def start_next(self) -> Trial | None:
        """The trial for a free worker, noted as started. None if the worker has to wait."""
        agenda = self.agenda()
        if not agenda.trials and agenda.n_new_points > 0:
            self._try_to_open_point()
            agenda = self.agenda()
        if not agenda.trials:
            return None
        trial = agenda.trials[0]
        self.history.start(trial)
        return trial

    def end_search(self) -> None:
        """Begin no more points. Those that were begun are finished, and then confirmed."""
        self.plan = replace(self.plan, n_points=0)

    def _try_to_open_point(self) -> None:
        """Ask the search for a point, unless it should first see how the running ones end."""
        history = self.history
        if self._search is None:
            self._search = self._make_search(history.n_points)
        if self._search.learns and self._rounds.must_wait(len(history.open_points)):
            return
        point = self._search.propose(history.search_state)
        if self._claim(point):
            history.open_point(self._setting_at(point))
