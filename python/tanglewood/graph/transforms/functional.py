"""The transforms that are functions. None changes the graph that it is given."""

from tanglewood.graph._compat._missing import not_provided
from tanglewood.graph.partition import (
    metis_partition,
    metis_partition_assignment,
    partition_graph_with_halo,
)
from tanglewood.graph.transforms._closed_walks import random_walk_pe
from tanglewood.graph.transforms._compact import compact_graphs, to_block
from tanglewood.graph.transforms._edges import (
    add_reverse_edges,
    line_graph,
    metapath_reachable_graph,
    reverse,
    to_bidirected,
    to_simple,
    to_simple_graph,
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
from tanglewood.graph.transforms._ordering import reorder_graph, sort_csc_by_tag, sort_csr_by_tag
from tanglewood.graph.transforms._paths import double_radius_node_labeling, shortest_dist
from tanglewood.graph.transforms._points import knn, knn_graph, radius_graph, segmented_knn_graph
from tanglewood.graph.transforms._products import (
    adj_product_graph,
    adj_sum_graph,
    khop_adj,
    khop_graph,
)
from tanglewood.graph.transforms._spectra import lap_pe, laplacian_lambda_max, svd_pe

laplacian_pe = lap_pe

__all__ = [
    "add_edges",
    "add_nodes",
    "add_reverse_edges",
    "add_self_loop",
    "adj_product_graph",
    "adj_sum_graph",
    "compact_graphs",
    "double_radius_node_labeling",
    "khop_adj",
    "khop_graph",
    "knn",
    "knn_graph",
    "lap_pe",
    "laplacian_lambda_max",
    "laplacian_pe",
    "line_graph",
    "metapath_reachable_graph",
    "metis_partition",
    "metis_partition_assignment",
    "norm_by_dst",
    "partition_graph_with_halo",
    "radius_graph",
    "random_walk_pe",
    "remove_edges",
    "remove_nodes",
    "remove_self_loop",
    "reorder_graph",
    "reverse",
    "segmented_knn_graph",
    "shortest_dist",
    "sort_csc_by_tag",
    "sort_csr_by_tag",
    "svd_pe",
    "to_bfloat16",
    "to_bidirected",
    "to_block",
    "to_double",
    "to_float",
    "to_half",
    "to_simple",
    "to_simple_graph",
]
__getattr__ = not_provided(__name__)
