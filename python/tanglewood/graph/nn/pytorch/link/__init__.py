"""Scores of pairs of nodes, for link prediction, one to a file."""

from tanglewood.graph.nn.pytorch.link.edgepred import EdgePredictor
from tanglewood.graph.nn.pytorch.link.transe import TransE
from tanglewood.graph.nn.pytorch.link.transr import TransR

__all__ = ["EdgePredictor", "TransE", "TransR"]
