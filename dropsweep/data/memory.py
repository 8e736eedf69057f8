"""How much memory this process may use, and the guard against data that would not fit."""

from contextlib import suppress
from pathlib import Path

import psutil

from dropsweep.errors import DropsweepError

OWN_CGROUPS = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")


def memory_limit() -> int:
    """In bytes: the machine's memory or, if that is less, the limit of a container or a cluster's job."""
    limits = [psutil.virtual_memory().total]
    for file in _limit_files():
        with suppress(OSError, ValueError):  # absent, or "max"
            limits.append(int(file.read_text()))
    return min(limits)


def _limit_files() -> list[Path]:
    """Those of the process's control group and of every group above it, in versions 2 and 1 of cgroups."""
    files = []
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []:
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            group, name = (
                Path(path.lstrip("/")),
                "memory.limit_in_bytes" if controllers else "memory.max",
            )
            files += [
                CGROUP_ROOT / controllers / folder / name for folder in (group, *group.parents)
            ]
    return files


def check_size(n_bytes: float, what: str, max_gib: float | None) -> None:
    limit = max_gib or memory_limit() / 2**31
    if n_bytes / 2**30 > limit:
        raise DropsweepError(
            f"{what} would take about {n_bytes / 2**30:.3g} GiB of memory, and the limit is {limit:.3g} GiB "
            "(by default half of what this machine or container has). Use less data, or raise data.max_gib."
        )
