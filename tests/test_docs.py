"""The manual's examples run as written."""

import re
import shlex
from contextlib import chdir

import pandas as pd
import pytest
from support import ROOT

from dropsweep.api import running

# [text](file#anchor), where the file or the anchor may be missing. Links to the web are left out.
LOCAL_LINK = re.compile(r"\]\((?!http)(?P<file>[^)#]*)#?(?P<anchor>[^)]*)\)")
HEADING = re.compile(r"^#+ (.*)", re.MULTILINE)
PUNCTUATION = re.compile(r"[^\w -]")


def blocks(page, language):
    """The code in each of a page's fenced blocks of one language."""
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def arguments_of(command):
    _program, *arguments = shlex.split(command)
    return arguments


def anchors_of(page):
    """The anchors that GitHub makes of a page's headings."""
    anchors = []
    for heading in HEADING.findall(page.read_text()):
        words = PUNCTUATION.sub("", heading)
        anchors.append(words.lower().replace(" ", "-"))
    return anchors


def test_the_worked_analysis(cli, monkeypatch):
    def run_sweep(overrides):
        cli.run("-m", *overrides, "hydra.sweep.dir=out")
        return cli.out

    monkeypatch.setattr(running, "run_sweep", run_sweep)
    monkeypatch.chdir(cli.folder)
    names = {}
    for block in blocks("analysis.md", "python"):
        exec(block, names)
    assert names["winners"]["data.train_size"].tolist() == [500, 2000]
    assert (names["gaps"][0.6] < names["gaps"][0.0]).all()
    assert (cli.folder / "tradeoff.png").stat().st_size > 10_000


def test_from_a_file_to_predictions(cli):
    make_table, sweep, predict, *_ = blocks("own-data.md", "bash")
    _option, python_code = arguments_of(make_table)
    with chdir(cli.folder):
        exec(python_code, {})
    cli.run(*arguments_of(sweep), "sweep.n_points=2", "confirm.seeds=2", "epochs=5")
    cli.run(*arguments_of(predict))
    predictions = pd.read_csv(cli.folder / "predictions.csv")
    assert list(predictions) == ["prediction", "probability_benign", "probability_malignant"]
    assert predictions["prediction"].tolist() == ["malignant"] * 4 + ["benign"]

    _from_a_frame, in_plain_pytorch = blocks("own-data.md", "python")
    names = {}
    with chdir(cli.folder):
        exec(in_plain_pytorch, names)
    probabilities = names["probabilities"].detach().numpy()
    assert probabilities == pytest.approx(predictions.iloc[:, 1:].to_numpy(), abs=1e-5)


def test_the_tutorials_plot(cli, fake, monkeypatch):
    _single_run, sweep, *_ = blocks("tutorial.md", "bash")
    plot, *_ = blocks("tutorial.md", "python")
    cli.run(*arguments_of(sweep), "epochs=3", "sweep.n_points=4", "confirm.seeds=0")
    monkeypatch.chdir(cli.folder)
    names = {}
    exec(plot, names)
    assert [len(line.get_xdata()) for line in names["axes"].lines] == [7, 7]


def test_every_link_between_pages_leads_somewhere():
    manual = (ROOT / "docs").glob("*.md")
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *manual]:
        for file, anchor in LOCAL_LINK.findall(page.read_text()):
            target = page.parent / file if file else page
            anchors = anchors_of(target)  # This fails if there is no such file.
            if anchor:
                assert anchor in anchors, f"{page.name}: {file}#{anchor}"
