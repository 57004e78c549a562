"""Copies between the host and a device, and reads of a device's values.

On `mps` torch drains the queue for either. Uploads here do not, and `counters()` shows the rest.
"""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.mps import Uploads
from tanglewood._sparse.tracing import is_tracing

_MAX_STAGED_BYTES = 1 << 28  # bytes; a second copy of more would strain a Mac's memory


def moved(tensor: Tensor, device: torch.device, **options: Any) -> Tensor:
    """`tensor.to(device, **options)`. On `mps` the tensor may change or go at once."""
    if (device.type == "mps") == tensor.is_mps or is_tracing(tensor):
        return tensor.to(device, **options)
    options.pop("non_blocking", None)  # torch would go on reading a source that may be dropped
    if tensor.is_mps:
        _core.graph.count_wait(tensor.device, tensor.nbytes if _is_dense(tensor) else 0)
    elif _is_dense(tensor) and not tensor.requires_grad and tensor.nbytes <= _MAX_STAGED_BYTES:
        source = tensor.to(**options)
        there = torch.empty(source.shape, dtype=source.dtype, device=device)
        _uploads().copy(there, source)
        return there
    else:
        _core.graph.count_wait(device, 0)
    return tensor.to(device, **options)


def uploaded(numbers: Sequence[float], prototype: Tensor) -> Tensor:
    """A tensor with the type and device of `prototype`."""
    return moved(torch.tensor(numbers, dtype=prototype.dtype, device="cpu"), prototype.device)


def read(tensor: Tensor) -> Any:
    """The values as a list, or as a number if the tensor has no dimensions."""
    _core.graph.count_wait(tensor.device, tensor.numel() * tensor.element_size())
    return tensor.tolist()


def _is_dense(tensor: Tensor) -> bool:
    return tensor.layout == torch.strided


@functools.cache
def _uploads() -> Uploads:
    return Uploads(torch.mps)
