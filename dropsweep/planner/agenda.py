"""From a plan and a history to the trials that can start now.

A sweep goes through four stages: the reference, the search, confirmation, and replays for lost
files. The stages overlap where that keeps workers busy. Every function here is pure: it changes
nothing, and the same history always gives the same answer. So resuming is just asking again.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from dropsweep.core.decision import Decision
from dropsweep.core.setting import Setting
from dropsweep.core.trial import Phase, Record, Trial, TrialKey
from dropsweep.planner.confirming import TRAINED_ROLES, also_confirming, confirmation_trials
from dropsweep.planner.history import History
from dropsweep.planner.plan import Plan
from dropsweep.planner.stopping import points_to_choose


@dataclass(frozen=True)
class Agenda:
    trials: list[Trial]  # ready to start, the most urgent first
    n_new_points: int  # that the search has yet to choose; they come after `trials`
    n_expected: int  # an estimate of all the trials that are still to start, these included
    is_search_over: bool  # every point has ended, on this machine and on any other


def next_trials(plan: Plan, history: History) -> Agenda:
    """What to train next. An empty agenda may fill again when a running trial has ended."""
    n_new_points = points_to_choose(plan, history)
    is_search_over = n_new_points == 0 and not history.unfinished_points

    references = _reference_trials(plan, history, is_search_over)
    trials = references + _repeats(plan, history) + _search_trials(plan, history)

    # Nothing is confirmed while the reference can still change, or a point has yet to start.
    can_confirm = not trials and n_new_points == 0 and not history.running_in(Phase.REFERENCE)
    if can_confirm and history.decision.has_answer:
        trials = _lacking(history, confirmation_trials(plan, history, is_search_over))
        if is_search_over and not trials and not history.running_in(Phase.CONFIRM):
            trials = _replays(plan, history)

    n_expected = len(trials) + n_new_points * len(plan.search_seeds)
    if not is_search_over:
        n_expected += _confirmations_to_expect(plan, history, trials)
    return Agenda(trials, n_new_points, n_expected, is_search_over)


def records_with_wanted_weights(decision: Decision) -> list[Record]:
    """The trials whose models winner/ or recommended/ may get, as things stand."""
    return [decision.model_record(role) for role in decision.roles if role in TRAINED_ROLES]


def _reference_trials(plan: Plan, history: History, is_search_over: bool) -> list[Trial]:
    """No dropout under each setting worth screening, and then further seeds for the best one."""
    settings = _settings_to_screen(plan, history.decision, is_search_over)
    screening = _lacking(history, _trials_of(Phase.REFERENCE, settings, plan.search_seeds))

    running = history.running_in(Phase.REFERENCE)
    is_screening = bool(screening) or any(trial.seed in plan.search_seeds for trial in running)
    if is_screening and plan.searches_other_keys:
        return screening  # it is not yet known which is the best

    reference = history.decision.reference
    best = reference.setting if reference else settings[0]
    further_seeds = _further_seeds(plan, history, best)
    further = _lacking(history, _trials_of(Phase.REFERENCE, [best], further_seeds))
    return screening + [also_confirming(trial, plan, history) for trial in further]


def _further_seeds(plan: Plan, history: History, reference: Setting) -> list[int]:
    """Any that an earlier command chose come first, so that resuming moves no floor."""
    runs = history.decision.records_of(reference, Phase.REFERENCE)
    earlier = [run.seed for run in runs if run.seed not in plan.search_seeds]
    seeds = list(dict.fromkeys([*earlier, *plan.further_seeds]))
    return seeds[: len(plan.further_seeds)]


def _repeats(plan: Plan, history: History) -> list[Trial]:
    if not plan.checks_seeding:
        return []
    return _lacking(history, [Trial(Phase.REPEAT, plan.baselines[0], plan.search_seeds[0])])


def _settings_to_screen(plan: Plan, decision: Decision, is_search_over: bool) -> list[Setting]:
    """The plan's baselines and, once they are known, the search's leaders without their dropout."""
    settings = list(plan.baselines)
    if plan.searches_other_keys and is_search_over:
        for leader in (decision.winner, decision.best_loss):
            if leader is not None:
                settings.append(leader.setting.without_dropout(decision.sites))
    return settings


def _search_trials(plan: Plan, history: History) -> list[Trial]:
    """The seeds that the points which have been chosen still lack."""
    settings = history.open_points.values()
    return _lacking(history, _trials_of(Phase.SEARCH, settings, plan.search_seeds))


def _replays(plan: Plan, history: History) -> list[Trial]:
    """Finished trials to train again, as files of theirs are wanted and gone.

    The user may have deleted them. And a search trial that has to stand for its role, because it
    could not be confirmed, may never have kept its weights.
    """
    decision = history.decision
    records = []
    for role in decision.roles:
        confirmations = decision.confirmations(role)
        records += [run for run in confirmations if run.number in history.lost_examples]
    if plan.saves_models:
        wanted = records_with_wanted_weights(decision)
        records += [run for run in wanted if run.number not in history.with_weights]

    replays = [replace(run.trial, replay_of=run.number) for run in records if run.is_complete]
    return _lacking(history, replays)


def _confirmations_to_expect(plan: Plan, history: History, ready: list[Trial]) -> int:
    """A guess, before the roles are known, at those that are neither started nor `ready`."""
    counted = [*history.started.values(), *ready]
    n_counted = sum(trial.scores_holdout for trial in counted)
    n_in_first_look = len(TRAINED_ROLES) * min(plan.looks, default=0)
    return max(0, n_in_first_look - n_counted)


def _trials_of(phase: Phase, settings: Iterable[Setting], seeds: list[int]) -> list[Trial]:
    """Each setting on each seed."""
    trials = []
    for setting in settings:
        trials += [Trial(phase, setting, seed) for seed in seeds]
    return trials


def _lacking(history: History, trials: list[Trial]) -> list[Trial]:
    """Those that have yet to be started. Of several that do the same work, the first is kept."""
    lacking: dict[TrialKey, Trial] = {}
    for trial in trials:
        if history.lacks(trial):
            lacking.setdefault(trial.key, trial)
    return list(lacking.values())
