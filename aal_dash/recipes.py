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
    Dense,
    Forest,
    GaussianProcess,
    Linear,
    ResNet,
    Settings,
    TwoTower,
)
from aal_dash.core.task import Shape
from aal_dash.core.types import Place
from aal_dash.loop.policies import Bottom, Draw, Mix, Policy, Random, RankSum, Top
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
    batch = min(64, max(8, shape.size // 100))
    score = "smallest-margin" if shape.classes else "variance"
    explore = Top(score, batch)
    return Recipe(
        learner=_auto_learner(shape),
        start=batch if shape.campaign else max(2 * batch, 2 * shape.classes),
        add=Mix(Top("mean", batch), explore).resized(batch) if shape.search else explore,
        # Dropping easy items refunds nothing, so a campaign learns from all that it paid for.
        delete=None if shape.campaign else Bottom(score, batch // 8),
        goal=Goal() if shape.campaign else Goal(rounds=50),
    )


def _auto_learner(shape: Shape) -> Settings:
    if shape.pairs:
        return GaussianProcess()
    backbone = "auto" if shape.colour else None
    if shape.classes and (shape.colour or shape.wide):
        return Linear(backbone=backbone)
    if not shape.images:
        return Forest()
    return Dense(dropout=0.2) if shape.classes else Dense(members=5, backbone=backbone)


def refitted(recipe: Recipe, before: Shape, now: Shape) -> Recipe:
    """Once a campaign's labels show their kind, what `auto` chose for the other is chosen anew."""
    old, new = (edit(_auto(shape, ""), {"batch": recipe.add.n}) for shape in (before, now))
    fields = (f for f in ("learner", "add") if getattr(recipe, f) == getattr(old, f))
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

    `add` and `delete` take "random" or a score's name, and `delete` also "none". `batch` resizes
    the add policy, and the delete policy in proportion.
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
        present = getattr(recipe, key)
        n = present.n if present else max(1, recipe.add.n // 8)
        value = Random(n) if value == "random" else (Top if key == "add" else Bottom)(value, n)
    edited: Recipe = _put(recipe, key.split("."), value)
    return edited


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
