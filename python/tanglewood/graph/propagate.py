"""Message passing in the order of a search."""

from typing import Any

from tanglewood.graph import traversal
from tanglewood.graph._graph.ids import Ids
from tanglewood.graph._graph.message_pass import MessageFunction, NodeFunction, ReduceFunction
from tanglewood.graph.heterograph import DGLGraph

__all__ = ["prop_edges", "prop_edges_dfs", "prop_nodes", "prop_nodes_bfs", "prop_nodes_topo"]


def prop_nodes(graph: DGLGraph, *args: Any, **kwargs: Any) -> None:
    """`DGLGraph.prop_nodes`"""
    graph.prop_nodes(*args, **kwargs)


def prop_edges(graph: DGLGraph, *args: Any, **kwargs: Any) -> None:
    """`DGLGraph.prop_edges`"""
    graph.prop_edges(*args, **kwargs)


def prop_nodes_topo(
    graph: DGLGraph,
    message_func: MessageFunction,
    reduce_func: ReduceFunction,
    reverse: bool = False,
    apply_node_func: NodeFunction | None = None,
) -> None:
    """`prop_nodes` in topological order."""
    steps = traversal.topological_nodes_generator(graph, reverse)
    graph.prop_nodes(steps, message_func, reduce_func, apply_node_func)


def prop_nodes_bfs(
    graph: DGLGraph,
    source: Ids,
    message_func: MessageFunction,
    reduce_func: ReduceFunction,
    reverse: bool = False,
    apply_node_func: NodeFunction | None = None,
) -> None:
    """`prop_nodes` in breadth-first order."""
    steps = traversal.bfs_nodes_generator(graph, source, reverse)
    graph.prop_nodes(steps, message_func, reduce_func, apply_node_func)


def prop_edges_dfs(
    graph: DGLGraph,
    source: Ids,
    message_func: MessageFunction,
    reduce_func: ReduceFunction,
    reverse: bool = False,
    has_reverse_edge: bool = False,
    has_nontree_edge: bool = False,
    apply_node_func: NodeFunction | None = None,
) -> None:
    """`prop_edges` in depth-first order."""
    steps = traversal.dfs_labeled_edges_generator(
        graph, source, reverse, has_reverse_edge, has_nontree_edge, return_labels=False
    )
    graph.prop_edges(steps, message_func, reduce_func, apply_node_func)
