"""Which calls of torch can be recorded, and the shape and type of what each gives.

A rule returns a node, or None if this call of its function does not treat each edge alike.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from tanglewood._sparse.fusion.formulas import FORMULAS
from tanglewood._sparse.fusion.node import Call, Node
from tanglewood._sparse.ops.operands import autocast_type
from tanglewood._sparse.ops.typed import typed_linear

Rule = Callable[[str, Call, int, torch.device], Node | None]
"""It takes the function's name, the call, the number of edges and the device."""

VIEWS = "reshape", "index"
STORED_TYPES = torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.bool


def is_per_edge(x: Tensor, rank: int) -> bool:
    """Whether an operand of a result with rows of this rank is not broadcast over the edges."""
    return x.dim() == rank + 1 and x.shape[0] != 1


def _without_rows(x: Node, device: torch.device) -> Tensor:
    return torch.empty((0, *x.shape), dtype=x.dtype, device=device)


def _node(kind: str, name: str, call: Call, model: Tensor) -> Node | None:
    usable = model.dtype in STORED_TYPES and 0 not in model.shape[1:]
    return Node(kind, name, call, model.shape[1:], model.dtype) if usable else None


def _elementwise(name: str, call: Call, edges: int, device: torch.device) -> Node | None:
    inputs = call.inputs()
    rank = max(len(x.shape) - isinstance(x, Tensor) for x in inputs)
    models = []
    for x in inputs:
        if isinstance(x, Node):
            if len(x.shape) != rank:
                return None
            models.append(_without_rows(x, device))
        elif x.device != device or x.is_complex() or (is_per_edge(x, rank) and len(x) != edges):
            return None
        else:
            models.append(x.detach()[:0] if is_per_edge(x, rank) else x.detach())
    return _node("elementwise", name, call, call.run(models))


def _model_of_first(call: Call, device: torch.device) -> Tensor | None:
    """The result for no edges, if the first argument alone is lazy."""
    first, *others = call.inputs()
    if not call.args or first is not call.args[0] or any(isinstance(x, Node) for x in others):
        return None
    model: Tensor = call.run([_without_rows(first, device), *[x.detach() for x in others]])
    return model


def _cast(name: str, call: Call, edges: int, device: torch.device) -> Node | None:
    model = _model_of_first(call, device) if len(call.inputs()) == 1 else None
    if model is None or model.device != device or "copy" in call.kwargs or len(call.args) > 2:
        return None
    return _node("cast", name, call, model)


def dims_of(call: Call, position: int) -> list[int] | None:
    """The dimensions that a reduction runs along, unless the edges are among them."""
    given = call.args[position] if len(call.args) > position else call.kwargs.get("dim")
    dims = [given] if isinstance(given, int) else given or [0]
    found = sorted(dim % (len(call.args[0].shape) + 1) for dim in dims)
    return found if found[0] else None


def _along(position: int, name: str, call: Call, edges: int, device: torch.device) -> Node | None:
    model = _model_of_first(call, device)
    if model is None or dims_of(call, position) is None:
        return None
    return _node("sum" if name in ("sum", "mean") else "rowwise", name, call, model)


def _normalization(name: str, call: Call, edges: int, device: torch.device) -> Node | None:
    model = _model_of_first(call, device)  # torch refuses a normalized_shape that has the edges
    return None if model is None else _node("rowwise", name, call, model)


def _batch_norm(name: str, call: Call, edges: int, device: torch.device) -> Node | None:
    x, mean, variance = call.args
    statistics = [given for given in (mean, variance) if given is not None]
    if not isinstance(x, Node) or sum(isinstance(given, Node) for given in call.inputs()) > 1:
        return None
    # Two rows of zeros, since torch refuses fewer, and copies of what it would update.
    models = [torch.zeros((2, *x.shape), dtype=x.dtype, device=device)]
    models += [given.detach().clone() for given in call.inputs()[1:]]
    is_training = call.kwargs["training"] or not statistics
    node = _node("update" if is_training else "rowwise", name, call, call.run(models))
    if node and node.recipe and is_training:  # a second run must update nothing
        again = node.recipe.call
        node.recipe.call = Call(again.function, (again.args[0], None, None), again.kwargs)
    return node


def _reshape(name: str, call: Call, edges: int, device: torch.device) -> Node | None:
    x, *others = call.inputs()
    if others or not call.args:
        return None
    model = call.run([torch.empty((edges, *x.shape), dtype=x.dtype, device="meta")])
    keeps_rows = model.shape[0] == edges and model.dtype == x.dtype
    return _node("reshape", name, call, model) if keeps_rows else None


def _index(name: str, call: Call, edges: int, device: torch.device) -> Node | None:
    x, index = call.args
    first, *rest = index if isinstance(index, tuple) else (index,)
    if len(call.inputs()) > 1 or not isinstance(x, Node):
        return None
    for item in first, *rest:
        parts = (item.start, item.stop, item.step) if isinstance(item, slice) else (item,)
        if not all(part is None or part is ... or type(part) is int for part in parts):
            return None
    has_all_edges = first is ... and sum(item is not None for item in rest) <= len(x.shape)
    if not has_all_edges and first != slice(None):
        return None
    return _node("index", name, call, _without_rows(x, device)[index])


def concatenation(tensors: Sequence[Any], dim: int = 0) -> tuple[Sequence[Any], int]:
    return tensors, dim


def _concatenate(name: str, call: Call, edges: int, device: torch.device) -> Node | None:
    parts, dim = concatenation(*call.args, **call.kwargs)
    if any(isinstance(x, Tensor) and len(x) != edges for x in parts):
        return None
    models = [_without_rows(x, device) if isinstance(x, Node) else x.detach()[:0] for x in parts]
    model = call.run(models)
    return _node("cat", name, call, model) if dim % model.dim() else None


def linear_map(name: str, call: Call) -> tuple[Any, Any, Any]:
    """The input, the weight of shape (out, in) and the bias."""
    if name in ("matmul", "mm"):
        x, matrix = call.args
        return x, matrix.mT if isinstance(matrix, Tensor) else None, None
    given = dict(zip(("input", "weight", "bias"), call.args), **call.kwargs)
    return given["input"], given["weight"], given.get("bias")


def _linear(name: str, call: Call, edges: int, device: torch.device) -> Node | None:
    x, weight, bias = linear_map(name, call)
    if sum(isinstance(given, Node) for given in call.inputs()) > 1 or not isinstance(x, Node):
        return None
    tensors = [weight] if bias is None else [weight, bias]
    dtype = autocast_type(_without_rows(x, device))
    fits = weight.shape[1:] == x.shape[-1:] != () and (
        bias is None or bias.shape == weight.shape[:1]
    )
    if not fits or any(t.device != device or autocast_type(t) != dtype for t in tensors):
        return None
    usable = dtype.is_floating_point and weight.numel() and (name != "mm" or len(x.shape) == 1)
    return Node("linear", name, call, (*x.shape[:-1], len(weight)), dtype) if usable else None


def _typed_linear(name: str, call: Call, edges: int, device: torch.device) -> Node | None:
    x, weight, types = call.args
    if not (isinstance(x, Node) and isinstance(weight, Tensor) and isinstance(types, Tensor)):
        return None
    dtype = autocast_type(_without_rows(x, device))
    blocks = weight.shape[1] if weight.dim() == 4 else 1
    fits = weight.dim() in (3, 4) and x.shape == (blocks * weight.shape[-2],) and weight.numel()
    if not fits or types.shape != (edges,) or autocast_type(weight) != dtype:
        return None
    return Node("typed", name, call, (blocks * weight.shape[-1],), dtype)


_OTHER_NAMES = {
    "absolute": "abs",
    "multiply": "mul",
    "subtract": "sub",
    "negative": "neg",
    "divide": "div",
    "true_divide": "div",
    "clip": "clamp",
    "concat": "cat",
    **{
        f"__{op}__": op
        for op in ["add", "sub", "rsub", "mul", "div", "rdiv", "neg", "abs", "pow", "matmul"]
    },
    **{f"__{op}__": op for op in ["lt", "le", "gt", "ge", "eq", "ne", "getitem"]},
    "__radd__": "add",
    "__rmul__": "mul",
    "__truediv__": "div",
    "__rtruediv__": "rdiv",
}
_RULES: dict[str, Rule] = {
    **dict.fromkeys([*FORMULAS, "sin", "cos", "erf", "logsigmoid", "hardswish"], _elementwise),
    **dict.fromkeys(["to", "float", "double", "half", "bfloat16"], _cast),
    **dict.fromkeys(
        ["sum", "mean", "amax", "amin", "logsumexp", "softmax", "log_softmax"], partial(_along, 1)
    ),
    **dict.fromkeys(["norm", "vector_norm", "normalize"], partial(_along, 2)),
    **dict.fromkeys(["layer_norm", "rms_norm"], _normalization),
    **dict.fromkeys(
        ["view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze", "contiguous"], _reshape
    ),
    **dict.fromkeys(["linear", "matmul", "mm"], _linear),
    "getitem": _index,
    "cat": _concatenate,
}
RULES: dict[Any, tuple[str, Rule]] = {
    getattr(owner, given): (name, _RULES[name])
    for given, name in ({name: name for name in _RULES} | _OTHER_NAMES).items()
    for owner in (torch, Tensor, functional)
    if callable(getattr(owner, given, None)) and not isinstance(getattr(owner, given), torch.dtype)
}
RULES[torch.linalg.vector_norm] = "vector_norm", _RULES["vector_norm"]
RULES[functional.batch_norm] = "batch_norm", _batch_norm
RULES[typed_linear] = "typed_linear", _typed_linear
