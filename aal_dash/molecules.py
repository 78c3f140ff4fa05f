"""Molecules and proteins as numbers and pictures. RDKit loads only where there are SMILES."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from aal_dash.core import progress
from aal_dash.core.errors import Error
from aal_dash.core.types import Array

BITS = 1024
MAX_SMILES = 2000  # characters
_CHUNK = 2000


class BadSmiles(Error):
    def __init__(self, positions: list[int]) -> None:
        super().__init__("is not a valid SMILES")
        self.positions = positions


def fingerprints(smiles: Sequence[str]) -> Array:
    """Morgan bits of radius 2, as (molecules, BITS). A blank has none."""
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

    generator = GetMorganGenerator(radius=2, fpSize=BITS)
    bits, bad = np.zeros((len(smiles), BITS), np.uint8), []
    for start in progress.track(range(0, len(smiles), _CHUNK), "Reading molecules"):
        for i, text in enumerate(smiles[start : start + _CHUNK], start):
            if (molecule := _parse(text)) is None:
                bad.append(i)
            else:
                bits[i] = generator.GetFingerprintAsNumPy(molecule)
        if bad:
            raise BadSmiles(bad)
    return bits


def drug_descriptors(smiles: Sequence[str]) -> sparse.csr_array:
    """Rows of length 1, or of 0 where the structure is not known."""
    if not any(smiles):
        return sparse.csr_array((len(smiles), 0))
    return _unit(sparse.csr_array(fingerprints(smiles)))


def target_descriptors(sequences: Sequence[str]) -> sparse.csr_array:
    """Which runs of four residues each has."""
    if not any(len(sequence) >= 4 for sequence in sequences):
        return sparse.csr_array((len(sequences), 0))
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(analyzer="char", ngram_range=(4, 4), binary=True)
    return _unit(sparse.csr_array(counter.fit_transform(sequences)))


def drawing(smiles: str, width: int, height: int) -> str:
    """As SVG."""
    from rdkit.Chem.Draw.rdMolDraw2D import MolDraw2DSVG, PrepareAndDrawMolecule

    canvas = MolDraw2DSVG(width, height)
    PrepareAndDrawMolecule(canvas, _parse(smiles))
    canvas.FinishDrawing()
    return str(canvas.GetDrawingText())


def _parse(smiles: str) -> Any:
    from rdkit import Chem, rdBase

    options = Chem.SmilesParserParams()
    options.parseName = False  # or all that follows a stray space would be dropped unseen
    with rdBase.BlockLogs():
        return Chem.MolFromSmiles(smiles, options) if len(smiles) <= MAX_SMILES else None


def _unit(rows: sparse.csr_array) -> sparse.csr_array:
    counts = np.diff(rows.indptr)
    values = np.repeat(np.maximum(counts, 1) ** -0.5, counts).astype(np.float32)
    return sparse.csr_array((values, rows.indices, rows.indptr), rows.shape)
