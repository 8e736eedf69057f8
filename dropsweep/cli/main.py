"""The `dropsweep` command: choosing what to run, and showing errors as messages.

Each command imports what it needs only once it is chosen, so that it starts quickly.
"""

import argparse
import atexit
import gc
import io
import os
import signal
import sys
from importlib.metadata import version

from dropsweep.cli.flags import asks_for_sweep, chooses_sweeper_or_launcher
from dropsweep.config.command import split_at_command
from dropsweep.errors import DropsweepError
from dropsweep.system import interrupts
from dropsweep.system.files import users_path
from dropsweep.system.imports import collect_rarely, importing
from dropsweep.system.terminal import show

# By the shell's convention, a command that a signal ends exits with this plus the signal's number.
_SIGNAL_STATUS_BASE = 128


def main() -> None:
    # OpenBLAS reads this once, when SciPy loads. Its idle threads would otherwise spin on the
    # workers' cores after each fit of the sampler.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    interrupts.listen()
    collect_rarely()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The name of a column must not crash an ASCII terminal.
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(status_of(sys.argv[1:]))


def status_of(arguments: list[str]) -> int:
    """Run the command and return its exit status. An error that the user can mend is a message."""
    # This is read first, because `run_app` sets the variable for its own ends.
    wants_traceback = os.environ.get("HYDRA_FULL_ERROR") == "1"
    try:
        _dispatch(arguments)
    except (DropsweepError, OSError, KeyboardInterrupt) as error:
        if wants_traceback:
            raise
        notes = getattr(error, "__notes__", [])
        show(f"dropsweep: {_message_for(error)}", *notes, file=sys.stderr)
        return _status_for(error)
    return 0


def _message_for(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    if isinstance(error, BrokenPipeError):
        return "Stopped, as the output was closed."
    if isinstance(error, OSError) and error.strerror:
        place = f": {error.filename}" if error.filename else ""
        return f"{error.strerror}{place}. Check the folder's permissions and free space."
    return str(error)


def _status_for(error: BaseException) -> int:
    if not isinstance(error, KeyboardInterrupt):
        return 1
    # Our own handler says which signal came. Python's handler for Ctrl-C does not.
    signal_number = error.args[0] if error.args else signal.SIGINT
    return _SIGNAL_STATUS_BASE + signal_number


def _dispatch(arguments: list[str]) -> None:
    match arguments:
        case ["report", *rest]:
            _report(rest)
        case ["status", *rest]:
            _status(rest)
        case ["predict", *rest]:
            from dropsweep.cli.predict import predict

            predict(rest)
        case ["-sc", *_, last] if last.startswith("query="):
            from dropsweep.cli.completion import complete

            complete(arguments)
        case _:
            _run(arguments)


def _report(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(
        "dropsweep report", description="Rebuild the report from the tables."
    )
    parser.add_argument(
        "folders",
        nargs="+",
        type=users_path,
        metavar="DIR",
        help="a sweep's folder; several are compared",
    )
    parser.add_argument(
        "--tolerance", type=float, help="apply the winner rule with this tolerance, such as 0.02"
    )
    parser.add_argument(
        "--objective", help="and with this objective: gap, test_loss, accuracy or pareto"
    )
    parser.add_argument("-o", "--output", type=users_path, help="the HTML file to write")
    options = parser.parse_intermixed_args(arguments)

    with importing():
        from dropsweep.report.conclusion import report

    report(
        options.folders,
        tolerance=options.tolerance,
        objective=options.objective,
        output=options.output,
    )


def _status(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(
        "dropsweep status",
        description="Say whether a sweep is running, stopped or finished, and how far it has come.",
    )
    parser.add_argument(
        "folder", type=users_path, metavar="DIR", help="the folder of a sweep or of a single run"
    )
    options = parser.parse_args(arguments)

    with importing():
        from dropsweep.report.status import status_lines

    show(*status_lines(options.folder.absolute()))


def _run(arguments: list[str]) -> None:
    """Take out our own flags, and leave the rest of the command to Hydra."""
    parser = argparse.ArgumentParser("dropsweep", add_help=False, allow_abbrev=False)
    parser.add_argument("--allow", action="append", default=[])
    parser.add_argument("--version", action="version", version=f"dropsweep {version('dropsweep')}")
    ours, users_command = split_at_command(arguments)
    options, for_hydra = parser.parse_known_args(ours)

    if asks_for_sweep(for_hydra) and not chooses_sweeper_or_launcher(for_hydra):
        from dropsweep.executors.forkserver import start_server

        # Our own workers will need torch, which takes longest. It loads while Hydra is at work.
        start_server()

    with importing():
        from dropsweep.cli.app import run_app
        from dropsweep.config.usercode import allowed

    run_app([*for_hydra, *users_command], options.allow)

    # As it exits, Python spends half a second collecting the libraries' objects. That also flushes
    # any file that a user's code left open, so we skip it only if no such code has run.
    if not allowed():
        atexit.register(gc.freeze)
