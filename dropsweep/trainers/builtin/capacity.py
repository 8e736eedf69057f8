"""How many trials of a model to run at once."""

from contextlib import suppress

import torch

from dropsweep.config.schema import Config
from dropsweep.data.memory import memory_limit
from dropsweep.data.prepared import PreparedData
from dropsweep.errors import DropsweepError
from dropsweep.trainers.builtin.batches import load_splits
from dropsweep.trainers.builtin.building import build_model, model_and_data
from dropsweep.trainers.builtin.loop import SCORING_BATCH
from dropsweep.trainers.builtin.losses import as_outputs, mean_loss
from dropsweep.trainers.builtin.replay import can_replay

COPIES_OF_WEIGHTS = (
    6  # the weights, their gradients, Adam's two averages, the best epoch's, and those being saved
)
# Two workers keep a GPU busy, unless it waits for Python to launch the kernels of small steps.
WORKERS_A_GPU, WORKERS_FOR_SMALL_STEPS, SMALL_STEP_BYTES = 2, 8, 2**28
PROCESS_BYTES = (
    2**30
)  # what a process takes of a GPU's memory before its first tensor, with room to spare


def trials_in_memory(config: Config, data: PreparedData, device: torch.device) -> int | None:
    """By the weights alone, before they take any memory. None for a model that cannot be built without its values."""
    size, limit = 0, memory_limit()
    if device.type == "cuda":
        limit = min(limit, torch.cuda.get_device_properties(device).total_memory)
    with suppress(Exception), torch.device("meta"):
        size = sum(
            each.nbytes
            for each in build_model(config.model, data.shape, data.n_outputs, 0).parameters()
        )
    if COPIES_OF_WEIGHTS * size > limit:
        raise DropsweepError(
            f"Training {config.target} would take about {COPIES_OF_WEIGHTS * size / 2**30:.3g} GiB of memory, and "
            f"there are {limit / 2**30:.3g} GiB. Make the model smaller."
        )
    return int(limit // (COPIES_OF_WEIGHTS * size)) if size else None


def trials_on_a_gpu(config: Config, data: PreparedData, device: torch.device) -> int:
    """By the memory that a batch of full size takes, in training and in scoring."""
    assert config.data.batch_size
    model, data = model_and_data(config.model, data, 0)
    split = load_splits(data, device).train
    torch.cuda.reset_peak_memory_stats(device)
    before = torch.cuda.memory_allocated(device)
    with torch.no_grad():
        model.to(device).eval()(split.inputs(split.rows[:SCORING_BATCH]))
    rows, targets = next(split.batches(config.data.batch_size))
    mean_loss(
        as_outputs(model.train()(split.inputs(rows)), split.is_regression), targets
    ).backward()
    is_small = torch.cuda.max_memory_allocated(device) - before < SMALL_STEP_BYTES
    weights = sum(each.nbytes for each in model.parameters())
    needed = PROCESS_BYTES + torch.cuda.max_memory_reserved(device) + COPIES_OF_WEIGHTS * weights
    others = torch.cuda.mem_get_info(device)[0] // needed
    return min(
        1 + others, WORKERS_FOR_SMALL_STEPS if is_small and not can_replay(model) else WORKERS_A_GPU
    )
