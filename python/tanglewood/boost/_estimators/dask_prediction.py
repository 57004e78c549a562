"""Predictions for a Dask collection, part by part."""

from collections.abc import Callable
from typing import Any

import dask
import dask.array
import numpy as np

from tanglewood.boost._data import arrays


def parts_of(collection: Any) -> list[Any]:
    """Return the delayed blocks of whole rows."""
    if not dask.is_dask_collection(collection):
        raise TypeError(f"Data must be a Dask array or frame, not {type(collection).__name__}")
    if isinstance(collection, dask.array.Array) and collection.numblocks[1:] > (1,):
        collection = collection.rechunk({1: -1})
    return list(np.ravel(np.array(collection.to_delayed(), object)))


def _one_row(X: Any) -> Any:
    if not isinstance(X, dask.array.Array):
        return X._meta_nonempty.iloc[:1]
    row = np.zeros((1, X.shape[1]))
    return type(X._meta)(row) if arrays.is_sparse(X._meta) else row


def predict(method: Callable[..., Any], X: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    parts = parts_of(X)
    example = method(_one_row(X), *args, **kwargs)

    def of_part(part: Any, output: int | None) -> Any:
        result = method(part, *args, **kwargs) if part.shape[0] > 0 else example
        return (result if output is None else result[output])[: part.shape[0]]

    def assembled(like: Any, output: int | None) -> Any:
        rows = X.chunks[0] if isinstance(X, dask.array.Array) else [np.nan] * len(parts)
        blocks = [
            dask.array.from_delayed(call(part, output), (count, *like.shape[1:]), meta=like[:0])
            for part, count in zip(parts, rows)
        ]
        return dask.array.concatenate(blocks, allow_unknown_chunksizes=True)

    call = dask.delayed(of_part)
    if isinstance(example, list):  # sparse contributions, class by class
        return [assembled(like, output) for output, like in enumerate(example)]
    return assembled(example, None)
