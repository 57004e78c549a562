"""Message passing in the order of a search."""

from typing import Any

from tanglewood.graph import traversal
from tanglewood.graph._graph.ids import Ids
from tanglewood.graph._graph.message_pass import MessageFunction, NodeFunction, ReduceFunction
from tanglewood.graph.heterograph import DGLGraph

__all__ = ["prop_edges", "prop_edges_dfs", "prop_nodes", "prop_nodes_bfs", "prop_nodes_topo"]


def prop_nodes(graph: DGLGraph, *args: Any, **kwargs: Any) -> None:
    """Pass messages to each set of nodes in turn, as `DGLGraph.prop_nodes` does.

    Args:
        graph: The graph.
        *args: `nodes_generator`, `message_func`, `reduce_func` and optionally `apply_node_func` and
            `etype`, as that method takes them.
        **kwargs: The same, by name.
    """
    graph.prop_nodes(*args, **kwargs)


def prop_edges(graph: DGLGraph, *args: Any, **kwargs: Any) -> None:
    """Pass messages along each set of edges in turn, as `DGLGraph.prop_edges` does.

    Args:
        graph: The graph.
        *args: `edges_generator`, `message_func`, `reduce_func` and optionally `apply_node_func` and
            `etype`, as that method takes them.
        **kwargs: The same, by name.
    """
    graph.prop_edges(*args, **kwargs)


def prop_nodes_topo(
    graph: DGLGraph,
    message_func: MessageFunction,
    reduce_func: ReduceFunction,
    reverse: bool = False,
    apply_node_func: NodeFunction | None = None,
) -> None:
    """Run `DGLGraph.pull` for each level of an acyclic graph, in topological order.

    Args:
        graph: A homogeneous graph, whose node features are updated.
        message_func: A built-in such as `function.copy_u`, or a function from an `EdgeBatch` to a
            dict of tensors of shape (edges, ...).
        reduce_func: A built-in such as `function.sum`, or a function from a `NodeBatch`, whose
            `mailbox` holds the messages, to a dict of tensors of shape (nodes, ...).
        reverse: Whether the search follows the edges backwards. Messages still go forwards.
        apply_node_func: A function from a `NodeBatch`, which has the reduced features too, to a
            dict of tensors of shape (nodes, ...). These are stored in place of the reduced ones.
    """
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
    """Run `DGLGraph.pull` for the nodes at each distance from the sources in turn.

    Args:
        graph: A homogeneous graph, whose node features are updated.
        source: The id of the node to start from, or several.
        message_func: A built-in such as `function.copy_u`, or a function from an `EdgeBatch` to a
            dict of tensors of shape (edges, ...).
        reduce_func: A built-in such as `function.sum`, or a function from a `NodeBatch`, whose
            `mailbox` holds the messages, to a dict of tensors of shape (nodes, ...).
        reverse: Whether the search follows the edges backwards. Messages still go forwards.
        apply_node_func: A function from a `NodeBatch`, which has the reduced features too, to a
            dict of tensors of shape (nodes, ...). These are stored in place of the reduced ones.
    """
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
    """Run `DGLGraph.send_and_recv` for each step of a depth-first search.

    Args:
        graph: A homogeneous graph, whose node features are updated.
        source: The id of the node to start from, or several.
        message_func: A built-in such as `function.copy_u`, or a function from an `EdgeBatch` to a
            dict of tensors of shape (edges, ...).
        reduce_func: A built-in such as `function.sum`, or a function from a `NodeBatch`, whose
            `mailbox` holds the messages, to a dict of tensors of shape (nodes, ...).
        reverse: Whether the search follows the edges backwards. Messages still go forwards.
        has_reverse_edge: Whether each edge of the search tree sends again on the way back.
        has_nontree_edge: Whether the edges that lead to a node already seen send too.
        apply_node_func: A function from a `NodeBatch`, which has the reduced features too, to a
            dict of tensors of shape (nodes, ...). These are stored in place of the reduced ones.
    """
    steps = traversal.dfs_labeled_edges_generator(
        graph, source, reverse, has_reverse_edge, has_nontree_edge, return_labels=False
    )
    graph.prop_edges(steps, message_func, reduce_func, apply_node_func)
