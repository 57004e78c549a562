"""Random walks."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.transfer import moved, uploaded
from tanglewood.graph import random
from tanglewood.graph._errors import GraphValueError
from tanglewood.graph._graph.ids import Ids, where_true
from tanglewood.graph._graph.schema import EdgeType
from tanglewood.graph._graph.uva import beside
from tanglewood.graph.base import DGLError
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.sampling._weighted import edge_weights

_READ_AS_THEY_ARE = torch.float32, torch.float64, torch.bool, torch.uint8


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
    g = beside(g, nodes, "src")
    if metapath is None:
        if length is None:
            raise GraphValueError("a random walk needs a length or a metapath")
        metapath = [None] * _checked_length(length)
    numbers = {etype: g.get_etype_id(etype) for etype in set(metapath)}
    path = [numbers[etype] for etype in metapath]
    ends = [g._graph.schema.ends[etype] for etype in path]
    if any(before[1] != after[0] for before, after in pairwise(ends)):
        raise DGLError(f"the relations {list(metapath)} do not form a path")
    types = [ends[0][0] if ends else 0, *(dst for _, dst in ends)]
    restarts = None if restart_prob is None else _restarts(restart_prob, len(path), g.device)
    traces, edges = _walk(g, g._node_ids(nodes, types[0]), path, prob, return_eids, restarts)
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
    g = beside(g, nodes, "src")
    path = [0] * _checked_length(walk_length)
    traces, edges = _walk(g, g._node_ids(nodes, 0), path, prob, return_eids, None, p, q)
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


def _checked_length(length: Any) -> int:
    if int(length) < 0:
        raise GraphValueError(f"a walk cannot have {length} steps")
    return int(length)


def _restarts(given: Any, steps: int, device: torch.device) -> Tensor:
    chances = given if isinstance(given, Tensor) else torch.from_numpy(np.array(given, np.float32))
    if not chances.dim():
        chances = chances.expand(steps)
    if len(chances) < steps:
        raise DGLError(f"restart_prob has {len(chances)} numbers for {steps} steps")
    return moved(chances.detach().float().contiguous(), device)


def _walk(
    g: DGLGraph,
    starts: Tensor,
    path: Sequence[int],
    prob: str | None,
    with_edges: bool,
    restarts: Tensor | None,
    p: float = 1,
    q: float = 1,
) -> tuple[Tensor, Any]:
    weights = [
        own if own is None or own.dtype in _READ_AS_THEY_ARE else own.float()
        for own in edge_weights(g, prob, path)
    ]
    traces = starts.new_empty((len(starts), len(path) + 1))
    traces[:, 0] = starts
    edges = starts.new_empty((len(starts), len(path))) if with_edges else None
    relations = list(g._graph.relations)
    _core.graph.walk(relations, weights, path, traces, edges, restarts, p, q, random._draw())
    return traces, edges
