"""Dynamic graph attention (Brody, Alon and Yahav, 2022)."""

import torch
from torch import Tensor, nn

from tanglewood._sparse.fusion import settings
from tanglewood._sparse.fusion.formulas import FORMULAS
from tanglewood._sparse.ops.checks import after
from tanglewood._sparse.ops.expression import Expression, text_of
from tanglewood._sparse.ops.fused import FusedSddmm
from tanglewood._sparse.ops.operands import checked, in_type
from tanglewood.graph import ops
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.utils import expand_as_pair

__all__ = ["GATv2Conv"]


def _score(src: Expression, dst: Expression, slope: Expression, attn: Expression) -> Expression:
    return FORMULAS["leaky_relu"](src + dst, slope) * attn


_SCORE = text_of(_score, "uvcc")


class GATv2Conv(common.NeedsInEdges):
    """Dynamic graph attention, or GATv2 (Brody, Alon and Yahav, 2022). For each head:

        h_v = activation(Σ_{u→v} a_uv W_src h_u + residual(h_v))
        a_uv = softmax_u(attn · LeakyReLU(W_src h_u + W_dst h_v))

    Args:
        in_feats: The width of the input, or a pair of the sources' and the destinations' widths.
        out_feats: The width of each head's output.
        num_heads: The number of attention heads.
        feat_drop: The dropout rate of the input.
        attn_drop: The dropout rate of the attention weights.
        negative_slope: The slope of LeakyReLU below 0.
        residual: Whether to add each node's own input, through a linear map if the widths differ.
        activation: A function applied to the output, or None.
        allow_zero_in_degree: Whether to accept a graph in which some node has no in-edge. By
            default that raises `DGLError`, since such a node gets no message: see `add_self_loop`.
        bias: Whether each linear map has a bias.
        share_weights: Whether W_src and W_dst are one map. They are not if `in_feats` is a pair.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> g = dgl.add_self_loop(dgl.rand_graph(5, 8))
        >>> dgl.nn.GATv2Conv(4, 2, num_heads=3)(g, torch.randn(5, 4)).shape
        torch.Size([5, 3, 2])
    """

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
        share_weights: bool = False,
    ) -> None:
        super().__init__(allow_zero_in_degree)
        self._num_heads = num_heads
        self._in_src_feats, self._in_dst_feats = expand_as_pair(in_feats)
        self._out_feats = out_feats
        self.share_weights = share_weights
        self.bias = bias
        self.activation = activation
        width = num_heads * out_feats
        self.fc_src = nn.Linear(self._in_src_feats, width, bias=bias)
        shared = share_weights and not isinstance(in_feats, tuple)
        self.fc_dst = self.fc_src if shared else nn.Linear(self._in_dst_feats, width, bias=bias)
        self.attn = nn.Parameter(torch.empty(1, num_heads, out_feats))
        self.feat_drop = nn.Dropout(feat_drop)
        self.attn_drop = nn.Dropout(attn_drop)
        self.leaky_relu = nn.LeakyReLU(negative_slope)
        self.res_fc = common.residual_map(residual, self._in_dst_feats, width, bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weights anew, Glorot normal, and zero the biases."""
        for layer in dict.fromkeys((self.fc_src, self.fc_dst)):
            common.reset_linear(layer, nn.init.xavier_normal_, common.RELU_GAIN)
        nn.init.xavier_normal_(self.attn, gain=common.RELU_GAIN)
        common.reset_linear(self.res_fc, nn.init.xavier_normal_, common.RELU_GAIN)

    def forward(
        self, graph: DGLGraph, feat: common.Features, get_attention: bool = False
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Attend over each node's in-edges.

        Args:
            graph: A graph with one relation, or a block of one.
            feat: Features of shape (sources, in_feats), or a pair of the sources' and the
                destinations'.
            get_attention: Whether to return the weights a_uv too, after their dropout.

        Returns:
            Features of shape (destinations, num_heads, out_feats). With `get_attention`, a pair of
            those and weights of shape (edges, num_heads, 1).
        """
        check = self._check_in_degrees(graph)
        heads = (self._num_heads, self._out_feats)
        h_src, h_dst = common.after_dropout(self, self.fc_src, graph, feat)
        src = self.fc_src(h_src).unflatten(-1, heads)
        shared = self.fc_dst is self.fc_src and h_dst is h_src
        dst = src if shared else self.fc_dst(h_dst).unflatten(-1, heads)

        dtype = torch.promote_types(src.dtype, self.attn.dtype)
        scores = self._scores(graph, src, dst, torch.promote_types(dtype, torch.float32))
        attention = self.attn_drop(in_type(ops.edge_softmax(graph, scores), dtype))
        h = common.aggregate(graph, "sum", src, attention)

        if self.res_fc is not None:
            h = h + checked(self.res_fc(h_dst)).unflatten(-1, heads)
        h = common.activate(self.activation, after(check, h))
        return (h, attention) if get_attention else h

    def _scores(self, graph: DGLGraph, src: Tensor, dst: Tensor, dtype: torch.dtype) -> Tensor:
        fits = src.shape[1:] == dst.shape[1:] == self.attn.shape[1:] and self.attn.shape[0] == 1
        if not (settings.enabled and fits and common.is_plain(self.leaky_relu, nn.LeakyReLU)):
            terms: Tensor = self.leaky_relu(ops.gsddmm(graph, "add", src, dst)) * self.attn
            return terms.sum(-1, keepdim=True, dtype=dtype)
        slope = src.new_full((1, 1, 1), self.leaky_relu.negative_slope, dtype=dtype)
        operands = src, dst, slope, self.attn
        return FusedSddmm.call(graph._relation(), _SCORE, src.shape[1:], dtype, 1, *operands)
