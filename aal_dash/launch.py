"""Start workers: processes that outlive the tab, the server or the notebook that asked for them."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from aal_dash.status import LOCK, OUTPUT, PAUSE, Busy, Status, read_status, write_status

_spare: subprocess.Popen[bytes] | None = None
_keep_spare = False
_guard = threading.RLock()


def warm_up() -> None:
    """Keep one worker waiting with torch loaded, so that Start and Step need not wait for it."""
    global _spare, _keep_spare
    with _guard:
        _keep_spare = True
        if _spare is None or _spare.poll() is not None:
            _spare = spawn("aal_dash.worker")


def launch(
    folder: Path,
    *,
    step: bool = False,
    goal: Any = None,
    ask: Any = None,
    recall: int | None = None,
    **options: Any,
) -> None:
    """Advance a folder in a new worker, or only `ask` with these arguments, or `recall` a round.

    `options` are Run's, and create the run if it is new. With `reading`, its task is read so.
    """
    global _spare
    job = {"folder": str(folder), "step": step, "goal": goal, "ask": ask, "options": options}
    job |= {"recall": recall, "cwd": os.getcwd(), "path": sys.path, "environment": dict(os.environ)}
    text = json.dumps(job, default=str).encode()
    with _guard:
        if read_status(folder).busy:
            raise Busy(f"A worker is already advancing {folder}.")
        _announce(folder)
        worker = _spare if _spare and _spare.poll() is None else spawn("aal_dash.worker")
        _spare = None
    threading.Thread(target=_attend, args=(worker, folder, text), daemon=True).start()
    if _keep_spare:  # not at once, or it would compete with the first rounds
        timer = threading.Timer(0 if step or (ask, recall) != (None, None) else 15, warm_up)
        timer.daemon = True
        timer.start()


def launch_study(folder: Path, *, goal: Any = None, **options: Any) -> None:
    """Advance a study in a new process. `options` are Study's, and create it if it is new."""
    job = {"folder": str(folder), "goal": goal or {}, "options": options, "path": sys.path}
    with _guard:
        if read_status(folder).busy:
            raise Busy(f"The study in {folder} is already running.")
        _announce(folder)
        process = spawn("aal_dash.studies")
    text = json.dumps(job, default=str).encode()
    threading.Thread(target=_attend, args=(process, folder, text), daemon=True).start()


def launch_layouts(run: Path) -> None:
    """Compute the layouts that a run lacks, unless another process is at it."""
    folder = run / "layouts"
    with _guard:
        if not read_status(folder).busy:
            _announce(folder)
            worker = spawn("aal_dash.layouts", str(run))
            threading.Thread(target=_attend, args=(worker, folder, b""), daemon=True).start()


def _announce(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / LOCK).touch()  # fails here, where it can be shown, if the folder is read-only
    (folder / PAUSE).unlink(missing_ok=True)
    write_status(folder, Status(state="starting", message="Starting a worker"))


def command(*arguments: str) -> str:
    """Run `aal-dash` to its end. Returns its error, or "" if it had none."""
    line = [*_python("aal_dash"), *arguments]
    done = subprocess.run(line, capture_output=True, text=True, errors="replace")
    last = done.stderr.strip().splitlines()[-1:]
    return (
        "".join(last or [f"It ended with exit code {done.returncode}."]) if done.returncode else ""
    )


def spawn(module: str, *arguments: str) -> subprocess.Popen[bytes]:
    """A worker is beyond the reach of Ctrl-C and hang-ups."""
    return subprocess.Popen(
        [*_python(module), *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=module != "aal_dash.layouts",
    )


def _python(module: str) -> list[str]:
    """The command that runs a module of this very package, installed or not."""
    code = (
        f"import sys, runpy; sys.path.append({str(Path(__file__).parents[1])!r}); "
        f"runpy.run_module({module!r}, run_name='__main__')"
    )
    return [sys.executable, "-P", "-c", code]


def _attend(worker: subprocess.Popen[bytes], folder: Path, job: bytes) -> None:
    """Hand over the job, reap the worker, and speak for one that died before it could."""
    worker.communicate(job)
    if (code := worker.returncode) and read_status(folder).state == "starting":
        message = f"The worker could not start (exit code {code}). See {folder / OUTPUT}."
        write_status(folder, Status(state="failed", message=message))
