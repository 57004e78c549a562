"""Batches for training: sampled neighbourhoods of one large graph, or many small graphs."""

from tanglewood.graph._compat._missing import not_provided
from tanglewood.graph.dataloading import negative_sampler
from tanglewood.graph.dataloading._edge_prediction import (
    EdgePredictionSampler,
    as_edge_prediction_sampler,
    find_exclude_eids,
)
from tanglewood.graph.dataloading._graph_loader import GraphCollator, GraphDataLoader
from tanglewood.graph.dataloading.base import (
    BlockSampler,
    Sampler,
    set_dst_lazy_features,
    set_edge_lazy_features,
    set_node_lazy_features,
    set_src_lazy_features,
)
from tanglewood.graph.dataloading.cluster_gcn import ClusterGCNSampler
from tanglewood.graph.dataloading.dataloader import DataLoader
from tanglewood.graph.dataloading.graphsaint import SAINTSampler
from tanglewood.graph.dataloading.labor_sampler import LaborSampler
from tanglewood.graph.dataloading.neighbor_sampler import (
    MultiLayerFullNeighborSampler,
    MultiLayerNeighborSampler,
    NeighborSampler,
)
from tanglewood.graph.dataloading.shadow import ShaDowKHopSampler
from tanglewood.graph.dataloading.spot_target import SpotTarget
from tanglewood.graph.frame import LazyFeature

__all__ = [
    "BlockSampler",
    "ClusterGCNSampler",
    "DataLoader",
    "EdgePredictionSampler",
    "GraphCollator",
    "GraphDataLoader",
    "LaborSampler",
    "LazyFeature",
    "MultiLayerFullNeighborSampler",
    "MultiLayerNeighborSampler",
    "NeighborSampler",
    "SAINTSampler",
    "Sampler",
    "ShaDowKHopSampler",
    "SpotTarget",
    "as_edge_prediction_sampler",
    "find_exclude_eids",
    "negative_sampler",
    "set_dst_lazy_features",
    "set_edge_lazy_features",
    "set_node_lazy_features",
    "set_src_lazy_features",
]
__getattr__ = not_provided(__name__)
