"""Relational graph convolution (Schlichtkrull et al., 2018)."""

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.typed import typed_spmm
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.nn.pytorch.linear import TypedLinear

__all__ = ["RelGraphConv"]


class RelGraphConv(nn.Module):
    """h_v = dropout(activation(LayerNorm(Σ_{u→v} norm_uv h_u W_type(uv)) + b + h_v W_loop))

    `regularizer` is None, "basis" or "bdd", as in `TypedLinear`.
    """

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

    def forward(
        self,
        g: DGLGraph,
        feat: Tensor,
        etypes: Tensor,
        norm: Tensor | None = None,
        *,
        presorted: bool = False,
    ) -> Tensor:
        h = typed_spmm(g._relation(), feat, self.linear_r._matrices(), etypes, norm)
        if self.layer_norm:
            h = self.layer_norm_weight(h)
        if self.bias:
            h = h + self.h_bias
        if self.self_loop:
            h = h + feat[: g.num_dst_nodes()] @ self.loop_weight
        dropped: Tensor = self.dropout(common.activate(self.activation, h))
        return dropped
