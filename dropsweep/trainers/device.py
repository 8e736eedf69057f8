"""Choosing the device, and setting torch up for one repeatable trial a process."""

import os
from functools import cache

import torch

from dropsweep.errors import DropsweepError


@cache
def _trouble_with(index: int) -> str | None:
    """The driver may list a GPU that this build of torch cannot use: only running something on it tells."""
    try:
        torch.ones(1, device=torch.device("cuda", index)).add_(1).item()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().splitlines()[0]
    return None


def gpus_in_use(name: str) -> int:
    if select_device(name).type != "cuda":
        return 0
    return 1 if ":" in name else torch.cuda.device_count()


def select_device(name: str, slot: int = 0) -> torch.device:
    """Workers take turns over the GPUs by their `slot`, unless one is named. It becomes the current device."""
    if name == "mps":
        if not torch.backends.mps.is_available():
            raise DropsweepError(
                "device=mps, but PyTorch finds no Apple GPU. Use device=cpu or device=auto."
            )
        return torch.device("mps")
    gpus = 0 if name == "cpu" else torch.cuda.device_count()
    index = int(name.partition(":")[2] or slot % max(gpus, 1))
    if index >= gpus:
        trouble: str | None = f"finds only {gpus} CUDA GPU(s)" if gpus else "finds no CUDA GPU"
    else:
        trouble = (cause := _trouble_with(index)) and f"cannot use GPU {index}: {cause}"
    if not trouble:
        torch.cuda.set_device(index)  # else kernels and a model's own .cuda() would go to GPU 0
        return torch.device("cuda", index)
    if name in ("cpu", "auto"):
        return torch.device("cpu")
    raise DropsweepError(f"device={name}, but PyTorch {trouble}. Use device=cpu or device=auto.")


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"cuda ({torch.cuda.get_device_name(device)})"
    return (
        f"cpu ({torch.backends.cpu.get_cpu_capability()})" if device.type == "cpu" else device.type
    )


def configure_torch() -> None:
    # More threads would change the order of sums, and crawl when another process takes a core.
    torch.set_num_threads(1)
    # Adam's averages for dead units decay into denormal numbers, which many CPUs handle very slowly.
    torch.set_flush_denormal(True)
    # Once glibc has freed a block this large it keeps smaller ones, rather than fault them in at every step.
    torch.empty(31 * 2**20, dtype=torch.uint8)
    torch.backends.cudnn.deterministic = True
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
