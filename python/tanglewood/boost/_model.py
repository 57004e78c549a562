"""What can be done with a model, trained or not: the half of `Booster` that needs no data set."""

import json
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tanglewood import _core
from tanglewood._atomic import FilePath
from tanglewood.boost import _files, _frames, _inputs, _log, _parameters, _prediction, _reports
from tanglewood.boost._dataset import Dataset

_Answer = _core.boost.Answer


def _is_by_gain(importance_type: str) -> bool:
    if importance_type not in ("split", "gain"):
        raise ValueError(f"importance_type must be 'split' or 'gain', not {importance_type!r}")
    return importance_type == "gain"


_FILE_LAYOUT = (
    "label_column",
    "weight_column",
    "group_column",
    "ignore_column",
    "categorical_feature",
)


class Model:
    best_iteration: int
    pandas_categorical: _frames.Categories | None
    _handle: Any
    # Where predictions run unless they say: where it trained, or once loaded on the CPU.
    _placement: dict[str, Any]

    def _load(self, text: str) -> None:
        handle = _core.boost.Booster(text)
        try:
            categories = json.loads(handle.categories())
            if not all(isinstance(column, list) for column in categories or []):
                raise ValueError("it is no list of lists")
        except (ValueError, TypeError) as error:
            raise _log.LightGBMError(
                f"the model's pandas_categorical is damaged: {error}"
            ) from None
        self._handle, self.pandas_categorical = handle, categories

    def _rounds(self, num_iteration: int | None) -> int:
        return self.best_iteration if num_iteration is None else num_iteration

    def _text(self, first: int, count: int, by_gain: bool = False, exact: bool = False) -> str:
        self._handle.set_categories(_files.to_json(self.pandas_categorical))
        return str(self._handle.to_text(first, count, by_gain, exact))

    def predict(
        self,
        data: Any,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        raw_score: bool = False,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        data_has_header: bool = False,
        validate_features: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Return a prediction for each row, with a column for each class if there are several.

        Args:
            data: Anything that `Dataset` takes, apart from a saved data set.
            start_iteration: The first round to use.
            num_iteration: How many rounds to use. None means up to the best, and 0 or less all.
            raw_score: Return the sums of the leaves, before any link function.
            pred_leaf: Return the row's leaf in each tree.
            pred_contrib: Return SHAP values: for each class, one for each feature and then the
                expected value. Sparse data gives a sparse matrix, or a list of one for each class.
            data_has_header: Whether a file's first line names its columns.
            validate_features: Raise an error unless a table's columns have the training names.
            **kwargs: Parameters, such as `device`, `num_threads` and `pred_early_stop`.
        """
        if isinstance(data, Dataset):
            raise TypeError(
                "Cannot use Dataset instance for prediction, please use raw data instead"
            )
        if num_iteration is None:
            num_iteration = self.best_iteration if start_iteration <= 0 else -1
        answer = _Answer.raw_score if raw_score else _Answer.prediction
        if pred_leaf or pred_contrib:
            answer = _Answer.contribution if pred_contrib else _Answer.leaf
        options = _prediction.options(self._placement, kwargs)

        def run(rows: Any) -> Any:
            matrix = self._matrix(
                rows, validate_features, {"header": data_has_header or None, **kwargs}
            )
            return self._handle.predict(matrix, answer, start_iteration, num_iteration, options)

        if pred_contrib and _inputs.is_sparse(data):
            return _prediction.sparse_contributions(data, self.num_model_per_iteration(), run)
        return run(data)

    def _matrix(self, data: Any, validate_features: bool, params: dict[str, Any]) -> Any:
        if isinstance(data, np.ndarray):
            matrix = _inputs.dense(data)
            if self.pandas_categorical:
                columns = self._saved_params().get("categorical_feature", [])
                _prediction.warn_of_values_for_codes(data, columns, self.pandas_categorical)
            return matrix
        if _inputs.is_path(data):
            saved = self._saved_params()
            params = {**{name: saved[name] for name in _FILE_LAYOUT if name in saved}, **params}
        names = self.feature_name()
        table = _inputs.to_table(data, self.pandas_categorical, params, names, labelled=False)
        if validate_features and table.names is not None:
            _prediction.check_names(table.names, names)
        return table.matrix

    def _saved_params(self) -> dict[str, Any]:
        return _parameters.from_saved(self._handle.parameters())

    def model_to_string(
        self,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> str:
        """Return the model in LightGBM's text format, by default up to the best round."""
        return self._text(
            start_iteration, self._rounds(num_iteration), _is_by_gain(importance_type)
        )

    def save_model(
        self,
        filename: FilePath,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> Self:
        """Write `model_to_string` to a file. An interrupted save leaves the old file whole."""
        text = self.model_to_string(num_iteration, start_iteration, importance_type)
        _files.write_text(filename, text)
        return self

    def dump_model(
        self,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
        object_hook: Callable[[dict[str, Any]], dict[str, Any]] | None = None,
    ) -> dict[str, Any]:
        """Return the model as nested dictionaries, each of which passes through `object_hook`."""
        text = self._handle.to_json(
            start_iteration, self._rounds(num_iteration), _is_by_gain(importance_type)
        )
        dump: dict[str, Any] = json.loads(text, object_hook=object_hook)
        dump["pandas_categorical"] = json.loads(_files.to_json(self.pandas_categorical))
        return dump

    def trees_to_dataframe(self) -> Any:
        """Return a pandas table with a row for each node."""
        return _reports.table_of_nodes(self.dump_model())

    def get_split_value_histogram(
        self, feature: int | str, bins: Any = None, xgboost_style: bool = False
    ) -> Any:
        """Return `numpy.histogram` of a feature's thresholds, or with `xgboost_style` a table."""
        return _reports.threshold_histogram(self.dump_model(), feature, bins, xgboost_style)

    def feature_importance(
        self, importance_type: str = "split", iteration: int | None = None
    ) -> NDArray[Any]:
        """Return how often each feature is split on ("split"), or its total gain ("gain")."""
        by_gain = _is_by_gain(importance_type)
        totals: NDArray[Any] = self._handle.importances(by_gain, self._rounds(iteration))
        return totals if by_gain else totals.astype(np.int32)

    def feature_name(self) -> list[str]:
        """Return the names of the features."""
        return list(self._handle.feature_names())

    def num_feature(self) -> int:
        """Return the number of features."""
        return int(self._handle.features())

    def current_iteration(self) -> int:
        """Return the number of rounds so far."""
        return int(self._handle.rounds())

    def num_model_per_iteration(self) -> int:
        """Return the number of trees in a round."""
        return int(self._handle.outputs())

    def num_trees(self) -> int:
        """Return the number of trees."""
        return self.current_iteration() * self.num_model_per_iteration()

    def lower_bound(self) -> float:
        """Return the sum of each tree's smallest leaf."""
        return float(self._handle.bounds()[0])

    def upper_bound(self) -> float:
        """Return the sum of each tree's largest leaf."""
        return float(self._handle.bounds()[1])

    def get_leaf_output(self, tree_id: int, leaf_id: int) -> float:
        """Return the value of a leaf."""
        return float(self._handle.leaf_value(tree_id, leaf_id))

    def set_leaf_output(self, tree_id: int, leaf_id: int, value: float) -> Self:
        """Set the value of a leaf."""
        self._handle.set_leaf_value(tree_id, leaf_id, float(value))
        return self

    def shuffle_models(self, start_iteration: int = 0, end_iteration: int = -1) -> Self:
        """Put some rounds in a random order, which is the same each time."""
        self._handle.shuffle(start_iteration, end_iteration)
        return self
