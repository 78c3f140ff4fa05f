"""Time `paper-aal` on KIBA to coverage 0.3, with none of the dashboard's packages.

The rounds go to standard output as CSV, and the device and the total time to standard error.
"""

import argparse
import platform
import sys
import tempfile
from time import perf_counter

import torch

from aal_dash.core.errors import Error
from aal_dash.learners import choose_device
from aal_dash.run import Run
from aal_dash.viz.files import to_csv


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=300, help="stop after so many at the latest")
    parser.add_argument("--seed", type=int, default=10)
    parser.add_argument("--device", help="cpu, cuda or cuda:N; CUDA when present")
    options = parser.parse_args()

    device = choose_device(options.device)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else platform.machine()
    print(f"Device: {device} ({name}), torch {torch.__version__}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        run = Run(folder, "kiba", "paper-aal", options.seed, device=str(device))
        began = perf_counter()
        run.advance(rounds=options.rounds, coverage=0.3)
        seconds = perf_counter() - began
        sys.stdout.write(to_csv(run.rounds))
        print(f"Stopped after {seconds:.1f} s: {run.status.message}.", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except Error as error:
        sys.exit(f"Error: {error}")
