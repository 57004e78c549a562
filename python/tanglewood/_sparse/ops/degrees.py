"""Normalisation by degree."""

import torch
from torch import Tensor

from tanglewood._sparse.ops.operands import per_row
from tanglewood._sparse.relation import Relation

_POWERS = {"one": 0.0, "root": -0.5, "degree": -1.0}


def degree_power(relation: Relation, end: str, power: float, dtype: torch.dtype) -> Tensor:
    """A power of each node's degree at one end, taken as at least 1."""
    degrees: Tensor = relation.degrees(end, torch.int32)
    exact = torch.promote_types(dtype, torch.float32)
    return degrees.clamp_(min=1).to(exact).pow_(power).to(dtype)


def divide_by_degree(relation: Relation, end: str, divisor: str, x: Tensor) -> Tensor:
    if divisor == "one":
        return x
    return x * per_row(degree_power(relation, end, _POWERS[divisor], x.dtype), x)
