"""Running the real command, and making tables without training."""

import importlib
import logging
import os
import signal
import subprocess
import sys
import time
from contextlib import (
    chdir,
    contextmanager,
    nullcontext,
    redirect_stderr,
    redirect_stdout,
    suppress,
)
from io import StringIO
from pathlib import Path
from unittest import mock

import numpy as np
import optuna
import pandas as pd
import psutil
from joblib.externals.loky import get_reusable_executor

from dropsweep.cli.main import status_of
from dropsweep.config import usercode
from dropsweep.report import page
from dropsweep.report.figures.style import Plot
from dropsweep.storage.columns import RESULTS

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "dropsweep"]
COMMAND_WITHOUT_FIGURES = [
    sys.executable,
    "-c",
    "from dropsweep.cli.main import main\n"
    "from dropsweep.report import page\n"
    "page._plots = lambda *_: ()\n"
    "main()",
]
SMALL = [
    "data=fashion_sample",
    "data.train_size=400",
    "data.batch_size=50",
    "epochs=3",
    "optimizer.lr=0.2",
]
TINY = [*SMALL, "model.hidden=[24,24]"]
QUICK = ["-m", "confirm.seeds=0", "hydra.sweeper.n_jobs=1", "hydra.sweep.dir=out"]
SWEEP = [*QUICK, *TINY]
OWN_MODELS = ["--allow", str(ROOT / "tests" / "moody.py"), "model=custom"]
MOODY = [*QUICK, *SMALL, *OWN_MODELS, "model._target_=moody.Moody"]
# One split, and a feature for each column: as formats 1 to 3 stored a user's data.
PLAIN = {"folds": 0, "clip": None, "bins": 0}
METRICS = ["train_loss", "test_loss", "gap", "train_acc", "test_acc", "running_train_loss"]
# Later releases of pandas read every digit by default.
_EXACT_FLOATS = {"float_precision": "round_trip"} if pd.__version__.startswith("3.0.") else {}


def _checked(done, ok):
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode == 0) == ok, done.stdout + done.stderr
    return done


@contextmanager
def _as_a_new_command(environment, folder):
    """Afterwards, forget what a command leaves in its process: the user's files may change."""
    root = logging.getLogger()
    with (
        mock.patch.dict(os.environ, environment),
        mock.patch.object(sys, "argv", ["dropsweep"]),
        mock.patch.object(sys, "path", [*sys.path]),
        mock.patch.object(root, "handlers", []),
        mock.patch.object(root, "level", root.level),
        chdir(folder),
    ):
        try:
            yield
        finally:
            for entry in usercode.allowed():
                if Path(entry).is_absolute():
                    sys.modules.pop(Path(entry).stem, None)
            usercode._load.cache_clear()
            importlib.invalidate_caches()


def _drawing(figures, arguments):
    if figures is None:
        figures = "report" in arguments
    if figures:
        return nullcontext()
    if "-m" in arguments or "report" in arguments:
        return mock.patch.object(page, "_plots", lambda *_: ())
    # A single run's figure is still put together, but not turned into pixels.
    return mock.patch.object(Plot, "png", lambda plot, software: software.encode())


class Cli:
    def __init__(self, folder):
        self.folder = folder
        self.out = folder / "out"
        self.started = []

    def run(self, *arguments, ok=True, figures=None, **environment):
        """In this process, which saves its imports. Workers are real processes all the same.

        Figures take longer than trials, so only `report` draws them in full without `figures`.
        """
        stdout = StringIO()
        stderr = StringIO()
        with (
            _as_a_new_command(environment, self.folder),
            _drawing(figures, arguments),
            redirect_stdout(stdout),
            redirect_stderr(stderr),
        ):
            try:
                status = status_of(list(map(str, arguments)))
            except SystemExit as leaving:
                status = leaving.code or 0
        if "hydra/launcher=joblib" in arguments:
            # Its workers would serve the next command, in this one's environment.
            get_reusable_executor(reuse=True).shutdown(kill_workers=True)
        return _checked(
            subprocess.CompletedProcess(arguments, status, stdout.getvalue(), stderr.getvalue()), ok
        )

    def refusal(self, *arguments, **environment):
        return self.run(*arguments, ok=False, **environment).stderr

    def spawn(self, *arguments, ok=True, figures=True, **environment):
        """In a process of its own, for what only that can show."""
        command = COMMAND if figures else COMMAND_WITHOUT_FIGURES
        done = subprocess.run(
            [*command, *arguments],
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=300,
            env=os.environ | environment,
        )
        return _checked(done, ok)

    def start(self, *arguments, figures=True, **environment):
        """Like `spawn`, but without waiting for it to end."""
        command = COMMAND if figures else COMMAND_WITHOUT_FIGURES
        process = subprocess.Popen(
            [*command, *arguments],
            cwd=self.folder,
            env=os.environ | environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def kill_all(self):
        for process in self.started:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            process.stderr.close()

    def results(self, phase=None, folder="out"):
        table = pd.read_csv(self.folder / folder / "results.csv", **_EXACT_FLOATS)
        return table[table["phase"] == phase] if phase else table

    def lines(self):
        path = self.out / "results.csv"
        return path.read_text().splitlines() if path.exists() else []

    def wait_for_rows(self, count):
        wait_until(lambda: len(self.lines()) > count)

    def go_on(self):
        """Release the trials that wait for it in moody.py or waiting.py."""
        (self.folder / "go").touch()

    def study(self):
        return optuna.load_study(study_name=None, storage=f"sqlite:///{self.out / 'study.db'}")

    def assert_study_agrees(self, study=None):
        trials = [
            trial for trial in (study or self.study()).trials if "withdrawn" not in trial.user_attrs
        ]
        states = {"complete": "COMPLETE", "pruned": "PRUNED", "diverged": "FAIL", "failed": "FAIL"}
        rows = self.results("search")
        in_study = {
            (trial.params["model.dropout1"], trial.state.name, trial.value) for trial in trials
        }
        in_table = {
            (row.dropout1, states[row.state], row.gap if row.state == "complete" else None)
            for row in rows.itertuples()
        }
        assert in_study == in_table
        assert len(trials) == len(rows)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def group_members(process):
    """The live processes that a command started, whoever their parent is by now."""
    members = []
    for other in psutil.process_iter():
        with suppress(psutil.Error, ProcessLookupError):
            if os.getpgid(other.pid) == process.pid and other.status() != psutil.STATUS_ZOMBIE:
                members.append(other)
    return members


def row(phase, dropout1, dropout2, gap, acc, seed=0, state="complete", **others):
    measured = {
        "train_loss": 0.3,
        "test_loss": 0.3 + gap,
        "gap": gap,
        "train_acc": acc + 0.05,
        "test_acc": acc,
    }
    measured |= {"train_score": acc + 0.05, "test_score": acc}
    base = {
        "phase": phase,
        "state": state,
        "dropout1": dropout1,
        "dropout2": dropout2,
        "seed": seed,
        "epochs_run": 10,
    }
    base["objective.score"] = "accuracy"
    return base | (measured if state == "complete" else {}) | others


def references(gap=0.2, acc=0.88, **others):
    return [
        row("reference", 0.0, 0.0, gap + 0.001 * seed, acc, seed, **others) for seed in range(3)
    ]


def table(rows, sweep="made up"):
    frame = pd.DataFrame(
        [{"sweep": sweep, "trial": trial} | each for trial, each in enumerate(rows)]
    )
    return frame.assign(**{name: np.nan for name in RESULTS if name not in frame}).astype(RESULTS)
