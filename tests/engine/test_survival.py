"""The ways in which a sweep can lose hours of work, and does not."""

import os
import random
import resource
import shlex
import signal
import sqlite3
import sys
import time
from contextlib import closing, suppress
from datetime import datetime
from types import SimpleNamespace

import numpy as np
import optuna
import pandas as pd
import psutil
import pytest
from support import MOODY, OWN_MODELS, QUICK, ROOT, SMALL, SWEEP, group_members, wait_until

from dropsweep.config import invocation
from dropsweep.executors.background import in_background

WAITING = [
    *QUICK,
    *SMALL,
    "--allow",
    str(ROOT / "tests" / "waiting.py"),
    "model=custom",
    "model._target_=waiting.mlp",
]
STEADY = [
    *WAITING,
    "pruner=none",
    "hydra.sweeper.n_jobs=2",
    "hydra.sweeper.n_trials=14",
    "sweep=random",
]


def assert_whole(cli, n_trials, earlier_lines):
    assert cli.lines()[: len(earlier_lines)] == earlier_lines
    searched = cli.results("search")
    assert len(searched) == n_trials == len(searched.drop_duplicates(["dropout1", "dropout2"]))
    assert cli.results()["trial"].is_unique
    assert not pd.read_csv(cli.out / "history.csv").duplicated(["trial", "epoch"]).any()
    cli.assert_study_agrees()


def test_a_trial_that_raises_dies_or_diverges_gets_its_row_and_the_sweep_goes_on(cli):
    cli.run(*MOODY, "sweep=grid", "model.dropout1=0.11111,0.22222,0.33333,0.5")
    rows = cli.results("search")
    assert rows["state"].tolist() == ["failed", "failed", "diverged", "complete"]
    assert rows["error"].iloc[0] == "RuntimeError: boom"
    assert "SIGKILL" in rows["error"].iloc[1]
    assert "raise RuntimeError" in (cli.out / "trials/3/traceback.txt").read_text()
    cli.assert_study_agrees()


def test_a_sweep_in_which_everything_fails_stops_early_with_the_cause(cli):
    assert "5 trials in a row failed. The last: RuntimeError: boom" in cli.refusal(
        *MOODY, "+model.always=raise"
    )
    assert cli.results()["state"].tolist() == ["failed"] * 5
    assert "No answer" in (cli.out / "report.html").read_text()


def test_a_sweep_in_which_everything_diverges_fails_plainly(cli):
    assert "No search trial completed: they diverged" in cli.refusal(
        *SWEEP, "optimizer.lr=1e30", "hydra.sweeper.n_trials=3"
    )
    assert set(cli.results()["state"]) == {"diverged"}
    assert not (cli.out / "optimization_results.yaml").exists()


@pytest.mark.parametrize(
    ("number", "send"),
    [(signal.SIGINT, os.killpg), (signal.SIGTERM, os.kill), (signal.SIGKILL, os.kill)],
)
def test_a_signal_loses_nothing_and_leaves_no_worker(cli, number, send):
    process = cli.start(*STEADY, WAIT_AFTER_ROWS="5")
    cli.wait_for_rows(5)
    send(process.pid, number)
    process.wait()
    wait_until(lambda: not group_members(process), 20)
    stopped = cli.lines()
    stderr = process.stderr.read()
    assert len(stopped) < 18
    resume = ["dropsweep", *STEADY]
    if number != signal.SIGKILL:
        assert process.returncode == 128 + number
        assert "Traceback" not in stderr
        resume = shlex.split(stderr.partition("To resume:")[2])
    interrupted = {trial.params["model.dropout1"] for trial in cli.study().trials}
    cli.run(*resume[1:])
    assert_whole(cli, 14, stopped)
    assert interrupted <= set(cli.results()["dropout1"])
    assert "failed" not in set(cli.results()["state"])


@pytest.mark.parametrize("mode", [QUICK, ["hydra.run.dir=out"]])
def test_a_signal_that_a_library_swallows_still_stops_the_command(cli, mode):
    data = ["data=dataset", "data.train={_target_:moody.data_that_swallows_a_signal}"]
    done = cli.spawn(*mode, *OWN_MODELS, "model._target_=moody.Moody", *data, "epochs=2", ok=False)
    assert done.returncode == 128 + signal.SIGTERM
    assert not cli.lines()


@pytest.mark.parametrize("who", ["workers", "controller"])
def test_a_full_disk_tears_nothing(cli, who):
    process = cli.start(*STEADY, WAIT_AFTER_ROWS="4")
    cli.wait_for_rows(4)
    room = (cli.out / "results.csv").stat().st_size + 100
    controller = psutil.Process(process.pid)
    for each in controller.children(recursive=True) if who == "workers" else [controller]:
        each.rlimit(resource.RLIMIT_FSIZE, (room, room))
    cli.go_on()
    stderr = process.communicate()[1]
    assert process.returncode == 1
    assert "To resume" in stderr
    assert "Traceback" not in stderr
    stopped = cli.lines()
    assert cli.results()["command"].str.endswith(tuple("0123456789")).all()
    cli.run(*STEADY)
    assert_whole(cli, 14, stopped)
    assert "failed" not in set(cli.results()["state"])


def test_the_same_command_continues_and_a_lost_table_or_study_is_rebuilt(cli, fake):
    cli.run(*SWEEP, "hydra.sweeper.n_trials=3")
    first = cli.lines()
    for path in cli.out.glob("study.db*"):
        path.unlink()
    cli.run(*SWEEP, "hydra.sweeper.n_trials=6", "hydra.sweeper.n_jobs=2")
    assert_whole(cli, 6, first)
    searched = cli.results("search").sort_values("dropout1")[["dropout1", "test_loss", "seconds"]]
    (cli.out / "results.csv").unlink()
    cli.run(*SWEEP, "hydra.sweeper.n_trials=6")
    assert_whole(cli, 6, [])
    assert (
        cli.results("search").sort_values("dropout1")[list(searched)].to_numpy().tolist()
        == searched.to_numpy().tolist()
    )


def test_resuming_with_another_config_or_other_data_is_refused(cli):
    x = np.random.default_rng(0).normal(size=(60, 3))
    np.savez(cli.folder / "data.npz", x=x, y=x[:, 0] > 0)
    arguments = [*QUICK, "data=npz", "data.path=data.npz", "epochs=2", "hydra.sweeper.n_trials=1"]
    cli.run(*arguments)
    before = {path: path.read_bytes() for path in (cli.out / "results.csv", cli.out / "sweep.json")}
    np.savez(cli.folder / "data.npz", x=x, y=x[:, 1] > 0)
    stderr = cli.refusal(*arguments, "epochs=3", "model.dropout1=interval(0,0.5)")
    for difference in (
        "epochs: was 2, is now 3",
        "the data: was",
        "model.dropout1: was 0.0 to 0.9, is now 0.0 to 0.5",
    ):
        assert difference in stderr
    assert before == {path: path.read_bytes() for path in before}


def test_resuming_follows_the_data_itself_but_keeps_the_names_of_conditions(cli):
    x = np.random.default_rng(0).normal(size=60)
    for name in "abc":
        pd.DataFrame({"x": x, "y": np.where(x > 0, "up", "down")}).to_csv(
            cli.folder / f"{name}.csv", index=False
        )
    arguments = [
        *QUICK,
        "data=csv",
        "data.target=y",
        "epochs=1",
        "data.path=a.csv,b.csv",
        "sweep.n_points=1",
    ]
    cli.run(*arguments)
    before = cli.lines()
    manifest = (cli.out / "sweep.json").read_text()
    assert "data.* values that this command does not sweep" in cli.refusal(
        *arguments, "data.path=a.csv,c.csv"
    )
    assert (cli.out / "sweep.json").read_text() == manifest
    cli.run(*arguments, "data.categorical=[y]", "sweep.n_points=2")
    assert cli.lines()[: len(before)] == before
    assert len(cli.results("search")) == 4


def test_sweeps_started_in_the_same_second_get_a_folder_each(cli, fake, monkeypatch):
    monkeypatch.setattr(invocation, "datetime", SimpleNamespace(now=lambda: datetime(2026, 1, 1)))
    for _ in range(2):
        cli.run("-m", "confirm.seeds=0", "hydra.sweeper.n_trials=1")
    folders = (cli.folder / "outputs").iterdir()
    assert [len(cli.results(folder=folder)) for folder in folders] == [4, 4]


def test_a_slow_trial_a_second_sweep_and_readers_hold_nothing_up(cli):
    arguments = [
        *MOODY,
        "sweep=grid",
        "model.dropout1=0.44444,0.1,0.2,0.3,0.4",
        "hydra.sweeper.n_jobs=2",
    ]
    process = cli.start(*arguments, figures=False)
    cli.wait_for_rows(1)
    with closing(sqlite3.connect(cli.out / "study.db")) as reader, (cli.out / "results.csv").open():
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM trials").fetchall()  # and keeps its read lock
        cli.wait_for_rows(7)
        assert cli.results("search")["dropout1"].tolist() == [0.1, 0.2, 0.3, 0.4]
        assert "Another sweep is running in" in cli.refusal(*arguments)
        assert "at 4 of 5 search trials" in cli.run("report", "out").stdout
        cli.go_on()
        assert process.wait() == 0
    cli.assert_study_agrees()


def test_two_sweeps_share_one_study(cli):
    shared = [
        *WAITING,
        "hydra.sweeper.n_trials=14",
        "hydra.sweeper.storage=sqlite:///shared.db",
        "hydra.sweeper.study_name=ours",
    ]

    def release_the_first_once_the_second_searches():
        table = cli.folder / "other/results.csv"
        wait_until(lambda: table.exists() and ",search," in table.read_text())
        cli.go_on()

    # The first waits in its first search trial, which follows the three references.
    first = cli.start(*shared, figures=False, WAIT_AFTER_ROWS="3")
    wait_until((cli.out / "trials/3").exists)
    in_background(release_the_first_once_the_second_searches)
    cli.run(*shared, "hydra.sweep.dir=other")
    assert first.wait() == 0
    cli.assert_study_agrees(
        optuna.load_study(study_name="ours", storage=f"sqlite:///{cli.folder}/shared.db")
    )
    tables = [
        cli.results("search", name).sort_values("test_loss")[["dropout1", "seconds"]]
        for name in ("out", "other")
    ]
    assert len(tables[0]) == 14
    assert tables[0].to_numpy().tolist() == tables[1].to_numpy().tolist()
    assert "The study 'ours' holds trials of another config" in cli.refusal(
        *shared, "epochs=4", "hydra.sweep.dir=third"
    )


@pytest.mark.filterwarnings("ignore:Query string")
@pytest.mark.parametrize("how", ["ours", "stock", "from a file"])
def test_a_password_is_never_shown_or_saved(cli, fake, how):
    """SQLite ignores the password. `make test-cluster` has a real one."""
    url = "sqlite:///study.db?password=open sesame"
    arguments = [
        *SWEEP,
        "hydra.sweeper.n_trials=1",
        "hydra.output_subdir=.hydra",
        f"hydra.sweeper.storage='{url}'",
    ]
    if how == "stock":
        arguments += ["hydra/sweeper=optuna"]
    elif how == "from a file":
        (cli.folder / "conf/experiment").mkdir(parents=True)
        (cli.folder / "conf/experiment/db.yaml").write_text(
            f"# @package _global_\nhydra:\n  sweeper:\n    storage: {url}\n"
        )
        arguments[-2:] = [
            "--config-dir=conf",
            "experiment=db",
            "hydra/launcher=submitit_local",
            "hydra.sweeper.n_jobs=4",
        ]
    # Only a process shows what Hydra logs.
    run = cli.spawn if how == "stock" else cli.run
    done = run(*arguments, figures=False, PYTHONPATH=os.pathsep.join(sys.path))
    assert (cli.folder / "study.db").exists()
    assert len(cli.results()) == 4
    saved = b"".join(
        path.read_bytes()
        for path in [*cli.out.rglob("*"), cli.folder / "study.db"]
        if path.is_file()
    )
    assert "sesame" not in done.stdout + done.stderr
    assert b"sesame" not in saved


def test_an_unreachable_database_is_named_without_its_password(cli):
    stderr = cli.refusal(
        *SWEEP, f"hydra.sweeper.storage='postgresql://me:p@ss hunter2@/db?host={cli.folder}'"
    )
    assert "Cannot open the study at postgresql://me:***@/db" in stderr
    assert "hunter2" not in stderr


@pytest.mark.soak
def test_fifty_kills_at_random_moments(cli):
    chance = random.Random(0)
    n_trials = 400
    seen = []
    arguments = [
        *MOODY,
        "+model.pause=0.005",
        "hydra.sweeper.n_jobs=2",
        f"hydra.sweeper.n_trials={n_trials}",
        "confirm.seeds=2",
    ]
    for _ in range(50):
        process = cli.start(*arguments)
        if chance.random() < 0.25:
            time.sleep(chance.uniform(0, 4))  # somewhere in start-up or recovery
        else:
            cli.wait_for_rows(max(1, len(seen)))
            time.sleep(chance.uniform(0, 0.4))
        assert process.poll() is None, process.stderr.read()
        victims = chance.choice(["controller", "everyone", "a worker, then the controller"])
        if victims.startswith("a worker"):
            with suppress(psutil.Error, IndexError):
                servers = psutil.Process(process.pid).children()
                chance.choice([worker for server in servers for worker in server.children()]).kill()
            time.sleep(chance.uniform(0, 0.8))
        (os.killpg if victims == "everyone" else os.kill)(process.pid, signal.SIGKILL)
        process.wait()
        wait_until(lambda process=process: not group_members(process), 20)
        assert cli.lines()[: len(seen)] == seen
        seen = cli.lines()
    cli.run(*arguments)
    assert_whole(cli, n_trials, seen)


def test_a_cache_that_is_cleared_in_the_middle_of_a_trial_costs_no_trial(cli):
    arguments = [
        *MOODY,
        "model._target_=moody.ClearsTheCache",
        "data.holdout=0.4",
        "hydra.sweeper.n_trials=1",
    ]
    cli.run(*arguments, DROPSWEEP_CACHE=str(cli.folder / "cache"))
    assert set(cli.results()["state"]) == {"complete"}
    assert (cli.out / "winner/inputs.json").exists()
