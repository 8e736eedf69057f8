"""Telling an edited function from the same one, in a notebook and in files."""

import linecache
import os
import runpy
import subprocess
import sys

import pytest

import dropsweep
from dropsweep.api.fingerprint import fingerprint_of
from dropsweep.api.given_function import function_arguments
from dropsweep.config.code_digests import files_digest

CELL = """
import dataclasses, pathlib, random, types
import numpy as np

SETTINGS = types.SimpleNamespace(floor=0.4)
PATH, STOP_WORDS, X = pathlib.Path("a.csv"), {"the", "of", "and", "to"}, np.arange(5)
history = "unrelated"

class Base:
    def curve(self, rate):
        return (rate - 0.3) ** 2

@dataclasses.dataclass
class Model(Base):
    history: float = 0.001

    @property
    def luck(self):
        return random.random() * self.history

def train(dropout, lr=0.1):
    if dropout > 0.5:
        raise ValueError("too much")
    loss = SETTINGS.floor + Model().curve(dropout) + Model().luck
    return {"test_loss": loss, "n": len([PATH, STOP_WORDS, X])}
"""


def run_cell(source, name="<cell-1>"):
    linecache.cache[name] = (0, None, source.splitlines(keepends=True), name)
    names = {"__name__": "__main__"}
    exec(compile(source, name, "exec"), names)
    return names["train"]


def digest_of_cell(source, name="<cell-1>"):
    return fingerprint_of(run_cell(source, name)).digest


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("> 0.5", "> 0.6"),
        ("lr=0.1", "lr=0.2"),
        ("floor=0.4", "floor=0.5"),
        ("a.csv", "b.csv"),
        ('"of"', '"or"'),
        ("arange(5)", "arange(6)"),
        ("** 2", "** 4"),
        ("= 0.001", "= 0.002"),
        ("random() *", "random() +"),
    ],
)
def test_an_edit_to_anything_that_it_uses_is_noticed(old, new):
    assert digest_of_cell(CELL) != digest_of_cell(CELL.replace(old, new))


def test_other_cells_and_variables_do_not_count():
    moved = "\n\n" + CELL.replace('"unrelated"', "[1, 2]")
    assert digest_of_cell(CELL) == digest_of_cell(moved, "<cell-9>")


def test_data_in_tensors_counts():
    cell = (
        "import torch\n"
        "DATA = torch.utils.data.TensorDataset(torch.ones(3).bfloat16())\n"
        "train = lambda: DATA\n"
    )
    first = digest_of_cell(cell)
    again = digest_of_cell(cell)
    edited = digest_of_cell(cell.replace("ones", "zeros"))
    assert first == again != edited


def test_the_fingerprint_is_the_same_in_another_start_of_python(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        f"{CELL}\n"
        "from dropsweep.api.fingerprint import fingerprint_of\n"
        "print(fingerprint_of(train).digest)"
    )
    printed = subprocess.check_output(
        [sys.executable, script], text=True, env=os.environ | {"PYTHONHASHSEED": "7"}
    )
    assert printed.strip() == digest_of_cell(CELL)


@pytest.mark.parametrize(
    "edited", ["train.py", "net.py", "parts/__init__.py", "parts/inner.py", "unused.py"]
)
def test_the_files_that_a_file_imports_count(tmp_path, edited):
    (tmp_path / "parts").mkdir()
    files = {
        "train.py": "import os.path\ndef train():\n    from net import RATE\n",
        "net.py": "import train, parts.block\n",
        "parts/block.py": "from . import inner\n",
        "parts/__init__.py": "",
        "parts/inner.py": "",
        "unused.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    before = files_digest(tmp_path / "train.py", "train")
    (tmp_path / edited).write_text(files[edited] + "X = 1\n")
    assert (files_digest(tmp_path / "train.py", "train") == before) == (edited == "unused.py")


def test_run_sweep_takes_a_cells_function_shows_its_traceback_and_refuses_an_edit(cli, capsys):
    overrides = [
        "sweep=grid",
        "trainer.dropout=0.3,0.6",
        "confirm.seeds=0",
        "hydra.sweeper.n_jobs=1",
        "device=cpu",
    ]
    folder = dropsweep.run_sweep(overrides, cli.out, train=run_cell(CELL))
    searched = dropsweep.load(folder).results.query("phase == 'search'")
    assert searched["state"].tolist() == ["complete", "failed"]
    traceback = (
        "(most recent call last):\n"
        '  File "<cell-1>", line 23, in train\n'
        '    raise ValueError("too much")'
    )
    assert traceback in capsys.readouterr().out

    # Running the command in this process spares a second start-up.
    edited = function_arguments(run_cell(CELL.replace("** 2", "** 4")), folder / "given")
    assert "the code: was" in cli.refusal("-m", *edited, *overrides, "hydra.sweep.dir=out")


def test_what_cannot_be_sent_to_a_process_is_refused(tmp_path):
    train = run_cell("import threading\nLOCK = threading.Lock()\ntrain = lambda dropout: LOCK\n")
    with pytest.raises(dropsweep.DropsweepError, match="cannot be sent to another process"):
        dropsweep.run_sweep(folder=tmp_path, train=train)


STORED_CELL = """
WIDTHS, WORDS = [8, 8], {"a", "b"}

class Model:
    rate: float = 0.5

    def loss(self):
        return self.rate

def train(dropout=0.1, *, shape=(2, 3)):
    return Model().loss() + len(WIDTHS) + len(WORDS) + len(WIDTHS)
"""


def test_digests_keep_the_values_that_users_sweeps_have_stored(tmp_path):
    assert digest_of_cell(STORED_CELL) == "00bbffe81e27daba"
    (tmp_path / "train.py").write_bytes(b"import net\n")
    (tmp_path / "net.py").write_bytes(b"RATE = 0.5\n")
    assert files_digest(tmp_path / "train.py", "train", start="own") == "5901615c0fc259db"


def test_a_function_that_another_python_stored_is_not_loaded(tmp_path, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(sys.implementation, "cache_tag", "cpython-311")
        _flag, stand_in, *_ = function_arguments(lambda dropout: {"test_loss": 1.0}, tmp_path)
    with pytest.raises(ImportError, match="another Python, cpython-311"):
        runpy.run_path(stand_in)
