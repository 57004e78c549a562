"""The arguments and the results of `Booster.predict`."""

import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanglewood.boost import _log, _parameters
from tanglewood.boost._data import coded_columns
from tanglewood.boost._data.table import Categories, Ranges, stored_name

_PLACEMENT = (
    "device_type",
    "gpu_device_id",
    "gpu_device_id_list",
    "gpu_memory_limit",
    "num_threads",
)

_ARGUMENTS = ("pred_leaf", "pred_contrib", "pred_interactions", "start_iteration")
# Only the command line reads these two.
_PARAMETERS = _parameters.CANONICAL.keys() - {"predict_interactions", "predict_quantiles"}


def placement(params: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of the parameters that say where work runs, under their own names."""
    values = {name: _parameters.value_of(name, params) for name in _PLACEMENT}
    return {name: value for name, value in values.items() if value is not None}


def placed(params: Mapping[str, Any], where: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameters with another placement."""
    replaced = _parameters.aliases(*_PLACEMENT)
    return {**{k: v for k, v in params.items() if k not in replaced}, **where}


@functools.lru_cache(maxsize=64)
def _parsed(defaults: tuple[tuple[str, str], ...], given: tuple[tuple[str, str], ...]) -> Any:
    where = dict(defaults) | placement(dict(given))
    return _parameters.parsed(placed(dict(given), where))


def options(default_placement: Mapping[str, Any], given: Mapping[str, Any]) -> Any:
    """Return the core's parameters for one call."""
    return _parsed(
        tuple(_parameters.settings(default_placement)), tuple(_parameters.settings(given))
    )


def known_arguments(given: dict[str, Any]) -> dict[str, Any]:
    """Return those that are parameters, and warn of the others at any verbosity."""
    for name in given:
        if name not in _PARAMETERS:
            near = [m for m in _parameters.near_misses(name, _ARGUMENTS) if m != name]
            hint = "".join(f" Did you mean {meant!r}?" for meant in near)
            _log.warning(f"Unknown argument {name!r} is ignored in prediction.{hint}")
    return {name: value for name, value in given.items() if name in _PARAMETERS}


def check_names(names: list[str], expected: list[str]) -> None:
    if len(names) != len(expected):
        raise _log.LightGBMError(
            f"Model was trained on {len(expected)} features, but got {len(names)} input features."
        )
    for i, (name, wanted) in enumerate(zip(names, expected)):
        if stored_name(name) != wanted:
            raise _log.LightGBMError(f"Expected '{wanted}' at position {i} but found '{name}'")


def warn_of_values_for_codes(
    data: NDArray[Any], columns: list[int], categories: Categories, ranges: Ranges
) -> None:
    """Notice an array that holds a frame's categories themselves, where their codes belong."""
    counts = [len(known) for known in categories]
    for i, column in enumerate(columns):
        count = counts[i] if len(counts) == len(columns) else max(counts)
        if column < data.shape[1] and (beyond := data[:, column] >= count).any():
            if not coded_columns.may_be_codes(ranges()[column], count):
                continue  # it held plain numbers, and the categories were another column's
            _log.warning(
                f"Column {column} was a data frame's {count} categories in training, so an array "
                f"must hold their codes, but it has {data[beyond.argmax(), column]}. "
                "Pass a data frame."
            )
            return


def sparse_contributions(
    data: Any, outputs: int, features: int, explain: Callable[[Any], Any]
) -> Any:
    """Return a sparse matrix like `data` for each output, from a few dense rows at a time.

    `explain` gives the features that the model uses, and the contributions of those alone.
    """
    scipy = sys.modules["scipy.sparse"]
    rows = data.tocsr()
    dtype = np.float64 if data.dtype == np.float64 else np.float32
    parts: list[list[Any]] = [[] for _ in range(outputs)]
    first, width = 0, outputs * (features + 1)  # until the first rows show how few are used
    while first < max(data.shape[0], 1):
        step = max(2**24 // width, 1)
        used, values = explain(rows[first : first + step])
        first, width = first + step, values.shape[1]
        columns = np.append(used, np.int64(features))
        for own, part in zip(parts, np.hsplit(values, outputs)):
            narrow = scipy.csr_matrix(part, dtype=dtype)
            entries = narrow.data, columns[narrow.indices], narrow.indptr
            own.append(scipy.csr_matrix(entries, (len(part), features + 1)))
    whole = [scipy.vstack(own, format="csc" if data.format == "csc" else "csr") for own in parts]
    return whole if outputs > 1 else whole[0]
