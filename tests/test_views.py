"""The notebook's views and a round's display, checked against the run's own tables."""

import re
from collections import Counter

import holoviews as hv
import numpy as np
import pytest
from bokeh.models import Legend
from sklearn.naive_bayes import GaussianNB

import aal_dash as ad

VIEWS = ["scatter", "grid", "network", "bars", "shift", "curve"]


def quick(folder, labels, **options):
    x = np.random.default_rng(0).normal(size=(len(labels), 3))
    recipe = ad.Recipe(learner=GaussianNB(), start=9, add=ad.Random(4), delete=ad.Random(2))
    return ad.Run(folder, ad.Arrays(x, labels, **options), recipe, seed=0)


def draw(view, run, *arguments):
    options = {"layout": "pca"} if view == "scatter" else {}
    return getattr(ad.plot, view)(run, *arguments, **options)


def moved(run, action, first, last):
    picks = run.picks
    return picks[(picks.action == action) & picks["round"].between(first, last)]


def training(run, round):
    return Counter(moved(run, "add", 0, round).id) - Counter(moved(run, "delete", 0, round).id)


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    run = ad.Run(
        tmp_path_factory.mktemp("pairs"), "toy-affinity", "paper-aal", 0, set={"learner.epochs": 2}
    )
    run.advance(rounds=4)
    return run


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    run = quick(tmp_path_factory.mktemp("classes"), list("abc") * 30)
    run.advance(rounds=6)
    return run


@pytest.mark.parametrize("round", [0, None])
@pytest.mark.parametrize("view", VIEWS)
def test_every_view_renders_and_can_be_restyled(pairs, view, round):
    plain = hv.render(draw(view, pairs, round))
    assert "toy-affinity (synthetic)" in plain.title.text
    options = {"width": 333, "title": "Mine", "fontsize": {"xlabel": 20}, "show_grid": False}
    mine = hv.render(draw(view, pairs, round).opts(**options))
    assert (mine.width, mine.title.text) == (333, "Mine")
    assert mine.ygrid[0].grid_line_color is None
    assert view == "scatter" or mine.xaxis[0].axis_label_text_font_size == "20pt"


@pytest.mark.parametrize(("so_far", "first"), [(False, 3), (True, 0)])
def test_the_scatter_marks_the_picks(classes, so_far, first):
    view = ad.plot.scatter(classes, 3, "pca", so_far)
    layers = {layer.label: set(layer["id"]) for layer in view if layer.label}
    assert layers.pop("added") == set(moved(classes, "add", first, 3).id)
    assert layers.pop("deleted") == set(moved(classes, "delete", first, 3).id)
    assert set().union(*layers.values()) == set(training(classes, 3))
    for name, ids in layers.items():
        assert {"abc"[int(id) % 3] for id in ids} == {name}


def test_the_grid_filters_by_reason(pairs):
    _, added, deleted = ad.plot.grid(pairs, 2, ["greedy", "deleted"])
    greedy = moved(pairs, "add", 0, 2).query("reason.str.startswith('greedy')")
    assert sorted(zip(added["id"], added["round"], strict=True)) == sorted(
        zip(greedy.id, greedy["round"], strict=True)
    )
    assert sorted(deleted["id"]) == sorted(moved(pairs, "delete", 0, 2).id)


def test_the_bars_count_the_training_set(classes):
    bars, _ = ad.plot.bars(classes, 4)
    expected = Counter("abc"[int(id) % 3] for id in training(classes, 4))
    assert dict(zip(bars["group"], bars["count"], strict=True)) == expected


def test_the_networks_nodes_count_additions_since_deleted(classes):
    added_in, expected = {}, [0] * 6
    for pick in classes.picks.itertuples():
        if pick.action == "add":
            added_in[pick.id] = pick.round
        else:
            expected[added_in[pick.id]] += 1
    assert list(ad.plot.network(classes))[-1]["later_deleted"].tolist() == expected


def test_curves_of_runs_with_one_name_are_told_apart(classes, tmp_path):
    forks = [classes.fork(tmp_path / part / "same" / "run", 3) for part in "ab"]
    lines = [line for line in ad.plot.curve(forks, x="train") if line.label]
    assert [line.label for line in lines] == ["a/same/run", "b/same/run"]
    np.testing.assert_allclose(lines[0].array(), classes.rounds[["train", "accuracy"]][:4])


@pytest.mark.parametrize("view", ["scatter", "bars", "curve"])
def test_names_stay_text(tmp_path, view):
    run = quick(tmp_path, ["$$a$$", "{b}", "<c>", "0"] * 9, name="{0} $$x$$")
    run.step()
    figure = hv.render(draw(view, run))
    assert figure.title.text.replace("\u200b", "").startswith("{0} $$x$$")
    assert "$$" not in figure.title.text


def test_many_classes_do_not_fill_the_legend(tmp_path):
    run = quick(tmp_path, np.arange(400) % 100)
    run.step()
    legend = hv.render(draw("scatter", run)).select_one({"type": Legend})
    assert [item.label.value for item in legend.items] == ["training set", "added"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda run: ad.plot.grid(run), "drug-target pairs"),
        (lambda run: ad.plot.grid(run, reasons="gredy"), "greedy"),
        (lambda run: ad.plot.bars(run, 6), "no round 6"),
        (lambda run: ad.plot.curve(run, metric="coverage"), "accuracy"),
        (lambda run: ad.plot.curve([]), "at least one run"),
    ],
)
def test_mistakes_are_named(classes, call, message):
    with pytest.raises(ad.Error, match=message):
        call(classes)


def test_a_round_shows_thumbnails_reasons_and_metrics(tmp_path):
    run = ad.Run(tmp_path, "digits", seed=0, set={"learner": GaussianNB(), "start": 40})
    first, second = run.step()._repr_html_(), run.step()
    assert first.count("<img") == 32
    assert "and 8 more" in first
    html = second._repr_html_()
    picks = run.picks.query("round == 1")
    assert html.count("<img") == len(picks) == len(second.added) + len(second.deleted)
    for text in (*picks.reason, *picks.id, f"{run.rounds.accuracy[1]:.3f}"):
        assert text in re.split("[<>]", html.replace(": ", "<").replace(" <", "<"))


def test_a_round_shows_names_as_text(tmp_path):
    run = quick(tmp_path, ["<i>", "&amp;"] * 15, ids=[f"<u>{i}" for i in range(30)])
    html = run.step()._repr_html_()
    assert all(text in html for text in ("&lt;i&gt;", "&amp;amp;", "&lt;u&gt;"))
    assert "<i>" not in html
    assert "<u>" not in html
