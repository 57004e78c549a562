"""Graph attention that updates the edges too (Kamiński et al., 2022)."""

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.checks import after, check_in_degrees
from tanglewood._sparse.ops.operands import in_type, per_row
from tanglewood.graph import ops
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.nn.pytorch.conv._edge_formula import SUM_OF_THREE, TIMES_CONSTANT
from tanglewood.graph.utils import expand_as_pair

__all__ = ["EGATConv"]

_NO_IN_EDGES = (
    "the graph has 0-in-degree nodes, for which EGATConv has no output. Call add_self_loop on it."
)


class EGATConv(nn.Module):
    """Graph attention that updates the edges too (Kamiński et al., 2022). For each head:

        f_uv = LeakyReLU(W_src h_u + W_edge f_uv + W_dst h_v + b)
        h_v = Σ_{u→v} e_uv softmax_u(attn · f_uv) W h_u

    Args:
        in_node_feats: The width of the node features, or a pair of the sources' and the
            destinations' widths.
        in_edge_feats: The width of the edge features.
        out_node_feats: The width of each head's output for a node.
        out_edge_feats: The width of each head's output for an edge.
        num_heads: The number of attention heads.
        bias: Whether to learn the bias b.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> g = dgl.add_self_loop(dgl.rand_graph(5, 8))
        >>> h, f = dgl.nn.EGATConv(4, 6, 2, 7, 3)(g, torch.randn(5, 4), torch.randn(13, 6))
        >>> h.shape, f.shape
        (torch.Size([5, 3, 2]), torch.Size([13, 3, 7]))
    """

    bias: nn.Parameter | None

    def __init__(
        self,
        in_node_feats: common.Width,
        in_edge_feats: int,
        out_node_feats: int,
        out_edge_feats: int,
        num_heads: int,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self._num_heads = num_heads
        self._out_node_feats = out_node_feats
        self._out_edge_feats = out_edge_feats
        of_src, of_dst = expand_as_pair(in_node_feats)
        width = num_heads * out_edge_feats
        self.fc_node_src = nn.Linear(of_src, num_heads * out_node_feats, bias=False)
        self.fc_ni = nn.Linear(of_src, width, bias=False)
        self.fc_nj = nn.Linear(of_dst, width, bias=False)
        self.fc_fij = nn.Linear(in_edge_feats, width, bias=False)
        self.attn = nn.Parameter(torch.empty(1, num_heads, out_edge_feats))
        self.register_parameter("bias", nn.Parameter(torch.empty(width)) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weights anew, Glorot normal, and zero the bias."""
        for layer in self.fc_node_src, self.fc_ni, self.fc_fij, self.fc_nj:
            common.reset_linear(layer, nn.init.xavier_normal_, common.RELU_GAIN)
        nn.init.xavier_normal_(self.attn, gain=common.RELU_GAIN)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(
        self,
        graph: DGLGraph,
        nfeats: common.Features,
        efeats: Tensor,
        edge_weight: Tensor | None = None,
        get_attention: bool = False,
    ) -> tuple[Tensor, Tensor] | tuple[Tensor, Tensor, Tensor]:
        """Update the edges, and attend over each node's in-edges.

        Args:
            graph: A graph with one relation, or a block of one. Every destination needs an in-edge.
            nfeats: Features of shape (sources, in_node_feats), or a pair of the sources' and the
                destinations'.
            efeats: Features of shape (edges, in_edge_feats).
            edge_weight: The weights e_uv, with shape (edges,). By default they are 1.
            get_attention: Whether to return the attention weights too, times e_uv.

        Returns:
            Features of shapes (destinations, num_heads, out_node_feats) and
            (edges, num_heads, out_edge_feats). With `get_attention`, weights of shape
            (edges, num_heads, 1) follow.
        """
        relation, heads = graph._relation(), (self._num_heads, -1)
        check = check_in_degrees(relation, _NO_IN_EDGES)
        h_src, h_dst = expand_as_pair(common.dense(self, nfeats), graph)
        own = self.fc_nj(h_dst) if self.bias is None else self.fc_nj(h_dst) + self.bias
        terms = self.fc_ni(h_src), own, self.fc_fij(common.dense(self, efeats))
        sums = SUM_OF_THREE.on_edges(relation, own.dtype, *[x.unflatten(-1, heads) for x in terms])
        # In place, so that the backward pass keeps nothing but the result.
        edges = nn.functional.leaky_relu(sums, inplace=True)

        scores = TIMES_CONSTANT.scores(relation, edges, self.attn)
        attention = in_type(ops.edge_softmax(graph, scores), self.attn.dtype)
        if edge_weight is not None:
            attention = attention * per_row(edge_weight, attention)
        sent = self.fc_node_src(h_src).unflatten(-1, heads)
        h = after(check, common.aggregate(graph, "sum", sent, attention))
        return (h, edges, attention) if get_attention else (h, edges)
