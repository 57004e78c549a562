"""What a lazy tensor asks of whatever records the calls on it, and when recording pays."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from tanglewood._sparse.fusion import settings
from tanglewood._sparse.fusion.node import Call, Modes, Node, instances
from tanglewood._sparse.ops.sddmm import sddmm_copy
from tanglewood._sparse.relation import Relation
from tanglewood._sparse.tracing import is_concrete

if TYPE_CHECKING:
    from tanglewood._sparse.fusion.lazy import LazyTensor

# Replaying and lowering recurse.
MOST_DEPTH = 64
# The position of the argument whose gradient each of these looks at.
_GRADIENT_READERS: dict[Any, int] = {
    Tensor.register_hook: 0,
    Tensor.retain_grad: 0,
    torch.autograd.grad: 1,
}


def is_worth_recording(
    relation: Relation, device: torch.device, rows: int, shape: tuple[int, ...]
) -> bool:
    """For a feature of this many nodes, with rows of this shape."""
    width, edges = math.prod(shape), relation.num_edges
    least = settings.least_values_on_cpu if device.type == "cpu" else settings.least_values_on_gpu
    return bool(edges > rows and width >= settings.least_width and edges * width >= least)


def is_plain(x: Tensor) -> bool:
    return is_concrete(x) and x.layout is torch.strided and not x.is_nested


def is_worth_gathering(relation: Relation, x: Any) -> bool:
    """Whether these features of nodes should be gathered lazily."""
    suits = is_plain(x) and x.dim() > 0 and x.is_floating_point() and x.element_size() > 1
    return suits and is_worth_recording(relation, x.device, len(x), x.shape[1:])


def gather_node(relation: Relation, target: str, x: Tensor) -> Node:
    call = Call(sddmm_copy, (relation, target, x), {})
    return Node("gather", target, call, x.shape[1:], x.dtype)


def gradients_read_by(function: Any, args: Any) -> list[Tensor]:
    position = _GRADIENT_READERS.get(function)
    return [] if position is None else instances(args[position], Tensor)


class Recorder(ABC):
    is_running = False
    """A message function is, whose recorder must see a call that has other lazy tensors too."""

    def __init__(self, relation: Relation, device: torch.device, modes: Modes) -> None:
        self.relation = relation
        self.device = device
        self.modes = modes
        self._excluded_keys = torch._C._dispatch_tls_local_exclude_set()

    @abstractmethod
    def record(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """Return what the call gives, or None if it cannot be recorded."""

    @abstractmethod
    def compute(self, lazy: LazyTensor, reason: str, by_kernel: bool = False) -> None:
        """Give the tensor's node its value. `by_kernel`, autograd has been passed already."""

    def after_computing(self) -> None:  # noqa: B027
        """The tensor is about to be used in earnest."""

    def may_swap(self) -> bool:
        """Whether the tensor, which has been computed, may now turn into an ordinary one."""
        return False

    @abstractmethod
    def writing(self, written: list[Tensor], reason: str) -> AbstractContextManager[None]:
        """Around a call that writes to these real tensors."""

    @abstractmethod
    def before_call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> None:
        """Bring up to date whatever the call may look at."""

    def compute_all(self, reason: str) -> None:  # noqa: B027
        """Compute each value that a write could change."""

    @abstractmethod
    def expect_unseen_write(self, lazy: LazyTensor) -> None:
        """Autograd may be about to change the history of a tensor that has been written to."""

    @contextmanager
    def above_autograd(self) -> Iterator[None]:
        """Undo what the dispatcher has turned off on its way to a kernel."""
        included = torch._C._dispatch_tls_local_include_set()
        with torch._C._ForceDispatchKeyGuard(included, self._excluded_keys):
            yield
