"""Message passing on one relation, with gradients of any order. Layers and graphs call these."""

from typing import Any

import torch
from torch import Tensor

Relation = Any
_OPS = {"add": torch.add, "sub": torch.sub, "mul": torch.mul, "div": torch.div}
_REDUCERS = {"sum": "sum", "mean": "mean", "max": "amax", "min": "amin"}


def _combine(op: str, lhs: Any, rhs: Any) -> Any:
    if op.startswith("copy"):
        return lhs if op == "copy_lhs" else rhs
    rank = max(lhs.dim(), rhs.dim())
    lhs, rhs = (x.reshape(len(x), *[1] * (rank - x.dim()), *x.shape[1:]) for x in (lhs, rhs))
    return (lhs * rhs).sum(-1, keepdim=True) if op == "dot" else _OPS[op](lhs, rhs)


def gather(relation: Relation, end: str, x: Tensor) -> Tensor:
    """The row of `x` at the "src" or "dst" of each edge. Any dtype will do."""
    return x[relation.ids(end, torch.int64)]


def sddmm(
    relation: Relation, op: str, lhs: Any, rhs: Any, lhs_target: str = "u", rhs_target: str = "v"
) -> Any:
    """`op` of two operands for each edge. A target is "u", "v" or "e"."""
    lhs, rhs = (
        x if x is None or at == "e" else gather(relation, "src" if at == "u" else "dst", x)
        for x, at in ((lhs, lhs_target), (rhs, rhs_target))
    )
    return _combine(op, lhs, rhs)


def spmm(relation: Relation, op: str, reducer: str, lhs: Any, rhs: Any) -> Any:
    """Reduce `op(lhs[source], rhs[edge])` over each node's in-edges, or give 0 if it has none."""
    m = sddmm(relation, op, lhs, rhs, "u", "e")
    rows = relation.ids("dst", torch.int64).view(-1, *[1] * (m.dim() - 1)).expand_as(m)
    out = m.new_zeros(relation.num_dst, *m.shape[1:])
    return out.scatter_reduce(0, rows, m, _REDUCERS[reducer], include_self=False)


def softmax(relation: Relation, scores: Tensor, end: str = "dst") -> Any:
    """Softmax over the edges that share their `end`."""
    if end == "src":
        relation = relation.reversed()
    top = spmm(relation, "copy_rhs", "max", None, scores.detach())
    raised = (scores - gather(relation, "dst", top)).exp()
    return raised / gather(relation, "dst", spmm(relation, "copy_rhs", "sum", None, raised))


def degree_power(relation: Relation, end: str, power: float, dtype: torch.dtype) -> Any:
    """A power of each node's degree at `end`, taken as at least 1."""
    return relation.degrees(end, torch.int32).clamp(min=1).double().pow(power).to(dtype)


def propagate(
    relation: Relation,
    x: Tensor,
    src_power: float = 0,
    dst_power: float = 0,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
) -> Any:
    """bias + in_degree^dst_power * sum(weight * out_degree^src_power * x); powers 0, -0.5 or -1."""
    x = _combine("mul", x, degree_power(relation, "src", src_power, x.dtype))
    x = spmm(relation, "copy_lhs" if weight is None else "mul", "sum", x, weight)
    x = _combine("mul", x, degree_power(relation, "dst", dst_power, x.dtype))
    return x if bias is None else x + bias


def attend(
    relation: Relation,
    src: Tensor,
    dst: Tensor | None,
    attn_src: Tensor,
    attn_dst: Tensor,
    slope: float,
    dropout: float = 0.0,
    bias: Tensor | None = None,
) -> Any:
    """GAT's weighted sum of `src` (nodes, heads, width). No `dst` means the first rows of `src`."""
    dst = src[: relation.num_dst] if dst is None else dst
    left, right = (src * attn_src).sum(-1, keepdim=True), (dst * attn_dst).sum(-1, keepdim=True)
    scores = torch.nn.functional.leaky_relu(sddmm(relation, "add", left, right), slope)
    weights = torch.nn.functional.dropout(softmax(relation, scores), dropout)
    out = spmm(relation, "mul", "sum", src, weights)
    return out if bias is None else out + bias.view(src.shape[-2:])


def typed_linear(x: Tensor, weight: Tensor, types: Tensor) -> Tensor:
    """x[i] @ weight[types[i]]. A `weight` of (types, blocks, in, out) is block-diagonal."""
    blocks = (weight if weight.dim() == 4 else weight[:, None])[types.long()]
    return (x.view(*blocks.shape[:2], 1, blocks.shape[2]) @ blocks).flatten(1)


def relational(
    relation: Relation, x: Tensor, weight: Tensor, types: Tensor, norm: Tensor | None = None
) -> Any:
    """The sum of norm[edge] * x[source] @ weight[types[edge]] over each node's in-edges."""
    m = typed_linear(gather(relation, "src", x), weight, types)
    return spmm(relation, "copy_rhs", "sum", None, m if norm is None else _combine("mul", m, norm))
