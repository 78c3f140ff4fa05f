"""The form that starts a run."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import panel as pn
import panel_material_ui as mui

from aal_dash import recipes
from aal_dash.core.errors import Error
from aal_dash.core.goal import Goal
from aal_dash.core.task import Shape
from aal_dash.launch import launch
from aal_dash.loop.evidence import SCORES
from aal_dash.loop.methods import METHODS
from aal_dash.loop.policies import Policy
from aal_dash.loop.recipe import Recipe
from aal_dash.tasks import TASKS
from aal_dash.ui import parts
from aal_dash.viz import palette

_OWN = "as in the recipe"
NOISE = "Share of wrong labels"
FIELD = {"size": "small", "sizing_mode": "stretch_width", "margin": (6, 5)}


class Launcher:
    def __init__(self, root: Path, started: Callable[[Path], None]) -> None:
        self._root, self._started = root, started
        titles = {task.title(name): name for name, task in TASKS.items()}
        self._task = mui.Select(label="Task", options=titles, value="digits", **FIELD)
        self._recipe = mui.Select(label="Recipe", options=list(recipes.RECIPES), **FIELD)
        self._add = mui.Select(label="Add by", options=[_OWN], **FIELD)
        self._delete = mui.Select(label="Delete by", options=[_OWN], **FIELD)
        # Text fields, since a number field cannot be left empty.
        self._start, self._batch, self._drop, self._rounds, self._budget, self._subset = (
            mui.TextInput(label=label, **FIELD)
            for label in (
                "Start size",
                "Add a round",
                "Delete a round",
                "Rounds",
                "Budget",
                "Pool subset",
            )
        )
        self._target = mui.TextInput(label="Target", **FIELD)
        self._noise = mui.TextInput(label=NOISE, placeholder="0.2", **FIELD)
        self._seed = mui.TextInput(label="Seed", value="0", placeholder="drawn", **FIELD)
        self._other = mui.TextInput(
            label="Other settings", placeholder="learner=forest; readd=false", **FIELD
        )
        self._button = mui.Button(
            label="Start", on_click=self._launch, sizing_mode="stretch_width", margin=(8, 5)
        )
        self._task_help, self._summary = parts.html(margin=(0, 7, 4, 7)), parts.html(margin=(0, 7))
        self._add_help, self._delete_help = (parts.html(margin=(0, 7, 5, 7)) for _ in range(2))
        rows = [
            [self._task],
            [self._task_help],
            [self._recipe],
            [self._summary],
            [self._button],
            [self._start, self._seed],
            [self._batch, self._drop],
            [self._add],
            [self._add_help],
            [self._delete],
            [self._delete_help],
            [self._rounds, self._budget],
            [self._target, self._subset],
            [self._noise],
            [self._other],
        ]
        lines = (pn.Row(*row, sizing_mode="stretch_width") for row in rows)
        self.panel = pn.Column(*lines, sizing_mode="stretch_width")
        self._filling, self._usual_drop = False, ""
        self._delete.param.watch(self._resize, "value")
        self._task.param.watch(self._offer, "value")
        self._recipe.param.watch(self._fill, "value")
        numbers = self._start, self._batch, self._drop, self._rounds, self._budget, self._target
        others = self._add, self._delete, self._subset, self._noise, self._seed, self._other
        for field in (*numbers, *others):
            field.param.watch(self._summarise, "value")
        self._offer()

    @property
    def _shape(self) -> Shape:
        return TASKS[self._task.value].shape

    @property
    def _metric(self) -> str:
        return "coverage" if self._shape.search else "accuracy"

    def _offer(self, *_: Any) -> None:
        """Offer only the recipes, methods and scores that suit the task."""
        shape = self._shape
        self._filling = True
        self._task_help.object = parts.small(TASKS[self._task.value].help)
        self._recipe.options = recipes.suited(shape)
        for field, action in ((self._add, "add"), (self._delete, "delete")):
            field.options = {_OWN: _OWN, **policy_options(shape.kind, action)}
        self._target.label = f"Until {self._metric}"
        self._fill()

    def _fill(self, *_: Any) -> None:
        """Show the chosen recipe's own settings."""
        recipe = recipes.resolve(self._recipe.value, self._shape)
        self._filling = True
        self._add.value = self._delete.value = _OWN
        for field, value in (
            (self._start, recipe.start),
            (self._batch, recipe.add.n),
            (self._drop, recipe.delete and recipe.delete.n),
            (self._rounds, recipe.goal.rounds),
            (self._budget, recipe.goal.budget),
            (self._target, recipe.goal.until.get(self._metric)),
        ):
            field.value = str(value or "")
        self._filling, self._usual_drop = False, self._drop.value
        self._summarise()

    def _resize(self, _: Any) -> None:
        """Unless a number was typed, a way to delete comes with its own."""
        if not self._filling and self._drop.value == self._usual_drop:
            recipe = recipes.resolve(self._recipe.value, self._shape)
            if self._delete.value != _OWN:
                recipe = recipes.edit(recipe, {"delete": self._delete.value})
            self._drop.value = self._usual_drop = str(recipe.delete.n) if recipe.delete else ""

    def _chosen(self) -> tuple[dict[str, Any], Recipe, Goal]:
        """The options of the new Run, the recipe that they make, and where to stop."""
        base = recipes.resolve(self._recipe.value, self._shape)
        changes = {"start": read_number(self._start), "add.n": read_number(self._batch)}
        changes |= {"add": self._add.value, "delete": self._delete.value}
        changes = {key: value for key, value in changes.items() if value not in (None, _OWN)}
        if (drop := read_number(self._drop, 0)) is not None and recipes.edit(base, changes).delete:
            changes |= {"delete.n": drop} if drop else {"delete": "none"}
        changes |= recipes.assignments(filter(str.strip, self._other.value.split(";")))
        recipe = recipes.edit(base, changes)
        recipe.check(self._shape)
        until = {**recipe.goal.until, self._metric: read_number(self._target, 0, float)}
        until = {column: target for column, target in until.items() if target is not None}
        goal = Goal(rounds=read_number(self._rounds), budget=read_number(self._budget), until=until)
        options = {"task": self._task.value, "recipe": self._recipe.value, "set": changes}
        options |= {"seed": read_number(self._seed, 0), "subset": read_number(self._subset, 2)}
        return options | {"noise": read_noise(self._noise)}, recipe, goal

    def _summarise(self, *_: Any) -> None:
        if self._filling:
            return
        try:
            recipe, goal = self._chosen()[1:]
        except Error as error:
            self._summary.object = parts.box(str(error), palette.DELETED)
            return
        self._add_help.object = _explained(recipe.add)
        self._delete_help.object = _explained(recipe.delete)
        text = f"{recipes.RECIPES[self._recipe.value]}. {recipe} Stops at {goal}."
        self._summary.object = parts.small(text)

    def _launch(self, _: Any) -> None:
        try:
            options, _, goal = self._chosen()
            folder = new_folder(self._root, f"{self._task.value}-{self._recipe.value}")
            # With every limit cleared, the recipe's own goal must not come back in their place.
            launch(folder, goal=goal.limits() if goal else {"budget": self._shape.size}, **options)
        except (Error, OSError) as error:
            self._summary.object = parts.box(str(error), palette.DELETED)
            return
        self._started(folder)


def policy_options(kind: str, action: str) -> dict[str, str]:
    """The methods and scores that suit a kind of task, by the words that offer them."""
    names = ["random"] if action == "add" else ["none", "random"]
    names += [n for n, m in METHODS.items() if m.needs in (None, kind) and m.action == action]
    end = "highest" if action == "add" else "lowest"
    scores = {f"{end} {name}": name for name, s in SCORES.items() if s.needs in (None, kind)}
    return {name: name for name in names} | scores


def _explained(policy: Policy | None) -> str:
    if policy is None:
        return ""
    about = {name: METHODS[name].help for name in policy.methods()}
    about |= {name: SCORES[name].help for name in policy.scores() if name in SCORES}
    return "".join(parts.small(f"{name}: {text}.") for name, text in about.items())


def read_noise(field: Any) -> float | None:
    if (noise := read_number(field, 0, float)) and noise >= 1:
        raise Error(f"{field.label} must be below 1, such as 0.2.")
    return noise or None


def read_number(field: Any, least: int = 1, kind: Any = int, name: str = "") -> Any:
    if not field.value.strip():
        return None
    with suppress(ValueError):
        if (number := kind(field.value)) >= least:
            return number
    what = "a whole number" if kind is int else "a number"
    raise Error(f"{name or field.label} must be {what} from {least} up, not {field.value!r}.")


def new_folder(root: Path, stem: str) -> Path:
    root.mkdir(parents=True, exist_ok=True)
    number = 1
    while True:
        with suppress(FileExistsError):
            (folder := root / f"{stem}-{number}").mkdir()
            return folder
        number += 1
