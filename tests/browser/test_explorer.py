"""The served explorer, driven as a visitor drives it."""

import re
from contextlib import suppress

import psutil
import pytest
from fixtures.driving import (
    MODEL,
    VIEWS,
    blobs,
    box,
    choose,
    drawn,
    draws,
    figure,
    fill,
    frame,
    press,
    reaches,
    says,
    until,
)
from playwright.sync_api import expect

import aal_dash as ad


def has_torch(process):
    return any("libtorch" in mapped.path for mapped in process.memory_maps())


def worker_of(server, run):
    """The newest, since an earlier one may still be on its way out."""
    for child in sorted(server.children(), key=psutil.Process.create_time, reverse=True):
        with suppress(psutil.NoSuchProcess):
            if any(file.path == str(run.folder / "worker.log") for file in child.open_files()):
                return child
    return pytest.fail("The run has no worker.")


def test_a_first_visit_needs_one_click_and_the_worker_outlives_it(serve, page, tmp_path):
    page.goto(url := serve(tmp_path))
    expect(page.get_by_text("No runs yet")).to_be_visible()
    press(page, "Start")
    expect(figure(page, "Round")).to_be_visible()
    first = drawn(page, VIEWS)

    says(page, "Finished")
    press(page, "Step")  # so that there is a change even if the page was slower than the run
    run = ad.Run(tmp_path / "digits-auto-1")
    reaches(page, run.recipe.goal.rounds)
    last, row = drawn(page, VIEWS), run.rounds.iloc[-1]
    assert [view for view in VIEWS if first[view] == last[view]] == []
    expect(figure(page, "Bought")).to_have_text(f"{row.bought:,.0f}")
    expect(figure(page, "Train")).to_have_text(f"{row.train:,.0f}")
    expect(figure(page, "Accuracy")).to_have_text(f"{row.accuracy:.3f}")
    expect(page.get_by_text("t-SNE (15 neighbours) of pixels")).to_be_visible()
    draws(page, "train", row.train)

    run.wait()
    run.change(batch=1)
    page.locator("select").first.select_option(label="500 more rounds")
    press(page, "Resume")
    says(page, "Running")
    server = serve.processes[url]
    assert has_torch(worker_of(server, run))
    assert not has_torch(server)
    page.close()
    serve.stop(url)
    rounds = len(run.rounds)
    until(lambda: len(run.rounds) > rounds + 2)


def test_pause_step_resume_and_a_killed_worker(shared, runs, visit, page):
    run = blobs(runs / "steered", size=20_000, add=ad.Random(2), goal={"rounds": 5000})
    visit(run)
    press(page, "Resume")
    expect(figure(page, "Round")).to_be_visible()
    press(page, "Pause")
    says(page, "Paused")
    rounds = len(run.rounds)
    reaches(page, rounds - 1)

    press(page, "Step")
    reaches(page, rounds)
    says(page, "Paused")
    assert len(run.rounds) == rounds + 1

    press(page, "Resume")
    until(lambda: len(run.rounds) > rounds + 2)
    worker_of(shared[2], run).kill()
    expect(page.get_by_role("alert")).to_contain_text("The worker ended unexpectedly")
    expect(page.get_by_role("button", name="Resume")).to_be_enabled()
    reaches(page, len(run.rounds) - 1)
    draws(page, "train", run.rounds.train.iloc[-1])


def test_a_failed_worker_shows_its_error_as_text(runs, visit, page):
    def broken(evidence):
        raise ValueError("<b>no</b> score")

    run = blobs(runs / "failed", add=ad.Top(broken, 3))
    run.step()
    visit(run)
    with pytest.raises(Exception, match="score"):
        run.step()
    says(page, "Failed")
    expect(page.get_by_role("alert")).to_contain_text("<b>no</b> score")
    press(page, "Step")  # and a worker cannot even import it
    expect(page.get_by_role("alert")).to_contain_text("existed only in the process that made it")


def test_the_slider_and_the_switches_drive_the_views(runs, visit, page):
    run = blobs(runs / "replayed")
    run.advance(rounds=7)
    visit(run)
    newest = drawn(page, VIEWS)
    page.get_by_role("slider").press("ArrowLeft")
    reaches(page, 5)
    earlier = drawn(page, VIEWS)
    assert [view for view in VIEWS if earlier[view] == newest[view]] == []
    draws(page, "train", 12 + 5 * 2)
    draws(page, "added", 3)
    draws(page, "deleted", 1)
    press(page, "So far")
    draws(page, "added", 12 + 5 * 3)
    draws(page, "deleted", 5)
    press(page, "added")
    draws(page, "added", 0)

    run.step()  # a visitor who has gone back is left there
    page.wait_for_function(f"{MODEL}('train').data_source.get_length() == {12 + 7 * 3}")
    reaches(page, 5)
    press(page, "► Play")
    reaches(page, 7)
    run.step()  # and at the end follows again
    reaches(page, 8)


def test_kiba_streams_into_the_grid(data, shared, runs, page):
    page.goto(shared[1])
    choose(page, "Task", "kiba")
    expect(page.get_by_label("Until coverage")).to_be_visible()
    choose(page, "Recipe", "paper-aal")
    expect(page.get_by_label("Rounds", exact=True)).to_have_value("300")
    fill(page, "Rounds", "2")
    expect(page.get_by_text("or 2 rounds")).to_be_visible()
    press(page, "Start")
    expect(figure(page, "Coverage of the top 1,000")).to_be_visible()
    reaches(page, 1)
    views = (*VIEWS, "grid")
    before = drawn(page, views)
    says(page, "Finished")
    press(page, "Step")
    reaches(page, 2)
    after = drawn(page, views)
    assert [view for view in views if before[view] == after[view]] == []

    draws(page, "picked", 3 * 64)
    draws(page, "dropped", 2 * 8)
    for reason, left in (("greedy", 128), ("uncertain", 64), ("other", 0)):
        press(page, reason)
        draws(page, "picked", left)
    page.get_by_role("button", name="deleted").last.click()
    draws(page, "dropped", 0)


@pytest.mark.parametrize(("task", "recipe"), [("kiba", "paper-aal"), ("mnist", "article-al")])
def test_an_update_is_small_and_keeps_the_zoom(data, runs, visit, page, task, recipe):
    received = []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda f: received.append(f)))
    run = ad.Run(runs / task, task, recipe, seed=0, set={"learner.epochs": 1})
    run.advance(rounds=2)
    visit(run)
    zoomed = {}
    for view in ("grid", "map") if task == "kiba" else ("map",):
        whole, area = frame(page, view), box(page, view)
        page.mouse.move(area["x"] + area["width"] / 2, area["y"] + area["height"] / 2)
        page.keyboard.down("Control")
        page.mouse.wheel(0, -400)
        page.keyboard.up("Control")
        until(lambda view=view, whole=whole: frame(page, view) != whole)
        zoomed[view] = frame(page, view)
    page.wait_for_function(f"{MODEL}('pool picture').data_source.data.x[0] == {zoomed['map'][0]}")
    run.step()  # by the end of which all that the zoom asked for has come
    reaches(page, 2)

    received.clear()
    run.step()
    reaches(page, 3)
    draws(page, "added", len(run.picks.query("round == 3 and action == 'add'")))
    says(page, "Paused")
    size = sum(len(part.encode() if isinstance(part, str) else part) for part in received)
    assert 0 < size <= 50_000
    assert {view: frame(page, view) for view in zoomed} == zoomed


def test_a_run_from_elsewhere_is_listed_and_shows_each_state(runs, visit, page):
    older = blobs(runs / "z-older")
    older.step()
    visit(older)
    newer = blobs(runs / "project" / "newer")
    page.get_by_role("combobox", name=re.compile("^Run")).click()
    expect(page.get_by_role("menuitem").first).to_have_text("project/newer")
    reaches(page, 0)  # what is on screen stays

    visit(newer)
    expect(page.get_by_text("The views appear when round 0 has been fitted")).to_be_visible()
    newer.ask()
    says(page, "12 items wait for labels")
    newer.step()
    reaches(page, 0)
    expect(page.get_by_text("Nothing has been deleted yet")).to_be_visible()
    choose(page, "Run", "z-older")
    expect(page.locator("b", has_text="z-older")).to_be_visible()
    draws(page, "train", 12)


def test_users_text_stays_text(runs, visit, page):
    names = ("<img src=x onerror=alert(1)>", "$$x^2$$", r"\(y\)", "**épi** &amp; {a}", "</script>")
    run = blobs(runs / "<i>$$run$$ & co", names, ids=[f"<u>{i}" for i in range(60)])
    run.advance(rounds=2)
    visit(run)
    for text in (*names, run.folder.name):
        expect(page.get_by_text(text).first).to_be_visible()
    assert page.locator("img[src=x], i:text('run'), u, mjx-container").count() == 0
    factors = page.evaluate(f"{MODEL}('bars').x_range.factors")
    assert sorted(factor.replace("\u200b", "") for factor in factors) == sorted(names)
    assert not any("$$" in factor or "\\(" in factor for factor in factors)  # which Bokeh typesets


def test_methods_are_explained_and_a_noisy_run_shows_how_its_deletions_fare(serve, page, tmp_path):
    page.goto(serve(tmp_path))
    choose(page, "Add by", "badge")
    expect(page.get_by_text("badge: What would move the model far")).to_be_visible()
    choose(page, "Delete by", "redundant")
    expect(page.get_by_text("add 12 by badge; delete 1 by redundant")).to_be_visible()
    choose(page, "Delete by", "suspect")
    for field, text in (("Share of wrong labels", "0.2"), ("Start size", "200"), ("Rounds", "2")):
        fill(page, field, text)
    expect(page.get_by_text("Stops at 2 rounds")).to_be_visible()
    press(page, "Start")
    reaches(page, 1)
    precision = ad.Run(tmp_path / "digits-auto-1").rounds.deletion_precision[1]
    expect(figure(page, "Deletion precision")).to_have_text(f"{precision:.3f}")
