"""Methods pick a batch as a whole, where a score would rank its items one by one."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from aal_dash.core.errors import unknown
from aal_dash.core.events import Pick
from aal_dash.core.types import Kind
from aal_dash.loop.offload import offloaded

if TYPE_CHECKING:
    from aal_dash.loop.evidence import Evidence


@dataclass(frozen=True)
class Method:
    home: str  # its module, which loads on first use since scikit-learn is slow to import
    help: str
    needs: Kind | None = None
    committee: bool = False
    action: Literal["add", "delete"] = "add"
    predicts: bool = True  # it needs the whole pool's predictions
    offloads: bool = True  # it takes tensors. The others work on a sample, or on the labelled items


def _search(help: str) -> Method:
    return Method("search", help, "values", committee=True)


METHODS = {
    "ucb": _search("The highest value that is still plausible"),
    "thompson": _search("The best item of one random draw from the model after another"),
    "expected-improvement": _search("The most to gain over the best label so far"),
    "top-k-chance": _search("The best chance of being in the top k"),
    "narrowing": Method("covering", "Diverse at first, and more uncertain as the labels grow"),
    "coreset": Method("covering", "The farthest from everything that has a label", predicts=False),
    "typiclust": Method(
        "covering",
        "The most typical item of each cluster that lacks a label",
        predicts=False,
        offloads=False,
    ),
    "maxherding": Method(
        "covering", "What best stands for the part of the pool not yet covered", predicts=False
    ),
    "bald": Method("information", "Where plausible models disagree most"),
    "badge": Method("information", "What would move the model far, and in different directions"),
    "bait": Method(
        "information", "What would most lower the model's error over the pool", offloads=False
    ),
    "suspect": Method(
        "suspicion", "Labels that the other labels contradict", action="delete", offloads=False
    ),
    "redundant": Method(
        "covering", "Items that have a near twin with their label", action="delete", offloads=False
    ),
}


def spelt(name: Any) -> str:
    return str(name).lower().replace("_", "-")


def method_name(name: Any) -> str:
    if spelt(name) not in METHODS:
        raise unknown("method", name, METHODS)
    return spelt(name)


def load(name: str) -> Any:
    """A function of the evidence, a size no greater than it, and a generator, that gives picks."""
    return getattr(import_module(f"{__name__}.{METHODS[name].home}"), name.replace("-", "_"))


def pick(name: str, evidence: "Evidence", n: int, rng: np.random.Generator) -> list[Pick]:
    """Where the model is. A trial compares the picks' scores, since ties may break either way."""
    method = load(name)

    def work(evidence: "Evidence") -> list[Pick]:
        return list(method(evidence, n, rng))

    def trial(few: "Evidence") -> list[float]:
        return sorted(
            score for *_, score in method(few, min(4, len(few)), np.random.default_rng(0))
        )

    return offloaded(name, evidence, work, trial) if METHODS[name].offloads else work(evidence)
