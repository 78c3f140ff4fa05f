"""The package as a user installs it, away from the checkout."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from playwright.sync_api import expect


def test_a_wheel_serves_the_same_app(serve, page, tmp_path):
    pip, site = [sys.executable, "-m", "pip", "-q"], tmp_path / "site"
    offline = ["--no-build-isolation"] if find_spec("hatchling") else []
    checkout = Path(__file__).parents[2]
    subprocess.run([*pip, "wheel", "--no-deps", *offline, "-w", tmp_path, checkout], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", "--no-deps", "--no-compile", "-t", site, wheel], check=True)

    line = [site / "bin" / "aal-dash", "serve", tmp_path / "runs", "--port", "{port}"]
    page.goto(serve.start(line, "/", PYTHONPATH=str(site), PYTHONDONTWRITEBYTECODE=""))
    page.get_by_role("button", name="Start", exact=True).click()
    expect(page.locator('[data-figure="Accuracy"]')).to_be_visible()
    expect(page.locator(".bk-Figure")).to_have_count(5)
    for part in ("ui", "learners"):  # both the server and its worker ran the installed copy
        assert (site / "aal_dash" / part / "__pycache__").is_dir()
