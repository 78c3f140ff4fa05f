"""Real servers on loopback, and a real browser that may reach nothing else."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from fixtures.driving import reaches
from playwright.sync_api import expect, sync_playwright

from aal_dash.core.layout import layout_path

APP = Path(__file__).parents[2] / "apps" / "explorer.py"
PATIENCE = 120  # seconds. It only ends a test that hangs, so a slow machine has room.
LOOPBACK = ("127.0.0.1", "localhost")
# A tab that closes in mid-update is no fault. Either a write finds its socket closed, or Bokeh gets
# its last message after letting go of its session.
TAB_CLOSED = re.compile(r"ClosedError.*$|assert self\._session is not None[\s^]*AssertionError$")


class Servers:
    """Starts servers, and at the end stops them with every process that they started."""

    def __init__(self, folders):
        self._folders, self._offspring = folders, []
        self.processes = {}  # by URL

    def __call__(self, runs):
        """`panel serve` on a folder of runs. Returns the page's URL."""
        line = ["-m", "panel", "serve", APP, "--address", "127.0.0.1", "--port", "{port}"]
        return self.start([sys.executable, *line], "/explorer", AAL_DASH_RUNS=str(runs))

    def start(self, line, path, **environment):
        """Any server, in a scratch folder. `{port}` in its command line becomes a free port."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        folder, url = self._folders.mktemp("server"), f"http://127.0.0.1:{port}{path}"
        with (folder / "server.log").open("wb") as output:
            self.processes[url] = process = psutil.Popen(
                [str(word).replace("{port}", str(port)) for word in line],
                cwd=folder,
                env=os.environ | environment,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        process.log = folder / "server.log"
        for _ in range(10 * PATIENCE):
            assert process.poll() is None, process.log.read_text()
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                return url
            time.sleep(0.1)
        pytest.fail(f"The server did not start:\n{process.log.read_text()}")

    def stop(self, url):
        """End one server, but not yet its workers."""
        process = self.processes[url]
        if process.poll() is None:
            process.suspend()  # or it could start one more while they are listed
            self._offspring += process.children(recursive=True)
            process.kill()
            process.wait()

    def close(self):
        for url in self.processes:
            self.stop(url)
        for process in self._offspring:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for process in self.processes.values():
            log = process.log.read_text()
            tracebacks = re.findall(r"^Traceback.*\n(?:\s.*\n)*.*", log, re.MULTILINE)
            assert all(TAB_CLOSED.search(traceback) for traceback in tracebacks), log


@pytest.fixture
def serve(tmp_path_factory):
    """`serve(runs)` gives the URL of an explorer that lasts for this test."""
    with closing(Servers(tmp_path_factory)) as servers:
        yield servers


@pytest.fixture(scope="module")
def serve_all(tmp_path_factory):
    """As `serve`, for a server that a module's tests share."""
    with closing(Servers(tmp_path_factory)) as servers:
        yield servers


# Not for the session: Playwright keeps an event loop running, which other tests would trip on.
@pytest.fixture(scope="module")
def browser(program):
    path = program("chromium")
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """A tab at 1440 by 900. A script error, or a request that leaves loopback, fails the test."""
    context, faults = browser.new_context(viewport={"width": 1440, "height": 900}), []
    context.set_default_timeout(1000 * PATIENCE)

    def outside(url):
        return urlsplit(url).hostname not in (None, *LOOPBACK)

    def refuse(route):
        faults.append(f"Outside request: {route.request.url}")
        route.abort()

    context.route(outside, refuse)
    context.on("weberror", lambda event: faults.append(f"Page error: {event.error.stack}"))
    yield context.new_page()
    context.close()
    assert not faults, "\n".join(faults)


@pytest.fixture(scope="module")
def shared(serve_all, tmp_path_factory):
    """One server for most tests. The page opens on the newest run, which is each test's own."""
    runs = tmp_path_factory.mktemp("runs")
    url = serve_all(runs)
    return runs, url, serve_all.processes[url]


@pytest.fixture
def runs(shared):
    return shared[0]


@pytest.fixture
def visit(shared, page):
    def visit(run, address=""):
        """PCA stands in for t-SNE, whose arrival would change the page in mid-test."""
        shutil.copy(layout_path(run.folder, "pca"), layout_path(run.folder, "tsne"))
        page.goto(shared[1] + address)
        page.get_by_role("status").hover()  # waits until the loading screen has gone
        if len(run.rounds) and "round=" not in address:
            reaches(page, len(run.rounds) - 1)

    return visit
