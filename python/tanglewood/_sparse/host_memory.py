"""Host memory that a GPU reads where it lies, and how much room the GPU has for copies of it."""

import contextlib
import os
from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor

from tanglewood._system import has_windows_drivers


class _Locked:
    """Keeps a storage page-locked. The tensors that torch makes of it keep it alive."""

    def __init__(self, storage: torch.UntypedStorage, device: torch.device) -> None:
        self._bytes, self._device = torch.empty(0, dtype=torch.uint8).set_(storage), device
        self.start, self.stop = storage.data_ptr(), storage.data_ptr() + storage.nbytes()
        self._process, self._is_ours = os.getpid(), False
        if not self._bytes.is_pinned():
            portable_and_mapped = 3
            status = _runtime().cudaHostRegister(self.start, storage.nbytes(), portable_and_mapped)
            torch.cuda.check_error(status)
            self._is_ours = True
        interface = {"shape": (len(self._bytes),), "typestr": "|u1", "data": (self.start, False)}
        self.__cuda_array_interface__ = {**interface, "version": 2}

    def holds(self, start: int, stop: int) -> bool:
        """`share_memory_` moves a storage, and its old addresses may then be another's."""
        return self._bytes.data_ptr() == self.start <= start and stop <= self.stop

    def __del__(self) -> None:
        with contextlib.suppress(Exception):  # at exit, torch may be gone
            if self._process == os.getpid():  # a forked process must leave CUDA alone
                torch.cuda.synchronize(self._device)
                if self._is_ours:
                    _runtime().cudaHostUnregister(self.start)


def _runtime() -> Any:
    return torch.cuda.cudart()


_locks: WeakSet[_Locked] = WeakSet()


def reads_host_memory(device: torch.device) -> bool:
    """On `mps` and `xpu`, torch makes no tensor over memory that the host allocated. ROCm and
    Windows give locked memory a second address for the GPU, which torch does not tell.
    """
    return device.type == "cuda" and torch.version.hip is None and not has_windows_drivers()


def mapped(tensor: Tensor, device: torch.device) -> Tensor | None:
    """A tensor on `device` over the same memory, or None if that cannot be page-locked."""
    storage = tensor.untyped_storage()
    start, stop = storage.data_ptr(), storage.data_ptr() + storage.nbytes()
    # Views of one NumPy array have storages that overlap, and memory can be locked only once.
    lock = next((each for each in _locks if each.start < stop and start < each.stop), None)
    if lock is not None and not lock.holds(start, stop):
        return None
    with torch.cuda.device(device), torch.inference_mode(False):
        try:
            _locks.add(lock := lock or _Locked(storage, device))
        except torch.cuda.CudaError:  # a file that is mapped for reading, or too much memory
            with contextlib.suppress(RuntimeError):  # CUDA tells the next launch of the error too
                torch.zeros(1, device=device).add_(1)
            return None
        there = torch.as_tensor(lock).untyped_storage()
        offset, misalignment = divmod(tensor.data_ptr() - lock.start, tensor.element_size())
        if misalignment or there.device != device:  # it may be locked for another GPU
            return None
        view = torch.empty(0, dtype=tensor.dtype, device=device)
        return view.set_(there, offset, tensor.shape, tensor.stride())


def spare_bytes(device: torch.device) -> int:
    """What torch could still allocate on the device, within any limit set for this process."""
    free, total = torch.cuda.mem_get_info(device)
    fraction = getattr(torch.cuda, "get_per_process_memory_fraction", lambda _: 1.0)(device)
    reserved = torch.cuda.memory_reserved(device)
    # What torch has reserved is what a training step has needed so far.
    return max(0, min(free, int(fraction * total) - reserved))
