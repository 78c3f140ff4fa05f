"""The two halves of `make gpu` work from a checkout, and load nothing of the dashboard."""

import pytest
from fixtures import kit


def run(*arguments):
    done = kit.python("-X", "importtime", "-m", *arguments, cwd=kit.TESTS.parent)
    loaded = kit.imported(done.stderr)
    assert "torch" in loaded
    assert not loaded & kit.DASHBOARD
    return done


def test_the_gpu_tests_pass_with_a_cpu_standing_in(tmp_path, monkeypatch):
    monkeypatch.setenv("AAL_DASH_TEST_DEVICE", "cpu")
    done = run("pytest", "tests/gpu", "-qs", "-p", "no:cacheprovider", "--basetemp", tmp_path)
    assert " passed" in done.stdout


@pytest.mark.usefixtures("data")
def test_a_timed_piece_pauses_and_goes_on(tmp_path):
    line = ["benchmarks.gpu", "kiba-study", "--rounds=2", "--device=cpu", f"--folder={tmp_path}"]
    paused, done = (
        run(*line, *more).stdout.splitlines()[1].split(",") for more in (["--minutes=0.01"], [])
    )
    assert (paused[3], done[3]) == ("False", "True")
    assert float(done[1]) > float(paused[1]) > 0
