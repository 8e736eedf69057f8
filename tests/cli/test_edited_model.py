"""A user's model whose files are edited after it has been trained."""

import json
import shutil
import sys

import numpy as np
import pytest
from support import QUICK

from dropsweep.executors.interface import Executor

FILES = {
    "net.py": """
from torch import nn
from squash import squash

class Net(nn.Module):
    def __init__(self, in_features, n_classes, dropout=0.1, extra=None):
        super().__init__()
        self.hidden = nn.Sequential(nn.Linear(in_features, 8), nn.Dropout(dropout))
        self.last = nn.Linear(8, n_classes)

    def forward(self, x):
        return self.last(squash(self.hidden(x)))
""",
    "squash.py": "def squash(x):\n    return x.relu()\n",
    "extra.py": "def make():\n    return 1\n",
    "unused.py": "",
}
ALLOW = ["--allow", "net.py", "--allow", "extra.py"]
MODEL = [*ALLOW, "model=custom", "model._target_=net.Net", "model.extra={_target_:extra.make}"]
TRAINING = [*MODEL, "data=npz", "data.path=data.npz", "epochs=1", "device=cpu"]
SWEEP = [*QUICK, *TRAINING, "sweep.n_points=1"]
IMPORTS = "the code with its imports"


@pytest.fixture(autouse=True)
def _project(cli, monkeypatch):
    monkeypatch.setattr("dropsweep.executors.choice.Workers", lambda slots, jobs: Executor())
    monkeypatch.setattr("dropsweep.report.conclusion.write_page", lambda analyses, path: None)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name, text in FILES.items():
        (cli.folder / name).write_text(text)
    x = np.random.default_rng(0).normal(size=(200, 3))
    np.savez(cli.folder / "data.npz", x=x, y=x[:, 0] > 0)
    np.save(cli.folder / "new.npy", x[:4])
    yield
    forget_imports()


def forget_imports():
    for name in FILES:
        sys.modules.pop(name.removesuffix(".py"), None)


def edit(cli, name, old="", new="# A comment.\n"):
    """Every other file gets its first contents back."""
    for each, text in FILES.items():
        (cli.folder / each).write_text(text)
    (cli.folder / name).write_text(FILES[name].replace(old, new, 1))
    forget_imports()


def predict(cli, folder="out", ok=True):
    return cli.run("predict", folder, "new.npy", *ALLOW, ok=ok)


def remove_from_json(path, *keys):
    content = json.loads(path.read_text())
    *parents, last = keys
    holder = content
    for parent in parents:
        holder = holder[parent]
    del holder[last]
    path.write_text(json.dumps(content))


def test_a_resume_is_refused_after_an_edit_to_an_import_or_a_nested_target(cli):
    cli.run(*SWEEP)
    for name in ("squash.py", "extra.py"):
        edit(cli, name)
        assert f"{IMPORTS}: was" in cli.refusal(*SWEEP)
    edit(cli, "unused.py")
    cli.run(*SWEEP)


def test_a_sweep_of_an_earlier_release_resumes_and_is_guarded_from_then_on(cli):
    cli.run(*SWEEP)
    for entry in (IMPORTS, "hydra.job.env_set"):
        remove_from_json(cli.out / "sweep.json", "identity", entry)
    (cli.out / "study.db").unlink()
    cli.run(*SWEEP)
    edit(cli, "squash.py")
    assert f"{IMPORTS}: was" in cli.refusal(*SWEEP)


def test_predict_refuses_an_edit_that_changes_the_outputs_and_no_other(cli):
    cli.run(*SWEEP)
    # The weights then come back from winner/, and what is known of their code must do so too.
    shutil.rmtree(cli.out / "trials")
    cli.run(*SWEEP)
    shutil.copytree(cli.out / "winner", cli.folder / "alone")
    before = predict(cli, "alone")
    assert before.stderr == ""

    edit(cli, "squash.py", "relu", "tanh")
    assert "gives other outputs" in predict(cli, "alone", ok=False).stderr
    edit(cli, "net.py", "self.hidden(x)", "self.hidden(x / 2)")
    assert "gives other outputs" in predict(cli, ok=False).stderr

    edit(cli, "net.py")
    after = predict(cli, "alone")
    assert after.stdout == before.stdout
    assert "has changed since" in after.stderr


def test_predict_warns_of_other_outputs_from_the_same_files(cli):
    scaled = "x.relu() * float(__import__('os').environ.get('SCALE', 1))"
    edit(cli, "squash.py", "x.relu()", scaled)
    cli.run(*TRAINING, "hydra.run.dir=out")
    assert "other outputs" in cli.run("predict", "out", "new.npy", *ALLOW, SCALE="2").stderr


def test_a_model_that_fails_on_made_up_inputs_trains_and_is_held_to_its_files(cli):
    picky = "assert len(x) != 7\n        return self.last"
    edit(cli, "net.py", "return self.last", picky)
    cli.run(*TRAINING, "hydra.run.dir=out")
    assert predict(cli).stderr == ""
    edit(cli, "net.py")
    assert "has changed since" in predict(cli, ok=False).stderr


def test_predict_holds_an_earlier_releases_weights_to_the_manifest(cli):
    cli.run(*TRAINING, "hydra.run.dir=out")
    remove_from_json(cli.out / "trials/0/inputs.json", "model_code")
    assert predict(cli).stderr == ""
    edit(cli, "net.py")
    assert "out/trials/0" in predict(cli, ok=False).stderr
    predict(cli, "out/trials/0")


def test_a_built_in_model_stores_nothing_of_its_code(cli):
    cli.run("data=npz", "data.path=data.npz", "epochs=1", "hydra.run.dir=out")
    assert "model_code" not in (cli.out / "trials/0/inputs.json").read_text()
