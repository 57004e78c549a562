"""Degrees, and normalisation by them."""

import torch
from torch import Tensor

from tanglewood._sparse.library import Operator
from tanglewood._sparse.ops.operands import in_type, per_row, upcast
from tanglewood._sparse.relation import Relation, stored_tensors

_POWERS = {"one": 0.0, "root": -0.5, "degree": -1.0}


class _Degrees(Operator):
    name, operands = "degrees", "str end, ScalarType dtype"

    @staticmethod
    def run(relation: Relation, end: str, dtype: torch.dtype) -> Tensor:
        found: Tensor = relation.degrees(end, dtype)
        return found

    @staticmethod
    def fake(relation: Relation, end: str, dtype: torch.dtype) -> Tensor:
        src = stored_tensors(relation)[0]
        return src.new_empty(relation.num_src if end == "src" else relation.num_dst, dtype=dtype)


def degrees(relation: Relation, end: str, dtype: torch.dtype) -> Tensor:
    """The number of edges that have each node at this end, as int32 or int64."""
    return _Degrees.call(relation, end, dtype)


def degree_power(relation: Relation, end: str, power: float, dtype: torch.dtype) -> Tensor:
    """A power of each node's degree at one end, taken as at least 1."""
    exact = torch.promote_types(dtype, torch.float32)
    return degrees(relation, end, torch.int32).clamp_(min=1).to(exact).pow_(power).to(dtype)


def divide_by_degree(relation: Relation, end: str, divisor: str, x: Tensor) -> Tensor:
    if divisor == "one":
        return x
    wide = upcast(x)  # float16 cannot hold the inverse of a large degree
    scales = degree_power(relation, end, _POWERS[divisor], wide.dtype)
    return in_type(wide * per_row(scales, x), x.dtype)
