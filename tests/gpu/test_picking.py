"""Scores and methods on the device's tensors, against the same model's arrays on the host."""

import numpy as np
import pytest
from fixtures import far, kit
from test_against_the_cpu import GPU, build, fit, pytestmark, toy  # noqa: F401

import aal_dash as ad
from aal_dash.loop import offload
from aal_dash.loop.evidence import SCORES, Evidence, Fit
from aal_dash.loop.methods import METHODS

MODELS = {
    "a committee of classes": (lambda: kit.blobs(600), {**kit.QUICK, "members": 3}),
    "a wide network": (lambda: kit.blobs(600), {**kit.QUICK, "hidden": [40]}),
    "one value": (lambda: kit.slope(600), "linear"),
    "two towers": (toy, {"name": "two-tower", "batch": 8}),
    "gp": (toy, "gp"),
}


@pytest.fixture(autouse=True)
def _away(monkeypatch):
    if GPU == "cpu":
        far.send_away(monkeypatch)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", MODELS)
def test_the_device_picks_as_the_host_does(model):
    task, settings = MODELS[model][0](), MODELS[model][1]
    trained, rows = fit(build(task, settings, GPU), task), np.arange(64, len(task.pool))
    fitted = Fit(0, trained, task.inputs(), np.arange(64), task.pool.truth[:64])

    def picks(policy, away):
        fitted.away, evidence = away, Evidence(fitted, rows, 0, None)
        return policy.choose(evidence, np.arange(len(rows)), np.random.default_rng(0))

    tried, members = 0, fitted.samples.shape[1]
    for name, way in (SCORES | METHODS).items():
        suits = way.needs in (None, task.pool.kind) and (members > 1 or not way.committee)
        if suits and getattr(way, "offloads", True):
            policy = ad.Top(name, 8) if name in SCORES else ad.Batch(name, 8)
            found, wanted = ([score for *_, score in picks(policy, on)] for on in (True, False))
            np.testing.assert_allclose(found, wanted, 0.01, 1e-5, err_msg=name)
            tried += offload._trusted[name]
    assert tried >= 7


@pytest.mark.filterwarnings("error")
def test_a_run_keeps_to_the_device_and_gives_a_users_score_arrays(tmp_path):
    def own(evidence):
        assert {type(evidence.features), type(evidence.mean)} == {np.ndarray}
        return evidence.features[:, 0]

    add = ad.Mix(ad.Batch("badge", 4), ad.Top("entropy", 4), ad.Top(own, 2))
    recipe = kit.recipe(learner=kit.QUICK, add=add, delete=ad.Bottom("cosine-distance", 2))
    run = ad.Run(tmp_path, kit.blobs(), recipe, device=GPU)
    run.advance(rounds=3)
    assert run.rounds.bought.iloc[-1] > run.rounds.train.iloc[-1] > 20
    assert all(offload._trusted[name] for name in ("badge", "entropy", "cosine-distance"))
