"""A recipe: a learner, a start size, an add policy and an optional delete policy."""

from typing import Any

from pydantic import PositiveInt, field_validator

from aal_dash.core.errors import Error
from aal_dash.core.goal import Goal
from aal_dash.core.record import Record
from aal_dash.core.settings import Settings, as_settings
from aal_dash.core.task import Shape
from aal_dash.core.usercode import short_name
from aal_dash.loop.evidence import describe
from aal_dash.loop.methods import METHODS
from aal_dash.loop.policies import Policy


class Recipe(Record):
    """`learner` is a name, a scikit-learn estimator, a torch module, or a dict of settings with
    a `name` or a `model`. docs/recipes.md lists the settings."""

    name: str = "custom"
    learner: Settings
    start: PositiveInt
    diverse: bool = False  # spread the start over the inputs, where else it is drawn at random
    add: Policy
    delete: Policy | None = None
    readd: bool = True  # deleted items return to the pool, keeping their labels
    keep_hits: bool = True  # a search never deletes its best labels
    goal: Goal = Goal()  # where to stop when nothing else is said

    @field_validator("learner", mode="before")
    @classmethod
    def _learner(cls, learner: Any) -> Any:
        return as_settings(learner)

    def __str__(self) -> str:
        delete = f"; delete {self.delete}" if self.delete else ""
        learner = short_name(getattr(self.learner, "model", f"{self.learner.name} learner"))
        if backbone := getattr(self.learner, "backbone", None):
            learner += f" on {'pretrained' if backbone == 'auto' else backbone} features"
        if getattr(self.learner, "free_validation", False):  # the one exception to `bought`
            learner += ", with any validation set's labels free"
        start = f"{self.start:,}{' diverse' * self.diverse}"
        return f"Start with {start}; add {self.add}{delete}; {learner}."

    @property
    def _doubting(self) -> bool:
        return bool(self.delete and "suspect" in self.delete.methods())

    def scores(self) -> list[Any]:
        """Every score, built in or the user's own."""
        return self.add.scores() + (self.delete.scores() if self.delete else [])

    def check(self, shape: Shape) -> None:
        """Refuse, before any label is bought, what could not work on this task."""
        self.learner.check(shape)
        used: dict[str, Any] = {f"score {short_name(s)}": describe(s) for s in self.scores()}
        for action, policy in (("add", self.add), ("delete", self.delete)):
            for name in policy.methods() if policy else []:
                used[f"method {name}"] = method = METHODS[name]
                if method.action != action:
                    raise Error(f"The method {name} can only {method.action}, not {action}.")
        for name, about in used.items():
            if about.needs not in (None, shape.kind):
                raise Error(f"The {name} needs {about.needs}, and this task has {shape.kind}.")
            if about.committee and not self.learner.committee:
                raise Error(
                    f"The {name} needs a committee, and one member cannot disagree. Set "
                    "learner.members above 1, or learner.dropout and learner.samples."
                )
