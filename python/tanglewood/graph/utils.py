"""Helpers for writing layers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from tanglewood.graph._compat._missing import not_provided
from tanglewood.graph.base import DGLError

if TYPE_CHECKING:
    from tanglewood.graph.heterograph import DGLGraph

__all__ = ["apply_each", "check_eq_shape", "expand_as_pair"]
__getattr__ = not_provided(__name__)


def expand_as_pair(input_: Any, g: DGLGraph | None = None) -> tuple[Any, Any]:
    """Return a layer's input as a pair: (for the sources, for the destinations).

    Args:
        input_: A pair, which is returned as it is; or one value for both, such as a width, a tensor
            or a dict of tensors by type.
        g: The graph. If it is a block, the destinations get the first rows of the one value.
    """
    if isinstance(input_, tuple):
        return input_
    if g is None or not g.is_block:
        return input_, input_
    if isinstance(input_, Mapping):
        targets = g.dsttypes
        return input_, {t: h[: g.num_dst_nodes(t)] for t, h in input_.items() if t in targets}
    return input_, input_[: g.num_dst_nodes()]


def check_eq_shape(input_: Any) -> None:
    """Raise `DGLError` unless the sources' and the destinations' rows have one shape.

    Args:
        input_: A tensor, or a pair of them.
    """
    src, dst = (tuple(h.shape[1:]) for h in expand_as_pair(input_))
    if src != dst:
        raise DGLError(f"the sources' features have shape {src}, but the destinations' have {dst}")


def apply_each(data: Any, fn: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Apply a function to each value of a dict or item of a list, or else to one value.

    Args:
        data: A dict, a list or tuple, or anything else.
        fn: The function, which takes the value first.
        *args: Its further arguments.
        **kwargs: Its arguments by name.

    Returns:
        A dict with the same keys, a list, or the one result.
    """
    if isinstance(data, Mapping):
        return {key: fn(value, *args, **kwargs) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [fn(value, *args, **kwargs) for value in data]
    return fn(data, *args, **kwargs)
