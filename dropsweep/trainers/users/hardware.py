"""Finding out which device a user's own training gets, without touching a GPU in this process."""

import os
from dataclasses import dataclass
from functools import cache, partial

from dropsweep.config.schema import Config
from dropsweep.errors import DropsweepError
from dropsweep.system.child_call import Ask, in_child
from dropsweep.system.imports import importing
from dropsweep.trainers.interface import Request, gpu_lost


@dataclass(frozen=True)
class Hardware:
    description: str
    n_gpus: int  # how many the trials take turns over


def found_for(config: Config, on_device: bool) -> Hardware:
    """`on_device` says whether this process runs where the trials do."""
    if on_device:
        return probe(config.device)
    return Hardware(f"{config.device}, on the launcher's nodes", n_gpus=0)


def gpu_of_trial(config: Config, request: Request) -> int | None:
    """Under `device=auto`, a trial keeps to the kind of device that its run opened on."""
    if config.device == "auto" and request.opened_on.startswith("cpu"):
        return None
    gpu = gpu_for(config.device, request.slot)
    if gpu is None and request.opened_on.startswith("cuda"):
        raise gpu_lost(request.opened_on, "PyTorch can use no GPU.")
    return gpu


def showing_only(gpu: int | None) -> dict[str, str]:
    """The variable that hides every other GPU, as libraries may take all that they see."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if gpu is None:
        shown = ""
    elif visible:
        shown = visible.split(",")[gpu]
    else:
        shown = str(gpu)
    return {"CUDA_VISIBLE_DEVICES": shown}


def gpu_for(device: str, slot: int) -> int | None:
    """The index of a trial's GPU: the one that `device` names, or else its slot's turn."""
    n_gpus = probe(device).n_gpus
    if not n_gpus:
        return None
    _, _, named_index = device.partition(":")
    if named_index:
        return int(named_index)
    return slot % n_gpus


def lists_gpus() -> bool:
    """Whether the driver lists any GPU. Counting them touches none."""
    with importing():
        import torch

    return torch.cuda.device_count() > 0


@cache
def probe(device: str) -> Hardware:
    """Try the device. A GPU is tried in a new process, which then lets go of it."""
    if not _may_touch_gpu(device):
        return _try_device(device)
    try:
        return in_child(partial(_try_device, device), spawn=True)
    except ChildProcessError as error:
        raise DropsweepError(
            f"The process that tried device={device} {error}. Use device=cpu."
        ) from error


def _may_touch_gpu(device: str) -> bool:
    if device == "cpu":
        return False
    return device == "mps" or lists_gpus()


def _try_device(device: str, _ask: Ask | None = None) -> Hardware:
    from dropsweep.trainers import device as devices

    if device == "auto":
        devices.announce_fallback(slot=0)
    description = devices.describe_device(devices.select_device(device))
    return Hardware(description, n_gpus=devices.gpus_in_use(device))
