"""Which confirmations come next. They go look by look, and stop once the answer is plain."""

from dataclasses import replace

from dropsweep.core.setting import Setting
from dropsweep.core.trial import Phase, Role, Trial
from dropsweep.planner.history import History
from dropsweep.planner.plan import Plan
from dropsweep.planner.stopping import frugal_budget

# A setting with several roles is trained in the first. Stopping early comes with the reference's.
TRAINED_ROLES = (Role.REFERENCE, Role.WINNER, Role.BEST_LOSS, Role.CURRENT)
# If not all can be afforded, these matter most.
_BY_WORTH = (Role.REFERENCE, Role.BEST_LOSS, Role.CURRENT, Role.WINNER)
_FEWEST_SETTINGS = 2  # the reference, and one candidate


def confirmation_trials(plan: Plan, history: History, is_search_over: bool) -> list[Trial]:
    """The trials of the first look that is incomplete, whether they were started or not."""
    settings = _settled_roles(plan, history, is_search_over)
    n_trainings = 0
    n_earlier_seeds = 0
    for n_seeds in plan.looks:
        new_seeds = plan.confirm_seeds[n_earlier_seeds:n_seeds]
        if plan.is_frugal and is_search_over:
            n_left = frugal_budget(plan, history) - n_trainings
            n_affordable = n_left // len(new_seeds)
            if n_earlier_seeds and n_affordable < _FEWEST_SETTINGS:
                break
            settings = _worthiest(settings, max(n_affordable, _FEWEST_SETTINGS))

        trials = _trials_of(settings, new_seeds, plan, history)
        if not is_search_over or not all(map(history.has_ended, trials)):
            return trials
        if n_seeds == plan.looks[-1]:
            break
        in_doubt = history.roles_in_doubt(plan.confirm_seeds[:n_seeds])
        if not in_doubt:
            break
        n_trainings += len(set(settings.values())) * len(new_seeds)
        n_earlier_seeds = n_seeds
        going_on = {Role.REFERENCE, *in_doubt}
        settings = {role: setting for role, setting in settings.items() if role in going_on}
    return []


def also_confirming(reference: Trial, plan: Plan, history: History) -> Trial:
    """A run of the reference that is also its confirmation, if the first look will need that."""
    first_look = plan.confirm_seeds[: min(plan.looks, default=0)]
    # If other keys are searched, the reference may yet get another setting.
    if plan.searches_other_keys or reference.seed not in first_look:
        return reference
    if not history.lacks(reference.confirmation):
        return reference
    stops_early = plan.tries_early_stop and history.lacks(reference.early_stop)
    return replace(reference, also_confirms=True, also_stops_early=stops_early)


def _settled_roles(plan: Plan, history: History, is_search_over: bool) -> dict[Role, Setting]:
    """The setting of each role that can no longer change."""
    decision = history.decision
    if decision.reference is None:
        return {}  # there is nothing to compare with
    if not plan.passes_seeds and decision.seeds_are_alike:
        return {}
    if is_search_over:
        settings = {role: summary.setting for role, summary in decision.roles.items()}
        if history.current is not None:
            settings[Role.CURRENT] = history.current
        return {role: settings[role] for role in TRAINED_ROLES if role in settings}
    if plan.searches_other_keys:
        return {}  # the last points may yet give the reference a better setting
    # The workers that the last points leave idle can start on the reference.
    return {Role.REFERENCE: decision.reference.setting}


def _worthiest(settings: dict[Role, Setting], n_settings: int) -> dict[Role, Setting]:
    distinct = dict.fromkeys(settings[role] for role in _BY_WORTH if role in settings)
    kept = list(distinct)[:n_settings]
    return {role: setting for role, setting in settings.items() if setting in kept}


def _trials_of(
    settings: dict[Role, Setting], seeds: list[int], plan: Plan, history: History
) -> list[Trial]:
    """They go seed by seed, so that a stop leaves whole pairs."""
    trials = []
    for seed in seeds:
        for role, setting in settings.items():
            trial = Trial(Phase.CONFIRM, setting, seed, role)
            if role == Role.REFERENCE and plan.tries_early_stop:
                trial = _with_early_stop(history, trial)
            trials.append(trial)
    return trials


def _with_early_stop(history: History, reference: Trial) -> Trial:
    """The one training that gives what is lacking of the reference's row and its early stop's."""
    if not history.lacks(reference.early_stop):
        return reference
    if not history.lacks(reference):
        return reference.early_stop
    return replace(reference, also_stops_early=True)
