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
    """The base class of the message and reduce functions that this module makes."""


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
    """Return a message function that sends a feature of each edge's source.

    Args:
        u: The name of the node feature.
        out: The name of the message.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> import tanglewood.graph.function as fn
        >>> g = dgl.graph(([0, 0], [1, 2]))
        >>> g.ndata["h"] = torch.tensor([7.0, 0.0, 0.0])
        >>> g.apply_edges(fn.copy_u("h", "m"))
        >>> g.edata["m"]
        tensor([7., 7.])
    """
    return _Message("copy_lhs", (("u", u),), out)


def copy_e(e: str, out: str) -> _Message:
    """Return a message function that sends a feature of each edge.

    Args:
        e: The name of the edge feature.
        out: The name of the message.
    """
    return _Message("copy_lhs", (("e", e),), out)


def sum(msg: str, out: str) -> _Reduce:
    """Return a reducer that adds up each node's messages, or gives 0 if it has none.

    Args:
        msg: The name of the message.
        out: The name of the node feature in which to store the result.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> import tanglewood.graph.function as fn
        >>> g = dgl.graph(([0, 1], [2, 2]))
        >>> g.ndata["h"], g.edata["w"] = torch.ones(3), torch.tensor([2.0, 3.0])
        >>> g.update_all(fn.u_mul_e("h", "w", "m"), fn.sum("m", "h"))
        >>> g.ndata["h"]
        tensor([0., 0., 5.])
    """
    return _Reduce("sum", msg, out)


def mean(msg: str, out: str) -> _Reduce:
    """Return a reducer that averages each node's messages, or gives 0 if it has none.

    Args:
        msg: The name of the message.
        out: The name of the node feature in which to store the result.
    """
    return _Reduce("mean", msg, out)


def max(msg: str, out: str) -> _Reduce:
    """Return a reducer that takes the elementwise maximum of each node's messages.

    It gives 0 where there is no message, and in place of an infinity.

    Args:
        msg: The name of the message.
        out: The name of the node feature in which to store the result.
    """
    return _Reduce("max", msg, out)


def min(msg: str, out: str) -> _Reduce:
    """Return a reducer that takes the elementwise minimum of each node's messages.

    It gives 0 where there is no message, and in place of an infinity.

    Args:
        msg: The name of the message.
        out: The name of the node feature in which to store the result.
    """
    return _Reduce("min", msg, out)


_TARGETS = {"u": "the edge's source", "v": "the edge's destination", "e": "the edge itself"}
_BINARY_DOC = """Return a message function that sends `{op}(lhs, rhs)` along each edge.

The rows of the two features broadcast. A dot product leaves a last dimension of size 1.

Args:
    lhs_field: The name of `lhs`, a feature of {lhs}.
    rhs_field: The name of `rhs`, a feature of {rhs}, with the same dtype.
    out: The name of the message.
"""


def _define(lhs: str, op: str, rhs: str) -> None:
    def binary(lhs_field: str, rhs_field: str, out: str) -> _Message:
        return _Message(op, ((lhs, lhs_field), (rhs, rhs_field)), out)

    name = binary.__name__ = binary.__qualname__ = f"{lhs}_{op}_{rhs}"
    binary.__doc__ = _BINARY_DOC.format(op=op, lhs=_TARGETS[lhs], rhs=_TARGETS[rhs])
    globals()[name] = binary
    __all__.append(name)


for _lhs, _rhs in itertools.permutations("uve", 2):
    for _op in ("add", "sub", "mul", "div", "dot"):
        _define(_lhs, _op, _rhs)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[[str, str, str], _Message]: ...
