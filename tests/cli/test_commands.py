import json
import os
import re
import subprocess
import sys

import pandas as pd
import pytest
import torch
from support import COMMAND, OWN_MODELS, ROOT, SMALL, TINY

from dropsweep.models import MLP

COLUMNS = (
    "sweep trial phase state dropout1 dropout2 seed model.dropout0 data data.train_size "
    "data.batch_size epochs optimizer.lr model.hidden objective.name objective.score "
    "objective.tolerance role epochs_run best_epoch train_loss test_loss gap train_score "
    "test_score train_acc test_acc running_train_loss holdout_loss holdout_score holdout_acc "
    "finished_test_loss finished_test_score finished_holdout_loss finished_holdout_score "
    "finished_epoch temperature seconds error command"
)


def imports_torch(stderr):
    return bool(re.search(r"\| +torch$", stderr, re.MULTILINE))


def test_a_single_run_prints_each_epoch_and_leaves_its_files(cli):
    done = cli.spawn(*TINY, PYTHONPROFILEIMPORTTIME="1")
    assert imports_torch(done.stderr)
    (folder,) = (cli.folder / "outputs").iterdir()
    results = cli.results(folder=folder)
    history = pd.read_csv(folder / "history.csv")
    assert list(results) == COLUMNS.split()
    (result,) = results.itertuples()
    assert (result.phase, result.state, result.epochs_run) == ("single", "complete", 3)
    assert result.holdout_acc > 0.25
    assert history["epoch"].tolist() == [1, 2, 3]
    assert all(f"{loss:.4f}" in done.stdout for loss in history["test_loss"])
    assert (folder / "figures" / "training.png").exists()
    weights = torch.load(folder / "trials/0/weights.pt", weights_only=True)
    MLP(784, 10, [24, 24]).load_state_dict(weights)

    report = cli.spawn("report", str(folder), PYTHONPROFILEIMPORTTIME="1")
    assert f"gap {result.gap:.4f}" in " ".join(report.stdout.split())
    assert not imports_torch(report.stderr)


BAD_INPUT = [
    ("model.dropout1=1.5", "model.dropout1 must be between 0 and 1; got 1.5"),
    ("-m epochs=0", "epochs must be greater than 0"),
    ("epochs=many", "epochs: Value 'many'"),
    ("model.dropuot1=0.1", "Did you mean model.dropout1?"),
    ("dropout1=0.1", "Did you mean model.dropout1?"),
    ("+dropout1=0.1", "Did you mean model.dropout1?"),
    ("optimizer=adm", "Choose from: adam, adamw, auto, sgd"),
    ("optimizer.name=adam", "Choose with optimizer=NAME"),
    ("data=csv", "Add data.path=... data.target=..."),
    ("data=npz data.path=absent.npz", "there is no file at"),
    ("model.dropout1=0,0.5", "add --multirun"),
    ("-m model.dropout1=interval(0,1.2)", "between 0 and 1; got 1.2"),
    ("-m optimizer.lrr=interval(0.1,1)", "Did you mean optimizer.lr?"),
    ("-m optimizer=sgd,adam optimizer.momentum=0,0.9", "Unknown key 'optimizer.momentum'"),
    ("-m model.hidden=[64] model.dropout2=interval(0,0.5)", "model.dropout2 has no effect"),
    ("-m objective.tolerance=0.01,0.02", "objective.tolerance cannot be swept"),
    ("-m seed=interval(0,9)", "seed needs a list of values"),
    ("-m sweep=grid model.dropout1=interval(0,1)", "not in a grid"),
    ("-m hydra.sweeper.n_trials=0", "n_trials must be 1 or more"),
    ("-m hydra.sweeper.n_trials=1000000", "The limit is 100,000"),
    ("-m hydra/sweeper/sampler=motpe", "removed in Optuna"),
    ("-m hydra.sweep.dir=/dev/null/out", "Cannot write to /dev/null/out"),
    ("hydra.run.dir=/dev/null/out", "/dev/null/out"),
    ("--allow absent.py", "no such file"),
    ("report absent", "No results.csv at absent"),
    ("predict absent new.csv", "absent is not the folder of a run"),
    ("model.hidden=wide", "model.hidden must be a list of positive widths"),
    ("model.dropout3=2", "model.dropout3 must be between 0 and 1"),
    ("checkpoint=first", "checkpoint must be one of last, best"),
    ("objective.score=f1", "objective.score must be one of auto, accuracy"),
    ("trainer.lr=0.1", "need trainer=function"),
    ("-m model.dropout1=range(0,0.9,1e-20)", "must have from 1 to 100,000 values"),
    ("-m model.dropout1=range(0,0.9,0.0000001)", "must have from 1 to 100,000 values"),
    ("-m sweep.sites=[dropuot0]", "has no key 'dropuot0'"),
    ("-m sweep.sites=[dropout1] sweep.fixed=[dropout1]", "in both sweep.sites and sweep.fixed"),
    ("-m sweep=grid sweep.pairs=[[0.1,0.2,0.3]]", "a value for each site"),
]


REFUSALS = """
import contextlib, io, json, os, sys
from dropsweep.cli.main import status_of
from dropsweep.system.imports import collect_rarely
from remembering import remember_configs
collect_rarely()
remember_configs()
for arguments in sys.argv[1:]:
    os.environ.pop("HYDRA_FULL_ERROR", None)
    stderr = io.StringIO()
    with contextlib.redirect_stderr(stderr), contextlib.redirect_stdout(io.StringIO()):
        status = status_of(arguments.split())
    print(json.dumps([status, stderr.getvalue(), "torch" in sys.modules]))
"""


def test_bad_input_is_refused_without_waiting_for_torch(cli):
    command = [sys.executable, "-c", REFUSALS, *(arguments for arguments, _ in BAD_INPUT)]
    paths = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    lines = subprocess.check_output(command, cwd=cli.folder, env=paths, text=True).splitlines()
    for (arguments, message), line in zip(BAD_INPUT, lines, strict=True):
        status, stderr, has_torch = json.loads(line)
        _, _, shown = stderr.partition("dropsweep: ")
        assert status == 1, arguments
        assert message in shown, arguments
        assert not has_torch, arguments
    assert not list(cli.folder.glob("outputs/*"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-m", "device=cuda:63"], "device=cuda:63, but PyTorch finds"),
        (["model=custom", "model._target_=os.getcwd"], "not on Hydra's execution whitelist"),
        (
            ["-m", *OWN_MODELS, "model._target_=moody.deaf"],
            "model.dropout2 does not change how moody.deaf trains",
        ),
        ([*OWN_MODELS, "model._target_=moody.AlwaysDropping"], "is random in eval mode"),
        ([*OWN_MODELS, "model._target_=moody.squashed"], "Remove the final Softmax"),
        ([*OWN_MODELS, "model._target_=moody.Moody", "model.puase=1"], "Did you mean model.pause?"),
        (
            ["-m", *OWN_MODELS, "model._target_=moody.wrapper", "model.body={_target_:moody.Body}"],
            "model.dropout1 does not change how moody.wrapper trains",
        ),
        ([*OWN_MODELS, "model._target_=moody.Mody"], "moody has no 'Mody'"),
        (["model.hidden=[2000000,2000000]"], "GiB of memory"),
        (["model.dropout3=0.1"], "dropout3"),
        (["objective.score=r2"], "does not apply to classification"),
    ],
)
def test_a_bad_model_or_device_is_refused_before_training(cli, arguments, message):
    assert message in cli.refusal(*SMALL, *arguments)
    assert not list(cli.folder.glob("outputs/*"))


def test_a_diverged_run_says_so_and_fails(cli):
    assert "diverged" in cli.refusal(*TINY, "optimizer.lr=1e30", "hydra.run.dir=out")
    assert cli.results()["state"].tolist() == ["diverged"]


@pytest.mark.parametrize(
    "name", ["results.csv", "optimization_results.yaml", "verdict.json", "figures/gap_map.png"]
)
def test_a_users_files_are_not_overwritten(cli, name):
    (cli.out / name).parent.mkdir(parents=True)
    (cli.out / name).write_text("mine")
    top_level_name, _, _ = name.partition("/")
    assert f"already has a '{top_level_name}'" in cli.refusal("-m", "hydra.sweep.dir=out")
    assert (cli.out / name).read_text() == "mine"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [("--help", "dropsweep -m experiment=quickstart"), ("--cfg job", "dropout1: 0.2")],
)
def test_help_and_config_need_no_torch(cli, flags, expected):
    done = cli.spawn(*flags.split(), PYTHONPROFILEIMPORTTIME="1")
    assert expected in done.stdout
    assert not imports_torch(done.stderr)


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("model.drop", "model.dropout0= model.dropout1= model.dropout2="),
        (
            "-m 'optimizer.lr=tag(log,interval(0.01,1))' 'data.root=\"a b\"' experiment=q",
            "experiment=quickstart",
        ),
        (f"--config-dir {ROOT}/examples/spirals/conf --allow spirals.py model=r", "model=residual"),
        ("--allow ", ""),
        ("report out", ""),
        ("stat", "status"),
        ("status out", ""),
        ("model=[ epo", ""),
    ],
)
def test_tab_completion(cli, line, offered):
    done = cli.run("-sc", "query=bash", COMP_LINE=f"dropsweep {line}")
    assert done.stdout.split() == offered.split()
    assert done.stderr == ""


def test_every_config_option_composes_and_validates():
    from hydra import compose, initialize_config_dir

    from dropsweep.cli.app import register_schema
    from dropsweep.config.validate import validate

    register_schema()
    required = {
        "csv": ["data.path=a", "data.target=b"],
        "npz": ["data.path=a"],
        "image_folder": ["data.path=a"],
        "dataset": ["data.train=a"],
        "custom": ["model._target_=a.B"],
        "function": ["trainer._target_=a.b"],
        "command": ["trainer._command_=a"],
    }
    options = [path for path in (ROOT / "conf").glob("*/*.yaml") if path.parent.name != "hydra"]
    configs = {}
    with initialize_config_dir(str(ROOT / "conf")):
        for path in options:
            overrides = [f"{path.parent.name}={path.stem}", *required.get(path.stem, [])]
            configs[path] = validate(compose("config", overrides))
    for path, config in configs.items():
        if path.parent.name not in ("model", "trainer", "experiment"):
            name = "adam" if path.stem == "auto" else path.stem
            assert getattr(config, path.parent.name).name == name
    textbook = configs[ROOT / "conf/experiment/textbook.yaml"]
    assert (textbook.optimizer.schedule, textbook.data.holdout) == ("constant", 0)


def test_the_pandas_api_imports_no_torch():
    names = "load, load_results, plots, run_sweep, select_winner"
    script = f"import sys; from dropsweep import {names}; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
    assert subprocess.check_output([*COMMAND, "--version"], text=True).startswith("dropsweep 0.")
