"""Message passing operators that take tensors, as in `dgl.ops`.

Besides those listed, each edge has `{u,v,e}_{add,sub,mul,div,dot}_{u,v,e}(graph, x, y)`, and each
node has `u_{add,sub,mul,div}_e_{sum,mean,max,min}(graph, x, y)` and
`copy_{u,e}_{sum,mean,max,min}(graph, x)`.
"""

from collections.abc import Callable, Mapping
from itertools import accumulate, permutations, product
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from tanglewood._sparse.ops.sddmm import gather, sddmm
from tanglewood._sparse.ops.softmax import softmax
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.ops.typed import typed_linear
from tanglewood._sparse.relation import Relation
from tanglewood._sparse.transfer import moved
from tanglewood.graph.base import DGLError

if TYPE_CHECKING:
    from tanglewood.graph.heterograph import DGLGraph

__all__ = [
    "copy_e",
    "copy_u",
    "copy_v",
    "edge_softmax",
    "gather_mm",
    "gsddmm",
    "gspmm",
    "segment_mm",
    "segment_reduce",
    "segment_softmax",
]


def gspmm(
    g: "DGLGraph", op: str, reduce_op: str, lhs_data: Tensor | None, rhs_data: Tensor | None
) -> Tensor:
    """Reduce `op(lhs_data[source], rhs_data[edge])` over the in-edges of each node.

    `op` is "add", "sub", "mul", "div", "copy_lhs" or "copy_rhs", and `reduce_op` is "sum", "mean",
    "max" or "min". Dimensions after the first broadcast. A node without in-edges gets 0.
    """
    return spmm(g._relation(), op, reduce_op, lhs_data, rhs_data)


def gsddmm(
    g: "DGLGraph",
    op: str,
    lhs_data: Tensor | None,
    rhs_data: Tensor | None,
    lhs_target: str = "u",
    rhs_target: str = "v",
) -> Tensor:
    """Compute `op` of two operands for each edge.

    An operand belongs to sources ("u"), destinations ("v") or edges ("e"). `op` is one of
    `gspmm`'s, or "dot", which leaves a last dimension of 1.
    """
    return sddmm(g._relation(), op, lhs_data, rhs_data, lhs_target, rhs_target)


def copy_u(g: "DGLGraph", x: Tensor) -> Tensor:
    """The row of each edge's source."""
    return gather(g._relation(), "u", x)


def copy_v(g: "DGLGraph", x: Tensor) -> Tensor:
    """The row of each edge's destination."""
    return gather(g._relation(), "v", x)


def copy_e(g: "DGLGraph", x: Tensor) -> Tensor:
    """`x` itself."""
    return x


def edge_softmax(
    graph: "DGLGraph", logits: Any, eids: Any = "__ALL__", norm_by: str = "dst"
) -> Any:
    """Softmax over the edges that share a destination, or with `norm_by="src"` a source.

    With `eids`, `logits` has a row for each of those edges, and only they take part. With several
    edge types, `logits` and the result are dicts by type, and edges of all types compete.
    """
    if norm_by not in ("src", "dst"):
        raise DGLError(f"norm_by must be 'src' or 'dst', not {norm_by!r}")
    everywhere = isinstance(eids, str)
    if isinstance(logits, Mapping):
        if not everywhere:
            raise DGLError("edge_softmax takes no eids along with logits by edge type")
        return _softmax_across_types(graph, logits, norm_by)
    relation = graph._relation()
    if not everywhere:
        relation = Relation(*graph.find_edges(eids), relation.num_src, relation.num_dst)
    return softmax(relation, logits, norm_by)


def _softmax_across_types(
    graph: "DGLGraph", logits: Mapping[Any, Tensor], end: str
) -> dict[Any, Tensor]:
    starts = list(accumulate(graph._graph.node_counts, initial=0))
    ends, by_type = [], {graph.to_canonical_etype(name): x for name, x in logits.items()}
    for etype, scores in by_type.items():
        if len(scores) != graph.num_edges(etype):
            raise DGLError(f"{etype} has {graph.num_edges(etype)} edges, not {len(scores)}")
        ntype = graph._graph.schema.ends[graph.get_etype_id(etype)][end == "dst"]
        ends.append(graph._relation(etype).ids(end, torch.int64) + starts[ntype])
    nodes = torch.cat(ends)
    joined = softmax(Relation(nodes, nodes), torch.cat(list(by_type.values())))
    parts = joined.split([len(ids) for ids in ends])
    return {etype: part.clone() for etype, part in zip(by_type, parts)}


def _segments(seglen: Tensor, value: Tensor) -> Any:
    return Relation.of_segments(moved(seglen, value.device), len(value))


def segment_reduce(seglen: Tensor, value: Tensor, reducer: str = "sum") -> Tensor:
    """Reduce runs of `seglen[i]` rows by "sum", "mean", "max" or "min". An empty run gives 0."""
    return spmm(_segments(seglen, value), "copy_rhs", reducer, None, value)


def segment_softmax(seglen: Tensor, value: Tensor) -> Tensor:
    """Softmax within runs of `seglen[i]` rows."""
    return softmax(_segments(seglen, value), value)


def segment_mm(a: Tensor, b: Tensor, seglen_a: Tensor) -> Tensor:
    """Multiply run i of `a`, which has `seglen_a[i]` rows, by the matrix `b[i]`."""
    return typed_linear(a, b, _segments(seglen_a, a).ids("dst", torch.int32))


def gather_mm(a: Tensor, b: Tensor, *, idx_b: Tensor) -> Tensor:
    """Multiply row i of `a` by the matrix `b[idx_b[i]]`."""
    return typed_linear(a, b, idx_b)


def _publish(name: str, doc: str, function: Callable[..., Tensor]) -> None:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    globals()[name] = function
    __all__.append(name)


def _publish_edgewise(lhs: str, op: str, rhs: str) -> None:
    doc = f"`gsddmm(g, {op!r}, x, y, {lhs!r}, {rhs!r})`"
    _publish(f"{lhs}_{op}_{rhs}", doc, lambda g, x, y: gsddmm(g, op, x, y, lhs, rhs))


def _publish_reduction(op: str, reducer: str) -> None:
    doc = f"`gspmm(g, {op!r}, {reducer!r}, x, y)`"
    _publish(f"u_{op}_e_{reducer}", doc, lambda g, x, y: gspmm(g, op, reducer, x, y))


def _publish_copies(reducer: str) -> None:
    doc = f"The {reducer} of `x` over each node's in-edges."
    _publish(f"copy_u_{reducer}", doc, lambda g, x: gspmm(g, "copy_lhs", reducer, x, None))
    _publish(f"copy_e_{reducer}", doc, lambda g, x: gspmm(g, "copy_rhs", reducer, None, x))


def _publish_all() -> None:
    arithmetic = ("add", "sub", "mul", "div")
    for (lhs, rhs), op in product(permutations("uve", 2), (*arithmetic, "dot")):
        _publish_edgewise(lhs, op, rhs)
    for reducer in ("sum", "mean", "max", "min"):
        _publish_copies(reducer)
        for op in arithmetic:
            _publish_reduction(op, reducer)


_publish_all()
