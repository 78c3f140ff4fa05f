"""The inverse of the labels' covariance, which gains and loses labels a block at a time.

It is kept as the sum of ±BᵀB over blocks B. Those that add are the rows of the inverse Cholesky
factor, so a step is a few matrix products, memory is half a square, and no block ever changes.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor


class Block(NamedTuple):
    sign: int
    matrix: Tensor  # (labels added or removed, slots so far)


@dataclass(frozen=True)
class Inverse:
    diagonal: Tensor  # one for each slot. A removed label keeps its slot, which then weighs nothing
    blocks: tuple[Block, ...] = ()

    def times(self, x: Tensor) -> Tensor:
        product = torch.zeros_like(x)
        for sign, matrix in self.blocks:
            slots = matrix.shape[1]
            product[:slots].addmm_(matrix.T, matrix @ x[:slots], alpha=sign)
        return product

    def halves(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """`a` and `signs` such that xᵀK⁻¹x is aᵀ(signs · a). This loses fewer digits."""
        parts = [matrix @ x[: matrix.shape[1]] for _, matrix in self.blocks]
        signs = [x.new_full((len(matrix), 1), sign) for sign, matrix in self.blocks]
        return torch.cat([x[:0], *parts]), torch.cat([x[:0, :1], *signs])

    def adding(self, across: Tensor, within: Tensor) -> "Inverse":
        """Given the new labels' covariance with the slots, and with each other."""
        solved, left = torch.zeros_like(across), within.double()
        for sign, matrix in self.blocks:
            half = matrix @ across[: matrix.shape[1]]
            solved[: matrix.shape[1]].addmm_(matrix.T, half, alpha=sign)
            left = left - sign * (half.T @ half)
        root = _inverse_root(left).float()
        return self._with(Block(1, torch.cat([-root @ solved.T, root], dim=1)))

    def removing(self, slots: Tensor) -> "Inverse":
        chosen = self.diagonal.new_zeros(len(self.diagonal), len(slots), dtype=torch.float32)
        chosen[slots, torch.arange(len(slots), device=slots.device)] = 1
        columns = self.times(chosen)
        return self._with(Block(-1, _inverse_root(columns[slots].double()).float() @ columns.T))

    def _with(self, block: Block) -> "Inverse":
        diagonal = block.sign * block.matrix.square().sum(0).double()
        diagonal[: len(self.diagonal)] += self.diagonal
        return Inverse(diagonal, (*self.blocks, block))


def _inverse_root(matrix: Tensor) -> Tensor:
    identity = torch.eye(len(matrix), dtype=matrix.dtype, device=matrix.device)
    root: Tensor = torch.linalg.solve_triangular(
        torch.linalg.cholesky(matrix), identity, upper=False
    )
    return root
