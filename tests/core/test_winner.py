import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import references, row, table

from dropsweep import select_winner
from dropsweep.core.floor import Floor
from dropsweep.core.winner import decide_each_condition
from dropsweep.storage.reading import records_of_frame

SEARCH = [
    row("search", 0.1, 0.1, 0.18, 0.885),
    row("search", 0.5, 0.5, 0.12, 0.875),
    row("search", 0.7, 0.7, 0.08, 0.86),
    row("search", 0.95, 0.95, 0.0, 0.14),
]


def decision_on(frame):
    (decision,) = decide_each_condition(records_of_frame(frame))
    return decision


def answer(rows, **options):
    return select_winner(table(rows), **options).iloc[0]


def test_the_winner_is_the_smallest_gap_at_or_above_the_floor():
    assert answer(references() + SEARCH)[["dropout1", "floor", "no_dropout"]].tolist() == [
        0.5,
        pytest.approx(0.87),
        False,
    ]
    assert answer(references() + SEARCH, tolerance=0.02)["dropout1"] == 0.7  # exactly on the floor


def test_the_three_most_accurate_trials_can_raise_the_floor():
    better = [row("search", rate, 0.2, 0.19, 0.9) for rate in (0.2, 0.3, 0.4)]
    assert answer(references() + SEARCH + better)[["dropout1", "floor"]].tolist() == [
        0.2,
        pytest.approx(0.89),
    ]


def test_no_dropout_when_nothing_eligible_beats_the_reference():
    assert answer(references(gap=0.1) + SEARCH)[["dropout1", "no_dropout"]].tolist() == [0, True]
    assert answer([*references(), row("search", 0.0, 0.0, 0.19, 0.88)])["no_dropout"]


def test_a_rate_that_an_earlier_release_left_on_does_not_cost_the_sweep_its_reference():
    frame = table(references() + SEARCH).assign(**{"model.drop_rates.head": 0.3})
    decision = decision_on(frame)
    assert decision.site_keys == ["model.dropout1", "model.dropout2"]
    assert decision.reference.n_seeds == 3


def test_a_collapsed_reference_does_not_win():
    assert not answer(references(gap=0.0, acc=0.1) + SEARCH)["no_dropout"]


def test_there_is_no_answer_if_every_search_trial_broke():
    assert select_winner(
        table([*references(), row("search", 0.5, 0.5, 0, 0, state="diverged")])
    ).empty


@pytest.mark.parametrize(
    ("objective", "rate"), [("accuracy", 0.1), ("test_loss", 0.95), ("pareto", 0.5)]
)
def test_other_objectives(objective, rate):
    assert answer(references() + SEARCH, objective=objective)["dropout1"] == rate


def test_seeds_are_averaged_and_a_point_needs_them_all():
    lucky = [row("search", 0.3, 0.3, gap, 0.88, seed) for seed, gap in enumerate([0.01, 0.29])]
    steady = [row("search", 0.4, 0.4, 0.1, 0.88, seed) for seed in (0, 1)]
    broken = [row("search", 0.5, 0.5, 0.02, 0.88, 0), row("search", 0.5, 0.5, 0, 0, 1, "diverged")]
    unfinished = [row("search", 0.6, 0.6, 0.02, 0.88, 0)]
    assert answer(references() + lucky + steady + broken + unfinished)["dropout1"] == 0.4


def test_each_condition_has_its_own_reference_and_winner():
    rows = [
        each | {"data.train_size": size}
        for size, gap in ((100, 0.2), (900, 0.1))
        for each in references(gap) + SEARCH
    ]
    winners = select_winner(table(rows).assign(notes=[f"mine {n}" for n in range(len(rows))]))
    assert winners[["data.train_size", "dropout1"]].to_numpy().tolist() == [[100, 0.5], [900, 0]]


@given(
    st.lists(
        st.tuples(st.floats(0, 0.5, allow_subnormal=False), st.floats(0.8, 0.9)),
        min_size=1,
        max_size=12,
        unique_by=lambda pair: pair[0],
    )
)
def test_the_rule_against_its_definition(outcomes):
    frame = table(
        references()
        + [row("search", (n + 1) / 100, 0.5, gap, acc) for n, (gap, acc) in enumerate(outcomes)]
    )
    decision = decision_on(frame.sample(frac=1, random_state=0))
    floor = max(0.88, pd.Series(sorted(acc for _, acc in outcomes)[-3:]).mean()) - 0.01
    gaps = [gap for gap, acc in outcomes if acc >= floor - 1e-9] + [decision.reference_gap] * int(
        floor <= 0.88
    )
    assert decision.answer.metrics.gap == min(gaps)
    front = {
        gap
        for gap, acc in outcomes
        if not any(other < gap and better >= acc for other, better in outcomes)
    }
    assert {summary.metrics.gap for summary in decision.front} == front


def test_a_site_is_known_by_its_lowest_rate_however_that_is_spelled():
    rows = [row("search", 0.1, 0.1, 0.1, 0.88) | {"model.drop_path": rate} for rate in (1.0, 1e-05)]
    assert "model.drop_path" in decision_on(table(rows)).site_keys


def test_no_gap_is_small_enough_to_make_up_for_the_floor():
    assert (
        Floor(0.87).guarded_gap(0.0, 0.869, 2.0) > Floor(0.87).guarded_gap(1.99, 0.87, 2.0) == 1.99
    )


def test_a_grids_cell_without_dropout_does_not_hide_the_runner_up():
    assert answer([*references(), row("search", 0.0, 0.0, 0.1, 0.88), *SEARCH])["dropout1"] == 0.5


def test_each_condition_is_judged_by_the_rule_in_its_own_rows():
    rules = {
        100: {"objective.tolerance": 0.02},
        500: {"objective.tolerance": 0.01},
        900: {"objective.name": "accuracy"},
    }
    rows = [
        each | {"data.train_size": size} | rule
        for size, rule in rules.items()
        for each in references() + SEARCH
    ]
    assert select_winner(table(rows))["dropout1"].tolist() == [0.7, 0.5, 0.1]


def test_the_reference_is_the_best_of_its_settings_on_the_seeds_that_all_have():
    def at(lr, gap, seed):
        return row("reference", 0.0, 0.0, gap, 0.88, seed, **{"optimizer.lr": lr})

    decision = decision_on(
        table(
            [
                at(0.002, 0.3, 0),
                at(0.3, 0.1, 0),
                at(0.1, 0.12, 0),
                at(0.3, 0.15, 1),
                at(0.3, 0.2, 2),
            ]
        )
    )
    assert decision.reference.setting["optimizer.lr"] == 0.3
    assert decision.reference.metrics.gap == pytest.approx(0.15)
    assert decision.reference.n_seeds == 3


def test_a_reference_with_a_third_rate_on_is_none():
    rows = [each | {"model.attn_dropout": 0.3} for each in references() + SEARCH]
    decision = decision_on(table(rows))
    assert decision.site_keys == ["model.dropout1", "model.dropout2", "model.attn_dropout"]
    assert decision.reference is None
    fixed = table(rows).assign(**{"sweep.fixed": "[attn_dropout]"})
    assert decision_on(fixed).reference is not None
