"""From Python 3.14 on, an annotation may name what only a type checker imports."""

import linecache
import runpy
import sys
import threading

import pytest

from dropsweep.api.fingerprint import fingerprint_of
from dropsweep.api.given_function import function_arguments
from dropsweep.config.signatures import parameters_of

pytestmark = pytest.mark.skipif(sys.version_info < (3, 14), reason="Annotations are not lazy yet.")

CELL = """
import abc, dataclasses, functools, typing

if typing.TYPE_CHECKING:
    from numbers import Real

def logged(function):
    @functools.wraps(function)
    def wrapper(*arguments, **keywords):
        return function(*arguments, **keywords)
    return wrapper

class Base(abc.ABC):
    floor: Real = 1

    @staticmethod
    def twice(value: Real) -> Real:
        return 2 * value

@dataclasses.dataclass
class Model(Base):
    dropout: Real | None = 0.25
    widths: list[Real] = (8,)

class Pair(typing.NamedTuple):
    first: Real
    second: int = 2

class Result(typing.TypedDict):
    test_loss: Real

def countdown(steps: Real) -> typing.NoSuchName:
    return countdown(steps - 1) if steps else 0

@logged
def train(dropout: Real = 0.25, *, lr: float = 0.5) -> Result:
    def loss(model: Model) -> Real:
        return model.floor + model.twice(model.dropout) + countdown(2)
    return Result(test_loss=loss(Model(dropout)) + Pair(lr).first)
"""


def run_cell(source, name="<cell-1>"):
    linecache.cache[name] = (0, None, source.splitlines(keepends=True), name)
    # A notebook holds much that the function does not use, and that cannot be pickled.
    names = {"__name__": "__main__", "unrelated": threading.Lock()}
    exec(compile(source, name, "exec"), names)
    return names


def test_the_parameters_of_a_function_and_of_a_class_are_read():
    names = run_cell(CELL)
    assert parameters_of(names["train"]).defaults == {"dropout": 0.25, "lr": 0.5}
    assert parameters_of(names["Model"]).defaults == {"dropout": 0.25, "widths": (8,)}


def test_a_models_file_is_trained(cli):
    (cli.folder / "annotated.py").write_text(
        "from typing import TYPE_CHECKING\n"
        "from torch import nn\n"
        "if TYPE_CHECKING:\n"
        "    from numbers import Real\n"
        "class Net(nn.Sequential):\n"
        "    def __init__(self, in_features: int, n_classes: int, dropout1: Real = 0.1):\n"
        "        linear = nn.Linear(in_features, n_classes)\n"
        "        super().__init__(nn.Flatten(), nn.Dropout(dropout1), linear)\n"
    )
    model = ["--allow", "annotated.py", "model=custom", "model._target_=annotated.Net"]
    cli.run(*model, "data=fashion_sample", "data.train_size=100", "epochs=1", "hydra.run.dir=out")
    assert cli.results()["state"].tolist() == ["complete"]


def test_a_cells_function_is_sent_and_stays_as_it_was(tmp_path):
    train = run_cell(CELL)["train"]
    _, stand_in_file, *_ = function_arguments(train, tmp_path)

    stand_in = runpy.run_path(stand_in_file)["train"]
    assert parameters_of(stand_in).defaults == {"dropout": 0.25, "lr": 0.5}
    assert stand_in(dropout=0.5) == {"test_loss": 2.5}
    with pytest.raises(NameError, match="Real"):
        dict(train.__annotations__)


def test_the_fingerprint_ignores_blank_lines_and_being_sent(tmp_path):
    train = run_cell(CELL)["train"]
    digest = fingerprint_of(train).digest
    function_arguments(train, tmp_path)
    assert fingerprint_of(train).digest == digest

    moved = run_cell(CELL.replace("\n\n", "\n\n\n"), "<cell-2>")["train"]
    assert fingerprint_of(moved).digest == digest
    edited = run_cell(CELL.replace("floor: Real = 1", "floor: Real = 2"), "<cell-3>")["train"]
    assert fingerprint_of(edited).digest != digest
