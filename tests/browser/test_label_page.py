"""Uploading data and labelling it, in a real browser."""

import numpy as np
import pandas as pd
from playwright.sync_api import expect

import aal_dash as ad
from tests.fixtures import lab

CLASS = lab.samples().set_index("id").label


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def upload(page, button, path):
    with page.expect_file_chooser() as chooser:
        page.get_by_text(button, exact=True).click()
    chooser.value.set_files(path)


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_text(button, exact=True).click()
    return pd.read_csv(download.value.path(), keep_default_na=False)


def item(page):
    return page.locator("[data-item]").get_attribute("data-item")


def type_in(page, text):
    field = page.get_by_placeholder("then Enter")
    field.fill(text)
    field.press("Enter")


def test_upload_label_two_batches_and_take_the_predictions_home(serve, page, tmp_path):
    table = lab.samples(labelled=12).rename(columns={"label": "<b>finding"})
    page.goto(serve(tmp_path / "runs"))
    click(page, "Your data")
    upload(page, "Choose your data", lab.save(table, tmp_path, "semicolons.csv"))
    expect(page.locator("[data-summary]")).to_contain_text("120 items, 0 of them labelled")
    page.locator("select", has_text="category").last.select_option("label")
    expect(page.locator("[data-summary]")).to_contain_text("label '<b>finding'")
    expect(page.locator("[data-summary]")).to_contain_text("12 of them labelled")
    page.get_by_label("Batch").fill("4")
    page.get_by_label("Batch").press("Enter")
    click(page, "Start")

    expect(page.get_by_text("4 pending · 12 bought")).to_be_visible()
    first = item(page)
    type_in(page, "a slip")
    expect(page.get_by_role("button", name="4 · a slip")).to_be_visible()
    click(page, "Undo (U)")
    expect(page.get_by_text("4 pending · 13 bought")).to_be_visible()
    expect(page.get_by_role("button", name="a slip")).to_be_hidden()
    assert item(page) == first
    for left in (3, 2, 1):
        page.keyboard.press({"NA": "1", "benign": "2", "épithélial": "3"}[CLASS[item(page)]])
        expect(page.get_by_text(f"{left} pending ·")).to_be_visible()
    page.keyboard.press("s")
    expect(page.get_by_text("Nothing waits for a label")).to_be_visible()

    click(page, "Next batch")
    expect(page.get_by_text("4 pending · 15 bought")).to_be_visible()
    sheet = downloaded(page, "Batch as CSV")
    sheet["label"] = CLASS[sheet.id].to_numpy()
    upload(page, "Upload the filled sheet", lab.save(sheet, tmp_path, "sheet.xlsx"))
    expect(page.get_by_text("4 labels stored; 0 pending")).to_be_visible()
    expect(page.get_by_text("Nothing waits for a label")).to_be_visible()

    ranked = downloaded(page, "Predictions").set_index("id")
    known = ranked.label[ranked.label != ""]
    assert (len(ranked), len(known)) == (120, 19)
    assert known.to_dict() == CLASS[known.index].to_dict()
    run = ad.Run(tmp_path / "runs" / "semicolons-1")
    assert ranked.prediction.to_dict() == run.predict().set_index("id").prediction.to_dict()
    # The page draws the seed, so this leaves room. Guessing the commonest class gives 0.41.
    assert (ranked.prediction == CLASS[ranked.index]).mean() > 0.6
    assert {"undo", "skip"} < set(downloaded(page, "Labels").outcome)
    expect(page.get_by_text("not a random sample")).to_be_visible()
    click(page, "Views")
    expect(page.locator("[data-figure=Bought] b")).to_have_text("19")

    run.ask()
    click(page, "Label")
    expect(page.get_by_text("4 pending · 19 bought")).to_be_visible()
    page.keyboard.press("f")  # once, though the page has been shown twice
    page.keyboard.press("u")
    expect(page.get_by_text("4 pending · 20 bought")).to_be_visible()


def test_two_tabs_cannot_overwrite_each_other_unseen(serve, page, tmp_path):
    drugs = pd.DataFrame({"drug": ["<i>a", "b"], "smiles": lab.SMILES[:2]})
    run = ad.Run(tmp_path / "lab", ad.Pairs(drugs, ["P", "Q"], unit="nM"), set={"batch": 4})
    first = run.ask().id[0]
    other, url = page.context.new_page(), serve(tmp_path)
    for tab in (page, other):
        tab.goto(url)
        expect(tab.locator("[data-item] img")).to_be_visible()
        assert item(tab) == first
    type_in(other, "35")
    expect(page.get_by_role("alert")).to_contain_text(f"{first} was labelled 35")
    type_in(page, ">10000")
    expect(page.get_by_role("alert")).to_contain_text("Yours, >10000, is not stored")
    assert run.labels.label.tolist() == [35]
    click(page, "Replace it with mine")
    expect(page.get_by_text(f"{first} is stored as >10000")).to_be_visible()
    click(other, "Undo (U)")
    expect(other.get_by_role("alert")).to_contain_text("answered again elsewhere")
    assert run.labels.outcome.tolist() == ["measurement", "correction"]


def test_suspects_are_checked_again_and_return_to_training(serve, page, tmp_path):
    y = np.arange(200) % 2
    x = 4 * np.eye(2)[y] + np.random.default_rng(0).normal(0, 0.5, (200, 2))
    y[:2] = 1, 0
    run = ad.Run(tmp_path / "runs" / "lab", ad.Arrays(x, kind="classes"), seed=0)
    run.tell({row: "ab"[y[row]] for row in range(100)})
    run.ask()
    page.goto(serve(tmp_path / "runs"))
    click(page, "Check these again (2)")
    expect(page.locator("[data-item]")).to_contain_text("chance of being wrong")
    first = item(page)
    page.keyboard.press("s")
    expect(page.locator("[data-item]")).not_to_have_attribute("data-item", first)
    for _ in range(2):
        shown = item(page)
        type_in(page, "a")  # which corrects item 0, and confirms item 1
        expect(page.get_by_text(f"{shown} is stored as a")).to_be_visible()
        expect(page.locator("[data-item]")).not_to_have_attribute("data-item", shown)
    expect(page.locator("[data-item]")).to_contain_text("picked as")
    again = run.labels.tail(2).set_index("id").outcome.to_dict()
    assert again == {"0": "correction", "1": "replicate"}
    run.ask(more=True)
    assert run.rounds.train.iloc[-1] == 100
