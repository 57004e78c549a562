"""Topology-adaptive graph convolution (Du et al., 2017)."""

import torch
from torch import Tensor, nn

from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.nn.pytorch.conv.graphconv import _hops

__all__ = ["TAGConv"]


class TAGConv(nn.Module):
    """H = activation(Σ_{i=0..k} (D^-1/2 A D^-1/2)^i X W_i + b)"""

    def __init__(
        self,
        in_feats: int,
        out_feats: int,
        k: int = 2,
        bias: bool = True,
        activation: common.Activation = None,
    ) -> None:
        super().__init__()
        self._k = k
        self._activation = activation
        self.lin = nn.Linear(in_feats * (k + 1), out_feats, bias=bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.xavier_normal_(self.lin.weight, gain=common.RELU_GAIN)

    def forward(self, graph: DGLGraph, feat: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        stacked = torch.cat(list(_hops(graph, feat, self._k, edge_weight)), -1)
        return common.activate(self._activation, self.lin(stacked))
