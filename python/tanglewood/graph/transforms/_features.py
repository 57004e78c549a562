"""Features made from a graph, and graphs with their features in another type."""

import torch
from torch import Tensor

from tanglewood._sparse.ops.degrees import degree_power
from tanglewood._sparse.ops.sddmm import sddmm_copy
from tanglewood.graph._graph.schema import EdgeType
from tanglewood.graph.heterograph import DGLGraph


def norm_by_dst(g: DGLGraph, etype: EdgeType = None) -> Tensor:
    """Return 1 over the in-degree of each edge's destination, as float32 of shape (edges,).

    Args:
        g: The graph.
        etype: The edge type, as a name or a (source type, name, destination type) triple. It may be
            left out if there is only one.
    """
    relation = g._relation(etype)
    return sddmm_copy(relation, "v", degree_power(relation, "dst", -1, torch.float32))


def to_half(g: DGLGraph) -> DGLGraph:
    """Return a copy of a graph with its floating-point features in float16.

    Args:
        g: The graph.
    """
    return _cast(g, torch.float16)


def to_bfloat16(g: DGLGraph) -> DGLGraph:
    """Return a copy of a graph with its floating-point features in bfloat16.

    Args:
        g: The graph.
    """
    return _cast(g, torch.bfloat16)


def to_float(g: DGLGraph) -> DGLGraph:
    """Return a copy of a graph with its floating-point features in float32.

    Args:
        g: The graph.
    """
    return _cast(g, torch.float32)


def to_double(g: DGLGraph) -> DGLGraph:
    """Return a copy of a graph with its floating-point features in float64.

    Args:
        g: The graph.
    """
    return _cast(g, torch.float64)


def _cast(g: DGLGraph, dtype: torch.dtype) -> DGLGraph:
    g = g.clone()
    for frame in g._node_frames + g._edge_frames:
        frame.update({name: x.to(dtype) for name, x in frame.items() if x.is_floating_point()})
    return g
