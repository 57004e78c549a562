"""Dividing rows for cross-validation."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tanglewood.boost import _parameters
from tanglewood.boost._data.dataset import Dataset

Fold = tuple[Any, Any]  # the rows to train on, and those to test on


def _query_of_each_row(data: Dataset) -> Any:
    sizes = data.get_group()
    if sizes is None:
        return np.zeros(data.num_data(), np.int32)
    return np.repeat(np.arange(len(sizes)), np.asarray(sizes, np.int64))


def row_numbers(data: Dataset, folds: Any) -> Iterable[Fold]:
    """Return pairs of row numbers, or what a scikit-learn splitter makes of the rows."""
    if hasattr(folds, "split"):
        folds = folds.split(
            X=np.empty(data.num_data()), y=data.get_label(), groups=_query_of_each_row(data)
        )
    if not hasattr(folds, "__iter__"):
        raise AttributeError(
            "folds should be a generator or iterator of (train_idx, test_idx) tuples "
            "or scikit-learn splitter object with split method"
        )
    return list(folds)


def fold_params(params: dict[str, Any], count: int) -> dict[str, Any]:
    """Return the parameters of one of `count` folds, which share a limit on memory."""
    limit = float(_parameters.value_of("gpu_memory_limit", params) or 0)
    return {**params, "gpu_memory_limit": limit / count} if limit else params.copy()


def make_folds(
    data: Dataset, params: dict[str, Any], count: int, stratified: bool, shuffle: bool, seed: int
) -> Iterable[Fold]:
    if _parameters.is_ranking(params.get("objective")):
        from sklearn.model_selection import GroupKFold

        return row_numbers(data, GroupKFold(count))
    rows = data.num_data()
    if stratified:
        from sklearn.model_selection import StratifiedKFold

        splitter = StratifiedKFold(count, shuffle=shuffle, random_state=seed if shuffle else None)
        return list(splitter.split(np.empty(rows), data.get_label()))
    if not 2 <= count <= rows:
        raise ValueError(f"nfold must lie between 2 and the {rows} rows, but is {count}")
    order = np.random.RandomState(seed).permutation(rows) if shuffle else np.arange(rows)
    # As in LightGBM, the rows that do not fill a whole fold are left out.
    parts = order[: rows // count * count].reshape(count, -1)
    return [(np.delete(parts, i, axis=0).ravel(), parts[i]) for i in range(count)]
