"""Downloaded pickles. They may hold containers, arrays and tensors, but no code."""

import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tanglewood.graph.data._raw import reading


def read_pickle(path: Path) -> Any:
    with path.open("rb") as file, reading(path):
        return _PlainData(file, encoding="latin1").load()


def _storage(data: bytes) -> Tensor:
    """A tensor's memory: five pickles, a count of 8 bytes, and the values.

    torch would load those pickles without restrictions.
    """
    file = io.BytesIO(data)
    dtype, count = [_StorageHeader(file).load() for _ in range(5)][3]
    values = np.frombuffer(data, np.dtype(dtype).newbyteorder("<"), count, file.tell() + 8)
    return torch.from_numpy(values.astype(dtype))


def _tensor(storage: Tensor, offset: int, shape: Any, strides: Any, *_: Any) -> Tensor:
    return storage.as_strided(shape, strides, offset)


_PLAIN = {
    *("numpy.ndarray", "numpy.dtype", "collections.defaultdict", "collections.OrderedDict"),
    *("__builtin__.list", "builtins.list", "__builtin__.object", "builtins.object"),
    *("__builtin__.bytes", "_codecs.encode", "copy_reg._reconstructor", "copyreg._reconstructor"),
}
# These have moved from one private module of NumPy to another.
_NUMPY = {
    "_reconstruct": np.empty(0).__reduce__()[0],
    "_frombuffer": np.empty(0).__reduce_ex__(5)[0],
    "scalar": np.int64(0).__reduce__()[0],
}
_TORCH = {"torch.storage._load_from_bytes": _storage, "torch._utils._rebuild_tensor_v2": _tensor}
_STORAGES = {
    f"torch.{name}Storage": dtype
    for name, dtype in zip(
        ("Double", "Float", "Half", "Long", "Int", "Short", "Char", "Byte", "Bool"),
        ("f8", "f4", "f2", "i8", "i4", "i2", "i1", "u1", "?"),
    )
}


class _PlainData(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        path = f"{module}.{name}"
        if module.startswith("scipy.sparse") and name in ("csr_matrix", "csc_matrix", "coo_matrix"):
            module = "scipy.sparse"
        elif module.startswith("numpy.") and name in _NUMPY:
            return _NUMPY[name]
        elif path in _TORCH:
            return _TORCH[path]
        elif path not in _PLAIN:
            raise pickle.UnpicklingError(f"it holds {path}, which is not plain data")
        return super().find_class(module, name)


class _StorageHeader(_PlainData):
    def find_class(self, module: str, name: str) -> Any:
        return _STORAGES.get(f"{module}.{name}") or super().find_class(module, name)

    def persistent_load(self, pid: Any) -> tuple[str, int]:
        _, dtype, _, _, count, *_ = pid
        return dtype, count
