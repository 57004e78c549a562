"""Finds the structure that was built from some index tensors, while they hold the same ids."""

import functools
import threading
import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from tanglewood import _core

T = TypeVar("T")

# Slices of one tensor could add entries without end. The oldest go once there are more than this
# many, and they cover the tensor more than twice.
_KEPT_ENTRIES = 8
_ENTRY_BYTES = 64  # what an entry counts for beyond its ids, so that empty ones count too


@dataclass(slots=True)
class _Entry(Generic[T]):
    value: T
    versions: list[tuple[weakref.ref[Tensor], int]] | None
    size: int
    watchers: list[weakref.ref[Any]]


class IndexCache(Generic[T]):
    """An entry lasts no longer than the memory of its tensors, which it does not keep alive.

    The tensors' addresses only select an entry. It is used if its own copy of the ids equals them;
    or, off the CPU, where comparing means waiting, if torch has counted no write to them since.
    """

    def __init__(self, holds: Callable[..., bool]) -> None:
        """`holds(value, *tensors)` compares the contents."""
        self._holds = holds
        self._by_storage: weakref.WeakKeyDictionary[Any, dict[Hashable, _Entry[T]]]
        self._by_storage = weakref.WeakKeyDictionary()
        self._adding = threading.RLock()

    def find(self, tensors: Sequence[Tensor], key: Hashable) -> T | None:
        entries = self._by_storage.get(tensors[0].untyped_storage())
        entry = entries and entries.get(_address(tensors, key))
        if not entry:
            return None
        if entry.versions is not None and _is_unchanged(tensors, entry.versions):
            return entry.value
        versions = _versions(tensors)
        _check_not_capturing(tensors[0])
        if not self._holds(entry.value, *tensors):
            return None
        entry.versions = versions
        return entry.value

    def add(
        self, tensors: Sequence[Tensor], key: Hashable, make: Callable[[], T], owner: Any = None
    ) -> T:
        """Keep `make()`, until a tensor's memory or `owner` goes. It must refer to neither."""
        _check_not_capturing(tensors[0])
        versions, value = _versions(tensors), make()
        storage, *others = (tensor.untyped_storage() for tensor in tensors)
        address, home = _address(tensors, key), weakref.ref(storage)

        def forget(_: object) -> None:
            if (alive := home()) is not None:
                self._by_storage.get(alive, {}).pop(address, None)

        watchers = [weakref.ref(each, forget) for each in (*others, owner) if each is not None]
        with self._adding:
            entries = self._by_storage.setdefault(storage, {})
            entries.pop(address, None)
            entries[address] = _Entry(value, versions, tensors[0].nbytes + _ENTRY_BYTES, watchers)
            oldest_first = list(entries.copy().items())
            excess = sum(entry.size for _, entry in oldest_first) - 2 * storage.nbytes()
            for old, entry in oldest_first[:-_KEPT_ENTRIES]:
                if excess > 0:
                    entries.pop(old, None)
                    excess -= entry.size
        return value


def _address(tensors: Sequence[Tensor], key: Hashable) -> Hashable:
    return key, *[(tensor.data_ptr(), tensor.shape, tensor.stride()) for tensor in tensors]


def _trusts_versions(tensor: Tensor) -> bool:
    return not tensor.is_cpu or _cpu_stands_in()


@functools.cache
def _cpu_stands_in() -> bool:
    """Whether `TANGLEWOOD_BACKEND` has sent the CPU's work to a GPU backend."""
    return bool(_core.runtime.find_backend("cpu").name != "cpu")


def _versions(tensors: Sequence[Tensor]) -> list[tuple[weakref.ref[Tensor], int]] | None:
    """Each tensor's count of writes, and its owner: only views of one base share a counter."""
    if not _trusts_versions(tensors[0]) or any(tensor.is_inference() for tensor in tensors):
        return None
    return [(weakref.ref(_base(tensor)), tensor._version) for tensor in tensors]


def _is_unchanged(tensors: Sequence[Tensor], seen: list[tuple[weakref.ref[Tensor], int]]) -> bool:
    for tensor, (base, version) in zip(tensors, seen):
        if base() is not _base(tensor) or tensor._version != version:
            return False
    return True


def _base(tensor: Tensor) -> Tensor:
    return tensor if tensor._base is None else tensor._base


def _check_not_capturing(tensor: Tensor) -> None:
    if tensor.is_cuda and torch.cuda.is_current_stream_capturing():
        raise _core.graph.DGLError(
            "new or changed index tensors cannot be read while a CUDA graph is captured: "
            "run the step once on the same tensors first, and make them outside inference mode"
        )
