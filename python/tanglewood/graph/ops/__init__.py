"""Message passing operators that take tensors, as in `dgl.ops`.

Besides those listed, each edge has `{u,v,e}_{add,sub,mul,div,dot}_{u,v,e}(graph, x, y)`, and each
node has `u_{add,sub,mul,div}_e_{sum,mean,max,min}(graph, x, y)` and
`copy_{u,e}_{sum,mean,max,min}(graph, x)`.
"""

from collections.abc import Callable, Mapping
from itertools import permutations, product
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from tanglewood._sparse.fusion.chained_ops import chained_copy, chained_sddmm, chained_spmm
from tanglewood._sparse.ops.operands import checked, without_infinities
from tanglewood._sparse.ops.segments import segments_of
from tanglewood._sparse.ops.softmax import softmax
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.ops.typed import typed_linear
from tanglewood._sparse.relation import ends_of, from_ends, ids_at, is_traced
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
    """Compute a message for each edge and reduce them at its destination: generalised SpMM.

        out[v] = reduce_op({op(lhs_data[u], rhs_data[e]) : e is an edge u→v})

    Args:
        g: A graph with one relation.
        op: "add", "sub", "mul", "div", "copy_lhs" or "copy_rhs".
        reduce_op: "sum", "mean", "max" or "min".
        lhs_data: Floating-point features of shape (sources, ...), or None with "copy_rhs".
        rhs_data: Features of shape (edges, ...) and of the same dtype, or None with "copy_lhs".

    Returns:
        A tensor of shape (destinations, ...), where the operands' later dimensions broadcast. A
        node without in-edges gets 0.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> g = dgl.graph(([0, 1], [2, 2]))
        >>> dgl.ops.gspmm(g, "mul", "sum", torch.tensor([1.0, 2, 0]), torch.tensor([10.0, 100]))
        tensor([  0.,   0., 210.])
    """
    return chained_spmm(g._relation(), op, reduce_op, lhs_data, rhs_data)


def gsddmm(
    g: "DGLGraph",
    op: str,
    lhs_data: Tensor | None,
    rhs_data: Tensor | None,
    lhs_target: str = "u",
    rhs_target: str = "v",
) -> Tensor:
    """Compute a value for each edge from two operands: generalised SDDMM.

    Args:
        g: A graph with one relation.
        op: "add", "sub", "mul", "div", "dot", "copy_lhs" or "copy_rhs".
        lhs_data: Features with a row for each of `lhs_target`, or None with "copy_rhs".
        rhs_data: The same for `rhs_target`, of the same dtype, or None with "copy_lhs".
        lhs_target: "u" for the sources, "v" for the destinations, or "e" for the edges.
        rhs_target: Likewise.

    Returns:
        A tensor of shape (edges, ...), where the operands' later dimensions broadcast. "dot" sums
        over the last of those, and leaves it with size 1.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> x = torch.tensor([[1.0, 2], [3, 4]])
        >>> dgl.ops.gsddmm(dgl.graph(([0], [1])), "dot", x, x)
        tensor([[11.]])
    """
    return chained_sddmm(g._relation(), op, lhs_data, rhs_data, lhs_target, rhs_target)


def copy_u(g: "DGLGraph", x: Tensor) -> Tensor:
    """Return the row of each edge's source, with shape (edges, ...).

    Args:
        g: A graph with one relation.
        x: Features of shape (sources, ...).
    """
    return chained_copy(g._relation(), "u", x)


def copy_v(g: "DGLGraph", x: Tensor) -> Tensor:
    """Return the row of each edge's destination, with shape (edges, ...).

    Args:
        g: A graph with one relation.
        x: Features of shape (destinations, ...).
    """
    return chained_copy(g._relation(), "v", x)


def copy_e(g: "DGLGraph", x: Tensor) -> Tensor:
    """Return `x` itself.

    Args:
        g: Not used.
        x: Features of shape (edges, ...).
    """
    return x


def edge_softmax(
    graph: "DGLGraph", logits: Any, eids: Any = "__ALL__", norm_by: str = "dst"
) -> Any:
    """Take the softmax of each column over the edges that share a node.

    Args:
        graph: The graph.
        logits: Scores of shape (edges, ...). With several relations, a dict of those by edge type,
            and then edges of all types compete.
        eids: The ids of the edges that take part, and that `logits` has rows for; by default all. A
            dict of logits takes none.
        norm_by: "dst" to normalise over each node's in-edges, or "src" over its out-edges.

    Returns:
        Weights with the shape of `logits`, or a dict of them by canonical edge type.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> dgl.ops.edge_softmax(dgl.graph(([0, 1, 2], [2, 2, 0])), torch.zeros(3))
        tensor([0.5000, 0.5000, 1.0000])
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
        if is_traced(relation) and isinstance(eids, Tensor):
            src, dst = (ids.index_select(0, eids) for ids in ends_of(relation, eids))
        else:
            src, dst = graph.find_edges(eids)
        relation = from_ends(src, dst, relation.num_src, relation.num_dst)
    return softmax(relation, logits, norm_by)


def _softmax_across_types(
    graph: "DGLGraph", logits: Mapping[Any, Tensor], end: str
) -> dict[Any, Tensor]:
    counts = graph._graph.node_counts
    ends, by_type = [], {graph.to_canonical_etype(name): x for name, x in logits.items()}
    for etype, scores in by_type.items():
        if scores.shape[0] != graph.num_edges(etype):
            raise DGLError(f"{etype} has {graph.num_edges(etype)} edges, not {scores.shape[0]}")
        ntype = graph._graph.schema.ends[graph.get_etype_id(etype)][1 if end == "dst" else 0]
        ends.append(ids_at(graph._relation(etype), end, torch.int64) + sum(counts[:ntype]))
    nodes = torch.cat(ends)
    joined = softmax(
        from_ends(nodes, nodes, sum(counts), sum(counts)), torch.cat(list(by_type.values()))
    )
    parts = joined.split([ids.shape[0] for ids in ends])
    return {etype: part.clone() for etype, part in zip(by_type, parts)}


def _segments(seglen: Tensor, value: Tensor) -> Any:
    rows, lengths = checked(value), seglen if isinstance(seglen, Tensor) else torch.tensor(seglen)
    return segments_of(moved(lengths, rows.device), rows.shape[0])


def segment_reduce(seglen: Tensor, value: Tensor, reducer: str = "sum") -> Tensor:
    """Reduce consecutive runs of rows.

    Args:
        seglen: The length of each consecutive run of rows, with shape (segments,). They add up to
            the number of rows.
        value: Floating-point rows, of shape (rows, ...).
        reducer: "sum", "mean", "max" or "min".

    Returns:
        A tensor of shape (segments, ...), with 0 for an empty run, and in place of an infinite
        maximum or minimum.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> dgl.ops.segment_reduce(torch.tensor([2, 0, 1]), torch.tensor([1.0, 2, 4]))
        tensor([3., 0., 4.])
    """
    out = spmm(_segments(seglen, value), "copy_rhs", reducer, None, value)
    return without_infinities(out) if reducer in ("max", "min") else out


def segment_softmax(seglen: Tensor, value: Tensor) -> Tensor:
    """Return the softmax of each column within consecutive runs of rows, in the shape of `value`.

    Args:
        seglen: The length of each consecutive run of rows, with shape (segments,). They add up to
            the number of rows.
        value: Floating-point rows, of shape (rows, ...).
    """
    return softmax(_segments(seglen, value), value)


def segment_mm(a: Tensor, b: Tensor, seglen_a: Tensor) -> Tensor:
    """Return run i of the rows of `a` times the matrix `b[i]`, with shape (rows, out).

    Args:
        a: Rows of shape (rows, in).
        b: Matrices of shape (types, in, out).
        seglen_a: The length of each run, with shape (types,). They add up to the number of rows.
    """
    return typed_linear(a, b, ids_at(_segments(seglen_a, a), "dst", torch.int32))


def gather_mm(a: Tensor, b: Tensor, *, idx_b: Tensor) -> Tensor:
    """Return row i of `a` times the matrix `b[idx_b[i]]`, with shape (rows, out).

    Args:
        a: Rows of shape (rows, in).
        b: Matrices of shape (types, in, out).
        idx_b: The type of each row, with shape (rows,).
    """
    return typed_linear(a, b, idx_b)


_ROWS = {"u": "sources", "v": "destinations", "e": "edges"}
_SDDMM_DOC = """Return `{op}(x[{lhs}], y[{rhs}])` for each edge e = u→v, as `gsddmm` does.

Args:
    g: A graph with one relation.
    x: Features of shape ({x}, ...).
    y: Features of shape ({y}, ...) and of the same dtype.

Returns:
    A tensor of shape (edges, ...), where the operands' later dimensions broadcast. A dot product
    leaves the last with size 1.
"""
_SPMM_DOC = """Return the {reducer} of `{message}` over the edges e = u→v into each node v.

Args:
    g: A graph with one relation.
    x: Floating-point features of shape ({x}, ...).{y}

Returns:
    A tensor of shape (destinations, ...), as `gspmm` gives, with 0 for a node without in-edges.
"""


def _publish(name: str, doc: str, function: Callable[..., Tensor]) -> None:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    globals()[name] = function
    __all__.append(name)


def _publish_edgewise(lhs: str, op: str, rhs: str) -> None:
    doc = _SDDMM_DOC.format(op=op, lhs=lhs, rhs=rhs, x=_ROWS[lhs], y=_ROWS[rhs])
    _publish(f"{lhs}_{op}_{rhs}", doc, lambda g, x, y: gsddmm(g, op, x, y, lhs, rhs))


def _publish_reduction(op: str, reducer: str) -> None:
    y = "\n    y: Features of shape (edges, ...) and of the same dtype, which broadcast with `x`."
    doc = _SPMM_DOC.format(reducer=reducer, message=f"{op}(x[u], y[e])", x="sources", y=y)
    _publish(f"u_{op}_e_{reducer}", doc, lambda g, x, y: gspmm(g, op, reducer, x, y))


def _publish_copies(reducer: str) -> None:
    u, e = (_SPMM_DOC.format(reducer=reducer, message=f"x[{t}]", x=_ROWS[t], y="") for t in "ue")
    _publish(f"copy_u_{reducer}", u, lambda g, x: gspmm(g, "copy_lhs", reducer, x, None))
    _publish(f"copy_e_{reducer}", e, lambda g, x: gspmm(g, "copy_rhs", reducer, None, x))


def _publish_all() -> None:
    arithmetic = ("add", "sub", "mul", "div")
    for (lhs, rhs), op in product(permutations("uve", 2), (*arithmetic, "dot")):
        _publish_edgewise(lhs, op, rhs)
    for reducer in ("sum", "mean", "max", "min"):
        _publish_copies(reducer)
        for op in arithmetic:
            _publish_reduction(op, reducer)


_publish_all()
