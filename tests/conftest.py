"""What all tests share. It imports none of the dashboard's packages, which tests/gpu lacks."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

# Tiny models gain nothing from threads, and on a busy machine they spin while they wait for each
# other. Child processes get it too, since a ResNet's sums depend on the number.
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(scope="session")
def lacking():
    """Skip for a user, but never in CI."""
    stop = pytest.fail if os.environ.get("CI") else pytest.skip
    return lambda what: stop(f"This test needs {what}.")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AAL_DASH_CACHE", str(tmp_path_factory.mktemp("cache")))
        if data := os.environ.get("AAL_DASH_DATA"):
            patch.setenv("AAL_DASH_DATA", str(Path(data).absolute()))
        yield


@pytest.fixture(scope="session")
def data(lacking):
    """The folder of real data."""
    folder = Path(os.environ.get("AAL_DASH_DATA", ""))
    if not all((folder / name).is_dir() for name in ("kiba", "mnist")):
        lacking("KIBA, MNIST and CIFAR-10 in the folder that AAL_DASH_DATA names (docs/data.md)")
    return folder


@pytest.fixture(scope="session")
def program(lacking):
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
