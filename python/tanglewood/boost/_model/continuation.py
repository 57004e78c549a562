"""Training that continues from a model, on data sets that it leaves as they were."""

import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tanglewood import _core
from tanglewood.boost import _log, _parameters
from tanglewood.boost._data import categories, fields, inputs, raw
from tanglewood.boost._data.dataset import Dataset, running_continuation
from tanglewood.boost._data.table import Categories, Table
from tanglewood.boost._log import LightGBMError


@dataclass
class _Prepared:
    source: Any  # the data set's handle when this was made
    handle: Any  # the same, or its rows binned again under the model's codes
    scores: NDArray[np.float64]  # the model's, of shape (outputs, rows)
    version: int = -1  # of the data set, when its fields were last copied to `handle`


@contextmanager
def running(continuation: "Continuation | None") -> Iterator[None]:
    """Show the user's code the model's scores, and keep the rows of sets that it constructs."""
    token = running_continuation.set(continuation)
    try:
        yield
    finally:
        running_continuation.reset(token)


class Continuation:
    """What each data set needs to start from `model`: its raw scores, and its codes of categories.

    The first set to be prepared is the training set. It may add categories after the model's.
    """

    def __init__(self, model: Any, sets: Iterable[Dataset]) -> None:
        self.model = model
        self.categories: Categories | None = model.pandas_categorical
        self._first: _Prepared | None = None
        self._is_refit = False  # whose scores add to `init_score`, where others replace it
        self._prepared: weakref.WeakKeyDictionary[Dataset, _Prepared] = weakref.WeakKeyDictionary()
        # Constructing one set constructs its reference, which may then free its raw data.
        self._raw: weakref.WeakKeyDictionary[Dataset, Any] = weakref.WeakKeyDictionary()
        for data in sets:
            self.keep_rows(data)

    @classmethod
    def after_refit(cls, model: Any, training: Dataset) -> Self:
        """Start other sets from a refitted model. Its training set has its scores already."""
        own = cls(model, [])
        own._first = _Prepared(training._handle, training._handle, np.empty((0, 0)))
        own._is_refit = True
        training._continuation = weakref.ref(own)
        return own

    def keep_rows(self, data: Dataset) -> None:
        if data.data is not None:
            self._raw[data] = data.data

    def scores_of(self, data: Dataset) -> NDArray[np.float64] | None:
        """Return the model's scores in the shape of `init_score`, if the set is one of this run."""
        if self._is_refit:
            return None
        is_fold = data.used_indices is not None and data.reference in self._prepared
        if self.model.current_iteration() == 0 or not (is_fold or data in self._prepared):
            return None
        scores = self.prepare(data).scores.copy()
        return scores[0] if len(scores) == 1 else scores.T

    @contextmanager
    def started(self, data: Dataset) -> Iterator[Any]:
        """Lend the core's data set, with the model's scores. A booster copies them at once."""
        prepared = self.prepare(data)
        self.follow_fields()
        own = prepared.handle.init_score
        if self._is_refit and own.size > 0:
            if own.size == prepared.scores.size:  # or else the booster refuses it
                prepared.handle.init_score = own + prepared.scores.ravel()
        elif self.model.current_iteration() > 0:
            if own.size > 0 and not np.array_equal(own, prepared.scores.ravel()):
                _log.warning("The init_score will be overridden by the prediction of init_model.")
            prepared.handle.init_score = prepared.scores.ravel()
        try:
            yield prepared.handle
        finally:
            prepared.handle.init_score = own

    def follow_fields(self) -> None:
        """Bring the fields of sets that were binned again up to date with the caller's."""
        for data, prepared in self._prepared.items():
            source, handle = prepared.source, prepared.handle
            if handle is not source and prepared.version != data.version:
                handle.set_label_columns(source.label, source.label_columns)
                for name in fields.DTYPES.keys() - {"label", "group"}:
                    setattr(handle, name, getattr(source, name))
                handle.group = np.diff(source.group).astype(np.int64)
                prepared.version = data.version

    def prepare(self, data: Dataset) -> _Prepared:
        prepared = self._prepared.get(data)
        if prepared is None or prepared.source is not data._handle:
            prepared = self._of_rows(data) if data.used_indices is None else self._of_subset(data)
            self._prepared[data], self._first = prepared, self._first or prepared
            data._continuation = weakref.ref(self)
            if data.free_raw_data:
                data.data = None
        return prepared

    def _of_subset(self, data: Dataset) -> _Prepared:
        whole, indices = data.reference, data.used_indices
        assert whole is not None and indices is not None
        keeps_rows = whole.data is not None and not (
            whole.free_raw_data or inputs.is_in_files(whole.data)
        )
        if keeps_rows and whole not in self._prepared:  # only these rows need scores
            data.construct()
            return self._of_table(
                data, raw.take_rows(whole.data, indices, whole.pandas_categorical), None
            )
        of_whole, rows = self.prepare(whole), np.asarray(indices)
        source = data.construct()._handle
        rows = rows.astype(np.uint32)
        handle = source if of_whole.handle is of_whole.source else of_whole.handle.subset(rows)
        return _Prepared(source, handle, of_whole.scores[:, rows])

    def _of_rows(self, data: Dataset) -> _Prepared:
        rows = self._raw.pop(data, data.data)
        if rows is None and data._handle is not None:
            raise LightGBMError(
                "Cannot set predictor after freed raw data, "
                "set free_raw_data=False when construct Dataset to avoid this."
            )
        if data._is_binned_file():
            raise LightGBMError(
                f"init_model needs the raw values, and {rows} holds only their bins. "
                "Give the table that it came from."
            )
        coded = self.model._categorical_columns() if self.model.pandas_categorical else None
        table = data._construct(may_hold_text=coded) if data._handle is None else None
        return self._of_table(data, rows, table)

    def _of_table(self, data: Dataset, rows: Any, table: Table | None) -> _Prepared:
        own, known = data.pandas_categorical, self.categories
        if self._first is None and known is None:
            self.categories = own
        elif self._first is None and known and own and len(own) == len(known):
            self.categories = categories.extended(known, own)
        differs = (own or []) != (self.categories or [])
        if table is None or differs:
            params = data.params or {}
            if columns := self.model._categorical_columns() if differs else None:
                params = _parameters.overridden(params, {"categorical_feature": columns})
            names = data.get_feature_name()
            ranges = self.model._ranges if differs else data._ranges
            table = inputs.to_table(
                rows, self.categories, params, names, may_be_empty=True, ranges=ranges
            )
        if table.names is not None:
            inputs.warn_of_other_order(table.names, self.model.feature_name())
        scores = self.model._raw_scores(table.matrix)
        handle = data._handle
        # Arrays hold codes already.
        has_other_codes = differs and (own or table.categorical)
        first = self._first
        # A refit makes its own training set, so the caller had none to give as `reference`.
        lacks_bins = first and self._is_refit and not handle.has_bins_of(first.handle)
        if has_other_codes or lacks_bins or (first and first.handle is not first.source):
            handle = self._binned_again(data, table)
        return _Prepared(data._handle, handle, np.atleast_2d(scores.T))

    def _binned_again(self, data: Dataset, table: Table) -> Any:
        parameters = _parameters.parsed(data.params)
        if self._first is not None:
            return self._first.handle.create_valid(table.matrix, parameters)
        source = data._handle
        columns = {i for i in range(source.features) if source.bins(i).categories}
        columns |= set(self.model._categorical_columns()) & set(table.categorical or [])
        handle = _core.boost.Dataset(table.matrix, parameters, sorted(columns), data._collective)
        handle.feature_names = source.feature_names
        return handle
