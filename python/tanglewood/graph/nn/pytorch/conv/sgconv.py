"""Simplified graph convolution (Wu et al., 2019)."""

from torch import Tensor, nn

from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.nn.pytorch.conv.graphconv import _hops

__all__ = ["SGConv"]


class SGConv(common.NeedsInEdges):
    """H = norm((D^-1/2 A D^-1/2)^k X) W + b

    With `cached`, what multiplies W is computed on the first call and reused.
    """

    def __init__(
        self,
        in_feats: int,
        out_feats: int,
        k: int = 1,
        cached: bool = False,
        bias: bool = True,
        norm: common.Activation = None,
        allow_zero_in_degree: bool = False,
    ) -> None:
        super().__init__(allow_zero_in_degree)
        self.fc = nn.Linear(in_feats, out_feats, bias=bias)
        self._cached = cached
        self._cached_h: Tensor | None = None
        self._k = k
        self.norm = norm
        self.reset_parameters()

    def reset_parameters(self) -> None:
        common.reset_linear(self.fc, nn.init.xavier_uniform_, 1.0)

    def forward(self, graph: DGLGraph, feat: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        self._check_in_degrees(graph)
        h = self._cached_h
        if h is None:
            *_, h = _hops(graph, feat, self._k, edge_weight)
            h = common.activate(self.norm, h)
            if self._cached:
                self._cached_h = h
        out: Tensor = self.fc(h)
        return out
