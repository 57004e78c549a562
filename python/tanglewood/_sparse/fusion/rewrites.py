"""Calls that are recorded as other calls."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from tanglewood._sparse.fusion.formulas import FORMULAS

_OUT_OF_PLACE = {
    **{
        getattr(owner, f"{name}_"): getattr(owner, name)
        for name in FORMULAS
        for owner in (torch, Tensor)
        if hasattr(owner, f"{name}_") and hasattr(owner, name)
    },
    **{getattr(Tensor, f"__i{op}__"): getattr(Tensor, op) for op in ("add", "sub", "mul", "div")},
    Tensor.__itruediv__: Tensor.div,
}
_NUMPY_KEYWORDS = {"axis": "dim", "keepdims": "keepdim"}


def out_of_place(function: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The function that returns what this one may write, and its keywords by their usual names."""
    pure = _OUT_OF_PLACE.get(function, function)
    names = {} if kwargs.keys() & _NUMPY_KEYWORDS.values() else _NUMPY_KEYWORDS
    if getattr(pure, "__name__", "") not in ("sum", "mean", "cat", "concat"):
        names = {}
    return pure, {names.get(key, key): x for key, x in kwargs.items() if key != "inplace"}


def _dropout(x: Tensor, p: float, training: bool) -> Tensor | None:
    """It draws what torch would, and keeps that as a byte for each value."""
    if not 0 <= p < 1:
        return None
    if not training or p == 0:
        return x
    kept = functional.dropout(x.new_full(x.shape, 1), p) != 0
    return x * kept * (1 / (1 - p))


def _as_slices(function: Callable[..., Any]) -> Callable[..., Any]:
    def split(x: Tensor, sizes: Any, dim: int = 0) -> tuple[Tensor, ...] | None:
        models = function(torch.empty(x.shape, device="meta"), sizes, dim)
        if (dim := dim % x.dim()) == 0:
            return None
        parts, start = [], 0
        for model in models:
            parts.append(x[(*[slice(None)] * dim, slice(start, start := start + model.shape[dim]))])
        return tuple(parts)

    return split


def _unbind(x: Tensor, dim: int = 0) -> tuple[Tensor, ...] | None:
    count = x.shape[dim]
    before: list[Any] = [slice(None)] * (dim % x.dim())
    return tuple(x[(*before, i)] for i in range(count)) if before else None


def _like(x: Tensor, other: Tensor) -> Tensor | None:
    return x.to(other.dtype) if x.device == other.device else None


def _of_two(function: Callable[[Tensor, Tensor], Tensor]) -> Callable[..., Any]:
    return lambda a, b: function(a, b) if isinstance(b, Tensor) else None


REWRITES: dict[Any, Callable[..., Any]] = {
    functional.dropout: _dropout,
    **{f: _as_slices(f) for f in (torch.chunk, Tensor.chunk, torch.split, Tensor.split)},
    **dict.fromkeys([torch.unbind, Tensor.unbind], _unbind),
    **dict.fromkeys([torch.max, Tensor.max], _of_two(torch.maximum)),
    **dict.fromkeys([torch.min, Tensor.min], _of_two(torch.minimum)),
    Tensor.type_as: _like,
    Tensor.where: lambda x, condition, other: torch.where(condition, x, other),
    torch.special.expit: torch.sigmoid,
    torch.concatenate: lambda tensors, axis=0: torch.cat(tensors, axis),
}
"""Each takes the arguments of its key, and returns the result, or None to leave it to torch."""
