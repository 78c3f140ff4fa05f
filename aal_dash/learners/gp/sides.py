"""The ways in which two drugs, two targets or two rows of a table can be alike."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from aal_dash import molecules
from aal_dash.core.task import Inputs
from aal_dash.core.types import Array
from aal_dash.learners.device import resident, standardise

Likeness = Callable[[Tensor, Tensor], list[Tensor]]  # matrices between two lists of positions
_CACHED, _LANDMARKS = 4096, 1000


class Side:
    """Every likeness is 1 between a thing and itself. The first is just that: being the same."""

    def __init__(self, count: int, likenesses: Sequence[Likeness], device: torch.device) -> None:
        self.count, self._likenesses = count, likenesses
        some = torch.arange(count if count <= _CACHED else 1, device=device)
        computed = self.alike(some, some)
        self.ways, self.whole = len(computed), computed if count <= _CACHED else None

    def alike(self, a: Tensor, b: Tensor) -> Tensor:
        """(ways, a, b)"""
        same = a[:, None] == b
        others = [matrix for likeness in self._likenesses for matrix in likeness(a, b)]
        return torch.stack([same.float(), *others]).masked_fill_(same, 1)


def sides_of(inputs: Inputs, described: bool, device: torch.device) -> list[Side]:
    """A pair has two sides, and any other item one."""
    if inputs.pairs is None:
        x = inputs.x.reshape(len(inputs.x), -1)
        split = x.shape[1] - molecules.BITS * inputs.molecules
        found = [_structures(x[:, split:], device)] if inputs.molecules else []
        found += [_numbers(x[:, :split], inputs, device)] if split else []
        return [Side(len(x), found, device)]
    drugs, targets = [], []
    if described and any(inputs.smiles):
        drugs = [_structures(molecules.fingerprints(inputs.smiles), device)]
    if described and sum(len(sequence) >= 4 for sequence in inputs.sequences) > 1:
        targets = [_sequences(inputs.sequences, device)]
    return [Side(inputs.pairs[0], drugs, device), Side(inputs.pairs[1], targets, device)]


def _structures(fingerprints: Array, device: torch.device) -> Likeness:
    """Tanimoto's, and its cube, under which only close analogues are alike."""
    bits = resident(fingerprints, device)

    def likeness(a: Tensor, b: Tensor) -> list[Tensor]:
        one, other = bits[a].float(), bits[b].float()
        shared = one @ other.T
        tanimoto = shared / (one.sum(1, keepdim=True) + other.sum(1) - shared).clamp_(min=1)
        return [tanimoto, tanimoto**3]

    return likeness


def _sequences(sequences: Sequence[str], device: torch.device) -> Likeness:
    """Proteins share few runs of residues, so two are alike if they resemble the same others."""
    runs = molecules.target_descriptors(sequences)
    landmarks = np.arange(0, len(sequences), -(-len(sequences) // _LANDMARKS))
    profiles = np.sqrt((runs @ runs[landmarks].T).toarray())
    own = landmarks, np.arange(len(landmarks))
    profiles[own] = 0
    profiles[own] = profiles[landmarks].max(axis=1)  # or being itself would drown all the rest
    known = np.diff(runs.indptr) > 0
    profiles = (profiles - profiles[known].mean(axis=0)) * known[:, None]
    unit = torch.nn.functional.normalize(resident(profiles, device).float())
    return lambda a, b: [unit[a] @ unit[b].T]


def _numbers(columns: Array, inputs: Inputs, device: torch.device) -> Likeness:
    """Gaussians of three widths. The widest is all but a linear model."""
    x = standardise(resident(columns, device).float(), inputs.pool_size, each=not inputs.images)

    def likeness(a: Tensor, b: Tensor) -> list[Tensor]:
        apart = torch.cdist(x[a], x[b]).square_() / (2 * x.shape[1])  # 1 on average
        return [torch.exp(-sharpness * apart) for sharpness in (0.1, 1, 4)]

    return likeness
