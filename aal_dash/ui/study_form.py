"""The form that starts a study."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import panel as pn
import panel_material_ui as mui

from aal_dash import recipes
from aal_dash.core.errors import Error
from aal_dash.core.goal import Goal
from aal_dash.launch import launch_study
from aal_dash.studies.plan import MAX_RUNS, RANDOM, Plan
from aal_dash.tasks import TASKS
from aal_dash.ui import parts
from aal_dash.ui.launcher import FIELD, NOISE, new_folder, read_noise, read_number
from aal_dash.viz import palette


class StudyForm:
    def __init__(self, root: Path, started: Callable[[Path], None]) -> None:
        self._root, self._started = root, started
        titles = {task.title(name): name for name, task in TASKS.items()}
        self._task = mui.Select(label="Task", options=titles, value="digits", **FIELD)
        self._recipes = mui.MultiChoice(
            label="Recipes", options=[], sizing_mode="stretch_width", margin=FIELD["margin"]
        )
        self._seeds = mui.TextInput(label="Seeds", value="10", **FIELD)
        self._rounds = mui.TextInput(label="Rounds", value="20", **FIELD)
        self._budget, self._target, self._subset, self._workers = (
            mui.TextInput(label=label, **FIELD)
            for label in ("Budget", "Target", "Pool subset", "Workers")
        )
        self._noise = mui.TextInput(label=NOISE, placeholder="0.2", **FIELD)
        self._other = mui.TextInput(
            label="Other settings", placeholder="batch=32; learner=forest", **FIELD
        )
        start = mui.Button(
            label="Start study", on_click=self._launch, sizing_mode="stretch_width", margin=(8, 5)
        )
        self._summary = parts.html(margin=(0, 7))
        rows = [
            [self._task],
            [self._recipes],
            [self._summary],
            [start],
            [self._seeds, self._workers],
            [self._rounds, self._budget],
            [self._target, self._subset],
            [self._noise],
            [self._other],
        ]
        lines = (pn.Row(*row, sizing_mode="stretch_width") for row in rows)
        self.panel = pn.Column(*lines, sizing_mode="stretch_width")
        self._offer()
        self._task.param.watch(self._offer, "value")
        for field in (self._recipes, *(field for row in rows[4:] for field in row)):
            field.param.watch(self._summarise, "value")

    @property
    def _metric(self) -> str:
        return "coverage" if TASKS[self._task.value].shape.search else "accuracy"

    def _offer(self, *_: Any) -> None:
        options = [*recipes.suited(TASKS[self._task.value].shape), RANDOM]
        kept = [name for name in self._recipes.value if name in options]
        self._recipes.param.update(options=options, value=kept or ["auto", RANDOM])
        self._target.label = f"Until {self._metric}"
        self._summarise()

    def _chosen(self) -> tuple[dict[str, Any], Goal]:
        """The options of the new Study, and where its runs stop."""
        shape, names = TASKS[self._task.value].shape, self._recipes.value
        changes = recipes.assignments(filter(str.strip, self._other.value.split(";")))
        seeds = read_number(self._seeds) or 10
        if not 0 < len(names) * seeds <= MAX_RUNS:
            raise Error(f"Choose at least one recipe, and at most {MAX_RUNS:,} runs.")
        for name in names:
            if name != RANDOM:
                recipes.edit(recipes.resolve(name, shape), changes).check(shape)
        target = read_number(self._target, 0, float)
        until = {} if target is None else {self._metric: target}
        goal = Goal(rounds=read_number(self._rounds), budget=read_number(self._budget), until=until)
        options = {"task": self._task.value, "recipes": names, "seeds": seeds, "set": changes}
        options |= {"subset": read_number(self._subset, 2), "workers": read_number(self._workers)}
        return options | {"noise": read_noise(self._noise)}, goal

    def _summarise(self, *_: Any) -> None:
        try:
            options, goal = self._chosen()
        except Error as error:
            self._summary.object = parts.box(str(error), palette.DELETED)
            return
        names, seeds = options["recipes"], options["seeds"]
        text = f"{len(names) * seeds:,} runs, each to {goal or 'its recipe’s goal'}."
        if RANDOM in names:
            first = next((name for name in names if name != RANDOM), "auto")
            text += f" “random” is {first} with random picks and no deletion."
        self._summary.object = parts.small(text)

    def _launch(self, _: Any) -> None:
        try:
            options, goal = self._chosen()
            folder = new_folder(self._root, f"{self._task.value}-study")
            Plan().save(folder)  # so that it is listed at once
            launch_study(folder, goal=goal.limits(), **options)
        except (Error, OSError) as error:
            self._summary.object = parts.box(str(error), palette.DELETED)
            return
        self._started(folder)
