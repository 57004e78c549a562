"""SchNet's continuous-filter convolution (Schütt et al., 2017)."""

import math

from torch import Tensor, nn

from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.utils import expand_as_pair

__all__ = ["CFConv", "ShiftedSoftplus"]


class ShiftedSoftplus(nn.Module):
    """The activation of SchNet.

        y = log(1 + exp(beta x)) / beta - log(shift)

    Args:
        beta: The sharpness.
        shift: The logarithm of this is subtracted.
        threshold: Where beta x is above this, the first term is taken to be x.
    """

    def __init__(self, beta: float = 1, shift: float = 2, threshold: float = 20) -> None:
        super().__init__()
        self.shift = shift
        self.softplus = nn.Softplus(beta=beta, threshold=threshold)

    def forward(self, inputs: Tensor) -> Tensor:
        """Return the activation of each value, in the same shape.

        Args:
            inputs: A tensor of any shape.
        """
        shifted: Tensor = self.softplus(inputs) - math.log(self.shift)
        return shifted


class CFConv(nn.Module):
    """SchNet's continuous-filter convolution (Schütt et al., 2017).

        h_v = project_out(Σ_{u→v} project_node(h_u) ∘ project_edge(e_uv))

    `project_node` is affine. `project_edge` has two affine layers and `project_out` one, each
    followed by `ShiftedSoftplus`.

    Args:
        node_in_feats: The width of the node features.
        edge_in_feats: The width of the edge features.
        hidden_feats: The width of the messages.
        out_feats: The width of the output.
    """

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
        """Sum the neighbours, each times its edge's filter.

        Args:
            g: A graph with one relation, or a block of one.
            node_feats: Features of shape (sources, node_in_feats), or a pair whose first item is
                those.
            edge_feats: Features of shape (edges, edge_in_feats), such as expanded distances.

        Returns:
            Features of shape (destinations, out_feats).
        """
        src = self.project_node(
            common.input_of(self.project_node, self, expand_as_pair(node_feats)[0])
        )
        filters = self.project_edge(common.input_of(self.project_edge, self, edge_feats))
        h: Tensor = self.project_out(common.aggregate(g, "sum", src, filters))
        return h
