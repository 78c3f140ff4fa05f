"""Drug-target searches: KIBA, and a generated one that needs no download."""

import io
import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from aal_dash.core.task import Pool, Task
from aal_dash.core.types import Array
from aal_dash.tasks.download import Files

KIBA = Files(
    "kiba",
    "https://raw.githubusercontent.com/hkmztrk/DeepDTA/"
    "a546a8433a6822e958f36171c4356ad6f414d623/data/kiba/",
    {
        "kiba_binding_affinity_v2.txt": (
            "0b062d3f51e80b63acda95bcc6364cacafa744d1dcd2d97293ccc878540b5732"
        ),
        "ligands_can.txt": "a95797abaf31b17bd2471dbf3e3476f588d5a79797903cc156528f66e55c963b",
        "proteins.txt": "2ba9dbc2959d88b0740aaf28828c4c611c2dbd1c2019547eb2ec1c3daa192604",
    },
)


def kiba() -> Task:
    matrix, drugs, proteins = map(KIBA.read, KIBA.checksums)
    smiles, sequences = json.loads(drugs), json.loads(proteins)
    about = {"name": "kiba", "quantity": "KIBA score", "top_k": 1000}
    task = _search(np.loadtxt(io.BytesIO(matrix)), smiles, sequences, **about)
    return replace(task, smiles=tuple(smiles.values()), sequences=tuple(sequences.values()))


def toy_affinity() -> Task:
    """120 drugs by 40 targets: potency, promiscuity, three shared traits and noise."""
    rng = np.random.RandomState(0)  # NumPy keeps this stream frozen, so the data never changes
    potency, promiscuity = rng.normal(0, 0.6, (120, 1)), rng.normal(0, 0.4, 40)
    traits = (rng.normal(0, 0.5, (120, 1, 3)) * rng.normal(0, 0.5, (40, 3))).sum(axis=2)
    matrix = np.round(6 + potency + promiscuity + traits + rng.normal(0, 0.1, traits.shape), 3)
    matrix[rng.random_sample(matrix.shape) < 0.15] = np.nan
    return _search(
        matrix,
        (f"D{i:03}" for i in range(120)),
        (f"T{i:02}" for i in range(40)),
        name="toy-affinity",
        quantity="affinity",
        top_k=100,
        caveat="synthetic",
    )


def _search(matrix: Array, drugs: Iterable[str], targets: Iterable[str], **about: Any) -> Task:
    """The pool is the measured cells."""
    drugs, targets = tuple(drugs), tuple(targets)
    measured = ~np.isnan(matrix)
    pairs = np.argwhere(measured).astype(np.int32)
    ids = np.array([f"{drugs[drug]}/{targets[target]}" for drug, target in pairs.tolist()])
    pool = Pool(ids=ids, truth=matrix[measured], pairs=pairs, drugs=drugs, targets=targets, **about)
    return Task(pool, pairs)
