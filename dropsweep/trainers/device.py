"""Choosing the device, and setting torch up for one repeatable trial a process."""

import os
from functools import cache

import torch

from dropsweep.errors import DropsweepError
from dropsweep.system.terminal import show
from dropsweep.trainers.interface import gpu_lost

_ADVICE = "Use device=cpu or device=auto."
_LARGE_BLOCK_BYTES = 31 * 2**20


def select_device(name: str, slot: int = 0) -> torch.device:
    """The device for the config's `device`. If it is a CUDA GPU, it becomes the current one.

    Workers take turns over the GPUs by their `slot`, unless one is named.
    """
    if name == "cpu":
        return torch.device("cpu")
    if name == "mps":
        if not torch.backends.mps.is_available():
            raise DropsweepError(f"device=mps, but PyTorch finds no Apple GPU. {_ADVICE}")
        return torch.device("mps")
    index = _gpu_index(name, slot)
    trouble = _trouble_with(index)
    if not trouble:
        torch.cuda.set_device(index)  # else kernels and a model's own .cuda() would go to GPU 0
        return torch.device("cuda", index)
    if name == "auto":
        return torch.device("cpu")
    raise DropsweepError(f"device={name}, but {trouble}. {_ADVICE}")


def settle_auto_device(opened_on: str, slot: int) -> str:
    """What `device=auto` means for a trial: "cpu" or "cuda".

    `opened_on` describes the device that the run found when it opened. Every trial keeps to that
    kind, as a GPU draws other masks than a CPU does, and the run's rows must be comparable.
    """
    kind, _, _ = opened_on.partition(" ")
    if kind == "cpu":
        return "cpu"
    if kind == "cuda":
        trouble = _trouble_with(_gpu_index("auto", slot))
        if trouble:
            raise gpu_lost(opened_on, trouble)
        return "cuda"
    # The run opened on another machine, and left the choice to each node of a cluster.
    announce_fallback(slot)
    return select_device("auto", slot).type


@cache
def announce_fallback(slot: int) -> None:
    """If `device=auto` has to pass over a GPU that this machine lists, say why, and only once."""
    if torch.cuda.device_count() == 0:
        return
    trouble = _trouble_with(_gpu_index("auto", slot))
    if trouble:
        show(f"Training on the CPU, as {trouble}")


def gpus_in_use(name: str) -> int:
    """How many CUDA GPUs the workers share, for the config's `device`."""
    if select_device(name).type != "cuda":
        return 0
    if ":" in name:
        return 1
    return torch.cuda.device_count()


def describe_device(device: torch.device) -> str:
    """The device in words. The first word is its type, which `settle_auto_device` reads back."""
    if device.type == "cuda":
        return f"cuda ({torch.cuda.get_device_name(device)})"
    if device.type == "cpu":
        return f"cpu ({torch.backends.cpu.get_cpu_capability()})"
    return device.type


def configure_torch() -> None:
    # More threads would change the order of sums, and crawl when another process takes a core.
    torch.set_num_threads(1)
    # Adam's averages for dead units decay into denormal numbers, which many CPUs handle very
    # slowly.
    torch.set_flush_denormal(True)
    # Once glibc has freed a block this large it keeps smaller ones for reuse. Otherwise it would
    # return them to the system, and fault their pages in again at every step.
    torch.empty(_LARGE_BLOCK_BYTES, dtype=torch.uint8)
    torch.backends.cudnn.deterministic = True
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")


def _gpu_index(name: str, slot: int) -> int:
    _, _, named_index = name.partition(":")
    if named_index:
        return int(named_index)
    return slot % max(torch.cuda.device_count(), 1)


def _trouble_with(index: int) -> str | None:
    """Why this GPU cannot be used, as a clause for a message. None if it can."""
    n_gpus = torch.cuda.device_count()
    if n_gpus == 0:
        return "PyTorch finds no CUDA GPU"
    if index >= n_gpus:
        return f"PyTorch finds only {n_gpus} CUDA GPU(s)"
    cause = _try_gpu(index)
    if cause:
        return f"PyTorch cannot use GPU {index}: {cause}"
    return None


@cache
def _try_gpu(index: int) -> str | None:
    """The first line of the error that a tiny sum on this GPU raises, if it raises one.

    The driver may list a GPU that this build of torch cannot use, and only running something tells.
    """
    try:
        torch.ones(1, device=torch.device("cuda", index)).add_(1).item()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().splitlines()[0]
    return None
