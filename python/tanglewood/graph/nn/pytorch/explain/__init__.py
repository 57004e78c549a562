"""Explainers, which find the edges, features or nodes that a model's prediction rests on."""

from tanglewood.graph.nn.pytorch.explain.gnnexplainer import GNNExplainer, HeteroGNNExplainer
from tanglewood.graph.nn.pytorch.explain.pgexplainer import HeteroPGExplainer, PGExplainer
from tanglewood.graph.nn.pytorch.explain.subgraphx import HeteroSubgraphX, SubgraphX

__all__ = [
    "GNNExplainer",
    "HeteroGNNExplainer",
    "HeteroPGExplainer",
    "HeteroSubgraphX",
    "PGExplainer",
    "SubgraphX",
]
