"""Each learner on the GPU against itself on the CPU. Nothing here needs the network or real data.

With AAL_DASH_TEST_DEVICE=cpu these run without a GPU, which only shows that the tests still work.
"""

import os
import shutil
import warnings

import numpy as np
import pytest
import torch
from fixtures import kit
from torch import nn

import aal_dash as ad
from aal_dash import learners
from aal_dash.learners import backbone, graphs
from aal_dash.tasks import load_task

GPU = os.environ.get("AAL_DASH_TEST_DEVICE", "cuda")
ROWS = np.arange(64)
pytestmark = pytest.mark.skipif(
    GPU != "cpu" and not torch.cuda.is_available(), reason="This test needs a GPU."
)
only_cuda = pytest.mark.skipif(GPU == "cpu", reason="This test needs a GPU.")


def toy():
    return load_task("toy-affinity", 400)


def build(task, settings, device):
    return learners.build(kit.recipe(learner=settings).learner, task, device)


def fit(learner, task):
    return learner.fit(ROWS, task.pool.truth[ROWS], np.random.default_rng(0))


@only_cuda
def test_cuda_is_chosen_and_holds_the_images_as_bytes():
    images = build(kit.photos(), kit.NARROW, None).images
    assert (images.device.type, images.dtype) == ("cuda", torch.uint8)


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        (toy, {"name": "two-tower", "batch": 8, "epochs": 10, "patience": 10}),
        (kit.blobs, {**kit.QUICK, "members": 2}),
        (kit.slope, kit.QUICK),
        (kit.blobs, "linear"),
        (kit.slope, "linear"),
        (toy, "gp"),
        (kit.slope, "gp"),
        (kit.photos, {"name": "convnet", "width": 4, "steps": 3, "rate": 0.0002}),
    ],
    ids=[
        "two-tower",
        "dense",
        "dense values",
        "linear",
        "linear values",
        "gp",
        "gp rows",
        "convnet",
    ],
)
def test_training_gives_the_same_model(task, settings):
    task = task()
    cpu, gpu = (fit(build(task, settings, device), task) for device in ("cpu", GPU))
    pool = np.arange(len(task.pool))
    np.testing.assert_allclose(gpu.predict(pool), cpu.predict(pool), rtol=2e-3, atol=0.01)
    np.testing.assert_allclose(gpu.embed(pool), cpu.embed(pool), rtol=0.01, atol=0.02)


@only_cuda
@pytest.mark.parametrize(
    ("task", "settings"),
    [(toy, {"name": "two-tower"}), (kit.blobs, kit.QUICK), (kit.photos, kit.NARROW)],
    ids=["two-tower", "dense", "resnet"],
)
def test_graphs_pass_their_own_check(task, settings):
    task = task()
    fit(build(task, {**settings, "batch": 8}, GPU), task)
    assert graphs._trusted[settings["name"]]


def test_mc_dropout_differs_between_samples_and_repeats():
    task, settings = kit.blobs(), {**kit.QUICK, "dropout": 0.3, "samples": 4}
    first, again = (fit(build(task, settings, GPU), task).predict(ROWS) for _ in range(2))
    assert first.std(axis=1).mean() > 0.001
    np.testing.assert_allclose(first, again, atol=1e-5)


@pytest.mark.parametrize("half", [torch.bfloat16, torch.float16], ids=str)
def test_the_resnet_learns_in_mixed_precision_and_its_checkpoint_serves_a_cpu(
    tmp_path, monkeypatch, half
):
    task, settings = kit.photos(), {**kit.NARROW, "width": 8, "epochs": 12, "patience": 12}
    monkeypatch.setattr(
        "aal_dash.learners.device.half_type", lambda device: half if device.type == "cuda" else None
    )
    learner = build(task, settings, GPU)
    model = fit(learner, task)
    found = model.predict(task.test_rows)
    assert np.mean(found[:, 0].argmax(axis=1) == task.test_labels) > 0.7
    learner.save(model, tmp_path / "model.pt")
    expected = build(task, settings, "cpu").load(tmp_path / "model.pt").predict(task.test_rows)
    assert np.abs(found - expected).mean() < 0.02


def test_the_papers_recipe_resumes_exactly_with_and_without_checkpoints(tmp_path):
    changes = {"learner": {**kit.NARROW, "epochs": 1}, "start": 32, "batch": 8}
    whole = ad.Run(tmp_path / "whole", kit.photos(), "paper-aal", 0, set=changes, device=GPU)
    whole.advance(rounds=3)
    kept, lost = (whole.fork(tmp_path / name, 1) for name in ("kept", "lost"))
    shutil.rmtree(lost.folder / "checkpoints")
    for run in (kept, lost):
        run.advance()
        assert kit.facts(run) == kit.facts(whole)


def test_a_backbone_gives_the_same_features(tmp_path, monkeypatch):
    pytest.importorskip("transformers", "5.0")
    folder, features = kit.tiny_backbone(tmp_path / "backbone"), []
    for number, device in enumerate(("cpu", GPU)):
        monkeypatch.setenv("AAL_DASH_CACHE", str(tmp_path / str(number)))
        features.append(backbone.features(kit.photos().x, folder, torch.device(device)))
    assert np.linalg.norm(features[1] - features[0]) < 0.03 * np.linalg.norm(features[0])


@only_cuda
@pytest.mark.parametrize(
    ("task", "settings"),
    [
        (toy, {"name": "two-tower"}),
        (kit.blobs, {**kit.QUICK, "min_steps": 0}),
        (kit.photos, kit.NARROW),
    ],
    ids=["two-tower", "dense", "resnet"],
)
def test_more_steps_bring_no_more_waits_for_the_device(task, settings):
    task = task()

    def waits(batch):
        learner = build(task, {**settings, "epochs": 1, "batch": batch}, GPU)
        fit(learner, task)  # libraries set themselves up on first use
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                fit(learner, task)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        return sum("synchronizing CUDA operation" in str(warning.message) for warning in caught)

    assert 0 < waits(batch=4) <= waits(batch=32)


class Greedy(nn.Linear):
    def forward(self, x):
        x.new_empty(2**55 if self.training else 0)
        return super().forward(x)


def test_out_of_memory_says_what_to_lower(tmp_path):
    run = ad.Run(tmp_path, kit.blobs(), kit.recipe(learner=Greedy(6, 3)), device=GPU)
    where = "machine" if GPU == "cpu" else "GPU"
    with pytest.raises(
        ad.Error, match=rf"{where} ran out of memory while training\. Lower learner"
    ):
        run.step()
    run.change(learner="linear")
    assert run.step().bought == 20
