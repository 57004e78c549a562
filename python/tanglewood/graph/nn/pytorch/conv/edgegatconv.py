"""Graph attention with edge features, as in SCENE (Monninger et al., 2023)."""

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.checks import after
from tanglewood._sparse.ops.operands import in_type, upcast, wide_matmul
from tanglewood._sparse.ops.sddmm import sddmm
from tanglewood.graph import ops
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.nn.pytorch.conv._edge_formula import TIMES_CONSTANT, EdgeFormula
from tanglewood.graph.utils import expand_as_pair

__all__ = ["EdgeGATConv"]

_WEIGHTED = EdgeFormula("ee", lambda weight, edge: weight * edge)


class EdgeGATConv(common.NeedsInEdges):
    """Graph attention with edge features, as in SCENE (Monninger et al., 2023). For each head:

        h_v = activation(Σ_{u→v} a_uv (W h_u + W_edge e_uv) + residual(h_v) + b)
        a_uv = softmax_u(LeakyReLU(attn_l · W h_u + attn_r · W h_v + attn_edge · W_edge e_uv))

    Args:
        in_feats: The width of the node features, or a pair of the sources' and the destinations'
            widths, which then have a W each.
        edge_feats: The width of the edge features.
        out_feats: The width of each head's output.
        num_heads: The number of attention heads.
        feat_drop: The dropout rate of the node features.
        attn_drop: The dropout rate of the attention weights.
        negative_slope: The slope of LeakyReLU below 0.
        residual: Whether to add a linear map of each node's own input.
        activation: A function applied to the output, or None.
        allow_zero_in_degree: Whether to accept a graph in which some node has no in-edge. By
            default that raises `DGLError`, since such a node gets no message: see `add_self_loop`.
        bias: Whether to learn the bias b.
    """

    bias: nn.Parameter | None

    def __init__(
        self,
        in_feats: common.Width,
        edge_feats: int,
        out_feats: int,
        num_heads: int,
        feat_drop: float = 0.0,
        attn_drop: float = 0.0,
        negative_slope: float = 0.2,
        residual: bool = True,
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
        self.register_parameter("bias", nn.Parameter(torch.empty(width)) if bias else None)
        self.res_fc = nn.Linear(self._in_dst_feats, width, bias=False) if residual else None
        self.fc_edge = nn.Linear(edge_feats, width, bias=False)
        self.attn_edge = nn.Parameter(torch.empty(1, num_heads, out_feats))
        self.activation = activation
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weights anew, Glorot normal, and zero the bias."""
        names = "fc", "fc_src", "fc_dst", "attn_l", "attn_r", "fc_edge", "attn_edge", "res_fc"
        for part in (getattr(self, name, None) for name in names):
            if isinstance(part, Tensor):
                nn.init.xavier_normal_(part, gain=common.RELU_GAIN)
            else:
                common.reset_linear(part, nn.init.xavier_normal_, common.RELU_GAIN)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(
        self, graph: DGLGraph, feat: common.Features, edge_feat: Tensor, get_attention: bool = False
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Attend over each node's in-edges.

        Args:
            graph: A graph with one relation, or a block of one.
            feat: Features of shape (sources, ..., in_feats), or a pair of the sources' and the
                destinations'.
            edge_feat: Features of shape (edges, ..., edge_feats).
            get_attention: Whether to return the weights a_uv too, after their dropout.

        Returns:
            Features of shape (destinations, ..., num_heads, out_feats). With `get_attention`, a
            pair of those and weights of shape (edges, ..., num_heads, 1).
        """
        check = self._check_in_degrees(graph)
        relation, heads = graph._relation(), (self._num_heads, self._out_feats)
        feat, edge = common.dense(self, feat), common.dense(self, edge_feat)
        is_pair = isinstance(feat, tuple)
        feat = (
            (self.feat_drop(feat[0]), self.feat_drop(feat[1])) if is_pair else self.feat_drop(feat)
        )
        src, dst = common.project_to_heads(self, graph, feat)

        if self._projects_sums(edge):
            matrices = self.fc_edge.weight.unflatten(0, heads)
            vectors = (upcast(matrices) * self.attn_edge[0].unsqueeze(-1)).sum(1)
            attention = self._attention(graph, src, dst, wide_matmul(edge, vectors.t())[..., None])
            sums = _WEIGHTED.at_nodes(relation, attention, edge.unsqueeze(1))
            of_edges = wide_matmul(sums.transpose(0, 1), matrices.mT).transpose(0, 1)
        else:
            edge = self.fc_edge(edge).unflatten(-1, heads)
            vectors = self.attn_edge.view(*[1] * (edge.dim() - 2), *heads)
            scores = TIMES_CONSTANT.scores(relation, edge, vectors)
            attention = self._attention(graph, src, dst, scores)
            of_edges = _WEIGHTED.at_nodes(relation, attention, edge)

        of_nodes = common.aggregate(graph, "sum", src, attention)
        h = in_type(of_nodes + of_edges, of_nodes.dtype)
        if self.res_fc is not None:
            h = h + self.res_fc(expand_as_pair(feat, graph)[1]).unflatten(-1, (-1, heads[1]))
        if self.bias is not None:
            h = h + self.bias.view(heads)
        h = common.activate(self.activation, after(check, h))
        return (h, attention) if get_attention else h

    def _projects_sums(self, edge: Tensor) -> bool:
        """Whether W_edge is applied on the nodes. Each head sums the edges' own rows for that."""
        is_narrow = edge.dim() == 2 and edge.shape[1] <= 2 * self._out_feats
        return is_narrow and common.is_plain(self.fc_edge, nn.Linear) and self.fc_edge.bias is None

    def _attention(self, graph: DGLGraph, src: Tensor, dst: Tensor, of_edges: Tensor) -> Tensor:
        left = (upcast(src) * self.attn_l).sum(-1, keepdim=True)
        right = (upcast(dst) * self.attn_r).sum(-1, keepdim=True)
        sums = sddmm(graph._relation(), "add", left, right, cast=False) + of_edges
        dtype = self.attn_l.dtype
        if not common.is_plain(self.leaky_relu, nn.LeakyReLU):  # it may have weights of that type
            sums = in_type(sums, dtype)
        weights: Tensor = self.attn_drop(
            in_type(ops.edge_softmax(graph, self.leaky_relu(sums)), dtype)
        )
        return weights
