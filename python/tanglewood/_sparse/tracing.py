"""Tells traced code from eager code, and steps out of a trace.

Tracing here means Dynamo, `make_fx`, `torch.export`, `torch.jit.trace`, a fake mode or a transform
of `torch.func`. None of them sees a kernel unless it is inside a registered operator.
"""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import torch
from torch import Tensor
from torch._compile import _disable_dynamo
from torch._functorch.pyfunctorch import temporarily_clear_interpreter_stack
from torch.compiler import is_dynamo_compiling
from torch.utils._python_dispatch import _disable_current_modes

from tanglewood import _core

F = TypeVar("F", bound=Callable[..., Any])

_KEYS = torch._C._TorchDispatchModeKey
_TRACING_MODES = _KEYS.PROXY, _KEYS.FAKE, _KEYS.FUNCTIONAL
_is_tracing = _core.graph.is_tracing


def is_tracing(*operands: Any) -> bool:
    """Whether this code is being traced, or one of the operands is fake or a batched gradient."""
    return is_dynamo_compiling() or _is_tracing(operands)


def has_tracing_mode() -> bool:
    """Whether one of the active modes is a tracer's. Others, such as a profiler's, may watch."""
    if torch._ops._len_torch_dispatch_stack_pre_dispatch():
        return True
    return any(torch._C._get_dispatch_mode(key) is not None for key in _TRACING_MODES)


def is_concrete(tensor: Any) -> bool:
    """Whether this is a tensor with memory, for which no tracer or transform stands in."""
    if is_dynamo_compiling() or type(tensor) not in (Tensor, torch.nn.Parameter):
        return False
    return not (tensor.is_meta or torch._C._functorch.is_functorch_wrapped_tensor(tensor))


def may_need_gradient(tensor: Tensor) -> bool:
    """`requires_grad`, which under `vmap` is False even for a tensor that does."""
    if tensor.requires_grad:
        return True
    if not torch.is_grad_enabled() or is_dynamo_compiling():
        return False
    return torch._C._functorch.is_functorch_wrapped_tensor(tensor)


@contextmanager
def untraced() -> Iterator[None]:
    """Run eagerly within a trace, on concrete tensors, to make what may outlive the trace."""
    jit_state = torch._C._get_tracing_state()
    torch._C._set_tracing_state(None)  # type: ignore[attr-defined]
    try:
        with (
            torch._C.DisableTorchFunction(),
            temporarily_clear_interpreter_stack(),
            _disable_current_modes(),
            torch.inference_mode(False),
        ):
            yield
    finally:
        torch._C._set_tracing_state(jit_state)  # type: ignore[attr-defined]


def uncompiled(function: F) -> F:
    """`torch.compiler.disable`, but it does not import the compiler before the first call."""
    return cast(F, _disable_dynamo(function))


def _mishandles_new_mappings() -> bool:
    variable = sys.modules["torch._dynamo.variables.user_defined"].MutableMappingVariable
    return "AttributeMutationExisting" in variable.__init__.__code__.co_names


_mishandles_new_mappings._dynamo_marked_constant = True  # type: ignore[attr-defined]


def break_for_new_mapping() -> None:
    """Break Dynamo's graph if it would crash on a `MutableMapping` made in it, as in torch 2.7."""
    if _mishandles_new_mappings():
        torch._dynamo.graph_break(msg="compiling ndata, edata or local_scope needs a newer torch")


def define_input(kind: type, name: str, function: Callable[[Any], Any]) -> None:
    """Give a class an attribute that Dynamo reads as data, where it would trace a property.

    Compiled code calls `function` anew on each run, and takes the tensors and the sizes that it
    gives as inputs. The object must have been made outside the compiled function.
    """
    _core.graph.define_getter(kind, name, uncompiled(function))


def memoized(function: F) -> F:
    """`lru_cache`, except where Dynamo would warn of it or a symbolic size has no hash."""
    cached = functools.lru_cache(maxsize=1024)(function)

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        if is_dynamo_compiling():
            return function(*args)
        try:
            return cached(*args)
        except TypeError:
            return function(*args)

    return cast(F, call)
