"""The explorer's views without a browser: what they measure, and that each can be exported."""

import numpy as np
import pytest
from fixtures import kit
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import aal_dash as ad
from aal_dash.core.history import NEVER
from aal_dash.core.layout import Layout, layout_path
from aal_dash.core.store import Log
from aal_dash.viz import frames, inspection, measures
from aal_dash.viz.colouring import COLOURINGS
from aal_dash.viz.live import charts, errors, patterns
from aal_dash.viz.live.grid import Trajectory
from aal_dash.viz.live.map import Map
from aal_dash.viz.live.network import Network
from aal_dash.viz.live.why import Why
from aal_dash.viz.paper.mirror import mirror
from aal_dash.viz.paper.sheet import styled
from aal_dash.viz.scene import Empty, Scene, Selection, Story

PIXEL = np.array([0.01, 0.01])


def story_of(run, rounds):
    run.advance(rounds=rounds)
    return Story(Log(run.folder).read(), run.folder)


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    run = ad.Run(tmp_path_factory.mktemp("classes"), kit.blobs(), kit.recipe(), seed=0)
    return run, story_of(run, 6)


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    run = ad.Run(
        tmp_path_factory.mktemp("pairs"), "toy-affinity", "paper-aal", 0, set={"learner": "gp"}
    )
    return run, story_of(run, 4)


def views_of(story):
    layout = Layout.load(layout_path(story.folder, "pca"))
    (chart := Map(story)).place(layout)
    views = [chart, charts.Curve(story), charts.Bars(story), charts.Shift(story), Network(), Why(0)]
    views += [
        errors.Quality(story),
        patterns.Remoteness(story, lambda: layout),
        patterns.Survival(),
    ]
    if story.pool.classes:
        return [*views, errors.Confusion(story)]
    return [*views, errors.Predicted(story), Trajectory(story), patterns.Explored()]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(1, 15)), min_size=1))
def test_survival_is_kaplan_and_meiers(stays):
    since, length = np.array(stays).T
    until = np.where(since + length > 12, NEVER, since + length)
    ages = np.minimum(until, 9) - since
    theirs = stats.ecdf(stats.CensoredData.right_censored(ages, until > 9)).sf
    ours = measures.survival(since, until, 9)
    assert ours == pytest.approx(theirs.evaluate(np.arange(ages.max() + 1)))


def test_remoteness_is_measured_against_an_items_own_class():
    x = np.array([[-1.0, 0], [1, 0], [-3, 0], [3, 0], [100, 90], [100, 110], [7, 7]])
    groups = frames.Groups("Class", ["a", "b"], ["#000000"] * 2, None)
    found = measures.remoteness(x, np.array([0, 0, 0, 0, 1, 1, np.nan]), groups)
    np.testing.assert_allclose(found, [0.5, 0.5, 1.5, 1.5, 1, 1, np.nan])


def test_explored_counts_the_drugs_and_targets_in_the_picks(pairs):
    run, story = pairs
    picks = [run.picks.query(f"round <= {round}") for round in range(4)]
    expected = [[each.drug.nunique(), each.target.nunique()] for each in picks]
    assert measures.explored(story.pool, story.stays, 4).tolist() == expected


def test_a_cell_of_the_confusion_matrix_selects_its_mistakes(tmp_path):
    run = ad.Run(tmp_path, kit.blobs(), kit.recipe(), seed=0)
    story = story_of(run, 1)
    predicted = run.predict().query("label.isna()")
    truth = predicted.id.astype(int) % 3
    mistakes = predicted[truth.astype(str) != predicted.prediction]
    (true, taken), wrong = next(iter(mistakes.groupby([truth, "prediction"]).id))
    at = np.array([int(taken) + 0.5, 2.5 - true])
    chosen = errors.Confusion(story).selection_at(Scene(story, 0), at, PIXEL)
    assert sorted(story.pool.ids[chosen.rows]) == sorted(wrong)


def test_an_arc_selects_what_it_stands_for(classes):
    run, story = classes
    until, since, count = story.origins.iloc[-1]
    top = np.array([since + until, until - since]) / 2
    chosen = Network().selection_at(Scene(story, 5), top, PIXEL)
    deleted = run.picks.query(f"action == 'delete' and round == {until}").id
    assert len(chosen.rows) == count
    assert set(story.pool.ids[chosen.rows]) <= set(deleted) & set(kit.added(run, since))


def test_a_search_finds_ids_drugs_and_parts(pairs):
    pool = pairs[1].pool
    for text, expected in (
        (pool.ids[7], [7]),
        (f"{pool.ids[9]}, {pool.ids[7]}", [7, 9]),
        (pool.targets[3], np.flatnonzero(pool.pairs[:, 1] == 3).tolist()),
        (pool.ids[-1][1:].upper(), [len(pool) - 1]),
        (".*", []),
    ):
        assert inspection.find(pool, text).rows.tolist() == expected


@pytest.mark.parametrize("kind", ["classes", "pairs"])
def test_each_colouring_parts_the_pool_and_follows_the_round(kind, request):
    story = request.getfixturevalue(kind)[1]
    for name, colouring in COLOURINGS.items():
        early, late = (colouring(Scene(story, round)).codes for round in (1, 3))
        assert len(set(late)) > 1, name
        assert np.array_equal(early, late) == (name == "label"), name


@pytest.mark.parametrize("kind", ["classes", "pairs"])
def test_each_view_is_exported_as_shown(kind, request, tmp_path):
    story = request.getfixturevalue(kind)[1]
    scene = Scene(story, 2, Selection(story.stays.row[::3], "some"))
    for view in views_of(story):
        note = view.show(scene)
        with styled():
            picture = mirror(view, note)
            picture.save(tmp_path / "view.svg")
        axes = picture.figure.axes[0]
        assert view.title in (tmp_path / "view.svg").read_text()
        assert axes.collections or axes.lines
        if isinstance(view, Map):
            counts = [len(layer.get_offsets()) for layer in axes.collections]
            marks = [len(scene.selection.rows), len(scene.added(2)), len(scene.deleted(2))]
            assert counts == [len(story.pool), *marks]


def test_a_view_with_nothing_to_show_says_why(tmp_path):
    recipe = kit.recipe(add=ad.Random(5), delete=None)
    story = story_of(ad.Run(tmp_path, kit.slope(), recipe, seed=0), 2)
    with pytest.raises(Empty, match="no committee"):
        COLOURINGS["uncertainty"](Scene(story, 1))
    for view, round, why in (
        (Why(0), 0, "starting set"),
        (Why(0), 1, "which were: random"),
        (patterns.Survival(), 1, "Nothing has been deleted"),
    ):
        with pytest.raises(Empty, match=why):
            view.show(Scene(story, round))
