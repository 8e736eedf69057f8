"""A CNN in the form that the kernels read. Its stem's outputs are the data of its chain."""

import math
from dataclasses import replace

import numpy as np
import torch

from dropsweep.kernels.blocks import PANEL
from dropsweep.kernels.convolution import GROUP, TILE, WINOGRAD_FROM
from dropsweep.kernels.maps import BLOCK, MAPS, NO_WINNER, SIDE, SLOTS
from dropsweep.kernels.stem import STEM, stem_backward, stem_forward
from dropsweep.kernels.unpooling import CHUNK
from dropsweep.kernels.winograd import TERMS
from dropsweep.models.chain import Link
from dropsweep.models.stem import Block, MapShape, Stem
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
from dropsweep.trainers.builtin.workspace import NO_UPDATES, Batches, ChainWorkspace, Updates

_NO_SLOTS = record(SLOTS, address=0, stride=0)


class CNNWorkspace:
    """The counterpart of `ChainWorkspace`, for a stem and the chain that follows it."""

    def __init__(
        self,
        stem: Stem,
        links: list[Link],
        split: Split,
        batch_size: int,
        optimizer: Optimizer | None,
    ) -> None:
        self._batch_size = batch_size
        self._optimizer = optimizer
        self._scratch = Scratch()
        n_features = links[0].fan_in
        self._features = torch.zeros(batch_size * n_features + PANEL, dtype=torch.float32)
        self._feature_slopes = self._scratch.empty(batch_size * n_features) if optimizer else 0
        self._stems = np.array([self._stem_record(stem, split)], STEM)
        self._blocks = self._block_records(stem.blocks)
        feature_split = replace(split, features=self._features)
        self._chain = ChainWorkspace(
            links,
            feature_split,
            batch_size,
            optimizer,
            may_round=True,
            input_slopes=self._feature_slopes,
        )
        self.noises = np.concatenate([self._stems["noise"], self._chain.noises])

    def run(self, batches: Batches, updates: Updates) -> tuple[float, int]:
        """Their summed loss, and their hits."""
        loss = 0.0
        hits = 0
        for number in range(len(batches.bounds) - 1):
            within = slice(*batches.bounds[number : number + 2])
            rows = batches.rows[within]
            features = Batches(
                rows=np.arange(len(rows), dtype=np.int64),
                targets=batches.targets[within],
                outputs=batches.outputs[within],
                bounds=np.array([0, len(rows)], np.int64),
            )
            if self._optimizer:
                batch_loss, batch_hits = self._train(rows, features, updates, number)
            else:
                stem_forward(self._stems, self._blocks, rows, 0)
                batch_loss, batch_hits = self._chain.run(features, NO_UPDATES)
            loss += batch_loss
            hits += batch_hits
        return loss, hits

    def _train(
        self, rows: np.ndarray, features: Batches, updates: Updates, number: int
    ) -> tuple[float, int]:
        stem_seed, *chain_seeds = updates.seeds[number]
        lr = updates.lrs[number]
        steps_taken = updates.steps_taken + number
        stem_forward(self._stems, self._blocks, rows, stem_seed)
        chain_updates = Updates(np.array([chain_seeds]), np.array([lr]), steps_taken)
        loss_and_hits = self._chain.run(features, chain_updates)
        stem_backward(self._stems, self._blocks, len(rows), lr, steps_taken + 1)
        return loss_and_hits

    def _stem_record(self, stem: Stem, split: Split) -> Record:
        n_values = self._batch_size * math.prod(split.shape)
        rate = stem.p if self._optimizer else 0.0
        return record(
            STEM,
            features=split.features.data_ptr(),
            has_pixels=split.features.dtype == torch.uint8,
            **noise_fields(rate, stem.noise),
            images=self._scratch.empty(n_values),
            draws=self._scratch.empty(n_values, torch.int16),
            rule=rule_record(self._optimizer),
        )

    def _block_records(self, blocks: list[Block]) -> np.ndarray:
        maps = [self._bordered_maps(block.inputs, is_data=block is blocks[0]) for block in blocks]
        maps.append(self._feature_maps(blocks[-1].outputs))
        records = np.empty(len(blocks), BLOCK)
        for depth, block in enumerate(blocks):
            n_filters, height, width = block.outputs
            channels = block.inputs.channels
            run = SIDE * channels
            padded_filters = n_filters * SIDE * (run + CHUNK)
            # The kernels work on whole tiles of windows, and on whole groups of channels.
            padded_windows = height * width + TILE
            padded_channels = channels + GROUP
            n_terms = padded_windows * TERMS * padded_channels
            records[depth] = record(
                BLOCK,
                inputs=maps[depth],
                outputs=maps[depth + 1],
                weight=parameter_record(block.weight, self._optimizer),
                bias=parameter_record(block.bias, self._optimizer),
                offsets=self._scratch.zeros(SIDE * run, torch.int32),
                panels=self._scratch.zeros((n_filters + GROUP) * TERMS * channels),
                biases=self._scratch.zeros(n_filters + GROUP),
                terms=self._scratch.zeros(n_terms if channels >= WINOGRAD_FROM else 0),
                term_sums=self._scratch.zeros(TILE * TERMS * GROUP),
                filters=self._scratch.zeros(padded_filters),
                gradient=self._scratch.zeros(padded_filters),
                bias_gradient=self._scratch.zeros(n_filters),
                corners=self._scratch.zeros(NO_WINNER + 1, torch.int32),
                slopes=self._scratch.zeros(height * width),
                places=self._scratch.zeros(height * width, torch.int32),
            )
        return records

    def _bordered_maps(self, shape: MapShape, is_data: bool) -> Record:
        line = (shape.width + 2 + shape.width % 2) * shape.channels
        size = (shape.height + 2 + shape.height % 2) * line
        needs_slopes = self._optimizer is not None and not is_data
        # The backward pass reads each image's values again. Scoring is done with them at once.
        values = self._slots(size, torch.float32) if self._optimizer else self._one_slot(size)
        return record(
            MAPS,
            **shape._asdict(),
            line=line,
            first=line + shape.channels,
            size=size,
            values=values,
            slopes=self._one_slot(size) if needs_slopes else _NO_SLOTS,
            winners=self._slots(size, torch.uint8) if needs_slopes else _NO_SLOTS,
        )

    def _feature_maps(self, shape: MapShape) -> Record:
        """They have no border, so that each image's are a row of the chain's inputs."""
        size = math.prod(shape)
        stride = size * torch.float32.itemsize
        return record(
            MAPS,
            **shape._asdict(),
            line=shape.width * shape.channels,
            first=0,
            size=size,
            values=record(SLOTS, address=self._features.data_ptr(), stride=stride),
            slopes=record(SLOTS, address=self._feature_slopes, stride=stride),
            winners=self._slots(size, torch.uint8) if self._optimizer else _NO_SLOTS,
        )

    def _slots(self, size: int, dtype: torch.dtype) -> Record:
        address = self._scratch.zeros(self._batch_size * size, dtype)
        return record(SLOTS, address=address, stride=size * dtype.itemsize)

    def _one_slot(self, size: int) -> Record:
        return record(SLOTS, address=self._scratch.zeros(size), stride=0)
