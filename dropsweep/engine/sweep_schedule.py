"""One condition of our own sweeper: the planner, joined to the study, the disk and the clock."""

import math
import time
from dataclasses import replace

from dropsweep.config.command_keys import CommandOptions
from dropsweep.config.schema import Config
from dropsweep.core.trial import Phase, Record, StopRule, Trial
from dropsweep.engine.claims import Claims, SharedClaims
from dropsweep.engine.model_keeper import ModelKeeper
from dropsweep.engine.outlook import Outlook, outlook_of
from dropsweep.engine.repeats import RepeatWatch
from dropsweep.engine.run import Run
from dropsweep.engine.schedule import Schedule
from dropsweep.engine.setup import Setup
from dropsweep.planner.dispatcher import Dispatcher
from dropsweep.planner.history import History
from dropsweep.planner.plan import Plan
from dropsweep.planner.stopping import stops_early
from dropsweep.report.wording import describe
from dropsweep.search.choice import search_for
from dropsweep.search.designs import reference_points
from dropsweep.search.interface import Search
from dropsweep.search.pruning import make_pruning
from dropsweep.search.rounds import Rounds
from dropsweep.storage.folder import Folder
from dropsweep.storage.manifest import load_manifest
from dropsweep.storage.study import StoredStudy
from dropsweep.system.terminal import show
from dropsweep.verdict.gain import LOOKS


class SweepSchedule(Schedule):
    def __init__(self, run: Run, setup: Setup, study: StoredStudy, deadline: float) -> None:
        """No search point is begun after `deadline`, on the monotonic clock."""
        super().__init__(setup, trials=[])
        spec = run.spec
        owns_loop = setup.trainer.owns_loop
        self.history = History(spec.space, setup.rule, run.manifest.current)
        self.models = ModelKeeper(run.folder, setup, self.history, _condition_number(run, setup))
        self.claims = _claims_for(run, setup, study, self.history)
        self._dispatcher = Dispatcher(
            _plan_for(run, setup),
            self.history,
            make_search=self._make_search,
            setting_at=setup.setting_at,
            claim=self.claims.take,
        )
        self._pruning = make_pruning(
            setup.config.pruner.name, setup.rule.tolerance, n_seeds=len(spec.space.seeds)
        )
        self._repeats = (
            None if owns_loop else RepeatWatch(list(setup.config.sites), self.plan.passes_seeds)
        )
        self._folder = run.folder
        self._deadline = deadline
        self._round_size = math.inf
        self._has_stopped_early = False

    @property
    def plan(self) -> Plan:
        """It has no more points once the time is up."""
        return self._dispatcher.plan

    def _make_search(self, n_tried: int) -> Search:
        spec = self.setup.spec
        search = search_for(spec, n_tried, probes_sites=not self.setup.trainer.owns_loop)
        if search.learns:
            self._round_size = Rounds(spec.n_points).size * len(spec.space.seeds)
        return search

    def resume(self, records: list[Record]) -> None:
        """Take in this condition's rows, out of all that earlier commands have left."""
        for record in records:
            if self.setup.condition.is_part_of(record.values):
                self.add(record)
        self.models.recover_saved_weights()
        self.history.lost_examples = _with_lost_examples(self._folder, self.setup, self.history)

    def add(self, record: Record) -> None:
        self.history.add(record)
        self._note_files(record.trial, record.number)
        self.claims.finish_ended_points()
        if record.phase != Phase.CONFIRM and not record.is_broken:
            self._pruning.observe(record)
        if self._repeats:
            self._repeats.check(record)

    def catch_up(self) -> list[Record]:
        return self.claims.catch_up()

    def start_next(self) -> Trial | None:
        self._end_search_if_time_is_up()
        self._note_early_stop()
        return self._dispatcher.start_next()

    def end(self, trial: Trial) -> None:
        self.history.end(trial)
        if trial.replay_of is not None:
            self._note_files(trial, trial.replay_of)
        self.models.discard_spare_weights()

    def trials_left(self) -> int:
        return self._dispatcher.agenda().n_expected

    def outlook(self) -> Outlook:
        outlook = outlook_of(self.plan, self.history)
        search_seconds = max(0.0, self._deadline - time.monotonic())
        return replace(outlook, round_size=self._round_size, search_seconds=search_seconds)

    def waits_for_others(self) -> bool:
        return not self._dispatcher.agenda().is_search_over

    def stop_rule(self, trial_number: int, config: Config) -> StopRule | None:
        return self._pruning.rule(trial_number, config.epochs, self.history.decision.floor)

    def keeps_weights(self, trial: Trial) -> bool:
        """A role's model is its first confirmation. Without those, any trial may become one."""
        confirm_seeds = self.plan.confirm_seeds
        if trial.is_replay or not confirm_seeds:
            return True
        return trial.scores_holdout and trial.seed == confirm_seeds[0]

    def _note_files(self, trial: Trial, number: int) -> None:
        self.models.note_files(number)
        files = self._folder.trial(number)
        if trial.phase == Phase.CONFIRM and files.examples_file.exists():
            self.history.examples[number] = files.examples()

    def _end_search_if_time_is_up(self) -> None:
        """However short the time, one point is finished, so that there is an answer."""
        if time.monotonic() <= self._deadline or not self.history.outcomes:
            return
        if self._dispatcher.agenda().n_new_points:
            n_points = self.history.n_points
            show(f"The time is up (timeout.sweep), so the search ends at {n_points} points.")
            self._dispatcher.end_search()

    def _note_early_stop(self) -> None:
        """Tell the user and the manifest, once no result can make the search go on."""
        if self._has_stopped_early or not stops_early(self.plan, self.history):
            return
        awaited = [*self.history.running.values(), *self._dispatcher.agenda().trials]
        if self.history.open_points or any(trial.phase == Phase.REFERENCE for trial in awaited):
            return
        self._has_stopped_early = True
        n_points = self.history.n_points
        n_spared_points = self.plan.n_points - n_points
        _plan_fewer_trials(self._folder, n_spared_points * len(self.plan.search_seeds))

        condition = self.setup.condition
        search = f"The search for {describe(condition)}" if condition else "The search"
        show(
            f"{search} stops at {n_points} points, as more are unlikely to change the answer. "
            f"For more, add sweep.n_points={self.plan.n_points}."
        )


def _plan_fewer_trials(folder: Folder, n_spared: int) -> None:
    with folder.lock():
        manifest = load_manifest(folder.path)
        if manifest is not None:
            manifest.planned_trials -= n_spared
            manifest.save(folder.path)


def _plan_for(run: Run, setup: Setup) -> Plan:
    spec = run.spec
    baselines = [setup.reference_at(point) for point in reference_points(spec.space, spec.base)]
    seeds = setup.config.confirm.seeds
    is_command = setup.config.command is not None
    passes_seeds = not is_command or CommandOptions.of(setup.config.trainer).seed_key is not None
    return Plan(
        n_points=spec.n_points,
        search_seeds=spec.space.seeds,
        looks=_looks_for(seeds, has_folds=bool(setup.trainer.facts(setup.config).n_folds)),
        baselines=baselines,
        saves_models=setup.trainer.owns_loop,
        tries_early_stop=setup.trainer.owns_loop and setup.config.checkpoint == "last",
        # A user's own training leaves files in its trial's folder, so each row needs its own.
        shares_seeds=setup.trainer.owns_loop,
        is_frugal=seeds == "auto" and not setup.trainer.owns_loop,
        passes_seeds=passes_seeds,
        # We seed a function's generators ourselves, and can only ask a command to.
        checks_seeding=is_command and passes_seeds and seeds != 0,
        may_stop_early=spec.may_stop_early,
    )


def _looks_for(seeds: int | str, has_folds: bool) -> tuple[int, ...]:
    if isinstance(seeds, str):
        # With a model for each fold, the last look would make a sweep half as long again.
        return LOOKS[:-1] if has_folds else LOOKS
    return (seeds,) if seeds else ()


def _claims_for(run: Run, setup: Setup, study: StoredStudy, history: History) -> Claims:
    if run.spec.options.storage is None:
        return Claims(study, history, setup.setting_at, run.folder.path)
    return SharedClaims(study, history, setup.setting_at, run.folder.path, run.spec.n_points)


def _with_lost_examples(folder: Folder, setup: Setup, history: History) -> set[int]:
    """The numbers of the complete confirmations that had results by example, and have none now."""
    confirmations = history.decision.records_in(Phase.CONFIRM)
    folders = {run.number: folder.trial(run.number) for run in confirmations if run.is_complete}
    lacking = {number for number, trial in folders.items() if not trial.examples_file.exists()}
    if setup.trainer.owns_loop or len(lacking) < len(folders):
        return lacking
    # A function may give only means. So if no trial has any, only a missing folder shows a loss.
    return {number for number, trial in folders.items() if not trial.has_started()}


def _condition_number(run: Run, setup: Setup) -> int | None:
    """From 1, or None if there is only one."""
    if len(run.setups) == 1:
        return None
    return run.setups.index(setup) + 1
