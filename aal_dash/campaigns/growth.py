"""Append candidates to a campaign's pool."""

from typing import Any

import numpy as np
import pandas as pd

from aal_dash import reading
from aal_dash.campaigns.answers import check_answers, tell
from aal_dash.core.errors import Error
from aal_dash.core.events import Changed
from aal_dash.core.store import Log
from aal_dash.core.task import Task
from aal_dash.reading.items import check_room
from aal_dash.reading.sheets import Sheet
from aal_dash.tasks import copies


def grow(log: Log, task: Task, source: Any, targets: Any) -> list[str]:
    """Returns what there is to say of it. The caller holds the folder's lock."""
    if source is None and targets is None:
        raise Error("Give new candidates, or new targets.")
    pool, items = task.pool, reading.candidates(task, source, targets)
    new = np.array([id not in pool.rows for id in items.ids.tolist()], bool)
    check_room(len(pool) + int(new.sum()), task.x[0].nbytes, "pool", "")
    columns, sides = {"id": items.ids[new].tolist()}, dict[str, dict[str, str]]()
    if items.sides:
        sides = {"drug": items.sides.drugs, "target": items.sides.targets}
        for (role, names), side in zip(sides.items(), items.x[new].T, strict=True):
            columns[role] = np.array(list(names), object)[side].tolist()
    notes = [f"{new.sum():,} candidates added; {np.sum(~new):,} were in the pool.", *items.notes]
    change = Changed(candidates=columns)

    labels = None
    if items.cells is not None:  # checked before anything is stored
        ids = items.ids if items.of is None else items.ids[items.of]
        cells = items.cells.text(items.label).to_frame("label").assign(id=pd.array(ids, "string"))
        labels = Sheet(items.cells.name, cells[cells["label"] != ""], items.cells.decimal)
        trial = Log(log.folder).read()
        trial.apply(change)
        check_answers(labels, trial, task)
    if new.any():
        details = None if items.details is None else items.details[new]
        copies.keep_growth(log.folder, len(pool), items.x[new], details, sides)
        log.append_from(lambda _: [change])
    if labels is not None and len(labels):
        notes.append(repr(tell(log, labels, task)).partition("\n")[0])
    return notes
