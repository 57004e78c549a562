"""Graph convolution (Kipf and Welling, 2017)."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.checks import after, check_none
from tanglewood._sparse.ops.operands import in_type, upcast
from tanglewood._sparse.ops.sddmm import sddmm
from tanglewood._sparse.ops.spmm import normalized_spmm, spmm
from tanglewood._sparse.relation import reverse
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
    """Graph convolution, or GCN (Kipf and Welling, 2017).

        h_v = activation(Σ_{u→v} e_uv h_u W / c_uv + b)

    Args:
        in_feats: The width of the input.
        out_feats: The width of the output.
        norm: What c_uv is: √(out-degree(u) · in-degree(v)) for "both", the out-degree for "left",
            the in-degree for "right", or 1 for "none". Degrees ignore `edge_weight`: see
            `EdgeWeightNorm`.
        weight: Whether to learn W. Otherwise `forward` may be given one.
        bias: Whether to learn the bias b.
        activation: A function applied to the output, or None.
        allow_zero_in_degree: Whether to accept a graph in which some node has no in-edge. By
            default that raises `DGLError`, since such a node gets no message: see `add_self_loop`.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> g = dgl.add_self_loop(dgl.rand_graph(5, 8))
        >>> dgl.nn.GraphConv(4, 2)(g, torch.randn(5, 4)).shape
        torch.Size([5, 2])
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
        """Draw W anew, Glorot uniform, and zero the bias."""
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
        """Convolve the features over the graph.

        Args:
            graph: A graph with one relation, or a block of one.
            feat: Features of shape (sources, ..., in_feats), or a pair whose first item is those.
                They may be integers, or sparse.
            weight: W, of shape (in_feats, out_feats), for a layer made with `weight=False`.
            edge_weight: The weights e_uv, with shape (edges,). By default they are 1.

        Returns:
            Features of shape (destinations, ..., out_feats). Without any W, the width is unchanged.
        """
        check = self._check_in_degrees(graph)
        if weight is None:
            weight = self.weight
        elif self.weight is not None:
            raise DGLError("this GraphConv has its own weight: make it with weight=False")
        h = common.floating(self, expand_as_pair(feat)[0])
        relation, divisors = graph._relation(), _DIVISORS[self._norm]
        if weight is None or common.projects_first(graph, h, self._out_feats, edge_weight):
            h = h if weight is None else h @ weight
            h = normalized_spmm(relation, h, *divisors, edge_weight, self.bias)
        else:
            h = normalized_spmm(relation, h, *divisors, edge_weight)
            if self.bias is not None and h.dim() == 2:
                h = torch.addmm(self.bias, h, weight)
            else:
                h = h @ weight if self.bias is None else h @ weight + self.bias
        return common.activate(self._activation, after(check, h))

    def extra_repr(self) -> str:
        """Return the widths and the normalisation, for the layer's `repr`."""
        return f"in={self._in_feats}, out={self._out_feats}, normalization={self._norm}"


class EdgeWeightNorm(nn.Module):
    """Normalises edge weights by weighted degrees, for a `GraphConv` with `norm="none"`.

        "both":  e_uv / √((Σ_k e_uk + eps) (Σ_k e_kv + eps))
        "right": e_uv / (Σ_k e_kv + eps)

    Args:
        norm: "both", "right", or "none", which changes nothing.
        eps: What is added to each weighted degree.
    """

    def __init__(self, norm: str = "both", eps: float = 0.0) -> None:
        super().__init__()
        common.check_choice("norm", norm, ("both", "right", "none"))
        self._norm = norm
        self._eps = eps

    def forward(self, graph: DGLGraph, edge_weight: Tensor) -> Tensor:
        """Return the normalised weights, with shape (edges,).

        Args:
            graph: A graph with one relation, or a block of one.
            edge_weight: The weights, with shape (edges,). With "both" they must be positive.
        """
        if edge_weight.dim() != 1:
            raise DGLError(f"edge_weight must be one number an edge, not {edge_weight.shape}")
        if self._norm == "none":
            return edge_weight
        # In 16 bits a weighted degree could overflow, so autocast is kept out too.
        relation, given = graph._relation(), common.floating(self, edge_weight)
        weight = upcast(given)
        into = spmm(relation, "copy_rhs", "sum", None, weight, cast=False) + self._eps
        if self._norm == "right":
            return in_type(sddmm(relation, "div", weight, into, "e", "v", cast=False), given.dtype)
        check = check_none(weight <= 0, 'with norm="both", every edge weight must be positive')
        out_of = spmm(reverse(relation), "copy_rhs", "sum", None, weight, cast=False) + self._eps
        scales = sddmm(relation, "mul", after(check, out_of.rsqrt()), into.rsqrt(), cast=False)
        return in_type(weight * scales, given.dtype)


def _normalized(graph: DGLGraph, edge_weight: Tensor, feat: Tensor) -> Tensor:
    """What `EdgeWeightNorm` gives, in the type of the features."""
    return in_type(EdgeWeightNorm()(graph, edge_weight), feat.dtype)


def _hops(graph: DGLGraph, feat: Tensor, k: int, edge_weight: Tensor | None) -> Iterator[Tensor]:
    """(D^-1/2 A D^-1/2)^i feat for i from 0 to k."""
    weight = None if edge_weight is None else _normalized(graph, edge_weight, feat)
    yield feat
    for _ in range(k):
        if weight is None:
            feat = common.propagate_symmetric(graph, feat)
        else:
            feat = common.aggregate(graph, "sum", feat, weight)
        yield feat
