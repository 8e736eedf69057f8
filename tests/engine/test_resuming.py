"""A sweep has one answer, whatever was stopped, deleted or left out in between."""

import json
import shutil
import signal

import pytest
from fakes import more_dropout_less_gap
from support import QUICK

import dropsweep
from dropsweep.engine import sweep as sweep_module
from dropsweep.planner.plan import Plan

CONFIRMED = [*QUICK, "epochs=2", "confirm.seeds=3"]
GRID = [*CONFIRMED, "sweep=grid", "model.dropout1=0.1,0.3", "model.dropout2=0.2"]
EXTENSIBLE = [*CONFIRMED, "sweep=grid", "model.dropout1=0.2,0.55", "model.dropout2=0.02"]


def stored_verdict(cli):
    return json.loads((cli.out / "verdict.json").read_text())


def interrupt_after(fake, n_trainings):
    last = len(fake.trained) + n_trainings

    def outcome(config):
        if len(fake.trained) > last:
            raise KeyboardInterrupt
        return more_dropout_less_gap(config)

    fake.outcome = outcome


@pytest.mark.parametrize("also_searched", [[], ["optimizer.lr=0.1,0.2"]])
def test_a_winner_that_differs_only_in_pinned_rates_is_confirmed(cli, fake, also_searched):
    cli.run(*CONFIRMED, "sweep=grid", "model.dropout1=0.3", "model.dropout2=0.3", *also_searched)
    winners = cli.results("confirm").query("role == 'winner'")
    assert winners["seed"].tolist() == [1000, 1001, 1002]
    assert set(winners["dropout1"]) == {0.3}
    assert stored_verdict(cli)["recommendation"] != "undecided"
    assert stored_verdict(cli)["gain"]["low"] > 0


def test_the_winners_model_is_its_first_confirmation(cli, fake):
    cli.run(*GRID)
    sites = {"model.dropout0": 0.0, "model.dropout1": 0.3, "model.dropout2": 0.2}
    assert (cli.out / "winner/weights.pt").read_text() == repr((sites, 1000))


@pytest.mark.parametrize("n_trainings", [1, 2, 3])
def test_a_stopped_extension_leaves_the_earlier_answer_everywhere(cli, fake, n_trainings):
    cli.run(*EXTENSIBLE, "hydra.sweeper.n_trials=1")
    first_verdict = stored_verdict(cli)
    first_weights = (cli.out / "recommended/weights.pt").read_bytes()
    assert first_verdict["params"]["model.dropout1"] == 0.2

    interrupt_after(fake, n_trainings)
    cli.refusal(*EXTENSIBLE)
    assert dropsweep.load(cli.out).verdict == stored_verdict(cli) == first_verdict
    assert (cli.out / "recommended/weights.pt").read_bytes() == first_weights
    page = (cli.out / "report.html").read_text()
    assert "was stopped" in page
    assert f"do not count the {n_trainings} trial(s) since" in page
    report = cli.run("report", "out", figures=n_trainings == 3)  # drawing them once is enough
    _, _, verdict = report.stdout.partition("Verdict")
    assert "dropout1=0.2" in verdict.splitlines()[0]

    fake.outcome = more_dropout_less_gap
    assert "was stopped" not in cli.run(*EXTENSIBLE).stdout
    assert dropsweep.load(cli.out).verdict == stored_verdict(cli)
    assert stored_verdict(cli)["params"]["model.dropout1"] == 0.55


def test_a_sweep_that_was_stopped_in_confirmation_says_so(cli, fake):
    interrupt_after(fake, 3 + 2 + 1)
    cli.refusal(*GRID)
    assert "was stopped, after its search" in cli.run("report", "out").stdout


def test_ctrl_c_cannot_part_the_saved_model_from_the_verdict(cli, fake, monkeypatch):
    save_optimum = sweep_module.save_optimum

    def interrupted_meanwhile(*arguments):
        signal.raise_signal(signal.SIGINT)
        save_optimum(*arguments)

    monkeypatch.setattr(sweep_module, "save_optimum", interrupted_meanwhile)
    assert "Interrupted" in cli.refusal(*GRID)
    assert dropsweep.load(cli.out).verdict == stored_verdict(cli)


def test_confirming_later_adds_no_reference_and_moves_no_floor(cli, fake):
    cli.run(*GRID, "confirm.seeds=0")
    references = cli.results("reference")["trial"].tolist()
    cli.run(*GRID)
    assert cli.results("reference")["trial"].tolist() == references
    assert cli.results("confirm").query("role == 'reference'")["seed"].nunique() == 3


def test_a_sweep_that_began_with_other_reference_seeds_keeps_them(cli, fake, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(Plan, "further_seeds", [1, 2])
        interrupt_after(fake, 2)
        cli.refusal(*GRID)
    fake.outcome = more_dropout_less_gap
    cli.run(*GRID)
    assert cli.results("reference")["seed"].tolist() == [0, 1, 1000]


def test_deleted_early_stop_rows_are_trained_again(cli, fake):
    cli.run(*GRID)
    before = stored_verdict(cli)
    kept = [line for line in cli.lines() if ",early_stop," not in line]
    (cli.out / "results.csv").write_text("\n".join(kept) + "\n")
    cli.run(*GRID)
    assert cli.lines()[: len(kept)] == kept
    assert cli.results()["role"].tolist()[len(kept) - 1 :] == ["early_stop"] * 3
    assert stored_verdict(cli) == before


def remove_all_trials(out):
    shutil.rmtree(out / "trials")


def remove_one_file_of_examples(out):
    max(out.glob("trials/*/examples.npz")).unlink()


@pytest.mark.parametrize("owns_loop", [True, False])
@pytest.mark.parametrize("damage", [remove_all_trials, remove_one_file_of_examples])
def test_lost_results_by_example_are_trained_again(cli, fake, damage, owns_loop):
    fake.owns_loop = owns_loop
    cli.run(*GRID)
    verdict = stored_verdict(cli)
    lines = cli.lines()
    damage(cli.out)
    assert dropsweep.load(cli.out).verdict != verdict

    cli.run(*GRID)
    assert stored_verdict(cli) == verdict
    assert cli.lines() == lines
    n_trained = len(fake.trained)
    cli.run(*GRID)
    assert len(fake.trained) == n_trained


@pytest.mark.parametrize("kind", ["sweep=search", "sweep=random", "experiment=quickstart"])
@pytest.mark.parametrize("size", ["sweep.n_points=100", "hydra.sweeper.n_trials=100"])
def test_a_resumed_sweep_keeps_its_size_unless_the_command_gives_another(cli, fake, kind, size):
    def announced(*arguments):
        interrupt_after(fake, 0)
        return cli.run(*QUICK, kind, *arguments, ok=False).stdout

    assert "Sweep: 100 search trials" in announced(size)
    assert "Sweep: 100 search trials" in announced()
    assert "Sweep: 5 search trials" in announced("sweep.n_points=5")
