"""The files that a function reads must stay the same, and those that it writes need not."""

import json
import os
import sys
import textwrap
from pathlib import Path

import pytest

from dropsweep.api.given_function import function_arguments

SOURCE = """
import os, random, tempfile, torch
from pathlib import Path
{top}

def train(dropout, folder):
{body}
    return {{"test_loss": 1 + (dropout - 0.3) ** 2 + random.random() / 1000}}
"""
FUNCTION = ["--allow", "mine.py", "trainer=function", "trainer._target_=mine.train", "device=cpu"]
OPTIONS = ["confirm.seeds=0", "hydra.sweeper.n_jobs=1", "hydra.sweep.dir=out"]
READ = "Path('params.yaml').read_text()"

pytestmark = pytest.mark.usefixtures("no_workers")


@pytest.fixture(autouse=True)
def _params(cli, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (cli.folder / "params.yaml").write_text("lr: 1")


def write_function(cli, body="pass", top=""):
    indented = textwrap.indent(textwrap.dedent(body), "    ")
    (cli.folder / "mine.py").write_text(SOURCE.format(top=top, body=indented))


def sweep_of(n_points):
    return ["-m", *FUNCTION, *OPTIONS, f"sweep.n_points={n_points}"]


def compared_files(cli):
    files = json.loads((cli.out / "sources.json").read_text())["files"]
    return {Path(path).name for path, digest in files.items() if digest}


@pytest.mark.parametrize("place", ["top", "body"])
def test_a_resume_is_refused_if_a_file_that_was_read_has_changed_or_is_gone(cli, place):
    write_function(cli, **{place: READ})
    params = cli.folder / "params.yaml"
    cli.run(*sweep_of(1))
    params.write_text("lr: 2")
    assert "params.yaml has changed" in cli.refusal(*sweep_of(2))
    params.unlink()
    assert "params.yaml" in cli.refusal(*sweep_of(2))
    params.write_text("lr: 1")
    cli.run(*sweep_of(2))


def test_removing_the_entry_accepts_one_change(cli):
    write_function(cli, READ)
    cli.run(*sweep_of(1))
    (cli.folder / "params.yaml").write_text("lr: 1  # a comment")
    assert "remove its entry from out/sources.json" in cli.refusal(*sweep_of(2))

    record = json.loads((cli.out / "sources.json").read_text())
    del record["files"][str(cli.folder / "params.yaml")]
    (cli.out / "sources.json").write_text(json.dumps(record))
    cli.run(*sweep_of(2))
    assert "params.yaml" in compared_files(cli)

    (cli.out / "sources.json").write_text("[]")
    assert "sources.json is damaged" in cli.refusal(*sweep_of(2))


@pytest.mark.parametrize(
    ("command", "message"),
    [("echo 'lr: 2' > params.yaml", "has changed"), ("rm params.yaml", "is gone")],
)
def test_a_sweep_stops_if_a_file_changes_under_it(cli, command, message):
    # Another program stands in for the user's editor.
    write_function(cli, f"{READ}\nif folder.name == '1': os.system({command!r})")
    assert f"params.yaml {message}" in cli.refusal(*sweep_of(2))
    assert cli.results()["state"].tolist() == ["complete", "complete"]


def test_a_sweep_stops_if_a_new_python_imports_an_edited_file(cli, monkeypatch):
    monkeypatch.setattr("dropsweep.system.forking.FORK_IS_SAFE", False)
    write_function(cli, "os.system('echo EDITED = 1 >> mine.py')")
    assert "mine.py has changed" in cli.refusal(*sweep_of(1))
    assert len(cli.results()) == 1


OWN_FILES = """
    Path("params.yaml").read_text()
    Path("read_first.txt").read_text()
    Path("read_first.txt").write_text(folder.name)
    with open("log.txt", "a") as log:
        print(folder.name, file=log)
    Path("log.txt").read_text()

    Path("seldom.txt").read_text()
    if folder.name == "2":
        Path("scratch").write_text("the best so far")
        os.replace("scratch", "seldom.txt")

    torch.save(random.random(), "written_first.pt")
    torch.load("written_first.pt")
    Path("read_first.pt").read_bytes()
    torch.save(random.random(), "read_first.pt")
    if os.path.exists("cache.bin"):
        Path("cache.bin").read_bytes()
    else:
        os.system("echo $$ > cache.bin")

    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).read_text()
    for path in (".hidden", ".cache/file", os.__file__, torch.__file__, folder / "config.yaml"):
        Path(path).read_bytes()
    Path(os.devnull).read_bytes()
"""
CACHE_ON_IMPORT = """
if not os.path.exists("made_on_import.txt"):
    Path("made_on_import.txt").write_text(os.urandom(8).hex())
"""


def test_what_trials_write_and_what_is_not_the_users_raises_no_alarm(cli):
    body = OWN_FILES + "    Path('made_on_import.txt').read_text()"
    write_function(cli, body, top=CACHE_ON_IMPORT)
    (cli.folder / ".cache").mkdir()
    for name in ("read_first.txt", "read_first.pt", "seldom.txt", ".hidden", ".cache/file"):
        (cli.folder / name).write_text("from before")
    cli.run(*sweep_of(1))
    for name in ("log.txt", "cache.bin", "written_first.pt", "made_on_import.txt"):
        (cli.folder / name).unlink()
    cli.run(*sweep_of(2))
    assert set(cli.results()["state"]) == {"complete"}
    assert compared_files(cli) == {"mine.py", "params.yaml"}


def test_single_runs_in_one_folder_may_read_other_contents(cli):
    write_function(cli, READ)
    for text in ("lr: 1", "lr: 2"):
        (cli.folder / "params.yaml").write_text(text)
        cli.run(*FUNCTION, "hydra.run.dir=out")


def test_a_moved_project_resumes_and_is_still_guarded(cli):
    outside = cli.folder / "params.yaml"
    project = cli.folder / "project"
    moved = cli.folder / ".elsewhere" / "project"
    project.mkdir()
    moved.parent.mkdir()
    cli.folder = project
    (project / "params.yaml").write_text("lr: 3")
    write_function(cli, f"{READ}\nPath({str(outside)!r}).read_text()")
    cli.run(*sweep_of(1))

    cli.folder = project.rename(moved)
    cli.run(*sweep_of(2))
    (moved / "params.yaml").write_text("lr: 4")
    assert "params.yaml has changed" in cli.refusal(*sweep_of(2))


def test_many_files_and_a_huge_one_are_sampled(cli):
    for index in range(300):
        (cli.folder / f"{index}.png").touch()
    huge = cli.folder / "huge.bin"
    huge.touch()
    os.truncate(huge, 50 * 2**30)  # it takes no room, as it is one hole
    images = "for index in range(300): open(f'{index}.png').close()"
    write_function(cli, f"{images}\nopen('huge.bin').close()\n{READ}")
    cli.run(*sweep_of(1))
    assert len(compared_files(cli)) == 50 + len(["mine.py", "huge.bin", "params.yaml"])
    with huge.open("r+b") as file:
        file.seek(-1, os.SEEK_END)
        file.write(b"x")
    assert "huge.bin has changed" in cli.refusal(*sweep_of(1))
    huge.unlink()


def test_a_notebooks_function_is_covered_with_what_it_imports_when_called(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(cli.folder)])
    (cli.folder / "helper.py").write_text("from random import random")

    def train(dropout):
        import helper

        params = Path("params.yaml").read_text()
        return {"test_loss": len(params) + helper.random() + dropout}

    function = function_arguments(train, cli.out / "given")
    arguments = ["-m", *function, "device=cpu", *OPTIONS, "sweep.n_points=1"]
    cli.run(*arguments)
    assert compared_files(cli) == {"helper.py", "params.yaml"}
    (cli.folder / "params.yaml").write_text("lr: 2")
    assert "params.yaml has changed" in cli.refusal(*arguments)


def test_a_resume_is_refused_after_an_edit_to_a_nested_target(cli):
    (cli.folder / "mine.py").write_text(
        "import random\n"
        "def train(dropout, loss): return {'test_loss': loss + dropout + random.random()}\n"
    )
    (cli.folder / "part.py").write_text("def make(): return 1")
    arguments = ["--allow", "part.py", *sweep_of(1), "trainer.loss={_target_:part.make}"]
    cli.run(*arguments)
    (cli.folder / "part.py").write_text("def make(): return 10")
    assert "the code with its imports: was" in cli.refusal(*arguments)


def test_a_resume_is_refused_after_a_change_to_a_variable_that_was_written_out(cli):
    write_function(cli)
    free = ["+hydra.job.env_set.KEY='${oc.env:TOKEN}'", "hydra.job.env_copy=[TOKEN]"]
    arguments = [*sweep_of(1), *free]
    cli.run(*arguments, "+hydra.job.env_set.MODE=calm", TOKEN="first")
    cli.run(*arguments, "+hydra.job.env_set.MODE=calm", TOKEN="second")
    for changed in (["+hydra.job.env_set.MODE=wild"], []):
        message = cli.refusal(*arguments, *changed, TOKEN="first")
        assert "hydra.job.env_set: was" in message
        assert "MODE" in message
        assert "calm" not in message
