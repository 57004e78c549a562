"""Between the conventions of scikit-learn and those of `train`."""

import functools
import inspect
import pickle
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tanglewood.boost import _errors, _log, compat
from tanglewood.boost._data import arrays, fields, frames
from tanglewood.boost._data.dataset import Dataset

if TYPE_CHECKING or compat.SKLEARN_INSTALLED:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.exceptions import NotFittedError
else:

    class BaseEstimator:
        """Lets the estimators be imported. Making one is an error that names what is missing."""

    class ClassifierMixin: ...

    class RegressorMixin: ...

    class NotFittedError(ValueError, AttributeError): ...


__all__ = ["BaseEstimator", "ClassifierMixin", "NotFittedError", "RegressorMixin"]


class LabelsFirst:
    """Calls `func(y_true, y_pred[, weight[, group]])` where `(predictions, data)` is given."""

    def __init__(self, func: Callable[..., Any]) -> None:
        self.func = func

    def __call__(self, preds: Any, dataset: Dataset) -> Any:
        count = len(inspect.signature(self.func).parameters)
        if not 2 <= count <= 4:
            raise TypeError(
                f"A custom objective or metric should have 2, 3 or 4 arguments, got {count}"
            )
        more = (dataset.get_weight, dataset.get_group)[: count - 2]
        return self.func(dataset.get_label(), preds, *(get() for get in more))


class Shard(NamedTuple):
    """How an estimator that holds only some of the rows reaches the others."""

    dataset: Callable[..., Dataset]
    gather: Callable[[bytes], list[bytes]]


def label_counts(y: Any, shard: Shard | None) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the distinct labels of all workers, in order, and how many rows have each."""
    own = np.unique(np.asarray(arrays.on_host(y)), return_counts=True)
    if shard is None:
        return own[0], own[1]
    labels, counts = zip(*map(pickle.loads, shard.gather(pickle.dumps(own))))
    distinct, place = np.unique(np.concatenate(labels), return_inverse=True)
    return distinct, np.bincount(place, np.concatenate(counts))


def class_weights(
    class_weight: Any, labels: NDArray[Any], counts: NDArray[Any], classes: NDArray[Any] | None
) -> NDArray[Any]:
    """Return the weight of each of a set's distinct labels, which may be only some `classes`."""
    if not hasattr(class_weight, "keys"):
        if not isinstance(class_weight, str) or class_weight != "balanced":
            raise ValueError(f'class_weight must be a dict or "balanced", not {class_weight!r}')
        balanced: NDArray[Any] = counts.sum() / (len(labels) * counts)
        return balanced
    every = set((labels if classes is None else classes).tolist())
    given = {k if k in every else str(k): weight for k, weight in dict(class_weight).items()}
    if (unknown := given.keys() - every) and every - given.keys():
        raise _errors.both(
            ValueError,
            KeyError,
            f"The classes, {sorted(every - given.keys())}, are not in class_weight, "
            f"and its {sorted(unknown)} are not classes",
        )
    return np.array([given.get(label, 1) for label in labels.tolist()], np.float64)


def continued_classes(own: NDArray[Any], known: NDArray[Any]) -> NDArray[Any]:
    """Return the classes of a model that continues from one with the `known` classes."""
    new = set(own.tolist()) - set(known.tolist())
    if 0 < len(new) < len(own):
        cause = f"y has the labels {sorted(new)}, which init_model lacks. It has {known.tolist()}"
        places = zip(own.tolist(), known.tolist())
        if len(own) != len(known) or any(a != b and a not in new for a, b in places):
            raise ValueError(f"{cause}. Give y the labels of init_model, or train without it.")
        _log.warning(f"{cause}, which are taken to be {own.tolist()} in that order.")
    return own if new else known  # if all are new, they are other names for the same classes


def same_field(name: str, one: Any, other: Any) -> bool:
    return one is other or np.array_equal(fields.to_field(name, one), fields.to_field(name, other))


@contextmanager
def unchanged_on_failure(estimator: Any) -> Iterator[None]:
    """Keep a failed fit from leaving its classes with the trees of the fit before."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise


def is_native(X: Any) -> bool:
    """Tell whether scikit-learn's checks would cost `X` its column types or its device."""
    return frames.is_frame(X) or hasattr(X, "__cuda_array_interface__")


def given_names(X: Any, feature_name: Any) -> list[str] | None:
    if feature_name is not None and not isinstance(feature_name, str):
        return [str(name) for name in feature_name]
    if not frames.is_frame(X):
        return None
    return [
        str(name)
        for name in (
            X.column_names if frames.is_a(X, "pyarrow", "Table", "RecordBatch") else X.columns
        )
    ]


def has_columns(y: Any) -> bool:
    """Tell whether labels are a table of several columns."""
    if not hasattr(y, "shape"):
        y = np.asarray(y)
    return len(y.shape) == 2 and y.shape[1] > 1


def indicators(y: Any) -> NDArray[Any]:
    """Return a classifier's several labels, of shape (rows, labels)."""
    values = fields.to_field("label", y).T
    if (others := values[(values != 0) & (values != 1) & ~np.isnan(values)]).size > 0:
        raise ValueError(
            f"A y of several columns must hold 0, 1 or NaN in each, but has {others[0]:g}. "
            "Fit a classifier for each column that has other classes."
        )
    return values


def checked_features(X: Any, least_rows: int) -> Any:
    from sklearn.utils import check_array

    if is_native(X):
        return X
    # The argument was renamed in scikit-learn 1.6.
    known = inspect.signature(check_array).parameters
    finite = "ensure_all_finite" if "ensure_all_finite" in known else "force_all_finite"
    return check_array(X, accept_sparse=True, ensure_min_samples=least_rows, **{finite: False})


def checked_weights(weight: Any, rows: int) -> Any:
    if weight is None:
        return None
    values = np.full(rows, weight) if np.isscalar(weight) else np.asarray(arrays.on_host(weight))
    if values.shape != (rows,):
        raise ValueError(f"sample_weight must have the shape {(rows,)}, but has {values.shape}")
    return values


def validation_pairs(eval_set: Any, eval_X: Any, eval_y: Any) -> list[tuple[Any, Any]]:
    if eval_set is not None:
        message = "The argument 'eval_set' is deprecated, use 'eval_X' and 'eval_y' instead."
        _log.warn_caller(message, _log.LGBMDeprecationWarning)
        if eval_X is not None or eval_y is not None:
            raise ValueError("Specify either 'eval_set' or 'eval_X' and 'eval_y', but not both.")
        is_pair = isinstance(eval_set, tuple) and not all(isinstance(x, tuple) for x in eval_set)
        return [eval_set] if is_pair else list(eval_set)
    if (eval_X is None) != (eval_y is None):
        raise ValueError("You must specify eval_X and eval_y, not just one of them.")
    if not isinstance(eval_X, tuple) and not isinstance(eval_y, tuple):
        return [] if eval_X is None else [(eval_X, eval_y)]
    if type(eval_X) is not type(eval_y) or len(eval_X) != len(eval_y):
        raise ValueError(
            "If eval_X is a tuple, y_val must be a tuple of same length, and vice versa."
        )
    return list(zip(eval_X, eval_y))


def item_for_set(collection: Any, name: str, i: int) -> Any:
    """Return what a list or a dictionary holds for the validation set `i`, if anything."""
    if collection is None:
        return None
    if isinstance(collection, Mapping):
        return collection.get(i)
    if isinstance(collection, list | tuple) or getattr(collection, "ndim", 0) > 1:
        return collection[i] if i < len(collection) else None
    raise TypeError(f"{name} should be dict or list, got {type(collection).__name__}")


def seed_of(random_state: Any) -> Any:
    largest = np.iinfo(np.int32).max
    if isinstance(random_state, np.random.RandomState):
        return random_state.randint(largest)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(largest))
    return random_state


@functools.cache
def thread_count(n_jobs: int | None) -> int:
    """Follow joblib: None is each physical core, and -1 each logical one."""
    from joblib import cpu_count

    if n_jobs is None:
        return int(cpu_count(only_physical_cores=True))
    return max(int(cpu_count()) + 1 + n_jobs, 1) if n_jobs < 0 else n_jobs
