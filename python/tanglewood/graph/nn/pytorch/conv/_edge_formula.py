"""Elementwise work on each edge and its ends, as one kernel whose backward pass recomputes."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from tanglewood._sparse.fusion import settings
from tanglewood._sparse.fusion.formulas import FORMULAS
from tanglewood._sparse.ops.expression import Expression, to_text
from tanglewood._sparse.ops.fused import FusedSddmm, FusedSpmm
from tanglewood._sparse.ops.operands import broadcast_shape, in_type, upcast
from tanglewood._sparse.ops.sddmm import sddmm_copy
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import Relation


def activated(name: str, x: Any) -> Any:
    """`functional.<name>(x)`, for use in a formula."""
    return FORMULAS[name](x) if isinstance(x, Expression) else getattr(functional, name)(x)


class EdgeFormula:
    """A function of rows that takes expressions, and tensors too for when fusion is turned off.

    `loads` has a letter for each operand, as `_sparse.ops.expression` defines them. The operands
    have one rank. A function may return a tuple, whose items then lie along dimension 1 of a sum.
    """

    def __init__(self, loads: str, function: Callable[..., Any]) -> None:
        self._loads, self._function = loads, function
        out = function(*[Expression(load) for load in loads])
        self._text = to_text(out if isinstance(out, tuple) else [out])[0]

    def on_edges(self, relation: Relation, dtype: torch.dtype, *operands: Tensor) -> Tensor:
        if settings.enabled:
            return FusedSddmm.call(relation, self._text, _shape(operands), dtype, 0, *operands)
        return in_type(self._unfused(relation, operands), dtype)

    def scores(self, relation: Relation, *operands: Tensor) -> Tensor:
        """Summed over the last dimension, which stays as 1."""
        if settings.enabled:
            dtype = _wide_type(operands)
            return FusedSddmm.call(relation, self._text, _shape(operands), dtype, 1, *operands)
        return self._unfused(relation, operands).sum(-1, keepdim=True)

    def at_nodes(self, relation: Relation, *operands: Tensor) -> Tensor:
        """Summed over each destination's in-edges."""
        if settings.enabled:
            dtype = _wide_type(operands)
            return FusedSpmm.call(relation, self._text, _shape(operands), dtype, "sum", *operands)
        return spmm(relation, "copy_rhs", "sum", None, self._unfused(relation, operands), False)

    def _unfused(self, relation: Relation, operands: Sequence[Tensor]) -> Tensor:
        rows = [
            x if load == "c" else sddmm_copy(relation, load, upcast(x))
            for load, x in zip(self._loads, operands)
        ]
        out = self._function(*rows)
        return torch.stack(out, 1) if isinstance(out, tuple) else out


def _shape(operands: Sequence[Tensor]) -> tuple[int, ...]:
    shape: tuple[int, ...] = ()
    for x in operands:
        shape = broadcast_shape(shape, tuple(x.shape[1:]))
    return shape


def _wide_type(operands: Sequence[Tensor]) -> torch.dtype:
    """Sums are in at least float32."""
    is_double = torch.float64 in [x.dtype for x in operands]
    return torch.float64 if is_double else torch.float32


SUM_OF_THREE = EdgeFormula("uve", lambda src, dst, edge: src + dst + edge)
TIMES_CONSTANT = EdgeFormula("ec", lambda edge, constant: edge * constant)
