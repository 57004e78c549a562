"""Makes Python functions operators of `torch.ops`, where PyG and TorchScript look for them."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import DynamicOutputShapeException

from tanglewood import Error
from tanglewood._sparse.relation import GraphError
from tanglewood._sparse.tracing import uncompiled


def define(name: str, signature: str, function: Callable[..., Any]) -> None:
    """Define "namespace::op" by other operators, which autograd and tracers then see."""
    _define(name, signature, function, "CompositeImplicitAutograd", "FuncTorchBatchedDecomposition")


def define_opaque(name: str, signature: str, function: Callable[..., Any]) -> None:
    """Define an operator without a gradient, whose result's shape depends on its operands' values.

    `torch.compile` leaves it out of its graphs.
    """

    def fake(*args: Any, **kwargs: Any) -> Any:
        raise DynamicOutputShapeException(operator)

    operator = _define(name, signature, function, "CompositeExplicitAutograd")
    torch.library.register_fake(operator, fake, lib=_library(operator.namespace))


def _define(name: str, signature: str, function: Callable[..., Any], *keys: str) -> Any:
    namespace, _, own = name.partition("::")
    library = _library(namespace)
    # Some write to `out`, so TorchScript must not drop a call whose result is unused.
    library.define(own + signature, alias_analysis="CONSERVATIVE")
    operator = getattr(getattr(torch.ops, namespace), own).default
    defaults = [argument.default_value for argument in operator._schema.arguments]

    def kernel(*args: Any) -> Any:
        try:
            # The dispatcher drops trailing arguments that have their default values.
            return function(*map(unwrapped, args), *defaults[len(args) :])
        except GraphError as error:  # PyG's programs expect a RuntimeError
            raise Error(f"{own}: {error}") from None

    hidden = uncompiled(kernel)

    def entry(*args: Any) -> Any:
        # Each worker of a loader would take seconds to import the compiler, only to turn it off.
        return hidden(*args) if "torch._dynamo" in sys.modules else kernel(*args)

    for key in keys:
        library.impl(own, entry, key)
    return operator


def unwrapped(value: Any) -> Any:
    """PyG's `Index` and `EdgeIndex` have no memory of their own."""
    if isinstance(value, Tensor) and type(value) is not Tensor and hasattr(value, "as_tensor"):
        return value.as_tensor()
    return value


@functools.cache
def _library(namespace: str) -> torch.library.Library:
    return torch.library.Library(namespace, "FRAGMENT")
