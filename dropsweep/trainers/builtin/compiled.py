"""Training and scoring a chain of layers on the compiled network.

No Python and no autograd runs within a step.
"""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from dropsweep.kernels.network import run_batches
from dropsweep.kernels.product import BAND
from dropsweep.models.chain import Link, as_chain
from dropsweep.models.dropout import SEED_LIMIT
from dropsweep.trainers.builtin.batches import Split
from dropsweep.trainers.builtin.losses import Means, ScoredOutputs, as_outputs
from dropsweep.trainers.builtin.optimizer import Optimizer
from dropsweep.trainers.builtin.workspace import ChainWorkspace

# Python sees Ctrl-C only between calls. This many weights times examples take well under a second.
WORK_A_CALL = 2 * 10**9
# An update takes about as long as 32 examples, and even the smallest layer as long as 2,000
# weights.
_EXAMPLES_AN_UPDATE = 32
_WEIGHTS_A_LAYER = 2000


class _Updates(NamedTuple):
    """What the kernel needs in order to train on some batches."""

    seeds: np.ndarray  # of the noise, for each batch and layer
    lrs: np.ndarray  # for each batch
    steps_taken: int  # before the first of them


_NO_UPDATES = _Updates(seeds=np.empty((0, 0), np.int64), lrs=np.empty(0), steps_taken=0)
_NO_OUTPUTS = np.empty((0, 0), np.float32)


class CompiledChain:
    """A model and a split, run by the kernel on the memory of the model's own parameters.

    It keeps its scratch memory from one call to the next.
    """

    def __init__(self, links: list[Link], split: Split) -> None:
        self.links = links
        self.split = split
        self._workspace: ChainWorkspace | None = None

    @classmethod
    def of(cls, model: nn.Module, split: Split) -> Self | None:
        """None unless the kernel suits both the model and the data. It checks no bounds itself."""
        features = split.features
        if not features.is_cpu or not features.is_contiguous():
            return None
        if features.dtype not in (torch.uint8, torch.float32):
            return None
        links = as_chain(model, split.shape)
        if links is None:
            return None
        if features.shape[1:] != (links[0].fan_in,):
            return None
        if not _suits_the_targets(links[-1].fan_out, split):
            return None
        return cls(links, split)

    def train(self, optimizer: Optimizer, batch_size: int, shuffler: torch.Generator) -> Means:
        """One epoch, with the batches and the masks that autograd would get."""
        order = self.split.order(shuffler)
        means = self._run(order, batch_size, optimizer, outputs=_NO_OUTPUTS)
        # Torch has not seen the kernel write to the parameters.
        torch.autograd.graph.increment_version(optimizer.parameters)
        return means

    def score(self) -> ScoredOutputs:
        n_outputs = self.links[-1].fan_out
        raw = torch.empty(len(self.split), n_outputs, dtype=torch.float32)
        means = self._run(self.split.rows, batch_size=BAND, optimizer=None, outputs=raw.numpy())
        return ScoredOutputs(means, as_outputs(raw, self.split.is_regression))

    def _run(
        self, order: Tensor, batch_size: int, optimizer: Optimizer | None, outputs: np.ndarray
    ) -> Means:
        """Go through the rows in `order`. Train if there is an optimizer, else fill `outputs`."""
        sizes = self.split.batch_sizes(batch_size)
        workspace = self._workspace_for(max(sizes), optimizer)
        rows = order.contiguous().numpy()
        targets = self.split.labels.numpy()[rows].astype(np.float32)
        all_bounds = np.cumsum([0, *sizes], dtype=np.int64)
        batches_a_call = self._batches_a_call(sizes[0])
        loss = 0.0
        hits = 0
        for start in range(0, len(sizes), batches_a_call):
            bounds = all_bounds[start : start + batches_a_call + 1]
            updates = _NO_UPDATES
            if optimizer:
                updates = _next_updates(optimizer, workspace.layers, n_batches=len(bounds) - 1)
            call_loss, call_hits = run_batches(
                jobs=workspace.jobs,
                layers=workspace.layers,
                rows=rows,
                targets=targets,
                bounds=bounds,
                seeds=updates.seeds,
                lrs=updates.lrs,
                steps_taken=updates.steps_taken,
                outputs=outputs,
            )
            loss += call_loss
            hits += call_hits
        return Means.of_sums(loss, hits, len(rows), self.split.is_regression)

    def _workspace_for(self, batch_size: int, optimizer: Optimizer | None) -> ChainWorkspace:
        if self._workspace is None or not self._workspace.serves(batch_size, optimizer):
            self._workspace = ChainWorkspace(self.links, self.split, batch_size, optimizer)
        return self._workspace

    def _batches_a_call(self, batch_size: int) -> int:
        weights = sum(link.weight.numel() + _WEIGHTS_A_LAYER for link in self.links)
        work_a_batch = weights * (batch_size + _EXAMPLES_AN_UPDATE)
        return 1 + WORK_A_CALL // work_a_batch


def _suits_the_targets(n_outputs: int, split: Split) -> bool:
    if split.is_regression:
        return n_outputs == 1
    n_classes = max(n_outputs, 2)  # a lone logit serves two
    return split.highest_label < n_classes


def _next_updates(optimizer: Optimizer, layers: np.ndarray, n_batches: int) -> _Updates:
    # Under autograd only the layers with noise draw a seed, and the masks here must be the same.
    noisy_layers = np.flatnonzero(layers["noise"])
    drawn = torch.randint(SEED_LIMIT, (n_batches, len(noisy_layers)))
    seeds = np.zeros((n_batches, len(layers)), np.int64)
    seeds[:, noisy_layers] = drawn.numpy()
    steps_taken = optimizer.steps
    lrs = np.array(optimizer.take_steps(n_batches), np.float64)
    return _Updates(seeds, lrs, steps_taken)
