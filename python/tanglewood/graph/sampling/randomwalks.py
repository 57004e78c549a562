"""Random walks. All take each step together, so a step is one draw of neighbours."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.relation import ends_of
from tanglewood._sparse.transfer import read, uploaded
from tanglewood.graph import random
from tanglewood.graph._graph.ids import Ids, arange_like, masked, where_true
from tanglewood.graph._graph.schema import EdgeType
from tanglewood.graph.base import DGLError
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.sampling.neighbor import _weights


def random_walk(
    g: DGLGraph,
    nodes: Ids,
    *,
    metapath: Sequence[EdgeType] | None = None,
    length: int | None = None,
    prob: str | None = None,
    restart_prob: float | Tensor | None = None,
    return_eids: bool = False,
) -> tuple[Tensor, ...]:
    """Walk along random out-edges. The walks follow `seed`.

    Args:
        g: The graph.
        nodes: The id of the node at which each walk starts.
        metapath: The edge type of each step, which a graph of several relations needs.
        length: The number of steps, if there is no `metapath`.
        prob: An edge feature of shape (edges,) that weights each step. By default steps are
            uniform.
        restart_prob: The probability that a walk ends before a step, or a tensor with one for each
            step.
        return_eids: Whether to return the ids of the edges taken too.

    Returns:
        (traces, types), or with `return_eids` (traces, edge ids, types). Traces have shape
        (walks, steps + 1) and edge ids (walks, steps), both with -1 once a walk has ended. Types,
        of shape (steps + 1,), holds the position in `g.ntypes` of each column's nodes.

    Example:
        >>> import tanglewood.graph as dgl
        >>> dgl.sampling.random_walk(dgl.graph(([0, 1], [1, 2])), [0, 1], length=2)[0].tolist()
        [[0, 1, 2], [1, 2, -1]]
    """
    if metapath is None:
        if length is None:
            raise DGLError("a random walk needs a length or a metapath")
        metapath = [None] * length
    path = [g.get_etype_id(etype) for etype in metapath]
    ends = [g._graph.schema.ends[etype] for etype in path]
    if any(before[1] != after[0] for before, after in pairwise(ends)):
        raise DGLError(f"the relations {list(metapath)} do not form a path")
    types = [ends[0][0] if ends else 0, *(dst for _, dst in ends)]
    traces, edges = _start(g._node_ids(nodes, types[0]), len(path))
    alive = arange_like(len(traces), traces)
    chances: Any
    chances = read(restart_prob) if isinstance(restart_prob, Tensor) else [restart_prob] * len(path)
    for step, etype in enumerate(path):
        if restart_prob is not None:
            alive = masked(alive, random._fractions(len(alive), alive) >= chances[step])
        moved, reached, taken = _step(g, etype, traces[alive, step], prob)
        alive = alive[moved]
        traces[alive, step + 1], edges[alive, step] = reached, taken
    kinds = uploaded(types, traces)
    return (traces, edges, kinds) if return_eids else (traces, kinds)


def node2vec_random_walk(
    g: DGLGraph,
    nodes: Ids,
    p: float,
    q: float,
    walk_length: int,
    prob: str | None = None,
    return_eids: bool = False,
) -> Any:
    """Walk with the bias of node2vec (Grover and Leskovec, 2016). The walks follow `seed`.

    Args:
        g: A homogeneous graph.
        nodes: The id of the node at which each walk starts.
        p: A step back to the previous node has the weight 1 / p.
        q: A step to a node that has no edge to the previous one has the weight 1 / q.
        walk_length: The number of steps.
        prob: An edge feature of shape (edges,) that weights each step. By default steps are
            uniform.
        return_eids: Whether to return the ids of the edges taken too.

    Returns:
        Traces of shape (walks, walk_length + 1), with -1 once a walk has ended. With `return_eids`,
        a pair of those and edge ids of shape (walks, walk_length).
    """
    if not g.is_homogeneous or p <= 0 or q <= 0:
        raise DGLError(
            f"node2vec needs one type of node and edge and positive p and q, not {p}, {q}"
        )
    traces, edges = _start(g._node_ids(nodes, 0), walk_length)
    most = max(1, 1 / p, 1 / q)
    for step in range(walk_length):
        waiting = where_true(traces[:, step] >= 0, traces)
        while len(waiting):  # each proposes a step, until one is accepted
            moved, reached, taken = _step(g, 0, traces[waiting, step], prob)
            waiting = waiting[moved]
            traces[waiting, step + 1], edges[waiting, step] = reached, taken
            if step == 0:
                break
            last = traces[waiting, step - 1]
            onward = torch.where(g.has_edges_between(reached, last), 1.0, 1 / q)
            weight = torch.where(reached == last, 1 / p, onward)
            waiting = masked(waiting, random._fractions(len(waiting), traces) * most >= weight)
    return (traces, edges) if return_eids else traces


def pack_traces(traces: Tensor, types: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Join walks end to end, without their padding of -1.

    Args:
        traces: Node ids of shape (walks, steps + 1), as `random_walk` gives them.
        types: The node type of each column, with shape (steps + 1,).

    Returns:
        (nodes, their types, lengths, offsets). The first two have shape (visits,), and the last two
        (walks,).
    """
    real = traces >= 0
    lengths = real.sum(1).to(traces.dtype)
    offsets = lengths.cumsum(0).to(traces.dtype) - lengths
    kept = where_true(real.flatten(), traces)
    return traces.flatten()[kept], types.expand_as(traces).flatten()[kept], lengths, offsets


def _start(nodes: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    traces = nodes.new_full((len(nodes), steps + 1), -1)
    traces[:, 0] = nodes
    return traces, nodes.new_full((len(nodes), steps), -1)


def _step(
    g: DGLGraph, etype: int, nodes: Tensor, prob: str | None
) -> tuple[Tensor, Tensor, Tensor]:
    """The positions of the nodes that can move, the nodes that they reach, and the edges."""
    weights = _weights(g, etype, prob)
    if weights is not None and weights.dim() != 1:
        raise DGLError(f"{prob!r} must hold a number an edge, not shape {tuple(weights.shape)}")
    options = True, random._draw(), weights
    found, edges = _core.graph.sample_edges(g._graph.relations[etype], "src", nodes, 1, *options)
    return *ends_of(found, nodes), edges
