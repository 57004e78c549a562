"""Graph attention (Veličković et al., 2018)."""

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.attention import fused_attention
from tanglewood._sparse.ops.checks import after
from tanglewood._sparse.ops.operands import checked, in_type, operand, per_row, upcast
from tanglewood._sparse.ops.sddmm import sddmm
from tanglewood.graph import ops
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.utils import expand_as_pair

__all__ = ["GATConv"]


class GATConv(common.NeedsInEdges):
    """Graph attention, or GAT (Veličković et al., 2018). For each head:

        h_v = activation(Σ_{u→v} e_uv a_uv W h_u + residual(h_v) + b)
        a_uv = softmax_u(LeakyReLU(attn_l · W h_u + attn_r · W h_v))

    Args:
        in_feats: The width of the input, or a pair of the sources' and the destinations' widths,
            which then have a W each.
        out_feats: The width of each head's output.
        num_heads: The number of attention heads.
        feat_drop: The dropout rate of the input.
        attn_drop: The dropout rate of the attention weights.
        negative_slope: The slope of LeakyReLU below 0.
        residual: Whether to add each node's own input, through a linear map if the widths differ.
        activation: A function applied to the output, or None.
        allow_zero_in_degree: Whether to accept a graph in which some node has no in-edge. By
            default that raises `DGLError`, since such a node gets no message: see `add_self_loop`.
        bias: Whether to learn the bias b.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> g = dgl.add_self_loop(dgl.rand_graph(5, 8))
        >>> dgl.nn.GATConv(4, 2, num_heads=3)(g, torch.randn(5, 4)).shape
        torch.Size([5, 3, 2])
    """

    fc: nn.Linear
    fc_src: nn.Linear
    fc_dst: nn.Linear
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
        common.register_projections(self, in_feats, width)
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
        """Draw the weights anew, Glorot normal, and zero the biases."""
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
        """Attend over each node's in-edges.

        Without `edge_weight` or `get_attention`, features of two dimensions take a fused kernel
        that stores nothing for an edge.

        Args:
            graph: A graph with one relation, or a block of one.
            feat: Features of shape (sources, ..., in_feats), or a pair of the sources' and the
                destinations'.
            edge_weight: The weights e_uv, with shape (edges,). By default they are 1.
            get_attention: Whether to return the weights e_uv a_uv too, after their dropout.

        Returns:
            Features of shape (destinations, ..., num_heads, out_feats). With `get_attention`, a
            pair of those and weights of shape (edges, ..., num_heads, 1).
        """
        check = self._check_in_degrees(graph)
        heads = (self._num_heads, self._out_feats)
        shared = hasattr(self, "fc")
        fc = self.fc if shared else self.fc_src
        h_src, h_dst = common.after_dropout(self, fc, graph, feat)
        src = fc(h_src).unflatten(-1, heads)
        dst = None
        if not shared or isinstance(feat, tuple):
            dst = (self.fc if shared else self.fc_dst)(h_dst).unflatten(-1, heads)

        attention = None
        if edge_weight is None and not get_attention and src.dim() == 3 and self._is_standard():
            dropout = self.attn_drop.p if self.attn_drop.training else 0.0
            options = self.leaky_relu.negative_slope, dropout, self.bias
            h = fused_attention(graph._relation(), src, dst, self.attn_l, self.attn_r, *options)
        else:
            attention = self._attention(graph, src, dst, edge_weight)
            h = common.aggregate(graph, "sum", src, attention)
            h = h if self.bias is None else h + self.bias.view(heads)
        if self.res_fc is not None:
            h = h + checked(self.res_fc(h_dst)).unflatten(-1, heads)
        h = common.activate(self.activation, after(check, h))
        return (h, attention) if get_attention and attention is not None else h

    def _is_standard(self) -> bool:
        """Whether the fused kernels compute what this layer's parts do: users replace those."""
        return common.is_plain(self.leaky_relu, nn.LeakyReLU) and common.is_plain(
            self.attn_drop, nn.Dropout
        )

    def _attention(
        self, graph: DGLGraph, src: Tensor, dst: Tensor | None, edge_weight: Tensor | None
    ) -> Tensor:
        dst = expand_as_pair(src, graph)[1] if dst is None else dst
        dtype = torch.promote_types(src.dtype, self.attn_l.dtype)
        left = (upcast(src) * self.attn_l).sum(-1, keepdim=True)
        right = (upcast(dst) * self.attn_r).sum(-1, keepdim=True)
        sums = sddmm(graph._relation(), "add", left, right, cast=False)
        if not common.is_plain(self.leaky_relu, nn.LeakyReLU):  # it may have weights of that type
            sums = in_type(sums, dtype)
        weights = ops.edge_softmax(graph, self.leaky_relu(sums))
        attention: Tensor = self.attn_drop(operand(in_type(weights, dtype)))
        return attention if edge_weight is None else attention * per_row(edge_weight, attention)
