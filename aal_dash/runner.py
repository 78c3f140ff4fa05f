"""Advance a log: join the loop, the oracle and the store. The caller holds the folder's lock."""

import warnings
from collections.abc import Mapping
from contextlib import closing
from functools import cached_property, partial
from math import inf
from time import perf_counter
from typing import Any

from aal_dash import tasks
from aal_dash.bars import GoalBar, stage_bars
from aal_dash.checkpoints import FolderCheckpoints
from aal_dash.core import progress
from aal_dash.core.events import Changed, Stopped
from aal_dash.core.goal import Goal
from aal_dash.core.protocols import SlowLearner, WarmLearner
from aal_dash.core.store import Log
from aal_dash.core.task import Task
from aal_dash.loop.metrics import measure
from aal_dash.loop.plan import planned_sizes
from aal_dash.loop.recipe import Recipe
from aal_dash.loop.step import Loop, exhausted, simulate
from aal_dash.status import Shift, Status


class Runner:
    def __init__(self, log: Log, metrics: Mapping[str, Any], device: str | None) -> None:
        self.log, self.metrics, self.device = log, metrics, device
        # The log only names a user's objects. These hold them, each from a position in the log on.
        self.given: list[tuple[int, Recipe]] = []
        self.watchers: list[Any] = []  # weak references to what is called after each round
        self._loop: tuple[Any, Loop] | None = None
        self._stepped = False

    @cached_property
    def task(self) -> Task:
        with stage_bars():
            return tasks.task_of(self.log)

    @property
    def recipe(self) -> Recipe:
        return self.with_objects(self.log.history.recipe)

    def with_objects(self, fields: dict[str, Any], position: float = inf) -> Recipe:
        stored = Recipe(**fields)
        given = (it.but(name=stored.name) for since, it in self.given[::-1] if since <= position)
        return next((recipe for recipe in given if recipe.dump() == stored.dump()), stored)

    @property
    def goal(self) -> Goal:
        history = self.log.history
        return Goal(**history.goal or history.recipe["goal"])

    @property
    def loop(self) -> Loop:
        settings = self.recipe.learner
        if self._loop is None or self._loop[0] != settings:
            progress.report("Preparing the learner")
            from aal_dash import learners  # here, so that reading a run never loads torch

            learner, checkpoints = learners.build(settings, self.task, self.device), None
            if isinstance(learner, WarmLearner):
                checkpoints = FolderCheckpoints(self.log.folder, learner)
            scorer = partial(measure, self.task, self.metrics)
            loop = Loop(self.task.inputs(), learner, self.log.header.seed, scorer, checkpoints)
            self._loop = settings, loop
        return self._loop[1]

    def advance(self, shift: Shift, goal: Goal) -> None:
        if goal and goal != self.goal:
            self.log.append(Changed(goal=goal.dump()))
        goal = self.goal
        if self._stops(shift, goal):
            return
        what = f"a run to {goal}"
        estimated = self._estimate(goal, what)
        with closing(GoalBar(goal, self.log.history)) as bar:
            while not (self._stops(shift, goal) or shift.should_pause()):
                began = perf_counter()
                self._round()
                bar.show(self.log.history)
                if not estimated:  # a learner that cannot time itself is judged by one round
                    self._warn(goal, what, perf_counter() - began, 0)
                    estimated = True

    def step(self, shift: Shift) -> bool:
        if self._stops(shift, Goal(budget=self.goal.budget)):
            return False
        if not self._stepped:
            self._estimate(Goal(rounds=len(self.log.history.rounds) + 1), "this round")
            self._stepped = True
        self._round()
        return True

    def ask(self, shift: Shift) -> None:
        """Go on until some item waits for its label."""
        while not self.log.history.pending:
            if self.log.history.asked:
                self._fit()
            elif self._stops(shift, Goal(budget=self.goal.budget)):
                return
            else:
                self._ask()

    def notify(self) -> None:
        for watcher in self.watchers:
            if call := watcher():
                call()

    def _stops(self, shift: Shift, goal: Goal) -> bool:
        """Whether the run ends here, in which case the reason is stored. An open round goes on."""
        history = self.log.history
        reason = None if history.asked else goal.met(history) or exhausted(history)
        if reason:
            if history.stopped != reason:
                self.log.append(Stopped(reason=reason))
            shift.outcome = Status(state="finished", message=reason)
        return bool(reason)

    def _round(self) -> None:
        """Each part is stored before the next begins, so this also finishes a broken round."""
        if not self.log.history.asked:
            self._ask()
        if pending := list(self.log.history.pending):
            self.log.append(simulate(self.task.pool, pending))
        self._fit()

    def _ask(self) -> None:
        asked = self.loop.ask(self.log.history, self.recipe, self.goal.budget)
        self.log.append(asked)
        for note in asked.notes:
            warnings.warn(note, stacklevel=2)

    def _fit(self) -> None:
        self.log.append(self.loop.fit(self.log.history))
        self.notify()

    def _estimate(self, goal: Goal, what: str) -> bool:
        """Whether the learner could time itself."""
        if not isinstance(learner := self.loop.learner, SlowLearner):
            return False
        self._warn(goal, what, *learner.pace())
        return True

    def _warn(self, goal: Goal, what: str, fixed: float, each: float) -> None:
        sizes = planned_sizes(self.log.history, self.recipe, goal)
        progress.warn_if_hours(
            min(fixed * len(sizes) + each * sum(sizes), goal.until.get("seconds", inf)),
            f"On this device, {what}",
            "A GPU, a pool subset (--subset) or the recipe auto is much quicker.",
        )
