"""Edge convolution (Wang et al., 2019)."""

from torch import Tensor, nn

from tanglewood.graph import ops
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.utils import expand_as_pair

__all__ = ["EdgeConv"]


class EdgeConv(common.NeedsInEdges):
    """h_v = max_{u→v} BatchNorm(theta(h_v - h_u) + phi(h_v))"""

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
        self._check_in_degrees(g)
        src, dst = expand_as_pair(feat, g)
        # theta is affine, so it is applied once a node in place of once an edge.
        taken = nn.functional.linear(src, self.theta.weight)
        messages = ops.gsddmm(g, "sub", self.theta(dst) + self.phi(dst), taken, "v", "u")
        if self.batch_norm:
            messages = self.bn(messages)
        return ops.gspmm(g, "copy_rhs", "max", None, messages)
