"""The named recipes as their sources give them, recipe files, and changes to fields."""

import pytest
from fixtures import kit

import aal_dash as ad
from aal_dash.recipes import assignments, edit, resolve, suited
from aal_dash.tasks import TASKS


def named(recipe, task):
    return resolve(recipe, TASKS[task].shape)


def test_the_papers_kiba_recipes():
    hybrid = ad.Mix(ad.Top("mean", 32), ad.Top("variance", 32))
    policies = {
        "paper-random": (ad.Random(64), None),
        "paper-greedy": (ad.Top("mean", 64), None),
        "paper-al": (hybrid, None),
        "paper-aal": (hybrid, ad.Bottom("variance", 8)),
    }
    learner = {"name": "two-tower", "members": 5, "width": 128, "rate": 0.001, "momentum": 0.9}
    learner |= {"batch": 64, "epochs": 200, "patience": 3, "validation": 0.1, "rescale": False}
    for name, (add, delete) in policies.items():
        recipe = named(name, "kiba")
        assert (recipe.start, recipe.add, recipe.delete) == (64, add, delete)
        assert recipe.learner.dump() == learner
        assert (recipe.readd, recipe.keep_hits) == (True, False)
        assert str(recipe.goal) == "coverage 0.3 or 300 rounds"


def test_the_papers_cifar_recipes():
    add = ad.Draw(ad.Top("entropy", 32), factor=2)
    delete = ad.Draw(ad.RankSum({"entropy": 1, "centroid-distance": 1}, 4, lowest=True), factor=2)
    policies = {"paper-random": (ad.Random(32), None), "paper-al": (add, None)}
    learner = {"name": "resnet", "variant": "paper", "width": 64, "rate": 0.1, "momentum": 0.9}
    learner |= {"weight_decay": 0.0001, "batch": 64, "epochs": 10, "patience": 5, "warm": True}
    learner |= {"rollback": "last-round", "free_validation": True}
    for name, pair in {**policies, "paper-aal": (add, delete)}.items():
        recipe = named(name, "cifar10")
        assert (recipe.start, recipe.add, recipe.delete) == (128, *pair)
        assert recipe.learner.dump() == learner
        assert str(recipe.goal) == "train 8192"
        assert "validation set's labels free" in str(recipe)


def test_the_articles_recipes():
    adds = {"article-al": ad.Top("least-confidence", 2000), "article-random": ad.Random(2000)}
    for name, add in adds.items():
        recipe = named(name, "mnist")
        assert (recipe.start, recipe.add, recipe.delete) == (1000, add, None)
        assert (recipe.learner.name, len(recipe.learner.hidden)) == ("dense", 2)


@pytest.mark.parametrize("task", TASKS)
def test_every_recipe_on_offer_suits_its_task(task):
    shape = TASKS[task].shape
    for name in suited(shape):
        recipe = resolve(name, shape)
        recipe.check(shape)
        assert ad.Recipe(**recipe.dump()) == recipe
    assert ("paper-greedy" in suited(shape)) == shape.search
    assert ("article-al" in suited(shape)) != shape.search
    auto = resolve("auto", shape)
    assert auto.delete is None or auto.delete.methods() == ["suspect"]
    assert not getattr(auto.learner, "free_validation", False)


def test_short_forms_and_dotted_keys():
    paper = named("paper-aal", "kiba")

    def edited(*texts):
        return edit(paper, assignments(texts))

    assert edited("add=random") == paper.but(add=ad.Random(64), name="paper-aal, edited")
    assert edited("add=variance").add == ad.Top("variance", 64)
    assert edited("delete=mean").delete == ad.Bottom("mean", 8)
    assert edited("delete=none").delete is None
    assert edited("delete=none", "delete=random").delete == ad.Random(8)
    halved = edited("batch=32")
    assert ([part.n for part in halved.add.parts], halved.delete.n) == ([16, 16], 4)
    assert edited("add.parts.1.n=8").add.n == 40
    assert edited("learner.momentum=0", "readd=false").learner == paper.learner.but(momentum=0)
    assert edited("learner.name=linear").learner.penalty > 0
    assert edited("learner.rate=0.01", "learner.name=two-tower").learner.rate == 0.01
    assert edited("goal={budget=500}").goal.limits() == {"rounds": None, "budget": 500}
    assert edited("start=64") == paper


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("learner.rat=1", "no field 'rat'; the fields are .*rate"),
        ("learner.rate=fast", "rate: .*number.*'fast'"),
        ("learner.rate=nan", "rate: "),
        ("learner=jungle", "two-tower"),
        ('learner={model="sklearn.svm:SVR"}', 'needs name = "estimator"'),
        ("batch=0", "greater than 0"),
        ("add=entropi", "Did you mean 'entropy'"),
        ("add=none", "Unknown score or method 'none'"),
        ("add.parts.2.n=8", "has no '2'"),
        ("start.size=8", "has no 'size'"),
        ("start", "Expected NAME=VALUE"),
    ],
)
def test_a_faulty_change_is_named(text, message):
    with pytest.raises(ad.Error, match=message):
        edit(named("paper-aal", "kiba"), assignments([text]))


def test_a_recipe_file_changes_its_base(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_text(
        """
        base = "paper-aal"
        start = 100
        delete = "none"

        [learner]
        momentum = 0

        [add]
        policy = "mix"
        parts = [{ policy = "top", score = "mean", n = 48 }, { policy = "random", n = 16 }]
        """
    )
    paper = named("paper-aal", "kiba")
    assert named(file, "kiba") == paper.but(
        name="mine",
        start=100,
        learner=paper.learner.but(momentum=0),
        add=ad.Mix(ad.Top("mean", 48), ad.Random(16)),
        delete=None,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [(None, "No such file"), ("start = ", "line 1|end of"), ("base = 'papr-al'", "'paper-al'")],
)
def test_a_faulty_recipe_file_is_named(tmp_path, text, message):
    if text:
        (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(ad.Error, match=rf"mine\.toml: .*({message})"):
        named(tmp_path / "mine.toml", "kiba")


@pytest.mark.parametrize(
    ("task", "changes", "message"),
    [
        ("digits", {"learner": "linear", "add": "disagreement"}, "one member cannot disagree"),
        ("digits", {"add": "mean"}, "needs values"),
        ("digits", {"learner": "two-tower"}, "needs drug-target pairs"),
        ("digits", {"learner": {"name": "dense", "samples": 4}}, "learner.dropout above 0"),
        ("toy-affinity", {"delete": "entropy"}, "needs classes"),
        ("toy-affinity", {"learner": "dense"}, "need the learner gp or two-tower"),
        ("toy-affinity", {"learner": "resnet"}, "needs images"),
    ],
)
def test_what_cannot_work_is_refused_before_a_folder_is_made(tmp_path, task, changes, message):
    with pytest.raises(ad.Error, match=message):
        ad.Run(tmp_path / "run", task, set=changes)
    assert not (tmp_path / "run").exists()


def test_a_run_keeps_its_recipe(tmp_path):
    run = ad.Run(tmp_path, kit.blobs(), "auto", set={"batch": 5})
    run.ask()
    assert ad.Run(tmp_path, recipe="auto", set={"batch": 5}).recipe == run.recipe
    with pytest.raises(ad.Error, match="differs from this one in add"):
        ad.Run(tmp_path, set={"batch": 6})
    with pytest.raises(ad.Error, match="has the recipe auto, edited"):
        ad.Run(tmp_path, recipe="paper-al")
