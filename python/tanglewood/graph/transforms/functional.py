"""The transforms that are functions. None changes the graph that it is given."""

from tanglewood.graph._compat._missing import not_provided
from tanglewood.graph.transforms._compact import compact_graphs, to_block
from tanglewood.graph.transforms._edges import (
    add_reverse_edges,
    line_graph,
    metapath_reachable_graph,
    reverse,
    to_bidirected,
    to_simple,
)
from tanglewood.graph.transforms._editing import (
    add_edges,
    add_nodes,
    add_self_loop,
    remove_edges,
    remove_nodes,
    remove_self_loop,
)
from tanglewood.graph.transforms._features import (
    norm_by_dst,
    to_bfloat16,
    to_double,
    to_float,
    to_half,
)
from tanglewood.graph.transforms._points import knn_graph, radius_graph, segmented_knn_graph

__all__ = [
    "add_edges",
    "add_nodes",
    "add_reverse_edges",
    "add_self_loop",
    "compact_graphs",
    "knn_graph",
    "line_graph",
    "metapath_reachable_graph",
    "norm_by_dst",
    "radius_graph",
    "remove_edges",
    "remove_nodes",
    "remove_self_loop",
    "reverse",
    "segmented_knn_graph",
    "to_bfloat16",
    "to_bidirected",
    "to_block",
    "to_double",
    "to_float",
    "to_half",
    "to_simple",
]
__getattr__ = not_provided(__name__)
