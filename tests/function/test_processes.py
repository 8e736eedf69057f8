"""The process of a trial: how it starts, how it ends, and that it leaves nothing behind."""

import atexit
import ctypes
import multiprocessing
import os
import signal
import subprocess
import time
from contextlib import suppress
from functools import partial

import joblib
import psutil
import pytest
from joblib.externals.loky import get_reusable_executor
from support import wait_until

from dropsweep.system import sessions
from dropsweep.system.child_call import in_child
from dropsweep.system.forking import close_pools
from dropsweep.system.processes import exit_with, kill_tree


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def start_sleeper(is_orphan, has_own_session):
    if not is_orphan:
        return subprocess.Popen(["sleep", "600"], start_new_session=has_own_session).pid
    script = "sleep 600 >/dev/null & echo $!"
    return int(subprocess.check_output(script, shell=True, start_new_session=has_own_session))


def litter(ending, ask):
    """Start a process of each kind, and tell the parent of them and of this one."""
    pids = [os.getpid()]
    for is_orphan in (False, True):
        for has_own_session in (False, True):
            pids.append(start_sleeper(is_orphan, has_own_session))
    ask(pids)
    if ending == "is killed":
        os.kill(os.getpid(), signal.SIGKILL)
    if ending == "hangs":
        # Like much compiled code, this lets no other thread of the process run.
        ctypes.PyDLL(None).sleep(600)


@pytest.fixture
def started():
    """The processes that a test has heard of. None survives a test that fails."""
    processes = []
    yield processes
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


@pytest.mark.parametrize("ending", ["returns", "is killed", "hangs"])
def test_nothing_outlives_a_trial(ending, started):
    def remember(pids):
        started.extend(map(psutil.Process, pids))

    def run_out_of_time():
        if started and ending == "hangs":
            raise TimeoutError

    bystander = subprocess.Popen(["sleep", "600"])
    with suppress(ChildProcessError, TimeoutError):
        in_child(
            partial(litter, ending), spawn=False, answer=remember, while_waiting=run_out_of_time
        )
    bystander.terminate()
    assert bystander.wait() == -signal.SIGTERM
    assert len(started) == 5
    assert [process for process in started if process.is_running()] == []


def test_where_orphans_cannot_be_adopted_only_a_daemon_escapes(started, monkeypatch):
    monkeypatch.setattr(sessions, "_CAN_ADOPT", False)

    def remember(pids):
        started.extend(map(psutil.Process, pids))

    in_child(partial(litter, "returns"), spawn=False, answer=remember)
    *others, _daemon = started
    wait_until(lambda: all(map(is_gone, others)), 20)


def be_a_worker(pipe, controller):
    exit_with(controller)
    in_child(partial(litter, "hangs"), spawn=False, answer=pipe.send)


def be_a_controller(pipe):
    os.setsid()
    worker = multiprocessing.get_context("fork").Process(
        target=be_a_worker, args=(pipe, os.getpid())
    )
    worker.start()
    time.sleep(600)


@pytest.mark.parametrize("victim", ["the worker", "the controller", "their whole group"])
def test_nothing_of_a_trial_outlives_a_kill_of_those_who_run_it(victim, started):
    close_pools()  # earlier tests may have left some
    context = multiprocessing.get_context("fork")
    our_end, their_end = context.Pipe()
    controller = context.Process(target=be_a_controller, args=(their_end,))
    controller.start()
    try:
        assert our_end.poll(60)
        started.extend(map(psutil.Process, our_end.recv()))
        (worker,) = psutil.Process(controller.pid).children()
        started.extend(worker.children())  # the trial's guard must not stay either
        if victim == "the worker":
            worker.kill()
        elif victim == "the controller":
            controller.kill()
        else:
            os.killpg(controller.pid, signal.SIGKILL)
        wait_until(lambda: all(map(is_gone, started)), 20)
    finally:
        kill_tree(controller.pid)
        controller.join()


def add_in_parallel():
    return sum(joblib.Parallel(n_jobs=2)(joblib.delayed(abs)(number) for number in (-1, -2)))


def test_a_trial_that_uses_joblib_ends_by_itself_as_a_script_would(tmp_path):
    def work(ask):
        # This runs only if the process gets past its wait for joblib's workers, and is not killed.
        atexit.register((tmp_path / "child left").touch)
        return add_in_parallel()

    def give_up():
        assert time.monotonic() < deadline, "the trial hangs"

    parents_handler = atexit.register((tmp_path / "parent left").touch)
    try:
        add_in_parallel()  # as a file may on import
        deadline = time.monotonic() + 60
        assert in_child(work, spawn=False, while_waiting=give_up) == 3
    finally:
        atexit.unregister(parents_handler)
        get_reusable_executor(reuse=True).shutdown(kill_workers=True)
    assert [path.name for path in tmp_path.iterdir()] == ["child left"]
