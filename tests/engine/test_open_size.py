"""A search of open size ends once its answer has settled, and is then finished everywhere."""

import json
import re
from dataclasses import replace

import pytest
from fakes import more_dropout_less_gap
from support import QUICK

from dropsweep.config.sizing import USUAL_POINTS

SWEEP = [*QUICK, "epochs=1", "sweep.sites=[dropout1]"]  # one site needs the fewest points
STOP_LINE = re.compile(r"The search (?:for \S+ )?stops at (\d+) points.*sweep\.n_points=16\.")


def stops_in(done):
    return [int(n_points) for n_points in STOP_LINE.findall(done.stdout)]


def planned_trials(cli):
    return json.loads((cli.out / "sweep.json").read_text())["planned_trials"]


def test_it_stops_stays_stopped_and_goes_on_to_a_stated_size(cli, fake):
    done = cli.run(*SWEEP, "confirm.seeds=2")
    (n_points,) = stops_in(done)
    assert "Sweep: up to 16 search trials" in done.stdout
    assert len(cli.results("search")) == planned_trials(cli) == n_points < USUAL_POINTS
    assert "running or was stopped" not in done.stdout + (cli.out / "report.html").read_text()
    status = cli.run("status", "out").stdout
    assert status.startswith("Finished.")
    assert f"reference, {n_points} search, " in status

    n_trained = len(fake.trained)
    cli.run(*SWEEP, "confirm.seeds=2", "hydra/sweeper/sampler=tpe")
    assert len(fake.trained) == n_trained
    assert planned_trials(cli) == n_points

    extended = cli.run(*SWEEP, f"sweep.n_points={n_points + 2}")
    assert not stops_in(extended)
    assert len(cli.results("search")) == planned_trials(cli) == n_points + 2
    assert f"Sweep: {n_points + 2} search trials" in cli.run(*SWEEP).stdout


def test_a_sweep_that_is_interrupted_in_its_confirmation_does_not_search_again(cli, fake):
    def until_the_second_seed(config):
        if config.seed == 1001 and any(config.sites.values()):
            raise KeyboardInterrupt
        return more_dropout_less_gap(config)

    fake.outcome = until_the_second_seed
    (n_points,) = stops_in(cli.run(*SWEEP, "confirm.seeds=2", ok=False))
    assert f"reference, {n_points} search, " in cli.run("status", "out").stdout

    fake.outcome = more_dropout_less_gap
    cli.run(*SWEEP, "confirm.seeds=2")
    assert len(cli.results("search")) == n_points


def test_each_condition_stops_by_itself(cli, fake):
    arguments = [*SWEEP, "data.train_size=10,20", "seed=0,1"]
    stops = stops_in(cli.run(*arguments))
    assert len(stops) == 2
    assert len(cli.results("search")) == planned_trials(cli) == 2 * sum(stops)


@pytest.mark.parametrize(
    "choice",
    [
        "sweep.n_points=16",
        "hydra.sweeper.n_trials=16",
        "sweep=random",
        "hydra/sweeper/sampler=tpe",
        "objective=pareto",
        "optimizer.lr=0.1,0.2",
        "hydra.sweeper.storage=sqlite:///shared.db",
    ],
)
def test_other_searches_keep_their_size(cli, fake, choice):
    def interrupt(config):
        raise KeyboardInterrupt

    fake.outcome = interrupt
    assert "Sweep: 16 search trials" in cli.run(*SWEEP, choice, ok=False).stdout


def test_a_sweep_that_was_stored_with_a_fixed_size_is_run_in_full(cli, fake):
    (n_points,) = stops_in(cli.run(*SWEEP))
    path = cli.out / "sweep.json"
    manifest = json.loads(path.read_text())
    del manifest["most_points"]
    path.write_text(json.dumps(manifest | {"planned_trials": n_points + 1}))

    assert not stops_in(cli.run(*SWEEP))
    assert len(cli.results("search")) == n_points + 1


def test_it_is_said_once_that_the_time_is_up(cli, fake):
    done = cli.run(*SWEEP, "confirm.seeds=2", "timeout.sweep=1e-9")
    assert done.stdout.count("The time is up") == 1


@pytest.mark.parametrize(
    ("more", "size"),
    [
        ([], "up to 9"),
        (["sweep.sites=[dropout1,dropout2]"], "up to 12"),
        (["sweep.n_points=13"], "13"),
    ],
)
def test_a_search_with_folds_has_fewer_points_unless_they_are_stated(cli, fake, more, size):
    with_folds = replace(fake.facts(None), n_folds=5)
    fake.facts = lambda config: with_folds
    assert f"Sweep: {size} search trials" in cli.run(*SWEEP, *more, "confirm.seeds=0").stdout
