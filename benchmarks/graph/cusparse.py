"""cuSPARSE's generic API, in the copy of the library that torch has loaded."""

import ctypes
from collections.abc import Callable
from ctypes import byref, c_float, c_int64, c_size_t, c_void_p
from functools import cache
from typing import Any

import torch
from torch import Tensor

FLOAT32, INT32, ROW_MAJOR, PLAIN, TRANSPOSED = 0, 2, 2, 0, 1
SPMM_ALGORITHMS = {"1": 4, "2": 6, "3": 12}  # CUSPARSE_SPMM_CSR_ALG1 to 3


def call(name: str, *arguments: Any) -> None:
    passed = [c_void_p(a.data_ptr()) if isinstance(a, Tensor) else a for a in arguments]
    if status := getattr(_library(), f"cusparse{name}")(*passed):
        raise RuntimeError(f"cusparse{name} returned {status}")


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL("libcusparse.so.12")


def _made(name: str, *arguments: Any) -> c_void_p:
    handle = c_void_p()
    call(name, byref(handle), *arguments)
    return handle


@cache
def _context() -> c_void_p:
    return _made("Create")


def _dense(x: Tensor) -> c_void_p:
    return _made("CreateDnMat", *map(c_int64, (*x.shape, x.shape[1])), x, FLOAT32, ROW_MAJOR)


def _sparse(offsets: Tensor, columns: Tensor, values: Tensor) -> c_void_p:
    sizes = map(c_int64, (len(offsets) - 1, len(offsets) - 1, len(columns)))
    return _made("CreateCsr", *sizes, offsets, columns, values, INT32, INT32, 0, FLOAT32)


def _prepared(
    name: str, second: int, matrices: list[c_void_p], algorithm: int, used: list[Tensor]
) -> Callable[[], Tensor]:
    """A call that returns the last of the tensors that it uses. Preprocessing is done here."""
    a, b, c = matrices
    one, zero, size = byref(c_float(1)), byref(c_float(0)), c_size_t()
    arguments = _context(), PLAIN, second, one, a, b, zero, c, FLOAT32, algorithm
    call(f"{name}_bufferSize", *arguments, byref(size))
    scratch = torch.empty(size.value + 16, dtype=torch.uint8, device=used[0].device)
    call(f"{name}_preprocess", *arguments, scratch)

    def run() -> Tensor:
        call(name, *arguments, scratch)
        return used[-1]

    return run


def spmm(offsets: Tensor, columns: Tensor, x: Tensor, algorithm: int) -> Callable[[], Tensor]:
    ones, out = x.new_ones(len(columns)), torch.zeros_like(x)
    matrices = [_sparse(offsets, columns, ones), _dense(x), _dense(out)]
    return _prepared("SpMM", PLAIN, matrices, algorithm, [ones, out])


def sddmm(offsets: Tensor, columns: Tensor, src: Tensor, dst: Tensor) -> Callable[[], Tensor]:
    out = src.new_zeros(len(columns))
    matrices = [_dense(dst), _dense(src), _sparse(offsets, columns, out)]
    return _prepared("SDDMM", TRANSPOSED, matrices, 0, [out])
