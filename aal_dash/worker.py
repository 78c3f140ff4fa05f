"""A worker process. It loads torch, waits for one job on standard input, does it and ends."""

import importlib
import json
import os
import sys
from contextlib import suppress
from pathlib import Path

from aal_dash.run import Run
from aal_dash.status import OUTPUT, Busy, working


def main() -> None:
    for slow in ("aal_dash.learners", "sklearn.datasets"):
        with suppress(Exception):  # the run itself will meet any trouble again, and report it
            importlib.import_module(slow)
    if not (text := sys.stdin.buffer.read()):  # a spare whose server has gone
        return
    job = json.loads(text)
    folder = Path(job["folder"])
    os.chdir(job["cwd"])
    os.environ.clear()
    os.environ.update(job["environment"])
    sys.path[:] = job["path"]
    with (folder / OUTPUT).open("ab") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    with suppress(Busy), working(folder):
        options = job["options"]
        if "reading" in options:
            from aal_dash.reading import read

            options["task"] = read(options["task"], **options.pop("reading"))
        run = Run(folder, **options)
        if job["ask"] is not None:
            run.ask(**job["ask"])
        elif job["recall"] is not None:
            run._recall(job["recall"])
        elif job["step"]:
            run.step()
        else:
            run.advance(**job["goal"] or {})


if __name__ == "__main__":
    main()
