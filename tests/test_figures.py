"""Exported figures, read back as a journal's production desk would."""

import shutil
import subprocess
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB

import aal_dash as ad

OF_ONE_RUN = {"curves", "curves-train", "bars", "shift", "pca", "tsne"}
OF_SEVERAL = {"curves-seeds", "differences", "picks"}
ON_THE_GRID = {"heat-map", "density", "greedy", "greedy-density"}


def stems(files, suffix):
    return {path.stem for path in files if path.suffix == suffix}


def output(*line):
    return subprocess.run(line, capture_output=True, text=True, check=True).stdout


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, recipes = tmp_path_factory.mktemp("study"), ["paper-aal", "paper-random"]
    study = ad.Study(folder, "toy-affinity", recipes, 2, subset=1000, set={"learner.epochs": 3})
    for recipe, seed in study.status[["recipe", "seed"]].to_numpy():
        study[recipe, seed].advance(rounds=5)
    return study


@pytest.fixture(scope="module")
def pdfs(study, tmp_path_factory):
    # A user's own settings must neither reach the figures nor be changed by them.
    own = {"savefig.bbox": "tight", "pdf.fonttype": 3, "font.size": 30}
    with matplotlib.rc_context(own):
        files = ad.figures(study, tmp_path_factory.mktemp("pdf"))
        assert {key: matplotlib.rcParams[key] for key in own} == own
    return {path.name: path for path in files}


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    x, y = load_iris(return_X_y=True)
    task = ad.Arrays(x, np.array(["$5 to $x^{$", "<b>&", "=1+1"])[y], name="50% & <i>")
    policies = {"add": ad.Top("entropy", 6), "delete": ad.Bottom("entropy", 2)}
    recipe = ad.Recipe(name="../_a_1 #$", learner=GaussianNB(), start=15, **policies)
    run = ad.Run(tmp_path_factory.mktemp("awkward"), task, recipe, 0)
    run.advance(rounds=4)
    return run


def test_a_study_gets_every_figure_and_table_with_its_data(pdfs):
    each = {
        f"{kind}-paper-{r}"
        for kind in ("tsne", "trajectory", "trajectories")
        for r in ("aal", "random")
    }
    expected = OF_ONE_RUN | OF_SEVERAL | ON_THE_GRID | each | {"origins-paper-aal"}
    tables = {"table-1", "table-2", "table-3", "table-differences"}
    assert stems(pdfs.values(), ".pdf") == expected
    assert stems(pdfs.values(), ".tex") == tables
    assert stems(pdfs.values(), ".csv") == expected | tables | {"summary"}
    assert set(pdfs.values()) == set(pdfs["curves.pdf"].parent.iterdir())


def test_pdfs_have_exact_widths_and_embedded_truetype(pdfs, program):
    widths = {}
    for path in (path for path in pdfs.values() if path.suffix == ".pdf"):
        fonts = output(program("pdffonts"), path).splitlines()[2:]
        assert fonts
        assert all("TrueType" in font and font.split()[-5] == "yes" for font in fonts), fonts
        size = output(program("pdfinfo"), path).partition("Page size:")[2].split()
        widths[path.stem] = round(float(size[0]) / 72, 4)
        assert "synthetic" in output(program("pdftotext"), path, "-")
    assert set(widths.values()) == {3.3, 6.9}
    assert (widths["curves"], widths["bars"]) == (3.3, 6.9)
    assert "image" in output(program("pdfimages"), "-list", pdfs["tsne.pdf"]).splitlines()[2]


def test_the_csvs_hold_what_the_runs_did(study, pdfs):
    picks = study["paper-aal", 0].picks
    trajectory = pd.read_csv(pdfs["trajectory-paper-aal.csv"])
    assert sorted(zip(trajectory["id"], trajectory["round"], strict=True)) == sorted(
        zip(picks["id"], picks["round"], strict=True)
    )
    greedy = picks[picks["reason"].str.startswith("greedy")]
    assert sorted(pd.read_csv(pdfs["greedy.csv"])["id"]) == sorted(greedy["id"])
    deleted = picks[picks["action"] == "delete"]
    origins = pd.read_csv(pdfs["origins-paper-aal.csv"]).groupby("deleted_in")["count"].sum()
    assert origins.to_dict() == deleted.groupby("round").size().to_dict()
    places = pd.read_csv(pdfs["tsne-paper-aal.csv"])
    assert set(places.query("deleted == 1")["id"]) == set(deleted["id"])
    assert places["train"].sum() == study["paper-aal", 0].rounds["train"].iloc[-1]
    means = study.rounds.query("recipe == 'paper-random'").groupby("bought")["coverage"].mean()
    curve = pd.read_csv(pdfs["curves.csv"]).query("recipe == 'paper-random'")
    assert curve["mean"].tolist() == pytest.approx(means.tolist())
    for name, by in (("density", "recipe"), ("bars", ["recipe", "size"])):
        totals = pd.read_csv(pdfs[f"{name}.csv"]).groupby(by)["share"].sum()
        assert totals.to_numpy() == pytest.approx(1, abs=1e-3)


def test_a_csv_of_rounds_draws_the_comparison_again(study, pdfs, command, tmp_path):
    (tmp_path / "toy.csv").write_text(command("rounds", study.folder, "--counts").stdout, "utf-8")
    command(
        "figures", tmp_path / "toy.csv", tmp_path, "--format=png", "--width=single", "--target=0.3"
    )
    assert stems(tmp_path.iterdir(), ".png") == OF_ONE_RUN - {"pca", "tsne"} | OF_SEVERAL - {
        "picks"
    }
    assert {Image.open(path).width for path in tmp_path.glob("*.png")} == {990}
    for name in ("table-1.csv", "table-2.csv", "table-3.csv", "bars.csv"):
        assert (tmp_path / name).read_text("utf-8") == pdfs[name].read_text("utf-8")


def test_names_stay_text(awkward, tmp_path):
    files = ad.figures(awkward, tmp_path / "out", "svg", width="double")
    assert {path.parent for path in files} == {tmp_path / "out"}
    assert stems(files, ".svg") == OF_ONE_RUN | {"tsne-_a_1", "origins-_a_1"}
    for name, texts in (("tsne", {"$5 to $x^{$", "<b>&", "=1+1"}), ("curves", {"../_a_1 #$"})):
        svg = ElementTree.parse(tmp_path / "out" / f"{name}.svg").getroot()
        assert svg.get("width") == "496.8pt"
        assert texts <= set(svg.itertext())
    assert "'=1+1" in set(pd.read_csv(tmp_path / "out" / "bars.csv")["group"])
    latex = (tmp_path / "out" / "table-1.tex").read_text()
    assert r"50\% \& $<$i$>$" in latex
    assert r"../\_a\_1 \#\$ &" in latex


def test_a_gif_has_a_frame_a_round_up_to_the_one_asked_for(awkward, study, tmp_path):
    for run in (awkward, study["paper-aal", 0]):
        out = tmp_path / run.folder.name
        (gif,) = (p for p in ad.figures(run, out, "svg", round=2, gif=True) if p.suffix == ".gif")
        with Image.open(gif) as animation:
            assert animation.n_frames == 3
        assert pd.read_csv(out / "shift.csv")["round"].max() == 2


def test_runs_on_different_data_get_a_folder_each_even_at_round_0(awkward, study, tmp_path):
    files = ad.figures([awkward, study], tmp_path, "svg", round=0)
    assert {path.parent.name for path in files} == {
        "50-i",
        "toy-affinity-synthetic-subset-of-1-000",
    }


def test_kiba_figures_stay_under_2_mb(data, tmp_path):
    changes = {"batch": 4000, "learner.epochs": 1}
    run = ad.Run(tmp_path / "run", "kiba", "paper-aal", 0, set=changes)
    run.advance(rounds=4)
    layouts = run.folder / "layouts"
    shutil.copy(layouts / "pca.npz", layouts / "tsne.npz")  # as many points, without the wait
    files = [path for path in ad.figures(run, tmp_path, width="double") if path.suffix == ".pdf"]
    assert stems(files, ".pdf") > ON_THE_GRID
    assert max(path.stat().st_size for path in files) < 2_000_000


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"format": "jpg"}, "Unknown format"),
        ({"width": "wide"}, "single, double or"),
        ({"width": 500}, "2.5 to 14"),
        ({"round": -1}, "no round -1"),
        ({"metric": "f1"}, "Unknown metric"),
    ],
)
def test_a_bad_option_is_named_before_anything_is_written(awkward, tmp_path, options, cause):
    with pytest.raises(ad.Error, match=cause):
        ad.figures(awkward, tmp_path, **options)
    assert not any(tmp_path.iterdir())


def test_nothing_to_draw_is_said(tmp_path):
    with pytest.raises(ad.Error, match="no run in"):
        ad.figures(tmp_path, tmp_path / "out")
    with pytest.raises(ad.Error, match="No run has a finished round"):
        ad.figures(ad.Run(tmp_path / "new"), tmp_path / "out")
