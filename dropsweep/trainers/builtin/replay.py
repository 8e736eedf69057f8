"""On a CUDA GPU, recording a training step once and replaying it, as launching its kernels takes most of its time."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn

from dropsweep.models import CNN, MLP, Dropout, ScratchMLP
from dropsweep.models.hooks import is_altered
from dropsweep.models.layers import HiddenLayer, Linear
from dropsweep.models.substitution import QuickDropout

Step = Callable[
    [Tensor, float | Tensor], Tensor
]  # from a batch's rows and a learning rate, to the model's outputs

# A replay runs no Python. Any other class might count its calls, or branch on a value or a random number.
_SAME_EVERY_STEP = {
    MLP, ScratchMLP, CNN, HiddenLayer, Linear, Dropout, QuickDropout,
    nn.Sequential, nn.ModuleList, nn.Identity, nn.Flatten, nn.Unflatten, nn.Linear, nn.Conv1d, nn.Conv2d,
    nn.ReLU, nn.LeakyReLU, nn.ELU, nn.GELU, nn.SiLU, nn.Tanh, nn.Sigmoid, nn.Dropout, nn.Dropout1d, nn.Dropout2d,
    nn.MaxPool1d, nn.MaxPool2d, nn.AvgPool1d, nn.AvgPool2d, nn.LayerNorm, nn.GroupNorm, nn.BatchNorm1d, nn.BatchNorm2d,
}  # fmt: skip


def can_replay(model: nn.Module) -> bool:
    """Batch normalisation without a momentum reads its count of batches back from the GPU."""
    return not is_altered(model) and all(
        type(module) in _SAME_EVERY_STEP and getattr(module, "momentum", 0) is not None
        for module in model.modules()
    )


@cache
def _recording_stream(device: torch.device) -> torch.cuda.Stream:
    """One for all trials, as cuBLAS keeps a workspace for each stream that it has met."""
    return torch.cuda.Stream(device)


class ReplayedStep:
    def __init__(self, step: Step, device: torch.device) -> None:
        self.step, self.lr = step, torch.zeros((), device=device)
        self.recordings: dict[
            int, tuple[torch.cuda.CUDAGraph, Tensor, Tensor]
        ] = {}  # by batch size

    def __call__(self, rows: Tensor, lr: float | Tensor) -> Tensor:
        self.lr.fill_(lr)
        if len(rows) not in self.recordings:
            return self._take_and_record(rows.clone())
        graph, recorded_rows, outputs = self.recordings[len(rows)]
        recorded_rows.copy_(rows)
        graph.replay()
        return outputs.clone()

    def _take_and_record(self, rows: Tensor) -> Tensor:
        """Recording runs nothing, and needs the libraries to have set themselves up in a real step."""
        stream, graph = _recording_stream(rows.device), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            outputs = self.step(rows, self.lr)
        with torch.cuda.graph(graph, stream=stream):  # this first waits for the step to end
            self.recordings[len(rows)] = graph, rows, self.step(rows, self.lr)
        return outputs
