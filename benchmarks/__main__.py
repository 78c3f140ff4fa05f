"""Time ours and a peer in turn, on one thread each, and check that they do equally well."""

import argparse
import os
import sys
from importlib import import_module

# Before NumPy loads. One core a run is what a study gives, and it makes CPU time the measure.
os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")

CASES = {  # its module, and the ratio to reach
    "kiba-round": ("training", 15),
    "gp-round": ("process", 20),
    "badge": ("selection", 20),
    "coreset": ("selection", 5),
    "typiclust": ("selection", 5),
    "maxherding": ("selection", 5),
    "mnist-loop": ("training", 3),
    "tsne": ("drawing", 10),
    "redraw": ("drawing", 20),
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}")
    parser.add_argument("--seed", type=int, default=10)
    options, worse = parser.parse_args(), []
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {unknown.pop()}; choose from {', '.join(CASES)}")
    print("case,ours_s,peer_s,ratio,target,quality,ours_quality,peer_quality,as_good")
    for name in options.cases or CASES:
        home, target = CASES[name]
        case = getattr(import_module(f"benchmarks.cases.{home}"), name.replace("-", "_"))
        ours, peer, quality, as_good = case(options.seed)
        times = f"{ours.seconds:.4g},{peer.seconds:.4g},{peer.seconds / ours.seconds:.1f},{target}"
        qualities = f"{quality},{ours.quality:.4g},{peer.quality:.4g},{as_good}"
        print(name, times, qualities, sep=",", flush=True)
        worse += [] if as_good else [name]
    if worse:
        sys.exit(f"Ours did worse than the peer in: {', '.join(worse)}.")


if __name__ == "__main__":
    main()
