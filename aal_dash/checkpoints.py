"""Models of past rounds, for learners that start warm. A cache: the log can rebuild any of them."""

from contextlib import suppress
from pathlib import Path

from aal_dash.core.errors import unwritable
from aal_dash.core.files import kept_rounds, replacing, thinned
from aal_dash.core.protocols import Model, WarmLearner

CHECKPOINTS = "checkpoints"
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
        room = min(max(2, MAX_BYTES // path.stat().st_size), MAX_KEPT)
        kept = kept_rounds(path.parent)
        for older in thinned(kept, {round - 1, round, kept[-1]}, room):
            checkpoint(self.folder, older).unlink(missing_ok=True)


def checkpoint(folder: Path, round: int) -> Path:
    return folder / CHECKPOINTS / f"{round}.pt"
