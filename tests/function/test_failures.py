"""A function that prints, raises, crashes, hangs or is killed."""

import os
import shutil
import signal

import psutil
import pytest
from support import group_members, wait_until

import dropsweep


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_wrong_return_value_is_refused_after_the_first_trial(cli, grid):
    message = cli.refusal(*grid("wrong"))
    assert "loops.wrong returned 0.25, not a dict" in message
    assert 'return {"train_eval_loss": 0.21' in message
    assert len(list((cli.out / "trials").iterdir())) == 1
    assert len(cli.lines()) <= 1


def test_all_that_it_prints_goes_to_the_trials_folder(cli, grid):
    done = cli.run(*grid("noisy"))
    assert (cli.out / "trials/0/output.txt").read_text().splitlines() == [
        "from print",
        "from stderr",
        "INFO:root:from logging",
        "from C",
        "from a child",
    ]
    assert "from print" not in done.stdout + done.stderr


def test_an_exception_shows_its_own_traceback_once(cli, grid):
    shown = cli.run(*grid("moody", "trainer.mood=raises"), ok=False).stdout
    assert cli.results("search")["error"].tolist() == ["KeyError: 'no such key'"] * 2
    stored = (cli.out / "trials/3/traceback.txt").read_text()
    assert 'return {}["no such key"]' in stored
    assert stored.count('File "') == 1
    assert shown.count(stored.strip()) == 1
    assert dropsweep.load_history(cli.out)["trial"].tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("mood", "error", "output"),
    [
        ("crashes", "was killed by SIGSEGV", "in moody"),
        ("exits", "SystemExit: 3", ""),
        ("hangs", "stopped at the limit of timeout.trial=1 seconds", "in moody"),
    ],
)
def test_a_trial_that_dies_or_hangs_is_a_failed_row_and_the_sweep_goes_on(
    cli, sweep, mood, error, output
):
    limit = ["timeout.trial=1"] if mood == "hangs" else []
    cli.run(*sweep("moody", f"trainer.mood={mood}", "sweep=grid", "trainer.dropout=0.5,0", *limit))
    rows = cli.results("search").set_index("trainer.dropout")
    assert rows["state"].to_dict() == {0.5: "failed", 0: "complete"}
    assert error in rows["error"][0.5]
    folder = cli.out / "trials" / str(rows["trial"][0.5])
    assert output in (folder / "output.txt").read_text()
    if mood == "hangs":
        wait_until(lambda: is_gone(int((folder / "child").read_text())), 10)


def test_a_child_does_not_outlive_its_trial(cli, single):
    cli.run(*single("moody"), "trainer.mood=litters", "trainer.dropout=0.1", "hydra.run.dir=out")
    wait_until(lambda: is_gone(int((cli.out / "trials/0/child").read_text())), 10)


def test_a_sweep_that_is_out_of_time_confirms_what_it_has(cli, sweep):
    done = cli.run(
        *sweep("slow_search", "sweep=random", "sweep.n_points=500", "timeout.sweep=1", confirm=2)
    )
    assert "The time is up" in done.stdout
    assert "Verdict:" in done.stdout
    assert 0 < len(cli.results("search")) < 500
    assert set(cli.results("confirm")["seed"]) == {1000, 1001}


def test_a_killed_sweep_resumes_with_nothing_lost_but_not_after_an_edit(cli, grid, request):
    copy = cli.folder / "mine.py"
    shutil.copy(request.path.with_name("loops.py"), copy)
    with copy.open("a") as file:
        file.write(
            "\ndef train(dropout, folder, report):\n"
            "    mood = os.environ.get('MOOD', 'hangs') if dropout > 0.5 else 'calm'\n"
            "    return moody(dropout, folder, report, mood)\n"
        )
    arguments = [*grid("moody", confirm=2), "--allow", str(copy)]
    arguments[arguments.index("trainer._target_=loops.moody")] = "trainer._target_=mine.train"
    process = cli.start(*arguments)
    wait_until((cli.out / "trials/4/child").exists)
    os.kill(process.pid, signal.SIGKILL)
    wait_until(lambda: not group_members(process), 20)
    before = cli.lines()

    cli.run(*arguments, MOOD="calm")
    assert len(before) == 5
    assert cli.lines()[:5] == before
    assert cli.results("search")["trainer.dropout"].tolist() == [0.3, 0.7]
    assert set(cli.results()["state"]) == {"complete"}
    assert (cli.out / "verdict.json").exists()

    finished = cli.lines()
    copy.write_text(copy.read_text().replace("0.4 + (rate", "0.55 + (rate"))
    assert "the code: was" in cli.refusal(*arguments, MOOD="calm")
    assert cli.lines() == finished
