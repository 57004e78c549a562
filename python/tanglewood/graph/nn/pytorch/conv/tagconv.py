"""Topology-adaptive graph convolution (Du et al., 2017)."""

import torch
from torch import Tensor, nn

from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.nn.pytorch.conv.graphconv import _hops

__all__ = ["TAGConv"]


class TAGConv(nn.Module):
    """Topology-adaptive graph convolution (Du et al., 2017).

        H = activation(Σ_{i=0..k} (D^-1/2 A D^-1/2)^i X W_i + b)

    A sums over in-edges, and D holds the in-degrees.

    Args:
        in_feats: The width of the input.
        out_feats: The width of the output.
        k: The greatest number of hops.
        bias: Whether to learn the bias b.
        activation: A function applied to the output, or None.
    """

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
        """Draw the weights anew, Glorot normal. The bias stays."""
        nn.init.xavier_normal_(self.lin.weight, gain=common.RELU_GAIN)

    def forward(self, graph: DGLGraph, feat: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        """Combine the features at each number of hops.

        Args:
            graph: A homogeneous graph.
            feat: The features X, with shape (nodes, in_feats).
            edge_weight: Positive weights of shape (edges,) for A, which are normalised as by
                `EdgeWeightNorm`.

        Returns:
            Features of shape (nodes, out_feats).
        """
        feat = common.dense(self, feat)
        stacked = torch.cat(list(_hops(graph, feat, self._k, edge_weight)), -1)
        return common.activate(self._activation, self.lin(stacked))
