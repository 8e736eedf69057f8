"""Choosing the device, and setting torch up for one repeatable trial a process."""

import os

import torch

from dropsweep.errors import DropsweepError


def select_device(name: str, slot: int = 0) -> torch.device:
    """Workers take turns over the GPUs by their `slot`, unless one is named."""
    gpus = 0 if name == "cpu" else torch.cuda.device_count()
    if name == "cpu" or (name == "auto" and not gpus):
        return torch.device("cpu")
    if name == "mps":
        if not torch.backends.mps.is_available():
            raise DropsweepError("device=mps, but PyTorch finds no Apple GPU. Use device=cpu or device=auto.")
        return torch.device("mps")
    index = int(name.partition(":")[2] or slot % max(gpus, 1))
    if index >= gpus:
        found = f"only {gpus} CUDA GPU(s)" if gpus else "no CUDA GPU"
        raise DropsweepError(f"device={name}, but PyTorch finds {found}. Use device=cpu or device=auto.")
    return torch.device("cuda", index)


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"cuda ({torch.cuda.get_device_name(device)})"
    return f"cpu ({torch.backends.cpu.get_cpu_capability()})" if device.type == "cpu" else device.type


def configure_torch() -> None:
    # More threads would change the order of sums, and crawl when another process takes a core.
    torch.set_num_threads(1)
    # Adam's averages for dead units decay into denormal numbers, which many CPUs handle very slowly.
    torch.set_flush_denormal(True)
    # Once glibc has freed a block this large it keeps smaller ones, rather than fault them in at every step.
    torch.empty(31 * 2**20, dtype=torch.uint8)
    torch.backends.cudnn.deterministic = True
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
