"""Random walks. All take each step together, so a step is one draw of neighbours."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.relation import Relation, edges_at, ends_of
from tanglewood._sparse.transfer import read, uploaded
from tanglewood.graph import random
from tanglewood.graph._errors import GraphValueError
from tanglewood.graph._graph.ids import Ids, arange_like, masked, where_true
from tanglewood.graph._graph.schema import EdgeType
from tanglewood.graph.base import DGLError
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.sampling._weighted import draw_edges, edge_weights, relative

_ROUND_COST = 4096  # what the calls of one round of proposals cost, in edges visited
_EDGES_AT_ONCE = 1 << 22
_MAX_BIAS = 1e18  # beyond this a ratio changes no draw, and its square still fits in float32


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
            raise GraphValueError("a random walk needs a length or a metapath")
        metapath = [None] * int(length)
    path = [g.get_etype_id(etype) for etype in metapath]
    ends = [g._graph.schema.ends[etype] for etype in path]
    if any(before[1] != after[0] for before, after in pairwise(ends)):
        raise DGLError(f"the relations {list(metapath)} do not form a path")
    types = [ends[0][0] if ends else 0, *(dst for _, dst in ends)]
    traces, edges = _start(g._node_ids(nodes, types[0]), len(path))
    alive = arange_like(len(traces), traces)
    given: Any = read(restart_prob) if isinstance(restart_prob, Tensor) else restart_prob
    chances = list(given) if np.ndim(given) else [given] * len(path)
    if len(chances) < len(path):
        raise DGLError(f"restart_prob has {len(chances)} numbers for {len(path)} steps")
    weights = edge_weights(g, prob, path)
    for step, etype in enumerate(path):
        if restart_prob is not None:
            alive = masked(alive, random._fractions(len(alive), alive) >= float(chances[step]))
        moved, reached, taken = _step(
            g._graph.relations[etype], traces[alive, step], weights[etype]
        )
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
    traces, edges = _start(g._node_ids(nodes, 0), int(walk_length))
    relation, (weights,) = g._relation(), edge_weights(g, prob, [0])
    back, away = (min(max(1 / float(x), 1 / _MAX_BIAS), _MAX_BIAS) for x in (p, q))

    def bias(last: Tensor, reached: Tensor) -> Tensor:
        onward = torch.where(g.has_edges_between(reached, last), 1.0, away)
        return torch.where(reached == last, back, onward).float()

    def draw_exactly(walks: Tensor, step: int) -> None:
        near, ids = edges_at(relation, "src", traces[walks, step])
        rows, reached = ends_of(near, ids)
        chances = bias(traces[walks, step - 1][rows], reached)
        if weights is not None:
            chances = chances * relative(near, "src", weights[ids])
        moved, reached, picks = _step(near, arange_like(len(walks), ids), chances)
        traces[walks[moved], step + 1], edges[walks[moved], step] = reached, ids[picks]

    for step in range(edges.shape[1]):
        waiting, spent = where_true(traces[:, step] >= 0, traces), 0
        while len(waiting):  # each proposes a step, until one is accepted
            moved, reached, taken = _step(relation, traces[waiting, step], weights)
            waiting = waiting[moved]
            traces[waiting, step + 1], edges[waiting, step] = reached, taken
            if step == 0:
                break
            bars = random._fractions(len(waiting), traces) * max(1, back, away)
            waiting = masked(waiting, bars >= bias(traces[waiting, step - 1], reached))
            if not len(waiting):
                break
            # Once proposals have cost as much as weighing every edge would, do that instead.
            cost = read(_core.graph.degrees_at(relation, "src", traces[waiting, step]).sum(0))
            spent += _ROUND_COST + (len(moved) if weights is None else cost)
            if cost <= spent:
                for walks in waiting.split(max(1, len(waiting) * _EDGES_AT_ONCE // cost)):
                    draw_exactly(walks, step)
                break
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
    relation: Relation, nodes: Tensor, weights: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    """The positions of the nodes that can move, the nodes that they reach, and the edges."""
    found, edges = draw_edges(relation, "src", nodes, 1, True, weights)
    return *ends_of(found, nodes), edges
