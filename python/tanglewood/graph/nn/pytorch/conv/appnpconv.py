"""Personalised PageRank propagation (Gasteiger, Bojchevski and Günnemann, 2019)."""

import torch
from torch import Tensor, nn

from tanglewood.graph import ops
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.nn.pytorch.conv.graphconv import _normalized

__all__ = ["APPNPConv"]


class APPNPConv(nn.Module):
    """Personalised PageRank propagation (Gasteiger, Bojchevski and Günnemann, 2019).

        H = (1 - alpha) D_in^-1/2 A D_out^-1/2 H + alpha X, k times, from H = X

    A sums over in-edges, and D_in and D_out hold the degrees. The layer has no parameters.

    Args:
        k: The number of steps.
        alpha: The share of X that each step restores.
        edge_drop: The dropout rate of the edges, drawn anew in each step.
    """

    def __init__(self, k: int, alpha: float, edge_drop: float = 0.0) -> None:
        super().__init__()
        self._k = k
        self._alpha = alpha
        self.edge_drop = nn.Dropout(edge_drop)

    def forward(self, graph: DGLGraph, feat: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        """Propagate the features.

        Args:
            graph: A homogeneous graph.
            feat: The features X, with shape (nodes, ...).
            edge_weight: Positive weights of shape (edges,) for A, which are normalised as by
                `EdgeWeightNorm`.

        Returns:
            Features with the shape of `feat`.
        """
        feat = common.dense(self, feat)
        if edge_weight is None:
            src, dst = (graph._graph.degree_power(end, -0.5, feat.dtype) for end in ("src", "dst"))
            weight = ops.gsddmm(graph, "mul", src, dst)
        else:
            weight = _normalized(graph, edge_weight, feat)
        h: Tensor = feat
        for _ in range(self._k):
            spread = common.aggregate(graph, "sum", h, self.edge_drop(weight))
            h = torch.add(self._alpha * feat, spread, alpha=1 - self._alpha)
        return h
