"""Node and edge ids as users pass them: numbers, sequences, arrays or tensors."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.tracing import is_tracing
from tanglewood._sparse.transfer import moved, read
from tanglewood.graph._errors import GraphAssertionError
from tanglewood.graph.base import DGLError

Ids = Any
Device = torch.device | str | int

ID_TYPES = (torch.int32, torch.int64)
MAX_IDS = 2**31 - 1
WAIT_COST = 1 << 24  # about the values that a GPU passes over in the time of a few waits for it


def check_idtype(idtype: torch.dtype) -> None:
    if idtype not in ID_TYPES:
        raise DGLError(f"idtype must be torch.int32 or torch.int64, not {idtype}")


def check_fits(largest: int, idtype: torch.dtype, name: str) -> None:
    if largest > torch.iinfo(idtype).max:
        raise DGLError(f"{name} is {largest}, which does not fit in {idtype}")


def is_scalar(ids: Ids) -> bool:
    return isinstance(ids, int | np.integer)


def host_array(values: Any) -> NDArray[Any]:
    """Numbers from anything but a tensor: an array or a column, a collection, or an iterator."""
    indexed = hasattr(values, "__getitem__") or hasattr(values, "__array__")
    if isinstance(values, Iterable) and not indexed:
        values = list(values)
    if isinstance(values, list | tuple) and values and isinstance(values[0], Tensor):
        single = all(isinstance(item, Tensor) and item.numel() == 1 for item in values)
        values = read(torch.cat([item.view(1) for item in values])) if single else values
    array = np.asarray(values)
    return np.array(array.tolist()) if array.dtype == object else array


def id_tensor(ids: Ids, name: str) -> Tensor:
    """One dimension of integers. A tensor keeps its type and device; all else becomes int64."""
    if isinstance(ids, Tensor):
        if ids.dtype not in ID_TYPES:
            if ids.numel():
                raise DGLError(f"{name} must hold int32 or int64 ids, not {ids.dtype}")
            ids = ids.long()
    else:
        array = host_array(ids)
        whole = array.dtype.kind in "iu" or (array.dtype.kind == "f" and (array % 1 == 0).all())
        if array.size and not whole:
            raise DGLError(f"{name} must hold integer ids, not {array.dtype}")
        if array.size and array.dtype.kind != "i":
            check_fits(int(abs(array).max()), torch.int64, f"an id in {name}")
        ids = torch.from_numpy(array.astype(np.int64))
    if ids.dim() > 1:
        raise DGLError(f"{name} must have one dimension, not shape {tuple(ids.shape)}")
    if ids.numel() > MAX_IDS:
        raise DGLError(f"{name} holds {ids.numel()} ids, and the limit is {MAX_IDS}")
    tensor: Tensor = ids if ids.dim() else ids.view(1)
    return tensor


def check_range(ids: Tensor, limit: int, name: str) -> None:
    try:
        if _core.graph.id_bound(ids) <= limit:
            return
    except DGLError:  # for a bad id, the search on the host has the better message
        if is_tracing(ids):
            raise
    _check_on_host(np.array(read(ids)), limit, name)


def _check_on_host(ids: NDArray[np.int64], limit: int, name: str) -> None:
    if ids.size and ids.min() < 0:
        raise DGLError(f"{name} holds the negative id {ids.min()}")
    if ids.size and ids.max() >= limit:
        raise GraphAssertionError(f"{name} holds the id {ids.max()}, but ids must be below {limit}")


def ids_like(prototype: Tensor, ids: Ids, name: str, limit: int | None = None) -> Tensor:
    """Ids of the type and device of `prototype`, which a tensor must have already."""
    tensor = id_tensor(ids, name)
    if not isinstance(ids, Tensor):
        _check_on_host(
            tensor.numpy(), torch.iinfo(prototype.dtype).max if limit is None else limit, name
        )
    elif ids.numel():
        if tensor.dtype != prototype.dtype or tensor.device != prototype.device:
            raise DGLError(
                f"{name} is {tensor.dtype} on {tensor.device}, "
                f"but the graph's ids are {prototype.dtype} on {prototype.device}"
            )
        if limit is not None:
            check_range(tensor, limit, name)
    return moved(tensor, prototype.device, dtype=prototype.dtype).contiguous()


def broadcast_pair(u: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    """Ends of equal length, where either may be a single id."""
    if len(u) == len(v):
        return u, v
    if len(u) == 1:
        return u.repeat(len(v)), v
    if len(v) == 1:
        return u, v.repeat(len(u))
    raise GraphAssertionError(f"there are {len(u)} sources and {len(v)} destinations")


def arange_like(count: int, prototype: Tensor) -> Tensor:
    """0, 1, ..., `count` - 1 with the type and device of `prototype`."""
    return torch.arange(count, dtype=prototype.dtype, device=prototype.device)


# These run our own kernels, because torch's are not exact for every id on every device.


def where_true(mask: Tensor, prototype: Tensor) -> Tensor:
    """The positions that a mask of one dimension marks, with the type of `prototype`."""
    return _core.graph.where_set(mask.to(torch.int32), prototype.dtype)


def masked(values: Tensor, mask: Tensor) -> Tensor:
    """`values[mask]`, for ids."""
    return values[where_true(mask, values)]


def mask_of(ids: Tensor, count: int) -> Tensor:
    claims = _core.graph.inverted_places(ids.long(), count)
    return claims != 0


def positions_of(ids: Tensor, count: int) -> Tensor:
    """For each of `count` ids, its first position among `ids`, or -1."""
    claims = _core.graph.inverted_places(ids, count)
    return claims.bitwise_not_().to(ids.dtype)


def positions_among(ids: Tensor, among: Tensor, count: int) -> Tensor:
    """The first position of each of `ids` in `among`, or -1. All must lie in [0, count)."""
    total = len(among) + len(ids)
    # A table of all the ids may cost more than renumbering these, which waits for a GPU.
    if count > 16 * total + (4096 if ids.is_cpu else WAIT_COST):
        among, ids = _core.graph.renumber(torch.cat([among, ids]), count, in_range=True)[1].split(
            [len(among), len(ids)]
        )
        count = total
    claims = _core.graph.inverted_places(among, count, in_range=True)
    return claims[ids].bitwise_not_().to(among.dtype)


def distinct(ids: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct ids in ascending order, and the position of each of `ids` among them."""
    return _core.graph.distinct_ids(ids)


def ascending_order(ids: Tensor) -> Tensor:
    """The positions that sort the ids. Equal ones keep their order."""
    return _core.graph.ascending_order(ids)
