"""The trials that one condition has yet to start, as far as that can be foreseen."""

import math
from dataclasses import dataclass, field

from dropsweep.core.setting import Setting
from dropsweep.core.trial import Phase, Trial
from dropsweep.planner.agenda import Agenda, next_trials
from dropsweep.planner.confirming import TRAINED_ROLES
from dropsweep.planner.history import History
from dropsweep.planner.plan import Plan
from dropsweep.planner.stopping import frugal_budget


@dataclass(frozen=True)
class Outlook:
    n_whole: int = 0  # ready to start, and never pruned
    n_searches: int = 0  # of the points that have been chosen
    n_new_searches: int = 0  # of the points that are yet to be chosen
    round_size: float = math.inf  # the most search trials that run together
    search_seconds: float = math.inf  # until no more points are begun
    n_first_look: int = 0  # confirmations that wait for the search's end
    # The confirmations of each further look. They run only while the answer is in doubt.
    further_looks: list[int] = field(default_factory=list)


def outlook_of(plan: Plan, history: History) -> Outlook:
    agenda = next_trials(plan, history)
    n_searches = sum(trial.phase == Phase.SEARCH for trial in agenda.trials)
    n_first_look, *further_looks = _confirmations_by_look(plan, history, agenda) or [0]
    return Outlook(
        n_whole=len(agenda.trials) - n_searches,
        n_searches=n_searches,
        n_new_searches=agenda.n_new_points * len(plan.search_seeds),
        n_first_look=n_first_look,
        further_looks=[n_trials for n_trials in further_looks if n_trials],
    )


def _confirmations_by_look(plan: Plan, history: History, agenda: Agenda) -> list[int]:
    """Those that are neither started nor ready, if the leaders stay and every look is taken."""
    in_hand = [*history.running.values(), *agenda.trials]
    in_hand = [trial for trial in in_hand if not trial.is_replay]
    is_confirming = agenda.is_search_over and all(trial.phase == Phase.CONFIRM for trial in in_hand)
    if is_confirming and not in_hand:
        return []

    ready = {row.key for trial in agenda.trials for row in trial.rows}

    def is_to_come(setting: Setting, seed: int) -> bool:
        trial = Trial(Phase.CONFIRM, setting, seed)
        return history.lacks(trial) and trial.key not in ready

    settings = _leading_settings(history)
    n_unknown = 0 if history.decision.has_answer else len(TRAINED_ROLES) - len(settings)
    if is_confirming:
        # Only those that have come this far can go on.
        latest_seed = max(trial.seed for trial in in_hand)
        settings = {setting for setting in settings if not is_to_come(setting, latest_seed)}

    counts = []
    n_earlier_seeds = 0
    for n_seeds in plan.looks:
        seeds = plan.confirm_seeds[n_earlier_seeds:n_seeds]
        n_known = sum(is_to_come(setting, seed) for setting in settings for seed in seeds)
        counts.append(n_known + n_unknown * len(seeds))
        n_earlier_seeds = n_seeds
    if plan.is_frugal:
        return _within_budget(counts, plan, history, agenda)
    return counts


def _leading_settings(history: History) -> set[Setting]:
    roles = history.decision.roles
    settings = {roles[role].setting for role in TRAINED_ROLES if role in roles}
    if history.current is not None:
        settings.add(history.current)
    return settings


def _within_budget(counts: list[int], plan: Plan, history: History, agenda: Agenda) -> list[int]:
    """Further looks may bring confirmation up to as many trainings as the search may have."""
    ended = [record.trial for record in history.records]
    begun = [*ended, *history.running.values(), *agenda.trials]
    n_begun = sum(trial.phase == Phase.CONFIRM for trial in begun)
    budget = frugal_budget(plan, history) - n_begun

    affordable = counts[:1]
    for count in counts[1:]:
        n_left = max(0, budget - sum(affordable))
        affordable.append(min(count, n_left))
    return affordable
