"""Whole commands on a real CUDA GPU. With one, most other tests of the command run on it too."""

import shlex

import pytest
import torch
from support import METRICS, OWN_MODELS, QUICK, SMALL, TINY

from dropsweep.config.data_schema import DataConfig
from dropsweep.config.schema import Config
from dropsweep.data.sources import prepare
from dropsweep.trainers.builtin.capacity import trials_on_a_gpu

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

FUNCTION = """
import torch
DATA = torch.ones(3, device="cuda")

def train(dropout, device):
    return {"test_loss": (DATA + torch.ones(3, device=device)).mean()}
"""


@pytest.mark.parametrize(
    "model", [TINY, [*SMALL, "model=cnn"], [*SMALL, *OWN_MODELS, "model._target_=moody.Moody"]]
)
def test_a_row_replays_exactly(cli, model):
    done = cli.run(*QUICK, *model, "hydra.sweeper.n_trials=2", "hydra.sweeper.n_jobs=2")
    assert " on cuda (" in done.stdout
    row = cli.results("search").iloc[-1]
    _, *arguments = shlex.split(row["command"])
    cli.run(*arguments, "hydra.run.dir=again")
    assert cli.results(folder="again").iloc[0][METRICS].tolist() == row[METRICS].tolist()


@pytest.mark.parametrize(
    ("is_replayed", "width", "free", "expected"),
    [(True, 8, 2**40, 2), (False, 8, 2**40, 8), (False, 2**17, 2**40, 2), (False, 8, 2**29, 1)],
)
def test_many_workers_share_a_gpu_only_for_small_steps_that_fit(
    is_replayed, width, free, expected, monkeypatch
):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (free, 2**40))
    monkeypatch.setattr("dropsweep.trainers.builtin.capacity.can_replay", lambda model: is_replayed)
    data = DataConfig("fashion_sample", batch_size=256)
    config = Config(model={"_target_": "dropsweep.models.MLP", "hidden": [width]}, data=data)
    assert trials_on_a_gpu(config, prepare(data, None), torch.device("cuda", 0)) == expected


def test_a_function_gets_the_gpu(cli):
    (cli.folder / "on_gpu.py").write_text(FUNCTION)
    cli.run(
        "--allow",
        "on_gpu.py",
        "trainer=function",
        "trainer._target_=on_gpu.train",
        "hydra.run.dir=out",
    )
    assert cli.results()["test_loss"].tolist() == [2]
