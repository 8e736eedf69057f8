"""What real training code does, and a sweep must survive."""

import json
import math

import pytest
import torch
from support import ROOT

import dropsweep
from dropsweep.report.conclusion import write_page
from dropsweep.trainers.users import hardware


def test_a_running_train_loss_is_never_taken_for_the_gap(cli, grid):
    cli.run(*grid("running_loss"))
    rows = cli.results()
    assert rows[["train_loss", "gap"]].isna().all().all()
    assert set(rows["reported_train_loss"]) == {9.0}
    winners = dropsweep.select_winner(dropsweep.load_results(cli.out))
    assert winners["trainer.dropout"].tolist() == [0.3]


def test_a_seed_of_its_own_stops_the_sweep(cli, grid):
    message = cli.refusal(*grid("fixed_seed"))
    assert "Trials 0 and 1 gave identical results, though their seeds differ" in message
    assert len(cli.results()) == 2


def test_an_error_rate_may_tie_by_chance_but_not_on_every_seed(cli, grid):
    cli.run(*grid("error_rate", confirm=3))
    assert cli.results("reference")["test_loss"].nunique() == 1
    assert len(cli.results("confirm")) == 6
    message = cli.refusal(
        *grid("error_rate", "trainer.is_deaf=true", "hydra.sweep.dir=again", confirm=3)
    )
    assert "gave identical results" in message


def test_a_rate_that_does_nothing_stops_the_sweep_and_the_advice_works(cli, sweep):
    message = cli.refusal(*sweep("dead_rate"))
    assert "differ in trainer.qa_dropout" in message
    assert "'sweep.fixed=[qa_dropout]'" in message
    assert len(cli.results("search")) <= 3
    cli.run(
        *sweep("dead_rate", "sweep.fixed=[qa_dropout]", "sweep.n_points=2", "hydra.sweep.dir=again")
    )


def test_heavy_rates_that_collapse_alike_do_not_stop_the_sweep(cli, sweep):
    cli.run(*sweep("collapses", "sweep=grid", "trainer.dropout=0.3,0.6,0.8"))
    assert cli.results("search")["test_loss"].tolist()[1:] == [2.3, 2.3]


@pytest.mark.parametrize(
    "launcher", [[], ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]], ids=["ours", "joblib"]
)
def test_each_trial_gets_a_fresh_ordinary_process(cli, grid, launcher):
    cli.run(*grid("greedy", *launcher))
    seen = cli.results()[["calls", "dtype_bytes", "threads", "total"]]
    assert seen.to_numpy().tolist() == [[1, 4, 1, 45]] * 5
    if not launcher:  # a part of torch that one trial loads is there for the next
        assert cli.results()["was_loaded"].tolist() == [0, 1, 1, 1, 1]


def test_a_trial_sees_one_gpu_and_is_not_forked(cli, single, monkeypatch):
    one_gpu = hardware.Hardware("cuda (made up)", n_gpus=1)
    monkeypatch.setattr(hardware, "probe", lambda device: one_gpu)
    spawned = [*single("greedy"), "trainer.is_forked=false"]
    cli.run(*spawned, "device=cuda:1", "hydra.run.dir=out", CUDA_VISIBLE_DEVICES="4,7")
    assert "cuda '7'" in (cli.out / "trials/0/output.txt").read_text()
    assert cli.results()["total"].tolist() == [45]


def test_a_run_that_opened_on_a_gpu_stops_when_a_worker_finds_none(cli, single, monkeypatch):
    found = iter(
        [hardware.Hardware("cuda (made up)", n_gpus=1), hardware.Hardware("cpu", n_gpus=0)]
    )
    monkeypatch.setattr(hardware, "probe", lambda device: next(found))
    assert "This run began on cuda (made up)" in cli.refusal(*single("greedy"), "hydra.run.dir=out")
    assert not cli.lines()


def test_a_file_cannot_see_a_gpu_on_import_that_its_trial_must_not_use(cli, monkeypatch):
    monkeypatch.setattr(hardware, "lists_gpus", lambda: True)
    (cli.folder / "eager.py").write_text(
        "import os\nSEEN = os.environ['CUDA_VISIBLE_DEVICES']\n"
        "def train(dropout):\n    return {'test_loss': 0.5, 'seen': len(SEEN)}\n"
    )
    arguments = [
        "--allow",
        "eager.py",
        "trainer=function",
        "trainer._target_=eager.train",
        "hydra.run.dir=out",
    ]
    cli.run(*arguments, "device=cpu", CUDA_VISIBLE_DEVICES="4,7")
    assert cli.results()["seen"].tolist() == [0]


def test_without_a_score_there_is_no_floor_and_no_pruning(cli, sweep):
    cli.run(*sweep("hopeless_with_dropout", "trainer.has_score=false", "sweep.n_points=3"))
    assert set(cli.results()["state"]) == {"complete"}
    assert dropsweep.load_history(cli.out).groupby("trial")["epoch"].first().tolist() == [0] * 6


def test_the_character_transformer_reaches_a_verdict_and_a_report(cli, monkeypatch, no_workers):
    monkeypatch.setattr("dropsweep.report.conclusion.write_page", write_page)
    done = cli.run(
        "-m",
        "--allow",
        ROOT / "examples/char_transformer/chars.py",
        "trainer=function",
        "device=cpu",
        "trainer._target_=chars.train",
        "trainer.steps=4",
        "trainer.width=8",
        "sweep.n_points=3",
        "confirm.seeds=2",
        "hydra.sweep.dir=out",
    )
    assert "Sites: searching embed_dropout, attn_dropout, mlp_dropout" in done.stdout
    rows = cli.results()
    assert set(rows["state"]) == {"complete"}
    assert rows["test_score"].isna().all()
    assert rows["gap"].notna().all()
    verdict = json.loads((cli.out / "verdict.json").read_text())
    loss = verdict["changes"]["best_loss"]["loss"]
    assert loss["low"] < loss["change"] < loss["high"]
    assert "attn_dropout" in (cli.out / "report.html").read_text()


def test_a_file_that_parses_arguments_gets_none_of_ours(cli):
    (cli.folder / "script.py").write_text(
        "import argparse\n"
        "parser = argparse.ArgumentParser()\n"
        "parser.add_argument('--loss', default=0.25)\n"
        "FIRST = parser.parse_args().loss\n"
        "def train(dropout):\n"
        "    return {'test_loss': FIRST + parser.parse_args().loss}\n"
    )
    cli.run(
        "--allow",
        "script.py",
        "trainer=function",
        "trainer._target_=script.train",
        "hydra.run.dir=out",
    )
    assert cli.results()["test_loss"].tolist() == [0.5]


def test_a_file_may_use_threads_both_on_import_and_in_its_function(cli):
    (cli.folder / "threaded.py").write_text(
        "import torch\n"
        "def compute():\n"
        "    torch.set_num_threads(2)\n"
        "    return torch.ones(1000, 1000).exp().mean()\n"
        "compute()\n"
        "def train(dropout):\n"
        "    return {'test_loss': compute()}\n"
    )
    threads = torch.get_num_threads()
    function = ["--allow", "threaded.py", "trainer=function", "trainer._target_=threaded.train"]
    try:
        cli.run(*function, "device=cpu", "timeout.trial=30", "hydra.run.dir=out")
    finally:
        torch.set_num_threads(threads)
    assert cli.results()["test_loss"].item() == pytest.approx(math.e)
