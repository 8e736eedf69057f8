"""The `dropsweep` command: dispatch, and errors as messages."""

import argparse
import atexit
import gc
import io
import os
import signal
import sys
from importlib.metadata import version
from pathlib import Path

from dropsweep.errors import DropsweepError
from dropsweep.system import interrupts
from dropsweep.system.imports import collect_rarely, importing
from dropsweep.system.terminal import show


def _report(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(
        "dropsweep report", description="Rebuild the report from the tables."
    )
    parser.add_argument(
        "folders", nargs="+", metavar="DIR", help="a sweep's folder; several are compared"
    )
    parser.add_argument(
        "--tolerance", type=float, help="apply the winner rule with this tolerance, such as 0.02"
    )
    parser.add_argument(
        "--objective", help="and with this objective: gap, test_loss, accuracy or pareto"
    )
    parser.add_argument("-o", "--output", type=Path, help="the HTML file to write")
    options = parser.parse_intermixed_args(arguments)

    with importing():
        from dropsweep.report.conclusion import report

    report(options.folders, options.tolerance, options.objective, options.output)


def _run(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("dropsweep", add_help=False, allow_abbrev=False)
    parser.add_argument("--allow", action="append", default=[])
    parser.add_argument("--version", action="version", version=f"dropsweep {version('dropsweep')}")
    options, for_hydra = parser.parse_known_args(arguments)

    is_ours = not any(word.startswith(("hydra/sweeper=", "hydra/launcher=")) for word in for_hydra)
    if is_ours and {"-m", "--multirun"} & set(for_hydra):
        from dropsweep.executors.forkserver import start_server

        start_server()  # torch takes longest, so it loads while Hydra reads the command

    with importing():
        from dropsweep.cli.app import run_app
        from dropsweep.config.usercode import allowed

    run_app(for_hydra, options.allow)
    # As it leaves, Python spends half a second collecting the libraries. But that also flushes the user's open files.
    if not allowed():
        atexit.register(gc.freeze)


def _dispatch(arguments: list[str]) -> None:
    if arguments[:1] == ["report"]:
        _report(arguments[1:])
    elif arguments[:1] == ["predict"]:
        from dropsweep.cli.predict import predict

        predict(arguments[1:])
    elif arguments[:1] == ["-sc"] and arguments[-1].startswith("query="):
        from dropsweep.cli.completion import complete

        complete(arguments)
    else:
        _run(arguments)


def status_of(arguments: list[str]) -> int:
    """Run the command, and show any error that the user can mend as a message."""
    show_traceback = os.environ.get("HYDRA_FULL_ERROR") == "1"
    try:
        _dispatch(arguments)
    except (DropsweepError, OSError, KeyboardInterrupt) as error:
        if show_traceback:
            raise
        message, status = str(error), 1
        if isinstance(error, KeyboardInterrupt):
            message, status = "Interrupted.", 128 + (error.args[0] if error.args else signal.SIGINT)
        elif isinstance(error, BrokenPipeError):
            message = "Stopped, as the output was closed."
        elif isinstance(error, OSError) and error.strerror:
            place = f": {error.filename}" if error.filename else ""
            message = f"{error.strerror}{place}. Check the folder's permissions and free space."
        show(f"dropsweep: {message}", *getattr(error, "__notes__", []), file=sys.stderr)
        return status
    return 0


def main() -> None:
    # Read once, when SciPy loads. Its idle threads would spin on the workers' cores after each fit of the sampler.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    interrupts.listen()
    collect_rarely()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            errors="backslashreplace"
        )  # a column's name must not crash an ASCII terminal
    sys.exit(status_of(sys.argv[1:]))
