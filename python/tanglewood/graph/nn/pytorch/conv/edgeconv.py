"""Edge convolution (Wang et al., 2019)."""

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.checks import after
from tanglewood._sparse.ops.degrees import degrees
from tanglewood._sparse.ops.operands import (
    autocast_type,
    doubled_type,
    in_type,
    per_row,
    wide_matmul,
)
from tanglewood._sparse.ops.sddmm import sddmm
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.tracing import is_tracing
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
        # Far from the origin, theta(h_v) - theta(h_u) cancels. So either it is worked out with
        # twice the digits, or the difference comes first, on each edge.
        if not self.batch_norm and (wide := self._node_type(src, dst)):
            largest = self._largest_by_node(g, src, dst, wide)
        else:
            messages = self.theta(sddmm(g._relation(), "sub", dst, src, "v", "u", cast=False))
            if self.batch_norm:
                messages = self.bn(ops.gsddmm(g, "add", messages, self.phi(dst), "e", "v"))
            largest = ops.gspmm(g, "copy_rhs", "max", None, messages)
        if self.batch_norm:
            return after(check, largest)
        out = largest + self.phi(dst)
        if self._allow_zero_in_degree:
            out = out.masked_fill(per_row(degrees(g._relation(), "dst", torch.int32), out) == 0, 0)
        return after(check, out)

    def _node_type(self, src: Tensor, dst: Tensor) -> torch.dtype | None:
        """The type in which theta's weight can be applied to the nodes, if there is one."""
        if is_tracing(src) or not common.is_plain(self.theta, nn.Linear):
            return None
        weight = self.theta.weight
        alike = src.dtype == dst.dtype and autocast_type(src) == autocast_type(weight)
        return doubled_type(src) if alike and type(weight) is nn.Parameter else None

    def _largest_by_node(self, g: DGLGraph, src: Tensor, dst: Tensor, wide: torch.dtype) -> Tensor:
        """max_u theta(h_v - h_u) = theta(h_v) - min_u W h_u, which stores nothing for an edge."""
        weight, bias = self.theta.weight.to(wide).t(), self.theta.bias
        sent = wide_matmul(src.to(wide), weight)
        own = sent if dst is src else wide_matmul(dst.to(wide), weight)
        largest = own - spmm(g._relation(), "copy_lhs", "min", sent, None, cast=False)
        return in_type(largest if bias is None else largest + bias, autocast_type(src))
