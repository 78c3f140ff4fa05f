"""Tasks from arrays in memory."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from aal_dash.core.errors import Error
from aal_dash.core.task import Pool, Task
from aal_dash.core.types import Array, Kind, Rows

MAX_CLASSES = 1000
MAX_BYTES = 16 * 2**30


def Arrays(  # noqa: N802  (named as the kind of task that it makes)
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    ids: ArrayLike | None = None,
    test: tuple[ArrayLike, ArrayLike] | None = None,
    kind: Kind | None = None,
    top: int | None = None,
    name: str = "arrays",
) -> Task:
    """A simulation on your own arrays, or with no `y` a campaign.

    `x` is numeric features, or uint8 images as (items, height, width) with or without a channel
    axis. Floats in `y` are values and anything else is classes, unless `kind` says otherwise.
    `top=k` makes it a search for the k highest values; any other task is measured on `test`, or
    else on a 30% hold-out. `ids` default to the positions in `x`.
    """
    inputs, labels = _checked(x, np.zeros(np.shape(x)[:1]) if y is None else y, "")
    size = len(labels)
    names = np.arange(size).astype(str) if ids is None else _checked_ids(ids, size)
    if kind not in (None, "classes", "values"):
        raise Error(f"kind is 'classes' or 'values', not {kind!r}.")
    if top is not None and (kind == "classes" or test is not None or not 0 < top <= size):
        raise Error(f"A search needs values, no test set, and top between 1 and {size}.")
    if y is None:
        if test is not None:
            raise Error("With a test set, a campaign's arrays go in .npz files, for Table.")
        expects = "values" if top else kind or ("either" if inputs.ndim == 2 else "classes")
        about: dict[str, Any] = {"campaign": True, "estimated": True, "expects": expects}
        return Task(Pool(name, names, labels + np.nan, top_k=top or 0, **about), inputs)
    if top is not None:
        kind, pool, held = "values", np.arange(size), np.arange(0)
    elif test is not None:
        if not isinstance(test, tuple | list) or len(test) != 2:
            raise Error("test is a pair (x, y) of the test set's inputs and labels.")
        test_inputs, test_labels = _checked(*test, "test ")
        if test_inputs.shape[1:] != inputs.shape[1:] or test_inputs.dtype != inputs.dtype:
            raise Error(
                f"An item is {inputs.dtype} of shape {inputs.shape[1:]} in x, but "
                f"{test_inputs.dtype} of shape {test_inputs.shape[1:]} in the test set."
            )
        inputs = np.concatenate([inputs, test_inputs])
        labels = np.concatenate([labels, test_labels])
        pool, held = np.split(np.arange(len(labels)), [size])
    else:
        pool, held = hold_out(size)
    if len(pool) == 0:
        raise Error("After the 30% hold-out no item is left. Give more items, or a test set.")
    labels, classes = _encode(labels, kind or ("values" if labels.dtype.kind == "f" else "classes"))
    return split(inputs, labels, pool, held, names, name=name, classes=classes, top_k=top or 0)


def hold_out(size: int) -> tuple[Rows, Rows]:
    """70% and 30%. The split belongs to the task, so that every run is measured alike."""
    order = np.random.RandomState(0).permutation(size)  # a stream that NumPy keeps frozen
    test, pool = np.split(order, [-(-3 * size // 10)])
    return np.sort(pool), np.sort(test)


def split(
    x: Array, labels: Array, pool: Rows, test: Rows, ids: Array | None = None, **about: Any
) -> Task:
    labels = labels.astype(float)
    ids = np.array(list(map(str, pool.tolist()))) if ids is None else ids[pool]
    return Task(Pool(ids=ids, truth=labels[pool], **about), x[np.r_[pool, test]], labels[test])


def _checked(x: ArrayLike, y: ArrayLike, part: str) -> tuple[Array, Array]:
    import pandas as pd

    try:
        inputs, labels = np.asarray(x), np.asarray(y)
        if inputs.dtype == np.uint8 and inputs.ndim in (3, 4):
            inputs = _channels_first(inputs)
        elif inputs.size * 4 <= MAX_BYTES:
            inputs = inputs.astype(np.float32, copy=False)
    except (TypeError, ValueError) as error:
        raise Error(f"{part}x must be a dense array of numbers: {error}") from None
    if inputs.size * (1 if inputs.dtype == np.uint8 and inputs.ndim == 4 else 4) > MAX_BYTES:
        raise Error(f"{part}x is larger than the limit of {MAX_BYTES // 2**30} GiB.")
    if inputs.ndim < 2 or inputs.size == 0:
        raise Error(f"{part}x needs one row of features an item, and has shape {inputs.shape}.")
    if labels.shape != (len(inputs),):
        raise Error(f"{part}x has {len(inputs)} items, but {part}y has shape {labels.shape}.")
    if len(bad := np.flatnonzero(~np.isfinite(inputs).reshape(len(inputs), -1).all(axis=1))):
        raise Error(f"{part}x has a missing or infinite number in row {bad[0]}.")
    # Not by `labels`: in a list of texts, NumPy has made the text "nan" of a missing one.
    if len(bad := np.flatnonzero(pd.isna(np.asarray(y, object)))):
        raise Error(f"{part}y has no label in row {bad[0]}; a simulation needs them all.")
    return inputs, np.asarray(labels.tolist()) if labels.dtype == object else labels


def _channels_first(images: Array) -> Array:
    if images.ndim == 3:
        return images[:, None]
    if images.shape[1] in (1, 3):
        return images
    if images.shape[3] in (1, 3):
        return images.transpose(0, 3, 1, 2)
    raise ValueError(f"images have 1 or 3 channels, and these have shape {images.shape[1:]}")


def _checked_ids(ids: ArrayLike, size: int) -> Array:
    names = np.asarray(ids).astype(str)
    if names.shape != (size,):
        raise Error(f"x has {size} items, but ids has shape {names.shape}.")
    distinct, counts = np.unique(names, return_counts=True)
    if counts.max() > 1:
        raise Error(f"The id {str(distinct[counts.argmax()])!r} occurs {counts.max()} times.")
    return names


def _encode(labels: Array, kind: Kind) -> tuple[Array, tuple[str, ...]]:
    if kind == "values":
        if labels.dtype.kind not in "iuf" or not np.isfinite(labels).all():
            raise Error("Values in y must be finite numbers.")
        return labels, ()
    classes, codes = np.unique(labels, return_inverse=True)
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise Error(
            f"y has {len(classes):,} distinct labels, and there can be 2 to {MAX_CLASSES:,} "
            "classes. If they are measurements, pass kind='values'."
        )
    return codes, tuple(map(str, classes.tolist()))
