import os
import re
import shutil
import subprocess
from html import escape

import pytest
from simulation import MARKUP, SMALL_SWEEP, save_tables

from dropsweep.report.conclusion import write_report

CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
OFFLINE_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
# It sorts the trials by gap, and notes on the body their order and which images have loaded.
PROBE = """<script>addEventListener("load", () => {
    const headings = [...document.querySelectorAll(".sortable th")];
    const heading = headings.find((th) => th.textContent === "gap");
    heading.querySelector("button").click();
    const rows = [...heading.closest("table").tBodies[0].rows];
    document.body.dataset.order = rows.map((row) => row.cells[0].textContent);
    document.body.dataset.shown = [...document.images].map((image) => image.naturalWidth > 0);
})</script>"""


def rendered(page, profile):
    command = [CHROMIUM, *OFFLINE_FLAGS, f"--user-data-dir={profile}"]
    if os.geteuid() == 0:
        command.append("--no-sandbox")
    command += ["--dump-dom", page.as_uri()]
    return subprocess.run(command, capture_output=True, text=True, timeout=120).stdout


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_the_page_renders_offline_sorts_and_keeps_markup_as_text(tmp_path):
    rows = [each | {"model.kind": "plain"} for each in SMALL_SWEEP]
    rows[3]["model.kind"] = MARKUP
    page = write_report(save_tables(tmp_path, rows, sweep=MARKUP)).page
    assert not re.search(r"""(src|href)=["'](?!data:)""", page.read_text())

    page.write_text(page.read_text() + PROBE)
    dom = rendered(page, profile=tmp_path / "profile")
    assert 'data-order="5,3,4,0,1,2,6" data-shown="true,true,true,true,true"' in dom
    assert f"<h1>{escape(MARKUP)}</h1>" in dom
    assert f"1 x {escape(MARKUP)}</pre>" in dom
