"""What several layers share."""

from collections.abc import Callable, Collection
from typing import Any

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.checks import check_in_degrees
from tanglewood._sparse.ops.operands import per_row
from tanglewood._sparse.tracing import is_tracing
from tanglewood.graph import ops
from tanglewood.graph.base import DGLError
from tanglewood.graph.heterograph import DGLGraph

Activation = Callable[[Tensor], Tensor] | None
Features = Tensor | tuple[Tensor, Tensor]
Width = int | tuple[int, int]

RELU_GAIN = 2**0.5
_HOOKS = "_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks"


class NeedsInEdges(nn.Module):
    """A layer whose output means nothing at a node without in-edges."""

    def __init__(self, allow_zero_in_degree: bool) -> None:
        super().__init__()
        self._allow_zero_in_degree = allow_zero_in_degree

    def set_allow_zero_in_degree(self, set_value: bool) -> None:
        """Accept, or refuse, graphs in which some node has no in-edge.

        Args:
            set_value: True to accept them.
        """
        self._allow_zero_in_degree = set_value

    def _check_in_degrees(self, graph: DGLGraph) -> Tensor | None:
        """Pass the result to `checks.after` with the output, or a trace would lose the check."""
        if self._allow_zero_in_degree:
            return None
        return check_in_degrees(
            graph._relation(),
            f"the graph has 0-in-degree nodes, for which {type(self).__name__} has no output. "
            "Call add_self_loop on it, or make the layer with allow_zero_in_degree=True.",
        )


def check_choice(
    name: str, value: object, choices: Collection[object], error: type[Exception] = DGLError
) -> None:
    if value not in choices:
        raise error(f"{name} must be one of {list(choices)}, not {value!r}")


def aggregate(graph: DGLGraph, reducer: str, feat: Tensor, weight: Tensor | None = None) -> Tensor:
    """Reduce the features of each node's in-neighbours, times the edges' weights if given."""
    return ops.gspmm(graph, "copy_lhs" if weight is None else "mul", reducer, feat, weight)


def projects_first(graph: DGLGraph, feat: Tensor, out_feats: int) -> bool:
    """Whether fewer values travel along edges if a linear map comes before the aggregation."""
    # A block has far more sources than destinations, so there the map itself would cost more.
    if graph.is_block:
        return False
    # Features without a gradient travel once, and their projection would travel back too.
    once = torch.is_grad_enabled() and not feat.requires_grad
    return feat.shape[-1] > (2 * out_feats if once else out_feats)


def are_plain_linear(feat: Tensor, *layers: nn.Module) -> bool:
    """Whether using the layers' weights is all the same as calling them: nothing wraps or casts."""
    if is_tracing(feat):  # a trace should show the layers, and a compiler fuses for itself
        return False
    everywhere = nn.modules.module
    hooked = any(getattr(everywhere, f"_global{hooks}") for hooks in _HOOKS)
    return not (hooked or torch.is_autocast_enabled(feat.device.type)) and all(
        type(layer) is nn.Linear
        and type(layer.weight) is nn.Parameter
        and "forward" not in vars(layer)
        and not any(getattr(layer, hooks) for hooks in _HOOKS)
        for layer in layers
    )


def scale_by_degree(graph: DGLGraph, end: str, power: float, feat: Tensor) -> Tensor:
    """Multiply each row by a power of its node's degree at one end, taken as at least 1."""
    scale = graph._graph.degree_power(end, power, feat.dtype)
    if scale.shape[0] != feat.shape[0]:
        raise DGLError(f"expected features for {scale.shape[0]} nodes, not {feat.shape[0]}")
    return feat * per_row(scale, feat)


def propagate_symmetric(graph: DGLGraph, feat: Tensor) -> Tensor:
    """D^-1/2 A D^-1/2 feat, where D holds the in-degrees."""
    summed = aggregate(graph, "sum", scale_by_degree(graph, "dst", -0.5, feat))
    return scale_by_degree(graph, "dst", -0.5, summed)


def activate(activation: Activation, feat: Tensor) -> Tensor:
    return feat if activation is None else activation(feat)


def recur(layer: nn.Module, *inputs: Any) -> Any:
    """Call a recurrent layer. Under autocast it keeps the type of its weights, except on CUDA.

    Elsewhere autocast asks for kernels that may be missing, as on a processor with AVX2 alone.
    """
    kind = inputs[0].device.type
    if kind == "cuda" or not torch.is_autocast_enabled(kind):
        return layer(*inputs)
    weight = next(layer.parameters(), None)  # a quantised layer has none, and takes float32
    dtype = torch.float32 if weight is None else weight.dtype
    with torch.autocast(kind, enabled=False):
        return layer(*(x.to(dtype) if isinstance(x, Tensor) else x for x in inputs))


def reset_linear(layer: nn.Module | None, initialize: Callable[..., Tensor], gain: float) -> None:
    """Start a linear map's weight with `initialize` and its bias at 0. Ignores other modules."""
    if isinstance(layer, nn.Linear):
        initialize(layer.weight, gain=gain)
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)


def residual_map(wanted: bool, in_feats: int, out_feats: int, bias: bool) -> nn.Module | None:
    if not wanted:
        return None
    return nn.Identity() if in_feats == out_feats else nn.Linear(in_feats, out_feats, bias=bias)


def register_scalar(layer: nn.Module, name: str, value: float, learned: bool) -> None:
    """Give a layer a number that is saved with it whether or not it is learned."""
    tensor = torch.tensor([float(value)])
    if learned:
        layer.register_parameter(name, nn.Parameter(tensor))
    else:
        layer.register_buffer(name, tensor)
