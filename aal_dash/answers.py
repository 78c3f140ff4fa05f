"""Labels from outside, checked as a whole before any is stored."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from aal_dash.core.errors import Error, unknown
from aal_dash.core.events import Answer
from aal_dash.core.history import History

Labels = Mapping[Any, Any] | pd.Series | pd.DataFrame


def check_answers(labels: Labels, history: History) -> list[Answer]:
    """The answers that are news. A missing label leaves its item pending."""
    if isinstance(labels, pd.DataFrame):
        if not {"id", "label"} <= set(labels.columns):
            raise Error(f"Labels need the columns id and label, and have {list(labels.columns)}.")
        labels = labels.set_index("id")["label"]
    pool, news = history.pool, dict[int, str | float]()
    for id, given in labels.items():
        if (row := pool.rows.get(str(id))) is None:
            raise Error(f"There is no item with the id {str(id)!r}. Nothing was stored.")
        if pd.isna(given):
            continue
        label = _label(given, pool.classes, str(id))
        known = news.get(row, pool.spell(history.labels[[row]])[0])
        if known is None:
            news[row] = label
        elif known != label:
            raise Error(
                f"{str(id)!r} already has the label {known!r}, not {label!r}. Nothing was stored."
            )
    return [(row, "measurement", label, "", "") for row, label in news.items()]


def _label(given: Any, classes: tuple[str, ...], id: str) -> str | float:
    if classes:
        # A column of whole numbers turns into floats as soon as one cell is blank.
        whole = isinstance(given, float) and given.is_integer() and str(given) not in classes
        name = str(int(given)) if whole else str(given)
        if name not in classes:
            raise unknown(f"class, for {id!r},", name, classes)
        return name
    value = float(pd.to_numeric(given, errors="coerce"))
    if not np.isfinite(value):
        raise Error(f"The label of {id!r} is {given!r}, not a finite number. Nothing was stored.")
    return value
