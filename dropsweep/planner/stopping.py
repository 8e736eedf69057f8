"""How far the search goes: to its planned size, or until its answer has settled."""

from dropsweep.core.trial import Phase
from dropsweep.planner.history import History
from dropsweep.planner.plan import Plan
from dropsweep.search.settling import fewest_points


def stops_early(plan: Plan, history: History) -> bool:
    """Whether the search needs none of the points that it has left.

    A point that is still running may unsettle the answer, and the search then goes on. Once none
    is, this stays as it is, for a resumed sweep too.
    """
    if not plan.may_stop_early or history.n_points >= plan.n_points:
        return False
    n_telling_points = history.n_points - history.search_state.n_failed
    return n_telling_points >= fewest_points(history.space) and history.has_settled


def points_to_choose(plan: Plan, history: History) -> int:
    """At most, if the search may stop early."""
    if stops_early(plan, history):
        return 0
    return max(0, plan.n_points - history.n_points)


def frugal_budget(plan: Plan, history: History) -> int:
    """The confirmations of a frugal plan. A search that stops early does not make them fewer."""
    n_planned = plan.n_points * len(plan.search_seeds)
    return max(n_planned, len(history.decision.records_in(Phase.SEARCH)))
