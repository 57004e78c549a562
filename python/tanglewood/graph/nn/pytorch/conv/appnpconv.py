"""Personalised PageRank propagation (Gasteiger, Bojchevski and Günnemann, 2019)."""

import torch
from torch import Tensor, nn

from tanglewood.graph import ops
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.nn.pytorch.conv.graphconv import EdgeWeightNorm

__all__ = ["APPNPConv"]


class APPNPConv(nn.Module):
    """H = (1 - alpha) D^-1/2 A D^-1/2 H + alpha X, `k` times, from H = X"""

    def __init__(self, k: int, alpha: float, edge_drop: float = 0.0) -> None:
        super().__init__()
        self._k = k
        self._alpha = alpha
        self.edge_drop = nn.Dropout(edge_drop)

    def forward(self, graph: DGLGraph, feat: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        if edge_weight is None:
            src, dst = (graph._graph.degree_power(end, -0.5, feat.dtype) for end in ("src", "dst"))
            weight = ops.gsddmm(graph, "mul", src, dst)
        else:
            weight = EdgeWeightNorm()(graph, edge_weight)
        h = feat
        for _ in range(self._k):
            spread = common.aggregate(graph, "sum", h, self.edge_drop(weight))
            h = torch.add(self._alpha * feat, spread, alpha=1 - self._alpha)
        return h
