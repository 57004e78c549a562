"""What several layers share."""

from collections.abc import Callable, Collection
from typing import Any

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.checks import check_in_degrees
from tanglewood._sparse.ops.operands import autocast, checked, in_type, per_row
from tanglewood._sparse.ops.spmm import normalized_spmm
from tanglewood._sparse.tracing import is_tracing
from tanglewood.graph import ops
from tanglewood.graph.base import DGLError
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.utils import expand_as_pair

Activation = Callable[[Tensor], Tensor] | None
Features = Tensor | tuple[Tensor, Tensor]
Width = int | tuple[int, int]

RELU_GAIN = 2**0.5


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


def floating(layer: nn.Module, feat: Tensor) -> Tensor:
    """Integers and booleans take the type of the layer's weights, or else the default one."""
    if not isinstance(feat, Tensor) or feat.is_floating_point() or feat.is_complex():
        return feat
    types = [weight.dtype for weight in layer.parameters() if weight.is_floating_point()]
    return feat.to(types[0] if types else torch.get_default_dtype())


def dense(layer: nn.Module, feat: Any) -> Any:
    """Features, or a pair of them, as dense floating-point tensors."""
    if isinstance(feat, tuple):
        return dense(layer, feat[0]), dense(layer, feat[1])
    return checked(floating(layer, feat))


def is_linear(fc: Any) -> bool:
    """Whether a part starts with a linear map. Any other, such as an embedding, may take ids."""
    return isinstance(next(iter(fc), None) if isinstance(fc, nn.Sequential) else fc, nn.Linear)


def input_of(fc: Any, layer: nn.Module, feat: Tensor) -> Tensor:
    """As `floating`, for features that go to the part `fc` of the layer."""
    is_float = isinstance(feat, Tensor) and feat.is_floating_point()
    return feat if is_float or not is_linear(fc) else floating(layer, feat)


def after_dropout(layer: Any, fc: Any, graph: DGLGraph, feat: Features) -> tuple[Tensor, Tensor]:
    """The sources' and the destinations' features, after the layer's `feat_drop`, for its `fc`."""

    def drop(x: Tensor) -> Any:
        x, dropout = input_of(fc, layer, x), layer.feat_drop
        # A bag of words stays sparse if it can, but torch neither slices nor drops from one.
        if is_sparse(x) and (graph.is_block or (dropout.training and getattr(dropout, "p", 0))):
            x = x.to_dense()
        return dropout(x)

    if isinstance(feat, tuple):
        return drop(feat[0]), drop(feat[1])
    return expand_as_pair(drop(feat), graph)


def is_sparse(feat: Any) -> bool:
    return isinstance(feat, Tensor) and feat.layout is not torch.strided


def aggregate(graph: DGLGraph, reducer: str, feat: Tensor, weight: Tensor | None = None) -> Tensor:
    """Reduce the features of each node's in-neighbours, times the edges' weights if given."""
    return ops.gspmm(graph, "copy_lhs" if weight is None else "mul", reducer, feat, weight)


def dense_aggregate(adj: Tensor, feat: Tensor, divisors: Tensor) -> Tensor:
    """adj @ feat / divisors, which have shape (destinations, 1) and at least 32 bits."""
    if autocast(feat).dtype == torch.float16:  # the product could overflow before it is divided
        return in_type(adj / divisors, feat.dtype) @ feat
    return in_type(adj @ feat / divisors, feat.dtype)


def projects_first(
    graph: DGLGraph, feat: Tensor, out_feats: int, edge_weight: Tensor | None
) -> bool:
    """Whether a linear map comes before the aggregation: if it must, or fewer values travel."""
    if isinstance(edge_weight, Tensor) and edge_weight.dim() > 1 and edge_weight.shape[-1] > 1:
        return edge_weight.shape[-1] != feat.shape[-1]  # a weight for each column of one width
    if is_sparse(feat):
        return True
    # A block has far more sources than destinations, so there the map itself would cost more.
    if graph.is_block:
        return False
    # Features without a gradient travel once, and their projection would travel back too.
    once = torch.is_grad_enabled() and not feat.requires_grad
    return feat.shape[-1] > (2 * out_feats if once else out_feats)


def is_plain(part: Any, kind: type[nn.Module]) -> bool:
    """Whether a layer's part does just what this class does. Users replace and hook them."""
    everywhere = nn.modules.module
    return (
        type(part) is kind
        and "forward" not in part.__dict__
        and not (part._forward_pre_hooks or part._forward_hooks)
        and not (part._backward_pre_hooks or part._backward_hooks)
        and not (everywhere._global_forward_pre_hooks or everywhere._global_forward_hooks)
        and not (everywhere._global_backward_pre_hooks or everywhere._global_backward_hooks)
    )


def has_own_message(layer: Any, original: Callable[..., Any]) -> bool:
    """Whether a subclass or an assignment has replaced the layer's `message`."""
    return type(layer).message is not original or "message" in layer.__dict__


def are_plain_linear(feat: Tensor, *layers: nn.Module) -> bool:
    """Whether using the layers' weights is all the same as calling them: nothing wraps or casts."""
    if is_tracing(feat):  # a trace should show the layers, and a compiler fuses for itself
        return False
    return not torch.is_autocast_enabled(feat.device.type) and all(
        is_plain(layer, nn.Linear) and type(layer.weight) is nn.Parameter for layer in layers
    )


def scale_by_degree(graph: DGLGraph, end: str, power: float, feat: Tensor) -> Tensor:
    """Multiply each row by a power of its node's degree at one end, taken as at least 1."""
    scale = graph._graph.degree_power(end, power, feat.dtype)
    if scale.shape[0] != feat.shape[0]:
        raise DGLError(f"expected features for {scale.shape[0]} nodes, not {feat.shape[0]}")
    return feat * per_row(scale, feat)


def propagate_symmetric(graph: DGLGraph, feat: Tensor) -> Tensor:
    """D^-1/2 A D^-1/2 feat, where D holds the in-degrees."""
    sent = scale_by_degree(graph, "dst", -0.5, feat)
    return normalized_spmm(graph._relation(), sent, "one", "root")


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


def register_projections(layer: nn.Module, in_feats: Width, width: int) -> None:
    """Give a layer the linear map `fc`, or for a pair of widths `fc_src` and `fc_dst`."""
    if isinstance(in_feats, tuple):
        layer.fc_src, layer.fc_dst = (nn.Linear(own, width, bias=False) for own in in_feats)
    else:
        layer.fc = nn.Linear(in_feats, width, bias=False)


def project_to_heads(layer: Any, graph: DGLGraph, feat: Features) -> tuple[Tensor, Tensor]:
    """Apply those maps. The sources' and the destinations' rows get a dimension for the heads."""
    heads, shared = (layer._num_heads, layer._out_feats), hasattr(layer, "fc")
    if shared and not isinstance(feat, tuple):
        return expand_as_pair(layer.fc(feat).unflatten(-1, heads), graph)
    maps = (layer.fc, layer.fc) if shared else (layer.fc_src, layer.fc_dst)
    src, dst = expand_as_pair(feat, graph)
    return maps[0](src).unflatten(-1, heads), maps[1](dst).unflatten(-1, heads)


def check_heads(feat_size: int, num_heads: int) -> None:
    if feat_size % num_heads:
        raise DGLError(f"num_heads ({num_heads}) must divide feat_size ({feat_size})")


def inverse_root(x: Tensor) -> Tensor:
    """1 / √x, but where x is 0 both it and its gradient are 0."""
    is_zero = x == 0
    return x.masked_fill(is_zero, 1).rsqrt().masked_fill(is_zero, 0)


def heads_first(x: Tensor, num_heads: int) -> Tensor:
    """From (batch, rows, num_heads * width) to (batch, num_heads, rows, width)."""
    return torch.unflatten(x, -1, (num_heads, -1)).transpose(1, 2)


def clamped_ids(ids: Tensor, least: int, most: int) -> Tensor:
    return ids.clone(memory_format=torch.contiguous_format).clamp_(least, most)
