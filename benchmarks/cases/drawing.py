"""The map: its layout against openTSNE, and a live round against a rebuilt HoloViews overlay."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import holoviews as hv
import numpy as np
import panel as pn
from bokeh.document import Document
from bokeh.protocol import Protocol
from openTSNE import TSNE
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier

from aal_dash import projections
from aal_dash.core.layout import Layout, layout_path
from aal_dash.core.store import Log
from aal_dash.core.types import Array
from aal_dash.tasks import load_task
from aal_dash.viz import frames
from aal_dash.viz.live import stays
from aal_dash.viz.live.map import Map
from aal_dash.viz.scene import Scene, Story
from benchmarks.cases import Result, Timed, timed
from benchmarks.synthetic import quick_run


def tsne(seed: int) -> Result:
    """Both start from the pixels, and reduce them to 50 principal components."""
    task = load_task("mnist")
    pixels, labels = task.x.reshape(len(task.x), -1), np.r_[task.pool.truth, task.test_labels]

    def accuracy(xy: Array) -> Any:
        return np.mean(KNeighborsClassifier(10).fit(xy, labels).predict(None) == labels)

    def peer() -> Any:
        reduced = PCA(50, random_state=seed).fit_transform(pixels.astype(np.float32))
        return np.asarray(TSNE(random_state=seed).fit(reduced))

    mine = timed(lambda: projections.tsne(pixels, "pixels").xy, accuracy)
    theirs = timed(peer, accuracy)
    return mine, theirs, "10-neighbour accuracy", mine.quality >= theirs.quality - 0.02


def redraw(seed: int) -> Result:
    """From a history with a new round to the message for the browser, at 70,000 points."""
    hv.extension("bokeh")
    with tempfile.TemporaryDirectory() as folder:
        run = quick_run(Path(folder), 70_000, seed)
        run.advance(rounds=50)
        log, layout = Log(folder), Layout.load(layout_path(Path(folder), "pca"))
        assert layout
        first = Story(log.read(), log.folder)
        (chart := Map(first)).place(layout)

        def ours() -> int:
            story = Story(log.history, log.folder, first.groups)
            chart.show(Scene(story, story.rounds - 1))
            return int(stays.shown(chart.train).sum())

        def peer() -> int:
            frame = frames.scatter(log.history, layout, len(log.history.rounds) - 1)
            style = {"color": "group", "cmap": "Category10", "show_legend": False}
            layers = [hv.Points(frame, ["x", "y"], "group").opts(alpha=0.2, **style)]
            for part, marker in (("train", "circle"), ("added", "triangle"), ("deleted", "x")):
                points = hv.Points(frame[frame[part]], ["x", "y"], "group")
                layers.append(points.opts(marker=marker, **style))
            pane.object = hv.Overlay(layers)
            return len(layers[1])

        pane = pn.pane.HoloViews()
        ours(), peer()
        pages = Document(), Document()
        pages[0].add_root(chart.figure)
        pages[1].add_root(pn.Column(pane).get_root(pages[1]))
        sides, rounds = [_sending(*each) for each in zip((ours, peer), pages, strict=True)], []
        for _ in range(9):
            run.step()
            log.read()
            rounds.append([timed(side, float) for side in sides])
    mine, theirs = (
        Timed(median(t.seconds for t in each), each[-1].quality)
        for each in zip(*rounds, strict=True)
    )
    return mine, theirs, "training points drawn", mine.quality == theirs.quality


def _sending(update: Callable[[], int], page: Any) -> Callable[[], int]:
    events: list[Any] = []
    page.on_change(lambda event: events.append(event))

    def send() -> int:
        drawn = update()
        assert Protocol().create("PATCH-DOC", events).content_json
        events.clear()
        return drawn

    return send
