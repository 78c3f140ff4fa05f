"""Start workers: processes that outlive the tab, the server or the notebook that asked for them."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from aal_dash.status import OUTPUT, PAUSE, Busy, Status, read_status, write_status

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


def launch(folder: Path, *, step: bool = False, goal: Any = None, **options: Any) -> None:
    """Advance a folder in a new worker. `options` are Run's, and create the run if it is new."""
    global _spare
    job = {"folder": str(folder), "step": step, "goal": goal, "options": options}
    job |= {"cwd": os.getcwd(), "path": sys.path, "environment": dict(os.environ)}
    with _guard:
        if read_status(folder).busy:
            raise Busy(f"A worker is already advancing {folder}.")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / PAUSE).unlink(missing_ok=True)
        write_status(folder, Status(state="starting", message="Starting a worker"))
        worker = _spare if _spare and _spare.poll() is None else spawn("aal_dash.worker")
        _spare = None
    threading.Thread(target=_attend, args=(worker, folder), daemon=True).start()
    assert worker.stdin is not None
    with worker.stdin:
        worker.stdin.write(json.dumps(job).encode())
    if _keep_spare:  # not at once, or it would compete with the first rounds
        timer = threading.Timer(0 if step else 8, warm_up)
        timer.daemon = True
        timer.start()


def spawn(module: str, *arguments: str) -> subprocess.Popen[bytes]:
    """Run a module of this very package, in a process group that Ctrl-C does not reach."""
    here = str(Path(__file__).parents[1])
    code = f"import sys, runpy; sys.path.append({here!r}); runpy.run_module({module!r}, None, '__main__')"
    return subprocess.Popen(
        [sys.executable, "-P", "-c", code, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def _attend(worker: subprocess.Popen[bytes], folder: Path) -> None:
    """Reap the worker, and speak for one that died before it could."""
    code = worker.wait()
    if code and read_status(folder).state == "starting":
        message = f"The worker could not start (exit code {code}). See {folder / OUTPUT}."
        write_status(folder, Status(state="failed", message=message))
