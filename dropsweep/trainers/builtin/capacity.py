"""How many trials of a model to run at once."""

from dataclasses import replace

import torch
from torch import nn

from dropsweep.config.schema import Config
from dropsweep.data.memory import memory_limit
from dropsweep.data.prepared import PreparedData
from dropsweep.errors import DropsweepError
from dropsweep.trainers.builtin.batches import Splits, load_splits
from dropsweep.trainers.builtin.building import build_model, model_and_data
from dropsweep.trainers.builtin.loop import evaluate, forward_and_backward, scoring_batch_size
from dropsweep.trainers.builtin.replay import can_replay

GIB = 2**30
# A trial holds the weights, their gradients, Adam's two averages, the weights of the best epoch,
# and those that are being saved.
COPIES_OF_WEIGHTS = 6
# What a process takes of a GPU's memory before its first tensor, with room to spare.
PROCESS_BYTES = GIB

# Two workers keep a GPU busy, unless it waits for Python to launch the kernels of small steps.
WORKERS_A_GPU = 2
WORKERS_FOR_SMALL_STEPS = 8
SMALL_STEP_BYTES = GIB // 4


def trials_in_memory(config: Config, data: PreparedData, device: torch.device) -> int | None:
    """How many trials fit, going by their weights alone. Raises if not even one does.

    The weights take no memory here. Returns None for a model that cannot be built that way.
    """
    limit = memory_limit()
    if device.type == "cuda":
        limit = min(limit, torch.cuda.get_device_properties(device).total_memory)
    try:
        with torch.device("meta"):  # where tensors have shapes but no values
            model = build_model(config.model, data.shape, data.n_outputs, seed=0)
        needed = _bytes_in_a_trial(model, data)
    except Exception:
        return None
    if needed == 0:
        return None
    if needed > limit:
        raise DropsweepError(
            f"Training {config.target} would take about {needed / GIB:.3g} GiB of memory, and "
            f"there are {limit / GIB:.3g} GiB. Make the model smaller."
        )
    return int(limit // needed)


def trials_on_a_gpu(config: Config, data: PreparedData, device: torch.device) -> int:
    """How many trials should share a GPU, going by the memory that batches of full size take."""
    assert config.data.batch_size
    model, data = model_and_data(config.model, data, seed=0)
    splits = load_splits(data, device)
    torch.cuda.reset_peak_memory_stats(device)
    bytes_before = torch.cuda.memory_allocated(device)
    model.to(device)
    _score_and_train_once(model, splits, config.data.batch_size)
    step_bytes = torch.cuda.max_memory_allocated(device) - bytes_before

    weight_bytes = _bytes_in_a_trial(model, data)
    trial_bytes = PROCESS_BYTES + torch.cuda.max_memory_reserved(device) + weight_bytes
    free_bytes, _ = torch.cuda.mem_get_info(device)
    that_fit = 1 + free_bytes // trial_bytes  # this process has its share already
    if step_bytes < SMALL_STEP_BYTES and not can_replay(model):
        return min(that_fit, WORKERS_FOR_SMALL_STEPS)
    return min(that_fit, WORKERS_A_GPU)


def _score_and_train_once(model: nn.Module, splits: Splits, batch_size: int) -> None:
    """Run the largest batch that a trial scores, and then one that it trains on."""
    largest = max(splits.train, splits.test, splits.holdout, key=len)
    scored_rows, _ = next(largest.batches(scoring_batch_size(model, largest)))
    evaluate(model, replace(largest, rows=scored_rows))
    model.train()
    trained_rows, _ = next(splits.train.batches(batch_size))
    forward_and_backward(model, splits.train, trained_rows)


def _bytes_in_a_trial(model: nn.Module, data: PreparedData) -> int:
    """Of weights. The models of all the folds train side by side."""
    bytes_of_weights = sum(parameter.nbytes for parameter in model.parameters())
    return COPIES_OF_WEIGHTS * max(1, data.n_folds) * bytes_of_weights
