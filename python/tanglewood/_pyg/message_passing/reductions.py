"""Reductions with PyG's gradients: tied maxima or minima share theirs, as in `scatter_reduce`."""

from typing import Any

import torch
from torch import Tensor

from tanglewood._sparse.ops.autograd import SpmmMinMax, SpmmSum
from tanglewood._sparse.ops.expression import Expression, select, text_of
from tanglewood._sparse.ops.fused import FusedSddmm, FusedSpmm
from tanglewood._sparse.ops.operands import upcast
from tanglewood._sparse.relation import Relation

extensions: Any = None
"""PyG's module of flags, which say what it has found. `patches` sets it."""


def _is_tied(x: Expression, best: Expression) -> Expression:
    return Expression("equal", x, best)


def _share(x: Expression, best: Expression, share: Expression) -> Expression:
    return select(_is_tied(x, best), share, 0)


_TIES = {target: text_of(_is_tied, target + "v") for target in "ue"}
_SHARE_OF_EDGE = text_of(_share, "evv")
_SHARE_OF_SOURCE = text_of(_share, "vuu")  # along the reversed edges


def shares_ties(requires_grad: bool, device: torch.device) -> bool:
    """Whether PyG would divide a gradient among tied rows. torch_scatter gives it to one."""
    is_delegated = device.type == "cuda" and extensions.WITH_TORCH_SCATTER
    return requires_grad and torch.is_grad_enabled() and not is_delegated


def reduced(relation: Relation, reducer: str, x: Tensor, target: str) -> Tensor:
    """The rows of the sources ("u") or the edges ("e"), reduced at each destination as by PyG."""
    if reducer in ("sum", "mean"):
        divisor = "degree" if reducer == "mean" else "one"
        return SpmmSum.call(relation, x, target, None, "one", divisor, None)
    if not shares_ties(x.requires_grad, x.device):
        return SpmmMinMax.call(relation, reducer, x, target)
    # PyG keeps gathered copies, so the caller may overwrite the features of nodes.
    out: Tensor = _Extreme.apply(relation, reducer, x.clone() if target == "u" else x, target)
    return out


def rows_at(out: Tensor, dim: int) -> Tensor:
    """A kernel's result, with its rows along this dimension."""
    return out.movedim(0, dim).contiguous() if dim % out.dim() else out


class _Extreme(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, relation: Relation, reducer: str, x: Tensor, target: str) -> Tensor:
        best = SpmmMinMax.call(relation, reducer, x, target)
        ctx.relation, ctx.target = relation, target
        ctx.save_for_backward(x, best)
        return best

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> Any:
        x, best = (saved.detach() for saved in ctx.saved_tensors)
        relation, shape, wide = ctx.relation, x.shape[1:], upcast(g)
        ties = FusedSpmm.call(relation, _TIES[ctx.target], shape, wide.dtype, "sum", x, best)
        # torch counts the zero that PyG's result starts from as one more tie.
        operands = x, best, wide / (ties + (best == 0))
        if ctx.target == "e":
            found = FusedSddmm.call(relation, _SHARE_OF_EDGE, shape, x.dtype, 0, *operands)
        else:
            back = relation.reversed()
            found = FusedSpmm.call(back, _SHARE_OF_SOURCE, shape, x.dtype, "sum", *operands)
        return None, None, found, None
