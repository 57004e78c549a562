"""Runs our Metal kernels in order with torch's own work, through `torch.mps.compile_shader`."""

import threading
from collections import deque
from typing import Any

import torch

from tanglewood import _core
from tanglewood._sparse.tracing import uncompiled

Buffer = tuple[torch.Tensor, int, int]
"""A contiguous tensor, and an offset and a length in bytes."""

_SLOTS = 30


def _bytes_of(buffer: Buffer) -> torch.Tensor:
    tensor, offset, length = buffer
    flat = tensor.detach().as_strided((tensor.numel(),), (1,))
    return flat.view(torch.uint8).narrow(0, offset, length)


class Uploads:
    """Copies to the device that do not wait for it.

    A blocking copy drains the queue. The other kind reads the host's memory only when the GPU gets
    to it, and not every torch keeps that memory alive until then.
    """

    def __init__(self, mps: Any) -> None:
        self._mps = mps
        self._pending: deque[tuple[Any, torch.Tensor]] = deque()  # an event after each copy
        self._dropping = threading.Lock()  # or one thread could drop what another had not queried

    def copy(self, to: torch.Tensor, source: torch.Tensor) -> None:
        """Queue a copy to a contiguous tensor of the same type and shape."""
        with self._dropping:
            while self._pending and self._pending[0][0].query():
                self._pending.popleft()
        # With other strides than the target's, torch would block.
        staged = torch.empty(to.shape, dtype=to.dtype, device="cpu").copy_(source)
        to.copy_(staged, non_blocking=True)
        done = self._mps.Event()
        done.record()
        self._pending.append((done, staged))


class Stream:
    """What a queue does, in terms of `torch.mps` or of a stand-in for it.

    The core calls these methods. After a graph break, Dynamo would trace each as a new function.
    """

    def __init__(self, mps: Any, device: torch.device) -> None:
        self._mps = mps
        self._uploads = Uploads(mps)
        self.functions: dict[int, Any] = {}  # by the kernel's id
        # torch refuses None for an absent buffer, and Metal refuses an empty one.
        self._placeholders = torch.empty(_SLOTS, 256, dtype=torch.uint8, device=device).unbind()

    @uncompiled
    def compile(self, kernel: Any) -> Any:
        """Return the function that launches a kernel."""
        function = getattr(self._mps.compile_shader(_core.metal.source(kernel)), kernel.name)
        _core.metal.check_pipeline(
            kernel, function.thread_execution_width, function.max_threads_per_threadgroup
        )
        return function

    @uncompiled
    def launch(
        self, function: Any, words: list[int], buffers: list[Buffer | None], groups: int, size: int
    ) -> None:
        """Queue a kernel. torch binds a list of ints as 64-bit words, and a view at its offset."""
        tensors = [
            absent if at is None else at[0] if at[2] == at[0].nbytes else _bytes_of(at)
            for at, absent in zip(buffers, self._placeholders, strict=False)
        ]
        function(words, *tensors, threads=groups * size, group_size=size)

    @uncompiled
    def commit(self) -> None:
        """End torch's command buffer, without waiting: recording an event does that."""
        self._mps.Event().record()

    @uncompiled
    def write(self, to: Buffer, data: bytearray) -> None:
        """Queue a copy to the device."""
        self._uploads.copy(_bytes_of(to), torch.frombuffer(data, dtype=torch.uint8))

    @uncompiled
    def read(self, buffer: Buffer) -> torch.Tensor:
        """Return the bytes on the host, after the work queued so far."""
        return _bytes_of(buffer).cpu()

    @uncompiled
    def wait(self) -> None:
        """Wait for the work queued so far."""
        self._mps.synchronize()


def mps_backend(mps: Any, chip: Any, device: torch.device, name: str) -> Any:
    """Return a backend whose buffers are tensors on `device`, and which is counted under `name`.

    `mps` is `torch.mps` and `chip` is `torch.backends.mps`, or stand-ins for them.
    """
    _core.metal.check_not_forked()
    description = chip.get_name(), chip.get_core_count(), mps.recommended_max_memory()
    return _core.metal.mps_backend(Stream(mps, device), name, *description)
