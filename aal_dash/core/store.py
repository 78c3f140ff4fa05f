"""A run's log: one SQLite file that is only ever appended to. The format is in docs/format.md."""

import io
import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from aal_dash.core.errors import Error, unwritable
from aal_dash.core.events import EVENTS, Changed, Event, Fitted
from aal_dash.core.files import load_arrays, replacing
from aal_dash.core.history import History
from aal_dash.core.record import Record
from aal_dash.core.task import Pool
from aal_dash.core.types import Array, Place

FORMAT = 2  # the newest. A log stays in format 1 until it holds something that needs more.
FILE = "run.sqlite"
PREDICTIONS = "predictions.npz"

_SCHEMA = """
PRAGMA user_version = 1;
CREATE TABLE header (body TEXT NOT NULL);
CREATE TABLE arrays (name TEXT PRIMARY KEY, npz BLOB NOT NULL);
CREATE TABLE events (
    position INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    body TEXT NOT NULL,
    time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
);
CREATE TRIGGER no_update BEFORE UPDATE ON events BEGIN SELECT RAISE(ABORT, 'append only'); END;
CREATE TRIGGER no_delete BEFORE DELETE ON events BEGIN SELECT RAISE(ABORT, 'append only'); END;
"""


class Overtaken(Error):
    """The log has events that the writer had not read."""


class Header(Record):
    """What is fixed when a run is made."""

    recipe: dict[str, Any]
    seed: int
    source: dict[str, Any] | None
    fingerprint: str
    metrics: dict[str, str] = {}  # the user's own, by import path
    versions: dict[str, str]
    created: str
    forked: tuple[str, int] | None = None  # from which run, after which round


def read_header(folder: Path) -> Header:
    if not Log.exists(folder):
        raise Error(f"There is no run in {folder}: it has no {FILE}.")
    with _connect(folder) as db:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise Error(
                f"The run in {folder} has format {version}, and this aal_dash reads up to "
                f"format {FORMAT}. Upgrade aal_dash to open it."
            )
        with _decoding(folder):
            return Header(**json.loads(db.execute("SELECT body FROM header").fetchone()[0]))


class Log:
    def __init__(self, folder: Place) -> None:
        self.folder = Path(folder).absolute()
        self.header = read_header(self.folder)
        with _connect(self.folder) as db, _decoding(self.folder):
            (npz,) = db.execute("SELECT npz FROM arrays WHERE name = 'pool'").fetchone()
            self.pool = _unpack(npz)
        self._history: History | None = None

    @property
    def columns(self) -> list[str]:
        """Those of the rounds table."""
        pool = self.read().pool if self.pool.campaign else self.pool
        return ["round", "bought", "train", *pool.metrics, *self.header.metrics, "seconds"]

    @staticmethod
    def exists(folder: Path) -> bool:
        return (folder / FILE).is_file()

    @classmethod
    def create(cls, folder: Path, header: Header, pool: Pool, events: Sequence[Event] = ()) -> None:
        """The file appears whole or not at all. The caller holds the folder's lock."""
        with (
            _explained(folder),
            replacing(folder / FILE) as scratch,
            closing(sqlite3.connect(scratch)) as db,
            db,
        ):
            db.executescript(f"BEGIN; {_SCHEMA}")
            db.execute("INSERT INTO header VALUES (?)", [header.model_dump_json()])
            db.execute("INSERT INTO arrays VALUES ('pool', ?)", [_pack(pool)])
            for position, event in enumerate(events):
                _insert(db, position, event)

    def events(self, start: int = 0) -> list[Event]:
        with _connect(self.folder) as db:
            query = "SELECT kind, body FROM events WHERE position >= ? ORDER BY position"
            rows = db.execute(query, [start]).fetchall()
        with _decoding(self.folder):
            return [EVENTS[kind](**json.loads(body)) for kind, body in rows]

    def times(self) -> list[str]:
        """When each event was stored."""
        with _connect(self.folder) as db:
            return [time for (time,) in db.execute("SELECT time FROM events ORDER BY position")]

    def events_through(self, round: int) -> list[Event]:
        """Up to and with the fit that closed a round."""
        events = self.events()
        fits = [i for i, event in enumerate(events) if isinstance(event, Fitted)]
        return events[: fits[round] + 1]

    def recipe_after(self, events: list[Event]) -> dict[str, Any]:
        changes = [event.recipe for event in events if isinstance(event, Changed) and event.recipe]
        return changes[-1] if changes else self.header.recipe

    def read(self) -> History:
        """The history up to now, whichever process wrote it."""
        # Set aside while it changes: after an interrupt half-way, the next read starts afresh.
        history, self._history = self._history or History(self.pool, self.header.recipe), None
        events = self.events(history.position)
        with _decoding(self.folder):
            for event in events:
                history.apply(event)
        history.predicted = partial(_predicted, self.folder)
        self._history = history
        return history

    @property
    def history(self) -> History:
        """The history as it was last read."""
        return self._history or self.read()

    def append(self, *events: Event) -> None:
        """Store events as one, unless the log has moved on since the history was last read."""
        position = self.history.position
        with _connect(self.folder) as db, db:
            db.execute("PRAGMA synchronous = EXTRA")
            try:
                for offset, event in enumerate(events):
                    _insert(db, position + offset, event)
            except sqlite3.IntegrityError:
                raise Overtaken(f"Another process wrote to {self.folder} meanwhile.") from None
        self.read()

    def append_from(self, decide: Callable[[History], Sequence[Event]]) -> None:
        """Store what follows from the newest history, deciding again if someone else is quicker."""
        while True:
            with suppress(Overtaken):
                return self.append(*decide(self.read()))


def _predicted(folder: Path) -> Array | None:
    return (load_arrays(folder / PREDICTIONS) or {}).get("mean")


@contextmanager
def _connect(folder: Path) -> Iterator[sqlite3.Connection]:
    # Readers too open for writing where they may, to roll back what a killed worker left.
    uri = f"{(folder / FILE).as_uri()}?mode=rw"
    with _explained(folder), closing(sqlite3.connect(uri, uri=True, timeout=30)) as db:
        yield db


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # text that is not UTF-8 has none
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            raise unwritable(folder, error) from error
        raise Error(f"Cannot use {folder / FILE}: {error}.") from error


@contextmanager
def _decoding(folder: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, MemoryError):
        raise
    except Exception as error:  # of damaged bytes, zipfile alone raises half a dozen kinds
        raise Error(f"{folder / FILE} is damaged: {error}.") from error


def _insert(db: sqlite3.Connection, position: int, event: Event) -> None:
    db.execute(
        "INSERT INTO events (position, kind, body) VALUES (?, ?, ?)",
        [position, type(event).__name__.lower(), event.model_dump_json(exclude_defaults=True)],
    )
    if isinstance(event, Changed) and event.pinned:
        db.execute("PRAGMA user_version = 2")


def _pack(pool: Pool) -> bytes:
    values = {field.name: getattr(pool, field.name) for field in fields(pool)}
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **{k: v for k, v in values.items() if v is not None})
    return buffer.getvalue()


def _unpack(npz: bytes) -> Pool:
    def restore(name: str, array: Array) -> Any:
        if name in ("classes", "drugs", "targets"):
            return tuple(array.tolist())
        return array if array.ndim else array.item()

    with np.load(io.BytesIO(npz)) as arrays:
        return Pool(**{name: restore(name, array) for name, array in arrays.items()})
