"""A campaign's commands on the largest pools that are promised: `python -m benchmarks.large_pools`.

Each command is a process of its own. The peer is pandas reading the file of predictions.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd


def measured(*arguments: object) -> tuple[float, float]:
    """A Python process's CPU seconds and peak GiB."""
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20


def campaign(case: str, home: Path, *source: object) -> None:
    run, sheet, out = home / case, home / f"{case}-1.csv", home / f"{case}-predictions.csv"
    command, steps = ("-m", "aal_dash"), {}
    steps["new"] = measured(*command, "new", run, "--batch=96", "--task", *source)
    measured(*command, "ask", run, "--out", sheet)
    pd.read_csv(sheet).assign(label=np.random.default_rng(0).normal(size=96)).to_csv(sheet)
    steps["tell"] = measured(*command, "tell", run, sheet)
    steps["ask"] = measured(*command, "ask", run, "--out", home / f"{case}-2.csv")
    steps["predict"] = measured(*command, "predict", run, "--out", out)
    peer = measured("-c", f"import pandas; pandas.read_csv({str(out)!r})")[1]
    for step, (seconds, peak) in steps.items():
        print(f"{case},{step},{seconds:.0f},{peak:.2f},{peak / peer:.1f}", flush=True)


def write_sources(home: Path) -> None:
    rows = np.random.default_rng(0).integers(10_000, size=(1_000_000, 20)) / 100
    pd.DataFrame(rows).add_prefix("f").rename_axis("id").to_csv(home / "table.csv")
    pd.DataFrame({"drug": [f"CPD-{i:06}" for i in range(20_000)]}).to_csv(home / "drugs.csv")
    pd.DataFrame({"target": [f"P{i:05}" for i in range(250)]}).to_csv(home / "targets.csv")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_sources(home := Path(scratch))
        print("case,command,cpu_s,peak_gib,peak_ratio")
        campaign("million-rows", home, home / "table.csv")
        campaign("five-million-pairs", home, home / "drugs.csv", "--targets", home / "targets.csv")
