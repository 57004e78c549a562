"""Statistics of messages that are a sum of a source's, a destination's and an edge's rows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import mul

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.degrees import degrees
from tanglewood._sparse.ops.expression import Expression, text_of
from tanglewood._sparse.ops.fused import FusedSpmm, Message, fused_spmm
from tanglewood._sparse.ops.operands import in_type, upcast
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import Relation
from tanglewood.graph.nn.pytorch import _common as common

AGGREGATORS = "mean", "max", "min", "sum", "std", "var", "moment3", "moment4", "moment5"
SCALERS = "identity", "amplification", "attenuation"
_TINY = 1e-30  # keeps the slope of a root finite at 0


def _moment_text(order: int, loads: str) -> str:
    def formula(mean: Expression, src: Expression, *edge: Expression) -> Expression:
        return reduce(mul, [sum(edge, src) - mean] * order)

    return text_of(formula, "v" + loads)


_SUM = text_of(lambda src, edge: src + edge, "ue")
_MOMENTS = {(n, loads): _moment_text(n, loads) for n in range(2, 6) for loads in ("u", "ue")}


class LinearMessages:
    """The messages linear([h_u, h_v, e_uv]), as the three terms `src`, `dst` and `edge`.

    The second is the same for all of a node's messages, so it only shifts their statistics. All
    results are in at least float32, and 0 for a node without in-edges.
    """

    def __init__(
        self, relation: Relation, src: Tensor, dst: Tensor, edge: Tensor | None = None
    ) -> None:
        self.relation, self.src = relation, upcast(src)
        self.edge = None if edge is None else upcast(edge)
        self.degrees = degrees(relation, "dst", torch.int32).to(self.src.dtype).unsqueeze(1)
        self.dst = upcast(dst) * self.degrees.clamp(max=1)
        self._mean: Tensor | None = None

    @staticmethod
    def of_map(relation: Relation, fc: nn.Linear, h: Tensor, edge: Tensor | None) -> LinearMessages:
        width, linear = h.shape[-1], nn.functional.linear
        src = linear(h, fc.weight[:, :width])
        dst = linear(h, fc.weight[:, width : 2 * width], fc.bias)
        own = None if edge is None else linear(edge, fc.weight[:, 2 * width :])
        return LinearMessages(relation, src, dst, own)

    @staticmethod
    def of_edges(relation: Relation, messages: Tensor) -> LinearMessages:
        """Any messages, as the edges' term alone."""
        zeros = messages.new_zeros((relation.num_dst, *messages.shape[1:]))
        return LinearMessages(relation, zeros, zeros, messages)

    def aggregate(self, name: str) -> Tensor:
        """One of `AGGREGATORS`, with shape (nodes, width)."""
        if name in ("max", "min"):
            return self._reduced(name) + self.dst
        if self._mean is None:
            self._mean = self._reduced("mean")
        if name in ("mean", "sum"):
            mean = self._mean + self.dst
            return mean if name == "mean" else mean * self.degrees
        order = 2 if name in ("std", "var") else int(name[-1])
        terms = (self.src,) if self.edge is None else (self.src, self.edge)
        text = _MOMENTS[order, "ue"[: len(terms)]]
        form = text, self.src.shape[1:], self.src.dtype, "mean"
        moment = FusedSpmm.call(self.relation, *form, self._mean, *terms)
        if name == "var":
            return moment
        if name == "std":
            return (moment + _TINY).sqrt()
        return moment.detach().sign() * (moment.abs() + _TINY) ** (1 / order)

    def _reduced(self, reducer: str) -> Tensor:
        if self.edge is None:
            return spmm(self.relation, "copy_lhs", reducer, self.src, None, cast=False)
        message = Message(_SUM, (self.src, self.edge), self.src.shape[1:])
        return fused_spmm(self.relation, message, self.src.dtype, reducer)


def scaled_update(
    linear: nn.Linear,
    h: Tensor,
    aggregates: Sequence[Tensor],
    scalers: Sequence[str],
    in_degrees: Tensor,
    delta: float,
) -> Tensor:
    """linear([h, s_1 a, s_2 a, ...]), where a joins the aggregates and each s is a degree scaler.

    A scaler is one number for a node, so it is applied after the map, to narrower rows.
    """
    width, joined = h.shape[-1], in_type(torch.cat(list(aggregates), 1), h.dtype)
    logs = (in_degrees.clamp(min=1) + 1).log() / delta

    def scaled(name: str, x: Tensor) -> Tensor:
        if name == "identity":
            return x
        return x * in_type(logs if name == "amplification" else 1 / logs, x.dtype)

    if not common.is_plain(linear, nn.Linear):
        return common.activate(linear, torch.cat([h, *(scaled(s, joined) for s in scalers)], 1))
    weights = linear.weight[:, width:].unflatten(1, (len(scalers), joined.shape[1]))
    parts = nn.functional.linear(joined, weights.transpose(0, 1).flatten(0, 1))
    out = nn.functional.linear(h, linear.weight[:, :width], linear.bias)
    for name, part in zip(scalers, parts.unflatten(1, (len(scalers), out.shape[1])).unbind(1)):
        out = out + scaled(name, part)
    return out
