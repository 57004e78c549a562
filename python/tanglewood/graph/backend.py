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
    """Return the CPU as a `torch.device`."""
    return torch.device("cpu")


def tensor(data: Any, dtype: torch.dtype | None = None) -> Tensor:
    """Return data as a tensor, without a copy where that is possible.

    Args:
        data: A number, which gives shape (1,); a sequence; an array; or a tensor.
        dtype: The dtype of the result; by default that of the data.
    """
    if isinstance(data, numbers.Number):
        data = [data]
    if isinstance(data, list) and data and isinstance(data[0], Tensor) and not data[0].dim():
        data = torch.stack(data)
    return torch.as_tensor(data, dtype=dtype)


def zeros(shape: Sequence[int], dtype: torch.dtype, ctx: Device) -> Tensor:
    """Return a tensor of zeros.

    Args:
        shape: The shape of the result.
        dtype: The dtype of the result.
        ctx: The device of the result.
    """
    return torch.zeros(shape, dtype=dtype, device=ctx)


def ones(shape: Sequence[int], dtype: torch.dtype, ctx: Device) -> Tensor:
    """Return a tensor of ones.

    Args:
        shape: The shape of the result.
        dtype: The dtype of the result.
        ctx: The device of the result.
    """
    return torch.ones(shape, dtype=dtype, device=ctx)


def full_1d(length: int, fill_value: float, dtype: torch.dtype, ctx: Device) -> Tensor:
    """Return a tensor of shape (length,) that holds one value.

    Args:
        length: Its length.
        fill_value: The value.
        dtype: The dtype of the result.
        ctx: The device of the result.
    """
    return torch.full((length,), fill_value, dtype=dtype, device=ctx)


def arange(start: int, stop: int, dtype: torch.dtype = int64, ctx: Device | None = None) -> Tensor:
    """Return consecutive numbers, with shape (stop - start,).

    Args:
        start: The first.
        stop: The bound, which is left out.
        dtype: The dtype of the result.
        ctx: The device of the result.
    """
    return torch.arange(start, stop, dtype=dtype, device=ctx)


def uniform(
    shape: Sequence[int], dtype: torch.dtype, ctx: Device, low: float, high: float
) -> Tensor:
    """Return uniform random numbers, drawn by torch's generator.

    Args:
        shape: The shape of the result.
        dtype: The dtype of the result.
        ctx: The device of the result.
        low: The least value.
        high: The bound, which is left out.
    """
    return torch.empty(shape, dtype=dtype, device=ctx).uniform_(low, high)


def randint(shape: Sequence[int], dtype: torch.dtype, ctx: Device, low: int, high: int) -> Tensor:
    """Return uniform random integers, drawn by torch's generator.

    Args:
        shape: The shape of the result.
        dtype: The dtype of the result.
        ctx: The device of the result.
        low: The least value.
        high: The bound, which is left out.
    """
    return torch.randint(low, high, shape, dtype=dtype, device=ctx)


def shape(input: Tensor) -> torch.Size:
    """Return the shape of a tensor.

    Args:
        input: A tensor.
    """
    return input.shape


def ndim(input: Tensor) -> int:
    """Return the number of dimensions of a tensor.

    Args:
        input: A tensor.
    """
    return input.dim()


def dtype(input: Tensor) -> torch.dtype:
    """Return the dtype of a tensor.

    Args:
        input: A tensor.
    """
    return input.dtype


def context(input: Tensor) -> torch.device:
    """Return the device of a tensor.

    Args:
        input: A tensor.
    """
    return input.device


def device_type(ctx: Device) -> str:
    """Return the kind of a device, such as "cpu" or "cuda".

    Args:
        ctx: The device.
    """
    return torch.device(ctx).type


def astype(input: Tensor, ty: torch.dtype) -> Tensor:
    """Return a tensor in another dtype.

    Args:
        input: A tensor.
        ty: The dtype.
    """
    return input.to(ty)


def copy_to(input: Tensor, ctx: Device, **kwargs: Any) -> Tensor:
    """Return `input.to(ctx)`. A copy to `mps` does not wait for the work queued there.

    Args:
        input: A tensor.
        ctx: The device of the result.
        **kwargs: Options of `Tensor.to`.
    """
    return _transfer.moved(input, torch.device(ctx), **kwargs)


def asnumpy(input: Tensor) -> Any:
    """Return a tensor as a dense numpy array, which shares its memory where it can.

    Args:
        input: A dense or sparse tensor, on any device.
    """
    return (input.to_dense() if input.is_sparse else input).numpy(force=True)


zerocopy_to_numpy = asnumpy


def as_scalar(data: Tensor) -> Any:
    """Return the only value of a tensor as a Python number.

    Args:
        data: A tensor.
    """
    return data.item()


def sum(input: Tensor, dim: int, keepdims: Any = False) -> Tensor:
    """Return the sums along a dimension.

    Args:
        input: A tensor.
        dim: The dimension along which to work.
        keepdims: Whether that dimension stays, with size 1.
    """
    return input.sum(dim, keepdim=keepdims)


def max(input: Tensor, dim: int) -> Tensor:
    """Return the maxima along a dimension, which is dropped.

    Args:
        input: A tensor.
        dim: The dimension along which to work.
    """
    return input.max(dim).values


def min(input: Tensor, dim: int) -> Tensor:
    """Return the minima along a dimension, which is dropped.

    Args:
        input: A tensor.
        dim: The dimension along which to work.
    """
    return input.min(dim).values


def argsort(input: Tensor, dim: int, descending: Any) -> Tensor:
    """Return the positions that sort a tensor along a dimension, in its shape.

    Args:
        input: A tensor.
        dim: The dimension along which to work.
        descending: Whether the largest come first.
    """
    return input.argsort(dim=dim, descending=descending)


def repeat(input: Tensor, repeats: Any, dim: int) -> Tensor:
    """Return a tensor with each slice along a dimension repeated in its place.

    Args:
        input: A tensor.
        repeats: How often: one number, or a tensor with one for each slice.
        dim: The dimension along which to work.
    """
    return input.repeat_interleave(repeats, dim)


def boolean_mask(input: Tensor, mask: Tensor) -> Tensor:
    """Return the rows that a mask marks.

    Args:
        input: A tensor.
        mask: A value for each row, which is not 0 for those to keep.
    """
    return input[mask.bool()]


def nonzero_1d(input: Tensor) -> Tensor:
    """Return the positions of the values that are not 0.

    Args:
        input: A tensor of one dimension.
    """
    return input.nonzero().flatten()


def replace_inf_with_zero(x: Tensor) -> Tensor:
    """Return a copy with 0 in place of each infinity.

    Args:
        x: A tensor.
    """
    return x.masked_fill(x.isinf(), 0)


def gather_row(data: Tensor, row_index: Tensor) -> Tensor:
    """Return some rows of a tensor, with shape (rows, ...).

    Args:
        data: A tensor.
        row_index: Row numbers, with shape (rows,).
    """
    return data.index_select(0, row_index)


def scatter_row(data: Tensor, row_index: Tensor, value: Tensor) -> Tensor:
    """Return a copy of a tensor with some rows replaced.

    Args:
        data: A tensor.
        row_index: Row numbers, with shape (rows,).
        value: The new rows, with shape (rows, ...).
    """
    return index_put(data, (row_index.long(),), value)


def narrow_row(x: Tensor, start: int, stop: int) -> Tensor:
    """Return a view of consecutive rows.

    Args:
        x: A tensor.
        start: The first row.
        stop: The row after the last.
    """
    return x[start:stop]


def slice_axis(data: Tensor, axis: int, begin: int, end: int) -> Tensor:
    """Return a view of a range along one dimension.

    Args:
        data: A tensor.
        axis: The dimension.
        begin: The first position.
        end: The position after the last.
    """
    return data.narrow(axis, begin, end - begin)


def attach_grad(x: Tensor) -> Tensor:
    """Return `x`, after making it require a gradient, or zeroing the one that it has.

    Args:
        x: A tensor.
    """
    if x.grad is None:
        return x.requires_grad_()
    x.grad.zero_()
    return x


def backward(x: Tensor, head_gradient: Tensor | None = None) -> None:
    """Add the gradients of a result to the tensors that it was computed from.

    Args:
        x: The result.
        head_gradient: The gradient of `x`, which a single value does not need.
    """
    if head_gradient is not None and head_gradient.shape == (1,):
        head_gradient = head_gradient.reshape(x.shape)
    torch.autograd.backward(x, head_gradient)


def grad(x: Tensor) -> Tensor | None:
    """Return the gradient that a tensor has gathered, or None.

    Args:
        x: A tensor.
    """
    return x.grad


def is_no_grad(x: Tensor) -> Any:
    """Return whether a tensor has no gradient, or one of zeros.

    Args:
        x: A tensor.
    """
    return x.grad is None or not x.grad.any()
