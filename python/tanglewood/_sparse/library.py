"""Makes a kernel and its gradient both an autograd function and an operator of `torch.library`.

Eager calls take the first, which passes the structure straight to the kernel. Traced calls take
the second, `torch.ops.tanglewood.<name>`, which takes index tensors and looks the structure up.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling

from tanglewood import _core
from tanglewood._sparse.relation import (
    GraphError,
    Relation,
    TracedRelation,
    index_tensors,
    relation_of,
)
from tanglewood._sparse.tracing import uncompiled

Needs = Sequence[bool]
"""Whether each operand needs a gradient."""

_library = torch.library.Library("tanglewood", "DEF")
_is_tracing = _core.graph.is_tracing
# A replay would run on the structure that was current at its capture. torch 2.7 has no such tag.
_TAGS = tuple(
    getattr(torch.Tag, tag)
    for tag in ("pt2_compliant_tag", "cudagraph_unsafe")
    if hasattr(torch.Tag, tag)
)


class Layout(NamedTuple):
    """How one kind of structure is passed to registered operators, as their first arguments."""

    schema: tuple[str, ...]
    kind: type
    """The class that kernels take."""
    flatten: Callable[[Any], tuple[Any, ...]]
    build: Callable[..., Any]
    """From the arguments to an object of `kind`."""
    wrap: Callable[..., Any]
    """From the arguments to a stand-in that only holds them."""


def _flatten(relation: Relation) -> tuple[Any, ...]:
    return *index_tensors(relation), relation.num_src, relation.num_dst


RELATION = Layout(
    ("Tensor src", "Tensor dst", "SymInt num_src", "SymInt num_dst"),
    Relation,
    _flatten,
    relation_of,
    TracedRelation,
)
NO_STRUCTURE = Layout((), type(None), lambda _: (), lambda: None, lambda: None)


class Operator:
    """A subclass registers itself. Its methods are static, and take the structure first.

    Gradients are made of operators too, so derivatives of any order work.
    """

    name: ClassVar[str]
    operands: ClassVar[str]
    """The schema of the arguments that follow the structure."""
    layout: ClassVar[Layout] = RELATION
    extras: ClassVar[int] = 0
    """How many tensors follow the result, for the backward pass alone."""
    saves_result: ClassVar[bool] = False
    """Whether `save` takes the result, as an operator without extras may ask."""

    run: ClassVar[Callable[..., Any]]
    """Calls the kernel, and returns new contiguous tensors."""
    fake: ClassVar[Callable[..., Any]]
    """Returns empty tensors like those. `run` checks the operands when the program runs."""
    save: ClassVar[Callable[..., tuple[Tensor | None, ...]]]
    """`(ctx, needs, *operands, *extras)` gives the tensors to keep. The rest goes in `ctx.form`."""
    backward: ClassVar[Callable[..., tuple[Tensor | None, ...]] | None] = None
    """`(ctx, structure, needs, saved, gradient)` gives a gradient or None for each operand."""
    batched: ClassVar[Callable[..., Any] | None] = None
    """Does `run` for tensors whose second dimension is a batch. Without it, `vmap` loops."""

    registered: ClassVar[Any]
    call: ClassVar[Callable[..., Tensor]]
    """`(structure, *operands)` gives the result, without the extras."""

    @classmethod
    def call_registered(cls, structure: Any, *operands: Any) -> Any:
        """Return the result, followed by any extras."""
        return cls.registered(*cls.layout.flatten(structure), *operands)

    def __init_subclass__(cls) -> None:
        layout, first = cls.layout, len(cls.layout.schema)
        arguments = ", ".join(filter(None, (*layout.schema, cls.operands)))
        results = f"({', '.join(['Tensor'] * (1 + cls.extras))})"
        _library.define(f"{cls.name}({arguments}) -> {results}", tags=_TAGS)
        cls.registered = getattr(torch.ops.tanglewood, cls.name).default

        def run(*args: Any) -> Any:
            return cls.run(layout.build(*args[:first]), *args[first:])

        def fake(*args: Any) -> Any:
            _keep_indices_from_reuse(cls)
            return cls.fake(layout.wrap(*args[:first]), *args[first:])

        _library.impl(cls.name, uncompiled(run), "CompositeExplicitAutograd")
        torch.library.register_fake(cls.registered, fake, lib=_library)
        torch.library.register_vmap(cls.registered, _vmap_rule(cls), lib=_library)
        _library.impl(cls.name, _autograd_kernel(cls), "Autograd", with_keyset=True)
        cls.call = staticmethod(_caller(cls))


def _caller(op: type[Operator]) -> Callable[..., Any]:
    """A closure, since on small graphs each lookup of an attribute shows in a step's time."""
    kind, run, extras, is_grad_enabled = op.layout.kind, op.run, op.extras, torch.is_grad_enabled
    apply = _eager_function(op).apply if op.backward else None

    def call(*args: Any) -> Any:
        if is_dynamo_compiling() or type(args[0]) is not kind or _is_tracing(args):
            out = op.call_registered(*args)
        elif apply is not None and (is_grad_enabled() or forward_ad._current_level >= 0):
            return apply(*args)
        else:
            out = run(*args)
        return out[0] if extras else out

    return call


def _no_jvp(ctx: Any, *tangents: Any) -> Any:
    raise NotImplementedError(
        "graph operators have no forward-mode derivative: use grad, vjp or jacrev, which nest"
    )


def _function_class(base: type, op: type[Operator], forward: Any, backward: Any) -> Any:
    methods = {"forward": forward, "backward": backward, "jvp": _no_jvp}
    return type(op.__name__, (base,), {name: staticmethod(f) for name, f in methods.items()})


def _eager_function(op: type[Operator]) -> Any:
    run, save, extras, saves_result = op.run, op.save, op.extras, op.saves_result
    gradients: Any = op.backward

    def forward(ctx: Any, structure: Any, *operands: Any) -> Any:
        out = run(structure, *operands)
        if extras:
            out, operands = out[0], operands + out[1:]
        elif saves_result:
            operands += (out,)
        ctx.structure = structure
        ctx.save_for_backward(*save(ctx, ctx.needs_input_grad[1:], *operands))
        return out

    def backward(ctx: Any, g: Tensor) -> Any:
        return None, *gradients(ctx, ctx.structure, ctx.needs_input_grad[1:], ctx.saved_tensors, g)

    return _function_class(torch.autograd.Function, op, forward, backward)


def _autograd_kernel(op: type[Operator]) -> Callable[..., Any]:
    """Unlike the one that `register_autograd` makes, this works under `torch.func.grad`.

    It records one level, as the kernels of torch's own operators do.
    """
    first = len(op.layout.schema)
    gradients: Any = op.backward

    def below(keys: Any, *args: Any) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return op.registered.redispatch(keys & torch._C._after_autograd_keyset, *args)

    def forward(ctx: Any, keys: Any, *args: Any) -> Any:
        with torch.enable_grad(), forward_ad._set_fwd_grad_enabled(True):  # for outer transforms
            out = below(keys, *args)
        if not gradients:
            return out
        extras = out[1:] if op.extras else ()
        ctx.mark_non_differentiable(*extras)
        results = (out,) if op.saves_result else extras
        saved = op.save(ctx, ctx.needs_input_grad[1 + first :], *args[first:], *results)
        ctx.sizes = [None if isinstance(arg, Tensor) else arg for arg in args[:first]]
        ctx.save_for_backward(*[a if isinstance(a, Tensor) else None for a in args[:first]], *saved)
        return out

    def backward(ctx: Any, g: Tensor, *unused: Any) -> Any:
        if not gradients:
            raise GraphError(f"{op.name} has no gradient: trace the program with create_graph=True")
        saved, needs = ctx.saved_tensors, ctx.needs_input_grad[1 + first :]
        structure = op.layout.wrap(*[n if t is None else t for t, n in zip(saved, ctx.sizes)])
        return *[None] * (1 + first), *gradients(ctx, structure, needs, saved[first:], g)

    function = _function_class(torch.autograd.function._SingleLevelFunction, op, forward, backward)

    def kernel(keys: Any, *args: Any) -> Any:
        wanted = torch.is_grad_enabled() and any(getattr(a, "requires_grad", False) for a in args)
        if not wanted and forward_ad._current_level < 0:
            return below(keys, *args)
        with enable_single_level_autograd_function():
            return function.apply(keys, *args)

    return kernel


def _vmap_rule(op: type[Operator]) -> Callable[..., Any]:
    first = len(op.layout.schema)

    def rule(info: Any, dims: Sequence[Any], *args: Any) -> Any:
        dims = [dim if isinstance(dim, int) else None for dim in dims]
        if op.batched and all(dim is None for dim in dims[:first]):
            wide = [_batch_second(x, dim, info.batch_size) for x, dim in zip(args, dims)][first:]
            out, at = op.batched(op.layout.wrap(*args[:first]), *wide), 1
        else:
            each = [
                op.registered(*[_sample(x, dim, i) for x, dim in zip(args, dims)])
                for i in range(info.batch_size or 1)
            ]
            outs = [
                torch.stack(o)[: info.batch_size] for o in (zip(*each) if op.extras else [each])
            ]
            out, at = tuple(outs) if op.extras else outs[0], 0
        return out, (at,) * len(out) if op.extras else at

    return rule


def _sample(x: Any, dim: int | None, index: int) -> Any:
    """An empty batch gives zeros, from which the result's shape is found."""
    if dim is None:
        return x
    return x.select(dim, index) if x.shape[dim] else x.sum(dim, dtype=x.dtype)


def _batch_second(x: Any, dim: int | None, size: int) -> Any:
    if not isinstance(x, Tensor):
        return x
    whole = x.expand(size, *x.shape) if dim is None else x.movedim(dim, 0)
    if whole.dim() == 1:
        raise GraphError("features must be a tensor with a row for each node or edge")
    return whole.movedim(0, 1)


def _keep_indices_from_reuse(op: type[Operator]) -> None:
    """Keep Inductor from recycling index tensors that the compiled code itself computes.

    Its kernels count no writes, so on a GPU the cache would take the next ids for the last.
    """
    lowering = sys.modules.get("torch._inductor.lowering")
    if lowering is None or op.registered in lowering.lowerings:
        return
    fallback = lowering.fallback_handler(op.registered, add_to_fallback_set=False)

    def lower(*args: Any) -> Any:
        for ids in args[: len(op.layout.schema)]:
            if isinstance(ids, lowering.TensorBox):
                ids.realize()
                lowering.V.graph.never_reuse_buffers.add(ids.get_name())
        return fallback(*args)

    lowering.register_lowering(op.registered, type_promotion_kind=None)(lower)
