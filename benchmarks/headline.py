"""Draw the README's curve again, from the stored rounds."""

import shutil
import tempfile
from pathlib import Path

import pandas as pd

import aal_dash as ad

ROOT = Path(__file__).parents[1]
SOURCES = ("results/kiba.csv", "results/kiba-ablation.csv", "reproduction/kiba.csv")

if __name__ == "__main__":
    table = pd.concat([pd.read_csv(ROOT / "docs" / name) for name in SOURCES], join="inner")
    table["recipe"] = table["recipe"].replace({"random": "auto, random picks"})
    with tempfile.TemporaryDirectory() as scratch:
        table.to_csv(rounds := Path(scratch) / "KIBA.csv", index=False)
        ad.figures(rounds, Path(scratch) / "out", format="png", width="double", target=0.3)
        shutil.copy(Path(scratch) / "out" / "curves.png", ROOT / "assets" / "headline.png")
