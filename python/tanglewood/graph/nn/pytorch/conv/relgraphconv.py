"""Relational graph convolution (Schlichtkrull et al., 2018)."""

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.typed import typed_spmm
from tanglewood.graph import function as fn
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.nn.pytorch.linear import TypedLinear
from tanglewood.graph.udf import EdgeBatch

__all__ = ["RelGraphConv"]


class RelGraphConv(nn.Module):
    """Relational graph convolution, or R-GCN (Schlichtkrull et al., 2018).

        h_v = dropout(activation(LayerNorm(Σ_{u→v} norm_uv h_u W_type(uv)) + b + h_v W_loop))

    Args:
        in_feat: The width of the input.
        out_feat: The width of the output.
        num_rels: The number of edge types.
        regularizer: None, "basis" or "bdd", as in `TypedLinear`.
        num_bases: The number of bases or of blocks; by default `num_rels`.
        bias: Whether to learn the bias b.
        activation: A function applied before the dropout, or None.
        self_loop: Whether to add h_v W_loop.
        dropout: The dropout rate of the output.
        layer_norm: Whether to apply LayerNorm.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> layer = dgl.nn.RelGraphConv(4, 2, num_rels=3)
        >>> layer(dgl.graph(([0, 1], [1, 2])), torch.randn(3, 4), torch.tensor([0, 2])).shape
        torch.Size([3, 2])
    """

    presorted = False

    def __init__(
        self,
        in_feat: int,
        out_feat: int,
        num_rels: int,
        regularizer: str | None = None,
        num_bases: int | None = None,
        bias: bool = True,
        activation: common.Activation = None,
        self_loop: bool = True,
        dropout: float = 0.0,
        layer_norm: bool = False,
    ) -> None:
        super().__init__()
        if regularizer is not None and num_bases is None:
            num_bases = num_rels
        self.linear_r = TypedLinear(in_feat, out_feat, num_rels, regularizer, num_bases)
        self.bias = bias
        self.activation = activation
        self.self_loop = self_loop
        self.layer_norm = layer_norm
        if bias:
            self.h_bias = nn.Parameter(torch.zeros(out_feat))
        if layer_norm:
            self.layer_norm_weight = nn.LayerNorm(out_feat)
        if self_loop:
            self.loop_weight = nn.Parameter(torch.empty(in_feat, out_feat))
            nn.init.xavier_uniform_(self.loop_weight, gain=common.RELU_GAIN)
        self.dropout = nn.Dropout(dropout)

    def message(self, edges: EdgeBatch) -> dict[str, Tensor]:
        """Return the messages as "m", with shape (edges, out_feat). A subclass may override this.

        Args:
            edges: The edges, with the sources' features as "h", their types as "etype", and any
                factors as "norm".
        """
        sent = self.linear_r(edges.src["h"], edges.data["etype"], self.presorted)
        return {"m": sent * _column(edges.data["norm"]) if "norm" in edges.data else sent}

    def forward(
        self,
        g: DGLGraph,
        feat: Tensor,
        etypes: Tensor,
        norm: Tensor | None = None,
        *,
        presorted: bool = False,
    ) -> Tensor:
        """Sum the neighbours, each through the matrix of its edge's type.

        Args:
            g: A graph with one relation, such as `to_homogeneous` gives, or a block of one.
            feat: Features of shape (sources, in_feat).
            etypes: The type of each edge, below `num_rels`, with shape (edges,).
            norm: The factors norm_uv, with shape (edges,) or (edges, 1). By default they are the
                edge feature "norm" if the graph has one, and else 1.
            presorted: Whether the edges are in order of type. Only a custom `message` may care.

        Returns:
            Features of shape (destinations, out_feat).
        """
        relation, feat = g._relation(), common.dense(self, feat)
        if norm is None and "norm" in g._edge_frames[0]:
            norm = g._edge_frames[0]["norm"]
        if common.is_plain(self.linear_r, TypedLinear) and not common.has_own_message(
            self, _MESSAGE
        ):
            h = typed_spmm(relation, feat, self.linear_r._matrices(), etypes, norm)
        else:
            self.presorted, g = presorted, g.local_var()
            g.srcdata["h"], g.edata["etype"] = feat, etypes
            if norm is not None:
                g.edata["norm"] = norm
            g.update_all(self.message, fn.sum("m", "h"))
            h = g.dstdata["h"]
        if self.layer_norm:
            h = self.layer_norm_weight(h)
        if self.bias:
            h = h + self.h_bias
        if self.self_loop:
            h = h + feat[: g.num_dst_nodes()] @ self.loop_weight
        dropped: Tensor = self.dropout(common.activate(self.activation, h))
        return dropped


_MESSAGE = RelGraphConv.message


def _column(values: Tensor) -> Tensor:
    return values.unsqueeze(1) if values.dim() == 1 else values
