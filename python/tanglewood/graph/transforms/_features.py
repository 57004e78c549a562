"""Features made from a graph, and graphs with their features in another type."""

import torch
from torch import Tensor

from tanglewood._sparse.ops.degrees import degree_power
from tanglewood._sparse.ops.sddmm import gather
from tanglewood.graph._graph.schema import EdgeType
from tanglewood.graph.heterograph import DGLGraph


def norm_by_dst(g: DGLGraph, etype: EdgeType = None) -> Tensor:
    """For each edge, one over the in-degree of its destination."""
    relation = g._relation(etype)
    return gather(relation, "v", degree_power(relation, "dst", -1, torch.float32))


def to_half(g: DGLGraph) -> DGLGraph:
    """The graph with its floating-point features in float16."""
    return _cast(g, torch.float16)


def to_bfloat16(g: DGLGraph) -> DGLGraph:
    """The graph with its floating-point features in bfloat16."""
    return _cast(g, torch.bfloat16)


def to_float(g: DGLGraph) -> DGLGraph:
    """The graph with its floating-point features in float32."""
    return _cast(g, torch.float32)


def to_double(g: DGLGraph) -> DGLGraph:
    """The graph with its floating-point features in float64."""
    return _cast(g, torch.float64)


def _cast(g: DGLGraph, dtype: torch.dtype) -> DGLGraph:
    g = g.clone()
    for frame in g._node_frames + g._edge_frames:
        frame.update({name: x.to(dtype) for name, x in frame.items() if x.is_floating_point()})
    return g
