"""A strict stand-in for `torch.mps`, which runs shaders on the emulator over CPU tensors.

It binds arguments as torch's `csrc/mps/Module.cpp` does, and refuses both what torch refuses and
what torch would accept and get wrong.
"""

import ctypes
from array import array
from functools import partial

import torch

BUFFER_SLOTS = 31
MAX_INLINE_BYTES = 4096
MAX_LOCAL_BYTES = 32 << 10
EVENTS_BEHIND = 3


class Program(ctypes.Structure):
    """The first fields of `emulator_abi::Entry`."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("run", ctypes.c_void_p),
        ("max_threads", ctypes.c_uint),
        ("local_bytes", ctypes.c_ulong),
    )


def check(error):
    if error is not None:
        raise RuntimeError(error.decode())


def inline_bytes(argument):
    """What `setBytes` is given for an argument that is not a tensor."""
    values = argument if isinstance(argument, list | tuple) else [argument]
    if not values:
        raise RuntimeError("an empty list cannot be an argument")
    if not isinstance(values[0], int | float):
        raise RuntimeError(f"unsupported argument type {type(values[0]).__name__}")
    packed = array("q" if isinstance(values[0], int) else "f", values)
    if len(packed) * packed.itemsize > MAX_INLINE_BYTES:
        raise RuntimeError(f"setBytes takes at most {MAX_INLINE_BYTES} bytes")
    return torch.frombuffer(packed, dtype=torch.uint8).clone()


class Function:
    thread_execution_width = 32

    def __init__(self, mps, program):
        self._mps = mps
        self._program = program
        self.max_threads_per_threadgroup = program.contents.max_threads

    def _bound(self, argument):
        if not isinstance(argument, torch.Tensor):
            return inline_bytes(argument)
        if argument.dtype == torch.float64:
            raise TypeError("mps has no float64")
        if argument.numel() == 0:
            raise RuntimeError("an empty tensor has no buffer to bind")
        if not argument.is_contiguous():
            raise RuntimeError("strides would be ignored")
        return argument

    def __call__(self, *arguments, threads, group_size):
        if len(arguments) > BUFFER_SLOTS:
            raise RuntimeError(f"Metal has {BUFFER_SLOTS} buffer slots")
        if group_size > self.max_threads_per_threadgroup:
            raise ValueError(f"threadgroup size exceeds {self.max_threads_per_threadgroup}")
        if threads % group_size != 0:
            raise RuntimeError("`threads` counts threads, so the last group would be cut short")
        if threads >= 1 << 32:
            raise RuntimeError("a grid has fewer than 2^32 threads")
        tensors = [self._bound(argument) for argument in arguments]
        spans = [number for tensor in tensors for number in (tensor.data_ptr(), tensor.nbytes)]
        sizes = map(ctypes.c_uint64, (len(tensors), threads // group_size, group_size))
        as_array = (ctypes.c_uint64 * len(spans))(*spans)
        check(self._mps.emulator.emulator_dispatch(self._program, as_array, *sizes))


class Library:
    def __init__(self, mps, program):
        self._mps = mps
        self._program = program

    def __getattr__(self, name):
        if name.encode() != self._program.contents.name:
            raise RuntimeError(f"failed to create a function state object for {name}")
        if self._program.contents.local_bytes > MAX_LOCAL_BYTES:
            raise RuntimeError(f"{name}: its local memory exceeds {MAX_LOCAL_BYTES} bytes")
        return Function(self._mps, self._program)


class Event:
    """Passes late, as on a GPU that lags behind the host."""

    def __init__(self, mps):
        self._mps = mps
        self._place = None

    def record(self):
        self._place = self._mps.recorded = self._mps.recorded + 1
        self._mps.passed = max(self._mps.passed, self._place - EVENTS_BEHIND)

    def query(self):
        return self._place is not None and self._place <= self._mps.passed


class StandIn:
    """The functions of `torch.mps` and `torch.backends.mps` that the adapter calls."""

    def __init__(self, library):
        self.emulator = ctypes.CDLL(library)
        self.emulator.emulator_compile.restype = ctypes.c_char_p
        self.emulator.emulator_dispatch.restype = ctypes.c_char_p
        self.recorded = self.passed = 0  # events
        self.Event = partial(Event, self)

    def compile_shader(self, source):
        program = ctypes.POINTER(Program)()
        error = self.emulator.emulator_compile(source.encode("ascii"), ctypes.byref(program))
        if error is not None:
            raise SyntaxError(error.decode())
        return Library(self, program)

    def synchronize(self):
        """Work has already run, because torch's CPU ops would not wait for it."""
        self.passed = self.recorded

    def get_name(self):
        return "Metal emulator"

    def get_core_count(self):
        return 8

    def recommended_max_memory(self):
        return 8 << 30
