"""What every operator does to its operands before a kernel sees them."""

import functools
import math
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.relation import GraphError

P = ParamSpec("P")
R = TypeVar("R")

kernels = _core.graph

BINARY_OPS = ("add", "sub", "mul", "div")


def eager(function: Callable[P, R]) -> Callable[P, R]:
    """Keep a function out of `torch.compile`'s traces, since kernels need real memory.

    Unlike `torch.compiler.disable`, this does not import the compiler until it is in use.
    """

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        run = torch.compiler.disable(function) if torch.compiler.is_compiling() else function
        result: R = run(*args, **kwargs)
        return result

    return call


class Differentiable(torch.autograd.Function):
    """A kernel with a gradient. Backward passes are made of these too, so any order works."""

    @classmethod
    def call(cls, *args: Any) -> Tensor:
        result: Tensor = cls.apply(*args)
        return result


def checked(x: Any) -> Tensor:
    if not isinstance(x, Tensor) or x.dim() == 0:
        given = x if isinstance(x, Tensor) else type(x).__name__
        raise GraphError(f"features must be a tensor with a row for each node or edge, not {given}")
    return x


def autocast(features: Any) -> Tensor:
    """The features, in the type that `torch.autocast` asks for if it is on."""
    x = checked(features)
    kind = x.device.type
    if torch.is_autocast_enabled(kind) and x.is_floating_point() and x.dtype != torch.float64:
        return x.to(torch.get_autocast_dtype(kind))
    return x


def upcast(x: Tensor) -> Tensor:
    """`x` in the type in which kernels do its arithmetic."""
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x


def per_row(values: Tensor, prototype: Tensor) -> Tensor:
    """One value for each row of `prototype`, shaped to broadcast over it."""
    return values.view(-1, *[1] * (prototype.dim() - 1))


def aligned(lhs: Tensor, rhs: Tensor) -> tuple[Tensor, Tensor]:
    """Operands of one type and rank, each of which broadcasts in a way that kernels can follow."""
    if lhs.dtype != rhs.dtype:
        raise GraphError(f"the operands must have one type, not {lhs.dtype} and {rhs.dtype}")
    shape = broadcast_shape(lhs.shape[1:], rhs.shape[1:])

    def align(x: Tensor) -> Tensor:
        if x.dim() <= len(shape):
            x = x.reshape(len(x), *[1] * (len(shape) + 1 - x.dim()), *x.shape[1:])
        return x if repeat_of(x.shape[1:], shape) else x.expand(len(x), *shape)

    return align(lhs), align(rhs)


@functools.lru_cache(maxsize=1024)
def broadcast_shape(lhs: tuple[int, ...], rhs: tuple[int, ...]) -> tuple[int, ...]:
    pairs = list(zip_longest(reversed(lhs), reversed(rhs), fillvalue=1))
    if any(a != b and 1 not in (a, b) for a, b in pairs):
        raise GraphError(f"rows of shape {tuple(lhs)} and {tuple(rhs)} do not broadcast")
    return tuple(b if a == 1 else a for a, b in reversed(pairs))


@functools.lru_cache(maxsize=1024)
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
    rows = x.reshape(len(x), math.prod(x.shape[1:]))
    return rows.new_ones(len(x)) @ rows if len(x) > 2**14 and not x.is_cpu else rows.sum(0)


def sum_to_shape(gradient: Tensor, shape: Sequence[int]) -> Tensor:
    """Undo the broadcast of an operand of this shape."""
    return gradient if gradient.shape == shape else gradient.sum_to_size(tuple(shape))
