"""Where a process may be forked, and what it has to do first."""

import ctypes
import os
import sys
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

# macOS's own libraries, which torch and NumPy use, may crash in a forked process.
FORK_IS_SAFE = sys.platform == "linux"

_OMP_PAUSE_SOFT = 1  # from <omp.h>


def close_pools() -> None:
    """End the idle threads and processes that libraries keep. They start new ones when needed.

    A fork inherits a library's record of its pool but none of the threads that run it, so it would
    wait for ever the first time that it used the pool.
    """
    for library in _gnu_openmp_libraries(n_modules=len(sys.modules)):
        # Versions before GCC 9 have no way to do this.
        if hasattr(library, "omp_pause_resource_all"):
            library.omp_pause_resource_all(_OMP_PAUSE_SOFT)

    # joblib's public way to get its pool would start one if there were none.
    loky = sys.modules.get("joblib.externals.loky.reusable_executor")
    joblib_pool = getattr(loky, "_executor", None)
    if joblib_pool is not None:
        joblib_pool.shutdown()


@lru_cache(maxsize=1)
def _gnu_openmp_libraries(n_modules: int) -> list[ctypes.CDLL]:
    """Each copy that is loaded: torch and scikit-learn both bring one.

    Other makers' OpenMP libraries prepare for a fork by themselves. `n_modules` is only the key of
    the cache, so that we look again after an import.
    """
    paths = set()
    for mapping in Path("/proc/self/maps").read_text(errors="surrogateescape").splitlines():
        if "/libgomp" in mapping:
            paths.add(mapping[mapping.index("/") :])
    libraries = []
    for path in paths:
        with suppress(OSError):  # the file may be gone, or have only a similar name
            libraries.append(ctypes.CDLL(path, mode=os.RTLD_NOLOAD))
    return libraries
