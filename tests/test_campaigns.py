"""Runs whose labels come from outside."""

import io
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import aal_dash as ad
from aal_dash.core.store import Log
from aal_dash.viz import frames
from aal_dash.viz.outlook import outlook
from tests.fixtures import lab

CLASS = lab.samples(400).set_index("id").label
KD = lab.affinities().pipe(lambda t: t["Kd (nM)"].set_axis(t.compound + "/" + t.kinase))


def sorting(folder, batch=12, **options):
    task = ad.Table(lab.samples(400).drop(columns="label"))
    return ad.Run(folder, task, seed=0, set={"batch": batch, "learner.trees": 20}, **options)


def screening(folder, batch=12, **options):
    drugs = lab.affinities()[["compound", "smiles"]].drop_duplicates()
    task = ad.Pairs(drugs, [f"K{t}" for t in range(8)], unit="nM")
    return ad.Run(folder, task, seed=0, set={"batch": batch}, **options)


def answer(run, truth, **options):
    ids = run.ask(**options).id
    run.tell(truth[ids])
    return ids.tolist()


def test_a_campaign_from_the_command_line(tmp_path, command):
    source, folder, results = tmp_path / "library.csv", tmp_path / "run", tmp_path / "results.csv"
    lab.affinities().assign(**{"Kd (nM)": None}).to_csv(source, index=False)
    said = command("new", folder, "--task", source, "--batch=24", "--seed=0").stderr
    assert "campaign on 240 pairs" in said
    source.unlink()
    folder = shutil.move(folder, tmp_path / "moved")
    sheet = pd.read_csv(io.StringIO(command("ask", folder).stdout))
    assert (len(sheet), list(sheet)[:3]) == (24, ["id", "drug", "target"])
    sheet.assign(label=KD[sheet.id].to_numpy()).iloc[::-1].to_csv(results, index=False)
    told = command("tell", folder, results).stderr
    assert "24 labels stored; 0 pending" in told
    assert "not a random sample" in told
    before = Log(folder).events()
    assert "24 known already" in command("tell", folder, results).stderr
    assert Log(folder).events() == before

    command("ask", folder, "--plate=96", "--controls=1,H", "--out", tmp_path / "plate.xlsx")
    plate = pd.read_excel(tmp_path / "plate.xlsx", engine="calamine")
    assert (len(plate), plate.well.iloc[0], plate.well.iloc[-1]) == (77, "A02", "G12")
    ranked = pd.read_csv(io.StringIO(command("predict", folder).stdout))
    assert list(ranked)[:3] == ["id", "prediction", "uncertainty"]
    assert ranked.prediction.is_monotonic_increasing
    assert np.corrcoef(np.log(ranked.prediction), np.log(KD[ranked.id]))[0, 1] > 0.6
    assert ranked.dropna().uncertainty.mean() < ranked.uncertainty.mean()
    assert len(command("labels", folder).stdout.splitlines()) == 1 + 24
    assert "labels come from outside" in command("run", folder, ok=False).stderr


def test_a_campaign_in_format_1_opens_whole_and_goes_on(tmp_path):
    stored = Path(__file__).parent / "fixtures" / "format-1-campaign"
    run = ad.Run(shutil.copytree(stored, tmp_path / "run"))
    for name, table in (("labels", run.labels), ("pending", run.ask())):
        now, then = (
            pd.read_csv(it) for it in (io.StringIO(table.to_csv()), stored / f"{name}.csv")
        )
        pd.testing.assert_frame_equal(now[then.columns], then)
    assert len(run.ask(more=True, stock=["C05"])) == 2
    assert len(run.predict()) == 6 * 3


def test_a_second_plate_before_the_first_returns(tmp_path):
    run = sorting(tmp_path, 96)
    first, second = run.ask().id, run.ask(more=True).id
    assert len({*first, *second}) == 192
    run.tell(CLASS[first[:70]])
    again = ad.Run(tmp_path)
    assert again.ask().id.tolist() == [*first[70:], *second]
    assert again.rounds[["bought", "train"]].to_numpy().tolist() == [[70, 70]]
    assert again.rounds.cv_accuracy[0] > 0.7


def test_a_further_batch_takes_the_pending_one_into_account(tmp_path):
    """Two clumps are far from all labels. With one of them on order, it turns to the other."""
    x = np.r_[np.zeros((20, 2)), [[9, 0]] * 20, [[0, 8]] * 20, [[1, 1]] * 20]
    x = x + np.random.default_rng(0).normal(0, 0.01, x.shape)
    changes = {"batch": 4, "learner": "forest", "add": "variance"}
    run = ad.Run(tmp_path, ad.Arrays(x), seed=0, set=changes)
    run.tell({0: 1.5, 1: 1.5, 60: 7.5, 61: 7.5})
    clumps = [set(run.ask(more=True).id.astype(int) // 20) for _ in range(2)]
    assert sorted(map(sorted, clumps)) == [[1], [2]]


@pytest.mark.parametrize("how", lab.SAVED)
def test_the_sheet_comes_back_as_a_spreadsheet_saves_it(tmp_path, how):
    for run, truth in ((screening(tmp_path / "a"), KD), (sorting(tmp_path / "b"), CLASS)):
        sheet = run.ask(plate=96, batch=12)
        sheet["label"] = truth[sheet.id].to_numpy()
        run.tell(lab.save(sheet, tmp_path, how))
        assert run.labels.set_index("id").label.to_dict() == truth[sheet.id].to_dict()


def test_a_faulty_file_stores_nothing(tmp_path):
    run = screening(tmp_path)
    a, b, c = run.ask().id[:3]
    run.tell({a: 5})
    for rows, cause in [
        ([(b, 1), ("C00/K99", 2)], "row 2.*no item with the id 'C00/K99'"),
        ([(b, 1), (c, "12..5")], "row 2.*'12..5' is not a finite number"),
        ([(b, 1), (a, 6)], "already has the label 5, not 6: use --correct or --replicate"),
        ([(b, 1), (b, 2)], "in an earlier row, the label 1"),
    ]:
        with pytest.raises(ad.Error, match=f"{cause}.*Nothing was stored"):
            run.tell(pd.DataFrame(rows, columns=["id", "label"]))
    assert run.labels.id.tolist() == [a]


def test_corrections_replicates_and_unrequested_results(tmp_path):
    run = screening(tmp_path)
    item, *_ = answer(run, KD)
    for _ in range(2):
        answer(run, KD)
    before, rounds = Log(tmp_path).read().training(1), run.rounds
    run.tell({item: 6}, correct=True)
    run.tell({item: 7}, replicate=True)
    assert "tenfold" in repr(run.tell({item: "0.9 µM"}, replicate=True))
    run.tell({item: 7}, replicate=True)  # an exact repeat
    drug, target = next(id for id in KD.index if id not in set(run.picks.id)).split("/")
    other = pd.DataFrame({"Drug": [drug.lower()], "Target": [target], "Kd (uM)": [">10"]})
    assert "not been asked for" in repr(run.tell(other))
    run.predict()

    story = run.labels.query("id == @item")
    assert story.outcome.tolist() == ["measurement", "correction", "replicate", "replicate"]
    assert story.label.tolist() == [KD[item], 6, 7, 900]
    assert run.labels.iloc[-1][["label", "bound"]].tolist() == [10_000, ">"]
    assert run.rounds.iloc[-1][["bought", "train"]].tolist() == [36 + 2 + 1, 37]
    history = Log(tmp_path).read()
    assert np.array_equal(history.training(1), before)
    assert run.rounds[:2].equals(rounds)
    assert dict(zip(*history.training(-1), strict=True))[history.pool.rows[item]] == pytest.approx(
        9 - np.log10(7)
    )


def test_skipped_and_failed_items(tmp_path):
    run = screening(tmp_path, 100)
    later, never, *rest = run.ask().id
    run.tell(
        pd.DataFrame({"id": [later, never], "label": ["later", "9"], "status": ["", "Failed"]})
    )
    run.tell(KD[rest])
    assert {later, never}.isdisjoint(answer(run, KD))
    with pytest.warns(UserWarning, match="Only 41 of 100"):
        assert later in answer(run, KD)
    with pytest.warns(UserWarning, match="the pool is used up"):
        assert run.ask().empty
    assert run.rounds.iloc[-1][["bought", "train"]].tolist() == [240, 239]
    assert run.labels.query("id == @never")[["outcome", "note"]].values.tolist() == [
        ["failure", "(9)"]
    ]


def test_a_batch_fits_the_lab(tmp_path):
    run = screening(tmp_path)
    answer(run, KD)
    stock = pd.DataFrame({"Compound": ["C01", "c02", "C03", "C77"]})
    with pytest.warns(UserWarning, match="not in the pool: C77"):
        batch = run.ask(6, stock=stock, targets=["K1", "K2", "K3"])
    assert len(batch.query("drug in ['C01', 'C02', 'C03'] and target in ['K1', 'K2', 'K3']")) == 6
    few = run.ask(30, more=True, targets=2)
    assert (len(few), few.target.nunique()) == (30, 2)
    plates = run.ask(100, more=True, plate=96, controls=["A1", 12])
    assert plates.groupby("plate").well.nunique().tolist() == [87, 13]
    assert not plates.well.str.contains("A01|12").any()
    assert ad.Run(tmp_path).ask().well.tolist() == [""] * 36 + plates.well.tolist()
    for options, cause in [
        ({"plate": 96, "controls": "I1"}, "has no 'I1'"),
        ({"plate": 100}, "96 or 384"),
        ({"targets": ["K9"]}, "no target 'K9'"),
        ({"stock": batch.id}, "no item needs measuring"),
    ]:
        with pytest.raises(ad.Error, match=cause):
            run.ask(more=True, **options)


def test_a_batch_is_full_though_deleted_items_return_for_free(tmp_path):
    run = screening(tmp_path)
    run.change(add=ad.Top("mean", 12), delete=ad.Top("mean", 6), keep_hits=False)
    assert [len(answer(run, KD)) for _ in range(4)] == [12] * 4
    assert run.picks.query("action == 'add'").id.duplicated().any()


@pytest.mark.parametrize(("make", "label"), [(sorting, "benign"), (screening, ">10000")])
def test_a_first_batch_of_one_label_gives_diverse_picks(tmp_path, make, label):
    run = make(tmp_path, 8)
    run.tell(dict.fromkeys(run.ask().id, label))
    with pytest.warns(
        UserWarning, match="of one (class|value), so this batch is chosen to be diverse"
    ):
        batch = run.ask()
    assert set(run.picks.reason[8:]) == {"diverse"}
    assert batch.get("drug", batch.id).nunique() == 8


@pytest.mark.filterwarnings("ignore:All labels so far")
def test_the_labels_tell_whether_they_are_classes_or_values(tmp_path):
    run = sorting(tmp_path)
    run.tell(dict.fromkeys(run.ask().id, 0))
    ids = run.ask().id
    assert "cv_accuracy" in run.rounds
    assert "read as values" in repr(run.tell(pd.Series(np.arange(12) / 4, ids)))
    assert len(run.ask()) == 12
    assert run.rounds.cv_rmse.notna().tolist() == [False, True]
    assert run.predict().prediction.between(0, 2.75).all()


def test_an_oracle_function_that_sometimes_fails(tmp_path):
    seen = []

    def assay(item):
        seen.append(item.id)
        assert item.smiles in lab.SMILES
        return {3: lambda: 1 / 0, 5: lambda: np.nan}.get(len(seen), lambda: KD[item.id])()

    run = screening(tmp_path, oracle=assay)
    run.advance(budget=60)
    assert len(set(seen)) == len(seen) == 60
    assert run.rounds.train.iloc[-1] == 58
    assert run.labels.query("outcome == 'failure'").set_index("id").note.to_dict() == {
        seen[2]: "ZeroDivisionError: division by zero",
        seen[4]: "The oracle returned nan.",
    }
    assert KD[seen[12:]].median() < KD.median() / 2

    broken = ad.Run(tmp_path, oracle=lambda item: item.misspelt)
    with pytest.raises(ad.Error, match=r"failed on 5 items in a row, which stay pending.*misspelt"):
        broken.advance(budget=100)
    assert (len(broken.labels), len(broken.ask())) == (60, 12)


def test_the_pool_grows(tmp_path):
    table = lab.samples(400, labelled=20)
    run = ad.Run(tmp_path / "table", ad.Table(table[:100]), seed=0)
    run.ask()
    run.grow(table[90:].assign(label=["novel"] + [None] * 309))
    run = ad.Run(tmp_path / "table")
    ranked = run.predict().set_index("id")
    assert (len(ranked), ranked.label[table.id[90]]) == (400, "novel")
    assert (ranked.prediction[table.id[100:]] == CLASS[table.id[100:]]).mean() > 0.6
    assert len(run.fork(tmp_path / "fork").ask(50, more=True, stock=table.id[100:])) == 50

    run = screening(tmp_path / "pairs")
    answer(run, KD)
    run.grow(pd.DataFrame({"compound": ["A-new"], "smiles": [lab.SMILES[50]]}))
    run.grow(targets=["J"])
    batch = ad.Run(tmp_path / "pairs").ask(9, stock=["A-new"])
    assert set(batch.target) == {"J", *(f"K{t}" for t in range(8))}
    assert set(batch.smiles) == {lab.SMILES[50]}
    assert len(run.predict()) == 31 * 9


def test_ids_and_classes_survive_a_spreadsheet_and_never_run(tmp_path):
    ids = ["=1+1", "@x", "-a", "'quoted", "0012", "1e3", "007", "7"]
    run = ad.Run(tmp_path / "run", ad.Table(pd.DataFrame({"id": ids, "x": range(8)})))
    text = run.ask().to_csv()
    assert {"'=1+1", "'@x", "'-a"} < {line.split(",")[0] for line in text.splitlines()}
    sheet = pd.read_csv(io.StringIO(text), dtype=str).assign(label="+ve")
    with pytest.raises(ad.Error, match="may be the pending '007'"):
        run.tell(sheet.replace({"007": "7"}))
    run.tell(sheet.replace({"0012": "12", "1e3": "1.00E+03"}))
    assert sorted(run.labels.id) == sorted(ids)
    for table in (run.labels, run.predict()):
        table.to_csv(tmp_path / "out.csv")
        cells = pd.read_csv(tmp_path / "out.csv", dtype=str).stack().dropna()
        assert not cells.str.match("[=+@-]").any()
        assert repr(run.tell(tmp_path / "out.csv")).startswith("8 known already")


def test_labels_told_at_once_and_during_a_fit_are_all_kept(tmp_path):
    run = sorting(tmp_path, 24)
    ids = run.ask().id.tolist()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda id: ad.Run(tmp_path).tell({id: CLASS[id]}), ids[:20]))

    def meanwhile(evidence):
        ad.Run(tmp_path).tell(CLASS[ids[20:]])
        return evidence.mean.max(axis=1)

    run.change(add=ad.Bottom(meanwhile, 5))
    assert len(run.ask(more=True)) == 5
    assert run.rounds.train.tolist() == [20, 24]


def test_views_use_what_is_known_and_a_plateau_is_named(tmp_path):
    run = screening(tmp_path / "run", oracle=lambda item: KD[item.id])
    run.advance(rounds=3)
    assert not any("stopping" in line for line in outlook(Log(run.folder).read(), 12))
    run.advance(rounds=10)
    history = Log(run.folder).read()
    assert "Consider stopping" in outlook(history, 12)[-1]
    grid = frames.Grid.of(history)
    assert np.isfinite(grid.heat()).all()
    assert np.corrcoef(grid.y, history.pool.pairs[:, 1])[0, 1] > 0.8
    for view in ("grid", "bars", "shift", "curve", "network"):
        assert len(getattr(ad.plot, view)(run))
    assert "heat-map.png" in {path.name for path in ad.figures(run, tmp_path / "out", "png")}
    with pytest.raises(ad.Error, match="A study needs known labels"):
        ad.Study(tmp_path / "study", ad.Arrays(np.eye(5)))
