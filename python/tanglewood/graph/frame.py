"""The features of one node type or one relation: named tensors with equal numbers of rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import torch
from torch import Tensor, is_inference_mode_enabled
from torch.compiler import is_dynamo_compiling

from tanglewood._sparse.tracing import (
    break_for_new_mapping,
    define_input,
    is_concrete,
    is_tracing,
    untraced,
)
from tanglewood._sparse.transfer import moved
from tanglewood.graph._errors import GraphAssertionError, GraphKeyError
from tanglewood.graph._feature_mapping import FeatureMapping
from tanglewood.graph._graph.index_put import index_put
from tanglewood.graph.base import DGLError
from tanglewood.graph.init import zero_initializer

__all__ = ["Frame", "LazyFeature", "Scheme", "zero_initializer"]

Initializer = Callable[[Sequence[int], torch.dtype, torch.device, slice], Tensor]


class Scheme(NamedTuple):
    """The shape and type of one row of a feature.

    Args:
        shape: The feature's shape without its first dimension.
        dtype: Its dtype.
    """

    shape: tuple[int, ...]
    dtype: torch.dtype


class LazyFeature:
    """What a sampler assigns to a subgraph's feature, for its `DataLoader` to fetch early.

    Args:
        name: The feature of the loader's graph; by default the one that is assigned to.
        id_: The ids of its rows, of shape (rows,); by default the subgraph's `NID` or `EID`.
    """

    __slots__ = ("id_", "name")

    def __init__(self, name: str | None = None, id_: Tensor | None = None) -> None:
        self.name = name
        self.id_ = id_


class _SharedGather:
    """The latest gather of a feature that needs a gradient, for a frame and its clones.

    Autograd must see one tensor inside and outside a `local_scope`. But a later scope must not get
    rows that miss the optimizer's step, or whose history a backward pass has freed.
    """

    __slots__ = ("latest",)

    def __init__(self) -> None:
        self.latest: tuple[Tensor, int, list[bool]] | None = None

    def get(
        self, source: Tensor, selections: tuple[Tensor, ...], move: dict[str, Any] | None
    ) -> Tensor:
        version = 0 if source.is_inference() else source._version
        if (latest := self.latest) and latest[1] == version and not latest[2]:
            return latest[0]
        value = _gathered(source, selections, move)
        passes: list[bool] = []  # a hook that held `self` would keep the tensor alive in a cycle
        if value is not source and value.grad_fn is not None:
            value.grad_fn.register_prehook(lambda _: passes.append(True))
        self.latest = value, version, passes
        return value


class _Column:
    """A tensor, with the row selections and the move that it awaits until someone reads it.

    A sampled block inherits every feature of a large graph, and most are never read.
    """

    # `state` is one value, so that a thread never sees half of another's read. The flags never
    # change, so compiled code is the same before and after the first read.
    __slots__ = ("deferred", "learned", "shared", "state")
    value: Tensor

    def __init__(
        self,
        storage: Tensor,
        selections: tuple[Tensor, ...] = (),
        move: dict[str, Any] | None = None,
    ) -> None:
        self.deferred = bool(selections or move)
        if self.deferred and is_dynamo_compiling():  # only a column from outside has a `value`
            storage, selections, move = _gathered(storage, selections, move), (), None
            self.deferred = False
        self.learned = self.deferred and storage.requires_grad
        self.state = storage, selections, move
        if self.learned:
            self.shared = _SharedGather()

    @property
    def storage(self) -> Tensor:
        return self.state[0]

    def read(self) -> Tensor:
        if not self.deferred:
            return self.state[0]
        if is_dynamo_compiling():
            return self.value
        value, selections, move = self.state
        if selections or move:
            traced = is_tracing(value)
            if not (traced or self.learned or value.requires_grad or is_inference_mode_enabled()):
                value = _gathered(value, selections, move)  # no mode needs setting, which is slow
            elif traced and not all(map(is_concrete, (value, *selections))):
                return _gathered(value, selections, move)
            else:
                # The result is kept, so it must not depend on the mode of whoever reads it first.
                gather = self.shared.get if self.learned else _gathered
                with untraced() if traced else torch.inference_mode(False), torch.enable_grad():
                    value = gather(value, selections, move)
            self.state = value, (), None
        return value

    def clone(self) -> _Column:
        """For a `learned` column: one whose reading leaves this one unread."""
        other = _Column(*self.state)
        if other.learned:
            other.shared = self.shared
        return other

    def selected(self, rows: Tensor) -> _Column:
        storage, selections, move = self.state
        return _Column(storage, (*selections, rows), move)

    def to(self, move: dict[str, Any]) -> _Column:
        storage, selections, earlier = self.state
        if "dtype" in move and not storage.is_floating_point():  # labels and ids must stay exact
            move = {option: value for option, value in move.items() if option != "dtype"}
        if earlier and "dtype" in earlier:  # a cast loses bits, so a later move cannot replace it
            return _Column(self.read(), (), move)
        if earlier and earlier.get("copy"):
            move = {**move, "copy": True}
        return _Column(storage, selections, move)

    @property
    def scheme(self) -> Scheme:
        storage, _, move = self.state
        return Scheme(tuple(storage.shape[1:]), (move or {}).get("dtype") or storage.dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Column, (self.read(),)


define_input(_Column, "value", _Column.read)


class Frame(FeatureMapping[Tensor]):
    """A mutable mapping from names to features. It never writes into their tensors.

    Args:
        data: Tensors of shape (num_rows, ...) by name.
        num_rows: By default the length of the first tensor, or 0.
    """

    __slots__ = ("_columns", "_initializers", "num_rows")

    def __init__(self, data: Mapping[str, Tensor] | None = None, num_rows: int | None = None):
        if is_dynamo_compiling():
            break_for_new_mapping()
        if num_rows is None:
            num_rows = next(iter(data.values())).shape[0] if data else 0
        self.num_rows = num_rows
        self._columns: dict[str, _Column] = {}
        self._initializers: dict[str | None, Initializer] = {}  # replaced, never changed
        if data:
            self.update(data)

    def __getitem__(self, name: str) -> Tensor:
        """Return a feature, of shape (num_rows, ...).

        Args:
            name: The name of the feature.
        """
        return self._columns[name].read()

    def __setitem__(self, name: str, value: Tensor) -> None:
        """Add or replace a feature.

        Args:
            name: The name of the feature.
            value: A tensor of shape (num_rows, ...).
        """
        _check_rows(name, value, self.num_rows)
        self._columns[name] = _Column(value)

    def __delitem__(self, name: str) -> None:
        """Remove a feature.

        Args:
            name: The name of the feature.
        """
        del self._columns[name]

    def __contains__(self, name: object) -> bool:
        """Return whether there is such a feature.

        Args:
            name: The name of the feature.
        """
        return name in self._columns

    def __iter__(self) -> Iterator[str]:
        """Return an iterator over the names."""
        return iter(self._columns)

    def __len__(self) -> int:
        """Return the number of features."""
        return len(self._columns)

    def __repr__(self) -> str:
        return repr(dict(self))

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, tuple):
            for name, value in {**(state[0] or {}), **state[1]}.items():
                setattr(self, name, value)
            return
        # DGL pickled it, and each column is a stand-in from `_dgl_pickles`.
        features = {
            name: column.state["storage"]
            for name, column in state["_columns"].items()
            if not isinstance(column, LazyFeature)  # which holds no values
        }
        Frame.__init__(self, features, state["_num_rows"])
        given = {**state["_initializers"], None: state["_default_initializer"]}
        self._initializers = {name: make for name, make in given.items() if make is not None}

    @property
    def schemes(self) -> dict[str, Scheme]:
        """The `Scheme` of each feature, by name."""
        return {name: column.scheme for name, column in self._columns.items()}

    def clone(self) -> Frame:
        """Return a new frame of the same tensors."""
        columns = self._columns.copy()
        for name, column in self._columns.items():
            if column.learned:
                columns[name] = column.clone()
        return self._with(columns, self.num_rows)

    def subframe(self, rows: Tensor) -> Frame:
        """Return a frame of some rows of each feature, which are gathered when first read.

        Args:
            rows: A tensor of row numbers, which must not be written to until then.
        """
        columns = {name: column.selected(rows) for name, column in self._columns.items()}
        return self._with(columns, len(rows))

    def _part(self, rows: Tensor, id_field: str) -> Frame:
        """`subframe`, with `rows` as a feature. A reader gets a copy, and so may write to it."""
        part = self.subframe(rows)
        part._columns[id_field] = _Column(rows, (), {"device": rows.device, "copy": True})
        return part

    def to(self, device: torch.device, **kwargs: Any) -> Frame:
        """Return a frame on another device, to which each feature is copied when first read.

        Args:
            device: The device.
            **kwargs: Options of `Tensor.to`. A `dtype` applies to floating-point features only.
        """
        move = {"device": torch.device(device), **kwargs}
        columns = {name: column.to(move) for name, column in self._columns.items()}
        return self._with(columns, self.num_rows)

    def _with(self, columns: dict[str, _Column], num_rows: int) -> Frame:
        frame = Frame(None, 0) if is_dynamo_compiling() else Frame.__new__(Frame)
        frame.num_rows, frame._columns, frame._initializers = num_rows, columns, self._initializers
        return frame

    def _set_initializer(self, initializer: Initializer, name: str | None) -> None:
        self._initializers = {**self._initializers, name: initializer}

    def _initial_rows(self, name: str, like: Tensor, start: int, stop: int) -> Tensor:
        """Rows `start` to `stop` of a feature, from its initializer."""
        make = self._initializers.get(name) or self._initializers.get(None, zero_initializer)
        return make((stop - start, *like.shape[1:]), like.dtype, like.device, slice(start, stop))

    def _write_rows(self, rows: Tensor, values: Mapping[str, Tensor]) -> None:
        for name, value in values.items():
            _check_rows(name, value, len(rows))
            old = self[name] if name in self else self._initial_rows(name, value, 0, self.num_rows)
            _check_alike(name, old, value)
            self[name] = index_put(old, (rows.long(),), value)

    def _extended(self, count: int, values: Mapping[str, Tensor]) -> Frame:
        """A frame of `count` more rows. Initializers fill whatever is missing."""
        start, stop = self.num_rows, self.num_rows + count
        if not count:  # nothing is appended, but new features come to exist
            frame = self.clone()
            for name in values:
                if name not in self:
                    _check_rows(name, values[name], 0)
                    frame[name] = self._initial_rows(name, values[name], 0, start)
            return frame
        frame = self._with({}, stop)
        for name in {**self._columns, **values}:
            new = (
                values[name]
                if name in values
                else self._initial_rows(name, self[name], start, stop)
            )
            _check_rows(name, new, count)
            old = self[name] if name in self and start else self._initial_rows(name, new, 0, start)
            _check_alike(name, old, new)
            frame[name] = _cat_alike(name, [old, new])
        return frame


def _gathered(value: Tensor, selections: tuple[Tensor, ...], move: dict[str, Any] | None) -> Tensor:
    if selections:
        rows = reduce(_select, [moved(ids, value.device) for ids in selections])
        if value.requires_grad and not is_dynamo_compiling() and rows.is_inference():
            rows = rows.clone()  # autograd cannot save ids that were made in inference mode
        value = _select(value, rows)
    return moved(value, **move) if move else value


def _select(value: Tensor, rows: Tensor) -> Tensor:
    if value.layout == torch.strided:
        return value.index_select(0, rows)
    return _in_layout(
        _in_layout(value, torch.sparse_coo).index_select(0, rows.long()), value.layout
    )


def _in_layout(value: Tensor, layout: torch.layout) -> Tensor:
    return value if value.layout == layout else value.to_sparse(layout=layout)


def _check_rows(name: str, value: Tensor, count: int) -> None:
    if not isinstance(value, Tensor):
        raise GraphAssertionError(f"feature {name!r} must be a tensor, not {type(value).__name__}")
    if value.dim() == 0 or value.shape[0] != count:
        raise DGLError(f"feature {name!r} needs {count} rows, but has shape {tuple(value.shape)}")


def _check_alike(name: str, old: Tensor, new: Tensor) -> None:
    if old.shape[1:] != new.shape[1:] or old.dtype != new.dtype:
        raise DGLError(
            f"rows of feature {name!r} are {tuple(old.shape[1:])} {old.dtype}, "
            f"but the new ones are {tuple(new.shape[1:])} {new.dtype}"
        )


def _concatenate(frames: Sequence[Frame], names: Sequence[str] | None = None) -> Frame:
    """The rows of the frames in turn. Those that have rows must have the same features."""
    filled = [frame._columns for frame in frames if frame.num_rows]
    if names is None:
        if not filled:
            return next((frame for frame in frames if frame), frames[0]).clone()
        keys = filled[0].keys()
        # A batch has hundreds of frames, so a loop is kept for finding the odd one.
        if set().union(*filled) != keys or len(set(map(len, filled))) > 1:
            odd = next(columns for columns in filled if columns.keys() != keys)
            raise DGLError(f"cannot join the features {list(keys)} and {list(odd)}")
        names = list(keys)
    joined = Frame(num_rows=sum([frame.num_rows for frame in frames]))
    for name in names:
        try:
            parts = [columns[name].read() for columns in filled]
        except KeyError:
            raise GraphKeyError(
                f"feature {name!r} is missing from some of what is joined"
            ) from None
        parts = parts or [frame[name] for frame in frames if name in frame][:1]
        if not parts:
            continue
        joined[name] = _cat_alike(name, parts)
    return joined


def _cat_alike(name: str, parts: list[Tensor]) -> Tensor:
    # A batch has hundreds of parts, and torch compares their shapes faster than Python can.
    if len({part.dtype for part in parts}) > 1:
        for part in parts:
            _check_alike(name, parts[0], part)
    try:
        return torch.cat(parts)
    except RuntimeError:
        for part in parts:
            _check_alike(name, parts[0], part)
        sparse = [part.layout for part in parts if part.layout != torch.strided]
        if not sparse:
            raise
    return _in_layout(torch.cat([_in_layout(p, torch.sparse_coo) for p in parts]), sparse[0])


def combine_frames(
    frames: Sequence[Frame], ids: Sequence[int], col_names: Sequence[str] | None = None
) -> Frame | None:
    """Concatenate the rows of some frames.

    Args:
        frames: The frames to choose from.
        ids: The positions of those to join, in order.
        col_names: The features to join, which the first frame with rows must have; by default all
            of its features. One that a later frame with rows lacks is left out.

    Returns:
        The joined frame, or None if it would have no features.
    """
    chosen = [frames[i] for i in ids]
    filled = [frame for frame in chosen if frame.num_rows] or chosen
    names = [
        name
        for name in (filled[0] if col_names is None else col_names)
        if name not in filled[0] or all(name in frame for frame in filled)
    ]
    return _concatenate(chosen, names) or None
