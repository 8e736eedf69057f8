"""What the fork server imports, and every worker therefore has from its start."""

import gc
import signal

from dropsweep.system.imports import importing

# Ctrl-C reaches every process of the command, but only the controller is to act on it.
signal.signal(signal.SIGINT, signal.SIG_IGN)

with importing():
    from dropsweep.trainers.builtin.compilation import load_cached_kernels

    load_cached_kernels()
    # Otherwise each worker's first full collection would walk all these objects, and so copy the
    # pages of memory that the workers share.
    gc.freeze()
