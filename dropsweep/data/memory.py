"""How much memory this process may use, and the guard against data that would not fit."""

from contextlib import suppress
from pathlib import Path

import psutil

from dropsweep.errors import DropsweepError

OWN_CGROUPS = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")
FLOAT32_BYTES = 4
_GIB = 2**30


def memory_limit() -> int:
    """The machine's memory in bytes or, if it is less, the limit of a container or a job."""
    limits = [psutil.virtual_memory().total]
    for file in _limit_files():
        # Where no limit is set, the file is absent or says "max".
        with suppress(OSError, ValueError):
            limits.append(int(file.read_text()))
    return min(limits)


def _limit_files() -> list[Path]:
    """The files that may hold a limit for the process's control group, or for one above it."""
    if not OWN_CGROUPS.exists():
        return []
    files = []
    for line in OWN_CGROUPS.read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:  # Version 2 of cgroups has one tree for all controllers.
            name = "memory.max"
        elif "memory" in controllers.split(","):  # Version 1 has a tree for each.
            name = "memory.limit_in_bytes"
        else:
            continue
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            files.append(CGROUP_ROOT / controllers / folder / name)
    return files


def check_size(n_bytes: float, what: str, max_gib: float | None) -> None:
    """Refuse data of more than `max_gib`, which by default is half of the memory."""
    if not max_gib:
        max_gib = memory_limit() / _GIB / 2
    needed_gib = n_bytes / _GIB
    if needed_gib > max_gib:
        raise DropsweepError(
            f"{what} would take about {needed_gib:.3g} GiB of memory, and the limit is "
            f"{max_gib:.3g} GiB (by default half of what this machine or container has). "
            "Use less data, or raise data.max_gib."
        )
