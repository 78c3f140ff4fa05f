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
def test_the_timed_kiba_run():
    done = run("benchmarks.kiba_run", "--rounds", 2, "--device", "cpu")
    header, *rounds = (line.split(",") for line in done.stdout.splitlines())
    assert header == ["round", "bought", "train", "coverage", "hits", "seconds"]
    assert [round[:3] for round in rounds] == [["0", "64", "64"], ["1", "128", "120"]]
    assert "Device: cpu" in done.stderr
