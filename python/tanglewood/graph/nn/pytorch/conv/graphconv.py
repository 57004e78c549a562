"""Graph convolution (Kipf and Welling, 2017)."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.spmm import normalized_spmm, spmm
from tanglewood._sparse.transfer import read
from tanglewood.graph import ops
from tanglewood.graph.base import DGLError
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.utils import expand_as_pair

__all__ = ["EdgeWeightNorm", "GraphConv"]

# What messages are divided by: of the source's out-degree, and of the destination's in-degree.
_DIVISORS = {
    "none": ("one", "one"),
    "both": ("root", "root"),
    "right": ("one", "degree"),
    "left": ("degree", "one"),
}


class GraphConv(common.NeedsInEdges):
    """h_v = activation(b + Σ_{u→v} e_uv h_u W / c_uv)

    With `norm="both"`, c_uv = √(out-degree(u) · in-degree(v)); "left" and "right" take the one
    degree, and "none" takes 1. Degrees ignore `edge_weight`: see `EdgeWeightNorm`.
    """

    weight: nn.Parameter | None
    bias: nn.Parameter | None

    def __init__(
        self,
        in_feats: int,
        out_feats: int,
        norm: str = "both",
        weight: bool = True,
        bias: bool = True,
        activation: common.Activation = None,
        allow_zero_in_degree: bool = False,
    ) -> None:
        super().__init__(allow_zero_in_degree)
        common.check_choice("norm", norm, _DIVISORS)
        self._in_feats = in_feats
        self._out_feats = out_feats
        self._norm = norm
        self._activation = activation
        matrix = nn.Parameter(torch.empty(in_feats, out_feats)) if weight else None
        self.register_parameter("weight", matrix)
        self.register_parameter("bias", nn.Parameter(torch.empty(out_feats)) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        if self.weight is not None:
            nn.init.xavier_uniform_(self.weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(
        self,
        graph: DGLGraph,
        feat: common.Features,
        weight: Tensor | None = None,
        edge_weight: Tensor | None = None,
    ) -> Tensor:
        self._check_in_degrees(graph)
        if weight is None:
            weight = self.weight
        elif self.weight is not None:
            raise DGLError("this GraphConv has its own weight: make it with weight=False")
        h = expand_as_pair(feat, graph)[0]
        relation, divisors = graph._relation(), _DIVISORS[self._norm]
        if weight is None or common.projects_first(graph, h, self._out_feats):
            h = h if weight is None else h @ weight
            h = normalized_spmm(relation, h, *divisors, edge_weight, self.bias)
        else:
            h = normalized_spmm(relation, h, *divisors, edge_weight)
            if self.bias is not None and h.dim() == 2:
                h = torch.addmm(self.bias, h, weight)
            else:
                h = h @ weight if self.bias is None else h @ weight + self.bias
        return common.activate(self._activation, h)

    def extra_repr(self) -> str:
        return f"in={self._in_feats}, out={self._out_feats}, normalization={self._norm}"


class EdgeWeightNorm(nn.Module):
    """e_uv / √(Σ_k e_uk · Σ_k e_kv) with `norm="both"`, or e_uv / Σ_k e_kv with "right"."""

    def __init__(self, norm: str = "both", eps: float = 0.0) -> None:
        super().__init__()
        common.check_choice("norm", norm, ("both", "right", "none"))
        self._norm = norm
        self._eps = eps

    def forward(self, graph: DGLGraph, edge_weight: Tensor) -> Tensor:
        if edge_weight.dim() != 1:
            raise DGLError(f"edge_weight must be one number an edge, not {edge_weight.shape}")
        if self._norm == "none":
            return edge_weight
        into = ops.gspmm(graph, "copy_rhs", "sum", None, edge_weight) + self._eps
        if self._norm == "right":
            return ops.gsddmm(graph, "div", edge_weight, into, "e", "v")
        if read((edge_weight <= 0).any()):
            raise DGLError('with norm="both", every edge weight must be positive')
        out_of = (
            spmm(graph._relation().reversed(), "copy_rhs", "sum", None, edge_weight) + self._eps
        )
        return edge_weight * ops.gsddmm(graph, "mul", out_of.rsqrt(), into.rsqrt(), "u", "v")


def _hops(graph: DGLGraph, feat: Tensor, k: int, edge_weight: Tensor | None) -> Iterator[Tensor]:
    """(D^-1/2 A D^-1/2)^i feat for i from 0 to k."""
    weight = None if edge_weight is None else EdgeWeightNorm()(graph, edge_weight)
    yield feat
    for _ in range(k):
        if weight is None:
            feat = common.propagate_symmetric(graph, feat)
        else:
            feat = common.aggregate(graph, "sum", feat, weight)
        yield feat
