"""Sweeping a Hydra app that knows nothing of us.

A new Python takes most of a second to start Hydra. So most runs here are forks of this process, and
the reference has one seed.
"""

import json
import multiprocessing
import os
import runpy
import shlex
import subprocess
import sys

import pytest
from hydra.core.global_hydra import GlobalHydra
from support import ROOT

from dropsweep.config.app_command import AppCommand
from dropsweep.config.app_config import AppConfig
from dropsweep.report.advice import advise
from dropsweep.system.programs import Ending, Program
from dropsweep.verdict import checks
from dropsweep.verdict.analysis import analyse

APP = """
import pathlib, random
import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf

@hydra.main(config_path="conf", config_name="train"{options})
def main(config):
    random.seed(config.get("seed") or None)  # 0 is no seed
    folder = pathlib.Path(HydraConfig.get().runtime.output_dir)
    (folder / "seen.json").write_text(__import__("json").dumps(OmegaConf.to_container(config)))
    net = config.model.net
    rate = net.dropout + net.blocks[0].drop_path
    loss = 0.5 + (rate - 0.4) ** 2 + config.optimizer.lr + random.gauss(0, 0.002)
    {ending}

main()
"""
CONFIG = """
defaults: [_self_, {optimizer: sgd}]
seed: null
name: first run
key: ${oc.env:HOME}
trainer: {max_epochs: 10}
data: {batch_size: 32, drop_last: false}
model:
  head: {dropout: "${..net.dropout}"}
  net: {dropout: 0.1, blocks: [{drop_path: 0.05}]}
"""
COMMAND = ["--", sys.executable, "app.py"]
ONE_RUN = ["device=cpu", "hydra.run.dir=out"]
DROPOUT = "app.model.net.dropout"


@pytest.fixture
def app(cli):
    def write(ending="return loss", config=CONFIG, options=""):
        (cli.folder / "conf/optimizer").mkdir(parents=True, exist_ok=True)
        (cli.folder / "conf/train.yaml").write_text(config)
        (cli.folder / "conf/optimizer/sgd.yaml").write_text("lr: 0.02")
        (cli.folder / "conf/optimizer/adam.yaml").write_text("{lr: 0.01, drop_grad: 0.5}")
        (cli.folder / "app.py").write_text(APP.format(ending=ending, options=options))

    write()
    return write


@pytest.fixture
def forked(monkeypatch):
    """Runs the app in a fork. Gives the list of the commands that were run."""
    commands = []

    def run(program, output, while_waiting=None):
        commands.append(program.words)
        child = multiprocessing.get_context("fork").Process(target=as_app, args=(program, output))
        child.start()
        child.join()
        return Ending(child.exitcode)

    monkeypatch.setattr(Program, "run", run)
    monkeypatch.setattr("dropsweep.planner.plan.REFERENCE_SEEDS", 1)
    return commands


def as_app(program, output):
    from hydra._internal.execution_policy import execution_whitelist

    os.environ.clear()
    os.environ.update(program.environment)
    sys.argv = program.words[1:]
    sys.path[:0] = [str(program.folder), *os.environ["PYTHONPATH"].split(os.pathsep)]
    sys.stdout = sys.stderr = output.open("w", buffering=1)
    # The fork is within our own Hydra program.
    GlobalHydra.instance().clear()
    with execution_whitelist(None, reset=True):
        runpy.run_path(str(program.folder / sys.argv[0]), run_name="__main__")


def seen_by(cli, trial):
    return json.loads((cli.out / f"trials/{trial}/seen.json").read_text())


def test_an_app_in_a_python_of_its_own(cli, app):
    app("import torchless\n    return {'test_loss': torchless.Tensor(loss), 'test_score': 0.9}")
    (cli.folder / "torchless.py").write_text(
        "class Tensor(list):\n  __init__ = lambda s, x: s.append(x)\n  tolist = list.pop"
    )
    folder = "my out, (1)"
    cli.run(
        "device=cpu", f"hydra.run.dir={folder}", *COMMAND, "trainer.max_epochs=3", "name='a, b'"
    )
    (row,) = cli.results(folder=folder).to_dict("records")
    assert (row[DROPOUT], row["seed"], row["test_score"]) == (0.1, 1, 0.9)
    assert row["test_loss"] == pytest.approx(0.5825, abs=0.01)
    seen = json.loads((cli.folder / folder / "trials/0/seen.json").read_text())
    assert (seen["seed"], seen["trainer"]["max_epochs"], seen["name"]) == (1, 3, "a, b")
    # The app has written only in the trial's folder.
    assert not (cli.folder / "outputs").exists()


def test_a_sweep_speaks_in_the_apps_own_keys(cli, app, sweep, forked):
    shown = cli.run(*sweep(), *COMMAND, "model.net.blocks.0.drop_path=0.2", "seed=5").stdout
    assert "Sites: searching model.net.dropout; not searched: model.net.blocks.0.drop_path" in shown
    assert "Verdict: Use " in shown and "app." not in shown.replace("app.py", "")
    assert '"train_eval_loss": train_loss,\n          "holdout_loss": holdout_losses}' in shown
    params = json.loads((cli.out / "verdict.json").read_text())["params"]
    rate = params["model.net.dropout"]
    train_it = shlex.split(shown.partition("Train it:")[2].partition("\n")[0])
    overrides = [f"model.net.dropout={rate}", "model.net.blocks.0.drop_path=0.2", "seed=5"]
    assert train_it[:2] == COMMAND[1:]
    assert sorted(train_it[2:]) == sorted(overrides)
    assert seen_by(cli, 0)["model"]["net"] == {"dropout": 0, "blocks": [{"drop_path": 0}]}
    assert len(forked) == len(cli.results()) + 1

    (finding,) = analyse(cli.out / "results.csv")[0].findings
    wider = advise(finding, checks.AtEdge(DROPOUT, 0.9, 0, 0.95)).command
    assert wider.endswith("seed=5 'model.net.dropout=interval(0,0.95)'")

    cli.run("--config-dir", "out/recommended", "experiment=recommended", "hydra.run.dir=again")
    assert cli.results(folder="again")["test_loss"][0] == cli.results()["test_loss"].min()


def test_the_apps_overrides_may_sweep_values_and_groups(cli, app, sweep, forked):
    swept = ["optimizer=sgd,adam", "name='a, b',c", "model.net.dropout=0.3"]
    ours = sweep("sweep=grid", "sweep.fixed=[model.net.blocks]")
    cli.run(*ours, *COMMAND, *swept)
    seen = [seen_by(cli, trial) for trial in cli.results("search")["trial"]]
    tried = {(each["optimizer"]["lr"], each["name"]) for each in seen}
    assert tried == {(0.01, "a, b"), (0.01, "c"), (0.02, "a, b"), (0.02, "c")}

    references = [seen_by(cli, trial) for trial in cli.results("reference")["trial"]]
    assert {each["optimizer"].get("drop_grad") for each in references} == {None, 0}
    assert {each["model"]["net"]["blocks"][0]["drop_path"] for each in references} == {0.05}


def test_a_whole_number_in_the_yaml_may_be_searched_in_fractions(cli, app, sweep, forked):
    app(config=CONFIG + "decay: 0")
    cli.run(*sweep(n_points=1), *COMMAND, "decay=interval(0.01,0.1)")
    assert 0.01 < seen_by(cli, cli.results("search")["trial"].item())["decay"] < 0.1


def test_a_resume_compares_the_composed_config(cli, app, sweep, forked):
    cli.run(*sweep(n_points=1), *COMMAND)
    assert "first run" not in (cli.out / "sweep.json").read_text()
    app(config=CONFIG + "# a comment")
    cli.run(*sweep(n_points=1), *COMMAND)

    (cli.folder / "conf/optimizer/sgd.yaml").write_text("lr: 0.03")
    assert "the app's optimizer.lr: was 0.02, is now 0.03" in cli.refusal(*sweep(), *COMMAND)
    app("return 2 * loss")
    assert "app.py has changed" in cli.refusal(*sweep(), *COMMAND)


def test_a_running_sweep_stops_at_an_edit_of_the_yaml(cli, app, sweep, forked):
    app('pathlib.Path("conf/optimizer/sgd.yaml").write_text("lr: 0.03")\n    return loss')
    assert "The app's config has changed" in cli.refusal(*sweep(), *COMMAND)
    assert len(cli.results()) == 1


def test_the_apps_own_modules_are_watched_and_no_library_is(cli, app, sweep, forked):
    (cli.folder / "vendor/library-1.0.dist-info").mkdir(parents=True)
    (cli.folder / "vendor/library.py").write_text("")
    (cli.folder / "nets.py").write_text("import sys; sys.path.append('vendor'); import library")
    # As for a `_target_`, no import statement shows this file.
    app('__import__("nets")\n    pathlib.Path("nets.py").open("a").write("#")\n    return loss')
    assert "nets.py has changed" in cli.refusal(*sweep(), *COMMAND)
    assert "library.py" not in (cli.out / "sources.json").read_text()


def test_none_is_refused_with_what_to_return(cli, app, sweep, forked):
    app('print("val loss", loss)')
    message = cli.refusal(*sweep(), *COMMAND)
    assert "task function that returned None" in message
    assert "  | val loss 0.6" in message
    assert "\n  return val_loss\n" in message
    assert len(forked) == 2

    cli.run("device=cpu", "trainer.test_loss=val loss", *COMMAND)


def test_what_the_app_raises_is_the_rows_error(cli, app, forked):
    app('raise ValueError("no data")')
    cli.refusal(*ONE_RUN, *COMMAND)
    assert cli.results()["error"][0] == "the command ended with exit status 1: ValueError: no data"


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (["trainer.direction=maximize"], []),
        ([], ["hydra/sweeper=optuna", "hydra.sweeper.direction=maximize"]),
    ],
)
def test_a_lone_number_may_be_a_score(cli, app, forked, ours, theirs):
    cli.run(*ONE_RUN, *ours, *COMMAND, *theirs)
    rows = cli.results()
    assert rows["test_score"].notna().all() and rows["test_loss"].isna().all()


def test_the_seed_goes_to_the_key_that_is_named_or_to_none(cli, app, forked):
    app(config=CONFIG.replace("seed: null", "run: {rng: 0}"))
    cli.run(*ONE_RUN, "trainer.seed_key=run.rng", *COMMAND)
    assert seen_by(cli, 0)["run"]["rng"] == 1
    cli.run(*ONE_RUN, *COMMAND)
    assert seen_by(cli, 1)["run"]["rng"] == 0


def test_an_app_that_skips_seeding_for_0_is_found_out(cli, app, sweep, forked):
    shown = cli.run(*sweep("seed=0", n_points=1, confirm=1), *COMMAND).stdout
    assert "One setting and seed gave two results" in shown


@pytest.mark.parametrize(
    ("ours", "theirs", "cause"),
    [
        ([], ["optimizer.lrr=interval(0,1)"], "no key 'optimizer.lrr'. Did you mean optimizer.lr?"),
        (["sweep.sites=[drop_path]"], [], "Did you mean model.net.blocks.0.drop_path?"),
        ([], ["epochs=3"], "Could not override 'epochs'"),
        (["trainer.max_epochs=3"], [], "own overrides go after --"),
        (["sweep.fixed=[model]"], [], "no dropout rate to search: no key of its config"),
        (["hydra/sweeper=basic"], [], "Only dropsweep's own sweeper"),
    ],
)
def test_wrong_keys_are_refused(cli, app, sweep, forked, ours, theirs, cause):
    assert cause in cli.refusal(*sweep(*ours), *COMMAND, *theirs)


def test_an_apps_whitelist_has_to_allow_our_callback(cli, app, forked):
    app(options=', execution_whitelist=["nets.*"]')
    assert 'Add "dropsweep_callback.*"' in cli.refusal(*ONE_RUN, *COMMAND)
    app(options=', execution_whitelist=["dropsweep_callback.*"]')
    cli.run(*ONE_RUN, *COMMAND)


def test_overrides_are_told_from_what_starts_the_app():
    words = [
        "env",
        "A=1",
        "python",
        "-m",
        "train",
        "a=1",
        "-cn",
        "big",
        "-m",
        "~b",
        "--config-dir=c",
        "+d=1,2",
    ]
    command = AppCommand.of(words)
    assert " ".join(command.start) == "env A=1 python -m train -cn big --config-dir=c"
    assert command.overrides == ("a=1", "~b", "+d=1,2")
    assert command.with_values({"d": 2, "a": 3}).overrides == ("~b", "+d=2", "a=3")


def test_a_rate_that_follows_a_site_is_none():
    tree = {"p": 0.3, "dropout": 0.1, "a": {"dropout": "${p}", "drop_path": "${half:${dropout}}"}}
    app = AppConfig(tree, numbers={"a.dropout": 0.3, "a.drop_path": 0.05}, choices={})
    assert app.rates(named=[], fixed=[], changed={}) == {"dropout": 0.1, "a.dropout": 0.3}
    assert app.rates(named=["p"], fixed=["dropout"], changed={}) == {"p": 0.3}


def test_entries_of_a_swept_list_have_its_values():
    app = AppConfig({"dropouts": [0.1, 0.2]}, numbers={}, choices={})
    assert app.rates(named=[], fixed=[], changed={"dropouts": [0.5]}) == {"dropouts.0": 0.5}


# In place of the command that it would become, the app prints that, and what it has imported.
SHOWS_HAND_OVER = """
import json, os, sys
def show(program, words):
    print(json.dumps([words, [name for name in sys.modules if "." not in name]]))
    sys.exit()
os.execv = show
"""


def test_choosing_our_sweeper_in_the_app_hands_over(cli, app, forked):
    (cli.folder / "app.py").write_text(SHOWS_HAND_OVER + (cli.folder / "app.py").read_text())
    arguments = ["-m", "hydra/sweeper=dropsweep", "name='{x}'", "hydra.sweep.dir=out"]
    arguments += ["hydra.sweeper.n_trials=1", "hydra.sweeper.overrides=['confirm.seeds=0']"]
    arguments += ["+hydra.sweeper.params.seed='7,8'"]
    arguments += ["hydra/launcher=joblib", "hydra.launcher.n_jobs=3"]
    printed = subprocess.check_output([*COMMAND[1:], *arguments], cwd=cli.folder, text=True)
    words, imported = json.loads(printed)
    assert not {"torch", "optuna", "numpy", "pandas"} & set(imported)
    launcher = ["hydra/launcher=joblib", "++hydra.launcher.n_jobs=3"]
    ours = ["-m", "hydra.sweep.dir=out", "hydra.sweeper.n_trials=1", *launcher, "confirm.seeds=0"]
    assert words[4:] == [*ours, *COMMAND, "name='{{x}}'", "seed=7,8"]

    cli.run(*[word for word in words[4:] if word not in launcher])
    assert sorted(cli.results("search")["seed"]) == [7, 8]
    assert seen_by(cli, 0)["name"] == "{x}"


def test_other_hydra_programs_import_next_to_nothing_of_ours():
    code = (
        "import sys, hydra.plugins.sweeper, hydra.core.config_store\n"
        "before = set(sys.modules)\n"
        "import dropsweep.cli.plugin\n"
        "print(*set(sys.modules) - before)"
    )
    imported = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert {name for name in imported if name.partition(".")[0] != "dropsweep"} <= {"gc"}
    assert len(imported) <= 8
