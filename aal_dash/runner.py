"""Advance a log: join the loop, the oracle and the store. The caller holds the folder's lock."""

import warnings
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import cached_property, partial
from math import inf
from time import perf_counter
from typing import Any

import numpy as np

from aal_dash import tasks
from aal_dash.bars import GoalBar, stage_bars
from aal_dash.campaigns.batches import Order
from aal_dash.campaigns.oracle import Oracle, consult
from aal_dash.campaigns.plates import lay_out
from aal_dash.checkpoints import FolderCheckpoints
from aal_dash.core import progress
from aal_dash.core.errors import Error
from aal_dash.core.events import Asked, Changed, Event, Stopped
from aal_dash.core.files import replacing
from aal_dash.core.goal import Goal
from aal_dash.core.history import History
from aal_dash.core.protocols import SlowLearner, WarmLearner
from aal_dash.core.store import PREDICTIONS, Log, Overtaken
from aal_dash.core.streams import stream
from aal_dash.core.task import Task
from aal_dash.core.types import Array
from aal_dash.loop.diverse import diverse
from aal_dash.loop.metrics import estimate, measure
from aal_dash.loop.plan import planned_sizes
from aal_dash.loop.recipe import Recipe
from aal_dash.loop.simulation import simulate
from aal_dash.loop.step import Loop, exhausted, start, unbought_of
from aal_dash.status import Shift, Status
from aal_dash.tasks import copies
from aal_dash.witness import Witness


class Runner:
    def __init__(self, log: Log, metrics: Mapping[str, Any], device: str | None) -> None:
        self.log, self.metrics, self.device = log, metrics, device
        # The log only names a user's objects. These hold them, each from a position in the log on.
        self.given: list[tuple[int, Recipe]] = []
        self.watchers: list[Any] = []  # weak references to what is called after each round
        self._loop: tuple[Any, Loop] | None = None
        self._stepped, self.witness = False, Witness(log)
        self._task: Task | None = None
        self.oracle: Oracle | None = None

    @cached_property
    def first_task(self) -> Task:
        with stage_bars():
            return tasks.first_task(self.log)

    @property
    def task(self) -> Task:
        """A campaign's changes: it gains classes and candidates."""
        pool = self.log.history.pool
        if pool is self.log.pool:
            return self.first_task
        if self._task is None or self._task.pool is not pool:
            self._task = copies.grown(self.first_task, self.log.folder, pool)
        return self._task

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
        settings, task = self.recipe.learner, self.task
        if self._loop is None or self._loop[0] != (settings, task):
            progress.report("Preparing the learner")
            from aal_dash import learners  # here, so that reading a run never loads torch

            learner, checkpoints = learners.build(settings, task, self.device), None
            if isinstance(learner, WarmLearner):
                checkpoints = FolderCheckpoints(self.log.folder, learner)
            scorer = partial(measure, task, self.metrics)
            if task.pool.estimated:
                scorer = partial(estimate, task.pool, learner, self.metrics)
            loop = Loop(task.inputs(), learner, self.log.header.seed, scorer, checkpoints)
            self._loop = (settings, task), loop
        return self._loop[1]

    def advance(self, shift: Shift, goal: Goal) -> None:
        self._need_oracle()
        self.aim(goal)
        goal = self.goal
        if self._stops(shift, goal):
            return
        what = f"a run to {goal}"
        estimated = self._estimate(goal, what)
        with closing(GoalBar(goal, self.log.history)) as bar:
            while not (self._stops(shift, goal) or shift.should_pause()):
                began = perf_counter()
                self._round()
                if self.log.history.rounds:
                    bar.show(self.log.history)
                if not estimated:  # a learner that cannot time itself is judged by one round
                    self._warn(goal, what, perf_counter() - began, 0)
                    estimated = True

    def aim(self, goal: Goal) -> None:
        if goal and goal != self.goal:
            self._store(Changed(goal=goal.dump()))

    def step(self, shift: Shift) -> bool:
        self._need_oracle()
        if self._stops(shift, Goal(budget=self.goal.budget)):
            return False
        if not self._stepped:
            self._estimate(Goal(rounds=len(self.log.history.rounds) + 1), "this round")
            self._stepped = True
        self._round()
        return bool(self.log.history.rounds)

    def ask(self, shift: Shift, order: Order, more: bool) -> list[int]:
        """The rows that wait for labels, picking some if none does. With `more`, further ones."""
        self.learn()
        before = set(self.log.history.pending) if more else set()
        if self.log.history.pending and not more:
            if order.allowed is not None or order.targets:
                warnings.warn("This is the pending batch. For another, use --more.", stacklevel=2)
        else:
            while not self.log.history.pending.keys() - before:
                history = self.log.history
                if history.asked and len(history.train) and not history.pending:
                    self._fit()
                elif self._stops(shift, Goal(budget=self.goal.budget)) or not self._ask(order):
                    break
        history = self.log.history
        rows = [row for row in history.pending if row not in before]
        if order.wells and (unplaced := [row for row in rows if row not in history.wells]):
            self._store(Asked(added=[], wells=lay_out(unplaced, order.wells, history.plates)))
        return rows

    def learn(self) -> None:
        """A campaign closes a round whenever labels have come, though others are still pending."""
        if self.log.pool.campaign and self.log.history.unlearnt:
            self._fit()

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
                self._store(Stopped(reason=reason))
            shift.outcome = Status(state="finished", message=reason)
        return bool(reason)

    def _need_oracle(self) -> None:
        if self.log.pool.campaign and self.oracle is None:
            raise Error(
                f"{self.log.folder.name} is a campaign, so its labels come from outside. Use ask "
                "and tell, or give it an oracle function."
            )

    def _round(self) -> None:
        """Each part is stored before the next begins, so this also finishes a broken round."""
        if not self.log.history.asked:
            self.learn()
        history = self.log.history
        all_failed = not (history.pending or len(history.train))
        if not (history.asked or history.pending):
            self._ask(Order())
        elif all_failed and not self._ask(Order()):
            raise Error("Every item has failed, so there is nothing to learn from.")
        if self.oracle:
            consult(self.oracle, self.log, self.task)
        elif pending := list(self.log.history.pending):
            self.log.append(simulate(self.task.pool, pending, self.log.header.seed))
        if len(self.log.history.train):
            self._fit()

    def _ask(self, order: Order) -> bool:
        """Whether anything was picked. If labels arrive meanwhile, it picks again."""
        while True:
            if (asked := self._pick(order)) is None:
                return False
            moves = len(self.log.history.moves)
            try:
                self.log.append(asked)
            except Overtaken:
                self.log.read()
                self.learn()
                continue
            if round := len(self.log.history.rounds):
                self.witness.asked(self.loop, round, self.log.history.moves[moves:])
            for note in asked.notes:
                warnings.warn(note, stacklevel=2)
            return True

    def _pick(self, order: Order) -> Asked | None:
        history, recipe, budget = self.log.history, self.recipe, self.goal.budget
        n = order.size or (recipe.add.n if history.rounds else recipe.start)
        candidates = unbought_of(history)
        affordable = budget - history.bought - len(history.pending) if budget else len(candidates)
        if affordable <= 0 or not candidates.any():
            return None
        if order.allowed is not None and not (candidates := candidates & order.allowed).any():
            raise Error("Within those limits, no item needs measuring.")
        if candidates.sum() - len(history.skipped) >= n:  # "later" is not in the very next batch
            candidates[list(history.skipped)] = False
        if history.rounds:
            recipe.check(self.task.shape)
            recipe = recipe.but(add=recipe.add.resized(n)) if order.size else recipe

        def among(candidates: Array) -> Asked:
            if not history.rounds:
                return self._start(candidates, min(n, affordable))
            return self.loop.ask(history, recipe, candidates, affordable)

        asked = among(candidates)
        if order.targets:
            asked = among(order.narrowed(history.pool, asked.added, candidates))
        notes = [*order.notes, *asked.notes]
        if history.pool.campaign and len(asked.added) < n:
            notes.append(f"Only {len(asked.added):,} of {n:,} items could be picked.")
        return asked.but(notes=notes)

    def _start(self, candidates: Array, n: int) -> Asked:
        seed, recipe = self.log.header.seed, self.recipe
        if not recipe.diverse:
            return start(candidates, n, seed)
        inputs = self.task.inputs()
        if getattr(recipe.learner, "backbone", None):
            from aal_dash import learners

            inputs = learners.inputs_of(recipe.learner, self.task, self.device)
        pending = np.fromiter(self.log.history.pending, np.intp)
        rows = diverse(inputs, np.flatnonzero(candidates), pending, n, stream(seed, 0, "start"))
        return Asked(added=[(row, "start", None) for row in rows])

    def _fit(self) -> None:
        history, loop = self.log.history, self.loop
        fitted, pool = loop.fit(history, self.recipe), history.pool
        self.witness.fitted(loop.newest)
        if pool.campaign and pool.pairs is not None:
            with suppress(OSError), replacing(self.log.folder / PREDICTIONS) as scratch:
                np.savez(scratch, mean=loop.newest.mean)

        def close(now: History) -> list[Event]:
            """What was told meanwhile joins a later round, unless it undid what was learnt."""
            same = now.pool.classes[: len(pool.classes)] == pool.classes
            return [fitted] if same and now.pool.kind == pool.kind else []

        self.log.append_from(close)
        self.notify()

    def _store(self, event: Event) -> None:
        self.log.append_from(lambda _: [event])

    def _estimate(self, goal: Goal, what: str) -> bool:
        """Whether the learner could time itself."""
        if self.log.pool.campaign:  # the oracle sets the pace
            return True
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
