"""Models of past rounds, for learners that start warm. A cache: the log can rebuild any of them."""

from contextlib import suppress
from pathlib import Path

from aal_dash.core.errors import unwritable
from aal_dash.core.files import replacing
from aal_dash.core.protocols import Model, WarmLearner

MAX_BYTES, MAX_KEPT = 500 * 2**20, 16


class FolderCheckpoints:
    def __init__(self, folder: Path, learner: WarmLearner) -> None:
        self.folder, self.learner = folder, learner

    def get(self, round: int) -> Model | None:
        with suppress(Exception):  # missing or damaged: that round is trained again
            return self.learner.load(checkpoint(self.folder, round))
        return None

    def put(self, round: int, model: Model) -> None:
        path = checkpoint(self.folder, round)
        for leftover in path.parent.glob(".*.pt"):  # of a worker that was killed while it saved
            leftover.unlink()
        try:
            with replacing(path) as scratch:
                self.learner.save(model, scratch)
        except OSError as error:
            raise unwritable(self.folder, error.strerror) from error
        self._thin(round, room=min(max(2, MAX_BYTES // path.stat().st_size), MAX_KEPT))

    def _thin(self, newest: int, room: int) -> None:
        """Keep the last two rounds, and of the others those that the highest power of 2 divides."""
        older = [r for r in kept_rounds(self.folder) if not newest - 1 <= r <= newest]
        older.sort(key=lambda r: ((r & -r) if r else 0, r), reverse=True)
        for round in older[room - 2 :]:
            checkpoint(self.folder, round).unlink()


def checkpoint(folder: Path, round: int) -> Path:
    return folder / "checkpoints" / f"{round}.pt"


def kept_rounds(folder: Path) -> list[int]:
    paths = (folder / "checkpoints").glob("*.pt")
    return sorted(int(path.stem) for path in paths if path.stem.isdigit())
