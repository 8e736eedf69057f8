import base64
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import ROOT

from dropsweep import DropsweepError, load_results, plots
from dropsweep.report.conclusion import write_report
from dropsweep.report.publishing import publish


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    folder = shutil.copytree(ROOT / "tests/format_1", tmp_path_factory.mktemp("reported") / "sweep")
    write_report(folder)
    return folder


@pytest.fixture
def folder(reported, tmp_path):
    return shutil.copytree(reported, tmp_path / "sweep")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_table_is_not_replaced_by_its_report(folder):
    before = contents(folder)
    with pytest.raises(DropsweepError, match="belongs to the run"):
        write_report(folder, output=folder / "results.csv")
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("mine", "output"),
    [
        ("mine.html", "mine.html"),
        ("report.html", "report.html"),
        ("a/b", "a"),
        ("x_figures", "x.html"),
        ("x_figures/tradeoff.png", "x.html"),
    ],
)
def test_a_users_file_is_refused_with_nothing_written(folder, mine, output):
    (folder / mine).parent.mkdir(exist_ok=True)
    (folder / mine).write_text("<!doctype html><title>dropsweep: my notes</title>")
    before = contents(folder)
    with pytest.raises(DropsweepError, match="is not from an earlier report"):
        publish(folder / output, "page", {"effects": b"new", "tradeoff": b"new"})
    assert contents(folder) == before


def test_our_stale_figures_go_and_a_users_stay(folder):
    plots.tradeoff(load_results(folder)).savefig(folder / "figures/mine.png")
    page = (folder / "report.html").read_text()
    (folder / "figures/unsigned.png").write_bytes(b"of format 1")
    copy = base64.b64encode(b"of format 1").decode()
    (folder / "report.html").write_text(f'{page}<img src="data:image/png;base64,{copy}">')
    publish(folder / "report.html", page, {"tradeoff": b"new"})
    assert sorted(path.name for path in folder.glob("figures/*")) == ["mine.png", "tradeoff.png"]


def test_our_figures_are_known_without_their_page(folder):
    (folder / "report.html").unlink()
    publish(folder / "report.html", "page", {"tradeoff": b"new"})
    assert contents(folder / "figures") == {folder / "figures/tradeoff.png": b"new"}


def test_a_named_output_is_written_through_a_link(folder, tmp_path):
    link = tmp_path / "link.html"
    link.symlink_to(folder / "report.html")
    write_report(folder, tolerance=0.5, output=link)
    assert link.is_symlink()
    assert "50 points" in (folder / "report.html").read_text()


def test_a_named_pipe_gets_the_page_alone(folder, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_text)
        write_report(folder, output=pipe)
    assert received.result() == (folder / "report.html").read_text()
    assert pipe.is_fifo()
    assert not list(tmp_path.glob("pipe_*"))
