"""Checks of values that a traced program makes each time that it runs.

Compilers drop an operator whose result is unused. So a traced check returns the number 1, and
`after` multiplies something that is used by it. An eager check raises at once, and returns None.
"""

import torch
from torch import Tensor

from tanglewood._sparse.library import NO_STRUCTURE, Operator
from tanglewood._sparse.relation import GraphError, Relation, is_traced, stored_tensors
from tanglewood._sparse.tracing import is_tracing
from tanglewood._sparse.transfer import read


def check_in_degrees(relation: Relation, message: str) -> Tensor | None:
    """Raise `GraphError(message)` if some destination has no in-edge."""
    if is_traced(relation):
        return _CheckInDegrees.call(relation, message)
    if relation.num_dst > 0 and relation.degree_range("dst")[0] == 0:
        raise GraphError(message)
    return None


def check_none(faults: Tensor, message: str) -> Tensor | None:
    """Raise `GraphError(message)` if any of these booleans is true."""
    if is_tracing(faults):
        return _CheckNone.call(None, faults, message)
    if read(faults.any()):
        raise GraphError(message)
    return None


def after(check: Tensor | None, x: Tensor) -> Tensor:
    """`x`, which cannot be computed without the check."""
    return x if check is None else x * check


class _CheckInDegrees(Operator):
    name, operands = "check_in_degrees", "str message"

    @staticmethod
    def run(relation: Relation, message: str) -> Tensor:
        check_in_degrees(relation, message)
        return torch.ones((), dtype=torch.int32, device=relation.device)

    @staticmethod
    def fake(relation: Relation, message: str) -> Tensor:
        src = stored_tensors(relation)[0]
        return src.new_empty((), dtype=torch.int32)


class _CheckNone(Operator):
    name, operands, layout = "check_none", "Tensor faults, str message", NO_STRUCTURE

    @staticmethod
    def run(_: None, faults: Tensor, message: str) -> Tensor:
        check_none(faults, message)
        return torch.ones((), dtype=torch.int32, device=faults.device)

    @staticmethod
    def fake(_: None, faults: Tensor, message: str) -> Tensor:
        return faults.new_empty((), dtype=torch.int32)
