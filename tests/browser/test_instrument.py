"""Inspecting, selecting, steering and sharing, as a visitor does them."""

import re
import shutil

import numpy as np
import pandas as pd
from fixtures import kit
from fixtures.driving import (
    MODEL,
    VIEW,
    VIEWS,
    blobs,
    choose,
    drawn,
    draws,
    figure,
    frame,
    press,
    reaches,
    says,
    until,
)
from playwright.sync_api import expect

import aal_dash as ad
from aal_dash.core.layout import Layout, layout_path

SPOT = f"""([name, x, y]) => {{
    const view = {VIEW}(name), box = view.el.getBoundingClientRect()
    return [box.x + view.frame.x_scale.compute(x), box.y + view.frame.y_scale.compute(y)]
}}"""
NO_SCROLLING = """() => {
    const all = (root) => [...root.querySelectorAll("*")]
        .flatMap((each) => [each, ...(each.shadowRoot ? all(each.shadowRoot) : [])])
    const boxes = all(document).filter((each) => each.matches(".bk-Figure, .bk-btn"))
        .map((each) => each.getBoundingClientRect())
    return [Math.max(...boxes.map((box) => box.right)), Math.max(...boxes.map((box) => box.bottom))]
}"""


def on_a_lattice(run):
    """Item i lies at column i % 10 and row i // 10, so that a test can aim at it."""
    row, column = np.divmod(np.arange(100), 10)
    Layout(np.c_[column, row], "A lattice").save(layout_path(run.folder, "pca"))
    return run


def spot(page, column, row):
    return page.evaluate(SPOT, ["map", column / 9 * 65_535, row / 9 * 65_535])


def selects(page, count):
    expect(page.locator("[data-selected]")).to_have_text(f"{count:,} selected")


def download(page, label, which=0):
    with page.expect_download() as arriving:
        page.get_by_role("button", name=label, exact=True).nth(which).click()
    return arriving.value


def find(page, text):
    page.get_by_placeholder("Find an id").fill(text)
    page.keyboard.press("Enter")


def test_a_deleted_point_tells_its_story_and_a_lasso_gives_exactly_its_items(runs, visit, page):
    run = on_a_lattice(blobs(runs / "lattice", size=143, readd=False))
    run.advance(rounds=4)
    ids = ad.Run(run.folder)._log.pool.ids.tolist()
    visit(run)
    gone = run.picks.query("action == 'delete' and round == 3").iloc[0]
    added = run.picks.query(f"action == 'add' and id == '{gone.id}'").iloc[0]
    row, column = divmod(ids.index(gone.id), 10)
    page.mouse.click(*spot(page, column, row))
    item = page.locator(f'[data-inspected="{gone.id}"]')
    expect(item).to_contain_text(f"Added in round {added['round']}: {added.reason}")
    expect(item).to_contain_text("Deleted in round 3: random")
    expect(item.locator("tr", has_text="label")).to_have_text(f"label{gone.label}")
    page.mouse.move(*spot(page, (column + 1) % 10, row))
    expect(page.locator(f'[data-inspected="{ids[10 * row + (column + 1) % 10]}"]')).to_be_visible()
    page.mouse.move(5, 5)
    expect(item).to_be_visible()

    whole, corners = (
        frame(page, "map"),
        [(0.5, 1.5), (8.5, 1.5), (8.5, 6.5), (0.5, 6.5), (0.5, 1.5)],
    )
    page.mouse.move(*spot(page, *corners[0]))
    page.mouse.down()
    for corner in corners[1:]:
        page.mouse.move(*spot(page, *corner), steps=30)
    page.mouse.up()
    selects(page, 40)
    expected = [ids[10 * row + column] for row in range(2, 7) for column in range(1, 9)]
    assert pd.read_csv(download(page, "CSV").path(), dtype=str).id.tolist() == expected
    draws(page, "map front", 40)
    draws(page, "pool", 100)
    press(page, "Selection")
    expect(page.locator("[data-table] tr[data-row]")).to_have_count(40)
    page.locator(f'[data-table] tr[data-row="{ids.index(expected[0])}"]').click()
    expect(page.locator(f'[data-inspected="{expected[0]}"]')).to_be_visible()

    places = drawn(page, ["map"])["map"][1]
    page.keyboard.press("ArrowLeft")
    reaches(page, 2)
    selects(page, 40)
    assert (frame(page, "map"), drawn(page, ["map"])["map"][1]) == (whole, places)
    page.keyboard.press("Escape")
    draws(page, "map front", 0)


def test_bars_arcs_and_the_grid_share_one_selection(runs, visit, page):
    run = ad.Run(runs / "pairs", "toy-affinity", "paper-aal", 0, set={"learner": "gp"})
    run.advance(rounds=2)
    visit(run)
    page.mouse.click(*page.evaluate(SPOT, ["network", 0.5, 0.5]))
    selects(page, 8)
    for layer, count in (("map front", 8), ("grid front", 8), ("chosen arcs", 1)):
        draws(page, layer, count)
    table = pd.read_csv(download(page, "CSV").path())
    assert sorted(table.id) == sorted(run.picks.query("action == 'delete'").id)

    counts = page.evaluate(f"[...{MODEL}('bars front').data_source.data.count]")
    page.mouse.click(*page.evaluate(SPOT, ["bars", int(np.argmax(counts)) + 0.5, 0.02]))
    selects(page, max(counts))
    draws(page, "chosen arcs", 0)

    page.mouse.click(*page.evaluate(SPOT, ["grid", -8, 39]))  # on the axis, by the top row
    expect(page.get_by_text("with the target")).to_be_visible()
    assert pd.read_csv(download(page, "CSV").path()).target.nunique() == 1
    find(page, table.id[0])
    press(page, "Select its drug")
    expect(page.get_by_text(f"with the drug {table.drug[0]}")).to_be_visible()

    for tab, text in (
        ("Why these", "Deleted by variance"),
        ("Errors", "RMSE is"),
        ("Patterns", f"{run.picks.drug.nunique()} of 120 drugs"),
        ("Overview", "Deletion origins"),
    ):
        press(page, tab)
        expect(page.get_by_text(text)).to_be_visible()
        right, bottom = page.evaluate(NO_SCROLLING)
        assert (right <= 1440, bottom <= 900) == (True, True)
    assert download(page, "Save", 1).path().read_bytes().startswith(b"%PDF")
    page.set_viewport_size({"width": 1024, "height": 768})
    until(lambda: page.evaluate(NO_SCROLLING)[0] <= 1024)


def test_steering_is_recorded_and_a_fork_is_compared(runs, visit, page):
    run = blobs(runs / "by-hand", size=200)
    run.advance(rounds=3)
    visit(run, "?view=steer")
    new = sorted(set(run._log.pool.ids) - set(run.picks.id))[:2]
    find(page, ", ".join(new))
    selects(page, 2)
    for button, line in (("Queue for labelling", "Queued 2 by hand"), ("Pin", "Pinned 2 by hand")):
        press(page, button)
        expect(page.locator("[data-changes]")).to_contain_text(line)
    page.get_by_label("Batch size").fill("6")
    page.get_by_label("Batch size").press("Tab")
    press(page, "Apply from the next round")
    expect(page.locator("[data-changes]")).to_contain_text("add 6 of highest entropy")
    press(page, "Step")
    reaches(page, 3)
    says(page, "Paused")
    assert sorted(kit.added(run, 3)) == new

    page.keyboard.press("Home")
    press(page, "Fork from round 0 and compare")
    expect(page.get_by_role("combobox").last).to_have_value("by-hand-fork-1")
    fork = ad.Run(runs / "by-hand-fork-1")
    until(lambda: len(fork.rounds) == 4)
    expect(page.locator("[data-side]")).to_have_text([re.compile("Round 3 ·")] * 2)
    assert (kit.added(fork, 0), len(kit.added(fork, 1))) == (kit.added(run, 0), 6)


def test_the_address_holds_the_place_and_lost_predictions_are_worked_out(shared, runs, visit, page):
    run = blobs(runs / "placed & kept")
    run.advance(rounds=5)
    (runs.parent / "outside").mkdir()
    shutil.copy(run.folder / "run.sqlite", runs.parent / "outside")
    (run.folder / "snapshots" / "2.npz").unlink()
    visit(run)
    for round in (3, 2):
        page.keyboard.press("ArrowLeft")
        reaches(page, round)
    press(page, "Errors")
    page.locator("select", has_text="by uncertainty").select_option(label="by uncertainty")
    page.wait_for_url("**?run=placed+%26+kept&round=2&view=errors&colour=uncertainty")
    blobs(runs / "newer")
    page.reload()
    reaches(page, 2)
    expect(page.get_by_text("Map, by uncertainty")).to_be_visible()
    expect(page.get_by_text("round 1's, the nearest that is kept")).to_have_count(2)
    press(page, "Work out round 2 from the log")
    expect(page.get_by_text("the nearest that is kept")).to_have_count(0)
    page.keyboard.press(" ")
    reaches(page, 4)

    for name in ("../outside", str(runs.parent / "outside")):
        page.goto(f"{shared[1]}?run={name}&round=-1e9&view=<b>")
        expect(page.get_by_role("alert")).to_have_text(f"There is no run called {name}.")
        expect(figure(page, "Round")).to_have_count(0)


def test_runs_are_renamed_archived_and_removed_past_a_damaged_one(runs, visit, page):
    (runs / "damaged").mkdir()
    (runs / "damaged" / "run.sqlite").write_bytes(b"not a database" * 99)
    run = blobs(runs / "kept")
    run.step()
    visit(run)
    press(page, "Rename")
    name = page.get_by_placeholder("Its name")
    name.fill("../away")
    press(page, "Yes, rename")
    expect(page.get_by_role("alert")).to_contain_text("no slash")
    name.fill("<i>mine")
    press(page, "Yes, rename")
    expect(page.locator("b", has_text="<i>mine")).to_be_visible()
    assert len(ad.Run(runs / "<i>mine").rounds) == 1

    press(page, "Archive")
    press(page, "Yes, archive")
    expect(page.locator("b", has_text="<i>mine")).to_have_count(0)
    press(page, "archived")
    choose(page, "Run", "<i>mine")
    expect(page.get_by_role("button", name="Restore")).to_be_visible()
    press(page, "Remove")
    press(page, "Cancel")
    press(page, "Remove")
    assert (runs / "<i>mine").exists()
    press(page, "Yes, remove")
    until(lambda: not (runs / "<i>mine").exists())
    choose(page, "Run", "damaged")
    expect(page.get_by_role("alert")).to_contain_text("not a database")


def test_a_campaign_says_what_it_lacks_and_guards_its_labels(runs, shared, page):
    table = pd.DataFrame({"id": [f"<u>{i}" for i in range(30)], "<b>mass</b>": np.arange(30) / 7})
    table["<i>kind"] = ["<img src=x>", "</td>"] * 15
    run = ad.Run(runs / "lab", ad.Table(table, id="id", label="none"), seed=0)
    run.tell({name: "ab"[i % 2] for i, name in enumerate(run.ask().id)})
    run.ask()
    shutil.copy(layout_path(run.folder, "pca"), layout_path(run.folder, "tsne"))
    page.goto(shared[1] + "?view=errors")
    expect(page.get_by_text("A campaign has no truth")).to_have_count(2)
    find(page, "<u>0")
    for text in ("<u>0", "<b>mass</b>", "<i>kind", "<img src=x>"):
        expect(page.locator("[data-inspected]")).to_contain_text(text)
    find(page, "<u>")
    selects(page, 30)
    press(page, "Selection")
    expect(page.locator("[data-table]")).to_contain_text("</td>")
    assert page.locator("img[src=x], u, i:text('kind'), b:text-is('mass')").count() == 0
    press(page, "Remove")
    press(page, "Yes, remove")
    expect(page.get_by_role("alert")).to_contain_text("To remove it and its labels, type lab")
    assert len(run.labels) == 8


def test_a_replay_needs_no_server(runs, visit, page, tmp_path):
    run = blobs(runs / "<b>shared", ("</script><img src=x>", "$$b$$"))
    run.advance(rounds=5)
    visit(run)
    live = drawn(page, VIEWS[1:])
    page.locator("select", has_text="HTML replay").select_option(label="HTML replay")
    download(page, "Export").save_as(file := tmp_path / "run.html")
    asked = []
    page.goto(file.as_uri())
    page.on("request", lambda request: asked.append(request.url))
    page.reload()
    reaches(page, 4)
    draws(page, "train", 12 + 4 * 2)
    assert drawn(page, VIEWS[1:]) == live
    page.get_by_role("slider").fill("1")
    expect(figure(page, "Accuracy")).to_have_text(f"{run.rounds.accuracy[1]:.3f}")
    draws(page, "train", 12 + 2)
    assert [view for view, now in drawn(page, VIEWS[1:]).items() if now == live[view]] == []
    expect(page.get_by_text("</script><img src=x>")).to_be_visible()
    assert [url for url in asked if not url.startswith("data:")] == [file.as_uri()]
