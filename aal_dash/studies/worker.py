"""A study's worker: a process that advances one run after another, and the handle that owns it.

Torch's generator is global, so runs share a process only if their learner does not draw from it.
"""

import json
import os
import subprocess
import sys
import time
import traceback
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from aal_dash.core import crew, progress
from aal_dash.core.errors import Error
from aal_dash.core.store import Log
from aal_dash.run import Run
from aal_dash.status import OUTPUT, PAUSE, Busy, Paused

_THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class Worker:
    def __init__(self, threads: int, device: str | None) -> None:
        self.threads, self.device = threads, device
        self._process: subprocess.Popen[str] | None = None

    def advance(self, study: Path, folders: list[Path], limits: dict[str, Any]) -> list[str]:
        """Each run's error, or "" if it reached its goal or the study was paused."""
        if (study / PAUSE).exists():
            return [""] * len(folders)
        process = self._process = self._process or self._spawn()
        assert process.stdin
        assert process.stdout
        job = {"study": str(study), "folders": folders, "limits": limits, "device": self.device}
        with suppress(BrokenPipeError):
            print(json.dumps(job, default=str), file=process.stdin, flush=True)
        if reply := process.stdout.readline():
            return list(json.loads(reply))
        self.close()  # the next run gets a new process
        error = f"Its worker ended with exit code {process.returncode}. See {folders[0] / OUTPUT}."
        return [error] * len(folders)

    def close(self) -> None:
        if self._process:
            self._process.communicate()
        self._process = None

    def _spawn(self) -> subprocess.Popen[str]:
        path = [*map(os.path.abspath, sys.path), str(Path(__file__).parents[2])]
        settings = dict.fromkeys(_THREADS, str(self.threads))
        return subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, **settings, "PYTHONPATH": os.pathsep.join(path)},
            start_new_session=True,  # Ctrl-C goes to the study, which pauses its runs
        )


def advance(study: Path, run: Path | Run, limits: dict[str, Any], device: str | None) -> str:
    """The unit of work, in the process that does it. It is safe to repeat."""
    if isinstance(run, Path) and not Log.exists(run):
        return f"Its worker cannot see {run}. All machines must share it, at the same path."
    parent = os.getppid()

    def listen(stage: str, *_: Any) -> None:
        if stage != "Starting" and ((study / PAUSE).exists() or os.getppid() != parent):
            raise Paused

    with suppress(Paused), progress.listening(listen):
        while True:
            listen("Waiting")
            try:
                (Run(run, device=device) if isinstance(run, Path) else run).advance(**limits)
                break
            except Busy:  # someone else has it, or a worker that the scheduler has given up
                time.sleep(1)
            except Exception as error:
                traceback.print_exc()
                return explain(error)
    return ""


def explain(error: BaseException) -> str:
    if isinstance(error, Error):
        return str(error)
    return "".join(traceback.format_exception_only(error)).strip()


def main() -> None:
    with open(os.dup(1), "w") as replies, suppress(BrokenPipeError):
        for line in sys.stdin:
            job = json.loads(line)
            folder, *_ = folders = list(map(Path, job["folders"]))
            with (folder / OUTPUT if folder.is_dir() else Path(os.devnull)).open("ab") as output:
                os.dup2(output.fileno(), 1)
                os.dup2(output.fileno(), 2)
            one = partial(advance, Path(job["study"]), limits=job["limits"], device=job["device"])
            errors = crew.side_by_side(one, folders)
            sys.stdout.flush()
            print(json.dumps(errors), file=replies, flush=True)


if __name__ == "__main__":
    main()
