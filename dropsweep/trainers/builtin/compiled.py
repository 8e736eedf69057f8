"""Training and scoring on the kernels, with no autograd: a chain of layers, or the built-in CNN."""

import math
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from dropsweep.kernels.operands import BAND
from dropsweep.models.chain import Link, as_chain
from dropsweep.models.dropout import SEED_LIMIT
from dropsweep.models.mlp import MLP
from dropsweep.models.stem import Stem, as_stem_and_chain
from dropsweep.trainers.builtin.batches import Split
from dropsweep.trainers.builtin.cnn_workspace import CNNWorkspace
from dropsweep.trainers.builtin.losses import Means, ScoredOutputs, as_outputs
from dropsweep.trainers.builtin.optimizer import Optimizer
from dropsweep.trainers.builtin.workspace import NO_UPDATES, Batches, ChainWorkspace, Updates

# Python sees Ctrl-C only between calls. This many weights times examples take well under a second.
WORK_A_CALL = 2 * 10**9
# An update takes about as long as 32 examples, and even the smallest layer as long as 2,000
# weights.
_EXAMPLES_AN_UPDATE = 32
_WEIGHTS_A_LAYER = 2000

_IMAGES_SCORED_AT_ONCE = 128  # more would take more memory, and no less time
_NO_OUTPUTS = np.empty((0, 0), np.float32)


class CompiledChain:
    """A model and a split, run by the kernel on the memory of the model's own parameters.

    It keeps its scratch memory from one call to the next.
    """

    def __init__(self, stem: Stem | None, links: list[Link], split: Split, may_round: bool) -> None:
        self.stem = stem
        self.links = links
        self.split = split
        self.may_round = may_round
        self._workspaces: dict[tuple[int, Optimizer | None], ChainWorkspace | CNNWorkspace] = {}

    @classmethod
    def of(cls, model: nn.Module, split: Split) -> Self | None:
        """None unless the kernel suits both the model and the data. It checks no bounds itself."""
        features = split.features
        if not features.is_cpu or not features.is_contiguous():
            return None
        if features.dtype not in (torch.uint8, torch.float32):
            return None
        if features.shape[1:] != (math.prod(split.shape),):
            return None
        stem, links = as_stem_and_chain(model, split.shape) or (None, as_chain(model, split.shape))
        if links is None:
            return None
        if not _suits_the_targets(links[-1].fan_out, split):
            return None
        # A user's own model computes in the precision that they wrote.
        return cls(stem, links, split, may_round=type(model) is MLP)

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
        batch_size = _IMAGES_SCORED_AT_ONCE if self.stem else BAND
        means = self._run(self.split.rows, batch_size, optimizer=None, outputs=raw.numpy())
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
            updates = NO_UPDATES
            if optimizer:
                updates = _next_updates(optimizer, workspace.noises, n_batches=len(bounds) - 1)
            call_loss, call_hits = workspace.run(Batches(rows, targets, outputs, bounds), updates)
            loss += call_loss
            hits += call_hits
        return Means.of_sums(loss, hits, len(rows), self.split.is_regression)

    def _workspace_for(
        self, batch_size: int, optimizer: Optimizer | None
    ) -> ChainWorkspace | CNNWorkspace:
        key = (batch_size, optimizer)
        if key not in self._workspaces:
            if self.stem:
                self._workspaces[key] = CNNWorkspace(self.stem, self.links, self.split, *key)
            else:
                self._workspaces[key] = ChainWorkspace(self.links, self.split, *key, self.may_round)
        return self._workspaces[key]

    def _batches_a_call(self, batch_size: int) -> int:
        weights = sum(link.weight.numel() + _WEIGHTS_A_LAYER for link in self.links)
        work_a_batch = weights * (batch_size + _EXAMPLES_AN_UPDATE)
        return 1 + WORK_A_CALL // work_a_batch


def _suits_the_targets(n_outputs: int, split: Split) -> bool:
    if split.is_regression:
        return n_outputs == 1
    n_classes = max(n_outputs, 2)  # a lone logit serves two
    return split.highest_label < n_classes


def _next_updates(optimizer: Optimizer, noises: np.ndarray, n_batches: int) -> Updates:
    # Under autograd only the layers with noise draw a seed, and the masks here must be the same.
    noisy_layers = np.flatnonzero(noises)
    drawn = torch.randint(SEED_LIMIT, (n_batches, len(noisy_layers)))
    seeds = np.zeros((n_batches, len(noises)), np.int64)
    seeds[:, noisy_layers] = drawn.numpy()
    steps_taken = optimizer.steps
    lrs = np.array(optimizer.take_steps(n_batches), np.float64)
    return Updates(seeds, lrs, steps_taken)
