"""PCA and t-SNE: awkward inputs, a pool cut into regions, and what is stored."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier

import aal_dash as ad
from aal_dash import layouts, projections
from aal_dash.core.layout import layout_path
from aal_dash.core.store import Log

RNG = np.random.default_rng(0)
AWKWARD = {
    "1 row": (RNG.normal(size=(1, 5)), "too few distinct"),
    "3 rows": (RNG.normal(size=(3, 5)), "too few distinct"),
    "20 rows": (RNG.normal(size=(20, 5)), "6 neighbours"),
    "1 feature": (RNG.normal(size=(20, 1)), "6 neighbours"),
    "all equal": (np.ones((50, 4)), "too few distinct"),
    "5 distinct": (np.tile(RNG.normal(size=(5, 8)), (60, 1)), "too few distinct"),
    "15 distinct": (np.tile(RNG.normal(size=(15, 80)), (21, 1)), "4 neighbours"),
}


@pytest.fixture
def run(tmp_path):
    x, y = make_blobs(40, 4, random_state=0)
    return ad.Run(tmp_path / "run", ad.Arrays(x, y), seed=0)


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_inputs_get_finite_places_and_a_true_caption(case):
    features, caption = AWKWARD[case]
    pca, tsne = projections.pca(features, "it"), projections.tsne(features, "it")
    assert caption in tsne.caption
    for layout in (pca, tsne):
        assert layout.xy.shape == (len(features), 2)
        assert np.isfinite(layout.xy).all()
    assert len(np.unique(tsne.xy, axis=0)) == len(np.unique(features, axis=0))


def test_pca_agrees_with_scikit_learn():
    x = RNG.normal(size=(200, 6)) * [9, 5, 1, 1, 1, 1] + 3
    expected = PCA(2).fit_transform(x)
    np.testing.assert_allclose(abs(projections.pca(x, "it").xy), abs(expected), atol=1e-3)


def test_a_pool_cut_into_regions_keeps_its_clusters(monkeypatch):
    monkeypatch.setattr(projections, "_SAMPLE", 500)
    x, y = make_blobs(1000, 10, centers=4, random_state=0)
    layout = projections.tsne(x, "it")
    assert len(np.unique(layout.xy, axis=0)) == 1000
    near = KNeighborsClassifier(1).fit(layout.xy[:500], y[:500])
    assert near.score(layout.xy[500:], y[500:]) == 1


def test_runs_on_the_same_data_share_one_tsne(run, tmp_path, monkeypatch):
    first = layouts.ensure(Log(run.folder), "tsne")
    monkeypatch.delattr(projections, "tsne")
    x, y = make_blobs(40, 4, random_state=0)
    other = ad.Run(tmp_path / "other", ad.Arrays(x, y), seed=1)
    np.testing.assert_array_equal(layouts.ensure(Log(other.folder), "tsne").xy, first.xy)


def test_a_damaged_layout_is_made_again(run):
    before = layouts.ensure(Log(run.folder), "pca")
    layout_path(run.folder, "pca").write_bytes(b"half a file")
    np.testing.assert_allclose(layouts.ensure(Log(run.folder), "pca").xy, before.xy, atol=1e-5)


def test_the_models_own_features_can_give_the_layouts(run):
    run.step()
    run.relayout("model")
    for name in ("pca", "tsne"):
        assert "the model's features at round 0" in layouts.ensure(Log(run.folder), name).caption


def test_mistakes_are_named(run):
    with pytest.raises(ad.Error, match="umap"):
        layouts.ensure(Log(run.folder), "umap")
    with pytest.raises(ad.Error, match="task of images"):
        run.relayout("pretrained")
