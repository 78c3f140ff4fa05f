"""The Compare page and the Export button, in a real browser."""

import re
import zipfile

import pandas as pd
import pytest
from playwright.sync_api import expect

import aal_dash as ad

MODELS = """name => [...Bokeh.documents[0].all_models].filter(model => model.name == name)"""


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def wait_for(page, name, condition):
    """Until the Bokeh models of that name, as `found`, meet a condition."""
    page.wait_for_function(
        f"name => {{ const found = ({MODELS})(name); return {condition} }}", arg=name
    )


def exported(page):
    with page.expect_download() as download:
        page.get_by_text("Export", exact=True).click()
    return zipfile.ZipFile(download.value.path())


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root, recipes = tmp_path_factory.mktemp("runs"), ["paper-aal", "paper-random"]
    options = {"subset": 1000, "set": {"learner.epochs": 3}}
    study = ad.Study(root / "<b>toy", "toy-affinity", recipes, 2, **options)
    for recipe, seed in study.status[["recipe", "seed"]].to_numpy():
        study[recipe, seed].advance(rounds=5 if recipe == "paper-aal" else 4)
    return root


def test_a_study_is_set_up_followed_paused_and_resumed(serve, page, tmp_path):
    page.goto(serve(tmp_path))
    click(page, "Compare")
    page.get_by_label("Seeds").fill("many")
    page.get_by_label("Seeds").press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Seeds must be a whole number")
    for label, text in (("Seeds", "2"), ("Workers", "1"), ("Rounds", "15")):
        page.get_by_label(label, exact=True).fill(text)
        page.get_by_label(label, exact=True).press("Enter")
    expect(page.get_by_text("4 runs, each to 15 rounds.")).to_be_visible()
    click(page, "Start study")

    expect(page.get_by_text(re.compile("Provisional: . runs are unfinished"))).to_be_visible()
    click(page, "Pause")
    expect(page.get_by_role("status")).to_contain_text("Paused")
    study = ad.Study(tmp_path / "digits-study-1")
    assert study.status["rounds"].sum() < 60
    click(page, "Resume")
    expect(page.get_by_role("status")).to_contain_text("4 finished")
    verdict = study.compare().verdict.splitlines()[0]
    expect(page.locator("[data-verdict]")).to_have_text(verdict)
    wait_for(page, "means", "found[0].data_source.data.y.map(y => y.length).join() == '15,15'")


def test_the_tabs_show_a_study_and_export_it(serve, page, runs):
    page.goto(serve(runs))
    click(page, "Compare")
    expect(page.get_by_text("<b>toy").last).to_be_visible()
    expect(page.get_by_text("Labels bought to reach coverage 0.3")).to_be_visible()
    page.get_by_placeholder("Target").fill("0.01")
    page.get_by_placeholder("Target").press("Enter")
    page.locator("select", has_text="against").select_option(label="against training set size")
    expect(page.get_by_text("Training set size to reach coverage 0.01")).to_be_visible()
    with exported(page) as archive:
        assert {"density.pdf", "differences.pdf", "table-1.tex"} < set(archive.namelist())
        assert set(pd.read_csv(archive.open("summary.csv"))["target"]) == {0.01}

    click(page, "Seeds")
    drawn = "tile.data_source.data.image[0]?.some(value => value > 0)"
    wait_for(page, "tile", f"found.length == 4 && found.every(tile => {drawn})")

    click(page, "Side by side")
    sides = page.locator("[data-side] b:first-child")
    expect(sides).to_have_text(["Round 4", "Round 3"])
    page.locator(".noUi-handle").press("Home")
    expect(sides).to_have_text(["Round 0", "Round 0"])
    # The last two: the browser may still hold the models of the board that was shown first.
    wait_for(page, "grid", "found.length > 1 && found.at(-1).x_range === found.at(-2).x_range")
    click(page, "Map")
    wait_for(page, "train", "found.slice(-2).map(l => l.data_source.get_length()) == '320,256'")


def test_export_gives_the_run_as_of_the_shown_round(serve, page, runs):
    page.goto(serve(runs))
    expect(page.locator("[data-figure=Round] b")).to_have_text("3")
    page.locator(".noUi-handle").press("ArrowLeft")
    expect(page.locator("[data-figure=Round] b")).to_have_text("2")
    page.locator("select", has_text="SVG").select_option("SVG")
    with exported(page) as archive:
        assert "trajectory-paper-random.svg" in archive.namelist()
        assert pd.read_csv(archive.open("curves.csv"))["bought"].max() == 3 * 64
