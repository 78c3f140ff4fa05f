"""The paper's ResNet, its checkpoints, and pretrained features."""

import shutil
import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch
import torchvision
from fixtures import kit
from torch import nn

import aal_dash as ad
from aal_dash import checkpoints, learners
from aal_dash.core import progress
from aal_dash.core.files import kept_rounds
from aal_dash.core.goal import Goal
from aal_dash.core.layout import Layout, layout_path
from aal_dash.core.store import Log
from aal_dash.learners import backbone, resnet
from aal_dash.loop.plan import planned_sizes
from aal_dash.tasks import load_task

CPU, ROWS = torch.device("cpu"), np.arange(48)
RECIPE = kit.recipe(learner={**kit.NARROW, "epochs": 1})


def rng():
    return np.random.default_rng(0)


def learner_for(task, **settings):
    return learners.build(kit.recipe(learner=kit.NARROW | settings).learner, task, "cpu")


def with_validation(task):
    x = np.concatenate([task.x, task.x[task.test_rows]])
    return replace(task, x=x, validation_labels=task.test_labels)


@pytest.mark.parametrize("variant", ["paper", "cifar"])
def test_the_network_is_torchvisions_resnet18_with_the_stated_changes(variant):
    theirs = torchvision.models.resnet18(num_classes=10)
    if variant == "paper":
        for stage in (theirs.layer2, theirs.layer3, theirs.layer4):
            stage[0].conv1.stride = stage[0].downsample[0].stride = (1, 1)
    else:
        theirs.conv1, theirs.maxpool = nn.Conv2d(3, 64, 3, 1, 1, bias=False), nn.Identity()
    ours = resnet.resnet18(3, 10, 64, variant)
    ours.load_state_dict(dict(zip(ours.state_dict(), theirs.state_dict().values(), strict=True)))
    x = torch.rand(2, 3, 32, 32)
    torch.testing.assert_close(ours(x), theirs(x))


def test_an_epoch_sees_each_image_once_normalised_and_flipped_at_random():
    task = kit.photos()
    learner, seen = learner_for(task), []
    network = nn.Sequential(nn.Flatten(), nn.Linear(192, 3))
    network.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    resnet._Trainer(learner, network, ROWS, task.pool.truth[ROWS]).epoch(rng())
    assert learner.images.dtype == torch.uint8
    assert all(batch.is_contiguous(memory_format=torch.channels_last) for batch in seen)

    pool = task.x[: len(task.pool)]
    x = (task.x[ROWS] - pool.mean((0, 2, 3), keepdims=True)) / pool.std((0, 2, 3), keepdims=True)
    batches = torch.cat(seen).numpy()[:, None]
    plain, flipped = (np.isclose(batches, y, atol=1e-4).all((2, 3, 4)) for y in (x, x[..., ::-1]))
    assert (plain | flipped).sum(axis=0).tolist() == [1] * len(ROWS)
    assert 12 < flipped.sum() < 36


def test_an_epoch_never_reads_a_value_back_to_the_host():
    """Tensors on the meta device have no values, so any read would raise."""
    task, steps = kit.photos(), []
    settings = RECIPE.learner
    learner = resnet.ResNetLearner(settings, task.inputs(), torch.device("meta"))
    network = learner._network(0)
    network.register_forward_hook(lambda _, __, output: steps.append(output.device.type))
    resnet._Trainer(learner, network, ROWS[:32], task.pool.truth[:32]).epoch(rng())
    assert steps == ["meta", "meta"]


@pytest.mark.parametrize(
    ("rollback", "first_round", "right", "epochs", "kept"),
    [
        # `right` is the validation count after 0, 1, 2... epochs. The patience is 2, of 5 epochs.
        ("last-round", False, [10, 11, 12, 13, 14, 15], 5, 5),
        ("last-round", False, [10, 11, 12, 13, 14, 9], 5, 5),
        ("last-round", False, [10, 10, 9, 20, 20, 20], 2, 0),
        ("last-round", False, [10, 15, 14, 13, 20, 20], 3, 0),
        ("last-round", True, [10, 15, 14, 13, 20, 20], 3, 1),
        ("best-epoch", False, [10, 15, 14, 13, 20, 20], 3, 1),
        ("best-epoch", False, [10, 11, 12, 13, 14, 9], 5, 4),
        ("best-epoch", False, [10, 10, 9, 20, 20, 20], 2, 0),
    ],
)
def test_both_readings_of_the_roll_back(monkeypatch, rollback, first_round, right, epochs, kept):
    task, trained = with_validation(kit.photos()), []
    learner = learner_for(task, rollback=rollback, epochs=5, patience=2)

    def age(network):  # a counter that is copied with the weights
        return network[0][1].num_batches_tracked

    def predict(model, rows):
        wrong = np.arange(len(rows)) >= right[age(model.network)]
        return np.eye(3)[(task.validation_labels.astype(int) + wrong) % 3][:, None]

    monkeypatch.setattr(resnet.Trained, "predict", predict)
    monkeypatch.setattr(
        resnet._Trainer, "epoch", lambda self, *_: trained.append(age(self.network).add_(1))
    )
    last, given = resnet.Trained(learner, learner._network(0)), (ROWS, task.pool.truth[ROWS], rng())
    model = learner.fit(*given) if first_round else learner.refit(last, *given)
    assert (len(trained), age(model.network), age(last.network)) == (epochs, kept, 0)


@pytest.mark.parametrize("warm", [True, False])
def test_a_round_starts_from_the_last_rounds_weights_if_warm(warm):
    task = kit.photos()
    learner, labels = learner_for(task, warm=warm, rate=1e-9, epochs=1), task.pool.truth[ROWS]
    last = learner.fit(ROWS, labels, rng())
    model = learner.refit(last, ROWS, labels, np.random.default_rng(1))
    assert model is not last
    assert torch.allclose(model.network[1].weight, last.network[1].weight) == warm


def test_validation_is_free_or_else_never_trained_on_in_any_round(monkeypatch):
    task, trained, checked = with_validation(kit.photos(200)), set(), set()
    predict = resnet.Trained.predict
    monkeypatch.setattr(resnet._Trainer, "epoch", lambda it, *_: trained.update(it.rows.tolist()))
    monkeypatch.setattr(
        resnet.Trained, "predict", lambda it, rows: checked.update(rows) or predict(it, rows)
    )
    learner = learner_for(task, free_validation=False, epochs=1)
    for size in (100, 150, 200):
        learner.fit(np.arange(size), task.pool.truth[:size], np.random.default_rng(size))
    assert (len(trained), len(checked), trained | checked) == (180, 20, set(range(200)))

    checked.clear()
    learner_for(task, epochs=1).fit(np.arange(200), task.pool.truth, rng())
    assert (trained, checked) == (set(range(200)), set(range(230, 260)))


def test_the_papers_recipe_learns(tmp_path):
    changes = {"learner": {"width": 4, "epochs": 4, "batch": 32}}
    run = ad.Run(tmp_path, kit.photos(300), "paper-aal", seed=0, set=changes)
    run.advance(rounds=3)
    assert run.rounds.train.tolist() == [128, 156, 184]
    assert run.rounds.accuracy.max() > 0.7


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    run = ad.Run(tmp_path_factory.mktemp("whole"), kit.photos(), RECIPE, seed=0)
    run.advance(rounds=4)
    return run


@pytest.mark.parametrize(("lost", "epochs"), [([], 1), ([2], 2), ([0, 1, 2], 4), ([0, 1], 1)])
def test_a_resume_is_exact_whichever_checkpoints_are_left(whole, tmp_path, lost, epochs):
    whole.fork(tmp_path, 2)
    for round in lost:
        path = checkpoints.checkpoint(tmp_path, round)
        path.write_bytes(path.read_bytes()[:999]) if round == 2 else path.unlink()
    run, stages = ad.Run(tmp_path), []
    with progress.listening(lambda what, done, _: stages.append((what[:8], done))):
        run.step()
    assert kit.facts(run) == kit.facts(whole)
    assert stages.count(("Training", 0)) == epochs
    ours, theirs = (torch.load(checkpoints.checkpoint(it.folder, 3)) for it in (run, whole))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def test_an_interrupt_in_mid_epoch_changes_nothing(whole, tmp_path):
    run = whole.fork(tmp_path, 1)
    with kit.interrupted("Training", after=1):
        run.step()
    run.advance(rounds=4)
    assert kit.facts(run) == kit.facts(whole)


def test_checkpoints_are_thinned_to_their_cap(whole, tmp_path, monkeypatch):
    size = checkpoints.checkpoint(whole.folder, 0).stat().st_size
    monkeypatch.setattr(checkpoints, "MAX_BYTES", 4 * size)
    learner = learner_for(kit.photos())
    model = checkpoints.FolderCheckpoints(whole.folder, learner).get(0)
    for round in range(12):
        checkpoints.FolderCheckpoints(tmp_path, learner).put(round, model)
    assert kept_rounds(tmp_path / "checkpoints") == [4, 8, 10, 11]


@pytest.mark.parametrize("goal", [{"rounds": 4}, {"budget": 41}, {"until": {"train": 33}}])
def test_the_plan_is_what_the_run_then_does(tmp_path, goal):
    run, goal = ad.Run(tmp_path, kit.blobs(), kit.recipe(readd=False), seed=0), Goal(**goal)
    run.step()
    plan = planned_sizes(Log(tmp_path).read(), run.recipe, goal)
    run.advance(**goal.limits())
    assert plan == run.rounds.train.tolist()[1:]


def test_a_run_of_hours_says_so_before_it_buys_anything(tmp_path, monkeypatch):
    assert min(learner_for(kit.photos()).pace()) > 0
    monkeypatch.setattr(resnet.ResNetLearner, "pace", lambda _: (600, 60))
    run = ad.Run(tmp_path, kit.photos(), RECIPE, seed=0)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*may take")
        # Three rounds of 10 minutes, and a minute for each of 20, 26 and 32 items.
        with pytest.raises(UserWarning, match=r"3 rounds may take about 1\.8 hours.*--subset"):
            run.advance(rounds=3)
        assert run.picks.empty
        assert run.step().round == 0  # half an hour is no news


def test_any_other_learner_is_judged_by_its_first_round(tmp_path, monkeypatch):
    clock = iter(range(0, 10**9, 3600))
    monkeypatch.setattr("aal_dash.runner.perf_counter", lambda: next(clock))
    with pytest.warns(UserWarning, match=r"may take about 3\.0 hours") as warned:
        ad.Run(tmp_path, kit.blobs(), kit.recipe(), seed=0).advance(rounds=4)
    assert len(warned) == 1


@pytest.mark.parametrize(("training", "doing"), [(True, "training"), (False, "scoring the pool")])
def test_a_gpu_out_of_memory_says_what_to_lower(tmp_path, monkeypatch, training, doing):
    def forward(block, x, forward=resnet.BasicBlock.forward):
        if block.training == training:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return forward(block, x)

    monkeypatch.setattr(resnet.BasicBlock, "forward", forward)
    with pytest.raises(ad.Error, match=rf"GPU ran out of memory while {doing}\. Lower learner\.b"):
        ad.Run(tmp_path, kit.photos(), RECIPE).step()


@pytest.fixture
def folder(tmp_path):
    return kit.tiny_backbone(tmp_path / "backbone")


def test_auto_means_a_small_backbone_on_a_cpu_and_dinov2_on_a_gpu_for_good(tmp_path, monkeypatch):
    assert backbone.pinned("auto", torch.device("cuda")).startswith("facebook/dinov2-small")
    ad.Run(tmp_path, kit.photos(), device="cpu")
    monkeypatch.setattr(backbone, "SMALL", "what a later release prefers")
    for changes in ({}, {"learner.backbone": "auto"}):
        stored = ad.Run(tmp_path, recipe="auto", set=changes).recipe.learner
        assert (stored.name, stored.backbone) == ("linear", "timm/resnet18.a1_in1k@96")


@pytest.mark.parametrize(("name", "width"), [(backbone.SMALL, 512), (backbone.LARGE, 384)])
def test_backbones_by_hub_name_equal_their_own_pipelines(name, width, lacking):
    import transformers

    repository, size = name.split("@")
    try:
        model = transformers.AutoModel.from_pretrained(repository).eval()
        processor = transformers.AutoImageProcessor.from_pretrained(repository)
    except OSError:
        lacking(f"the model {repository} from huggingface.co")
    from sklearn.datasets import load_sample_images

    size = int(size)
    images = np.stack([photo[100 : 100 + size, :size] for photo in load_sample_images().images])
    images = images.transpose(0, 3, 1, 2)
    config = getattr(processor, "data_config", None)
    mean, std = (
        (config["mean"], config["std"]) if config else (processor.image_mean, processor.image_std)
    )
    x = torchvision.transforms.Normalize(mean, std)(torch.tensor(images) / 255)
    with torch.no_grad():
        expected = model(pixel_values=x).pooler_output
    found = backbone.features(images, name, CPU)
    assert found.shape == (2, width)
    np.testing.assert_allclose(found, expected, atol=0.01, rtol=0.01)


def test_features_are_computed_once_and_an_interrupted_pass_goes_on(folder, monkeypatch):
    monkeypatch.setattr(backbone, "_SHARD", 32)
    x, reports = kit.photos().x, []
    with kit.interrupted("Computing features", after=4):
        backbone.features(x, folder, CPU)
    with progress.listening(lambda what, *counts: reports.extend([counts] * ("Comp" in what))):
        features = backbone.features(x, folder, CPU)
    assert (reports[0], reports[-1]) == ((64, 120), (120, 120))
    np.testing.assert_allclose(backbone.features(x[5:], folder, CPU), features[5:], atol=0.01)

    with monkeypatch.context() as patch:
        patch.delattr(backbone, "_load")
        assert np.array_equal(backbone.features(x, folder, CPU), features)
    assert not np.array_equal(backbone.features(x, f"{folder}@40", CPU), features)
    kit.tiny_backbone(folder, seed=1)
    assert not np.array_equal(backbone.features(x, folder, CPU), features)


def test_features_that_would_take_hours_say_so(folder, monkeypatch):
    clock = iter(range(0, 10**9, 32 * 60))  # a minute an image
    monkeypatch.setattr(backbone, "perf_counter", lambda: next(clock))
    with pytest.warns(UserWarning, match=r"on this CPU may take about 2\.0 hours"):
        backbone.features(kit.photos().x, folder, CPU)


def test_a_run_on_a_local_backbone_resumes_from_another_directory(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = ad.Run("run", kit.photos(), seed=0, set={"learner.backbone": "backbone@24"})
    assert run.recipe.learner.backbone == f"{folder}@24"
    monkeypatch.chdir("run")
    assert ad.Run(".").step().metrics["accuracy"] > 0.6
    assert backbone.features(load_task("digits", 20).x, folder, CPU).shape == (29, 12)  # grey


@pytest.mark.parametrize("fault", ["model.safetensors", "config.json", "preprocessor_config.json"])
def test_a_faulty_backbone_is_named_and_can_be_replaced(folder, tmp_path, fault):
    broken = shutil.copytree(folder, tmp_path / "broken")
    (broken / fault).write_text("other")
    run = ad.Run(tmp_path / "run", kit.photos(), set={"learner.backbone": str(broken)})
    with pytest.raises(ad.Error, match=f"Cannot load the backbone {broken}"):
        run.step()
    assert ad.Run(run.folder, set={"learner.backbone": folder}).step().round == 0


def test_layouts_come_from_pretrained_features_or_the_runs_own_network(whole, folder, tmp_path):
    pretrained = ad.Run(tmp_path / "a", kit.photos(), set={"learner.backbone": folder})
    for run, features, caption in [
        (pretrained, "pretrained", f"{folder} features"),
        (whole.fork(tmp_path / "b"), "model", "the model's features at round 3"),
    ]:
        before = Layout.load(layout_path(run.folder, "pca"))
        run.relayout(features)
        for name in ("pca", "tsne"):
            layout = Layout.load(layout_path(run.folder, name))
            assert layout.caption.endswith(caption)
            assert np.isfinite(layout.xy).all()
            assert not np.allclose(layout.xy, before.xy)
