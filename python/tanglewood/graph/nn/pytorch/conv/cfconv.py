"""SchNet's continuous-filter convolution (Schütt et al., 2017)."""

import math

from torch import Tensor, nn

from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.utils import expand_as_pair

__all__ = ["CFConv", "ShiftedSoftplus"]


class ShiftedSoftplus(nn.Module):
    """log(1 + exp(beta x)) / beta - log(shift)"""

    def __init__(self, beta: float = 1, shift: float = 2, threshold: float = 20) -> None:
        super().__init__()
        self.shift = shift
        self.softplus = nn.Softplus(beta=beta, threshold=threshold)

    def forward(self, inputs: Tensor) -> Tensor:
        shifted: Tensor = self.softplus(inputs) - math.log(self.shift)
        return shifted


class CFConv(nn.Module):
    """h_v = project_out(Σ_{u→v} project_node(h_u) ∘ project_edge(e_uv))"""

    def __init__(
        self, node_in_feats: int, edge_in_feats: int, hidden_feats: int, out_feats: int
    ) -> None:
        super().__init__()
        self.project_edge = nn.Sequential(
            nn.Linear(edge_in_feats, hidden_feats),
            ShiftedSoftplus(),
            nn.Linear(hidden_feats, hidden_feats),
            ShiftedSoftplus(),
        )
        self.project_node = nn.Linear(node_in_feats, hidden_feats)
        self.project_out = nn.Sequential(nn.Linear(hidden_feats, out_feats), ShiftedSoftplus())

    def forward(self, g: DGLGraph, node_feats: common.Features, edge_feats: Tensor) -> Tensor:
        src = self.project_node(expand_as_pair(node_feats)[0])
        h: Tensor = self.project_out(common.aggregate(g, "sum", src, self.project_edge(edge_feats)))
        return h
