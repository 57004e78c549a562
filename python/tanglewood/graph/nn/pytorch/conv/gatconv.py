"""Graph attention (Veličković et al., 2018)."""

import torch
from torch import Tensor, nn

from tanglewood.graph import ops
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.utils import expand_as_pair

__all__ = ["GATConv"]


class GATConv(common.NeedsInEdges):
    """h_v = activation(Σ_{u→v} a_uv W h_u + residual(h_v) + b), for each head

    a_uv = softmax_u(LeakyReLU(attn_l · W h_u + attn_r · W h_v)), times `edge_weight` if given.
    The output has shape (nodes, ..., heads, out_feats).
    """

    bias: nn.Parameter | None

    def __init__(
        self,
        in_feats: common.Width,
        out_feats: int,
        num_heads: int,
        feat_drop: float = 0.0,
        attn_drop: float = 0.0,
        negative_slope: float = 0.2,
        residual: bool = False,
        activation: common.Activation = None,
        allow_zero_in_degree: bool = False,
        bias: bool = True,
    ) -> None:
        super().__init__(allow_zero_in_degree)
        self._num_heads = num_heads
        self._in_src_feats, self._in_dst_feats = expand_as_pair(in_feats)
        self._out_feats = out_feats
        width = num_heads * out_feats
        if isinstance(in_feats, tuple):
            self.fc_src = nn.Linear(self._in_src_feats, width, bias=False)
            self.fc_dst = nn.Linear(self._in_dst_feats, width, bias=False)
        else:
            self.fc = nn.Linear(in_feats, width, bias=False)
        self.attn_l = nn.Parameter(torch.empty(1, num_heads, out_feats))
        self.attn_r = nn.Parameter(torch.empty(1, num_heads, out_feats))
        self.feat_drop = nn.Dropout(feat_drop)
        self.attn_drop = nn.Dropout(attn_drop)
        self.leaky_relu = nn.LeakyReLU(negative_slope)
        self.res_fc = common.residual_map(residual, self._in_dst_feats, width, bias)
        self.has_linear_res = isinstance(self.res_fc, nn.Linear)
        self.has_explicit_bias = bias and not self.has_linear_res
        own_bias = nn.Parameter(torch.empty(width)) if self.has_explicit_bias else None
        self.register_parameter("bias", own_bias)
        self.activation = activation
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for name in ("fc", "fc_src", "fc_dst"):
            common.reset_linear(getattr(self, name, None), nn.init.xavier_normal_, common.RELU_GAIN)
        nn.init.xavier_normal_(self.attn_l, gain=common.RELU_GAIN)
        nn.init.xavier_normal_(self.attn_r, gain=common.RELU_GAIN)
        if self.bias is not None:
            nn.init.zeros_(self.bias)
        common.reset_linear(self.res_fc, nn.init.xavier_normal_, common.RELU_GAIN)

    def forward(
        self,
        graph: DGLGraph,
        feat: common.Features,
        edge_weight: Tensor | None = None,
        get_attention: bool = False,
    ) -> Tensor | tuple[Tensor, Tensor]:
        self._check_in_degrees(graph)
        heads = (self._num_heads, self._out_feats)
        shared = hasattr(self, "fc")
        if isinstance(feat, tuple):
            h_src, h_dst = self.feat_drop(feat[0]), self.feat_drop(feat[1])
        else:
            h_src, h_dst = expand_as_pair(self.feat_drop(feat), graph)
        src = (self.fc if shared else self.fc_src)(h_src).unflatten(-1, heads)
        if shared and not isinstance(feat, tuple):
            dst = expand_as_pair(src, graph)[1]
        else:
            dst = (self.fc if shared else self.fc_dst)(h_dst).unflatten(-1, heads)
        left = (src * self.attn_l).sum(-1, keepdim=True)
        right = (dst * self.attn_r).sum(-1, keepdim=True)

        scores = self.leaky_relu(ops.gsddmm(graph, "add", left, right))
        attention = self.attn_drop(ops.edge_softmax(graph, scores))
        if edge_weight is not None:
            attention = attention * edge_weight.view(-1, *[1] * (attention.dim() - 1))
        h = common.aggregate(graph, "sum", src, attention)

        if self.res_fc is not None:
            h = h + self.res_fc(h_dst).unflatten(-1, heads)
        if self.bias is not None:
            h = h + self.bias.view(heads)
        h = common.activate(self.activation, h)
        return (h, attention) if get_attention else h
