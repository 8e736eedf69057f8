"""A chain of layers in the form that the compiled network reads: records of sizes and addresses."""

from typing import NamedTuple

import numpy as np
import torch

from dropsweep.kernels.cpu import HAS_AVX2
from dropsweep.kernels.network import JOB, LAYER, run_batches
from dropsweep.kernels.operands import WORKSPACE
from dropsweep.models.chain import Link
from dropsweep.trainers.builtin.batches import Split
from dropsweep.trainers.builtin.optimizer import Optimizer
from dropsweep.trainers.builtin.records import (
    Record,
    Scratch,
    noise_fields,
    parameter_record,
    record,
    rule_record,
)


class Batches(NamedTuple):
    """Batch i is `rows[bounds[i] : bounds[i + 1]]`. The other arrays line up with `rows`."""

    rows: np.ndarray
    targets: np.ndarray
    outputs: np.ndarray  # filled by scoring, and empty in training
    bounds: np.ndarray


class Updates(NamedTuple):
    """What the kernel needs in order to train on some batches."""

    seeds: np.ndarray  # for each batch, and each of a workspace's `noises`
    lrs: np.ndarray  # for each batch
    steps_taken: int  # before the first of them


NO_UPDATES = Updates(seeds=np.empty((0, 0), np.int64), lrs=np.empty(0), steps_taken=0)


class ChainWorkspace:
    """The records that `run_batches` takes, and the scratch memory that they point to.

    They also point to the model's own parameters and to the optimizer's averages. Scoring needs no
    optimizer. Unless it `may_round` to 16 bits, every product is in float32. If `input_slopes` is
    an address, the gradient of a batch's inputs goes there.
    """

    def __init__(
        self,
        links: list[Link],
        split: Split,
        batch_size: int,
        optimizer: Optimizer | None,
        may_round: bool,
        input_slopes: int = 0,
    ) -> None:
        self._links = links
        self._batch_size = batch_size
        self._optimizer = optimizer
        self._may_round = may_round
        self._scratch = Scratch()
        # The most values that any layer takes or gives for a batch.
        self._most_values = batch_size * max(max(link.weight.shape) for link in links)
        self._layers = self._layer_records()
        self._jobs = np.array([self._job_record(split, input_slopes)], JOB)
        self.noises = self._layers["noise"]  # the kind at each site, in order

    def run(self, batches: Batches, updates: Updates) -> tuple[float, int]:
        """Their summed loss, and their hits."""
        return run_batches(
            jobs=self._jobs,
            layers=self._layers,
            rows=batches.rows,
            targets=batches.targets,
            bounds=batches.bounds,
            seeds=updates.seeds,
            lrs=updates.lrs,
            steps_taken=updates.steps_taken,
            outputs=batches.outputs,
        )

    def _layer_records(self) -> np.ndarray:
        # A layer needs only its own slopes and the next layer's, so two buffers take turns.
        slopes = [self._scratch.empty(self._most_values) for _ in range(2)]
        # After an odd number of pixels, one more byte is read. It must be the same in a replay.
        inputs = self._scratch.zeros(self._batch_size * self._links[0].fan_in)
        records = np.empty(len(self._links), LAYER)
        for depth, link in enumerate(self._links):
            outputs = self._scratch.empty(self._batch_size * link.fan_out)
            records[depth] = record(
                LAYER,
                fan_in=link.fan_in,
                fan_out=link.fan_out,
                relu=link.relu,
                **noise_fields(link.p, link.noise),
                weight=parameter_record(link.weight, self._optimizer),
                bias=parameter_record(link.bias, self._optimizer),
                inputs=inputs,
                outputs=outputs,
                slopes=slopes[depth % 2],
            )
            inputs = outputs
        return records

    def _job_record(self, split: Split, input_slopes: int) -> Record:
        most_weights = max(link.weight.numel() for link in self._links)
        return record(
            JOB,
            features=split.features.data_ptr(),
            has_pixels=split.features.dtype == torch.uint8,
            is_regression=split.is_regression,
            may_round=self._may_round and HAS_AVX2,
            input_slopes=input_slopes,
            draws=self._scratch.empty(self._most_values, torch.int16),
            gradient=self._scratch.empty(2 * most_weights),  # room for it and for its transpose
            workspace=self._scratch.empty(WORKSPACE),
            rule=rule_record(self._optimizer),
        )
