"""Graph attention by dot products."""

from torch import Tensor

from tanglewood._sparse.ops.checks import after
from tanglewood._sparse.ops.operands import in_type, upcast
from tanglewood._sparse.ops.sddmm import sddmm
from tanglewood.graph import ops
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.utils import expand_as_pair

__all__ = ["DotGatConv"]


class DotGatConv(common.NeedsInEdges):
    """Graph attention whose scores are scaled dot products. For each head:

        h_v = Σ_{u→v} a_uv W h_u
        a_uv = softmax_u(W h_u · W h_v / √out_feats)

    Args:
        in_feats: The width of the input, or a pair of the sources' and the destinations' widths,
            which then have a W each.
        out_feats: The width of each head's output.
        num_heads: The number of attention heads.
        allow_zero_in_degree: Whether to accept a graph in which some node has no in-edge. By
            default that raises `DGLError`, since such a node gets no message: see `add_self_loop`.
    """

    def __init__(
        self,
        in_feats: common.Width,
        out_feats: int,
        num_heads: int,
        allow_zero_in_degree: bool = False,
    ) -> None:
        super().__init__(allow_zero_in_degree)
        self._num_heads = num_heads
        self._in_src_feats, self._in_dst_feats = expand_as_pair(in_feats)
        self._out_feats = out_feats
        common.register_projections(self, in_feats, num_heads * out_feats)

    def forward(
        self, graph: DGLGraph, feat: common.Features, get_attention: bool = False
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Attend over each node's in-edges.

        Args:
            graph: A graph with one relation, or a block of one.
            feat: Features of shape (sources, in_feats), or a pair of the sources' and the
                destinations'.
            get_attention: Whether to return the weights a_uv too.

        Returns:
            Features of shape (destinations, num_heads, out_feats). With `get_attention`, a pair of
            those and weights of shape (edges, num_heads, 1).
        """
        check = self._check_in_degrees(graph)
        src, dst = common.project_to_heads(self, graph, common.dense(self, feat))
        dots = sddmm(graph._relation(), "dot", upcast(src), upcast(dst), cast=False)
        attention = in_type(ops.edge_softmax(graph, dots * self._out_feats**-0.5), src.dtype)
        h = after(check, common.aggregate(graph, "sum", src, attention))
        return (h, attention) if get_attention else h
