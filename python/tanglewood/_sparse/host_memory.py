"""Host memory that a GPU reads where it lies, and how much room the GPU has for copies of it."""

import contextlib
import os
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor


class _Locked:
    """Keeps a storage page-locked. The tensors that torch makes of it keep it alive."""

    def __init__(self, storage: torch.UntypedStorage) -> None:
        self._bytes = torch.empty(0, dtype=torch.uint8).set_(storage)
        self._owner = None
        address, size = storage.data_ptr(), storage.nbytes()
        if not self._bytes.is_pinned():
            portable_and_mapped = 3
            torch.cuda.check_error(_runtime().cudaHostRegister(address, size, portable_and_mapped))
            self._owner = os.getpid()
        interface = {"shape": (size,), "typestr": "|u1", "data": (address, False), "version": 2}
        self.__cuda_array_interface__ = interface

    def __del__(self) -> None:
        with contextlib.suppress(Exception):  # at exit, torch may be gone
            if self._owner == os.getpid():  # a forked process must leave CUDA alone
                torch.cuda.synchronize()
                _runtime().cudaHostUnregister(self._bytes.data_ptr())


def _runtime() -> Any:
    return torch.cuda.cudart()


_locked: WeakValueDictionary[int, _Locked] = WeakValueDictionary()


def reads_host_memory(device: torch.device) -> bool:
    """On `mps` and `xpu`, torch makes no tensor over memory that the host allocated."""
    return device.type == "cuda"


def mapped(tensor: Tensor, device: torch.device) -> Tensor | None:
    """A tensor on `device` over the same memory, or None if that cannot be page-locked."""
    storage = tensor.untyped_storage()
    with torch.cuda.device(device), torch.inference_mode(False):
        try:
            locked = _locked.get(storage.data_ptr()) or _Locked(storage)
        except torch.cuda.CudaError:  # a file that is mapped for reading, or too much memory
            with contextlib.suppress(RuntimeError):  # CUDA tells the next launch of the error too
                torch.zeros(1, device=device).add_(1)
            return None
        _locked[storage.data_ptr()] = locked
        there = torch.as_tensor(locked).untyped_storage()
        if there.device != device:  # it was locked for another GPU of this process
            return None
        view = torch.empty(0, dtype=tensor.dtype, device=device)
        return view.set_(there, tensor.storage_offset(), tensor.shape, tensor.stride())


def spare_bytes(device: torch.device) -> int:
    """What torch could still allocate on the device, within any limit set for this process."""
    free, total = torch.cuda.mem_get_info(device)
    fraction = getattr(torch.cuda, "get_per_process_memory_fraction", lambda _: 1.0)(device)
    reserved = torch.cuda.memory_reserved(device)
    # What torch has reserved is what a training step has needed so far.
    return max(0, min(free, int(fraction * total) - reserved))
