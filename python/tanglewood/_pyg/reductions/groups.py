"""The items along one axis of a tensor, in groups, as a relation from each item to its group.

The other axes are batch axes if the grouping varies along them, and else columns. Kernels see a
matrix with a row for each batch and item.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from tanglewood._sparse.cache import IndexCache
from tanglewood._sparse.ops.operands import kernels
from tanglewood._sparse.ops.sddmm import sddmm_copy
from tanglewood._sparse.ops.segments import segments_of
from tanglewood._sparse.relation import GraphError, Relation, TracedRelation
from tanglewood._sparse.tracing import is_tracing
from tanglewood._sparse.transfer import read


@dataclass(frozen=True, slots=True)
class Groups:
    relation: Relation
    dim: int
    batch_axes: tuple[int, ...]
    length: int
    """The number of items in each batch."""
    size: int
    """The number of groups in each batch, without margins."""
    has_margins: bool = False
    """Whether a first and a last group take the items before and after the offsets."""

    def rows(self, x: Tensor) -> Tensor:
        """A tensor as a matrix."""
        order, leading = self._order(x.dim()), len(self.batch_axes) + 1
        moved = x.permute(order) if self._moves_axes else x
        shape = math.prod(moved.shape[:leading]), math.prod(moved.shape[leading:])
        return moved if moved.shape == shape else moved.reshape(shape)

    def of_items(self, rows: Tensor, like: Sequence[int]) -> Tensor:
        """A matrix with a row for each item as a tensor, whose other axes are those of `like`."""
        return self._restored(rows, like, self.length).contiguous()

    def of_groups(self, rows: Tensor, like: Sequence[int]) -> Tensor:
        """The same for a matrix with a row for each group."""
        if not self.has_margins:
            return self._restored(rows, like, self.size).contiguous()
        return self._restored(rows, like, self.size + 2).narrow(self.dim, 1, self.size).contiguous()

    def spread(self, x: Tensor) -> Tensor:
        """Give each item the values of its group, or 0 if it has none."""
        if self.has_margins:
            margin = x.new_zeros(resized(x.shape, self.dim, 1))
            x = torch.cat([margin, x, margin], self.dim)
        return self.of_items(sddmm_copy(self.relation, "v", self.rows(x)), x.shape)

    def without_columns(self, shape: Sequence[int]) -> list[int]:
        """The shape with 1 for each column axis."""
        kept = *self.batch_axes, self.dim
        return [extent if axis in kept else 1 for axis, extent in enumerate(shape)]

    @property
    def _moves_axes(self) -> bool:
        return self.dim != 0 or bool(self.batch_axes)

    def _order(self, rank: int) -> list[int]:
        return _axis_order(self.batch_axes, self.dim, rank)

    def _restored(self, rows: Tensor, like: Sequence[int], extent: int) -> Tensor:
        shape, order = resized(like, self.dim, extent), self._order(len(like))
        moved = tuple(shape[axis] for axis in order)
        x = rows if rows.shape == moved else rows.view(moved)
        return x.permute([order.index(a) for a in range(len(order))]) if self._moves_axes else x


def by_index(index: Tensor, shape: Sequence[int], dim: int, size: int | None) -> Groups:
    """`index` names the group of each item of a tensor of this shape."""
    (index, batch_axes), length = aligned_index(index, shape, dim), shape[dim]
    batches = math.prod(shape[axis] for axis in batch_axes)
    if not batches:
        size = size or 0
    elif size is None and (batch_axes or is_tracing(index)):
        size = index_bound(index)

    def build() -> Relation:
        ids, total = _by_batch(index, batch_axes, dim), size
        if size is not None and batch_axes:
            total = batches * size
            firsts = torch.arange(batches, device=ids.device).unsqueeze(1) * size
            # An index that is out of range must not land in the next batch.
            ids = torch.where((ids >= 0) & (ids < size), ids + firsts, -1)
            if not is_tracing(index):
                kernels.groups_of(index, size)  # for an error that names the value
        if total is None or not is_tracing(index):
            return kernels.groups_of(ids, total)
        items = torch.arange(batches * length, dtype=torch.int32, device=ids.device)
        return TracedRelation(items, ids.reshape(-1), batches * length, total)

    relation = _cached(index, ("index", dim, size), build)
    return Groups(relation, dim, batch_axes, length, relation.num_dst if size is None else size)


def by_offsets(offsets: Tensor, shape: Sequence[int], dim: int) -> Groups:
    """Group i holds the items from `offsets[i]` up to `offsets[i + 1]`."""
    offsets, batch_axes = _aligned(offsets, shape, dim, "indptr")
    if offsets.shape[dim] == 0:
        offsets = offsets.new_zeros(resized(offsets.shape, dim, 1))
    length = shape[dim]

    def build() -> Relation:
        inner = _by_batch(offsets, batch_axes, dim)
        ends = inner.shape[0], 1
        bounds = torch.cat([inner.new_zeros(ends), inner, inner.new_full(ends, length)], 1)
        lengths = (bounds[:, 1:] - bounds[:, :-1]).reshape(-1)
        try:
            return segments_of(lengths, inner.shape[0] * length)
        except GraphError as error:
            raise GraphError(f"the offsets must ascend between 0 and {length} ({error})") from None

    relation = _cached(offsets, ("offsets", dim, length), build)
    return Groups(relation, dim, batch_axes, length, offsets.shape[dim] - 1, has_margins=True)


def aligned_index(index: Tensor, shape: Sequence[int], dim: int) -> tuple[Tensor, tuple[int, ...]]:
    """`_aligned`, with an entry for each item."""
    index, batch_axes = _aligned(index, shape, dim, "index")
    if index.shape[dim] == shape[dim]:
        return index, batch_axes
    if index.shape[dim] != 1:
        raise GraphError(f"the index has {index.shape[dim]} entries for {shape[dim]} items")
    return index.expand(resized(index.shape, dim, shape[dim])), batch_axes


def _aligned(
    ids: Tensor, shape: Sequence[int], dim: int, name: str
) -> tuple[Tensor, tuple[int, ...]]:
    """A view of the same rank as `shape`, with 1 wherever it is broadcast, and its batch axes.

    A vector lies along `dim`. Any other tensor's axes are the first ones.
    """
    if ids.dtype not in (torch.int32, torch.int64):
        raise GraphError(f"{name} must be int32 or int64, not {ids.dtype}")
    if ids.dim() == 1:
        return ids.view(resized([1] * len(shape), dim, ids.shape[0])), ()
    others = [axis for axis in range(ids.dim()) if axis != dim and ids.shape[axis] != 1]
    if ids.dim() > len(shape) or any(ids.shape[axis] != shape[axis] for axis in others):
        raise GraphError(f"{name} of shape {tuple(ids.shape)} does not broadcast to {tuple(shape)}")
    for axis in others:
        if ids.stride(axis) == 0 and ids.shape[axis] > 0:
            ids = ids.narrow(axis, 0, 1)
    batch_axes = tuple(axis for axis in others if ids.shape[axis] != 1)
    return ids[(..., *[None] * (len(shape) - ids.dim()))], batch_axes


def index_bound(index: Tensor) -> int:
    """The largest index plus one."""
    if not is_tracing(index):
        return kernels.id_bound(index)
    return int(index.max()) + 1 if index.numel() else 0


def checked_axis(dim: int, x: Tensor) -> int:
    if not -x.dim() <= dim < x.dim():
        raise GraphError(f"a tensor of shape {tuple(x.shape)} has no axis {dim}")
    return dim % x.dim()


def resized(shape: Sequence[int], dim: int, extent: int) -> list[int]:
    return [*shape[:dim], extent, *shape[dim + 1 :]]


def _axis_order(batch_axes: tuple[int, ...], dim: int, rank: int) -> list[int]:
    leading = [*batch_axes, dim]
    return leading + [axis for axis in range(rank) if axis not in leading]


def _by_batch(ids: Tensor, batch_axes: tuple[int, ...], dim: int) -> Tensor:
    batches = math.prod(ids.shape[axis] for axis in batch_axes)
    return ids.permute(_axis_order(batch_axes, dim, ids.dim())).reshape(batches, ids.shape[dim])


def _holds(entry: tuple[Relation, Tensor], ids: Tensor) -> bool:
    return not read((entry[1] != ids).any())


# Layers reduce by the same tensor again and again, and sorting it costs more than a reduction.
_relations: IndexCache[tuple[Relation, Tensor]] = IndexCache(_holds)


def _cached(ids: Tensor, key: Hashable, build: Callable[[], Relation]) -> Relation:
    if is_tracing(ids):
        return build()
    found = _relations.find((ids,), key)
    return (found or _relations.add((ids,), key, lambda: (build(), ids.clone())))[0]
