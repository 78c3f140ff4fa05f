"""The GPU targets, in pieces that stop in time and go on when the command is repeated.

It needs none of the dashboard's packages. It prints CSV, with the seconds summed over all calls.
"""

import argparse
import json
import sys
import threading
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import torch

from aal_dash.core.errors import Error
from aal_dash.learners import choose_device
from aal_dash.run import Run
from aal_dash.status import read_status, request_pause
from aal_dash.study import Study

RECIPES = ["paper-random", "paper-greedy", "paper-al", "paper-aal"]


def auto_round(folder: Path, device: str, rounds: int | None) -> float:
    """The median of the last five rounds up to 3,000 labels."""
    run = Run(folder, "kiba", "auto", 10, device=device)
    run.advance(rounds=rounds or 47)
    return float(median(run.rounds.seconds.diff().dropna().tail(5)))


def kiba_study(folder: Path, device: str, rounds: int | None) -> None:
    seeds = range(10, 11 if rounds else 20)
    Study(folder, "kiba", RECIPES, seeds, device=device).advance(rounds or 300, coverage=0.3)


def cifar_run(folder: Path, device: str, rounds: int | None) -> None:
    Run(folder, "cifar10", "paper-aal", 10, device=device).advance(rounds, train=8192)


PIECES: dict[str, tuple[Any, float]] = {  # and each one's target in seconds
    "auto-round": (auto_round, 0.05),
    "kiba-study": (kiba_study, 600),
    "cifar-run": (cifar_run, 600),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pieces", nargs="*", metavar="PIECE", help=f"of {', '.join(PIECES)}")
    parser.add_argument("--folder", type=Path, default=Path("runs/gpu"), help="where work is kept")
    parser.add_argument("--minutes", type=float, default=8, help="pause after so long")
    parser.add_argument("--rounds", type=int, help="a trial: so many rounds of one seed")
    parser.add_argument("--device", help="cpu, cuda or cuda:N; CUDA when present")
    options = parser.parse_args()
    if unknown := set(options.pieces) - set(PIECES):
        parser.error(f"there is no piece {unknown.pop()}")
    device, end = choose_device(options.device), perf_counter() + 60 * options.minutes
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
    ledger = options.folder / "seconds.json"
    spent = json.loads(ledger.read_text()) if ledger.exists() else {}

    print("piece,seconds,target_s,finished,device")
    for piece in options.pieces or PIECES:
        (work, target), folder = PIECES[piece], options.folder.absolute() / piece
        seconds, finished = spent.get(piece, (0, False))
        if not finished and (began := perf_counter()) < end:
            done = threading.Event()
            threading.Thread(target=_pause, args=(folder, end - began, done), daemon=True).start()
            try:
                own = work(folder, str(device), options.rounds)
            finally:
                done.set()
            seconds = seconds + perf_counter() - began if own is None else own
            spent[piece] = seconds, (finished := read_status(folder).state == "finished")
            ledger.write_text(json.dumps(spent))
        print(f"{piece},{seconds:.4g},{target},{finished},{name}", flush=True)


def _pause(folder: Path, after: float, done: threading.Event) -> None:
    """Again and again, since a request is lost while the runs are still being made."""
    while not done.wait(after):
        request_pause(folder)
        after = 1


if __name__ == "__main__":
    try:
        main()
    except Error as error:
        sys.exit(f"Error: {error}")
