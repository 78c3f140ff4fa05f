"""What all tests share. It imports none of the dashboard's packages, which tests/gpu lacks."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def lacking(what):
    """Skip for a user, but never in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"This test needs {what}.")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AAL_DASH_CACHE", str(tmp_path_factory.mktemp("cache")))
        if data := os.environ.get("AAL_DASH_DATA"):
            patch.setenv("AAL_DASH_DATA", str(Path(data).absolute()))
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of real data."""
    folder = Path(os.environ.get("AAL_DASH_DATA", ""))
    if not all((folder / name).is_dir() for name in ("kiba", "mnist")):
        lacking("KIBA, MNIST and CIFAR-10 in the folder that AAL_DASH_DATA names (docs/data.md)")
    return folder


@pytest.fixture(scope="session")
def program():
    """The path of a program that the test needs."""
    return lambda name: shutil.which(name) or lacking(f"the program {name} on the PATH")


@pytest.fixture(scope="session")
def command():
    """Run `aal-dash` as a real process."""

    def run(*arguments, ok=True, **options):
        line = [sys.executable, "-m", "aal_dash", *map(str, arguments)]
        done = subprocess.run(line, capture_output=True, encoding="utf-8", timeout=300, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert (done.returncode == 0) == ok, done.stderr
        return done

    return run
