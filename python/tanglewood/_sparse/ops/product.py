"""The product of two sparse matrices, whose rows are sources and columns destinations."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from tanglewood._sparse.library import RELATION, Layout, Needs, Operator
from tanglewood._sparse.ops.operands import in_type, kernels, upcast
from tanglewood._sparse.relation import GraphError, Relation, reverse


def product_pattern(a: Relation, b: Relation) -> Relation:
    """The pairs of nodes that an edge of `a` and then one of `b` join, once each and sorted."""
    return kernels.sparse_product(a, None, b, None)[0]


def sparse_product(
    a: Relation, a_values: Tensor, b: Relation, b_values: Tensor
) -> tuple[Relation, Tensor]:
    """`product_pattern`, and the value of each of its edges. Parallel edges add up."""
    for values in a_values, b_values:
        if values.dim() != 1 or not values.is_floating_point():
            raise GraphError(
                "a sparse product needs one floating-point value for each entry, "
                f"not {values.dtype} of shape {tuple(values.shape)}"
            )
    dtype = torch.promote_types(a_values.dtype, b_values.dtype)
    left, right = (upcast(in_type(values, dtype)) for values in (a_values, b_values))
    pattern, sums = kernels.sparse_product(a, left, b, right)
    return pattern, in_type(_MaskedProduct.call(_Factors(pattern, a, b), left, right, sums), dtype)


def masked_product(
    mask: Relation, a: Relation, a_values: Tensor, b: Relation, b_values: Tensor
) -> Tensor:
    """The product's value at each edge of `mask`, without a wait. Values are float32 or float64."""
    is_real = all(type(relation) is Relation for relation in (mask, a, b))
    factors = (_Factors if is_real else _TracedFactors)(mask, a, b)
    return _MaskedProduct.call(factors, a_values, b_values, None)


class _TracedFactors(NamedTuple):
    mask: Relation
    a: Relation
    b: Relation


class _Factors(_TracedFactors):
    """The same, with the relations that kernels take."""


def _flatten(factors: _TracedFactors) -> tuple[Any, ...]:
    return tuple(part for relation in factors for part in RELATION.flatten(relation))


_FACTORS = Layout(
    tuple(f"{part}_{name}" for name in _TracedFactors._fields for part in RELATION.schema),
    _Factors,
    _flatten,
    lambda *parts: _Factors(*(RELATION.build(*parts[i : i + 4]) for i in (0, 4, 8))),
    lambda *parts: _TracedFactors(*(RELATION.wrap(*parts[i : i + 4]) for i in (0, 4, 8))),
)


class _MaskedProduct(Operator):
    """`known` may hold the result already, which then only needs its gradient."""

    name, layout, operands = "masked_product", _FACTORS, "Tensor left, Tensor right, Tensor? known"

    @staticmethod
    def run(of: _Factors, left: Tensor, right: Tensor, known: Tensor | None) -> Any:
        if known is not None:
            return known.clone()
        return kernels.masked_product(of.mask, of.a, left, of.b, right)

    @staticmethod
    def fake(of: _TracedFactors, left: Tensor, right: Tensor, known: Tensor | None) -> Any:
        return left.new_empty(of.mask.num_edges)

    @staticmethod
    def save(ctx: Any, needs: Needs, left: Tensor, right: Tensor, known: Tensor | None) -> Any:
        return left, right

    @staticmethod
    def backward(ctx: Any, of: _TracedFactors, needs: Needs, saved: Any, g: Tensor) -> Any:
        (mask, a, b), (left, right) = of, saved
        grad_left = masked_product(a, mask, g, reverse(b), right) if needs[0] else None
        grad_right = masked_product(b, reverse(a), left, mask, g) if needs[1] else None
        return grad_left, grad_right, None
