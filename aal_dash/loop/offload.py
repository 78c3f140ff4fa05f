"""Built-in scores and methods work on a GPU's tensors where they lie, so features are not copied.

The first use of each is checked against the host. If it fails or differs, that one goes on there,
with a warning.
"""

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

if TYPE_CHECKING:
    from aal_dash.loop.evidence import Evidence

T = TypeVar("T")
_TRIAL = 256  # candidates
_trusted: dict[str, bool] = {}


def offloaded(
    name: str,
    evidence: "Evidence",
    work: Callable[["Evidence"], T],
    trial: Callable[["Evidence"], Any],
) -> T:
    """`trial` gives some numbers that show whether the work is done right."""
    if not (evidence._fit.away and _trusted.get(name, True)):
        return work(evidence)
    try:
        if name not in _trusted:
            few = evidence._of(np.arange(0, len(evidence), -(-len(evidence) // _TRIAL)))
            found, wanted = (np.asarray(trial(each), float) for each in (few._there, few))
            slack = 1e-5 + 0.01 * np.abs(np.nan_to_num(wanted)).max()
            if not np.allclose(found, wanted, 0, slack, equal_nan=True):
                raise RuntimeError("its result differs from the host's")
            _trusted[name] = True
        return work(evidence._there)
    except (RuntimeError, TypeError) as error:  # the device's memory may run out, too
        _trusted[name], cause = False, str(error).partition("\n")[0]
    warnings.warn(f"{name} is worked out on the CPU: {cause}", stacklevel=2)
    return work(evidence)
