"""Residual gated graph convolution (Bresson and Laurent, 2017; Dwivedi et al., 2020)."""

from typing import Any

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.operands import in_type
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.nn.pytorch.conv._edge_formula import SUM_OF_THREE, EdgeFormula, activated

__all__ = ["GatedGCNConv"]


def _gated_and_gate(src: Any, edge: Any) -> tuple[Any, Any]:
    gate = activated("sigmoid", edge)
    return gate * src, gate


_GATED_AND_GATE = EdgeFormula("ue", _gated_and_gate)


class GatedGCNConv(nn.Module):
    """Residual gated graph convolution (Bresson and Laurent, 2017; Dwivedi et al., 2020).

        s_uv = D h_u + E h_v + C e_uv
        s_v = A h_v + Σ_{u→v} sigmoid(s_uv) ∘ B h_u / (Σ_{u→v} sigmoid(s_uv) + 1e-6)
        e_uv = e_uv + activation(BatchNorm(s_uv)),  h_v = h_v + activation(BatchNorm(s_v))

    A to E are learned affine maps.

    Args:
        input_feats: The width of the node features.
        edge_feats: The width of the edge features.
        output_feats: The width of both outputs.
        dropout: The dropout rate of both outputs.
        batch_norm: Whether to normalise, over all nodes and over all edges.
        residual: Whether to add the inputs to the outputs, if all three widths are equal.
        activation: A function applied after the normalisation, or None.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> layer = dgl.nn.GatedGCNConv(4, 3, 2)
        >>> h, e = layer(dgl.rand_graph(5, 8), torch.randn(5, 4), torch.randn(8, 3))
        >>> h.shape, e.shape
        (torch.Size([5, 2]), torch.Size([8, 2]))
    """

    def __init__(
        self,
        input_feats: int,
        edge_feats: int,
        output_feats: int,
        dropout: float = 0,
        batch_norm: bool = True,
        residual: bool = True,
        activation: common.Activation = nn.functional.relu,
    ) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.batch_norm = batch_norm
        self.residual = residual and input_feats == edge_feats == output_feats
        self.A, self.B, self.D, self.E = (nn.Linear(input_feats, output_feats) for _ in range(4))
        self.C = nn.Linear(edge_feats, output_feats)
        self.bn_node = nn.BatchNorm1d(output_feats)
        self.bn_edge = nn.BatchNorm1d(output_feats)
        self.activation = activation

    def forward(self, graph: DGLGraph, feat: Tensor, edge_feat: Tensor) -> tuple[Tensor, Tensor]:
        """Update the nodes and the edges.

        Args:
            graph: A homogeneous graph.
            feat: Features of shape (nodes, input_feats).
            edge_feat: Features of shape (edges, edge_feats).

        Returns:
            Features of shapes (nodes, output_feats) and (edges, output_feats).
        """
        relation, h, e = graph._relation(), common.dense(self, feat), common.dense(self, edge_feat)
        own = self.A(h)
        edges = SUM_OF_THREE.on_edges(relation, own.dtype, self.D(h), self.E(h), self.C(e))
        gated, gates = _GATED_AND_GATE.at_nodes(relation, self.B(h), edges).unbind(1)
        nodes = in_type(own + gated / (gates + 1e-6), own.dtype)
        if self.batch_norm:
            nodes, edges = self.bn_node(nodes), self.bn_edge(edges)
        elif (
            torch.is_grad_enabled()
        ):  # the gates' gradient reads it, and the caller may write to it
            edges = edges.clone()
        return self._finished(nodes, h), self._finished(edges, e)

    def _finished(self, x: Tensor, given: Tensor) -> Tensor:
        x = common.activate(self.activation or None, x)
        out: Tensor = self.dropout(given + x if self.residual else x)
        return out
