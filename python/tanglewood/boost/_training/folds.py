"""Dividing rows for cross-validation."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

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


def _stratified(labels: Any, count: Any, shuffle: Any, seed: Any) -> list[Fold] | None:
    """Return the folds of scikit-learn's `StratifiedKFold`, from one radix sort in place of three.

    The result is None for arguments or labels that it may refuse or warn of, and for large labels.
    """
    if not (type(count) is type(seed) is int and type(shuffle) is bool and count >= 2):
        return None
    if labels is None or not -(2**15) <= labels.min() <= labels.max() < 2**15:
        return None
    classes = labels.astype(np.int16)
    if not np.array_equal(classes, labels):
        return None
    by_class = np.argsort(classes, kind="stable")
    ordered = classes[by_class]
    members = np.split(by_class, np.flatnonzero(ordered[1:] != ordered[:-1]) + 1)
    if min(map(len, members)) < count:
        return None

    # The classes, as they first appear, are dealt round the folds, which settles their shares.
    random = np.random.RandomState(seed if shuffle else 0)
    fold_of_row, folds, dealt = np.empty(len(labels), np.int32), np.arange(count), 0
    for rows in sorted(members, key=lambda rows: rows[0]):
        shares = len(rows) // count + ((folds - dealt) % count < len(rows) % count)
        own = folds.repeat(shares)
        if shuffle:
            random.shuffle(own)
        fold_of_row[rows] = own
        dealt += len(rows)
    held_out = (fold_of_row == fold for fold in range(count))
    return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in held_out]


def _may_have_classes(data: Dataset, params: dict[str, Any]) -> bool:
    """As in LightGBM, the labels of its own regressions are taken for classes too."""
    objective = params.get("objective")
    return not (
        data._handle.label_columns > 1
        or _parameters.is_distribution(objective)
        or _parameters.is_survival(objective)
        or "," in _parameters.resolved({"alpha": params.get("alpha")})["alpha"]
    )


def make_folds(
    data: Dataset, params: dict[str, Any], count: int, stratified: bool, shuffle: bool, seed: int
) -> Iterable[Fold]:
    if _parameters.is_ranking(params.get("objective")):
        from sklearn.model_selection import GroupKFold

        return row_numbers(data, GroupKFold(count))
    rows = data.num_data()
    if stratified and _may_have_classes(data, params):
        if folds := _stratified(data.get_label(), count, shuffle, seed):
            return folds
        from sklearn.model_selection import StratifiedKFold

        splitter = StratifiedKFold(count, shuffle=shuffle, random_state=seed if shuffle else None)
        return list(splitter.split(np.empty(rows), data.get_label()))
    if not 2 <= count <= rows:
        raise ValueError(f"nfold must lie between 2 and the {rows} rows, but is {count}")
    order = np.random.RandomState(seed).permutation(rows) if shuffle else np.arange(rows)
    # As in LightGBM, the rows that do not fill a whole fold are left out.
    parts = order[: rows // count * count].reshape(count, -1)
    return [(np.delete(parts, i, axis=0).ravel(), parts[i]) for i in range(count)]


def with_unused_rows(data: Dataset, folds: list[Fold]) -> Any:
    """Return the last fold's test rows, with those that `make_folds` left out of every fold."""
    is_left = np.ones(data.num_data(), bool)
    is_left[folds[-1][0]] = False
    return np.flatnonzero(is_left)


def out_of_fold(rows: int, folds: Iterable[tuple[Any, NDArray[Any]]]) -> NDArray[np.float64]:
    """Return each row's mean over the `(rows, predictions)` that hold it, or else NaN."""
    totals, counts = None, np.zeros(rows)
    for held_out, predictions in folds:
        if len(predictions) != len(held_out):
            raise ValueError(
                "return_predictions needs fpreproc to keep the test rows, but it has made "
                f"{len(predictions)} of {len(held_out)}"
            )
        if totals is None:
            totals = np.zeros((rows, *predictions.shape[1:]))
        places = np.asarray(held_out, np.intp)
        np.add.at(totals, places, predictions)
        counts += np.bincount(places, minlength=rows)
    counts[counts == 0] = np.nan
    return counts if totals is None else (totals.T / counts).T
