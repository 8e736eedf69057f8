"""Real Slurm and PostgreSQL on loopback. `make test-cluster` starts and stops them."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import optuna
import pytest
from sqlalchemy import make_url
from support import METRICS, MOODY, wait_until

pytestmark = pytest.mark.cluster


@pytest.fixture
def url():
    return os.environ["DROPSWEEP_TEST_POSTGRES"]


def stored(url, name, n_trials):
    return [
        *MOODY,
        f"hydra.sweeper.storage={url}",
        f"hydra.sweeper.study_name={name}",
        f"hydra.sweeper.n_trials={n_trials}",
    ]


def test_a_sweep_through_slurm_is_interrupted_and_resumed(cli, url):
    arguments = [
        *stored(url, "slurm", 4),
        "hydra/launcher=submitit_slurm",
        "hydra.sweeper.n_jobs=2",
    ]
    process = cli.start(*arguments)
    cli.wait_for_rows(3)
    process.send_signal(signal.SIGINT)
    stderr = process.communicate()[1]
    wait_until(lambda: not subprocess.check_output(["squeue", "-h"]))
    done = cli.spawn(*arguments)
    assert "failed" not in set(cli.results()["state"]) and len(cli.results()) == 7
    assert list(cli.out.glob(".submitit/*/*_submission.sh"))
    cli.assert_study_agrees(optuna.load_study(study_name="slurm", storage=url))

    saved = b"".join(path.read_bytes() for path in cli.out.rglob("*") if path.is_file())
    assert (
        make_url(url).password.encode() not in saved + (stderr + done.stdout + done.stderr).encode()
    )
    cli.run(*MOODY, "hydra.sweeper.n_trials=1", "hydra.sweep.dir=local")
    here, there = (
        cli.results("reference", name).sort_values("seed")[METRICS].to_numpy().tolist()
        for name in ("local", "out")
    )
    assert here == there


def test_two_controllers_share_a_study_and_one_takes_over_from_the_other(cli, url):
    arguments = [*stored(url, "shared", 20), "+model.pause=0.02"]
    ours, doomed = cli.start(*arguments), cli.start(*arguments, "hydra.sweep.dir=other")
    cli.wait_for_rows(9)
    doomed.kill()
    doomed.wait()
    assert ours.wait() == 0
    study = optuna.load_study(study_name="shared", storage=url)
    cli.assert_study_agrees(study)
    assert len(cli.results("search")) == 20
    assert len({trial.user_attrs["owner"] for trial in study.trials}) == 2


@pytest.mark.parametrize("database", ["postgresql", "sqlite"])
def test_the_dashboard_opens_a_live_study(cli, url, database):
    arguments = (
        stored(url, "live", 3)
        if database == "postgresql"
        else [*MOODY, "hydra.sweeper.study_name=live"]
    )
    sweep = cli.start(*arguments, "sweep=grid", "model.dropout1=0.1,0.44444,0.2")
    cli.wait_for_rows(4)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    address = url if database == "postgresql" else f"sqlite:///{cli.out}/study.db"
    command = [
        Path(sys.executable).with_name("optuna-dashboard"),
        address,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]

    def states():
        def get(path):
            return json.load(
                build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/api/{path}")
            )

        with suppress(OSError):
            (study,) = [
                each for each in get("studies")["study_summaries"] if each["study_name"] == "live"
            ]
            return [trial["state"] for trial in get(f"studies/{study['study_id']}")["trials"]]

    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as dashboard:
        try:
            wait_until(lambda: states() == ["Complete", "Running"], 60)
            (cli.folder / "go").touch()
            assert sweep.wait() == 0
            wait_until(lambda: states() == ["Complete"] * 3, 60)
        finally:
            dashboard.terminate()


def test_a_preempted_job_runs_again(cli):
    slurm = ["hydra/launcher=submitit_slurm", "hydra.sweeper.n_jobs=2"]
    sweep = cli.start(*MOODY, *slurm, "sweep=grid", "model.dropout1=0.44444", "model.dropout2=0.5")
    cli.wait_for_rows(3)
    wait_until((cli.out / "trials/3/config.yaml").exists)

    def jobs(state):
        return subprocess.check_output(["squeue", "-h", "-o", "%i", "-t", state], text=True).split()

    wait_until(lambda: len(jobs("running")) == 1)
    (job,) = jobs("running")
    time.sleep(5)  # until it is in the middle of the training
    subprocess.run(
        ["scancel", "--signal=USR2", job], check=True
    )  # Slurm's notice, as submitit asks for it
    wait_until(lambda: jobs("pending"))
    (cli.folder / "go").touch()
    subprocess.run(["scontrol", "update", f"JobId={job}", "StartTime=now"], check=True)
    assert sweep.wait() == 0
    assert cli.results("search")["state"].tolist() == ["complete"]
