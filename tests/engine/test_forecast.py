"""The time left, against sweeps whose trials take a known time."""

import random
import re
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import QUICK

from dropsweep.core.trial import Phase, Record, State
from dropsweep.engine.forecast import Pace, Timings, Underway, Workload, forecast
from dropsweep.engine.outlook import Outlook
from dropsweep.engine.progress import SweepProgress
from dropsweep.report.durations import duration_text
from dropsweep.storage.presence import Forecast

EVEN = Pace(whole=10, search=10)
RANDOM = [*QUICK, "epochs=2", "sweep=random", "pruner=none", "sweep.n_points=4"]


@pytest.mark.parametrize(
    ("outlook", "slots", "seconds"),
    [
        (Outlook(n_new_searches=6), 1, 60),
        (Outlook(n_new_searches=5), 4, 20),
        (Outlook(n_new_searches=2, n_first_look=2), 4, 20),
        (Outlook(n_new_searches=12, round_size=4), 64, 30),
        (Outlook(n_new_searches=1000, search_seconds=50, n_first_look=2), 2, 60),
        (Outlook(n_new_searches=1000, search_seconds=0), 2, 0),
    ],
)
def test_trials_wait_for_slots_stages_rounds_and_the_time_limit(outlook, slots, seconds):
    assert forecast([Workload(outlook, [], EVEN)], slots).seconds == pytest.approx(seconds)


def test_a_running_trial_counts_with_what_it_has_left_and_is_never_taken_for_over():
    def seconds_left(so_far):
        underway = [Underway(Phase.SEARCH, so_far)]
        return forecast([Workload(Outlook(), underway, Pace(whole=10, search=6))], 1).seconds

    assert [seconds_left(so_far) for so_far in (2, 7, 50)] == [4, 3, 5]


def test_each_condition_has_its_own_pace_or_else_the_others():
    paces = [Pace(1, 1), Pace(9, 9), None]
    workloads = [Workload(Outlook(n_whole=2), [], pace) for pace in paces]
    assert forecast(workloads, 1) == Forecast(6, 2 + 18 + 10, 30)
    assert forecast(workloads[2:], 1) == Forecast(2, None, None)


def test_neither_a_slow_start_nor_pruning_sets_the_pace_of_whole_trials():
    timings = Timings()
    for seconds in (90, 10, 10):
        timings.add(Record("", 0, Phase.REFERENCE, State.COMPLETE, 0, {}), seconds)
    timings.add(Record("", 0, Phase.SEARCH, State.PRUNED, 0, {}), 2)
    assert timings.pace() == Pace(whole=10, search=6)


@given(st.lists(st.integers(0, 30), min_size=4, max_size=4), st.integers(1, 16))
def test_no_forecast_beats_perfect_sharing_or_exceeds_one_slot(counts, slots):
    n_whole, n_new, n_first_look, n_further = counts
    outlook = Outlook(n_whole, 0, n_new, 4, n_first_look=n_first_look, further_looks=[n_further])
    left = forecast([Workload(outlook, [], EVEN)], slots)
    assert left.n_trials == n_whole + n_new + n_first_look
    assert 10 * left.n_trials / slots <= left.seconds <= left.most_seconds <= 10 * sum(counts)


@pytest.mark.parametrize(
    ("seconds", "text"), [(0.2, "1 s"), (99, "99 s"), (170, "3 min"), (9000, "2.5 h")]
)
def test_durations(seconds, text):
    assert duration_text(seconds) == text


@pytest.fixture
def forecasts(fake, monkeypatch):
    """Each training takes a minute. Gives each forecast, with the trainings begun by then."""
    clock = SimpleNamespace(monotonic=lambda: 60.0 * len(fake.trained), time=lambda: 0.0)
    monkeypatch.setattr("dropsweep.engine.loop.monotonic", clock.monotonic)
    monkeypatch.setattr("dropsweep.engine.progress.time", clock)
    made = []
    expect = SweepProgress.expect

    def remember(progress, left):
        made.append((len(fake.trained), left))
        expect(progress, left)

    monkeypatch.setattr(SweepProgress, "expect", remember)
    return made


def test_a_log_gets_the_time_left_which_is_right_for_a_known_length(cli, fake, forecasts):
    log = cli.run(*RANDOM, "data.train_size=100,200").stdout
    assert len(fake.trained) == 14
    # The trainer here ends a trial as it is begun, and the engine hears of that afterwards.
    for n_begun, left in forecasts[1:]:
        assert left.seconds == left.most_seconds == pytest.approx(60 * (14 - n_begun), abs=6)
    assert "Progress: 4/14 trials, about 9 min left\n" in log


def test_confirmation_of_unknown_length_lies_within_the_range(cli, fake, forecasts):
    def dropout_barely_helps(config):
        total = sum(config.sites.values())
        luck = random.Random(f"{config.seed} {total}").uniform(-0.02, 0.02)
        return 0.3, 0.4 - 0.01 * total + luck, 0.9

    fake.outcome = dropout_barely_helps
    log = cli.run(*RANDOM, "confirm.seeds=auto").stdout
    assert cli.results("confirm")["seed"].nunique() > 3
    for n_begun, left in forecasts:
        if n_begun > 7:  # the leaders are known
            assert left.seconds - 6 <= 60 * (len(fake.trained) - n_begun) <= left.most_seconds
    assert re.search(r"about \d+ min left, or up to \d+ min with more seeds", log)


def test_a_resumed_sweep_has_a_pace_from_the_start(cli, forecasts, monkeypatch):
    monkeypatch.setattr("dropsweep.engine.job._Monitor.seconds", lambda monitor: 60.0)
    cli.run(*RANDOM)
    forecasts.clear()
    cli.run(*RANDOM, "sweep.n_points=7")
    _n_begun, first = forecasts[0]
    assert first.seconds == pytest.approx(120, abs=6)
