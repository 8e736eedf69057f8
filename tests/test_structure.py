"""Imports point one way, the stored formats stay readable, and the worked analysis runs."""

import ast
import re
import shutil

import pytest
import torch
from support import ROOT

import dropsweep
from dropsweep.models import MLP

LAYERS = [
    "errors",
    "files",
    "imports",
    "interrupts",
    "redaction",
    "seeding",
    "config",
    "kernels",
    "data",
    "models",
    "training",
    "results",
    "report",
    "jobs",
    "sweep",
    "plots",
    "api",
    "app",
    "completion",
    "cli",
]
FORMAT_1 = [
    "-m", "data=fashion_sample", "data.train_size=400", "data.batch_size=50", "epochs=20", "optimizer.lr=0.2",
    "model.hidden=[16,16]", "objective.tolerance=0.1", "confirm.seeds=2", "hydra.sweeper.n_jobs=1",
]  # fmt: skip


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_before_it(layer):
    package = ROOT / "dropsweep"
    files = [*package.glob(f"{layer}.py"), *package.glob(f"{layer}/*.py")]
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text()))]
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    ours = {module.split(".")[1] for module in modules if module.startswith("dropsweep.")}
    assert files and ours <= set(LAYERS[: LAYERS.index(layer) + 1])
    assert layer == "sweep" or not any(module.startswith("optuna") for module in modules)


def test_a_sweep_stored_in_format_1_opens_and_extends(cli):
    """tests/format_1 was written by FORMAT_1 with two trials. Never regenerate it: users have such folders."""
    shutil.copytree(ROOT / "tests" / "format_1", cli.out)
    stored = cli.lines()
    assert (len(dropsweep.load_results(cli.out)), len(dropsweep.load_history(cli.out))) == (9, 180)
    MLP(784, 10, [16, 16]).load_state_dict(torch.load(cli.out / "winner/weights.pt", weights_only=True))
    cli.run(*FORMAT_1, "hydra.sweeper.n_trials=3", "hydra.sweep.dir=out")
    assert cli.lines()[: len(stored)] == stored
    assert len(cli.results("search")) == 3
    cli.assert_study_agrees()


def test_the_worked_analysis_runs_as_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "analysis.md").read_text(), re.DOTALL):
        exec(block, names)
    assert names["winners"]["data.train_size"].tolist() == [500, 2000]
    assert (names["gaps"][0.6] < names["gaps"][0.0]).all()
    assert (tmp_path / "tradeoff.png").stat().st_size > 10_000
