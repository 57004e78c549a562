"""Parts of graph transformers, one to a file. They take padded batches, and no graph."""

from tanglewood.graph.nn.pytorch.gt.biased_mha import BiasedMHA
from tanglewood.graph.nn.pytorch.gt.degree_encoder import DegreeEncoder
from tanglewood.graph.nn.pytorch.gt.egt import EGTLayer
from tanglewood.graph.nn.pytorch.gt.graphormer import GraphormerLayer
from tanglewood.graph.nn.pytorch.gt.lap_pos_encoder import LapPosEncoder
from tanglewood.graph.nn.pytorch.gt.path_encoder import PathEncoder
from tanglewood.graph.nn.pytorch.gt.spatial_encoder import SpatialEncoder, SpatialEncoder3d

__all__ = [
    "BiasedMHA",
    "DegreeEncoder",
    "EGTLayer",
    "GraphormerLayer",
    "LapPosEncoder",
    "PathEncoder",
    "SpatialEncoder",
    "SpatialEncoder3d",
]
