"""How many points a sweep searches under each condition."""

import math
from dataclasses import replace

from dropsweep.config.ranges import MAX_TRIALS
from dropsweep.config.spec import SweepSpec
from dropsweep.errors import DropsweepError

USUAL_POINTS = 16
MOST_POINTS = 30  # of a search whose size the command does not give
_USUAL_WORKERS = 2


def require_size_within_limit(n_trials: float) -> None:
    if n_trials > MAX_TRIALS:
        raise DropsweepError(
            f"This sweep would have {n_trials:,.0f} trials or more. The limit is {MAX_TRIALS:,}."
        )


def with_asked_size(spec: SweepSpec) -> SweepSpec:
    """The spec with the points that the command asks for, or the usual number."""
    space = spec.space
    asked_trials = spec.options.n_trials
    if asked_trials:
        wanted = math.ceil(asked_trials / space.trials_a_point)
    elif space.grid:
        wanted = len(space.grid)
    else:
        wanted = spec.config.sweep.n_points or USUAL_POINTS

    sized = replace(spec, n_points=int(min(wanted, space.n_points())))
    require_size_within_limit(sized.n_trials)
    if not asked_trials or sized.n_trials == asked_trials:
        return sized

    if sized.n_points < wanted:
        reason = "the space has no more points"
    else:
        reason = "each point runs on every seed and condition"
    note = f"Running {sized.n_trials} search trials, not {asked_trials}: {reason}."
    return replace(sized, notes=[*spec.notes, note])


def default_points(workers: int) -> int:
    """Each further worker means a point chosen without the latest results, so it adds a point."""
    further_workers = max(0, workers - _USUAL_WORKERS)
    return min(MOST_POINTS, USUAL_POINTS + further_workers)


def sized_for(spec: SweepSpec, workers: int, planned_trials: int | None) -> SweepSpec:
    """The spec with as many points as the workers call for, unless the command says how many.

    A resumed sweep, which has `planned_trials`, keeps its size. So do machines that share a study.
    """
    space = spec.space
    if spec.config.sweep.n_points or spec.options.n_trials or spec.options.storage:
        return spec
    if not spec.is_guided_by_results:
        return spec
    if planned_trials is None:
        n_points = default_points(workers // space.trials_a_point)
    else:
        n_points = max(USUAL_POINTS, planned_trials // space.trials_a_point)
    return replace(spec, n_points=int(min(n_points, MOST_POINTS, space.n_points())))
