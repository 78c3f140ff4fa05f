"""The named recipes, recipe files, and changes to a recipe's fields."""

import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from aal_dash.core.errors import Error, unknown
from aal_dash.core.goal import Goal
from aal_dash.core.record import Record
from aal_dash.core.settings import (
    Blend,
    ConvNet,
    Dense,
    GaussianProcess,
    Linear,
    ResNet,
    Settings,
    TwoTower,
)
from aal_dash.core.task import Shape
from aal_dash.core.types import Place
from aal_dash.loop.evidence import SCORES
from aal_dash.loop.methods import METHODS, spelt
from aal_dash.loop.policies import Batch, Bottom, Draw, Mix, Policy, Random, RankSum, Top
from aal_dash.loop.recipe import Recipe

RECIPES = {
    "auto": "Chosen from the shape of the task",
    "paper-aal": "The paper's adaptive active learning: adds and deletes",
    "paper-al": "The paper's active learning: only adds",
    "paper-greedy": "The paper's baseline that adds the highest predictions",
    "paper-random": "The paper's baseline that adds at random",
    "article-al": "The MNIST article's dense network with least confidence",
    "article-random": "The MNIST article's dense network with random picks",
}
EDITED = ", edited"


def resolve(recipe: Recipe | Place, shape: Shape) -> Recipe:
    """A recipe from itself, from its name or from a TOML file."""
    if isinstance(recipe, Recipe):
        return recipe
    if recipe in RECIPES:
        family, _, variant = str(recipe).partition("-")
        build = {"auto": _auto, "paper": _paper, "article": _article}[family]
        return build(shape, variant).but(name=recipe)
    if Path(recipe).suffix.lower() == ".toml":
        return _read(Path(recipe), shape)
    raise unknown("recipe", recipe, [*RECIPES, "a .toml file"])


def suited(shape: Shape) -> list[str]:
    names = []
    for name in RECIPES:
        with suppress(Error):
            names.append(resolve(name, shape).name)
    return names


def _auto(shape: Shape, _: str) -> Recipe:
    batch, learner = min(64 if shape.search else 32, max(8, shape.size // 100)), _learner(shape)
    # Checking a network's labels takes two long fits a round, so that is left to the user.
    checks = not isinstance(learner, ConvNet)
    return Recipe(
        learner=learner,
        start=batch if shape.campaign else max(batch, 2 * shape.classes),
        diverse=True,
        add=Batch("ucb" if shape.search and not shape.classes else "narrowing", batch),
        delete=Batch("suspect", batch) if checks else None,
        goal=Goal() if shape.campaign else Goal(rounds=50),
    )


def _learner(shape: Shape) -> Settings:
    if shape.colour or shape.pixels > 64:
        return Linear(backbone="auto", penalty=0.3) if shape.classes else Blend(backbone="auto")
    if shape.pixels >= 16 and shape.classes:  # a smaller image is too coarse to warp
        return ConvNet()
    if shape.classes:
        return Linear(penalty=0.3) if shape.wide else Blend()
    return GaussianProcess() if shape.pairs or shape.search else Blend()


def refitted(recipe: Recipe, before: Shape, now: Shape) -> Recipe:
    """Once a campaign's labels show their kind, what `auto` chose for the other is chosen anew."""
    old, new = (edit(_auto(shape, ""), {"batch": recipe.add.n}) for shape in (before, now))
    fields = (f for f in ("learner", "add", "delete") if getattr(recipe, f) == getattr(old, f))
    return recipe.but(**{field: getattr(new, field) for field in fields})


def _paper(shape: Shape, variant: str) -> Recipe:
    """The KIBA recipe for values and the CIFAR-10 recipe for classes."""
    adds: dict[str, Policy]
    delete: Policy
    learner: Settings
    if shape.kind == "values":
        hybrid = Mix(Top("mean", 32), Top("variance", 32))
        adds = {"random": Random(64), "greedy": Top("mean", 64), "al": hybrid, "aal": hybrid}
        delete = Bottom("variance", 8)
        learner = TwoTower() if shape.pairs else Dense(members=5)
        start, goal = 64, Goal(rounds=300, until={"coverage": 0.3} if shape.search else {})
    elif variant == "greedy":
        raise Error("paper-greedy adds the highest predicted values, and this task has classes.")
    else:
        entropy = Draw(Top("entropy", 32))
        adds = {"random": Random(32), "al": entropy, "aal": entropy}
        delete = Draw(RankSum({"entropy": 1, "centroid-distance": 1}, 4, lowest=True))
        learner = ResNet() if shape.colour else Dense()
        start, goal = 128, Goal(until={"train": 8192})
    return Recipe(
        learner=learner,
        start=start,
        add=adds[variant],
        delete=delete if variant == "aal" else None,
        keep_hits=False,
        goal=goal,
    )


def _article(shape: Shape, variant: str) -> Recipe:
    if shape.kind != "classes":
        raise Error(f"article-{variant} needs classes, and this task has values.")
    add = Random(2000) if variant == "random" else Top("least-confidence", 2000)
    return Recipe(learner=Dense(), start=1000, add=add)


def _read(path: Path, shape: Shape) -> Recipe:
    """A file changes the fields of its `base` recipe, by default `auto`."""
    try:
        changes = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        base = changes.pop("base", "auto")
        if not isinstance(base, str) or base not in RECIPES:
            raise unknown("base recipe", base, RECIPES)
        return edit(resolve(base, shape), {"name": path.stem, **changes})
    except (OSError, UnicodeError, tomllib.TOMLDecodeError, Error) as error:
        raise Error(f"Cannot use the recipe file {path}: {error}") from error


def assignments(texts: Iterable[str]) -> dict[str, Any]:
    """From NAME=VALUE. Values are read as TOML, and as plain text where they are not that."""
    values = {}
    for text in texts:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals):
            raise Error(f"Expected NAME=VALUE, not {text!r}.")
        try:
            values[key] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            values[key] = value
    return values


def edit(recipe: Recipe, changes: Mapping[str, Any]) -> Recipe:
    """Change fields by dotted key, such as `learner.rate`, with these short forms:

    `add` and `delete` take "random" or the name of a score or a method, and `delete` also "none".
    `batch` resizes the add policy, and the delete policy in proportion.
    """
    edited = recipe
    for key, value in changes.items():
        try:
            edited = _edit(edited, key, value)
        except Error as error:
            raise Error(f"Cannot set {key} to {value!r}: {error}") from None
    if edited == recipe or "name" in changes:
        return edited
    return edited.but(name=recipe.name.removesuffix(EDITED) + EDITED)


def _edit(recipe: Recipe, key: str, value: Any) -> Recipe:
    if key == "batch":
        add, delete = _put(recipe.add, ["n"], value), recipe.delete
        if delete:
            delete = delete.resized(max(1, round(delete.n * add.n / recipe.add.n)))
        return recipe.but(add=add, delete=delete)
    if key == "learner.name":  # another learner has other fields
        key, value = "learner", {"name": value}
    elif key == "delete" and value == "none":
        value = None
    elif key in ("add", "delete") and (isinstance(value, str) or callable(value)):
        value = _named(recipe, key, value)
    edited: Recipe = _put(recipe, key.split("."), value)
    return edited


def _named(recipe: Recipe, action: str, name: Any) -> Policy:
    """`suspect` takes only what it doubts, so its size is a limit, and no guide to another's."""
    present = getattr(recipe, action)
    n = present.n if present and "suspect" not in present.methods() else max(1, recipe.add.n // 8)
    if spelt(name) in METHODS:
        return Batch(name, recipe.add.n if spelt(name) == "suspect" else n)
    if isinstance(name, str) and ":" not in name and spelt(name) not in ("random", *SCORES):
        methods = [each for each, method in METHODS.items() if method.action == action]
        raise unknown("score or method", name, ["random", *SCORES, *methods])
    return Random(n) if name == "random" else (Top if action == "add" else Bottom)(name, n)


def _put(node: Any, path: list[str], value: Any) -> Any:
    """`node` with `value` at `path`. A table changes the fields it names, unless it is whole."""
    if not path:
        whole = isinstance(node, Goal) or not isinstance(value, dict) or "policy" in value
        if whole or not isinstance(node, Record):
            return value
        if "model" in value or value.get("name") not in (None, getattr(node, "name", None)):
            return value
        for key, part in value.items():
            node = _put(node, [key], part)
        return node
    key, *rest = path
    if key == "n" and isinstance(node, Mix | Draw):
        return node.resized(Random(value).n)
    if isinstance(node, Record):
        return node.but(
            **{key: _put(getattr(node, key, None), rest, value) if key in dict(node) else value}
        )
    if isinstance(node, dict):
        return {**node, key: _put(node.get(key), rest, value)}
    if isinstance(node, list | tuple) and key.isdigit() and int(key) < len(node):
        return [_put(part, rest, value) if i == int(key) else part for i, part in enumerate(node)]
    raise Error(f"this recipe has no {key!r} there")
