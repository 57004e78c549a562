"""Functions of a weighted adjacency matrix, cut down to their largest entries.

Such a matrix is dense, so it is made and thinned a block of rows at a time. A row is a destination.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import count as numbers_from
from itertools import repeat

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.ops.degrees import degrees
from tanglewood._sparse.ops.operands import in_type, upcast
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import Relation, distinct_edges
from tanglewood._sparse.transfer import moved, read
from tanglewood.graph._graph.arguments import edge_weights, square_relation
from tanglewood.graph._graph.ids import where_true
from tanglewood.graph.base import DGLError
from tanglewood.graph.frame import Frame
from tanglewood.graph.heterograph import DGLGraph, make_graph
from tanglewood.graph.transforms._products import dense_matrix

Rows = Callable[[int, int], Tensor]  # from the first row and the one after the last

_BLOCK_VALUES = 1 << 24
_INVERTED_NODES = 1 << 13  # 256 MB of float32
_TERMS_PER_CHECK = 4
_HEAT_STEP = 32  # exp(-t) must be far from underflow


def symmetric_norm(relation: Relation, weights: Tensor | None) -> Tensor:
    """Each weight over the roots of its ends' weighted in-degrees, or 0 if one of those is 0."""
    if weights is None:
        totals = degrees(relation, "dst", torch.int32).float()
    else:
        weights = weights if weights.is_floating_point() else weights.float()
        totals = spmm(relation, "copy_rhs", "sum", None, upcast(weights), cast=False)
    scales = totals.masked_fill(totals == 0, 1).rsqrt().masked_fill(totals == 0, 0)
    src, dst = (scales[relation.ids(end, torch.int64)] for end in ("src", "dst"))
    return src * dst if weights is None else in_type(src * weights * dst, weights.dtype)


def mean_norm(relation: Relation, weights: Tensor) -> Tensor:
    """Each weight over the sum of those at its destination, or 0 if that is 0."""
    weights = upcast(weights) if weights.is_floating_point() else weights.float()
    totals = spmm(relation, "copy_rhs", "sum", None, weights, cast=False)
    return weights / totals.masked_fill(totals == 0, math.inf)[relation.ids("dst", torch.int64)]


def pagerank_rows(relation: Relation, weights: Tensor, alpha: float) -> Rows:
    """Of alpha (I - (1 - alpha) A)⁻¹."""
    weights = (1 - alpha) * weights
    if relation.num_src > _INVERTED_NODES and _contracts(relation, weights):
        return lambda start, stop: (
            _series(
                relation, weights, alpha * _units(relation, weights, start, stop), repeat(1.0)
            ).T
        )
    matrix = dense_matrix(relation.reversed(), -weights)
    matrix.diagonal().add_(torch.ones_like(matrix.diagonal()))
    # torch's inverse is wrong or fails on mps in some versions.
    inverse, failed = torch.linalg.inv_ex(
        moved(matrix, torch.device("cpu")) if matrix.is_mps else matrix
    )
    if read(failed):
        raise DGLError(f"I - {1 - alpha:g} A has no inverse: normalise the weights, as by GCNNorm")
    return lambda start, stop: alpha * moved(inverse[start:stop], weights.device)


def heat_rows(relation: Relation, weights: Tensor, t: float) -> Rows:
    """Of exp(t (A - I))."""
    steps = max(math.ceil(abs(t) / _HEAT_STEP), 1)

    def rows(start: int, stop: int) -> Tensor:
        x = _units(relation, weights, start, stop)
        for _ in range(steps):
            ratios = (t / steps / j for j in numbers_from(1))
            x = _series(relation, weights, x * math.exp(-t / steps), ratios)
        return x.T

    return rows


def polynomial_rows(relation: Relation, weights: Tensor, coefficients: Sequence[float]) -> Rows:
    """Of Σ coefficients[j] A^j."""

    def rows(start: int, stop: int) -> Tensor:
        power = _units(relation, weights, start, stop)
        total = coefficients[0] * power
        for coefficient in coefficients[1:]:
            power = spmm(relation.reversed(), "mul", "sum", power, weights, cast=False)
            total = total + coefficient * power
        return total.T

    return rows


def diffused(
    g: DGLGraph,
    rows_of: Callable[[Relation, Tensor], Rows],
    name: str,
    eps: float | None,
    avg_degree: int,
) -> DGLGraph:
    """The graph of the entries from `eps` up, or else of the largest `avg_degree` per node."""
    relation = square_relation(g, "diffusion")
    if name in g.edata:
        weights = edge_weights(g, name)
    else:
        weights = torch.ones(relation.num_edges, dtype=torch.float32, device=g.device)
    count = relation.num_src
    if count:
        # Of parallel edges, the last one counts.
        relation, merging = distinct_edges(relation)
        offsets, _, edges = merging.adjacency("dst", torch.int64)
        rows = rows_of(relation, upcast(weights)[edges[offsets[1:] - 1]])
        wanted = min(max(int(avg_degree * count), 1), count * count)
        relation, values = _largest_entries(rows, count, eps, wanted)
        weights = in_type(values, weights.dtype)
    structure = g._graph.replace(relations=[relation])
    return make_graph(structure, [g._node_frames[0].clone()], [Frame({name: weights})])


def _largest_entries(
    rows: Rows, count: int, least: float | None, wanted: int
) -> tuple[Relation, Tensor]:
    """Those from `least` up. Without that, the `wanted` largest and any that tie with the last."""
    height, floor = max(_BLOCK_VALUES // count, 1), 0.0 if least is None else least
    best: list[Tensor] = []
    found = []
    for start in range(0, count, height):
        block = rows(start, min(start + height, count)).reshape(-1)
        if least is None:
            seen = torch.cat([*best, block.detach()])
            best = [seen.topk(min(wanted, len(seen))).values]
            top, floor = read(torch.stack([best[0][0], best[0][-1]]))
            if not math.isfinite(top):
                raise DGLError(f"the diffusion gives {top}: normalise the weights, as by GCNNorm")
        # Zeros may be nearly all of the matrix, so they wait until it is sure that they are kept.
        kept = block > 0 if least is None and floor <= 0 else block >= floor
        places = _core.graph.where_set(kept.int(), torch.int64)
        dst = places.div(count, rounding_mode="floor") + start
        found.append((places % count, dst, block[places]))
    if least is None and floor <= 0:
        return _largest_entries(rows, count, floor, wanted)
    src, dst, values = map(torch.cat, zip(*found))
    places = where_true(values >= floor, src)
    return Relation(src[places], dst[places], count, count), values[places]


def _units(relation: Relation, weights: Tensor, start: int, stop: int) -> Tensor:
    """Some columns of the identity."""
    columns = weights.new_zeros(relation.num_src, stop - start)
    columns[start:stop].diagonal().fill_(1)
    return columns


def _series(relation: Relation, weights: Tensor, term: Tensor, ratios: Iterable[float]) -> Tensor:
    """The sum of terms, each Aᵀ times the last and a ratio, until they change no column."""
    total, precision = term, torch.finfo(term.dtype).eps / 8
    for j, ratio in enumerate(ratios, 1):
        term = spmm(relation.reversed(), "mul", "sum", term, weights * ratio, cast=False)
        total = total + term
        if j % _TERMS_PER_CHECK == 0:
            step, size = (torch.linalg.vector_norm(x.detach(), 1, 0) for x in (term, total))
            if not read((step > precision * size).any()):
                break
    return total


def _contracts(relation: Relation, weights: Tensor) -> bool:
    """Whether a high power of the matrix is small, which proves that its geometric series ends."""
    sums, sizes = weights.new_ones(relation.num_src), weights.detach().abs()
    for _ in range(256):
        sums = spmm(relation, "mul", "sum", sums, sizes, cast=False)
    return not read((~(sums < 0.01)).any())
