"""The process behind `Study.start` and the explorer. It takes one job on standard input."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

from aal_dash.status import OUTPUT, Busy, working
from aal_dash.study import Study

job = json.load(sys.stdin)
folder, sys.path[:] = Path(job["folder"]), job["path"]
with (folder / OUTPUT).open("ab") as output:
    os.dup2(output.fileno(), 1)
    os.dup2(output.fileno(), 2)
with suppress(Busy), working(folder):
    Study(folder, **job["options"]).advance(**job["goal"])
