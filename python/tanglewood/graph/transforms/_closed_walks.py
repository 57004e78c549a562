"""The chances that random walks are back at their starts."""

from __future__ import annotations

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.ops.operands import upcast, wide_matmul
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import Relation, edges_at, ends_of
from tanglewood.graph._graph.arguments import edge_weights, square_relation, whole_number
from tanglewood.graph._graph.ids import positions_among, where_true
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.transforms._diffusion import mean_norm
from tanglewood.graph.transforms._products import dense_matrix, widest_float

_DENSE_NODES = 128  # up to here, or with an edge for so many pairs, dense products are faster
_DENSE_PAIRS = 16
_STARTS = 256  # the nodes whose walks are followed together
_MAX_VALUES = 1 << 22  # of a block of distributions, unless that leaves it too narrow for SpMM
_MIN_WIDTH = 32


def random_walk_pe(g: DGLGraph, k: int, eweight_name: str | None = None) -> Tensor:
    """Encode each node by the chances that a walk from it is back there after 1 to `k` steps.

    Args:
        g: A homogeneous graph. A walk follows out-edges, and ends at a node that has none.
        k: The number of steps.
        eweight_name: An edge feature of shape (edges,), in proportion to which edges are taken. By
            default they are equally likely. It gets no gradient.

    Returns:
        float32 of shape (nodes, k), on the graph's device.

    Example:
        >>> import tanglewood.graph as dgl
        >>> dgl.random_walk_pe(dgl.graph(([0, 1, 1], [1, 1, 0])), 2)
        tensor([[0.0000, 0.5000],
                [0.5000, 0.7500]])
    """
    relation, k = square_relation(g, "random_walk_pe"), whole_number(k, "k", 1)
    if eweight_name is None:
        weights = torch.ones(relation.num_edges, dtype=torch.float32, device=g.device)
    else:
        weights = upcast(edge_weights(g, eweight_name).detach())
    count = relation.num_src
    if count <= _DENSE_NODES or count * count <= _DENSE_PAIRS * relation.num_edges:
        # In float64 a GPU does not round the operands to TF32.
        step = dense_matrix(relation, weights).to(widest_float(g.device))
        totals = step.sum(1, keepdim=True)
        return _by_powers(step / totals.masked_fill(totals == 0, 1), k).float()
    chances = mean_norm(relation.reversed(), weights).float()
    blocks = torch.arange(count, dtype=torch.int32, device=g.device).split(_STARTS)
    return torch.cat([_from_starts(relation, chances, starts, k) for starts in blocks])


def _by_powers(step: Tensor, k: int) -> Tensor:
    """Two diagonals for each product, since that of X Y is the row sums of X * Yᵀ."""
    power, diagonals = step, [step.diagonal()]
    while len(diagonals) < k:
        diagonals.append((power * power.T).sum(1))
        if len(diagonals) < k:
            before, power = power, wide_matmul(power, step)
            diagonals.append((before * power.T).sum(1))
    return torch.stack(diagonals, 1)


def _from_starts(relation: Relation, chances: Tensor, starts: Tensor, k: int) -> Tensor:
    nearby, chances = _surroundings(relation, chances, starts, k)
    count, parts = nearby.num_src, []
    width = max(_MAX_VALUES // count, _MIN_WIDTH)
    for first in range(0, len(starts), width):
        own = slice(first, min(first + width, len(starts)))
        places = chances.new_zeros(count, own.stop - first)
        places[own].diagonal().fill_(1)
        diagonals = []
        for _ in range(k):
            places = spmm(nearby, "mul", "sum", places, chances, cast=False)
            diagonals.append(places[own].diagonal().clone())
        parts.append(torch.stack(diagonals, 1))
    return torch.cat(parts)


def _surroundings(
    relation: Relation, chances: Tensor, starts: Tensor, k: int
) -> tuple[Relation, Tensor]:
    """All that closed walks of `k` steps from `starts` can pass, which become the first nodes.

    Each of its nodes is within k / 2 steps from a start or to one. In a batch or a mesh that is a
    small part of the graph, so the time does not grow with the square of its size.
    """
    count, found = relation.num_src, []
    for steps in (relation, relation.reversed()):
        nodes = frontier = starts
        for _ in range(k // 2):
            reached = edges_at(steps, "src", frontier)[0].ids("dst", starts.dtype)
            known, nodes = len(nodes), _core.graph.renumber(torch.cat([nodes, reached]), count)[0]
            if not len(frontier := nodes[known:]):
                break
        found.append(nodes)
    nodes = _core.graph.renumber(torch.cat(found), count)[0]
    arriving, edges = edges_at(relation, "dst", nodes)
    src, dst = ends_of(arriving, nodes)
    src = positions_among(src, nodes, count)
    kept = where_true(src >= 0, nodes)
    return Relation(src[kept], dst[kept], len(nodes), len(nodes)), chances[edges[kept]]
