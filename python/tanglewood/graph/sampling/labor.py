"""Layer-neighbour sampling, or LABOR (Balin and Çatalyürek, 2023)."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from typing import Any

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import Relation, edges_at
from tanglewood._sparse.transfer import moved, read
from tanglewood.graph import random
from tanglewood.graph._graph.ids import Device, host_array, positions_among, where_true
from tanglewood.graph._graph.uva import beside
from tanglewood.graph.base import DGLError
from tanglewood.graph.heterograph import DGLGraph, graph_method
from tanglewood.graph.sampling._weighted import edge_weights, relative
from tanglewood.graph.sampling.neighbor import (
    _end,
    _for_each_relation,
    _frontier,
    _known_edges,
    _seeds,
)

_TOLERANCE = 1e-4
_MAX_REFINEMENTS = 100  # of the scales, which converge within a few as a rule
_LEVELS = 1 << 24


@graph_method
def sample_labors(
    g: DGLGraph,
    nodes: Any,
    fanout: Any,
    edge_dir: str = "in",
    prob: str | None = None,
    importance_sampling: int = 0,
    random_seed: Any = None,
    seed2_contribution: float = 0,
    copy_ndata: bool = True,
    copy_edata: bool = True,
    exclude_edges: Any = None,
    output_device: Device | None = None,
) -> tuple[DGLGraph, list[Tensor]]:
    """Draw edges as `sample_neighbors` does on average, but so that nodes share their neighbours.

    Each neighbour draws one number for all its edges, and an edge is taken if that is below the
    edge's probability (Balin and Çatalyürek, 2023). The draw follows `seed`.

    Args:
        g: The graph.
        nodes: Node ids, or a dict of those by type.
        fanout: How many edges each node gets on average, where -1 takes all; or a dict of such
            numbers with an entry for each edge type.
        edge_dir: "in" for the edges into each node, or "out" for those out of it.
        prob: An edge feature of shape (edges,) that weights the mean which the sample estimates.
            An edge of weight 0 is never drawn.
        importance_sampling: How often to shift probability towards neighbours that many share, or
            -1 to do so until that gains nothing.
        random_seed: An integer, or a tensor of one or two. Calls with the same one draw the same
            number for each neighbour.
        seed2_contribution: The share of the neighbours that draw from the second of two seeds.
        copy_ndata: Whether the result has the node features.
        copy_edata: Whether the result has the edge features.
        exclude_edges: The ids of edges never to draw, or a dict of those by type.
        output_device: Where to move the result. By default it stays where the graph is.

    Returns:
        A graph of all the nodes and of the edges drawn, whose old ids are in `EID`; and for each
        relation the weights, of shape (edges,), with which a mean over the sample estimates that
        over all edges. They are empty without `prob` or `importance_sampling`.
    """
    g = beside(g, nodes, _end(edge_dir))
    seeds = _seeds(g, nodes)
    options = edge_dir, prob, importance_sampling, random_seed, seed2_contribution, exclude_edges
    _, edges, importances = _draw_labors(g, seeds, fanout, *options)
    frontier = _frontier(g, edges, copy_ndata, copy_edata).to(output_device)
    return frontier, [moved(own, frontier.device) for own in importances]


def _draw_labors(
    g: DGLGraph,
    seeds: Sequence[Tensor],
    fanout: Any,
    edge_dir: str,
    prob: str | None,
    rounds: int,
    random_seed: Any,
    second_share: float,
    excluded: Any,
) -> tuple[list[Relation], list[Tensor], list[Tensor]]:
    """For each relation: its edges to the seeds' positions, their ids and their importances."""
    end, structure, keys = _end(edge_dir), g._graph, _keys(random_seed)
    barred = None if excluded is None else _known_edges(g, excluded)
    counts = _for_each_relation(g, fanout, "fanout")
    all_weights = edge_weights(g, prob, range(len(counts)))
    drawn, edges, importances = [], [], []
    for i, (relation, limit, weights) in enumerate(zip(structure.relations, counts, all_weights)):
        if limit < -1:
            raise DGLError(f"fanout must be -1 or more, not {limit}")
        own = seeds[structure.schema.ends[i][end == "dst"]]
        near, ids = edges_at(relation, end, own if limit else own[:0])
        near = near if end == "dst" else near.reversed()
        eligible = None
        if weights is not None:
            weights = relative(near, "dst", weights.index_select(0, ids))
            eligible = weights > 0
        if barred is not None and len(barred[i]):
            allowed = positions_among(ids, barred[i], relation.num_edges) < 0
            eligible = allowed if eligible is None else eligible & allowed
        if eligible is not None:
            kept = where_true(eligible, ids)
            near, ids = _core.graph.select_edges(near, kept), ids[kept]
            weights = None if weights is None else weights[kept]
        picks, importance = _pick(near, limit, weights, int(rounds), keys, second_share)
        drawn.append(_core.graph.select_edges(near, picks))
        edges.append(ids[picks])
        importances.append(importance)
    return drawn, edges, importances


def _keys(random_seed: Any) -> list[int]:
    if random_seed is None:
        return [random._draw()]
    given = read(random_seed) if isinstance(random_seed, Tensor) else random_seed
    keys = [int(key) % 2**63 for key in host_array(given).ravel()]
    if len(keys) not in (1, 2):
        raise DGLError(f"random_seed holds one or two integers, not {len(keys)}")
    return keys


def _pick(
    near: Relation, limit: int, weights: Tensor | None, rounds: int, keys: list[int], share: float
) -> tuple[Tensor, Tensor]:
    """The positions of the edges drawn, and their importances. The seeds are the destinations."""
    draws = _core.graph.random_by_node(near, "src", _LEVELS, keys[0])
    if share and len(keys) == 2:
        switches = _core.graph.random_by_node(near, "src", _LEVELS, keys[0] ^ keys[1] ^ 1)
        second = _core.graph.random_by_node(near, "src", _LEVELS, keys[1])
        draws = torch.where(switches < float(share) * _LEVELS, second, draws)
    rows, degrees = near.ids("dst", torch.int32), near.degrees("dst", torch.int32).float()
    wanted = degrees if limit == -1 else degrees.clamp(max=limit)
    if weights is None and not rounds:
        return where_true(draws < (wanted * _LEVELS / degrees)[rows], rows), degrees[:0]
    given = torch.ones_like(draws, dtype=torch.float32) if weights is None else weights
    chances = torch.ones_like(given) if limit == -1 else _chances(near, given, wanted, rounds)
    picks = where_true(draws < chances * _LEVELS, rows)
    importances, drawn = (given / chances)[picks], _core.graph.select_edges(near, picks)
    return picks, importances / _at_seeds(drawn, "mean", importances)[rows[picks]]


def _chances(near: Relation, weights: Tensor, wanted: Tensor, rounds: int) -> Tensor:
    """min(1, c π) for each edge: π is a neighbour's, and c gives a seed the variance it wants."""
    rows, degrees = near.ids("dst", torch.int32), near.degrees("dst", torch.int32).float()
    weights = weights.clamp(min=1e-18)  # whose square float32 still holds
    squares, totals = weights * weights, _at_seeds(near, "sum", weights)
    # What Σ weight² / chance is where the variance is that of `wanted` uniform draws.
    target = totals * totals * (1 / wanted - 1 / degrees) + _at_seeds(near, "sum", squares)

    takes_all = wanted == degrees

    def scaled(chances: Tensor) -> Tensor:
        """Solves for c as if no more edges reached 1, until none does. So c rises from below."""
        ratios = _at_seeds(near, "sum", squares / chances) / target
        for _ in range(_MAX_REFINEMENTS):
            chances = chances * ratios[rows]
            is_sure = chances >= 1
            sure = _at_seeds(near, "sum", squares.masked_fill(~is_sure, 0))
            rest = _at_seeds(near, "sum", (squares / chances).masked_fill(is_sure, 0))
            is_settled = takes_all | (rest == 0) | (sure >= target)
            ratios = (rest / (target - sure)).masked_fill(is_settled, 1)
            if not read((ratios > 1 + _TOLERANCE).any()):
                break
        return torch.where(takes_all[rows], chances.clamp(min=1), chances)

    chances = scaled(weights)
    if rounds and near.num_edges:
        (compact,), _ = _core.graph.compact_sources([near], rows[:0], near.num_src)
        neighbors, before = compact.ids("src", torch.int32), float("inf")
        for _ in count() if rounds < 0 else range(rounds):
            shared = _at_seeds(compact.reversed(), "max", chances)
            chances, expected = scaled(shared[neighbors]), read(shared.clamp(max=1).sum())
            if not expected < (1 - _TOLERANCE) * before:
                break
            before = expected
    return chances.clamp(max=1)


def _at_seeds(relation: Relation, reducer: str, values: Tensor) -> Tensor:
    return spmm(relation, "copy_rhs", reducer, None, values, cast=False)
