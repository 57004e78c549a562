"""Holds the torch ops that the package calls on the CPU to what they may be on `mps`.

An op is refused unless `mps_ops.py` lists it. Ops that a test calls itself are left alone.
"""

import sys
from pathlib import Path

import mps_ops
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

import tanglewood

PACKAGE = f"{Path(tanglewood.__file__).parent}/"
WATCHED = PACKAGE + "graph/", PACKAGE + "_sparse/", PACKAGE + "_pyg/"
TORCH = f"{Path(torch.__file__).parent}/"
# These work on the host, wherever the graph is.
ON_THE_HOST = (
    *(f"{PACKAGE}graph/{name}" for name in ("data/", "multiprocessing.py")),
    *(f"{PACKAGE}graph/_graph/{name}" for name in ("foreign.py", "packing.py")),
    PACKAGE + "_pyg/sampling.py",
    PACKAGE + "graph/backend.py",  # other names for torch's ops, which are then the caller's choice
    # These pass on the calls that a message function makes.
    *(f"{PACKAGE}_sparse/fusion/{name}" for name in ("lazy.py", "node.py", "writes.py")),
    TORCH + "optim/",  # which counts its steps there
    *(TORCH + name for name in ("utils/data/", "distributed/", "multiprocessing/", "storage.py")),
)
COPIERS = PACKAGE + "_sparse/transfer.py", PACKAGE + "_sparse/mps.py"
# These operators are functions of ours, whose own ops are watched.
STAND_INS, IN_PYTHON = ("pyg", "torch_cluster"), torch.DispatchKey.CompositeExplicitAutograd


class MpsLimitError(BaseException):
    """No `except Exception` hides it, and no `pytest.raises` takes it for what it expects."""


def called_by_the_package(frame):
    while frame is not None:
        file = frame.f_code.co_filename
        if file.startswith(ON_THE_HOST):
            return False
        if not file.startswith((TORCH, __file__)):
            drawn_on_the_host = frame.f_code.co_name in ("choice", "_neighbor_sampler")
            return file.startswith(WATCHED) and not drawn_on_the_host
        frame = frame.f_back
    return False


def tensors_in(values):
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from tensors_in(value)


def objection(op, args, kwargs, result):
    """Why some version of torch or macOS would refuse this call or get it wrong, or None."""
    name = op.__name__.removesuffix(".default")
    given, made = list(tensors_in([*args, *kwargs.values()])), list(tensors_in([result]))
    if any(x.dtype == torch.float64 and x.dim() for x in given):
        return None  # a caller's own float64, which could not have reached the device
    if any(x.dtype == torch.float64 for x in made):
        return "mps has no float64"
    if name in mps_ops.VIEWS:
        return None
    if name not in mps_ops.ALLOWED:
        if op.has_kernel_for_dispatch_key(torch.DispatchKey.CompositeImplicitAutograd):
            return None  # it is made of other ops, and is seen whole only in inference mode
        known = mps_ops.FAULTY.get(op.overloadpacket.__name__.removesuffix("_"))
        return known or "nobody has checked it: see tests/metal/mps_ops.py"
    if name in mps_ops.FLOATING and not (given or made)[0].is_floating_point():
        return "it is checked for floating-point operands alone"
    if name.startswith(("index.", "index_put")) and any(
        x.dtype == torch.bool for x in tensors_in(args[1])
    ):
        return f"a mask as an index calls nonzero, and {mps_ops.FAULTY['nonzero']}"
    if name.startswith("sort"):
        along = kwargs.get("dim", args[1] if len(args) > 1 else -1)
        if along not in (-1, args[0].dim() - 1):
            return "a large sort may be wrong unless it runs along the last dimension"
    if name == "constant_pad_nd" and len(args[1]) > 6:
        return "padding of more than three dimensions has no kernel"
    if op._schema.is_mutable and name not in mps_ops.STRIDED_WRITES and not made[0].is_contiguous():
        return "on macOS 14 a write to a strided tensor may be lost"
    if name in mps_ops.NARROW and not fit_in_32_bits([*args, *made]):
        return "it may cut integers to 32 bits"
    return None


def fit_in_32_bits(values):
    numbers = [x for x in values if type(x) is int]
    for x in tensors_in(values):
        if x.dtype == torch.int64 and x.numel():
            numbers += map(int, x.aminmax())
    return all(-(2**31) <= number < 2**31 for number in numbers)


def may_cross(function, args, kwargs):
    """Whether a call could copy to or from a device. "cpu", spelled out, means the host."""
    if function in (Tensor.tolist, Tensor.cpu, Tensor.new_tensor):
        return True
    if function not in (Tensor.to, torch.tensor, torch.as_tensor):
        return False
    places = *args[1:2], kwargs.get("device")
    return any(isinstance(place, torch.device | Tensor) for place in places)


class NoUnseenCopies(TorchFunctionMode):
    """On the CPU these calls reach no op, so the dispatcher does not see them."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if may_cross(function, args, kwargs or {}):
            caller = sys._getframe(1)
            if called_by_the_package(caller) and caller.f_code.co_filename not in COPIERS:
                raise MpsLimitError(
                    f"{function.__name__} would drain the queue of mps unseen: use transfer.py"
                )
        return function(*args, **(kwargs or {}))


class MpsLimits(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self._our_nodes = set()  # of autograd, by number, since no frame of ours calls their ops
        self._next_node = torch.autograd._get_sequence_nr()

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # or each process would import the compiler, and each op pass through it

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.namespace in STAND_INS and op.has_kernel_for_dispatch_key(IN_PYTHON):
            with self:
                return op._op_dk(IN_PYTHON, *args, **(kwargs or {}))
        ours = called_by_the_package(sys._getframe(1))
        if not ours and (node := torch._C._current_autograd_node()) is not None:
            ours = node._sequence_nr() in self._our_nodes
        first, self._next_node = self._next_node, torch.autograd._get_sequence_nr()
        result = op(*args, **(kwargs or {}))
        if ours:
            self._our_nodes.update(range(first, self._next_node))
            if reason := objection(op, args, kwargs or {}, result):
                kinds = [str(x.dtype) for x in tensors_in(args)]
                raise MpsLimitError(f"{op} on {kinds} cannot be used on mps: {reason}")
        return result
