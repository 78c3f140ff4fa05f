"""A Gaussian process over drug by target. It runs on the CPU, whatever the device.

Each side's kernel is a constant, plus the cosine of two descriptors, plus a part for being the
same. Their product holds an effect of the drug, one of the target, and one of the two together.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from aal_dash import molecules
from aal_dash.core import progress
from aal_dash.core.settings import GaussianProcess
from aal_dash.core.task import Inputs
from aal_dash.core.types import Array, Rows

_CHUNK = 2**17


class GaussianProcessLearner:
    def __init__(self, settings: GaussianProcess, inputs: Inputs) -> None:
        assert inputs.pairs is not None
        self.settings, self.pairs = settings, inputs.x
        self.drugs = _features(molecules.drug_descriptors(inputs.smiles), inputs.pairs[0])
        self.targets = _features(molecules.target_descriptors(inputs.sequences), inputs.pairs[1])

    def fit(self, rows: Rows, labels: Array, rng: np.random.Generator) -> "Posterior":
        progress.report("Training")
        s = self.settings
        if len(rows) > s.limit:  # the best quarter, which a search is about, and a sample
            top, rest = np.split(np.argsort(-labels, kind="stable"), [s.limit // 4])
            kept = np.r_[top, rng.permutation(rest)[: s.limit - len(top)]]
            rows, labels = rows[kept], labels[kept]
        shift, scale = float(labels.mean()), float(labels.std() or 1)
        drug, target = self.pairs[rows].T
        kernel = _gram(self.drugs, drug)
        kernel *= _gram(self.targets, target)
        kernel[np.diag_indices(len(rows))] += s.noise
        # Matheron's rule: a draw from the prior, moved by what the labels say against it.
        draws = [_draws(side, s.members, rng) for side in (self.drugs, self.targets)]
        prior = _prior(draws, drug, target)
        prior = prior + rng.normal(0, s.noise**0.5, prior.shape)
        wanted = np.column_stack([(labels - shift) / scale, -prior])
        weights = linalg.solve(kernel, wanted, assume_a="pos", overwrite_a=True)
        return Posterior(self, drug, target, weights, draws, shift, scale)


@dataclass
class Posterior:
    learner: GaussianProcessLearner
    drug: Rows  # of each label
    target: Rows
    weights: Array  # (labels, 1 + members): for the mean, then for each draw
    draws: list[Array]
    shift: float
    scale: float

    def predict(self, rows: Rows) -> Array:
        learner = self.learner
        drug, target = learner.pairs[rows].T
        # A target at a time, through the drugs' features: no matrix of labels by pool is made.
        reached = np.unique(learner.drugs[self.drug].indices)
        drugs = learner.drugs[:, reached]
        known_drugs, known_targets = drugs[self.drug].T.tocsr(), learner.targets[self.target]
        samples = np.empty((len(rows), self.weights.shape[1] - 1), np.float32)
        order = np.argsort(target, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(target[order])) + 1) if len(rows) else []
        for group in progress.track(groups, "Scoring"):
            alike = (known_targets @ learner.targets[target[group[:1]]].T).toarray()
            effects = known_drugs @ (self.weights * alike)
            for part in np.array_split(group, -(-len(group) // _CHUNK)):
                moved = drugs[drug[part]] @ effects
                spread = moved[:, 1:] + _prior(self.draws, drug[part], target[part])
                spread -= spread.mean(axis=1, keepdims=True)  # so the members' mean is exact
                samples[part] = (moved[:, :1] + spread) * self.scale + self.shift
        return samples

    def embed(self, rows: Rows) -> Array:
        """Draws from the prior, which are close where the kernel says that pairs are alike."""
        drug, target = self.learner.pairs[rows].T
        return np.hstack([self.draws[0][drug, 0], self.draws[1][target, 0]])


def _features(descriptors: sparse.csr_array, count: int) -> sparse.csr_array:
    """Rows of length 1 whose products are a side's kernel. The first column is the constant."""
    descriptors.resize(count, descriptors.shape[1])
    own = np.where(np.diff(descriptors.indptr), 0.1, 0.6)
    constant = sparse.csr_array(np.full((count, 1), 0.4**0.5))
    parts = [constant, descriptors * 0.5**0.5, sparse.diags_array(own**0.5)]
    return sparse.hstack(parts, format="csr", dtype=np.float32)


def _gram(features: sparse.csr_array, which: Rows) -> Array:
    distinct, copy_of = np.unique(which, return_inverse=True)
    rows = features[distinct].astype(float)
    return np.asarray((rows @ rows.T).toarray()[np.ix_(copy_of, copy_of)])


def _draws(features: sparse.csr_array, members: int, rng: np.random.Generator) -> Array:
    """(items, 2, members): two sets of draws from a side's kernel, less its constant."""
    rest = features[:, 1:]
    drawn = rest @ rng.standard_normal((rest.shape[1], 2 * members), np.float32)
    constant = rng.standard_normal(members, np.float32) * 0.2**0.5  # each side has half of it
    drawn[:, :members] += constant
    return np.asarray(drawn.reshape(-1, 2, members))


def _prior(draws: list[Array], drug: Rows, target: Rows) -> Array:
    """The product of two independent draws has the product of their kernels as its covariance."""
    d, t = draws[0][drug], draws[1][target]
    return np.asarray(0.4**0.5 * (d[:, 0] + t[:, 0]) + d[:, 1] * t[:, 1])
