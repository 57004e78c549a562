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
    """Chebyshev spectral convolution (Defferrard, Bresson and Vandergheynst, 2016).

        H = activation(Σ_{i<k} T_i(2 L / lambda_max - I) X W_i + b)
        L = I - D^-1/2 A D^-1/2

    T_i are the Chebyshev polynomials, A sums over in-edges, and D holds the in-degrees.

    Args:
        in_feats: The width of the input.
        out_feats: The width of the output.
        k: The number of polynomials.
        activation: A function applied to the output, or None.
        bias: Whether to learn the bias b.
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
        """Filter the features.

        Args:
            graph: A homogeneous graph.
            feat: The features X, with shape (nodes, in_feats).
            lambda_max: The largest eigenvalue of L for each graph of a batch. By default it is 2.

        Returns:
            Features of shape (nodes, out_feats).
        """
        feat, factors = common.dense(self, feat), None
        if lambda_max is not None:
            wide = torch.promote_types(feat.dtype, torch.float32)
            scale = 2 / moved(torch.as_tensor(lambda_max, dtype=wide), feat.device).view(-1, 1)
            factors = [readout.broadcast_nodes(graph, f.to(feat.dtype)) for f in (scale - 1, scale)]

        def rescaled_laplacian(x: Tensor) -> Tensor:
            # Subtracting x from a multiple of L x would lose small neighbours of a large node.
            spread = common.propagate_symmetric(graph, x)
            return -spread if factors is None else factors[0] * x - factors[1] * spread

        terms = [feat]
        for i in range(1, self._k):
            step = rescaled_laplacian(terms[-1])
            terms.append(step if i == 1 else 2 * step - terms[-2])
        return common.activate(self.activation, self.linear(torch.cat(terms, 1)))
