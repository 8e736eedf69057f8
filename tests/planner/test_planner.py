"""Whatever is swept, and however trials end or are killed, the planner gets to the same whole."""

import random
import zlib
from collections import Counter
from dataclasses import dataclass, replace

from hypothesis import given, settings
from hypothesis import strategies as st
from known_truths import record_of
from optuna.distributions import CategoricalDistribution

from dropsweep.core.measures import Metrics
from dropsweep.core.rule import WinnerRule
from dropsweep.core.setting import Point, Setting
from dropsweep.core.space import Space, combinations
from dropsweep.core.trial import Phase, Role, State, TrialResult
from dropsweep.planner.agenda import next_trials
from dropsweep.planner.dispatcher import Dispatcher
from dropsweep.planner.history import History
from dropsweep.planner.plan import REFERENCE_SEEDS, Plan
from dropsweep.search.designs import reference_points
from dropsweep.search.interface import GridSearch

SITES = ["model.dropout1", "model.dropout2"]


@dataclass
class Design:
    searched: dict  # the choices of each searched key
    pinned_rate: float  # of the sites that are not searched
    looks: tuple
    n_search_seeds: int = 1
    has_current: bool = False  # whether the config's own setting is known
    is_frugal: bool = False
    tries_early_stop: bool = False
    shares_seeds: bool = False
    learns: bool = False  # whether its search goes in rounds

    @property
    def space(self):
        distributions = {key: CategoricalDistribution(each) for key, each in self.searched.items()}
        site_keys = [key for key in SITES if key in self.searched]
        grid = [Point(values) for values in combinations(self.searched)]
        return Space(distributions, site_keys, list(range(self.n_search_seeds)), grid=grid)

    @property
    def plan(self):
        space = self.space
        no_dropout = dict.fromkeys(SITES, 0.0)
        points = reference_points(space, base=space.grid[0])
        return Plan(
            n_points=len(space.grid),
            search_seeds=space.seeds,
            looks=self.looks,
            baselines=[self.setting_at(point) | no_dropout for point in points],
            saves_models=True,
            tries_early_stop=self.tries_early_stop,
            shares_seeds=self.shares_seeds,
            is_frugal=self.is_frugal,
        )

    def new_history(self):
        current = self.setting_at(self.space.grid[0]) if self.has_current else None
        return History(self.space, WinnerRule(), current)

    def setting_at(self, point):
        return Setting(dict.fromkeys(SITES, self.pinned_rate)) | point

    def search(self, n_earlier):
        search = GridSearch(self.space.grid)
        search.learns = self.learns
        return search


def choices(values):
    return st.lists(st.sampled_from(values), min_size=1, max_size=3, unique=True)


RATES = choices([0.0, 0.2, 0.6])
DESIGNS = st.builds(
    Design,
    searched=st.fixed_dictionaries(
        {}, optional={SITES[0]: RATES, SITES[1]: RATES, "optimizer.lr": choices([0.01, 0.1, 1.0])}
    ),
    pinned_rate=st.sampled_from([0.0, 0.6]),
    n_search_seeds=st.integers(1, 4),
    looks=st.sampled_from([(), (1,), (3,), (2, 3, 5)]),
    has_current=st.booleans(),
    tries_early_stop=st.booleans(),
    shares_seeds=st.booleans(),
    learns=st.booleans(),
)


def made_up_result(trial):
    """Noise, so that any setting may take any role. A few search trials break."""
    chance = random.Random(zlib.crc32(repr((sorted(trial.setting.items()), trial.seed)).encode()))
    if trial.phase == Phase.SEARCH and chance.random() < 0.05:
        return TrialResult(chance.choice([State.FAILED, State.DIVERGED]))
    metrics = Metrics(
        gap=chance.random(), test_loss=chance.random(), test_score=chance.uniform(0.88, 0.9)
    )
    return TrialResult(State.COMPLETE, metrics)


class Sweep:
    """Its table and its files outlast the commands that work on it."""

    def __init__(self, design):
        self.design = design
        self.table = []
        self.with_weights = set()
        self.finished = []  # every training that ran to its end
        self.next_number = 0

    def command(self, workers, chance, kill_after=None):
        """Trials end in any order. Returns the history, or None if the command was killed."""
        history = self.design.new_history()
        history.with_weights = self.with_weights
        for record in self.table:
            history.add(record)
        plan = self.design.plan
        dispatcher = Dispatcher(plan, history, self.design.search, self.design.setting_at)

        running = []
        n_ended = 0
        while n_ended != kill_after:
            assert next_trials(plan, history) == next_trials(plan, history)
            while len(running) < workers and (trial := dispatcher.start_next()):
                running.append(trial)
            if not running:
                assert dispatcher.agenda().is_search_over
                assert dispatcher.agenda().n_expected == 0
                return history
            self._end(running.pop(chance.randrange(len(running))), history)
            n_ended += 1
        return None

    def _end(self, trial, history):
        self.finished.append(trial)
        if trial.is_replay:
            self.with_weights.add(trial.replay_of)
        else:
            self._add_row(trial, history)
        for row in trial.rows[1:]:
            self._add_row(row, history)
        history.end(trial)

    def _add_row(self, trial, history):
        record = record_of(trial, self.next_number, made_up_result(trial))
        self.next_number += 1
        self.table.append(record)
        history.add(record)
        if trial.phase == Phase.CONFIRM:
            self.with_weights.add(record.number)


def assert_whole(history, design):
    plan = design.plan
    decision = history.decision
    rows = Counter(record.trial.key for record in history.records)
    assert set(rows.values()) == {1}
    assert set(history.outcomes) == set(design.space.grid)
    assert len(decision.records_in(Phase.SEARCH)) == plan.n_points * design.n_search_seeds
    assert not decision.reference.setting.has_dropout(decision.sites)
    assert decision.reference.n_seeds >= REFERENCE_SEEDS
    if not decision.has_answer:
        return

    assert (Role.EARLY_STOP in decision.roles) == (
        plan.tries_early_stop and bool(plan.confirm_seeds)
    )
    for role, summary in decision.roles.items():
        runs = decision.confirmations(role)
        # It has been through the first look, and through all of each later one that it is in.
        assert len(runs) in (plan.looks or (0,))
        assert [run.seed for run in runs] == plan.confirm_seeds[: len(runs)]
        assert len(runs) <= len(decision.confirmations(Role.REFERENCE))
        for run in runs:
            assert run.setting == summary.setting
            assert run.trial.is_reference == (summary.setting == decision.reference.setting)
        assert decision.model_record(role).number in history.with_weights


WORKERS = st.sampled_from([1, 2, 3, 7, 64])


@settings(max_examples=150)
@given(
    DESIGNS, st.lists(st.tuples(WORKERS, st.integers(0, 25)), max_size=4), WORKERS, st.integers()
)
def test_every_role_ends_with_its_own_runs_and_nothing_is_trained_twice(
    design, kills, workers, seed
):
    chance = random.Random(seed)
    sweep = Sweep(design)
    for earlier_workers, kill_after in kills:
        sweep.command(earlier_workers, chance, kill_after)
    assert_whole(sweep.command(workers, chance), design)
    assert set(Counter(trial.key for trial in sweep.finished).values()) == {1}

    n_finished = len(sweep.finished)
    sweep.command(workers, chance)
    assert len(sweep.finished) == n_finished


@given(DESIGNS, WORKERS, st.sampled_from([0.1, 0.3, 0.6, 0.9]), st.integers())
def test_any_rows_that_are_deleted_are_trained_again(design, workers, share, seed):
    chance = random.Random(seed)
    sweep = Sweep(design)
    sweep.command(workers, chance)
    sweep.table = [record for record in sweep.table if chance.random() > share]
    assert_whole(sweep.command(workers, chance), design)


def test_a_failed_confirmation_is_tried_again_by_the_next_command_only():
    design = Design({}, pinned_rate=0.6, looks=(2,))
    sweep = Sweep(design)
    sweep.command(1, random.Random(0))
    last = sweep.table[-1]
    sweep.table[-1] = replace(last, state=State.FAILED)

    history = design.new_history()
    for record in sweep.table:
        history.add(record)
    plan = replace(design.plan, saves_models=False)
    assert next_trials(plan, history).trials == [last.trial]
    history.start(last.trial)
    history.add(replace(last, number=99, state=State.FAILED))
    history.end(last.trial)
    assert next_trials(plan, history).trials == []


@given(DESIGNS, WORKERS, st.integers())
def test_a_frugal_confirmation_costs_no_more_than_the_search_or_than_one_candidate(
    design, workers, seed
):
    design = replace(design, looks=(2, 3, 5), is_frugal=True, tries_early_stop=False)
    decision = Sweep(design).command(workers, random.Random(seed)).decision
    n_searched = len(decision.records_in(Phase.SEARCH))
    assert len(decision.records_in(Phase.CONFIRM)) <= max(n_searched, 2 * design.looks[0])
