"""The notebook API in a real JupyterLab, with no network."""

import sys

import nbformat
import pytest
from playwright.sync_api import expect

import aal_dash as ad

NOTEBOOK = "jupyterapp.shell.currentWidget"
TEXT = '</script><img src="x">$$a$$'
CELLS = {
    "set-up": f"""
import time
from pathlib import Path

import numpy as np
from sklearn.naive_bayes import GaussianNB

import aal_dash as ad

y = np.arange(300) % 2
x = np.random.default_rng(0).normal(y[:, None], 1, (300, 3))
task = ad.Arrays(x, np.array(["plain", {TEXT!r}])[y], ids=[{TEXT!r} + str(i) for i in range(300)])
recipe = ad.Recipe(learner=GaussianNB(), start=12, add=ad.Top("entropy", 3), delete=ad.Random(1))
run = ad.Run("runs/blobs", task, recipe, seed=0)
""",
    "explorer": "ad.Explorer(run)",
    "step": "run.step()",
    # It cannot end by itself, so whatever the explorer shows was drawn while it ran.
    "loop": """
for _ in range(4):
    run.step()
run.change(add=ad.Top(lambda evidence: (Path("stuck").touch(), time.sleep(600)), 3))
run.step()
""",
    "worker": "run.change(add='entropy'); run.start(rounds=9)",
    "views": """
pairs = ad.Run("runs/pairs", "toy-affinity", "paper-aal", seed=0, set={"learner.epochs": 1})
pairs.advance(rounds=2)
display(ad.plot.scatter(run, layout="pca").opts(title="Restyled", width=500), ad.plot.grid(pairs))
display(ad.plot.bars(run) + ad.plot.shift(run), ad.plot.curve(run), ad.plot.network(run))
""",
    "campaign": """
campaign = ad.Run("runs/campaign", ad.Arrays(x), set={"batch": 3})
campaign.ask()
ad.Explorer(campaign)
""",
}

# As when a new view finishes drawing just after the first part of an update has gone by.
MISS_A_PART = """() => {
    const reader = Bokeh.require("protocol/receiver").Receiver.prototype, {consume} = reader
    reader.consume = function (part) {
        if (this.missed || this._fragments.length) consume.call(this, part)
        this.missed = true
    }
}"""


class Lab:
    def __init__(self, page):
        self.page = page

    def run(self, name):
        """Start a cell, and return it without waiting for its end."""
        index = list(CELLS).index(name)
        self.page.evaluate(
            f"{NOTEBOOK}.content.activeCellIndex = {index};"
            "void jupyterapp.commands.execute('notebook:run-cell')"
        )
        return self.page.locator(".jp-CodeCell").nth(index)

    def settle(self):
        """For a moment after an error, the kernel discards the cells that it is sent."""
        kernel = f"{NOTEBOOK}.sessionContext.session.kernel"
        nothing = f"{kernel}.requestExecute({{code: '', silent: true}}).done"
        while self.page.evaluate(f"{nothing}.then((reply) => reply.content.status)") != "ok":
            self.page.wait_for_timeout(100)

    def reaches(self, round):
        expect(self.page.locator('[data-figure="Round"] b')).to_have_text(str(round))

    def holds(self, expression, value):
        """Of the explorer's layer `train`."""
        self.page.wait_for_function(
            "Bokeh.documents.map((document) => document.get_model_by_name('train'))"
            f".findLast(Boolean)?.{expression} == {value}"
        )


@pytest.fixture
def lab(serve, page, tmp_path):
    cells = [nbformat.v4.new_code_cell(source.strip()) for source in CELLS.values()]
    kernel = {"name": "python3", "display_name": "Python 3"}
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
    nbformat.write(notebook, tmp_path / "test.ipynb")
    options = [
        *("--ip=127.0.0.1", "--port={port}", "--IdentityProvider.token=test", "--allow-root"),
        *("--no-browser", "--expose-app-in-browser", f"--ServerApp.root_dir={tmp_path}"),
        *("--LabApp.news_url=None", "--LabApp.extension_manager=readonly"),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    own = {f"JUPYTER_{part}_DIR": str(tmp_path / ".jupyter") for part in ("CONFIG", "DATA")}
    own["IPYTHONDIR"] = str(tmp_path / ".ipython")
    line = [sys.executable, "-m", "jupyterlab", *options]
    page.set_viewport_size({"width": 1440, "height": 1800})
    page.goto(serve.start(line, "/doc/tree/test.ipynb?token=test", **own))
    page.wait_for_function(
        f"window.jupyterapp && {NOTEBOOK}?.sessionContext?.session?.kernel?.status == 'idle'"
    )
    return Lab(page)


def test_a_session_in_jupyterlab(lab, page, tmp_path):
    lab.run("set-up")
    explorer = lab.run("explorer")
    expect(explorer.get_by_text("The views appear when")).to_be_visible()
    step = lab.run("step")
    expect(step.get_by_text("Added 12")).to_be_visible()
    expect(step.locator(".jp-OutputArea b", has_text=TEXT).first).to_be_visible()
    lab.reaches(0)

    loop = lab.run("loop")
    lab.reaches(4)
    lab.holds("view.indices.count", 12 + 4 * 2)
    while not (tmp_path / "stuck").exists():
        expect(loop.locator(".jp-InputPrompt")).to_have_text("[*]:")
    page.evaluate("jupyterapp.commands.execute('notebook:interrupt-kernel')")
    expect(loop.get_by_text("KeyboardInterrupt").first).to_be_attached()
    lab.settle()
    run = ad.Run(tmp_path / "runs" / "blobs")
    assert (len(run.rounds), run.status.state) == (5, "paused")

    lab.run("worker")
    lab.reaches(8)
    assert run.rounds.train.tolist() == list(range(12, 30, 2))
    lab.holds("data_source.get_length()", 12 + 8 * 3)  # each point came once
    explorer.get_by_role("slider").press("ArrowLeft")
    lab.reaches(7)
    lab.holds("view.indices.count", 12 + 7 * 2)
    explorer.get_by_role("button", name="► Play").click()
    lab.holds("view.indices.count", 12 + 8 * 2)

    # The first cell to draw holds the scripts. They must survive its being run again.
    lab.run("explorer")
    expect(explorer.locator(".jp-InputPrompt")).to_have_text("[6]:")
    lab.reaches(8)
    saved = f"JSON.stringify({NOTEBOOK}.model.cells.get(1).toJSON()).includes('BEGIN bokeh.min.js')"
    assert page.evaluate(saved)

    views = lab.run("views")
    expect(views.locator(".bk-Figure")).to_have_count(6)
    assert views.locator(".bk-Figure").first.bounding_box()["width"] == 500
    assert page.locator("img[src=x]").count() == 0
    expect(page.get_by_text("Traceback")).to_have_count(1)  # the interrupt's

    page.evaluate(MISS_A_PART)
    label = lab.run("campaign")
    expect(label.get_by_text("3 pending · 0 bought")).to_be_visible()
    label.get_by_placeholder("then Enter").fill("cat")
    label.get_by_placeholder("then Enter").press("Enter")
    label.get_by_role("button", name="1 · cat").click()
    expect(label.get_by_text("1 pending · 2 bought")).to_be_visible()
    assert ad.Run(tmp_path / "runs" / "campaign").labels.label.tolist() == ["cat", "cat"]
