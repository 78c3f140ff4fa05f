"""How the served explorer holds up, in a real browser on this machine. It prints CSV."""

import argparse
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from playwright.sync_api import sync_playwright

import aal_dash as ad
from aal_dash.core.layout import layout_path
from benchmarks.synthetic import quick_run

VIEW = "((name) => [...Bokeh.index.all_views()].find((view) => view.model.name == name))"
ROUND = f"{VIEW}('train')?.model.view.filter.args.round"
# From a move of the slider until all that it brings has been applied and painted.
SCRUB = f"""async (round) => {{
    const frame = () => new Promise(requestAnimationFrame)
    const slider = [...Bokeh.index.all_views()].find((view) => view.model.type.endsWith("Slider"))
    const plots = ["map", "curve", "bars", "shift", "network"].map({VIEW})
    const filter = {VIEW}("train").model.view.filter, began = performance.now()
    slider.model.value = round
    while (filter.args.round != round) await frame()
    await Promise.all(plots.map((plot) => plot.ready))
    await frame()
    return performance.now() - began
}}"""


class Bench:
    def __init__(self, browser: Any, runs: Path, url: str, server: psutil.Process) -> None:
        self.browser, self.runs, self.url, self.server = browser, runs, url, server

    def run(self, name: str, size: int, rounds: int) -> ad.Run:
        """PCA stands in for t-SNE, which would compete for the cores."""
        run = quick_run(self.runs / name, size)
        shutil.copy(layout_path(run.folder, "pca"), layout_path(run.folder, "tsne"))
        run.advance(rounds=rounds)
        return run

    def open(self, address: str) -> Any:
        page = self.browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(300_000)
        page.goto(f"{self.url}?run={address}")
        page.wait_for_function(f"window.Bokeh?.index && {ROUND} >= 0")
        page.get_by_role("status").hover()
        return page

    def scrub(self) -> None:
        self.run("long", 70_000, 301)
        for colour in ("label", "uncertainty"):
            page = self.open(f"long&colour={colour}")
            rounds = np.random.default_rng(0).permutation(300)[:41].tolist()
            times = [page.evaluate(SCRUB, round) for round in rounds][1:]
            _say(f"scrub by {colour}: median ms", np.median(times), "300")
            _say(f"scrub by {colour}: slowest of 40 ms", max(times), "300")
            page.close()

    def million(self) -> None:
        self.run("million", 1_000_000, 3)
        began = time.monotonic()
        page = self.open("million")
        _say("a million points: seconds to open", time.monotonic() - began)
        page.mouse.move(550, 400)
        page.keyboard.down("Control")
        points = f"{VIEW}('pool').model.data_source.get_length()"
        for _ in range(40):
            if 0 < page.evaluate(points) < 50:
                break
            page.mouse.wheel(0, -500)
            page.wait_for_timeout(700)
        _say("a million points: items in view after zooming", page.evaluate(points), "1 to 49")
        page.close()

    def viewers(self) -> None:
        run = self.run("live", 70_000, 2)
        pages, lags = [self.open("live") for _ in range(5)], []
        for page in pages:
            page.evaluate(f"window.filter = {VIEW}('train').model.view.filter; 0")
        for round in range(2, 12):
            run.step()
            began = time.monotonic()
            for page in pages:
                page.wait_for_function(f"filter.args.round == {round}", polling=50)
            lags.append(time.monotonic() - began)
        _say("five viewers: median seconds until all show a round", np.median(lags))
        for page in pages:
            page.close()

    def tabs(self) -> None:
        """The run goes on meanwhile. Bokeh lets go of a closed tab within about half a minute."""
        run = self.run("visited", 70_000, 2)
        for tab in range(1, 31):
            page = self.open("visited")
            run.step()
            page.close()
            if tab % 10 == 0:
                time.sleep(40)
                _say(f"server MiB after {tab} tabs", self.server.memory_info().rss / 2**20)


def _say(measure: str, value: Any, target: str = "") -> None:
    print(f"{measure},{value:.4g},{target}", flush=True)


@contextmanager
def _serving(runs: Path) -> Iterator[tuple[str, psutil.Process]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    line = [sys.executable, "-m", "aal_dash", "serve", str(runs), f"--port={port}"]
    server = psutil.Popen(line, stdout=subprocess.DEVNULL)
    try:
        while server.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/explorer", server
    finally:
        server.kill()


def main() -> None:
    parser, parts = (
        argparse.ArgumentParser(description=__doc__),
        ["scrub", "million", "viewers", "tabs"],
    )
    parser.add_argument("--only", choices=parts, action="append")
    chosen = parser.parse_args().only or parts
    print("measure,value,target")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for part in chosen:
            with tempfile.TemporaryDirectory() as runs, _serving(Path(runs)) as served:
                getattr(Bench(browser, Path(runs), *served), part)()


if __name__ == "__main__":
    main()
