"""Stands in for the forward passes of the commonest layers, in their commonest uses.

The loops are then a part of the sorted graph, GCN's normalisation is a part of the sum, and GAT
stores nothing for an edge. Every other use runs PyG's `forward`, and so our `propagate`.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import dropout, leaky_relu, linear

from tanglewood._pyg.message_passing import checks, costs
from tanglewood._pyg.message_passing.checks import is_feature
from tanglewood._pyg.message_passing.structure import is_balanced, pays_at_once, relation_for
from tanglewood._sparse.fusion.formulas import FORMULAS
from tanglewood._sparse.ops.attention import fused_attention
from tanglewood._sparse.ops.autograd import SddmmElementwise, SpmmSum, spmm_weighted
from tanglewood._sparse.ops.degrees import degree_power, degrees
from tanglewood._sparse.ops.expression import text_of
from tanglewood._sparse.ops.fused import FusedSddmm
from tanglewood._sparse.ops.operands import in_type, upcast
from tanglewood._sparse.ops.softmax import softmax
from tanglewood._sparse.relation import Relation, TracedRelation, is_traced

METHODS: dict[type, dict[str, Any]] = {}
"""Each class, and those of its methods that we do without calling them."""
LINEAR: set[type] = set()
"""PyG's class of linear maps."""

_GATV2_SCORE = text_of(lambda u, v, slope, a: FORMULAS["leaky_relu"](u + v, slope) * a, "uvcc")


def gcn(layer: Any, x: Any, edge_index: Any, edge_weight: Any = None) -> Any:
    if not checks.is_large_index(edge_index, 2) or edge_weight is not None:
        return NotImplemented
    if _reducer(layer, -2) != "sum" or not _is_matrix(x, edge_index):
        return NotImplemented
    if not layer.normalize or layer.improved or layer.cached or layer._cached_edge_index:
        return NotImplemented
    nodes, work = x.shape[0], costs.PRODUCT * layer.out_channels * edge_index.shape[1]
    relation = relation_for(edge_index, layer.flow, nodes, nodes, work, layer.add_self_loops)
    if relation is None:
        return checks.unsorted()
    if not _is_lazy(layer) and _is_movable(layer.lin, x) and not _is_mapped_first(layer, x):
        return linear(_normalized_sum(relation, x, None), layer.lin.weight, layer.bias)
    mapped = layer.lin(x)
    # PyG's weights have the type of the input, which autocast has not narrowed.
    mapped = in_type(mapped, torch.promote_types(mapped.dtype, x.dtype))
    if layer.bias is None or layer.bias.dtype == mapped.dtype:
        return _normalized_sum(relation, mapped, layer.bias)
    return _normalized_sum(relation, mapped, None) + layer.bias


def _normalized_sum(relation: Relation, x: Tensor, bias: Tensor | None) -> Tensor:
    """Both ends are divided by the root of their in-degree. The kernel knows the out-degree."""
    # Without a backward pass, nothing else would sort the edges by source.
    if x.requires_grad and not is_traced(relation) and is_balanced(relation):
        return SpmmSum.call(relation, x, "u", None, "root", "root", bias)
    scales = degree_power(relation, "dst", -0.5, x.dtype)
    scales = scales.masked_fill(degrees(relation, "dst", torch.int32) == 0, 0)
    return SpmmSum.call(relation, x * scales.unsqueeze(1), "u", None, "one", "root", bias)


def sage(layer: Any, x: Any, edge_index: Any, size: Any = None) -> Any:
    if not checks.is_large_index(edge_index, 2) or size is not None:
        return NotImplemented
    reducer = _reducer(layer, -2)
    if reducer not in ("sum", "mean") or not _is_matrix(x, edge_index):
        return NotImplemented
    if layer.project or layer.normalize or not layer.root_weight or _is_lazy(layer):
        return NotImplemented
    if not (_is_movable(layer.lin_l, x) and _is_movable(layer.lin_r, x)):
        return NotImplemented
    nodes, work = x.shape[0], costs.COPY * x.shape[1] * edge_index.shape[1]
    if (relation := relation_for(edge_index, layer.flow, nodes, nodes, work)) is None:
        return checks.unsorted()
    weight, bias = layer.lin_l.weight, layer.lin_l.bias
    divisor = "degree" if reducer == "mean" else "one"
    if _is_mapped_first(layer, x):
        out = SpmmSum.call(relation, linear(x, weight), "u", None, "one", divisor, bias)
    else:
        out = linear(SpmmSum.call(relation, x, "u", None, "one", divisor, None), weight, bias)
    return out.addmm_(x, layer.lin_r.weight.t())


def _is_lazy(layer: Any) -> bool:
    """Whether its maps may be made by its first call, which a checkpoint must repeat exactly."""
    return not isinstance(layer.in_channels, int) or layer.in_channels <= 0


def _is_movable(lin: Any, x: Tensor) -> bool:
    """Whether we may apply this map's weights ourselves, before or after a sum."""
    return (
        type(lin) in LINEAR
        and checks.is_unobserved(lin)
        and is_feature(lin.weight, x)
        and lin.weight.dtype == x.dtype
        and x.element_size() > 2
        and not torch.is_autocast_enabled(x.device.type)
    )


def _is_mapped_first(layer: Any, x: Tensor) -> bool:
    """Whether that moves fewer values along the edges. A sum of the inputs may need no gradient."""
    passes = 2 if torch.is_grad_enabled() and not x.requires_grad else 1
    return bool(passes * layer.out_channels <= layer.in_channels)


def gat(
    layer: Any,
    x: Any,
    edge_index: Any,
    edge_attr: Any = None,
    size: Any = None,
    return_attention_weights: Any = None,
) -> Any:
    if edge_attr is not None or return_attention_weights is not None:
        return NotImplemented
    if not isinstance(
        relation := _attended(layer, x, edge_index, size), (Relation, TracedRelation)
    ):
        return relation
    x_src, x_dst = (x, x) if isinstance(x, Tensor) else x
    residual = None if layer.res is None else layer.res(x_dst)
    dst: Tensor | None
    if layer.lin is None:
        src, dst = _heads(layer, layer.lin_src(x_src)), _heads(layer, layer.lin_dst(x_dst))
    else:
        src = _heads(layer, layer.lin(x_src))
        dst = None if isinstance(x, Tensor) else _heads(layer, layer.lin(x_dst))
    dtype = checks.exp_type(torch.promote_types(src.dtype, layer.att_src.dtype), src.device)
    src, rate = in_type(src, dtype), layer.dropout if layer.training else 0.0

    if rate and not _has_many_weights(layer, edge_index):
        left = (upcast(src) * layer.att_src).sum(-1)
        right = (upcast(src if dst is None else dst) * layer.att_dst).sum(-1)
        sums = SddmmElementwise.call(relation, "add", left, "u", right, "v")
        out = _weighted_by(layer, relation, leaky_relu(sums, layer.negative_slope), src)
        return _finished(layer, out, residual, layer.bias)
    takes_bias = layer.concat and layer.bias is not None and layer.bias.dtype == dtype
    inner, outer = (layer.bias, None) if takes_bias else (None, layer.bias)
    operands = src, dst, layer.att_src, layer.att_dst, layer.negative_slope, rate, inner
    if torch.is_autocast_enabled(src.device.type):  # PyG's sum is not narrowed
        with torch.autocast(src.device.type, enabled=False):
            return _finished(layer, fused_attention(relation, *operands), residual, outer)
    return _finished(layer, fused_attention(relation, *operands), residual, outer)


def gatv2(
    layer: Any, x: Any, edge_index: Any, edge_attr: Any = None, return_attention_weights: Any = None
) -> Any:
    if edge_attr is not None or return_attention_weights is not None:
        return NotImplemented
    if not isinstance(
        relation := _attended(layer, x, edge_index, None), (Relation, TracedRelation)
    ):
        return relation
    x_src, x_dst = (x, x) if isinstance(x, Tensor) else x
    residual = None if layer.res is None else layer.res(x_dst)
    src = dst = _heads(layer, layer.lin_l(x_src))
    if not (layer.share_weights and isinstance(x, Tensor)):
        dst = _heads(layer, layer.lin_r(x_dst))
    dtype = checks.exp_type(torch.promote_types(src.dtype, layer.att.dtype), src.device)
    wide = torch.promote_types(dtype, torch.float32)
    slope = src.new_full((1, 1, 1), layer.negative_slope, dtype=wide)
    operands = src, dst, slope, layer.att
    scores = FusedSddmm.call(relation, _GATV2_SCORE, src.shape[1:], wide, 1, *operands)
    out = _weighted_by(layer, relation, scores.squeeze(-1), in_type(src, dtype))
    return _finished(layer, out, residual, layer.bias)


def _attended(layer: Any, x: Any, edge_index: Any, size: Any) -> Any:
    """The relation, or else what the stand-in is to return."""
    if not checks.is_large_index(edge_index, 2) or _reducer(layer, 0) != "sum":
        return NotImplemented
    is_pair = isinstance(x, (tuple, list))
    if is_pair and len(x) != 2:
        return NotImplemented
    x_src, x_dst = x if is_pair else (x, x)
    if not (_is_matrix(x_src, edge_index) and _is_matrix(x_dst, edge_index)):
        return NotImplemented
    sizes = x_src.shape[0], x_dst.shape[0]
    if layer.flow != "source_to_target" and sizes[0] != sizes[1]:
        return NotImplemented
    if (size is not None and tuple(size) != sizes) or not 0 <= layer.dropout <= 1:
        return NotImplemented
    each = costs.costs_for(x_src).of_attention(layer.heads, layer.out_channels)
    work = each * edge_index.shape[1]
    # A checkpoint's second run must draw the same mask, so no count of calls may decide.
    draws_in_kernel = layer.dropout and _has_many_weights(layer, edge_index)
    if draws_in_kernel and not pays_at_once(edge_index, work):
        return NotImplemented
    relation = relation_for(edge_index, layer.flow, *sizes, work, layer.add_self_loops)
    return checks.unsorted() if relation is None else relation


def _has_many_weights(layer: Any, edge_index: Tensor) -> bool:
    return bool(edge_index.shape[1] * layer.heads > costs.most_stored_weights)


def _heads(layer: Any, x: Tensor) -> Tensor:
    return x.view(-1, layer.heads, layer.out_channels)


def _weighted_by(layer: Any, relation: Relation, scores: Tensor, x: Tensor) -> Tensor:
    weights = dropout(in_type(softmax(relation, scores), x.dtype), layer.dropout, layer.training)
    return spmm_weighted(relation, x, weights.unsqueeze(-1), "one", "one")


def _finished(layer: Any, heads: Tensor, *terms: Tensor | None) -> Tensor:
    out = heads.flatten(1) if layer.concat else heads.sum(1) / layer.heads
    for term in terms:
        out = out if term is None else out + term
    return out


def _is_matrix(x: Any, edge_index: Tensor) -> bool:
    return is_feature(x, edge_index) and x.dim() == 2


def _reducer(layer: Any, node_dim: int) -> str | None:
    """None unless the layer is of PyG's very class, with its own methods."""
    if type(layer) not in METHODS or layer.node_dim != node_dim or not checks.is_ordinary(layer):
        return None
    if "propagate" in layer.__dict__ or "edge_updater" in layer.__dict__:
        return None
    if type(layer).propagate is not getattr(type(layer), "_jinja_propagate", None):
        return None
    own = all(checks.has_method(layer, name, f) for name, f in METHODS[type(layer)].items())
    return checks.reducer_of(layer) if own else None
