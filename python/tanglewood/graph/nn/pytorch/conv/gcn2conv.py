"""Graph convolution with initial residuals and identity mapping (Chen et al., 2020)."""

import math

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.checks import after
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.nn.pytorch.conv.graphconv import _hops

__all__ = ["GCN2Conv"]


class GCN2Conv(common.NeedsInEdges):
    """Graph convolution with initial residuals and identity mapping, or GCNII (Chen et al., 2020).

        H = activation((1 - beta) (S + R) + beta (S W_1 + R W_2) + b)
        S = (1 - alpha) D^-1/2 A D^-1/2 H,  R = alpha H_0,  beta = log(1 + lambda / layer)

    A sums over in-edges, and D holds the in-degrees.

    Args:
        in_feats: The width of the input and of the output.
        layer: The place of this layer in its model, from 1.
        alpha: The share of the initial features H_0.
        lambda_: The larger it is, the more the weights count in deep layers.
        project_initial_features: Whether W_2 is W_1. Otherwise it is learned apart.
        allow_zero_in_degree: Whether to accept a graph in which some node has no in-edge. By
            default that raises `DGLError`, since such a node gets no message: see `add_self_loop`.
        bias: Whether to learn the bias b.
        activation: A function applied to the output, or None.
    """

    weight2: nn.Parameter | None
    bias: nn.Parameter | None

    def __init__(
        self,
        in_feats: int,
        layer: int,
        alpha: float = 0.1,
        lambda_: float = 1,
        project_initial_features: bool = True,
        allow_zero_in_degree: bool = False,
        bias: bool = True,
        activation: common.Activation = None,
    ) -> None:
        super().__init__(allow_zero_in_degree)
        if layer <= 0:
            raise ValueError(f"layer counts from 1, so it cannot be {layer}")
        self._in_feats = in_feats
        self._activation = activation
        self.alpha = alpha
        self.beta = math.log(1 + lambda_ / layer)
        self.weight1 = nn.Parameter(torch.empty(in_feats, in_feats))
        second = None if project_initial_features else nn.Parameter(torch.empty(in_feats, in_feats))
        self.register_parameter("weight2", second)
        self.register_parameter("bias", nn.Parameter(torch.empty(in_feats)) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weights anew, standard normal, and zero the bias."""
        for weight in self.weight1, self.weight2:
            if weight is not None:
                nn.init.normal_(weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(
        self, graph: DGLGraph, feat: Tensor, feat_0: Tensor, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Convolve the features over the graph, and mix the initial ones in.

        Args:
            graph: A homogeneous graph.
            feat: The features H, with shape (nodes, in_feats).
            feat_0: The initial features H_0, with that shape. Further rows are ignored.
            edge_weight: Positive weights of shape (edges,) for A, which are normalised as by
                `EdgeWeightNorm`.

        Returns:
            Features of shape (nodes, in_feats).
        """
        check = self._check_in_degrees(graph)
        _, spread = _hops(graph, common.dense(self, feat), 1, edge_weight)
        spread = (1 - self.alpha) * spread
        initial = self.alpha * common.dense(self, feat_0)[: spread.shape[0]]
        mixed = spread + initial
        if self.weight2 is None:
            mapped = mixed @ self.weight1
        else:
            mapped = spread @ self.weight1 + initial @ self.weight2
        h = torch.add((1 - self.beta) * mixed, mapped, alpha=self.beta)
        h = h if self.bias is None else h + self.bias
        return common.activate(self._activation, after(check, h))

    def extra_repr(self) -> str:
        """Return the width, alpha and beta, for the layer's `repr`."""
        return f"in={self._in_feats}, alpha={self.alpha}, beta={self.beta}"
