"""Chebyshev spectral convolution on a dense adjacency matrix."""

import numpy as np
import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.operands import checked, in_type, upcast
from tanglewood._sparse.tracing import is_tracing, uncompiled
from tanglewood._sparse.transfer import moved
from tanglewood.graph.base import DGLError
from tanglewood.graph.nn.pytorch import _common as common

__all__ = ["DenseChebConv"]


class DenseChebConv(nn.Module):
    """`ChebConv` on a dense adjacency matrix A, and without an activation.

        H = Σ_{i<k} T_i(2 L / lambda_max - I) X W_i + b
        L = I - D^-1/2 A D^-1/2

    T_i are the Chebyshev polynomials, and D holds the sums of A's rows, taken as at least 1.

    Args:
        in_feats: The width of the input.
        out_feats: The width of the output.
        k: The number of polynomials.
        bias: Whether to learn the bias b.
    """

    bias: nn.Parameter | None

    def __init__(self, in_feats: int, out_feats: int, k: int, bias: bool = True) -> None:
        super().__init__()
        self._k = k
        self.W = nn.Parameter(torch.empty(k, in_feats, out_feats))
        self.register_parameter("bias", nn.Parameter(torch.empty(out_feats)) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw each W_i anew, Glorot normal, and zero the bias."""
        for matrix in self.W.detach():
            nn.init.xavier_normal_(matrix, gain=common.RELU_GAIN)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(
        self, adj: Tensor, feat: Tensor, lambda_max: float | Tensor | None = None
    ) -> Tensor:
        """Filter the features.

        Args:
            adj: A matrix of shape (nodes, nodes), where `adj[v, u]` is the weight of u→v.
            feat: The features X, with shape (nodes, in_feats).
            lambda_max: The largest eigenvalue of L. By default each call finds it on the host, as a
                constant, in time that grows with the cube of the nodes.

        Returns:
            Features of shape (nodes, out_feats).
        """
        feat = common.dense(self, feat)
        adj = moved(checked(adj), feat.device, dtype=torch.promote_types(feat.dtype, torch.float32))
        scales = adj.sum(1, keepdim=True).clamp(min=1).rsqrt()
        spread = scales * adj * scales.t()
        if lambda_max is None:
            lambda_max = _largest_eigenvalue_of_laplacian(spread)
        elif isinstance(lambda_max, Tensor):
            lambda_max = moved(lambda_max, feat.device, dtype=spread.dtype)
        spread, scale = in_type(spread, feat.dtype), 2 / lambda_max

        terms = [feat]
        for i in range(1, self._k):
            step = (scale - 1) * upcast(terms[-1]) - scale * upcast(spread @ terms[-1])
            terms.append(in_type(step if i == 1 else 2 * step - terms[-2], feat.dtype))
        h = torch.cat(terms, -1) @ self.W.flatten(0, 1)
        return h if self.bias is None else h + self.bias


@uncompiled
def _largest_eigenvalue_of_laplacian(spread: Tensor) -> float:
    """Its real part, as the graph may be directed. A Laplacian of 0 counts as having 2."""
    if is_tracing(spread):
        raise DGLError("DenseChebConv can be traced only if it is given lambda_max")
    values = np.linalg.eigvals(moved(spread.detach(), torch.device("cpu")).numpy())
    return float(np.max(1 - values.real, initial=0)) or 2.0
