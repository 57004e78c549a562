"""Dense, sparse and device arrays, as a matrix that the core can read."""

import abc
import itertools
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanglewood import _core
from tanglewood.boost import _log
from tanglewood.boost._data.frames import holds_text, is_a, is_pandas
from tanglewood.boost._data.table import Categories

_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))
# The core reads these where they lie.
_READABLE = ("float32", "float64", "int8", "uint8", "int16", "uint16")
_READABLE_DTYPES = frozenset(map(np.dtype, _READABLE))
_OTHER_COLUMNS = "Input arrays must have same number of columns"


class Sequence(abc.ABC):
    """A base class for a table whose rows are fetched on demand, such as one in an HDF5 file.

    Define `__len__` and `__getitem__`, and give an instance, or a list of them, to `Dataset`. It is
    read at least twice, a batch at a time, and must give the same rows each time.

    Attributes:
        batch_size: How many rows are asked for at a time.

    Example:
        >>> import numpy as np, tanglewood.boost as lgb
        >>> class Rows(lgb.Sequence):
        ...     def __len__(self):
        ...         return 100
        ...     def __getitem__(self, idx):
        ...         return np.arange(200.0).reshape(100, 2)[idx]
        >>> lgb.Dataset(Rows(), params={"verbosity": -1}).construct().num_data()
        100
    """

    batch_size = 4096

    @abc.abstractmethod
    def __getitem__(self, idx: int | slice | list[int]) -> NDArray[Any]:
        """Return one row, of shape (features,), or several, of shape (rows, features).

        Args:
            idx: A row's number, a slice or a list of numbers.
        """

    @abc.abstractmethod
    def __len__(self) -> int:
        """Return the number of rows."""


def is_sparse(data: Any) -> bool:
    return is_a(data, "scipy.sparse", "spmatrix", "sparray")


def on_host(values: Any) -> Any:
    """Return a torch or CuPy array as a numpy one, and anything else as it is."""
    if is_a(values, "torch", "Tensor"):
        tensor = values.detach().cpu()
        narrow = tensor.is_floating_point() and tensor.element_size() < 4
        return (tensor.float() if narrow else tensor).numpy()
    return values.get() if is_a(values, "cupy", "ndarray") else values


def _warn_of_rounding(values: NDArray[Any]) -> bool:
    if values.dtype.kind not in "iu" or values.dtype.itemsize <= 2 or values.size == 0:
        return False
    largest = max(int(values.max()), int(values.min()), key=abs)
    if abs(largest) > 2**24:
        _log.warning(
            f"data of dtype {values.dtype} is rounded to float32, which cannot tell {largest} "
            "from its neighbours. Pass float64 to keep every digit."
        )
    return abs(largest) > 2**24


def as_floats(values: NDArray[Any], warns: bool = True) -> NDArray[Any]:
    """Return float32 and float64 values as they are. Others become float32, as in LightGBM."""
    if values.dtype in _FLOATS and values.flags.aligned:
        return values
    kind, size = values.dtype.kind, values.dtype.itemsize
    if kind in "cmMV":
        raise TypeError(f"data must hold real numbers, but its dtype is {values.dtype}")
    if warns:
        _warn_of_rounding(values)
    return values.astype(np.float64 if kind == "f" and size >= 8 else np.float32)


def dense(values: NDArray[Any], warns: bool = True) -> Any:
    if values.ndim != 2:
        raise ValueError(
            f"Input numpy.ndarray or list must be 2 dimensional, but its shape is {values.shape}"
        )
    if is_a(values, "numpy.ma", "MaskedArray"):
        values = as_floats(values, warns).filled(np.nan)  # type: ignore[attr-defined]
    if values.dtype.kind == "b":
        values = values.view(np.uint8)
    is_readable = values.dtype in _READABLE_DTYPES and values.flags.aligned
    return _core.boost.Matrix.dense(values if is_readable else as_floats(values, warns))


def _sparse(data: Any) -> Any:
    if data.ndim != 2:
        raise ValueError(f"A sparse matrix must be 2 dimensional, but its shape is {data.shape}")
    if data.format in ("csr", "csc"):
        # scipy trusts the indices, and its check may replace the arrays of the matrix it is run on.
        data = type(data)((data.data, data.indices, data.indptr), shape=data.shape)
        data.check_format(full_check=True)
    elif data.format == "bsr":
        data = data.copy()
        data.check_format(full_check=True)
    elif data.format == "coo":
        data = type(data)((data.data, (data.row, data.col)), shape=data.shape)  # checks them
    data = data.tocsr()
    if not data.has_canonical_format:
        data = data.copy()
        data.sum_duplicates()
    return _core.boost.Matrix.csr(
        np.ascontiguousarray(as_floats(data.data)),
        np.ascontiguousarray(data.indptr, np.int64),
        np.ascontiguousarray(data.indices, np.int32),
        data.shape[1],
    )


def _from_sparse_tensor(tensor: Any) -> Any:
    from scipy import sparse

    entries = tensor.detach().cpu().to_sparse_coo().coalesce()
    return sparse.coo_array((on_host(entries.values()), entries.indices().numpy()), entries.shape)


def _on_cuda(array: Any) -> Any:
    """Return a view of a CUDA array, once the work that its library has queued is done."""
    if array.ndim != 2:
        raise ValueError(f"data must be 2 dimensional, but its shape is {tuple(array.shape)}")
    if is_a(array, "torch", "Tensor"):
        torch = sys.modules["torch"]
        array = array.detach().resolve_neg()
        array = array.view(torch.uint8) if array.dtype == torch.bool else array
        array = array if str(array.dtype).removeprefix("torch.") in _READABLE else array.float()
        torch.cuda.current_stream(array.device).synchronize()
    else:
        with array.device:
            array = array.view(np.uint8) if array.dtype.kind == "b" else array
            array = array if array.dtype in _READABLE_DTYPES else array.astype(np.float32)
            sys.modules["cupy"].cuda.get_current_stream().synchronize()
    return _core.boost.Matrix.dense(array)


def _blocks(parts: list[Any]) -> Iterator[Any]:
    """Yield the rows of several matrices or sequences, a few at a time."""
    for part in parts:
        if isinstance(part, Sequence):
            step = part.batch_size or Sequence.batch_size
            yield from (part[i : min(i + step, len(part))] for i in range(0, len(part), step))
        elif isinstance(part, np.ndarray) and part.dtype not in _READABLE_DTYPES:
            step = 2**22 // max(part.shape[1], 1) + 1  # since each is converted
            yield from (part[i : i + step] for i in range(0, max(len(part), 1), step))
        else:
            yield part


def _aligned(parts: list[Any]) -> list[Any]:
    """Put the columns of each frame in the order of the first frame that has the same ones."""
    orders: dict[frozenset[Any], Any] = {}

    def in_order(frame: Any) -> Any:
        order = orders.setdefault(frozenset(frame.columns), frame.columns)
        is_moved = order.is_unique and frame.columns.is_unique and not order.equals(frame.columns)
        return frame[order] if is_moved else frame

    return [in_order(part) if is_pandas(part) else part for part in parts]


def joined(data: Any, known: Categories | None) -> Any:
    """Return a list of frames as one, if they need categories, and anything else as it is."""
    if not is_in_parts(data):
        return data
    own = [part for part in data if is_pandas(part)]
    coded = [(n, d) for frame in own for n, d in frame.dtypes.items() if d.name == "category"]
    texts = any(holds_text(column, bool(known)) for frame in own for _, column in frame.items())
    # Without lists of training's, categories that are numbers count as those numbers, as in arrays.
    if (
        not known
        and not texts
        and all(np.asarray(d.categories).dtype.kind in "biuf" for _, d in coded)
    ):
        if coded:
            _log.warning(
                f"The categories of {coded[0][0]!r} are read as plain numbers, since the frames "
                "are in a list. Join them into one frame to keep the categories."
            )
        return data
    if len(own) < len(data) or len({frozenset(frame.columns) for frame in own}) > 1:
        if coded or texts:
            raise TypeError("With categories, a list must hold only frames, with the same columns")
        return data
    whole = sys.modules["pandas"].concat(own, ignore_index=True)
    # Frames without categories hold their codes.
    return whole.astype({name: "category" for name, _ in coded}) if coded or texts else data


def _copied(block: Any) -> Any:
    return block.copy() if isinstance(block, np.ndarray) else block


def stacked(parts: list[Any]) -> Any:
    """Return the rows of several matrices or sequences as one matrix, which is sparse if any is."""
    blocks: list[Any] = []
    for part in _aligned(parts):
        # A sequence may read every batch into one buffer.
        blocks += map(_copied, _blocks([part])) if isinstance(part, Sequence) else [on_host(part)]
    if len({np.shape(block)[1:] for block in blocks}) > 1:
        raise ValueError(_OTHER_COLUMNS)
    if any(map(is_sparse, blocks)):
        scipy = sys.modules["scipy.sparse"]
        return scipy.vstack([scipy.csr_matrix(block) for block in blocks], format="csr")
    has_masks = any(is_a(block, "numpy.ma", "MaskedArray") for block in blocks)
    return (np.ma.concatenate if has_masks else np.concatenate)(blocks)


def in_batches(parts: list[Any]) -> Any:
    """Return what `stacked` would, as batches that the core reads one at a time."""
    parts = _aligned(parts)
    rows = sum(len(part) if isinstance(part, Sequence) else part.shape[0] for part in parts)
    # A sequence tells its width only by giving a batch, which is kept for the first pass.
    first_pass = _blocks(parts)
    ahead = list(itertools.islice(first_pass, 1))
    widths = np.shape(ahead[0])[1:] if ahead else (0,)
    dtypes = {part.dtype for part in parts if isinstance(part, np.ndarray)}
    # Wide integers keep their digits beside floats.
    common = np.result_type(*dtypes) if len(dtypes) > 1 else None
    has_warned = False

    def read() -> Iterator[Any]:
        nonlocal has_warned
        for block in itertools.chain(map(ahead.pop, [0]), first_pass) if ahead else _blocks(parts):
            if np.shape(block)[1:] != widths:
                raise ValueError(_OTHER_COLUMNS)
            if is_sparse(block):
                yield _sparse(block)
                continue
            values = np.asanyarray(on_host(block))
            if common is not None and values.dtype not in _READABLE_DTYPES:
                values = values.astype(np.result_type(common, values.dtype))
            has_warned = has_warned or _warn_of_rounding(values)
            yield dense(values, warns=False)

    return _core.boost.Batches(rows, widths[0] if widths else 1, read)


def is_in_parts(data: Any) -> bool:
    return isinstance(data, list) and (
        len(data) > 0 and all(isinstance(x, Sequence) or getattr(x, "ndim", 0) == 2 for x in data)
    )


def to_matrix(data: Any) -> Any:
    if isinstance(data, np.ndarray):
        return dense(data)
    if is_sparse(data):
        return _sparse(data)
    if is_a(data, "torch", "Tensor") and data.layout != sys.modules["torch"].strided:
        return _sparse(_from_sparse_tensor(data))
    if is_a(data, "cupy", "ndarray") or (is_a(data, "torch", "Tensor") and data.is_cuda):
        return _on_cuda(data)
    if isinstance(data, Sequence) or is_in_parts(data):
        return to_matrix(stacked(data if isinstance(data, list) else [data]))
    if isinstance(data, list | tuple):
        try:
            return dense(np.array(data, np.float64))
        except (TypeError, ValueError) as error:
            raise ValueError(f"Cannot convert data list to numpy array. {error}") from None
    if hasattr(data, "__array__"):
        return dense(np.asarray(on_host(data)))
    raise TypeError(f"Cannot initialize Dataset from {type(data).__name__}, or predict from it")
