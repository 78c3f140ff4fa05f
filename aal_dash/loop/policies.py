"""Policies turn evidence into picks. Each can add or delete: only the candidates differ."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, PositiveInt

from aal_dash.core.errors import Error
from aal_dash.core.events import Pick
from aal_dash.core.record import Record
from aal_dash.core.types import Array, Rows
from aal_dash.core.usercode import Code, short_name
from aal_dash.loop.evidence import Evidence, describe, evaluate, score_name
from aal_dash.loop.methods import method_name, pick

ScoreName = Annotated[Code, AfterValidator(score_name)]


class _Policy(Record):
    __init__ = Record.__init__  # said again, or type checkers would derive one from the fields

    def choose(self, evidence: Evidence, among: Rows, rng: np.random.Generator) -> list[Pick]:
        """Up to `n` distinct picks, best first. `among` and the picks index the evidence."""
        raise NotImplementedError

    def resized(self, n: int) -> Self:
        return self.but(n=n)

    def scores(self) -> list[Any]:
        return []

    def methods(self) -> list[str]:
        return []

    def __str__(self) -> str:
        return repr(self)


class Random(_Policy):
    """`n` items at random."""

    policy: Literal["random"] = Field("random", repr=False)
    n: PositiveInt

    def __init__(self, n: int | None = None, **fields: Any) -> None:
        super().__init__(n=n, **fields)

    def choose(self, evidence: Evidence, among: Rows, rng: np.random.Generator) -> list[Pick]:
        chosen = rng.choice(among, min(self.n, len(among)), replace=False)
        return [(i, "random", None) for i in chosen.tolist()]

    def __str__(self) -> str:
        return f"{self.n} at random"


class _Ranked(_Policy):
    score: ScoreName
    n: PositiveInt

    def __init__(self, score: Any = None, n: int | None = None, **fields: Any) -> None:
        super().__init__(score=score, n=n, **fields)

    def choose(self, evidence: Evidence, among: Rows, rng: np.random.Generator) -> list[Pick]:
        values, score = evaluate(self.score, evidence)[among], describe(self.score)
        highest = isinstance(self, Top)
        reason = f"{score.high if highest else score.low} ({self._words()})"
        return _best(values, among, self.n, highest, reason, rng)

    def scores(self) -> list[Any]:
        return [self.score]

    def _words(self) -> str:
        return f"{'highest' if isinstance(self, Top) else 'lowest'} {short_name(self.score)}"

    def __str__(self) -> str:
        return f"{self.n} of {self._words()}"


class Top(_Ranked):
    """The `n` items of highest score. A score is a name, or a function of the evidence."""

    policy: Literal["top"] = Field("top", repr=False)
    __init__ = _Ranked.__init__


class Bottom(_Ranked):
    """The `n` items of lowest score."""

    policy: Literal["bottom"] = Field("bottom", repr=False)
    __init__ = _Ranked.__init__


class RankSum(_Policy):
    """The `n` items whose weighted ranks under several scores add up highest, or lowest."""

    policy: Literal["rank-sum"] = Field("rank-sum", repr=False)
    weights: list[tuple[ScoreName, float]] = Field(min_length=1)
    n: PositiveInt
    lowest: bool = False

    def __init__(self, weights: Any = None, n: int | None = None, **fields: Any) -> None:
        pairs = list(weights.items()) if isinstance(weights, dict) else weights
        super().__init__(weights=pairs, n=n, **fields)

    def choose(self, evidence: Evidence, among: Rows, rng: np.random.Generator) -> list[Pick]:
        from scipy.stats import rankdata

        total = np.zeros(len(among))
        for score, weight in self.weights:
            total += weight * rankdata(evaluate(score, evidence)[among], nan_policy="omit")
        described = [(describe(score), weight) for score, weight in self.weights]
        words = (s.high if (weight > 0) != self.lowest else s.low for s, weight in described)
        reason = f"{' and '.join(dict.fromkeys(words))} ({self._words()})"
        return _best(total, among, self.n, not self.lowest, reason, rng)

    def scores(self) -> list[Any]:
        return [score for score, _ in self.weights]

    def _words(self) -> str:
        names = " and ".join(short_name(score) for score in self.scores())
        return f"{'lowest' if self.lowest else 'highest'} rank sum of {names}"

    def __str__(self) -> str:
        return f"{self.n} of {self._words()}"


class Batch(_Policy):
    """Up to `n` items that a named method picks together, such as `ucb`, `badge` or `suspect`."""

    policy: Literal["batch"] = Field("batch", repr=False)
    method: Annotated[str, AfterValidator(method_name)]
    n: PositiveInt

    def __init__(self, method: str | None = None, n: int | None = None, **fields: Any) -> None:
        super().__init__(method=method, n=n, **fields)

    def choose(self, evidence: Evidence, among: Rows, rng: np.random.Generator) -> list[Pick]:
        if len(among) == 0:
            return []
        picks = pick(self.method, evidence._of(among), min(self.n, len(among)), rng)
        return [
            (int(among[i]), word if word == self.method else f"{word} ({self.method})", score)
            for i, word, score in picks
        ]

    def methods(self) -> list[str]:
        return [self.method]

    def __str__(self) -> str:
        return (
            f"up to {self.n} suspects" if self.method == "suspect" else f"{self.n} by {self.method}"
        )


class Mix(_Policy):
    """Each part fills its own quota, in order, from what the earlier parts left."""

    policy: Literal["mix"] = Field("mix", repr=False)
    parts: list["Policy"] = Field(min_length=1)

    def __init__(self, *parts: "Policy", **fields: Any) -> None:
        super().__init__(**{"parts": parts, **fields})

    @property
    def n(self) -> int:
        return sum(part.n for part in self.parts)

    def choose(self, evidence: Evidence, among: Rows, rng: np.random.Generator) -> list[Pick]:
        picks: list[Pick] = []
        for part in self.parts:
            left = among[~np.isin(among, [row for row, *_ in picks])]
            picks += part.choose(evidence, left, rng)
        return picks

    def resized(self, n: int) -> Self:
        """The quotas keep their proportions, and the earlier parts get what is over."""
        if n < 1:
            raise Error(f"a batch holds at least 1 item, not {n}")
        ends = -(-np.cumsum([part.n for part in self.parts]) * n // self.n)
        quotas = zip(self.parts, np.diff(ends, prepend=0).tolist(), strict=True)
        return self.but(parts=[part.resized(quota) for part, quota in quotas if quota])

    def scores(self) -> list[Any]:
        return [score for part in self.parts for score in part.scores()]

    def methods(self) -> list[str]:
        return [method for part in self.parts for method in part.methods()]

    def __str__(self) -> str:
        return " and ".join(map(str, self.parts))


class Draw(_Policy):
    """A policy's `n` items, drawn at random from its best `factor` times `n`."""

    policy: Literal["draw"] = Field("draw", repr=False)
    of: "Policy"
    factor: PositiveInt = 2

    def __init__(self, of: "Policy | None" = None, factor: int = 2, **fields: Any) -> None:
        super().__init__(of=of, factor=factor, **fields)

    @property
    def n(self) -> int:
        return self.of.n

    def choose(self, evidence: Evidence, among: Rows, rng: np.random.Generator) -> list[Pick]:
        best = self.of.resized(self.factor * self.n).choose(evidence, among, rng)
        unscored = np.array([score is None for _, _, score in best])
        drawn = np.lexsort([rng.random(len(best)), unscored])[: self.n]
        return [best[i] for i in np.sort(drawn)]

    def resized(self, n: int) -> Self:
        return self.but(of=self.of.resized(n))

    def scores(self) -> list[Any]:
        return self.of.scores()

    def methods(self) -> list[str]:
        return self.of.methods()

    def __str__(self) -> str:
        return f"{self.n} drawn from the {self.of.resized(self.factor * self.n)}"


Policy = Annotated[
    Random | Top | Bottom | RankSum | Batch | Mix | Draw, Field(discriminator="policy")
]
Mix.model_rebuild()
Draw.model_rebuild()


def best(values: Array, n: int, rng: np.random.Generator) -> Rows:
    """Where the `n` highest values are, highest first. Ties break at random and NaN comes last."""
    keys = np.where(np.isnan(values), np.inf, -values)
    if n >= len(keys):
        close = np.arange(len(keys))
    else:
        close = np.flatnonzero(keys <= np.partition(keys, n - 1)[n - 1])
    return close[np.lexsort([rng.random(len(close)), keys[close]])[:n]]


def _best(
    values: Array, among: Rows, n: int, highest: bool, reason: str, rng: np.random.Generator
) -> list[Pick]:
    return [
        (int(among[i]), reason, None if np.isnan(values[i]) else float(values[i]))
        for i in best(values if highest else -values, n, rng)
    ]
