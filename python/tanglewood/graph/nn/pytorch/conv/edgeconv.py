"""Edge convolution (Wang et al., 2019)."""

from torch import Tensor, nn

from tanglewood._sparse.ops.checks import after
from tanglewood._sparse.ops.sddmm import sddmm
from tanglewood.graph import ops
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.utils import expand_as_pair

__all__ = ["EdgeConv"]


class EdgeConv(common.NeedsInEdges):
    """Edge convolution, as in DGCNN (Wang et al., 2019).

        h_v = max_{u→v} BatchNorm(theta(h_v - h_u) + phi(h_v))

    theta and phi are learned affine maps.

    Args:
        in_feat: The width of the input.
        out_feat: The width of the output.
        batch_norm: Whether to normalise the messages, over all edges.
        allow_zero_in_degree: Whether to accept a graph in which some node has no in-edge. By
            default that raises `DGLError`, since such a node gets no message: see `add_self_loop`.
    """

    def __init__(
        self,
        in_feat: int,
        out_feat: int,
        batch_norm: bool = False,
        allow_zero_in_degree: bool = False,
    ) -> None:
        super().__init__(allow_zero_in_degree)
        self.batch_norm = batch_norm
        self.theta = nn.Linear(in_feat, out_feat)
        self.phi = nn.Linear(in_feat, out_feat)
        if batch_norm:
            self.bn = nn.BatchNorm1d(out_feat)

    def forward(self, g: DGLGraph, feat: common.Features) -> Tensor:
        """Take the largest message at each node.

        Args:
            g: A graph with one relation, or a block of one.
            feat: Features of shape (sources, in_feat), or a pair of the sources' and the
                destinations'.

        Returns:
            Features of shape (destinations, out_feat).
        """
        check = self._check_in_degrees(g)
        src, dst = expand_as_pair(common.dense(self, feat), g)
        # The difference comes first: far from the origin, theta(h_v) - theta(h_u) would cancel.
        messages = self.theta(sddmm(g._relation(), "sub", dst, src, "v", "u", cast=False))
        if not (self.batch_norm or self._allow_zero_in_degree):
            return after(check, ops.gspmm(g, "copy_rhs", "max", None, messages) + self.phi(dst))
        messages = ops.gsddmm(g, "add", messages, self.phi(dst), "e", "v")
        if self.batch_norm:
            messages = self.bn(messages)
        return after(check, ops.gspmm(g, "copy_rhs", "max", None, messages))
