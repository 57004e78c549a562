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
    """The source and destination halves of a layer's input.

    A pair is returned as it is. On a block, the destinations' features are the first rows.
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
    """Raise unless the rows of a pair's source and destination features have one shape."""
    src, dst = (tuple(h.shape[1:]) for h in expand_as_pair(input_))
    if src != dst:
        raise DGLError(f"the sources' features have shape {src}, but the destinations' have {dst}")


def apply_each(data: Any, fn: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Apply `fn` to each value of a dict or item of a list, or else to `data` itself."""
    if isinstance(data, Mapping):
        return {key: fn(value, *args, **kwargs) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [fn(value, *args, **kwargs) for value in data]
    return fn(data, *args, **kwargs)
