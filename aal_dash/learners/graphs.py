"""Training steps as CUDA graphs: one launch, where a small model would wait on dozens.

The first graph of each kind is checked against the plain step. If it fails or differs, that kind
goes on without graphs, with a warning.
"""

import warnings
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import torch
from torch import Tensor

Step = Callable[..., None]
_WARM_UPS = 2  # plain steps before a capture, in which libraries set themselves up
_trusted: dict[str, bool] = {}
_keepers: dict[torch.device, Any] = {}  # a graph for each device, whose memory pool all share


def capturable(device: torch.device) -> bool:
    return device.type == "cuda"


def capture(step: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """Record a step without doing it. `torch.cuda.graph` would empty the cache for each one."""
    graph, keeper = torch.cuda.CUDAGraph(), _keepers.get(device)
    side, main = _stream(device), torch.cuda.current_stream(device)
    side.wait_stream(main)
    with torch.cuda.device(device), torch.cuda.stream(side):
        graph.capture_begin(keeper.pool() if keeper else None, "thread_local")
        try:
            step()
        finally:
            graph.capture_end()
    main.wait_stream(side)
    _keepers.setdefault(device, graph)
    return graph.replay


@cache
def _stream(device: torch.device) -> Any:
    return torch.cuda.Stream(device)


class Graphed:
    """`step` must change nothing but the tensors that `state` gives, and those in place. Only the
    shapes that it is first called with are captured, so an epoch's short last batch is not."""

    def __init__(self, kind: str, step: Step, state: Callable[[], Iterable[Tensor]]) -> None:
        self._kind, self._step, self._state = kind, step, state
        self._inputs: list[Tensor] = []
        self._replay: Callable[[], None] | None = None
        self._calls = 0

    def __call__(self, *inputs: Tensor) -> None:
        if not (capturable(inputs[0].device) and _trusted.get(self._kind, True)):
            return self._step(*inputs)
        self._inputs = self._inputs or [each.clone() for each in inputs]
        if [each.shape for each in inputs] != [each.shape for each in self._inputs]:
            return self._step(*inputs)
        for fixed, given in zip(self._inputs, inputs, strict=True):
            fixed.copy_(given)
        self._calls += 1
        if self._calls <= _WARM_UPS:
            return self._plain()
        if self._kind not in _trusted:
            return self._check()
        self._replay = self._replay or capture(self._plain, inputs[0].device)
        return self._replay()

    def _plain(self) -> None:
        self._step(*self._inputs)

    def _check(self) -> None:
        """Whatever comes of it, the state ends as one plain step leaves it."""
        state = [each.detach() for each in self._state()]
        before = [each.clone() for each in state]
        self._plain()
        expected = [each.clone() for each in state]
        try:
            _restore(state, before)
            replay = capture(self._plain, state[0].device)
            replay()
            for found, wanted, start in zip(state, expected, before, strict=True):
                # Against the step's own size, since a graph that did nothing would be close too.
                if not (found - wanted).double().norm() <= 0.02 * (wanted - start).double().norm():
                    raise RuntimeError("its result differs from the plain step's")
            self._replay, _trusted[self._kind] = replay, True
        except RuntimeError as error:
            _trusted[self._kind] = False
            cause = str(error).partition("\n")[0]
            warnings.warn(
                f"The {self._kind} learner trains without CUDA graphs: {cause}", stacklevel=2
            )
        _restore(state, expected)


def _restore(state: list[Tensor], values: list[Tensor]) -> None:
    for tensor, value in zip(state, values, strict=True):
        tensor.copy_(value)
