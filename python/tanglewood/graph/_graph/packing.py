"""Sends graphs and tensors to other processes cheaply.

torch gives each tensor that it sends a file of shared memory, and a sampled batch has dozens. A
`PackedBatch` keeps its small tensors in one, and can leave out those that the receiver has already.
"""

import io
import math
import pickle
import weakref
from collections.abc import Hashable, Mapping
from multiprocessing.reduction import ForkingPickler
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.relation import Relation
from tanglewood.graph.frame import _Column

LARGE = 1 << 20  # bytes from which a tensor is worth a file of its own
_ALIGNMENT = 64

# The flat forms of large relations, so that every receiver maps the same one.
_flat_forms: weakref.WeakKeyDictionary[Any, tuple[Any, ...]] = weakref.WeakKeyDictionary()


class PackedBatch(NamedTuple):
    pickled: bytes
    tensors: list[Tensor]
    """The bytes of the small tensors, and then each large one."""


def pack(
    value: Any, known: Mapping[Hashable, Tensor] | None = None, large: float = math.inf
) -> PackedBatch:
    """Pickle `value`, naming the `known` tensors and keeping apart those of `large` bytes."""
    file = io.BytesIO()
    packer = _Packer(file, known or {}, large)
    packer.dump(value)
    small = torch.empty(packer.size or 1, dtype=torch.uint8)
    if torch.utils.data.get_worker_info() is not None:
        small.share_memory_()  # here a full /dev/shm raises; in the queue's thread it would hang
    for offset, tensor in packer.small:
        small[offset : offset + tensor.nbytes].view(tensor.dtype).view(tensor.shape).copy_(tensor)
    return PackedBatch(file.getvalue(), [small, *packer.apart])


def unpack(packed: PackedBatch, known: Mapping[Hashable, Tensor] | None = None) -> Any:
    """The value that was packed. Its tensors lie in the memory of `packed`."""
    return _Unpacker(packed, known or {}).load()


class _Packer(ForkingPickler):
    def __init__(self, file: io.BytesIO, known: Mapping[Hashable, Tensor], large: float) -> None:
        super().__init__(file)
        self.small: list[tuple[int, Tensor]] = []
        self.apart: list[Tensor] = []
        self.size = 0
        self._large = large
        self._known = {id(tensor): ("known", name) for name, tensor in known.items()}
        self._positions: dict[int, tuple[Any, ...]] = dict(self._known)

    def persistent_id(self, value: Any) -> tuple[Any, ...] | None:
        if not isinstance(value, Tensor):
            return None
        if id(value) not in self._positions and _is_plain(value):
            self._positions[id(value)] = self._place(value)
        return self._positions.get(id(value))

    def _place(self, tensor: Tensor) -> tuple[Any, ...]:
        if tensor.nbytes >= self._large:
            self.apart.append(tensor)
            return "apart", len(self.apart)
        offset = self.size
        self.size += -(-tensor.nbytes // _ALIGNMENT) * _ALIGNMENT
        self.small.append((offset, tensor))
        return "small", offset, tensor.dtype, tuple(tensor.shape)

    def reducer_override(self, value: Any) -> Any:
        if type(value) is Relation and value.device.type == "cpu":
            return _relation_over, _flattened(value)
        if type(value) is _Column and (id(value.storage) in self._known or _awaits_copy(value)):
            return _Column, value.state
        return NotImplemented


def _awaits_copy(column: _Column) -> bool:
    """Whether these are a part's old ids, which go once for all the features that they select."""
    storage, selections, move = column.state
    return not selections and move == {"device": storage.device, "copy": True}


def _is_plain(tensor: Tensor) -> bool:
    """Whether a tensor is no more than its bytes. The others are pickled as torch sees fit."""
    special = tensor.requires_grad or tensor.is_quantized or tensor.is_nested
    dense = tensor.is_cpu and tensor.layout == torch.strided
    return type(tensor) is Tensor and dense and not special


class _Unpacker(pickle.Unpickler):
    def __init__(self, packed: PackedBatch, known: Mapping[Hashable, Tensor]) -> None:
        super().__init__(io.BytesIO(packed.pickled))
        self._bytes = packed.tensors[0].numpy()
        self._tensors: dict[tuple[Any, ...], Tensor] = {
            **{("known", name): tensor for name, tensor in known.items()},
            **{("apart", i): tensor for i, tensor in enumerate(packed.tensors)},
        }

    def persistent_load(self, place: tuple[Any, ...]) -> Tensor:
        if place not in self._tensors:
            _, offset, dtype, shape = place
            if not (count := math.prod(shape)):
                return torch.empty(shape, dtype=dtype)
            # A storage of its own: to autograd and to torch.save, views of one would be one tensor.
            flat = torch.frombuffer(self._bytes, dtype=dtype, count=count, offset=offset)
            self._tensors[place] = flat.view(shape)
        return self._tensors[place]


class PackedValue:
    """Arrives in another process as the value itself."""

    def __init__(self, value: Any, large: float = math.inf) -> None:
        self._packed = pack(value, large=large)

    def __reduce__(self) -> tuple[Any, ...]:
        return unpack, (self._packed,)


def _reduce_relation(relation: Any) -> Any:
    if relation.device.type != "cpu":
        return relation.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
    words, *layout = _flattened(relation)
    # Nothing keeps a small form alive, so its file would close before a spawned child opened it.
    return _relation_over, (words if words.nbytes >= LARGE else words.numpy(), *layout)


def _flattened(relation: Any) -> tuple[Any, ...]:
    flat = _flat_forms.get(relation)
    if flat is None or flat[-1] != [relation.has_adjacency("src"), relation.has_adjacency("dst")]:
        flat = _core.graph.flatten_relation(relation)
        if flat[0].nbytes >= LARGE:
            _flat_forms[relation] = flat
    return flat


def _relation_over(words: Any, *layout: Any) -> Any:
    tensor = words if isinstance(words, Tensor) else torch.tensor(words, device="cpu")
    relation = _core.graph.relation_over(tensor, *layout)
    if tensor.is_shared():  # sending any other on would move its memory from under the relation
        _flat_forms[relation] = tensor, *layout
    return relation


ForkingPickler.register(Relation, _reduce_relation)
