"""Sweeping a program through the placeholders in its command."""

import json
import os
import shlex
import signal
import subprocess
import sys

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import wait_until

from dropsweep.api import running
from dropsweep.config.command import Command, escape_placeholders
from dropsweep.errors import DropsweepError
from dropsweep.report import page
from dropsweep.trainers.users import hardware

ONE_RUN = ["device=cpu", "hydra.run.dir=out"]
AWK = 'BEGIN { srand(seed); print "valid loss", 0.5 + (rate - 0.4) ^ 2 + rand() / 200 }'
ODD_WORDS = ["a b,c", 'it\'s "so"', "${oc.env:HOME}", '{"a": {"b": 1}}', "$(touch x); *", "", "???"]


def printed_after(title, text):
    """The words of the command that follows a title."""
    line = text.partition(title)[2].strip().partition("\n")[0]
    return shlex.split(line)


def flowing(text):
    return " ".join(text.split())


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_program_that_is_not_python_gets_a_verdict(cli, sweep):
    command = ["awk", "-v", "rate={dropout}", "-v", "seed={seed}", AWK]
    arguments = sweep("sweep=search", "trainer.test_loss=valid loss", n_points=4, confirm=3)
    shown = cli.run(*arguments, "--", *command).stdout
    verdict = json.loads((cli.out / "verdict.json").read_text())
    assert verdict["params"]["trainer.dropout"] == pytest.approx(0.4, abs=0.1)
    assert "Verdict: Use about" in shown
    assert cli.results("search")["seed"].tolist() == [1] * 4
    assert "two results" not in shown
    assert "your config" not in shown  # the program's own default is not known

    assert "rests on one number a run, taken as a loss" in flowing(shown)
    assert "'trainer.train_eval_loss=TEXT'\n  'trainer.holdout_loss=TEXT'\n" in shown
    again = subprocess.check_output(printed_after("Train it:", shown), text=True)
    assert float(again.split()[-1]) in cli.results("confirm")["test_loss"].tolist()


def test_a_line_of_json_is_a_functions_result(cli, script, sweep):
    command = script(
        "holdout = [loss + random.Random(i).random() for i in range(50)]\n"
        'print(json.dumps({"test_loss": loss, "train_eval_loss": 0.2, "test_score": 0.9,'
        ' "holdout_loss": holdout, "lr": float(sys.argv[3])}))'
    )
    shown = cli.run(*sweep("trainer.lr=interval(0.1,0.2)", confirm=2), *command, "{lr}").stdout
    rows = cli.results()
    assert (rows["lr"] == rows["trainer.lr"]).all()
    assert rows["trainer.lr"].nunique() > 1
    assert rows["gap"].tolist() == pytest.approx(rows["test_loss"] - 0.2)
    assert (rows["holdout_loss"].notna() == (rows["phase"] == "confirm")).all()
    assert "one number" not in shown


def test_a_lone_score_is_maximised(cli, script, sweep, monkeypatch):
    monkeypatch.setattr("dropsweep.report.conclusion.write_page", page.write_page)
    command = script('print(f"Accuracy (val): {1.4 - loss:.4%}")')
    arguments = sweep("sweep=search", "trainer.test_score=Accuracy (val)", n_points=5, confirm=3)
    shown = cli.run(*arguments, *command).stdout
    assert "the score is 0.1" in shown
    assert "higher than with no dropout" in shown
    assert float(printed_after("Train it:", shown)[3]) == pytest.approx(0.4, abs=0.1)
    assert "taken as a score" in (cli.out / "report.html").read_text()


def test_text_stays_text(cli, script, sweep):
    """In the program, in the table, in the saved config and in the commands that are printed."""
    command = script(
        'open("got.json", "w").write(json.dumps(sys.argv[3:]))\n'
        'print("a, ${b}:", loss)\nsys.exit(rate > 0 and not __import__("os").path.exists("go"))'
    )
    command += [*ODD_WORDS, "{{seed}}", "--name={name}"]
    expected = [*ODD_WORDS, "{seed}", "--name=x {seed}, y"]

    def take_arguments():
        got = cli.folder / "got.json"
        arguments = json.loads(got.read_text())
        got.unlink()
        return arguments

    ours = sweep("trainer.test_loss=a, ${b}", "trainer.name='x {seed}, y'", n_points=11)
    stopped = cli.refusal(*ours, *command)
    assert take_arguments() == expected
    cli.go_on()
    shown = cli.run(*printed_after("To resume:", stopped)[1:]).stdout
    assert take_arguments() == expected
    assert len(cli.results("search")) == 11

    assert printed_after("Train it:", shown)[5:] == expected
    assert shlex.split(cli.results()["command"][0])[5:] == expected
    cli.run("--config-dir", "out/recommended", "experiment=recommended", "device=cpu")
    assert take_arguments() == expected
    assert not (cli.folder / "x").exists()


@given(st.lists(st.text("{}$ab ", max_size=8), min_size=1, max_size=3))
def test_any_word_can_be_escaped(words):
    command = Command(tuple(map(escape_placeholders, words)))
    assert command.filled({}) == words


def test_a_password_reaches_only_the_program(cli, script, sweep):
    url = "postgresql://me:hunter 2@db/x"
    command = script('assert sys.argv[3].count("hunter") == 1\nprint("loss", loss)')
    shown = cli.run(*sweep("trainer.test_loss=loss"), *command, url).stdout
    assert set(cli.results()["state"]) == {"complete"}
    saved = b"".join(path.read_bytes() for path in cli.out.rglob("*") if path.is_file())
    assert b"hunter" not in saved + shown.encode()
    masked = "postgresql://me:***@db/x"
    assert "Put the password back" in cli.refusal(*sweep(), *command, masked)


def test_a_first_run_without_a_result_stops_the_sweep(cli, script, sweep):
    command = script('open("runs", "a").write("x")\nprint("\\x1b[2Jvalid loss", 0.25)')
    message = cli.refusal(*sweep(), *command)
    assert "printed no result. Its output ends:\n  | valid loss 0.25\n" in message
    assert "'trainer.test_loss=valid loss'" in message
    assert (cli.folder / "runs").read_text() == "x"
    assert not cli.lines()
    cli.run(
        *sweep("trainer.test_loss=valid loss", n_points=1), *script('print("valid loss", loss)')
    )
    assert len(cli.results("search")) == 1  # the advice can be followed in the same folder


def test_later_runs_that_go_wrong_are_rows(cli, script, sweep):
    command = script(
        'if rate == 0.1: print("\\0step 7"); sys.exit("out of luck")\n'
        'if rate == 0.2: __import__("os").kill(__import__("os").getpid(), 9)\n'
        'if rate != 0.3: print("loss", "nan" if rate == 0.4 else loss)'
    )
    grid = sweep("trainer.test_loss=loss", "sweep=grid", "trainer.dropout=0.1,0.2,0.3,0.4,0.5")
    shown = cli.run(*grid, *command).stdout
    rows = cli.results("search").sort_values("trainer.dropout")
    assert rows["state"].tolist() == ["failed"] * 3 + ["diverged", "complete"]
    errors = rows["error"].tolist()
    assert errors[0] == "the command ended with exit status 1: \\x00step 7 | out of luck"
    assert "killed by SIGKILL" in errors[1]
    assert "printed no number after 'loss'" in errors[2]
    assert "  | out of luck" in shown


def test_one_seed_with_two_results_is_pointed_out(cli, script, sweep):
    command = script('print(json.dumps({"test_loss": loss + random.Random().random() / 100}))')
    shown = cli.run(*sweep(confirm=2), *command).stdout
    assert "One setting and seed gave two results, in trials 0 and 3" in flowing(shown)


def test_without_a_seed_a_random_program_is_still_judged(cli, script, sweep):
    ending = 'print(json.dumps({"test_loss": loss + random.Random().random() / 100}))'
    shown = cli.run(*sweep(confirm=2), *script(ending, seed="7")).stdout
    assert "takes no seed, so no run can be repeated" in flowing(shown)
    assert len(cli.results("confirm")) >= 4


def test_without_a_seed_a_fixed_program_proves_nothing(cli, script, sweep):
    shown = cli.run(*sweep(confirm=3), *script(seed="7")).stdout
    assert "unproven: the command takes no seed, and gives the same result in every run" in shown
    assert "put {seed} in the command" in shown
    assert "To confirm further" not in shown
    assert cli.results("confirm").empty


def test_a_rate_that_is_stated_is_the_users_own(cli, script, sweep):
    shown = cli.run(*sweep("+trainer.dropout=0.2", n_points=1, confirm=2), *script()).stdout
    assert "your config" in shown
    assert 0.2 in cli.results("confirm")["trainer.dropout"].tolist()


def test_a_seed_that_is_passed_and_ignored_stops_the_sweep(cli, script, sweep):
    assert "ignores its seed" in cli.refusal(*sweep(), *script(seed="7"), "{seed}")


def test_a_resume_is_refused_after_an_edit(cli, script, sweep):
    (cli.folder / "helper.py").write_text("")
    (cli.folder / "settings.ini").write_text("")
    command = script('import helper\nopen("log", "a").write("x")\nprint("loss", loss)')
    command += ["--settings=settings.ini", "log"]
    cli.run(*sweep("trainer.test_loss=loss", n_points=1), *command)
    # The log is named too, but it is the command's own work.
    cli.run(*sweep("trainer.test_loss=loss", n_points=2), *command)
    for name in ("main.py", "helper.py", "settings.ini"):
        file = cli.folder / name
        text = file.read_text()
        file.write_text(f"{text}\n# changed")
        refusal = cli.refusal(*sweep("trainer.test_loss=loss", n_points=3), *command)
        assert f"{name} has changed" in refusal
        file.write_text(text)
    assert len(cli.results("search")) == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--"], "There is no command"),
        (["trainer=command"], "There is no command"),
        (["--", "no-such-program", "{dropout}"], "Cannot run no-such-program"),
        (["--", "true", "{dropout}", "{lr}"], "{lr} needs a value. Add trainer.lr="),
        (["trainer.lr=1", "--", "true", "{dropout}"], "has no {lr}"),
        (["trainer.seed=1", "--", "true", "{dropout}", "{seed}"], "trainer.seed cannot be set"),
        (["trainer.seed_key=s", "--", "true", "{dropout}"], "no key or placeholder 's'"),
        (["trainer.direction=up", "--", "true", "{dropout}"], "minimize or maximize"),
        (["trainer.holdout_loss=x", "--", "true", "{dropout}"], "Add 'trainer.test_loss=TEXT'"),
        (["trainer.test_loss=", "--", "true", "{dropout}"], "the text that comes before"),
        (["epochs=3", "--", "true", "{dropout}"], "no effect on a command"),
        (["trainer=function", "--", "true", "{dropout}"], "not both"),
        (["--", "true", "{dropout}", "{direction}"], "give {direction} another name"),
        (["--", "true", "{seed}"], "no dropout rate to search: no placeholder"),
        (["--", "true", "{dropout}", "\udcff"], "no UTF-8 text"),
        (["--", "true", "ftp://me:{dropout}@x"], "stands in what looks like a password"),
        (["--", "true"], "If it is no Hydra app, show where its rates and its seed go"),
    ],
)
def test_a_wrong_command_is_refused(cli, sweep, arguments, cause):
    assert cause in cli.refusal(*sweep(), *arguments)


def test_the_environment_is_the_users_with_one_gpu(cli, script, monkeypatch):
    monkeypatch.setattr(hardware, "probe", lambda device: hardware.Hardware("cuda (made up)", 2))
    command = script(
        'open(sys.argv[3] + "/seen", "w").write(json.dumps(dict(__import__("os").environ)))\n'
        'print(json.dumps({"test_loss": loss}))'
    )
    cli.run("device=cuda:1", "hydra.run.dir=out", *command, "{folder}", CUDA_VISIBLE_DEVICES="4,5")
    seen = json.loads((cli.out / "trials/0/seen").read_text())
    assert seen["CUDA_VISIBLE_DEVICES"] == "5"
    assert seen.get("PYTHONPATH") == os.environ.get("PYTHONPATH")
    assert "DROPSWEEP_COMMAND" not in seen


STARTS_OTHERS = """
import os, pathlib, subprocess, time
def start(**options):
    shell = ["sh", "-c", "sleep 600 >/dev/null & echo $!"]
    return subprocess.check_output(shell, text=True, **options)
if rate == 0.6 and not os.path.exists("go"):
    pathlib.Path("new").write_text(f"{os.getpid()} {start()} {start(start_new_session=True)}")
    os.rename("new", "pids")
    time.sleep(float(sys.argv[3]))
print(json.dumps({"test_loss": loss}))
"""


def started_by_trial(cli):
    return [int(pid) for pid in (cli.folder / "pids").read_text().split()]


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a daemon may escape")
@pytest.mark.parametrize("sleeps", [0, 600])
def test_nothing_outlives_a_trial(cli, script, sleeps):
    limit = "timeout.trial=1" if sleeps else "timeout.trial=null"
    done = cli.run(
        *ONE_RUN, limit, "trainer.dropout=0.6", *script(STARTS_OTHERS), sleeps, ok=not sleeps
    )
    assert ("timeout.trial=1" in done.stderr) == bool(sleeps)
    assert all(map(is_gone, started_by_trial(cli)))


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a daemon may escape")
def test_a_killed_sweep_leaves_no_process_and_resumes(cli, script, sweep):
    arguments = sweep("sweep=grid", "trainer.dropout=0.3,0.6", "hydra.sweeper.n_jobs=1")
    arguments += [*script(STARTS_OTHERS), "600"]
    process = cli.start(*arguments, figures=False)
    wait_until((cli.folder / "pids").exists)
    os.killpg(process.pid, signal.SIGKILL)
    wait_until(lambda: all(map(is_gone, started_by_trial(cli))))

    before = cli.lines()
    cli.go_on()
    cli.run(*printed_after("To resume:", cli.run("status", "out").stdout)[1:])
    assert cli.lines()[: len(before)] == before
    assert sorted(cli.results("search")["trainer.dropout"]) == [0.3, 0.6]


def test_from_python(cli, script, monkeypatch):
    monkeypatch.setattr(running, "_run_command", lambda arguments: cli.run(*arguments))
    _separator, *command = script()
    ours = ["sweep.n_points=1", "confirm.seeds=0", "device=cpu"]
    assert running.run_sweep(ours, cli.out, command=command) == cli.out
    assert len(cli.results("search")) == 1
    with pytest.raises(DropsweepError, match="list of words"):
        running.run_sweep(command="python main.py")
