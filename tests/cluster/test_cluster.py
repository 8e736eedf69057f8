"""Real Slurm and PostgreSQL on loopback. `make test-cluster` starts and stops them."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import optuna
import pytest
from sqlalchemy import make_url
from support import METRICS, MOODY, wait_until

pytestmark = pytest.mark.cluster

THROUGH_SLURM = ["hydra/launcher=submitit_slurm", "hydra.sweeper.n_jobs=2"]


@pytest.fixture
def url():
    return os.environ["DROPSWEEP_TEST_POSTGRES"]


def stored(url, name, n_trials):
    """The arguments of a sweep that keeps its study in PostgreSQL."""
    return [
        *MOODY,
        f"hydra.sweeper.storage={url}",
        f"hydra.sweeper.study_name={name}",
        f"hydra.sweeper.n_trials={n_trials}",
    ]


def everything_saved_in(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return b"".join(file.read_bytes() for file in files)


def reference_metrics(cli, folder):
    rows = cli.results("reference", folder).sort_values("seed")
    return rows[METRICS].to_numpy().tolist()


def slurm_jobs(state):
    """The ids of the jobs in a state."""
    listing = subprocess.check_output(["squeue", "-h", "-o", "%i", "-t", state], text=True)
    return listing.split()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        _host, port = probe.getsockname()
    return port


def ask_dashboard(port, path):
    without_proxy = build_opener(ProxyHandler({}))
    with without_proxy.open(f"http://127.0.0.1:{port}/api/{path}") as response:
        return json.load(response)


def states_on_dashboard(port, study_name):
    """The state of each trial of a study, or None while the dashboard does not answer."""
    try:
        summaries = ask_dashboard(port, "studies")["study_summaries"]
        (summary,) = [each for each in summaries if each["study_name"] == study_name]
        study = ask_dashboard(port, f"studies/{summary['study_id']}")
    except OSError:
        return None
    return [trial["state"] for trial in study["trials"]]


def test_a_sweep_through_slurm_is_interrupted_and_resumed(cli, url):
    arguments = [*stored(url, "slurm", n_trials=4), *THROUGH_SLURM]
    interrupted = cli.start(*arguments)
    cli.wait_for_rows(3)
    interrupted.send_signal(signal.SIGINT)
    _, interrupted_stderr = interrupted.communicate()
    wait_until(lambda: not subprocess.check_output(["squeue", "-h"]))

    resumed = cli.spawn(*arguments)
    results = cli.results()
    assert "failed" not in set(results["state"])
    assert len(results) == 7
    assert list(cli.out.glob(".submitit/*/*_submission.sh"))
    cli.assert_study_agrees(optuna.load_study(study_name="slurm", storage=url))

    password = make_url(url).password
    assert password.encode() not in everything_saved_in(cli.out)
    assert password not in interrupted_stderr + resumed.stdout + resumed.stderr

    cli.run(*MOODY, "hydra.sweeper.n_trials=1", "hydra.sweep.dir=local")
    assert reference_metrics(cli, "local") == reference_metrics(cli, "out")


def test_a_command_runs_under_slurm(cli):
    program = [
        "awk",
        "BEGIN { srand({seed}); print ARGV[1]; print ENVIRON[ARGV[2]];"
        ' print "loss", 1 - {dropout} + rand() / 100 }',
        'it\'s ${odd}, "text"',
        "SLURM_JOB_ID",
    ]
    sweep = ["-m", "sweep.n_points=2", "confirm.seeds=0", "hydra.sweep.dir=out", "device=cpu"]
    done = cli.spawn(*sweep, *THROUGH_SLURM, "trainer.test_loss=loss", "--", *program)
    assert "Verdict: Use" in done.stdout
    assert cli.results()["state"].tolist() == ["complete"] * 5
    outputs = [path.read_text().splitlines() for path in cli.out.glob("trials/*/output.txt")]
    assert {text for text, _job, _loss in outputs} == {program[2]}
    assert len({int(job) for _text, job, _loss in outputs}) == 5


def test_two_controllers_share_a_study_and_one_takes_over_from_the_other(cli, url):
    arguments = [*stored(url, "shared", n_trials=20), "+model.pause=0.02"]
    ours = cli.start(*arguments)
    doomed = cli.start(*arguments, "hydra.sweep.dir=other")
    cli.wait_for_rows(9)
    doomed.kill()
    doomed.wait()
    assert ours.wait() == 0
    study = optuna.load_study(study_name="shared", storage=url)
    cli.assert_study_agrees(study)
    assert len(cli.results("search")) == 20
    owners = {trial.user_attrs["owner"] for trial in study.trials}
    assert len(owners) == 2


@pytest.mark.parametrize("database", ["postgresql", "sqlite"])
def test_the_dashboard_opens_a_live_study(cli, url, database):
    if database == "postgresql":
        arguments = stored(url, "live", n_trials=3)
        address = url
    else:
        arguments = [*MOODY, "hydra.sweeper.study_name=live"]
        address = f"sqlite:///{cli.out}/study.db"
    # At a rate of 0.44444, the model waits until there is a file named "go".
    sweep = cli.start(*arguments, "sweep=grid", "model.dropout1=0.1,0.44444,0.2")
    cli.wait_for_rows(4)

    port = free_port()
    program = Path(sys.executable).with_name("optuna-dashboard")
    command = [program, address, "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as dashboard:
        try:
            wait_until(lambda: states_on_dashboard(port, "live") == ["Complete", "Running"], 60)
            (cli.folder / "go").touch()
            assert sweep.wait() == 0
            wait_until(lambda: states_on_dashboard(port, "live") == ["Complete"] * 3, 60)
        finally:
            dashboard.terminate()


def test_a_preempted_job_runs_again(cli):
    # At a rate of 0.44444, the model waits until there is a file named "go".
    grid = ["sweep=grid", "model.dropout1=0.44444", "model.dropout2=0.5"]
    sweep = cli.start(*MOODY, *THROUGH_SLURM, *grid)
    cli.wait_for_rows(3)
    wait_until((cli.out / "trials/3/config.yaml").exists)
    wait_until(lambda: len(slurm_jobs("running")) == 1)
    (job,) = slurm_jobs("running")
    time.sleep(5)  # By then the job is in the middle of its training.

    # This is the signal by which submitit asks Slurm to give notice of a preemption.
    subprocess.run(["scancel", "--signal=USR2", job], check=True)
    wait_until(lambda: slurm_jobs("pending"))
    (cli.folder / "go").touch()
    subprocess.run(["scontrol", "update", f"JobId={job}", "StartTime=now"], check=True)
    assert sweep.wait() == 0
    assert cli.results("search")["state"].tolist() == ["complete"]
