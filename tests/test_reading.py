"""Users' own files as tasks."""

import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import aal_dash as ad
from tests.fixtures import lab


def written(folder, text, name="data.csv"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def truth(task):
    return dict(zip(task.pool.ids.tolist(), task.pool.spell(task.pool.truth), strict=True))


def start(task):
    return {str(task.pool.ids[row]): (label, bound) for row, _, label, bound, _ in task.start}


@pytest.mark.parametrize("how", lab.SAVED)
def test_a_file_as_people_save_it_gives_the_same_task(tmp_path, how):
    table, pairs = lab.samples(), lab.affinities().astype({"Kd (nM)": object})
    pairs.loc[:1, "Kd (nM)"] = [">10000", "< 0.5"]
    assert ad.Table(lab.save(table, tmp_path, how)).fingerprint == ad.Table(table).fingerprint
    assert ad.Pairs(lab.save(pairs, tmp_path, how)).fingerprint == ad.Pairs(pairs).fingerprint


def test_a_table_is_read_whole_and_says_how(tmp_path):
    table = lab.samples().assign(remark=[f"seen on day {i}" for i in range(120)], spare=None)
    table.set_index("id").to_parquet(tmp_path / "t.parquet")
    task = ad.Table(tmp_path / "t.parquet")
    assert task.pool.classes == ("NA", "benign", "épithélial")
    assert truth(task).items() <= dict(zip(table.id, table.label, strict=True)).items()
    assert (len(task.pool), len(task.test_labels), task.x.shape[1]) == (84, 36, 1 + 2 + 3)
    for said in ("simulation on 84", "flagged: weight", "Categories: site", "'remark'", "'spare'"):
        assert said in repr(task)
    run = ad.Run(tmp_path / "run", task, seed=0)
    run.advance(rounds=4)
    assert run.rounds.accuracy.iloc[-1] > 0.75


def test_names_survive_and_only_a_blank_is_unlabelled(tmp_path):
    task = ad.Table(
        written(
            tmp_path,
            "id,x,label\n007,1,3\n7,2,250\na,3,10\nb,4,\nc,5,3\n"
            + "".join(f"d{i},6,10\n" for i in range(3)),
        )
    )
    assert task.pool.classes == ("3", "10", "250")
    assert task.pool.campaign
    assert start(task).items() >= {"007": ("3", ""), "7": ("250", "")}.items()
    assert "b" not in start(task)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("id,x,y\na,1,2\nb,2,3\nc,3,4\nd,1O,5\n", {}, "row 5, column 'x': '1O' is not a number"),
        ("Title\n\nid,x,y\na,1,2.5\nb,2,3.5\nc,2,high\n", {}, "row 6, column 'y': 'high'"),
        ("id,x,y\na,1,2\na,2,3\n", {}, "row 3, column 'id': 'a' is the id of an earlier row"),
        ("id,x,y\na,1,2\n,2,3\n", {}, "row 3, column 'id': the cell is blank"),
        ('id,x,y\na,"1,234",2\nb,7,3\n', {}, "'1,234' may be a decimal or a thousand"),
        ("id,x,y\na,1,2\nb,2,5,3\n", {}, "row 3: column 4 has a cell but no name"),
        ("id,x,y\na,1,2\nb,2,3\nTotal,3,5\n", {}, "row 4: remove this row of totals"),
        ("id,x,x\na,1,2\n", {}, "two columns named 'x'"),
        ("id,smiles\na,CCO\nb,C1CC\nc,CC O\n", {}, "row 3.*not a valid SMILES. So too row 4"),
        ("id,x,Kd (nM)\na,1,5\nb,2,0\n", {}, "row 3.*not above 0"),
        ("id,x,yield\na,1,2\n", {"label": "yeild"}, "Did you mean 'yield'"),
        ("id,x,yield\na,1,2\n", {"campaign": False}, "no label column"),
        ("id,y\na,1\nb,2\n", {}, "no column to learn from"),
        ("id,x,y\n", {}, "no rows"),
        ("\n \n", {}, "empty"),
        ("," * 10_001 + "\n", {}, "10,002 columns, and the limit is 10,000"),
        ("\n" * 6_000_001, {}, "6,000,001 rows, and the limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_fault_is_named(tmp_path, text, options, cause):
    with pytest.raises(ad.Error, match=cause):
        ad.Table(written(tmp_path, text), **options)


@settings(derandomize=True, max_examples=15, deadline=None)
@given(
    st.lists(st.integers(-(10**8), 10**8), min_size=1, max_size=8),
    st.sampled_from([".,", ",.", " ,"]),
)
def test_grouped_numbers_are_read_by_their_neighbours(thousandths, marks):
    values = [*(n / 1000 for n in thousandths), 0.5]
    cells = [f"{value:,.3f}".translate(str.maketrans(",.", marks)) for value in values]
    task = ad.Table(pd.DataFrame({"x": range(len(cells)), "y": cells}), campaign=True)
    assert [label for label, _ in start(task).values()] == values


def test_concentrations_bounds_and_replicates(tmp_path):
    rows = ["a,P,MKV,35", "b,P,MKV,>10000", "c,P,MKV,< 0.5", "d,P,MKV,", "e,P,MKV,1.2 uM"]
    rows += [f"a,Q,MKV,{value}" for value in (6, 7, 900)]
    path = written(tmp_path, "\n".join(["drug,target,sequence,Kd (nM)", *rows]))
    task = ad.Pairs(path, campaign=False)
    assert truth(task) == {"a/P": 35, "a/Q": 7, "b/P": 10_000, "c/P": 0.5, "e/P": 1200}
    assert task.pool.truth[2] == pytest.approx(5)
    assert task.pool.quantity == "pKd (−log10 M)"
    assert "more than tenfold for a/Q" in repr(task)
    assert "1 items have no label" in repr(task)

    for run in (ad.Run(tmp_path / "simulated", task), ad.Run(tmp_path / "lab", ad.Pairs(path))):
        if run.labels.empty:
            run.step()
        labels = run.labels.drop_duplicates("id").set_index("id").loc[["b/P", "c/P", "a/Q"]]
        assert labels.current.tolist() == [10_000, 0.5, 7]
        assert labels.bound.tolist() == [">", "<", ""]
        assert labels["pKd (−log10 M) bound"].tolist() == ["<", ">", ""]
    assert run.ask().id.tolist() == ["d/P"]


def test_bounds_and_units_in_columns_of_their_own(tmp_path):
    rows = "drug,target,relation,value,units\na,P,=,35,nM\nb,P,>,10,uM\nc,P,,8,nM\nd,P,,,\n"
    task = ad.Pairs(written(tmp_path, rows))
    assert start(task) == {"a/P": (35, ""), "b/P": (10_000, ">"), "c/P": (8, "")}
    run = ad.Run(tmp_path / "run", task)
    run.tell(pd.DataFrame({"id": ["d/P"], "label": [0.5], "Bound": ["<"], "Unit": ["µM"]}))
    assert run.labels.iloc[-1][["label", "bound"]].tolist() == [500, "<"]
    assert repr(run.tell(run.labels)).startswith("4 known already")
    with pytest.raises(ad.Error, match="row 4, column 'units': 'ug/mL' is no concentration"):
        ad.Pairs(written(tmp_path, rows.replace("8,nM", "8,ug/mL")))


@pytest.mark.parametrize("campaign", [None, True])
def test_a_long_table_and_a_matrix_give_the_same_task(tmp_path, campaign):
    long = lab.affinities().sample(150, random_state=0)
    wide = long.pivot(index=["compound", "smiles"], columns="kinase", values="Kd (nM)")
    wide.iloc[::-1, ::-1].to_csv(path := tmp_path / "matrix.csv")
    one, other = ad.Pairs(long, campaign=campaign), ad.Pairs(path, unit="nM", campaign=campaign)
    assert (truth(one), start(one), one.smiles) == (truth(other), start(other), other.smiles)
    assert f"{240 if campaign else 150} pairs of 30 drugs and 8 targets" in repr(other)
    path.write_text(path.read_text() + "C99,CC,1,2,oops,4,5,6,7,8\n")
    with pytest.raises(ad.Error, match="row 32, column 'K5': 'oops'"):
        ad.Pairs(path)


def test_two_lists_make_their_product_and_too_many_are_refused():
    drugs = pd.DataFrame({"name": ["b", "a"], "SMILES": ["CCO", "CCN"]})
    task = ad.Pairs(drugs, pd.DataFrame({"protein": ["Y", "X"], "seq": ["mkv la", "MKVLA"]}))
    assert task.pool.ids.tolist() == ["a/X", "a/Y", "b/X", "b/Y"]
    assert (task.smiles, task.sequences) == (("CCN", "CCO"), ("MKVLA", "MKVLA"))
    with pytest.raises(ad.Error, match="9,000,000 items, and the limit is 6,000,000"):
        ad.Pairs(pd.DataFrame({"drug": range(3000)}), range(3000))


def test_a_smiles_column_makes_a_screen_that_can_minimise(tmp_path):
    table = pd.DataFrame({"smiles": lab.SMILES, "docking": [-len(s) - 0.5 for s in lab.SMILES]})
    run = ad.Run(tmp_path, ad.Table(table, label="docking", minimize=True, top=6), seed=0)
    assert "image/svg" in run.step()._repr_html_()
    run.advance(rounds=3)
    assert run.picks.label.max() < 0
    assert run.rounds.hits.iloc[-1] >= 5
    run.change(learner={"name": "dense", "members": 2, "min_steps": 20})
    run.step()
    assert run.predict().prediction.is_monotonic_increasing


def test_a_test_set_or_whole_groups_are_held_out():
    table = lab.samples()
    grouped = ad.Table(table, group="site")
    assert table.set_index("id").site[grouped.pool.ids].nunique() == 2
    assert len(grouped.test_labels) == 120 - len(grouped.pool)
    own = ad.Table(table[:100], test=table[:5].iloc[:, ::-1])
    assert np.array_equal(own.x[100:], own.x[:5])
    assert np.array_equal(own.test_labels, own.pool.truth[:5])
    with pytest.raises(ad.Error, match=r"Unknown column.*'site'"):
        ad.Table(table, test=table.drop(columns="site"))
    pairs = ad.Pairs(lab.affinities(), group="compound")
    drugs = np.split(pairs.x[:, 0], [len(pairs.pool)])
    assert (len(set(drugs[0])), len(set(drugs[1]) - set(drugs[0]))) == (21, 9)
    cold = ad.Pairs(lab.affinities()[:200], test=lab.affinities()[200:])
    assert (len(cold.pool), len(cold.test_labels), cold.pool.metrics) == (200, 40, ["rmse"])


def test_images_of_mixed_sizes_and_modes(tmp_path):
    folder = tmp_path / "photos"
    for name in ("red", "pale", "unlabelled"):
        (folder / name).mkdir(parents=True)
    Image.new("RGB", (200, 200), "red").save(folder / "red" / "a.PNG")
    Image.new("CMYK", (50, 100), (0, 255, 255, 0)).save(folder / "red" / "b.jpg")
    Image.new("RGBA", (9, 9), (0, 0, 0, 0)).save(folder / "pale" / "c.png")
    levels = np.repeat([[1000, 40_000, 60_000]], 3, axis=0).astype(np.uint16)
    Image.fromarray(levels).save(folder / "unlabelled" / "d.tif")
    for name in (".DS_Store", "notes.txt"):
        (folder / name).touch()
    task = ad.Images(folder)
    assert start(task) == {
        "pale/c.png": ("pale", ""),
        "red/a.PNG": ("red", ""),
        "red/b.jpg": ("red", ""),
    }
    centres = [[255, 255, 255], [255, 0, 0], [255, 0, 0], [168] * 3]
    assert np.allclose(task.x[:, :, 48, 48], centres, atol=4)
    assert "not used: notes.txt." in repr(task)
    zipped = shutil.make_archive(tmp_path / "all", "zip", tmp_path, "photos")
    assert ad.Images(zipped).fingerprint == task.fingerprint

    (folder / "red" / "cut.png").write_bytes((folder / "red" / "a.PNG").read_bytes()[:90])
    with pytest.raises(ad.Error, match=r"Cannot read the image red/cut\.png"):
        ad.Images(folder)
    Image.new("1", (10_001, 10_000)).save(folder / "huge.png")
    with pytest.raises(ad.Error, match=r"huge\.png: it has over 100 million pixels"):
        ad.Images(folder)


def test_train_and_test_folders_are_a_pool_and_its_test_set(tmp_path):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        for name in ("train/a/1", "train/b/1", "train/b/2", "test/b/1"):
            with archive.open(f"{name}.png", "w") as file:
                Image.new("L", (8, 6)).save(file, "PNG")
    task = ad.Images(tmp_path / "set.zip")
    assert (task.x.shape, task.test_labels.tolist(), task.pool.classes) == (
        (4, 1, 6, 8),
        [1],
        ("a", "b"),
    )


def test_a_study_of_a_file_from_the_command_line(tmp_path, command):
    lab.affinities().rename(columns={"kinase": "enzyme"}).to_csv(source := tmp_path / "kd.csv")
    options = "--target=enzyme", "--top=12", "--seeds=1", "--rounds=6", "--workers=1"
    said = command("study", tmp_path / "study", "--task", source, *options).stderr
    assert "The goal is the 12 lowest" in said
    hits = ad.Study(tmp_path / "study").rounds.groupby("recipe").hits.last()
    assert hits["auto"] > hits["random"]


def test_embeddings(tmp_path):
    x = np.random.default_rng(0).normal(size=(20, 4))
    np.save(tmp_path / "e.npy", x)
    assert ad.Run(tmp_path / "run", tmp_path / "e.npy").ask().id.astype(int).between(0, 19).all()
    np.savez(tmp_path / "e.npz", embeddings=x, labels=["a", "b"] * 10, ids=np.arange(20) + 100)
    assert all(
        "ab"[int(id) % 2] == label for id, label in truth(ad.Table(tmp_path / "e.npz")).items()
    )
    np.save(tmp_path / "e.npy", np.array([{}]))
    with pytest.raises(ad.Error, match=r"Reading e\.npy failed"):
        ad.Table(tmp_path / "e.npy")


def test_kiba_as_a_users_matrix_is_the_built_in_task(tmp_path, data):
    kiba = ad.Run(tmp_path / "kiba", "kiba")._log.pool
    values = np.loadtxt(data / "kiba" / "kiba_binding_affinity_v2.txt")
    pd.DataFrame(values, kiba.drugs, kiba.targets).to_csv(tmp_path / "kiba.tsv", sep="\t")
    own = ad.Run(tmp_path / "own", tmp_path / "kiba.tsv", seed=0)
    assert truth(own._runner.task) == dict(zip(kiba.ids, kiba.truth, strict=True))
    assert own.step().metrics.keys() == {"coverage", "hits"}
