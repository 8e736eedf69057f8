"""Writing to what is not a plain file. Every link, pipe and device here is made by its test."""

import os
import stat
import sys
from contextlib import contextmanager

import pytest

from dropsweep.system.files import write_json, writing_output

STDOUT = 1


@pytest.fixture
def pipe(tmp_path):
    """A named pipe, and a function that returns what has been written to it."""
    path = tmp_path / "pipe"
    os.mkfifo(path)
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    yield path, lambda: os.read(reader, 100)
    os.close(reader)


@contextmanager
def appending_stdout_to(path):
    """What the shell's `>> path` does."""
    original = os.dup(STDOUT)
    with path.open("ab") as file:
        os.dup2(file.fileno(), STDOUT)
    try:
        yield
    finally:
        os.dup2(original, STDOUT)
        os.close(original)


def write_output(path, text):
    with writing_output(path) as scratch:
        scratch.write_text(text)


def write_half_and_fail(path):
    with pytest.raises(RuntimeError), writing_output(path) as scratch:
        scratch.write_text("half")
        raise RuntimeError


@pytest.mark.parametrize("exists", [True, False])
def test_a_chain_of_links_is_written_through_whole_or_not_at_all(tmp_path, exists):
    target = tmp_path / "elsewhere" / "target"
    target.parent.mkdir()
    if exists:
        target.write_text("old")
    inner = tmp_path / "inner"
    inner.symlink_to("elsewhere/target")
    outer = tmp_path / "outer"
    outer.symlink_to("inner")

    write_output(outer, "new")
    write_half_and_fail(outer)
    assert outer.is_symlink()
    assert inner.is_symlink()
    assert target.read_text() == "new"
    assert not list(tmp_path.rglob("*.tmp"))


def test_a_link_in_the_place_of_one_of_our_own_files_is_not_followed(tmp_path):
    precious = tmp_path / "precious"
    precious.write_text("mine")
    (tmp_path / "verdict.json").symlink_to(precious)
    write_json(tmp_path / "verdict.json", {})
    assert precious.read_text() == "mine"


def test_a_link_to_itself_is_an_error_and_stays(tmp_path):
    link = tmp_path / "link"
    link.symlink_to("link")
    with pytest.raises(OSError, match="symbolic links"):
        write_output(link, "new")
    assert link.is_symlink()


def test_a_pipe_gets_only_what_was_finished(tmp_path, pipe):
    path, read = pipe
    link = tmp_path / "link"
    link.symlink_to(path)

    write_output(path, "one ")
    write_half_and_fail(path)
    write_output(link, "two")
    assert read() == b"one two"
    assert path.is_fifo()


@pytest.mark.skipif(sys.platform != "linux", reason="Devices have other numbers elsewhere.")
def test_a_device_stays_a_device(tmp_path):
    path = tmp_path / "null"
    null_device = os.makedev(1, 3)
    try:
        os.mknod(path, stat.S_IFCHR | 0o600, null_device)
        path.open("wb").close()
    except OSError:
        pytest.skip("This user or file system cannot make a device node.")
    write_output(path, "new")
    assert path.is_char_device()


def test_a_file_that_is_our_standard_output_is_added_to(tmp_path):
    log = tmp_path / "log"
    log.write_text("before ")
    link = tmp_path / "stdout"
    link.symlink_to(log)
    with appending_stdout_to(log):
        write_output(link, "ours ")
        os.write(STDOUT, b"after")
    assert log.read_text() == "before ours after"
