"""What the fork server imports, and every worker therefore has from its start."""

import atexit
import os
import signal

from dropsweep.imports import importing

signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group; the controller decides
with importing():
    import dropsweep.engine.job
    import dropsweep.executors.workers
    import dropsweep.trainers.builtin
    import dropsweep.trainers.model_check
    import dropsweep.trainers.model_training  # noqa: F401

# The server has run nobody's code and written nothing. Taking torch apart would keep the command's output open.
atexit.register(os._exit, 0)
