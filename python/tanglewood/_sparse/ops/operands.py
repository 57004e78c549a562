"""What every operator does to its operands before a kernel sees them."""

import math
from collections.abc import Sequence
from enum import Enum
from itertools import zip_longest
from typing import Any

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.relation import GraphError
from tanglewood._sparse.tracing import is_tracing, memoized

kernels = _core.graph

BINARY_OPS = ("add", "sub", "mul", "div")
_NARROW = torch.float16, torch.bfloat16


class _Members(dict[str, Any]):
    """An enum's members by name, since the schema of an operator can hold only the name."""

    def __init__(self, what: str, kind: type[Enum]) -> None:
        super().__init__(kind.__members__)
        self._what = what

    def __missing__(self, name: str) -> Any:
        raise GraphError(f"{self._what} must be one of {list(self)}, not {name!r}")


TARGETS = _Members("a target", kernels.Target)
BINARIES = _Members("op", kernels.Binary)
REDUCERS = _Members("the reducer", kernels.Reducer)
DIVISORS = _Members("a divisor", kernels.Divisor)


class StandIn(Tensor):
    """A tensor that is computed when first needed. `to_dense` gives the real one."""


def checked(x: Any) -> Tensor:
    """Features as a dense tensor."""
    if not isinstance(x, Tensor) or x.dim() == 0:
        given = x if isinstance(x, Tensor) else type(x).__name__
        raise GraphError(f"features must be a tensor with a row for each node or edge, not {given}")
    return x if x.layout is torch.strided and not isinstance(x, StandIn) else x.to_dense()


def autocast_type(x: Tensor) -> torch.dtype:
    """The type of an operand of a matrix product: what `torch.autocast` asks for, if it is on."""
    kind = _device_type(x)
    if torch.is_autocast_enabled(kind) and x.is_floating_point() and x.dtype != torch.float64:
        return torch.get_autocast_dtype(kind)
    return x.dtype


def autocast(x: Tensor) -> Tensor:
    return in_type(x, autocast_type(x))


def _device_type(x: Tensor) -> str:
    return "cuda" if x.is_cuda else "cpu" if x.is_cpu else x.device.type  # the last is slow


def operand(features: Any, cast: bool = True) -> Tensor:
    """An operand of a message. It may hold coordinates, so only CUDA's autocast narrows it."""
    x = checked(features)
    return autocast(x) if cast and x.is_cuda else x


def operand_type(dtype: torch.dtype, device: torch.device) -> torch.dtype:
    """The type that `operand` gives floating-point features."""
    narrows = device.type == "cuda" and dtype != torch.float64 and torch.is_autocast_enabled("cuda")
    return torch.get_autocast_dtype("cuda") if narrows else dtype


def operand_pair(left: Any, right: Any, cast: bool = True) -> tuple[Tensor, Tensor]:
    """Both operands, aligned. Integers are promoted, as are the types that autocast has mixed."""
    lhs, rhs = operand(left, cast), operand(right, cast)
    if lhs.dtype != rhs.dtype:
        floating = lhs.is_floating_point() and rhs.is_floating_point()
        if not floating or torch.is_autocast_enabled(_device_type(lhs)):
            common = torch.promote_types(lhs.dtype, rhs.dtype)
            lhs, rhs = lhs.to(common), rhs.to(common)
    return aligned(lhs, rhs)


def upcast(x: Tensor) -> Tensor:
    """`x` in the type in which kernels do its arithmetic."""
    return x.float() if x.dtype in _NARROW else x


def doubled_type(x: Tensor) -> torch.dtype | None:
    """A type with at least twice the digits of that of `x`, if its device has one."""
    if x.dtype in _NARROW:
        return torch.float32
    return torch.float64 if x.dtype == torch.float32 and kernels.has_float64(x.device) else None


def wide_matmul(lhs: Tensor, rhs: Tensor) -> Tensor:
    """`lhs @ rhs` in at least float32, whatever autocast asks for."""
    kind = _device_type(lhs)
    if not torch.is_autocast_enabled(kind):
        return upcast(lhs) @ upcast(rhs)
    with torch.autocast(kind, enabled=False):
        return upcast(lhs) @ upcast(rhs)


def in_type(x: Tensor, dtype: torch.dtype) -> Tensor:
    """`x.to(dtype)`, which costs a microsecond even when it does nothing."""
    return x if x.dtype == dtype else x.to(dtype)


def add_up(parts: Sequence[Tensor]) -> Tensor:
    """The sum of some tensors. In 16 bits it is rounded once."""
    first, *rest = parts
    if len(parts) > 2 and all(part.dtype == first.dtype for part in rest):
        return in_type(sum(rest, upcast(first)), first.dtype)
    return sum(rest, first)


def without_infinities(x: Tensor) -> Tensor:
    return x.masked_fill(x.isinf(), 0)


def per_row(values: Tensor, prototype: Tensor) -> Tensor:
    """One value for each row of `prototype`, shaped to broadcast over it."""
    return values.view(values.numel(), *[1] * (prototype.dim() - 1))


def aligned(lhs: Tensor, rhs: Tensor) -> tuple[Tensor, Tensor]:
    """Operands of one type and rank, each of which broadcasts in a way that kernels can follow."""
    if lhs.dtype != rhs.dtype:
        raise GraphError(f"the operands must have one type, not {lhs.dtype} and {rhs.dtype}")
    left, right = lhs.shape[1:], rhs.shape[1:]
    if left == right:
        return lhs, rhs
    shape = broadcast_shape(left, right)

    def align(x: Tensor) -> Tensor:
        if x.dim() <= len(shape):
            x = x.reshape(x.shape[0], *[1] * (len(shape) + 1 - x.dim()), *x.shape[1:])
        return x if repeat_of(x.shape[1:], shape) else x.expand(x.shape[0], *shape)

    return align(lhs), align(rhs)


@memoized
def broadcast_shape(lhs: tuple[int, ...], rhs: tuple[int, ...]) -> tuple[int, ...]:
    pairs = list(zip_longest(reversed(lhs), reversed(rhs), fillvalue=1))
    if any(a != b and a != 1 and b != 1 for a, b in pairs):
        raise GraphError(f"rows of shape {tuple(lhs)} and {tuple(rhs)} do not broadcast")
    return tuple(b if a == 1 else a for a, b in reversed(pairs))


@memoized
def repeat_of(own: Sequence[int], shape: Sequence[int]) -> int:
    """How many neighbouring values of a message each of an operand's serves.

    It is 0 if the operand is broadcast between two of its own dimensions.
    """
    kept = [i for i, extent in enumerate(own) if extent != 1]
    if not kept:
        return max(math.prod(shape), 1)
    run = slice(kept[0], kept[-1] + 1)
    return max(math.prod(shape[run.stop :]), 1) if tuple(own[run]) == tuple(shape[run]) else 0


def column_sums(x: Tensor) -> Tensor:
    """`x.sum(0)`, flattened. On an H100 a product sums many rows in half the time."""
    rows = x.reshape(x.shape[0], math.prod(x.shape[1:]))
    if x.is_cpu or is_tracing(x) or len(x) <= 2**14:  # a trace must hold for any number of rows
        return rows.sum(0)
    return rows.new_ones(len(x)) @ rows


def sum_to_shape(gradient: Tensor, shape: Sequence[int]) -> Tensor:
    """Undo the broadcast of an operand of this shape."""
    return gradient if gradient.shape == shape else gradient.sum_to_size(tuple(shape))
