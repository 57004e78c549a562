"""Training data."""

import json
import os
import tempfile
import weakref
from contextvars import ContextVar
from copy import deepcopy
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tanglewood import _core
from tanglewood._atomic import FilePath
from tanglewood.boost import _errors, _log, _parameters, _storage
from tanglewood.boost._data import arrays, categorical, categories, fields, inputs, raw
from tanglewood.boost._data.table import Categories, Range, Ranges, Table, stored_name
from tanglewood.boost._log import LightGBMError

_ARGUMENTS = ("label", "weight", "group", "init_score", "feature_name", "categorical_feature")
_LIGHTGBMS_ATTRIBUTES = {
    "_need_slice": True,
    "_predictor": None,
    "_params_back_up": None,
    "_start_row": 0,
    "_has_non_default_feature_names": False,
}

# The `Continuation` of the training that is calling the user's code, if it has one.
running_continuation: ContextVar[Any] = ContextVar("running_continuation", default=None)


def _freed(action: str) -> LightGBMError:
    return LightGBMError(
        f"Cannot {action} after freed raw data, "
        "set free_raw_data=False when construct Dataset to avoid this."
    )


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _listed(value: Any) -> Any:
    """Return an index, array or tuple as a list, which compares as one value."""
    return value if value is None or isinstance(value, str | list) else list(value)


def _is_dataset_file(path: FilePath) -> bool:
    with _errors.on_file(f"Cannot open data file {path}"):
        return bool(_core.boost.Dataset.is_dataset_file(path))


class Dataset:
    """A table of features, sorted into bins, with a label for each row.

    Nothing is read until `construct`, which training calls.

    Args:
        data: The features, of shape (rows, features), with NaN for a missing value: a numpy, torch
            or CuPy matrix; a scipy sparse matrix; a pandas, Arrow or polars table; a `Sequence`; a
            list of matrices or `Sequence`s, whose rows are stacked; the path of a CSV, TSV,
            LibSVM or Parquet file, or of a file from `save_binary`; or a list or folder of Parquet
            files. Sequences, lists and large files are binned a batch at a time.
        label: What to predict, of shape (rows,) or (rows, outputs), where NaN is an output that a
            row lacks. A file supplies its own unless this is given.
        reference: The data set whose bins to use, as a validation set must.
        weight: How much each row counts, of shape (rows,).
        group: For ranking, the number of rows in each query, of shape (queries,). A query's rows
            are consecutive, and the numbers add up to the rows.
        init_score: The raw scores that boosting starts from, of shape (rows,) or (rows, classes).
        feature_name: A name for each column. "auto" takes the table's, or else "Column_0" and on.
        categorical_feature: The names or numbers of the categorical columns, which hold whole
            numbers from 0. "auto" takes the table's unordered categories. Text always counts.
        params: Parameters of binning and of reading files, such as `max_bin` and `header`.
        free_raw_data: Whether to let go of `data` once it is binned. Keep it to bin it again with
            other parameters, or to continue from an `init_model` after it is constructed.
        position: For `lambdarank`, where each row was shown, of shape (rows,).
        label_lower_bound: For survival, the earliest time of each row's event, of shape (rows,).
        label_upper_bound: The latest: the same if the event was seen, or inf if it was to come.

    Example:
        >>> import numpy as np, tanglewood.boost as lgb
        >>> X, y = np.c_[np.arange(100), np.arange(100) % 2], np.arange(100) > 50
        >>> data = lgb.Dataset(X, y, feature_name=["a", "b"], params={"verbosity": -1}).construct()
        >>> data.num_data(), data.get_feature_name()
        (100, ['a', 'b'])
    """

    # A pickle of LightGBM's, or an older one of ours, may lack these.
    _collective: Any = None
    _has_training_rows = False  # with other fields, as an estimator's validation set may
    _given_fields: frozenset[str] = frozenset()  # not those from a file or from the whole data set
    _coded_columns: tuple[int, ...] = ()  # of the lists in `pandas_categorical`, if they are known
    _continuation: "weakref.ref[Any] | None" = None  # the training that continues on this set
    _sorted_rows: Any = None  # of a subset
    label_lower_bound: Any = None
    label_upper_bound: Any = None

    def __init__(
        self,
        data: Any,
        label: Any = None,
        reference: "Dataset | None" = None,
        weight: Any = None,
        group: Any = None,
        init_score: Any = None,
        feature_name: Any = "auto",
        categorical_feature: Any = "auto",
        params: dict[str, Any] | None = None,
        free_raw_data: bool = True,
        position: Any = None,
        *,
        label_lower_bound: Any = None,
        label_upper_bound: Any = None,
    ) -> None:
        self.data = data
        self.label = label
        self.reference = reference
        self.weight = weight
        self.group = group
        self.init_score = init_score
        self.position = position
        self.label_lower_bound = label_lower_bound
        self.label_upper_bound = label_upper_bound
        self.feature_name = _listed(feature_name)
        self.categorical_feature = _listed(categorical_feature)
        self.params = deepcopy(params)
        self.free_raw_data = free_raw_data
        self.pandas_categorical: Categories | None = None
        self.version = 0
        self._handle: Any = None

    def __copy__(self) -> Self:
        copy = type(self).__new__(type(self))
        vars(copy).update(vars(self), params=self.params and dict(self.params))
        if self._handle is not None and self._collective is None:
            copy._handle = self._handle.subset(np.arange(self.num_data(), dtype=np.uint32))
        return copy

    @cached_property
    def used_indices(self) -> list[int] | None:
        """The rows of `reference` that a subset holds, in rising order, or None."""
        return None if self._sorted_rows is None else self._sorted_rows.tolist()

    @cached_property
    def label(self) -> Any:
        """The labels. Those of a constructed data set are copied only when they are asked for."""
        return self._own_field("label")

    def _subset_rows(self) -> Any:
        """`used_indices`, without the time that a list takes unless a caller has made or set it."""
        return vars(self).get("used_indices", self._sorted_rows)

    def __getstate__(self) -> Any:
        """Return attributes that LightGBM takes for a data set that is yet to be constructed."""
        left_out = ("_continuation", "_sorted_rows")
        state = {name: value for name, value in vars(self).items() if name not in left_out}
        state |= _LIGHTGBMS_ATTRIBUTES | {"_handle": None, "used_indices": self.used_indices}
        if self._handle is None:
            return state
        with tempfile.TemporaryDirectory() as folder:
            self._handle.save(path := Path(folder, "data"))
            bins = path.read_bytes()
        state |= {name: self._get(name) for name in fields.DTYPES if name != "label"}
        return state | {"label": self._own_field("label")}, {"_bins": bins}

    def __setstate__(self, state: Any) -> None:
        # LightGBM keeps `_bins` among the attributes, where its changes would leave them stale.
        own, more = state if isinstance(state, tuple) else (state, {"_bins": state["_handle"]})
        left_out = {"_bins", *_LIGHTGBMS_ATTRIBUTES}
        vars(self).update({name: value for name, value in own.items() if name not in left_out})
        if more["_bins"] is not None:
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder, "data")).write_bytes(more["_bins"])
                self._handle = _core.boost.Dataset.load(path, [])
            vars(self).pop("label", None)

    def construct(self) -> Self:
        """Read the data, find the bins and bin every row, unless that is done.

        Returns:
            This data set.
        """
        if self._handle is None:
            self._construct(in_batches=True)
            # Training that continues from a model may yet need this set's rows for their scores.
            if (running := running_continuation.get()) is not None:
                running.keep_rows(self)
            link = getattr(self.reference, "_continuation", None)
            if self.free_raw_data and not (link and link()):
                self.data = None
        return self

    def _construct(
        self,
        model_names: list[str] | None = None,
        may_hold_text: list[int] | None = None,
        ranges: Ranges = list,
        in_batches: bool = False,
    ) -> Table | None:
        """Bin the rows, or change nothing. Return them as they were read, if they were.

        A model may say how to read a file: by its names and `ranges`, or with text among the
        numbers of the columns `may_hold_text`. `in_batches` allows a result without a matrix.
        """
        before = dict(vars(self))
        self.params = dict(self.params or {})
        try:
            if self.reference is not None:
                self._adopt_params(self.reference)
            given = frozenset(name for name in fields.DTYPES if getattr(self, name) is not None)
            table = None
            if self._subset_rows() is not None:
                self._construct_subset()
            elif self._is_binned_file():
                self._construct_from_file(self.params)
            else:
                table = self._construct_from_data(
                    self.params, model_names, may_hold_text, ranges, in_batches
                )
        except BaseException:
            vars(self).update(before)
            raise
        self._given_fields = given
        self.feature_name = self.get_feature_name()
        return table

    def _is_binned_file(self) -> bool:
        is_file = inputs.is_path(self.data) and not os.path.isdir(self.data)
        return is_file and _is_dataset_file(self.data)

    def _adopt_params(self, reference: "Dataset") -> None:
        if not isinstance(reference, Dataset):
            raise TypeError("Reference dataset should be None or dataset instance")
        own, theirs = (
            {k: v for k, v in d.get_params().items() if k not in _parameters.CATEGORICAL}
            for d in (self, reference.construct())
        )
        if own and dict(_parameters.settings(own)) != dict(_parameters.settings(theirs)):
            _log.warning("Overriding the parameters from Reference Dataset.")
        self._update_params(reference.get_params())

    def _construct_from_data(
        self,
        params: dict[str, Any],
        model_names: list[str] | None,
        may_hold_text: list[int] | None,
        ranges: Ranges,
        in_batches: bool,
    ) -> Table:
        if self.data is None:
            raise LightGBMError("Cannot construct a Dataset whose data is None")
        reference = self.reference
        if reference is not None:
            self.pandas_categorical = reference.pandas_categorical
            self._collective, ranges = reference._collective, reference._ranges
        layout = params
        if inputs.is_in_files(self.data):
            declared = self._declared(params, may_hold_text)
            layout = {**params, "categorical_feature": declared, "feature_name": self.feature_name}
        else:
            for key in params.keys() & _ARGUMENTS:
                _log.warning(
                    f"{key} keyword has been found in `params` and will be ignored.\n"
                    f"Please use {key} argument of the Dataset constructor to pass this parameter."
                )
        known_names = model_names if reference is None else reference.get_feature_name()
        read = partial(
            inputs.to_table, self.data, params=layout, feature_names=known_names, ranges=ranges
        )
        bin_rows = partial(self._bin_rows, params)
        if self._collective is None:
            table = read(self.pandas_categorical, on_large=bin_rows if in_batches else None)
        else:
            table = self._collective.read_shard(read, self.pandas_categorical, params)
        if table.matrix is not None:
            bin_rows(table)
        self._handle.set_label_index(table.label_index)
        self.pandas_categorical = table.pandas_categorical
        self._coded_columns = (*table.coded_columns(),) or getattr(reference, "_coded_columns", ())
        for name, values in (table.fields or {}).items():
            if getattr(self, name) is None:
                self.set_field(name, values)
        self._finish(self._names(table))
        return table

    def _declared(self, params: dict[str, Any], more: list[int] | None) -> list[Any]:
        """Return a file's categorical columns for its reader, which knows only the file's names."""
        given = None if _is_auto(self.categorical_feature) else self.categorical_feature
        lists = given, _parameters.value_of("categorical_feature", params), more
        names = self.feature_name if isinstance(self.feature_name, list) else []
        places = {stored_name(str(name)): i for i, name in enumerate(names)}
        named = [column for own in lists for column in categorical.listed_in(own)]
        return [places.get(stored_name(c), c) if isinstance(c, str) else c for c in named]

    def _names(self, table: Table) -> list[str] | None:
        return table.names if _is_auto(self.feature_name) else self.feature_name

    def _bin_rows(self, params: dict[str, Any], table: Table) -> None:
        if self.reference is None:
            columns = self._categorical_columns(table, self._names(table), params)
            self._handle = _core.boost.Dataset(
                table.matrix, _parameters.parsed(params), columns, self._collective
            )
        else:
            parsed = _parameters.parsed(params)
            self._handle = self.reference._handle.create_valid(table.matrix, parsed)

    def _ranges(self) -> list[Range]:
        if self._coded_columns:
            return [i in self._coded_columns for i in range(self.num_feature())]
        ranges: list[Range] = []
        for bins in map(self._handle.bins, range(self.num_feature())):
            values = [code for code in bins.categories if code >= 0] or [bins.min, bins.max]
            ranges.append((min(values), max(values)) if bins.count > 0 else None)
        return ranges

    def _construct_from_file(self, params: dict[str, Any]) -> None:
        self._handle = _core.boost.Dataset.load(self.data, _parameters.known_settings(params))
        if self.reference is not None and not self._handle.has_bins_of(self.reference._handle):
            raise LightGBMError(f"{self.data} was saved with other bins than its reference has")
        binned_with = {
            alias: value
            for alias, text in self._handle.binning_parameters
            for value in _parameters.from_saved([(_parameters.CANONICAL[alias], text)]).values()
        }
        self.params = {**binned_with, **params}
        self.pandas_categorical = json.loads(self._handle.pandas_categorical)
        self._finish(None if _is_auto(self.feature_name) else self.feature_name)

    def save_binary(self, filename: FilePath) -> Self:
        """Construct the data set, and write it to a file that `Dataset` opens without binning.

        Args:
            filename: The path to write. LightGBM cannot read this file.

        Returns:
            This data set.

        Example:
            >>> import numpy as np, tanglewood.boost as lgb
            >>> X, y = np.c_[np.arange(100), np.arange(100) % 2], np.arange(100) > 50
            >>> _ = lgb.Dataset(X, y, params={"verbosity": -1}).save_binary("train.bin")
            >>> lgb.Dataset("train.bin").construct().num_data()
            100
        """
        _storage.check_output(filename)
        handle = self.construct()._handle
        handle.pandas_categorical = categories.to_json(self.pandas_categorical)
        with _errors.on_file(f"Cannot write binary data to {filename}"):
            handle.save(filename)
        return self

    def add_features_from(self, other: "Dataset") -> Self:
        """Put another data set's columns after this one's, with the bins that they have.

        The raw data is joined too if both kept theirs as arrays, sparse matrices or pandas frames,
        and is otherwise dropped. A frame's categories are forgotten, so predict from their codes.

        Args:
            other: A data set with as many rows. Both must be constructed.

        Returns:
            This data set.
        """
        if self._handle is None or other._handle is None:
            raise ValueError(
                "Both source and target Datasets must be constructed before adding features"
            )
        self._handle = self._handle.with_features_from(other._handle)
        self.feature_name = self.get_feature_name()
        self.data = raw.side_by_side(self.data, other.data)
        self.categorical_feature, self.pandas_categorical = "auto", None
        self._coded_columns = ()
        return self

    def _hand_over_label(self) -> None:
        if self.label is not None:
            self.set_field("label", self.label)
        del self.label

    def _hand_over_other_fields(self) -> None:
        self.set_weight(self.weight)
        for name in fields.DTYPES:
            if name not in ("label", "weight"):
                self._set(name, getattr(self, name))

    def _finish(self, names: list[str] | None) -> None:
        """Hand the fields and names that were given to the core."""
        self._hand_over_label()
        self._hand_over_other_fields()
        self.set_feature_name(names)

    def _categorical_columns(
        self, table: Table, names: list[str] | None, params: dict[str, Any]
    ) -> list[int]:
        """Return the categorical columns, and record them in `params` for the model's text."""
        count = table.matrix.columns
        given = self.categorical_feature
        if isinstance(given, str) and not _is_auto(given):
            given = categorical.listed_in(given)
        in_params = categorical.listed_in(_parameters.value_of("categorical_feature", params))
        numbers = categorical.column_numbers(
            (table.categorical if _is_auto(given) else given) or [], names, count
        )
        is_in_files = inputs.is_in_files(self.data)
        if is_in_files or not numbers:
            listed = categorical.column_numbers(in_params, names, count)
            numbers = sorted({*numbers, *listed, *(table.categorical or [] if is_in_files else [])})
        elif in_params and set(in_params) != set(numbers):
            alias = min(params.keys() & _parameters.CATEGORICAL)
            _log.warning(f"{alias} in param dict is overridden.")
        numbers = sorted({*numbers, *table.text}) if table.text else numbers
        if numbers and (table.categorical or not _is_auto(given)):
            for alias in _parameters.CATEGORICAL:
                params.pop(alias, None)
            params["categorical_column"] = numbers
        return numbers

    def _construct_subset(self) -> None:
        whole = self.reference
        assert whole is not None
        rows = np.asarray(self._subset_rows())
        if rows.size > 0 and (rows.ndim != 1 or rows.dtype.kind not in "iuf"):
            raise TypeError(f"used_indices must be a list of row numbers, but holds {rows.dtype}")
        is_bad = (rows < 0) | (rows >= whole.num_data())
        if rows.dtype.kind == "f":
            is_bad |= rows != rows.round()
        if (bad := rows[is_bad]).size > 0:
            raise LightGBMError(
                f"used_indices has {bad[0]}, but the data set has {whole.num_data()} rows"
            )
        self._handle = whole._handle.subset(rows.astype(np.uint32))
        self.pandas_categorical = whole.pandas_categorical
        self._coded_columns = whole._coded_columns
        if not self.free_raw_data:
            self.get_data()
        self._hand_over_label()
        self.get_group()
        self._hand_over_other_fields()

    def _free_handle(self) -> Self:
        if self._handle is not None:
            for name in fields.DTYPES:
                setattr(self, name, self._get(name) if name in self._given_fields else None)
        self._handle = None
        if self._subset_rows() is not None:
            self.data = None
        return self

    def _constructed(self, what: str) -> Any:
        if self._handle is None:
            raise LightGBMError(f"Cannot {what}")
        return self._handle

    def get_params(self) -> dict[str, Any]:
        """Return those of the given parameters that decide the bins or how a file is read."""
        return {k: v for k, v in (self.params or {}).items() if k in _parameters.FIXED_BY_DATASET}

    def _update_params(self, params: dict[str, Any] | None) -> Self:
        if not params:
            return self
        if self._handle is not None:
            conflict = _core.boost.dataset_conflict(
                _parameters.known_settings(self.params), _parameters.known_settings(params)
            )
            if conflict is None:
                return self
            if self.data is None:
                raise LightGBMError(conflict)
            self._free_handle()
        self.params = _parameters.overridden(self.params or {}, deepcopy(params))
        return self

    def create_valid(
        self,
        data: Any,
        label: Any = None,
        weight: Any = None,
        group: Any = None,
        init_score: Any = None,
        params: dict[str, Any] | None = None,
        position: Any = None,
        *,
        label_lower_bound: Any = None,
        label_upper_bound: Any = None,
    ) -> "Dataset":
        """Return a validation set, which uses this data set's bins.

        Args:
            data: The features, of shape (rows, features), in any form that `Dataset` takes.
            label: The labels, of shape (rows,) or (rows, outputs).
            weight: How much each row counts in the metrics, of shape (rows,).
            group: For ranking, the number of rows in each query, of shape (queries,).
            init_score: The raw scores to start from, of shape (rows,) or (rows, classes).
            params: Its parameters. Those that this data set was given for binning or reading win.
            position: For `lambdarank`, where each row was shown, of shape (rows,).
            label_lower_bound: For survival, the earliest time of each event, of shape (rows,).
            label_upper_bound: The latest, of shape (rows,).

        Example:
            >>> import numpy as np, tanglewood.boost as lgb
            >>> X, y = np.c_[np.arange(100), np.arange(100) % 2], np.arange(100) > 50
            >>> training = lgb.Dataset(X[::2], y[::2])
            >>> held_out = training.create_valid(X[1::2], y[1::2])
            >>> params = {"objective": "binary", "metric": "auc", "verbosity": -1}
            >>> lgb.train(params, training, 5, [held_out]).best_score["valid_0"]["auc"] > 0.9
            True
        """
        return self._derived(
            data,
            label=label,
            weight=weight,
            group=group,
            init_score=init_score,
            params=params,
            position=position,
            label_lower_bound=label_lower_bound,
            label_upper_bound=label_upper_bound,
        )

    def subset(self, used_indices: Any, params: dict[str, Any] | None = None) -> "Dataset":
        """Return a data set of some rows, with their fields and this data set's bins.

        Args:
            used_indices: The rows' numbers, of shape (chosen,). They are put in rising order.
            params: Its parameters, by default this data set's.

        Example:
            >>> import numpy as np, tanglewood.boost as lgb
            >>> X, y = np.c_[np.arange(100), np.arange(100) % 2], np.arange(100) > 50
            >>> whole = lgb.Dataset(X, y, params={"verbosity": -1})
            >>> whole.subset([99, 0, 1]).construct().get_label().tolist()
            [0.0, 0.0, 1.0]
        """
        part = self._derived(
            None,
            feature_name=self.feature_name,
            categorical_feature=self.categorical_feature,
            params=self.params if params is None else params,
        )
        rows = used_indices if hasattr(used_indices, "__array__") else list(used_indices)
        part._sorted_rows = np.sort(arrays.on_host(rows), kind="stable")  # linear if sorted
        return part

    def _derived(self, data: Any, **arguments: Any) -> "Dataset":
        other = Dataset(data, reference=self, free_raw_data=self.free_raw_data, **arguments)
        other._collective = self._collective
        other.pandas_categorical = self.pandas_categorical
        return other

    def set_field(self, field_name: str, data: Any) -> Self:
        """Set or clear a field of a constructed data set.

        Args:
            field_name: "label", "weight", "group", "position", "init_score", "label_lower_bound"
                or "label_upper_bound".
            data: What the argument of `Dataset` with that name takes. None clears the field.

        Returns:
            This data set.
        """
        handle = self._constructed(f"set {field_name} before construct dataset")
        fields.check_name(field_name)
        values = fields.to_field(field_name, data)
        if data is not None and values.size == 0 and handle.rows > 0:
            raise LightGBMError(f"{field_name} is empty, but data has {handle.rows} rows")
        if values.ndim == 2:
            handle.set_label_columns(values.ravel(), len(values))
        else:
            setattr(handle, field_name, values)
        setattr(self, field_name, None)  # to be read back when it is asked for
        self._given_fields |= {field_name}
        self.version += 1
        return self

    def get_field(self, field_name: str) -> NDArray[Any] | None:
        """Return a field of a constructed data set, as training sees it.

        Args:
            field_name: "label", "weight", "group", "position", "init_score", "label_lower_bound"
                or "label_upper_bound".

        Returns:
            None for a field that is not set. Weights and bounds are float32, of shape (rows,).
            Labels are float32 and initial scores float64, of shape (rows,) or (rows, outputs).
            "group" is int32, of shape (queries + 1,): the row at which each query starts, and then
            the number of rows. Positions are int32, of shape (rows,), numbered in the order of
            first occurrence.
        """
        scores = self._scores_of_init_model() if field_name == "init_score" else None
        return self._own_field(field_name) if scores is None else scores

    def _scores_of_init_model(self) -> NDArray[Any] | None:
        running = running_continuation.get()
        return None if running is None or self._handle is None else running.scores_of(self)

    def _own_field(self, field_name: str) -> NDArray[Any] | None:
        handle = self._constructed(f"get {field_name} before construct Dataset")
        fields.check_name(field_name)
        values: NDArray[Any] = getattr(handle, field_name)
        if values.size == 0 and field_name != "label":
            return None
        if field_name == "label" and handle.label_columns > 1:
            return values.reshape((handle.rows, handle.label_columns), order="F")
        if field_name == "init_score" and values.size > handle.rows:
            return values.reshape((handle.rows, -1), order="F")
        return values.astype(np.int32) if field_name == "group" else values

    def _set(self, name: str, data: Any) -> Self:
        if self._handle is None or data is None:
            setattr(self, name, data)
        else:
            self.set_field(name, data)._get(name)
        return self

    def _get(self, name: str) -> Any:
        if getattr(self, name) is None:
            values = self._own_field(name)
            setattr(
                self, name, np.diff(values) if name == "group" and values is not None else values
            )
        return getattr(self, name)

    def set_label(self, label: Any) -> Self:
        """Set what to predict.

        Args:
            label: Numbers of shape (rows,) or (rows, outputs). None leaves a constructed data set
                as it is.

        Returns:
            This data set.
        """
        return self._set("label", label)

    def set_weight(self, weight: Any) -> Self:
        """Set how much each row counts.

        Args:
            weight: Numbers of shape (rows,). An array of ones counts as no weights. None leaves a
                constructed data set as it is: `set_field` clears the weights.

        Returns:
            This data set.
        """
        if self._handle is not None and weight is not None and not isinstance(weight, list):
            weight = fields.to_field("weight", weight)
            if weight.size == self.num_data() and np.all(weight == 1):
                return self.set_field("weight", None)
        return self._set("weight", weight)

    def set_group(self, group: Any) -> Self:
        """Divide the rows into queries, for ranking.

        Args:
            group: The number of rows in each query in turn, of shape (queries,). None leaves a
                constructed data set as it is: `set_field` clears the queries.

        Returns:
            This data set.
        """
        return self._set("group", group)

    def set_init_score(self, init_score: Any) -> Self:
        """Set the raw scores that boosting starts from. A model's predictions leave them out.

        Args:
            init_score: Numbers of shape (rows,) or (rows, classes). None leaves a constructed data
                set as it is: `set_field` clears the scores.

        Returns:
            This data set.
        """
        return self._set("init_score", init_score)

    def set_position(self, position: Any) -> Self:
        """Say where each row was shown, so that `lambdarank` learns a bias for each position.

        Args:
            position: Whole numbers of shape (rows,). None leaves a constructed data set as it is:
                `set_field` clears the positions.

        Returns:
            This data set.
        """
        return self._set("position", position)

    def get_label(self) -> Any:
        """Return the labels, (rows,) or (rows, outputs): as given, or float32 once constructed."""
        return self._get("label")

    def get_weight(self) -> Any:
        """Return the weights, of shape (rows,). A constructed data set without any gives None."""
        return self._get("weight")

    def get_group(self) -> Any:
        """Return the rows in each query, of shape (queries,). Once constructed, None if unset."""
        return self._get("group")

    def get_init_score(self) -> Any:
        """Return the initial scores, (rows,) or (rows, classes). Once constructed, may be None.

        While training continues from an `init_model`, they are that model's raw scores.
        """
        scores = self._scores_of_init_model()
        return self._get("init_score") if scores is None else scores

    def get_position(self) -> Any:
        """Return the positions, of shape (rows,), or None. Construction numbers them from 0."""
        return self._get("position")

    def get_data(self) -> Any:
        """Return a constructed data set's raw data, which only `free_raw_data=False` keeps."""
        self._constructed("get data before construct Dataset")
        if self.data is None and self._subset_rows() is not None and self.reference is not None:
            rows = self.used_indices or []
            self.data = raw.take_rows(self.reference.data, rows, self.pandas_categorical)
        if self.data is None:
            raise _freed("call `get_data`")
        return self.data

    def set_feature_name(self, feature_name: Any) -> Self:
        """Name the columns.

        Args:
            feature_name: A name for each column, in which white space becomes `_`. "auto" changes
                nothing.

        Returns:
            This data set.
        """
        names = _listed(feature_name)
        if _is_auto(names):
            return self
        if self._handle is not None and names is not None:
            if len(names) != self.num_feature():
                raise ValueError(
                    f"Length of feature_name({len(names)}) and "
                    f"num_feature({self.num_feature()}) don't match"
                )
            self._handle.feature_names = [str(name) for name in names]
        self.feature_name = names
        return self

    def get_feature_name(self) -> list[str]:
        """Return the names of a constructed data set's columns."""
        return list(self._constructed("get feature_name before construct dataset").feature_names)

    def set_categorical_feature(self, categorical_feature: Any) -> Self:
        """Say which columns are categorical. After a change the bins are found again.

        Args:
            categorical_feature: Their names or numbers. A change needs the raw data.

        Returns:
            This data set.
        """
        features = _listed(categorical_feature)
        if features == self.categorical_feature:
            return self
        if self.data is None:
            raise _freed("set categorical feature")
        if _is_auto(features) and self.categorical_feature is not None:
            return self
        if self.categorical_feature not in (None, "auto"):
            _log.warning(
                "categorical_feature in Dataset is overridden.\n"
                f"New categorical_feature is {features}"
            )
        self.categorical_feature = features
        if inputs.is_in_files(self.data):  # whose long ids get codes only if they are categorical
            self.pandas_categorical = None
        if self._handle is not None and self.params:
            self.params.pop("categorical_column", None)  # where construction noted the old ones
        return self._free_handle()

    def set_reference(self, reference: "Dataset") -> Self:
        """Use another data set's bins, names and categorical columns.

        Args:
            reference: Usually the training set. Unless the two already share a reference, this one
                is binned again, which needs its raw data.

        Returns:
            This data set.
        """
        self.set_categorical_feature(reference.categorical_feature)
        self.set_feature_name(reference.feature_name)
        if self.get_ref_chain() & reference.get_ref_chain():
            return self
        if self.data is not None:
            self._free_handle()
        elif not self._is_binned_like(reference):  # as it is if its reference is a copy of this one
            raise _freed("set reference")
        self.reference = reference
        return self

    def _is_binned_like(self, other: "Dataset") -> bool:
        return bool(
            self._handle is not None
            and other._handle is not None
            and self._handle.has_bins_of(other._handle)
            and self.pandas_categorical == other.pandas_categorical
        )

    def get_ref_chain(self, ref_limit: int = 100) -> set["Dataset"]:
        """Return the set of this data set, its reference, that one's reference and so on.

        Args:
            ref_limit: The most data sets to return.
        """
        chain: set[Dataset] = set()
        link: Dataset | None = self
        while isinstance(link, Dataset) and link not in chain and len(chain) < ref_limit:
            chain.add(link)
            link = link.reference
        return chain

    def num_data(self) -> int:
        """Return the number of rows of a constructed data set."""
        return int(self._constructed("get num_data before construct dataset").rows)

    def num_feature(self) -> int:
        """Return the number of columns of a constructed data set."""
        return int(self._constructed("get num_feature before construct dataset").features)

    def feature_num_bin(self, feature: int | str) -> int:
        """Return how many bins a column has once constructed, or 0 if it can never be split.

        Args:
            feature: The column's number or name.
        """
        handle = self._constructed("get feature_num_bin before construct dataset")
        index = feature
        if isinstance(index, str):
            index = self.get_feature_name().index(stored_name(index))
        if not 0 <= index < handle.features:
            raise LightGBMError(
                f"Tried to retrieve number of bins for feature index {index}, "
                f"but the valid feature indices are [0, {handle.features - 1}]."
            )
        return int(handle.bins(int(index)).count)
