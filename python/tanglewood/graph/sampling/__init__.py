"""Random parts of a graph, drawn where the graph is. One seed gives one sample everywhere."""

from tanglewood.graph._compat._missing import not_provided
from tanglewood.graph.sampling._variants import sample_etype_neighbors, sample_neighbors_fused
from tanglewood.graph.sampling.labor import sample_labors
from tanglewood.graph.sampling.negative import global_uniform_negative_sampling
from tanglewood.graph.sampling.neighbor import (
    sample_neighbors,
    sample_neighbors_biased,
    select_topk,
)
from tanglewood.graph.sampling.pinsage import PinSAGESampler, RandomWalkNeighborSampler
from tanglewood.graph.sampling.randomwalks import node2vec_random_walk, pack_traces, random_walk

__all__ = [
    "PinSAGESampler",
    "RandomWalkNeighborSampler",
    "global_uniform_negative_sampling",
    "node2vec_random_walk",
    "pack_traces",
    "random_walk",
    "sample_etype_neighbors",
    "sample_labors",
    "sample_neighbors",
    "sample_neighbors_biased",
    "sample_neighbors_fused",
    "select_topk",
]
__getattr__ = not_provided(__name__)
