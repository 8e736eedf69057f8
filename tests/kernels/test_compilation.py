"""What only a new process can show: the kernels' cache, and the kernels for another CPU."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

from dropsweep.config.schema import SGDConfig
from dropsweep.kernels import jit
from dropsweep.kernels.cpu import WIDE_REGISTERS
from dropsweep.models import MLP
from dropsweep.trainers.builtin import compilation
from dropsweep.trainers.builtin.batches import Split, Splits
from dropsweep.trainers.builtin.loop import train_epochs

TESTS = Path(__file__).parents[1]
CALLER = """
from numba import int64
from dropsweep.kernels.callee import number
from dropsweep.kernels.jit import entry

@entry(int64)
def call(factor):
    return factor * number()
"""
SCRIPT = """
from dropsweep.kernels.caller import call
from dropsweep.trainers.builtin.compilation import compile_kernels
compile_kernels(lambda: print("compiling"))
print(call(1))
"""


@pytest.fixture
def package(tmp_path):
    """Our way of compiling, around two tiny kernels in place of the real ones."""
    kernels = tmp_path / "dropsweep" / "kernels"
    training = tmp_path / "dropsweep" / "trainers" / "builtin"
    for folder, module in ((kernels, jit), (training, compilation)):
        folder.mkdir(parents=True)
        shutil.copy(module.__file__, folder)
    for empty in (kernels.parent / "__init__.py", training / "loop.py"):
        empty.touch()
    (kernels / "caller.py").write_text(CALLER)
    write_callee(kernels, 1)
    return kernels


def write_callee(kernels, number):
    (kernels / "callee.py").write_text(
        f"from .jit import inner\n@inner\ndef number():\n    return {number}\n"
    )


def run(kernels, count=1, **changes):
    environment = dict(os.environ)
    environment.pop("NUMBA_CACHE_DIR", None)
    environment.update(changes)
    options = {
        "cwd": kernels.parents[1],
        "env": environment,
        "stdout": subprocess.PIPE,
        "text": True,
    }
    processes = [
        subprocess.Popen([sys.executable, "-B", "-c", SCRIPT], **options) for _ in range(count)
    ]
    printed = []
    for process in processes:
        stdout, _ = process.communicate()
        printed.append(stdout.split())
    return sorted(printed)


def test_one_process_compiles_for_all_and_again_when_a_callee_changes(package):
    assert run(package, 3) == [["1"], ["1"], ["compiling", "1"]]
    write_callee(package, 22)
    assert run(package) == [["compiling", "22"]]


def test_a_package_that_cannot_be_written_to_still_compiles(package, tmp_path):
    (package / "__pycache__").touch()  # unlike permissions, a file in the way stops root too
    home = tmp_path / "home"
    elsewhere = {"HOME": str(home), "XDG_CACHE_HOME": str(home)}
    home.touch()
    assert run(package, **elsewhere) == [["compiling", "1"]]
    home.unlink()
    assert run(package, 2, **elsewhere) == [["1"], ["compiling", "1"]]


def test_the_kernels_are_called_with_the_types_that_they_were_compiled_for():
    compilation.compile_kernels(lambda: None)
    split = Split(torch.ones(5, 4, dtype=torch.uint8), torch.zeros(5).long(), torch.arange(5), (4,))
    splits = Splits(split, split, split)
    for model in (MLP(4, 2, [3]), nn.Sequential(MLP(4, 2, [3]), nn.Tanh())):
        next(train_epochs(model, splits, SGDConfig("sgd", 1), epochs=1, batch_size=2, seed=0))
    for kernel, signature in jit.ENTRIES:
        assert kernel.signatures == [signature]


@pytest.mark.skipif(
    not WIDE_REGISTERS, reason="this CPU runs the narrow kernels in every other test"
)
def test_the_kernels_for_narrow_registers():
    narrow = os.environ | {
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+popcnt",
    }
    chosen = [
        f"{TESTS}/trainers/builtin/test_compiled.py",
        f"{TESTS}/trainers/builtin/test_compiled_cnn.py",
        "-k",
        "one_step or rounded or broken_weight",
    ]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *chosen]
    done = subprocess.run(command, env=narrow, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
