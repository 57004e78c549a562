"""Chebyshev spectral convolution (Defferrard, Bresson and Vandergheynst, 2016)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from tanglewood._sparse.transfer import moved
from tanglewood.graph import readout
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common

__all__ = ["ChebConv"]


class ChebConv(nn.Module):
    """H = activation(Σ_{i<k} T_i(2 L / lambda_max - I) X W_i + b)

    T_i are the Chebyshev polynomials and L = I - D^-1/2 A D^-1/2. `lambda_max`, one for each
    graph of a batch, is 2 unless given.
    """

    def __init__(
        self,
        in_feats: int,
        out_feats: int,
        k: int,
        activation: common.Activation = torch.relu,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self._k = k
        self.activation = activation
        self.linear = nn.Linear(k * in_feats, out_feats, bias)

    def forward(
        self, graph: DGLGraph, feat: Tensor, lambda_max: Tensor | Sequence[float] | None = None
    ) -> Tensor:
        scale: Tensor | float = 1.0
        if lambda_max is not None:
            largest = moved(torch.as_tensor(lambda_max, dtype=feat.dtype), feat.device)
            scale = readout.broadcast_nodes(graph, 2 / largest.view(-1, 1))

        def rescaled_laplacian(x: Tensor) -> Tensor:
            return scale * (x - common.propagate_symmetric(graph, x)) - x

        terms = [feat]
        for i in range(1, self._k):
            step = rescaled_laplacian(terms[-1])
            terms.append(step if i == 1 else 2 * step - terms[-2])
        return common.activate(self.activation, self.linear(torch.cat(terms, 1)))
