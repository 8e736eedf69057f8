"""Whether the answer has settled, so that a search of open size can stop.

benchmarks/search_design.py judges a change, by the noise-free quality of the answer.
"""

from dropsweep.core.decision import Decision
from dropsweep.core.measures import GAP, TEST_LOSS, Measure
from dropsweep.core.space import Space
from dropsweep.search.evidence import Evidence
from dropsweep.search.guide import Guide
from dropsweep.search.interface import SearchState

# A surface through few points is sure of itself only because it has seen little.
_FEWEST_POINTS = 2
_POINTS_FOR_EACH_SITE = 3
# A point that promises less than this is not worth its training. See `Guide.greatest_promise`.
_PROMISE_OF_GAP = 0.08
_PROMISE_OF_QUALITY = 0.05
_SEED = 0  # the same rows must always give the same answer


def fewest_points(space: Space) -> int:
    return _FEWEST_POINTS + _POINTS_FOR_EACH_SITE * len(space.sites)


def has_settled(state: SearchState, space: Space) -> bool:
    """Whether no further point is likely to beat the winner or the lowest loss by much.

    Only the reference's rows and the search's count, in whatever order they came.
    """
    decision = state.decision
    if decision.reference is None or not decision.searched:
        return False
    evidence = Evidence(state, space)
    guide = Guide(space, _SEED)
    for measure in _measures_of_leaders(decision):
        worth_a_point = _PROMISE_OF_GAP if measure == GAP else _PROMISE_OF_QUALITY
        if guide.greatest_promise(evidence, measure) > worth_a_point:
            return False
    return True


def _measures_of_leaders(decision: Decision) -> list[Measure]:
    measures = [decision.objective.ranking]
    if not decision.has_only_scores:
        measures.append(decision.judged(TEST_LOSS))
    return measures
