"""What the fork server imports, and every worker therefore has from its start."""

import gc
import signal

from dropsweep.imports import importing

signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group; the controller decides
with importing():
    import dropsweep.engine.job
    import dropsweep.executors.workers
    import dropsweep.trainers.builtin
    import dropsweep.trainers.function
    import dropsweep.trainers.model_check
    import dropsweep.trainers.model_training  # noqa: F401
    from dropsweep.training.compilation import load_cached_kernels

    load_cached_kernels()
    gc.freeze()  # or each worker's first full collection would walk all this, and copy the pages that they share
