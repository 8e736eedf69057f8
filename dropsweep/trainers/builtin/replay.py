"""On a CUDA GPU, recording a training step once and replaying it.

Launching a step's kernels one by one from Python would take most of its time.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn

from dropsweep.models import CNN, MLP, Dropout, ScratchMLP
from dropsweep.models.hooks import is_altered
from dropsweep.models.layers import HiddenLayer, Linear
from dropsweep.models.substitution import QuickDropout

# It trains on a batch's rows at a learning rate, and returns the model's outputs.
Step = Callable[[Tensor, float | Tensor], Tensor]

# A replay runs no Python. Any other class might count its calls, or branch on a value or a random
# number.
_SAME_EVERY_STEP = {
    MLP,
    ScratchMLP,
    CNN,
    HiddenLayer,
    Linear,
    Dropout,
    QuickDropout,
    nn.Sequential,
    nn.ModuleList,
    nn.Identity,
    nn.Flatten,
    nn.Unflatten,
    nn.Linear,
    nn.Conv1d,
    nn.Conv2d,
    nn.ReLU,
    nn.LeakyReLU,
    nn.ELU,
    nn.GELU,
    nn.SiLU,
    nn.Tanh,
    nn.Sigmoid,
    nn.Dropout,
    nn.Dropout1d,
    nn.Dropout2d,
    nn.MaxPool1d,
    nn.MaxPool2d,
    nn.AvgPool1d,
    nn.AvgPool2d,
    nn.LayerNorm,
    nn.GroupNorm,
    nn.BatchNorm1d,
    nn.BatchNorm2d,
}


def can_replay(model: nn.Module) -> bool:
    if is_altered(model):
        return False
    for module in model.modules():
        if type(module) not in _SAME_EVERY_STEP:
            return False
        # Batch normalisation without a momentum reads its count of batches back from the GPU.
        if hasattr(module, "momentum") and module.momentum is None:
            return False
    return True


@cache
def _recording_stream(device: torch.device) -> torch.cuda.Stream:
    """One for all trials, as cuBLAS keeps a workspace for each stream that it has met."""
    return torch.cuda.Stream(device)


class _Recording(NamedTuple):
    """A step's graph, with the tensors that every replay reads from and writes to."""

    graph: torch.cuda.CUDAGraph
    rows: Tensor
    outputs: Tensor


class ReplayedStep:
    """A `Step` that is recorded on the first batch of each size, and replayed on later ones."""

    def __init__(self, step: Step, device: torch.device) -> None:
        self.step = step
        self.lr = torch.zeros((), device=device)
        self.recordings: dict[int, _Recording] = {}  # by batch size

    def __call__(self, rows: Tensor, lr: float | Tensor) -> Tensor:
        self.lr.fill_(lr)
        recording = self.recordings.get(len(rows))
        if recording is None:
            return self._take_and_record(rows.clone())
        recording.rows.copy_(rows)
        recording.graph.replay()
        return recording.outputs.clone()

    def _take_and_record(self, rows: Tensor) -> Tensor:
        """Take a real step first: recording runs nothing, and needs the libraries to be set up."""
        stream = _recording_stream(rows.device)
        graph = torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            outputs = self.step(rows, self.lr)
        with torch.cuda.graph(graph, stream=stream):  # this first waits for the step to end
            recorded_outputs = self.step(rows, self.lr)
        self.recordings[len(rows)] = _Recording(graph, rows, recorded_outputs)
        return outputs
