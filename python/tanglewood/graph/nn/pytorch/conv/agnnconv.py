"""Attention-based propagation (Thekumparampil et al., 2018)."""

from torch import Tensor, nn

from tanglewood._sparse.ops.checks import after
from tanglewood._sparse.ops.operands import in_type, upcast
from tanglewood.graph import ops
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.utils import expand_as_pair

__all__ = ["AGNNConv"]


class AGNNConv(common.NeedsInEdges):
    """Attention-based propagation (Thekumparampil et al., 2018).

        h_v = Σ_{u→v} softmax_u(beta cos(h_u, h_v)) h_u

    Args:
        init_beta: The first value of beta.
        learn_beta: Whether beta is learned.
        allow_zero_in_degree: Whether to accept a graph in which some node has no in-edge. By
            default that raises `DGLError`, since such a node gets no message: see `add_self_loop`.
    """

    beta: Tensor

    def __init__(
        self, init_beta: float = 1.0, learn_beta: bool = True, allow_zero_in_degree: bool = False
    ) -> None:
        super().__init__(allow_zero_in_degree)
        common.register_scalar(self, "beta", init_beta, learn_beta)

    def forward(self, graph: DGLGraph, feat: common.Features) -> Tensor:
        """Average each node's neighbours by their likeness to it.

        Args:
            graph: A graph with one relation, or a block of one.
            feat: Features of shape (sources, width), or a pair of the sources' and the
                destinations'.

        Returns:
            Features of shape (destinations, width).
        """
        check = self._check_in_degrees(graph)
        src, dst = expand_as_pair(common.dense(self, feat), graph)
        cosines = ops.gsddmm(graph, "dot", _unit(src), _unit(dst))
        weights = ops.edge_softmax(graph, self.beta * cosines)
        return after(check, common.aggregate(graph, "sum", src, weights))


def _unit(x: Tensor) -> Tensor:
    """float16 holds neither a long row's length nor the epsilon that guards a row of zeros."""
    return in_type(nn.functional.normalize(upcast(x), dim=-1), x.dtype)
