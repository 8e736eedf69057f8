"""What the fork server imports, and every worker therefore has from its start."""

import gc
import signal

from dropsweep.system.imports import importing

signal.signal(
    signal.SIGINT, signal.SIG_IGN
)  # Ctrl-C reaches the whole group; the controller decides
with importing():
    from dropsweep.trainers.builtin.compilation import load_cached_kernels

    load_cached_kernels()
    gc.freeze()  # or each worker's first full collection would walk all this, and copy the pages that they share
