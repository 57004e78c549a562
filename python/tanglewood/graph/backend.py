"""DGL's names for a few of torch's functions, which packages built on it import."""

import numbers
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor

from tanglewood._sparse import transfer as _transfer
from tanglewood.graph._graph.ids import Device
from tanglewood.graph._graph.index_put import index_put

backend_name = "pytorch"

float16, bfloat16, float32, float64 = torch.float16, torch.bfloat16, torch.float32, torch.float64
uint8, int8, int16, int32, int64 = torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64
bool: Any = torch.bool
data_type_dict = {
    str(kind).removeprefix("torch."): kind
    for kind in (float16, bfloat16, float32, float64, uint8, int8, int16, int32, int64, bool)
}

cat, stack, reshape, squeeze, unsqueeze = (
    torch.cat,
    torch.stack,
    torch.reshape,
    torch.squeeze,
    torch.unsqueeze,
)
split, mean, softmax, exp, sqrt, abs = (
    torch.split,
    torch.mean,
    torch.softmax,
    torch.exp,
    torch.sqrt,
    torch.abs,
)
zeros_like, clone, unique, equal = torch.zeros_like, torch.clone, torch.unique, torch.eq
argmax, reduce_sum, is_tensor, swapaxes = torch.argmax, torch.sum, torch.is_tensor, torch.swapaxes
zerocopy_from_numpy = torch.as_tensor
no_grad, record_grad = torch.no_grad, nullcontext


def cpu() -> torch.device:
    return torch.device("cpu")


def tensor(data: Any, dtype: torch.dtype | None = None) -> Tensor:
    if isinstance(data, numbers.Number):
        data = [data]
    if isinstance(data, list) and data and isinstance(data[0], Tensor) and not data[0].dim():
        data = torch.stack(data)
    return torch.as_tensor(data, dtype=dtype)


def zeros(shape: Sequence[int], dtype: torch.dtype, ctx: Device) -> Tensor:
    return torch.zeros(shape, dtype=dtype, device=ctx)


def ones(shape: Sequence[int], dtype: torch.dtype, ctx: Device) -> Tensor:
    return torch.ones(shape, dtype=dtype, device=ctx)


def full_1d(length: int, fill_value: float, dtype: torch.dtype, ctx: Device) -> Tensor:
    return torch.full((length,), fill_value, dtype=dtype, device=ctx)


def arange(start: int, stop: int, dtype: torch.dtype = int64, ctx: Device | None = None) -> Tensor:
    return torch.arange(start, stop, dtype=dtype, device=ctx)


def uniform(
    shape: Sequence[int], dtype: torch.dtype, ctx: Device, low: float, high: float
) -> Tensor:
    return torch.empty(shape, dtype=dtype, device=ctx).uniform_(low, high)


def randint(shape: Sequence[int], dtype: torch.dtype, ctx: Device, low: int, high: int) -> Tensor:
    return torch.randint(low, high, shape, dtype=dtype, device=ctx)


def shape(input: Tensor) -> torch.Size:
    return input.shape


def ndim(input: Tensor) -> int:
    return input.dim()


def dtype(input: Tensor) -> torch.dtype:
    return input.dtype


def context(input: Tensor) -> torch.device:
    return input.device


def device_type(ctx: Device) -> str:
    return torch.device(ctx).type


def astype(input: Tensor, ty: torch.dtype) -> Tensor:
    return input.to(ty)


def copy_to(input: Tensor, ctx: Device, **kwargs: Any) -> Tensor:
    """`input.to(ctx)`, which on `mps` does not wait for the work queued there."""
    return _transfer.moved(input, torch.device(ctx), **kwargs)


def asnumpy(input: Tensor) -> Any:
    return (input.to_dense() if input.is_sparse else input).numpy(force=True)


zerocopy_to_numpy = asnumpy


def as_scalar(data: Tensor) -> Any:
    return data.item()


def sum(input: Tensor, dim: int, keepdims: Any = False) -> Tensor:
    return input.sum(dim, keepdim=keepdims)


def max(input: Tensor, dim: int) -> Tensor:
    return input.max(dim).values


def min(input: Tensor, dim: int) -> Tensor:
    return input.min(dim).values


def argsort(input: Tensor, dim: int, descending: Any) -> Tensor:
    return input.argsort(dim=dim, descending=descending)


def repeat(input: Tensor, repeats: Any, dim: int) -> Tensor:
    return input.repeat_interleave(repeats, dim)


def boolean_mask(input: Tensor, mask: Tensor) -> Tensor:
    return input[mask.bool()]


def nonzero_1d(input: Tensor) -> Tensor:
    return input.nonzero().flatten()


def replace_inf_with_zero(x: Tensor) -> Tensor:
    return x.masked_fill(x.isinf(), 0)


def gather_row(data: Tensor, row_index: Tensor) -> Tensor:
    return data.index_select(0, row_index)


def scatter_row(data: Tensor, row_index: Tensor, value: Tensor) -> Tensor:
    return index_put(data, (row_index.long(),), value)


def narrow_row(x: Tensor, start: int, stop: int) -> Tensor:
    return x[start:stop]


def slice_axis(data: Tensor, axis: int, begin: int, end: int) -> Tensor:
    return data.narrow(axis, begin, end - begin)


def attach_grad(x: Tensor) -> Tensor:
    if x.grad is None:
        return x.requires_grad_()
    x.grad.zero_()
    return x


def backward(x: Tensor, head_gradient: Tensor | None = None) -> None:
    if head_gradient is not None and head_gradient.shape == (1,):
        head_gradient = head_gradient.reshape(x.shape)
    torch.autograd.backward(x, head_gradient)


def grad(x: Tensor) -> Tensor | None:
    return x.grad


def is_no_grad(x: Tensor) -> Any:
    return x.grad is None or not x.grad.any()
