"""How many points a sweep searches under each condition."""

import math
from dataclasses import replace

from dropsweep.config.invocation import typed_overrides
from dropsweep.config.overrides import key_of
from dropsweep.config.ranges import MAX_TRIALS
from dropsweep.config.spec import SweepSpec
from dropsweep.errors import DropsweepError

USUAL_POINTS = 16
MOST_POINTS = 30  # of a search whose size the command does not give
_USUAL_WORKERS = 2
# A small table's results are so noisy that its search seldom settles, and each point trains several
# models. So it gets only this many beyond the fewest.
_SPARE_POINTS_WITH_FOLDS = 4
_SIZE_KEYS = ("sweep.n_points", "hydra.sweeper.n_trials")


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


def sized_for(spec: SweepSpec, workers: int, fewest_points: float, has_folds: bool) -> SweepSpec:
    """A new sweep's spec, with its final number of points.

    `fewest_points` is where its search could first stop, if the answer had settled by then.
    """
    if not _has_open_size(spec) or not spec.is_guided_by_results:
        return spec
    n_points = default_points(workers // spec.space.trials_a_point)
    if has_folds:
        usual_with_folds = int(min(fewest_points + _SPARE_POINTS_WITH_FOLDS, USUAL_POINTS))
        n_points -= USUAL_POINTS - usual_with_folds
    sized = _with_points(spec, n_points)
    return replace(sized, may_stop_early=fewest_points < sized.n_points)


def sized_on_resuming(spec: SweepSpec, planned_trials: int, most_points: int) -> SweepSpec:
    """The spec with the size that a stored sweep goes on to. The numbers are its manifest's."""
    if most_points and _has_open_size(spec):
        # Its rows will stop it where they did before.
        return replace(_with_points(spec, most_points), may_stop_early=True)
    planned_points = planned_trials // spec.space.trials_a_point
    return _with_points(spec, _size_on_resuming(spec, planned_points))


def _with_points(spec: SweepSpec, n_points: int) -> SweepSpec:
    return replace(spec, n_points=int(min(n_points, spec.space.n_points())))


def _size_on_resuming(spec: SweepSpec, planned_points: int) -> int:
    """A config file may make a sweep larger. Only the command itself can make it smaller."""
    if _is_size_typed(spec):
        return spec.n_points
    if _has_stated_size(spec):
        return max(spec.n_points, planned_points)
    return planned_points


def _has_open_size(spec: SweepSpec) -> bool:
    """The machines that share a study must agree on its size, whatever their workers and rows."""
    return not _has_stated_size(spec) and not spec.options.storage


def _has_stated_size(spec: SweepSpec) -> bool:
    return bool(spec.config.sweep.n_points or spec.options.n_trials or spec.space.grid)


def _is_size_typed(spec: SweepSpec) -> bool:
    hydra_config = spec.composer.hydra_config
    overrides = typed_overrides(hydra_config) + typed_overrides(hydra_config, kind="hydra")
    return any(key_of(override) in _SIZE_KEYS for override in overrides)
