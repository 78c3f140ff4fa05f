"""The built-in tasks, subsets of them, and tasks from a user's arrays."""

import numpy as np
import pandas as pd
import pytest
from fixtures import kit
from scipy import sparse

import aal_dash as ad
from aal_dash.tasks import TASKS, arrays, load_task


@pytest.mark.parametrize("name", ["digits", "toy-affinity"])
def test_offline_tasks_have_their_stated_shapes(name):
    assert load_task(name).shape == TASKS[name].shape


def test_generated_data_is_labelled_synthetic():
    assert load_task("toy-affinity").pool.title == "toy-affinity (synthetic)"


def test_kiba(data):
    task = load_task("kiba")
    pool = task.pool
    assert task.shape == TASKS["kiba"].shape
    assert (len(pool.drugs), len(pool.targets), len(set(pool.ids))) == (2111, 229, 118_254)
    assert pool.top.sum() == 995 + 35  # the top 1,000 ends in a tie
    cells = (data / "kiba" / "kiba_binding_affinity_v2.txt").read_text().splitlines()
    for row in (0, 60_000, -1):
        drug, target = pool.pairs[row]
        assert pool.truth[row] == float(cells[drug].split()[target])
        assert pool.ids[row] == f"{pool.drugs[drug]}/{pool.targets[target]}"


@pytest.mark.usefixtures("data")
def test_mnist():
    article, official = load_task("mnist"), load_task("mnist-official")
    assert (article.shape, len(article.test_labels)) == (TASKS["mnist"].shape, 21_000)
    assert (official.shape, len(official.test_labels)) == (TASKS["mnist-official"].shape, 10_000)
    assert official.pool.truth[:5].tolist() == [5, 0, 4, 1, 9]
    assert official.test_labels[:5].tolist() == [7, 2, 1, 0, 4]
    places = article.pool.ids.astype(int)  # an id is the image's place in the published files
    assert np.array_equal(article.x[:49_000], official.x[places])


@pytest.mark.usefixtures("data")
def test_cifar10():
    task = load_task("cifar10")
    assert task.shape == TASKS["cifar10"].shape
    assert task.x.shape == (60_000, 3, 32, 32)
    assert len(task.validation_labels) == 5000
    assert np.bincount(task.test_labels.astype(int)).tolist() == [1000] * 10
    assert ("JPEG copy" in task.pool.title) == (task.source["copy"] == "jpeg")
    assert task.inputs().validation is None  # free labels only for the recipe that asks

    def blueness(name):
        images = task.x[np.flatnonzero(task.pool.truth == task.pool.classes.index(name))]
        return images[:, 2].mean() - images[:, 0].mean()

    assert blueness("ship") > 10 > -10 > blueness("frog")


def test_a_subset_keeps_items_with_their_labels_and_is_remembered(tmp_path):
    whole, part = load_task("digits"), load_task("digits", 200)
    rows = [whole.pool.rows[id] for id in part.pool.ids]
    assert np.array_equal(part.x[:200], whole.x[rows])
    assert np.array_equal(part.pool.truth, whole.pool.truth[rows])
    assert (len(part.test_labels), part.pool.title) == (86, "digits (subset of 200)")
    assert load_task("toy-affinity", 400).pool.top_k == 10

    ad.Run(tmp_path, "digits", kit.recipe(), subset=200)
    assert set(ad.Run(tmp_path).step().added.id) < set(part.pool.ids)
    assert ad.Run(tmp_path, "digits").step().round == 1
    with pytest.raises(ad.Error, match="made on other data"):
        ad.Run(tmp_path, subset=300)
    with pytest.raises(ad.Error, match="holds 2 to 1,257 items"):
        load_task("digits", 5000)


def test_arrays_hold_out_30_percent_and_keep_names():
    x = pd.DataFrame({"size": np.arange(10.0), "flag": [True, False] * 5})
    y, ids = pd.Series([3, 10, 250, 3, 10] * 2), ["007", "7", *"abcdefgh"]
    task = ad.Arrays(x, y, ids=ids)
    assert (len(task.pool), len(task.test_labels)) == (7, 3)
    assert task.pool.classes == ("3", "10", "250")
    rows = task.x[:, 0].astype(int)
    assert sorted(rows) == list(range(10))
    assert task.pool.ids.tolist() == [ids[row] for row in rows[:7]]
    labels = task.pool.spell(np.r_[task.pool.truth, task.test_labels])
    assert labels == [str(y[row]) for row in rows]


def test_arrays_tell_classes_from_values():
    x, whole = np.eye(10), np.arange(10) % 2
    assert ad.Arrays(x, whole).pool.kind == "classes"
    assert ad.Arrays(x, whole / 1).pool.kind == "values"
    assert ad.Arrays(x, whole, kind="values").pool.metrics == ["rmse"]
    assert ad.Arrays(x, whole / 1, kind="classes").pool.classes == ("0.0", "1.0")
    search = ad.Arrays(x, whole, top=3)
    assert (len(search.pool), search.pool.metrics) == (10, ["coverage", "hits"])


@pytest.mark.parametrize(
    ("given", "kept"), [((5, 6), (1, 5, 6)), ((5, 6, 3), (3, 5, 6)), ((3, 5, 6), (3, 5, 6))]
)
def test_images_get_their_channels_first(given, kept):
    task = ad.Arrays(np.zeros((10, *given), np.uint8), np.arange(10) % 2)
    assert task.x.shape[1:] == kept
    assert (task.shape.images, task.shape.colour) == (True, kept[0] == 3)


X, Y = np.eye(4), [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (X, Y[:3], {}, r"4 items, but y has shape \(3,\)"),
        (Y, Y, {}, "one row of features an item"),
        (np.empty((0, 3)), [], {}, "one row of features an item"),
        ([["a"]] * 4, Y, {}, "dense array of numbers"),
        (sparse.eye(4), Y, {}, "dense array of numbers"),
        ([[1], [2], [np.nan], [4]], Y, {}, "missing or infinite number in row 2"),
        (X, ["a", None, "b", "a"], {}, "no label in row 1"),
        (X, ["a", float("nan"), "b", "a"], {}, "no label in row 1"),
        (X, [1.0, np.inf, 2, 3], {}, "finite numbers"),
        (X, list("abab"), {"top": 2}, "finite numbers"),
        (X, [1] * 4, {}, "1 distinct labels"),
        (np.ones((1001, 1)), range(1001), {}, "kind='values'"),
        (X, Y, {"ids": ["a", "b", "c", "a"]}, "'a' occurs 2 times"),
        (X, Y, {"ids": ["a"]}, "ids has shape"),
        (X, Y, {"top": 5}, "top between 1 and 4"),
        (X, Y, {"kind": "labels"}, "'classes' or 'values'"),
        (X, Y, {"test": (np.eye(3), Y[:3])}, "in the test set"),
        (X, Y, {"test": X}, r"test is a pair \(x, y\)"),
        (np.zeros((4, 8, 8, 4), np.uint8), Y, {}, "1 or 3 channels"),
        (np.broadcast_to(np.float32(0), (4, arrays.MAX_BYTES)), Y, {}, "limit of 16 GiB"),
    ],
)
def test_faulty_arrays_are_refused_by_cause(x, y, options, message):
    with pytest.raises(ad.Error, match=message):
        ad.Arrays(x, y, **options)


def test_arrays_in_place_of_a_task_point_to_arrays(tmp_path):
    for task in (X, (X, Y)):
        with pytest.raises(ad.Error, match=r"Arrays\(x, y\)"):
            ad.Run(tmp_path, task)
