"""Built-in message and reduce functions, which run as fused kernels.

`u` is an edge's source, `v` its destination and `e` the edge itself. Besides those below there is
`x_op_y(lhs_field, rhs_field, out)` for any two of the three, and `op` one of add, sub, mul, div and
dot: `u_mul_e("h", "w", "m")` sends `h` of the source times `w` of the edge as the message `m`.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

__all__ = ["BuiltinFunction", "copy_e", "copy_u", "max", "mean", "min", "sum"]


class BuiltinFunction:
    """The base of all that this module makes."""


@dataclass(frozen=True)
class _Message(BuiltinFunction):
    op: str  # "copy_lhs" has one operand
    operands: tuple[tuple[str, str], ...]  # target and field
    out_field: str

    @property
    def name(self) -> str:
        targets = [target for target, _ in self.operands]
        return f"copy_{targets[0]}" if len(targets) == 1 else f"_{self.op}_".join(targets)

    @property
    def fused_op(self) -> str | None:
        """The operator with which `gspmm` reduces these messages without storing them, if any."""
        targets = "".join([target for target, _ in self.operands])
        if len(targets) == 1:
            return "copy_lhs" if targets == "u" else "copy_rhs"
        fusible = {"ue": ("add", "sub", "mul", "div"), "eu": ("add", "mul")}
        return self.op if self.op in fusible.get(targets, ()) else None


@dataclass(frozen=True)
class _Reduce(BuiltinFunction):
    name: str
    msg_field: str
    out_field: str


def copy_u(u: str, out: str) -> _Message:
    """Send the source's feature `u` as the message `out`."""
    return _Message("copy_lhs", (("u", u),), out)


def copy_e(e: str, out: str) -> _Message:
    """Send the edge's feature `e` as the message `out`."""
    return _Message("copy_lhs", (("e", e),), out)


def sum(msg: str, out: str) -> _Reduce:
    """Store the sum of the messages `msg` that reach a node as its feature `out`."""
    return _Reduce("sum", msg, out)


def mean(msg: str, out: str) -> _Reduce:
    """Store the mean of the messages `msg` that reach a node as its feature `out`."""
    return _Reduce("mean", msg, out)


def max(msg: str, out: str) -> _Reduce:
    """Store the largest of the messages `msg` that reach a node as its feature `out`."""
    return _Reduce("max", msg, out)


def min(msg: str, out: str) -> _Reduce:
    """Store the smallest of the messages `msg` that reach a node as its feature `out`."""
    return _Reduce("min", msg, out)


def _define(lhs: str, op: str, rhs: str) -> None:
    def binary(lhs_field: str, rhs_field: str, out: str) -> _Message:
        return _Message(op, ((lhs, lhs_field), (rhs, rhs_field)), out)

    name = binary.__name__ = binary.__qualname__ = f"{lhs}_{op}_{rhs}"
    binary.__doc__ = f"Send `{op}({lhs}[lhs_field], {rhs}[rhs_field])` as the message `out`."
    globals()[name] = binary
    __all__.append(name)


for _lhs, _rhs in itertools.permutations("uve", 2):
    for _op in ("add", "sub", "mul", "div", "dot"):
        _define(_lhs, _op, _rhs)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[[str, str, str], _Message]: ...
