"""`dropsweep status`, asked from within a sweep's trainer and after its end."""

import fcntl
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import chdir

import pytest
from fakes import more_dropout_less_gap
from support import QUICK, ROOT

from dropsweep.engine import hydra_job
from dropsweep.report.status import status_lines
from dropsweep.storage import presence
from dropsweep.storage.migrations import FORMAT_VERSION
from dropsweep.storage.presence import SweepNote, TrialNote, at_work, notes_in

SWEEP = [*QUICK, "epochs=4", "sweep=random", "pruner=none", "sweep.n_points=3"]
SINGLE = ["epochs=4", "hydra.run.dir=out"]
STOCK = ["-m", "hydra/sweeper=basic", "epochs=4", "model.dropout1=0.1,0.3", "hydra.sweep.dir=out"]
HOLD_THE_FOLDER = """
import pathlib, sys
from dropsweep.storage.folder import Folder
with Folder(pathlib.Path("out")).exclusive():
    print(flush=True)
    sys.stdin.read()
"""


def status(cli):
    return "\n".join(status_lines(cli.out))


@pytest.fixture
def seen(cli, fake, monkeypatch):
    """The status during each training."""
    monkeypatch.setattr(presence, "_SECONDS_BETWEEN_NOTES", 0)
    statuses = []
    fake.outcome = lambda config: statuses.append(status(cli)) or more_dropout_less_gap(config)
    return statuses


def stop(cli, fake, arguments, at):
    """As by Ctrl-C, in the training with this number, from 1."""
    last = len(fake.trained) + at

    def outcome(config):
        if len(fake.trained) == last:
            raise KeyboardInterrupt
        return more_dropout_less_gap(config)

    fake.outcome = outcome
    cli.refusal(*arguments)


def contents(folder):
    files = [folder, *folder.rglob("*")]
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in files}


def test_a_sweep_from_loading_to_its_verdict(cli, fake, seen, monkeypatch):
    facts = fake.facts
    monkeypatch.setattr(fake, "facts", lambda config: seen.append(status(cli)) or facts(config))
    done = cli.run(*SWEEP, "objective.tolerance=0.5")
    loading, *_, last_trial = seen
    assert loading.endswith(f"as process {os.getpid()}: loading its data and trying the model.")
    headline, counts, training, leader = last_trial.splitlines()
    assert headline.startswith("Running on ") and headline.endswith(" s left.")
    assert counts == "Trials: 3 reference, 2 of 3 search"
    rate = cli.results()["dropout1"].iloc[-1]
    assert training.startswith(f"Training: trial 5 (search) dropout0=0 dropout1={rate:.3g} ")
    earlier = cli.results("search").iloc[:2]
    assert leader.startswith("Leader so far: dropout1=")
    assert f"(trial {earlier['gap'].idxmin()}), gap {earlier['gap'].min():.4f}" in leader

    finished, _counts, verdict, report = cli.run("status", "out").stdout.splitlines()
    assert (finished, report) == ("Finished.", "Report: out/report.html")
    assert verdict.startswith("Verdict: ") and verdict in done.stdout.splitlines()
    assert not list(cli.out.glob(".running*"))


def test_a_stopped_extension_resumes_from_any_folder_and_is_running_while_it_loads(
    cli, fake, monkeypatch
):
    cli.run(*SWEEP)
    stop(cli, fake, [*SWEEP, "sweep.n_points=5"], at=2)
    assert "To resume:\n  dropsweep -m " in cli.run("status", "out").stdout
    with chdir(ROOT):
        lines = status_lines(cli.out)
    assert lines[:2] == ["Stopped.", "Trials: 3 reference, 4 of 5 search"]
    cd, origin, then, program, *arguments = shlex.split(lines[-1])
    assert (cd, origin, then, program) == ("cd", str(cli.folder), "&&", "dropsweep")

    loading = []
    facts = fake.facts
    monkeypatch.setattr(fake, "facts", lambda config: loading.append(status(cli)) or facts(config))
    cli.run(*arguments)
    assert "loading its data" in loading[0] and "Leader so far" in loading[0]
    assert status(cli).startswith("Finished.\nTrials: 3 reference, 5 search")


def test_a_run_of_the_reference_that_also_confirms_it_is_counted_once(cli, fake):
    cli.run(*SWEEP, "confirm.seeds=2")
    n_confirmations = len(fake.trained) - 3 - 3
    assert f"Trials: 3 reference, 3 search, {n_confirmations} confirm" in status(cli)


def test_a_sweep_that_ran_out_of_time_has_finished(cli, fake):
    cli.run(*SWEEP, "timeout.sweep=0.001")
    assert status(cli).startswith("Finished.\nTrials: 3 reference, 1 of 3 search")


def test_each_condition_has_its_leader_and_its_verdict(cli, seen):
    cli.run(*SWEEP, "sweep.n_points=2", "data.train_size=100,200")
    assert "3 of 4 search" in seen[-1]
    assert all("data.train_size=" in text.partition("Training:")[2] for text in seen)
    for size in (100, 200):
        assert f"Leader so far for data.train_size={size}: " in seen[-1]
        assert f"Verdict for data.train_size={size}: " in status(cli)


def test_a_command_that_was_killed_is_stopped_whoever_has_its_number(cli):
    cli.out.mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-c", HOLD_THE_FOLDER]
    with subprocess.Popen(command, cwd=cli.folder, **pipes) as process:
        process.stdout.readline()
        (note,) = cli.out.glob(".running*.json")
        assert f"as process {process.pid}:" in status(cli)
        note.write_text(json.dumps(["CommandNote", {"host": "node7", "process": 2**30}]))
        assert status(cli).startswith("Running on node7")
        process.send_signal(signal.SIGKILL)
    for left_behind in (json.dumps(["CommandNote", {"process": os.getpid()}]), ""):
        note.write_text(left_behind)
        assert status(cli) == "Stopped before its first trial. Run its command again."


def test_an_onlooker_keeps_no_sweep_out_and_misleads_no_other(cli, fake):
    cli.out.mkdir()
    (cli.out / ".running-0.json").write_text(json.dumps(["CommandNote", {}]))
    with (cli.out / ".running-0.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        assert notes_in(cli.out) == []
        cli.run(*SWEEP)
    assert not list(cli.out.glob(".running*"))


def test_a_job_that_outlives_its_command_is_shown_and_a_silent_sweep_is_doubted(cli, fake):
    stop(cli, fake, SWEEP, at=2)
    with at_work(cli.out, TrialNote(1, "reference", "seed=1", 0.0, n_epochs=4, epoch=3)):
        assert status(cli).startswith("Stopped.")
        assert "3 of 4 epochs done" in status(cli)
    silent = SweepNote(5, seconds=600, most_seconds=1800, written=0.0)
    with at_work(cli.out, presence.CommandNote()), at_work(cli.out, silent):
        assert "about 10 min left, or up to 30 min with more seeds. That was " in status(cli)


def test_a_single_run(cli, fake, seen, monkeypatch):
    monkeypatch.setattr("dropsweep.engine.job._Monitor.seconds", lambda monitor: 20.0)
    monkeypatch.setattr(hydra_job, "show_epoch", lambda *_: seen.append(status(cli)))
    cli.run(*SINGLE)
    assert seen[1].startswith("Running") and ": about 60 s left." in seen[1]
    assert "1 of 4 epochs done" in seen[1]
    assert status(cli).startswith("Finished.\nWith dropout1=0.2 dropout2=0.5, scored")
    stop(cli, fake, SINGLE, at=1)
    assert status(cli).startswith("Stopped.\nTo run it again")
    assert shlex.split(status_lines(cli.out)[-1])[1:] == ["epochs=4", f"hydra.run.dir={cli.out}"]


@pytest.mark.parametrize("arguments", [SINGLE, STOCK])
def test_other_commands_are_running_while_they_load_and_between_jobs(
    cli, fake, monkeypatch, arguments
):
    loading = []
    facts = fake.facts
    monkeypatch.setattr(fake, "facts", lambda config: loading.append(status(cli)) or facts(config))
    cli.run(*arguments)
    assert {text.split()[0] for text in loading} == {"Running"}
    assert status(cli).startswith("Finished.")


def test_a_stock_sweep(cli, fake, seen):
    cli.run(*STOCK)
    assert seen[1].startswith("Running") and "Trials: 1 search\nTraining: trial 1" in seen[1]
    assert status(cli).startswith("Finished.\nTrials: 2 search\nVerdict: ")
    shutil.rmtree(cli.out)
    stop(cli, fake, STOCK, at=2)
    assert status(cli).startswith("Stopped.") and "cannot resume" in status(cli)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_each_stored_format_is_only_read(cli, version):
    shutil.copytree(ROOT / "tests" / f"format_{version}", cli.out)
    before = contents(cli.out)
    lines = status_lines(cli.out)
    assert lines[0] == "Finished." and lines[2].startswith("Verdict: ")
    assert contents(cli.out) == before


@pytest.mark.parametrize("version", [1, 2])
def test_an_earlier_format_without_its_answer_was_stopped(cli, version):
    answers = shutil.ignore_patterns("verdict.json", "optimization_results.yaml")
    shutil.copytree(ROOT / "tests" / f"format_{version}", cli.out, ignore=answers)
    lines = status_lines(cli.out)
    assert lines[0] == "Stopped." and lines[-1].startswith("  dropsweep -m ")
    (cli.out / "sweep.json").unlink()
    assert status(cli).startswith("Unknown: with no sweep.json")


def test_it_needs_neither_torch_nor_hydra(cli):
    done = cli.spawn("status", str(ROOT / "tests" / "format_3"), PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "dropsweep.report.status" in imported
    assert not imported & {"torch", "hydra", "optuna", "matplotlib", "numba"}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("notes.txt", "mine", "is not the folder of a run or a sweep"),
        ("results.csv", "a,b\n1,2\n", "results.csv"),
        ("sweep.json", "[1]", "sweep.json is damaged"),
    ],
)
def test_a_folder_that_is_not_ours(cli, name, text, message):
    cli.out.mkdir()
    (cli.out / name).write_text(text)
    assert message in cli.refusal("status", "out")
    assert [path.name for path in cli.out.iterdir()] == [name]


@pytest.mark.parametrize("command", ["status", "report"])
@pytest.mark.parametrize("path", ["~no-such-user/x", "loop"])
def test_a_path_that_leads_nowhere(cli, command, path):
    (cli.folder / "loop").symlink_to("loop")
    assert path in cli.refusal(command, path)


def test_a_report_to_a_link_that_leads_to_itself(cli):
    shutil.copytree(ROOT / "tests" / "format_3", cli.out)
    (cli.out / "report.html").symlink_to("report.html")
    assert "symbolic links" in cli.refusal("report", "out", "-o", "out/report.html")
    cli.run("report", "out", figures=False)
    assert "<title>dropsweep" in (cli.out / "report.html").read_text()
