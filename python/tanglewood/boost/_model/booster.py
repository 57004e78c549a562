"""The model: training it one round at a time, predicting, saving and looking inside."""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from tanglewood import _core
from tanglewood._atomic import FilePath
from tanglewood.boost import _errors, _log, _parameters, _storage, distributed
from tanglewood.boost._data import arrays, categorical, categories, frames, inputs
from tanglewood.boost._data.dataset import Dataset
from tanglewood.boost._data.table import Categories, OnBatch, Range, stored_name
from tanglewood.boost._log import LightGBMError
from tanglewood.boost._model import prediction, reports
from tanglewood.boost._model.continuation import Continuation, running
from tanglewood.boost._results import EvalResult

Objective = Callable[[NDArray[Any], Dataset], tuple[Any, Any]]
Metric = Callable[[NDArray[Any], Dataset], Any]
Metrics = Metric | list[Metric] | None

_TRAINING_ATTRIBUTES = ("train_set", "valid_sets", "name_valid_sets", "_continuation", "_unwatched")


_PredictType = _core.boost.PredictType


def _importance(importance_type: str) -> Any:
    if importance_type not in ("split", "gain"):
        message = f"importance_type must be 'split' or 'gain', not {importance_type!r}"
        raise _errors.both(ValueError, KeyError, message)
    return _core.boost.Importance[importance_type]


_FILE_LAYOUT = (
    "label_column",
    "weight_column",
    "group_column",
    "ignore_column",
    "categorical_feature",
)


def _require_dataset(data: Any, role: str) -> None:
    if not isinstance(data, Dataset):
        raise TypeError(f"{role} data should be Dataset instance, met {type(data).__name__}")


def _derivatives(name: str, values: Any, rows: int, outputs: int) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        array = np.asarray(arrays.on_host(values), np.float32)
    if array.shape not in ((rows * outputs,), (rows, outputs)):
        raise ValueError(
            f"Lengths of {name} ({array.shape}) don't match training data length ({rows}) * "
            f"number of models per one iteration ({outputs})"
        )
    return array.ravel(order="F")


class Booster:
    """An ensemble of trees. `train` returns one; call this to load one, or to train step by step.

    Args:
        params: The parameters to train with. A loaded model has its own.
        train_set: The data to train on, by calls to `update`.
        model_file: Or else the path of a model in LightGBM's text format.
        model_str: Or else the text itself.

    Attributes:
        best_iteration: The number of rounds that early stopping chose, which prediction and saving
            use by default. It is 0 or less if none was chosen.
        best_score: After `train`, `best_score[data set][metric]` at that round, or else the last.
        params: The parameters.

    Example:
        >>> import numpy as np, tanglewood.boost as lgb
        >>> X, y = np.c_[np.arange(100), np.arange(100) % 2], np.arange(100) > 50
        >>> model = lgb.train({"objective": "binary", "verbosity": -1}, lgb.Dataset(X, y), 10)
        >>> copy = lgb.Booster(model_str=model.model_to_string())
        >>> copy.num_trees(), copy.feature_name()
        (10, ['Column_0', 'Column_1'])
    """

    best_iteration: int
    pandas_categorical: Categories | None
    _handle: Any
    # Where predictions run unless they say: where it trained, or once loaded on the CPU.
    _placement: dict[str, Any]
    _continuation: Continuation | None = None
    # More names of the training rows, which early stopping passes over as it does the first.
    _unwatched: frozenset[str] = frozenset()

    def __init__(
        self,
        params: dict[str, Any] | None = None,
        train_set: Dataset | None = None,
        model_file: FilePath | None = None,
        model_str: str | None = None,
    ) -> None:
        self._set_defaults()
        if train_set is not None:
            self._start_new(params or {}, train_set, _core.boost.Booster)
            return
        if model_file is None and model_str is None:
            raise TypeError(
                "Need at least one training dataset or model file or model string "
                "to create Booster instance"
            )
        self._load(str(model_str) if model_file is None else _storage.read_utf8(model_file))
        if params:
            source = "string" if model_file is None else "file"
            _log.warning(f"Ignoring params argument, using parameters from model {source}.")
        self.params = self._saved_params()

    def _set_defaults(self) -> None:
        self.best_iteration = -1
        self.best_score: dict[str, dict[str, float]] = {}
        self._train_data_name = "training"
        self._placement = {}

    def _start_new(self, params: dict[str, Any], data: Dataset, make: Callable[..., Any]) -> None:
        _require_dataset(data, "Training")
        start = [] if self._continuation is None else [self._continuation.model._handle]
        self._start(deepcopy(params), data, lambda *arguments: make(*arguments, *start))

    @classmethod
    def _continuing(
        cls,
        continuation: Continuation | None,
        params: dict[str, Any] | None,
        data: Dataset,
        make: Callable[..., Any] = _core.boost.Booster,
    ) -> Self:
        booster = cls.__new__(cls)
        booster._continuation = continuation
        booster._set_defaults()
        booster._start_new(params or {}, data, make)
        return booster

    def _core_dataset(self, data: Dataset) -> AbstractContextManager[Any]:
        if self._continuation is None:
            return nullcontext(data.construct()._handle)
        return self._continuation.started(data)

    def _follow_fields(self) -> None:
        if self._continuation is not None:
            self._continuation.follow_fields()

    def _start(
        self, params: dict[str, Any], data: Dataset, make: Callable[[Any, Any], Any]
    ) -> None:
        """Start training, on the booster that `make` gives for the core's data and parameters."""
        _parameters.warn_of_misspellings(params)
        with self._core_dataset(data) as binned:
            self.params = _parameters.overridden(params, data.get_params())
            if data._collective is not None:
                data._collective.require_same_parameters(self.params)
            self._handle = make(binned, _parameters.parsed(self.params))
        self._placement = prediction.placement(params)
        self.train_set = data
        self.valid_sets: list[Dataset] = []
        self.name_valid_sets: list[str] = []
        start = self._continuation
        self.pandas_categorical = data.pandas_categorical if start is None else start.categories
        if data._coded_columns and not self._coded_columns():
            self._handle.set_pandas_categorical_columns(data._coded_columns)

    def _snapshot(self, rounds: int | None = None) -> "Booster":
        """Return a copy of the model, or of its first rounds, that later training leaves alone."""
        copy = Booster.__new__(Booster)
        vars(copy).update(vars(self), _handle=self._handle.clone())
        return copy._end_training(rounds or 0)

    def _end_training(self, kept_rounds: int) -> Self:
        self._handle.end_training(kept_rounds)
        return self.free_dataset()

    def __copy__(self) -> "Booster":
        return self.__deepcopy__(None)

    def __deepcopy__(self, memo: Any) -> "Booster":
        copy = self._snapshot()
        if memo is not None:
            memo[id(self)] = copy
        kept = {name: value for name, value in vars(copy).items() if name != "_handle"}
        vars(copy).update(deepcopy(kept, memo), params=self._saved_params())
        copy.best_iteration, copy.best_score = -1, {}  # as in LightGBM, a copy uses every round
        return copy

    def __getstate__(self) -> dict[str, Any]:
        left_out = (*_TRAINING_ATTRIBUTES, "_placement")
        state = {name: value for name, value in vars(self).items() if name not in left_out}
        return state | {
            "_handle": self.model_to_string(num_iteration=-1),
            # LightGBM's `refit` and `eval_valid` read these.
            "_network": False,
            "_Booster__num_dataset": 0,
            "_Booster__num_class": self.num_model_per_iteration(),
            "_Booster__set_objective_to_none": self._handle.objective() == "custom",
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._load(state.get("_handle") or state["handle"])  # LightGBM 3 used the second name
        own = {k: v for k, v in state.items() if not k.startswith(("_Booster__", "_network"))}
        vars(self).update({**own, "_handle": self._handle, "_placement": {}})
        self.free_dataset()

    def model_from_string(self, model_str: str) -> Self:
        """Replace the model with the one in a text, which ends training.

        `best_iteration` and `best_score` are forgotten, unless the text ends at that round.

        Args:
            model_str: A model in LightGBM's text format, as `model_to_string` gives.

        Returns:
            This booster.
        """
        self._load(model_str)
        self.params = self._saved_params()
        if 0 < self.best_iteration != self.current_iteration():
            self.best_iteration, self.best_score = -1, {}
        return self.free_dataset()

    def free_dataset(self) -> Self:
        """Let go of the data sets, which ends training. The model still predicts and saves.

        Returns:
            This booster.
        """
        self._handle.end_training(0)
        for name in _TRAINING_ATTRIBUTES:
            vars(self).pop(name, None)
        return self

    def set_network(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raise an error: `distributed.Dataset` and the Dask estimators train across workers.

        Args:
            *args: Ignored.
            **kwargs: Ignored.
        """
        raise LightGBMError("set_network is not supported: use tanglewood.boost.distributed")

    def free_network(self) -> Self:
        """Return this booster unchanged, since it holds no connections."""
        return self

    def set_train_data_name(self, name: str) -> Self:
        """Name the training set in the results of metrics.

        Args:
            name: What to call it in place of "training".

        Returns:
            This booster.
        """
        self._train_data_name = name
        return self

    def _training_set(self) -> Dataset:
        if "train_set" not in vars(self):
            raise LightGBMError(
                "This Booster has no training set. Train it with keep_training_booster=True, or "
                "pass it to train() as init_model."
            )
        return self.train_set

    def add_valid(self, data: Dataset, name: str) -> Self:
        """Add a validation set, which `eval_valid` then measures.

        Args:
            data: A data set with the training set's bins, such as `create_valid` makes.
            name: What to call it in the results.

        Returns:
            This booster.
        """
        _require_dataset(data, "Validation")
        self._training_set()
        with self._core_dataset(data) as binned:
            self._handle.add_validation_set(binned, str(name))
        self.valid_sets.append(data)
        self.name_valid_sets.append(name)
        return self

    def reset_parameter(self, params: dict[str, Any]) -> Self:
        """Change parameters for the rounds to come.

        Args:
            params: The new values by name, such as `{"learning_rate": 0.05}`.

        Returns:
            This booster.
        """
        if settings := _parameters.settings(params):
            self._handle.reset_parameters(settings)
        self.params.update(_parameters.overridden(self.params, params))
        self._placement = self._placement | prediction.placement(params)
        return self

    def update(self, train_set: Dataset | None = None, fobj: Objective | None = None) -> bool:
        """Train one round.

        Args:
            train_set: Other data to train on from now on, with the same bins.
            fobj: An objective, which replaces the built-in one for good. `fobj(scores, train_set)`
                gets raw scores of shape (rows,) or (rows, classes), and returns the gradients and
                the hessians, each of that shape.

        Returns:
            True if no split was left to make, so that training is finished.

        Example:
            >>> import numpy as np, tanglewood.boost as lgb
            >>> X, y = np.c_[np.arange(100), np.arange(100) % 2], np.arange(100) > 50
            >>> model = lgb.Booster({"verbosity": -1}, lgb.Dataset(X, y))
            >>> model.update(fobj=lambda scores, data: (scores - data.get_label(), np.ones(100)))
            False
            >>> model.current_iteration()
            1
        """
        if train_set is not None and train_set is not self._training_set():
            _require_dataset(train_set, "Training")
            with self._core_dataset(train_set) as binned:
                self._handle.set_training_set(binned)
            self.train_set = train_set
        self._follow_fields()
        if fobj is None:
            return not self._handle.train_round()
        if self._handle.objective() != "custom":
            self.reset_parameter({"objective": "none"})
        data = self._training_set()
        with running(self._continuation):
            gradients, hessians = fobj(self._by_row(self._handle.objective_scores()), data)
        shape = data.num_data(), self.num_model_per_iteration()
        return not self._handle.train_round(
            _derivatives("gradient", gradients, *shape), _derivatives("hessian", hessians, *shape)
        )

    def rollback_one_iter(self) -> Self:
        """Undo the last round of training: its trees, and their part of every data set's scores.

        The booster must still have its training set, as after `keep_training_booster=True`.

        Returns:
            This booster.
        """
        self._handle.rollback_round()
        return self

    def _by_row(self, values: NDArray[Any]) -> NDArray[Any]:
        outputs = self.num_model_per_iteration()
        return values if outputs == 1 else values.reshape(outputs, len(values) // outputs).T

    def _predict_binned(self, data: Dataset, rounds: int) -> NDArray[Any]:
        """Predict from a data set's bins, with `rounds` rounds after those of `init_model`."""
        with self._core_dataset(data) as binned:
            return self._by_row(self._handle.dataset_predictions(binned, rounds))

    def _evaluate(self, name: str, index: int, feval: Metrics) -> list[EvalResult]:
        self._follow_fields()
        metrics = [*filter(None, [feval] if callable(feval) else feval or [])]
        data = self.valid_sets[index - 1] if index > 0 else self._training_set()
        if not metrics:
            built_in, custom = self._handle.evaluate(index), []
        elif (workers := data._collective) is None:
            built_in = self._handle.evaluate(index)
            custom = self._measure(metrics, lambda: self._handle.dataset_predictions(index), data)
        else:
            built_in, predictions, targets = self._handle.evaluate_with_rows(index)
            with running(self._continuation):
                whole = workers.whole_table(data, targets)
            custom = workers.first_results(self._measure(metrics, predictions.copy, whole))
        results = [EvalResult(name, r.metric, r.value, r.higher_is_better) for r in built_in]
        return results + [EvalResult(name, *answer) for answer in custom]

    def _measure(
        self, metrics: list[Metric], predictions: Callable[[], NDArray[Any]], data: Dataset
    ) -> list[Any]:
        """Each metric gets predictions of its own, since it may change them."""
        with running(self._continuation):
            answers = [metric(self._by_row(predictions()), data) for metric in metrics]
        return [a for answer in answers for a in (answer if type(answer) is list else [answer])]

    def eval(self, data: Dataset, name: str, feval: Metrics = None) -> list[EvalResult]:
        """Measure a data set, which becomes a validation set if it is new.

        Args:
            data: The training set, or a data set with its bins.
            name: What to call it in the results.
            feval: More metrics: a function of `(predictions, data)`, or a list of them. It gets an
                array of shape (rows,) or (rows, classes) and the `Dataset`, and returns `(name,
                value, higher_is_better)` or a list of such. With a custom objective it gets raw
                scores.

        Returns:
            An `EvalResult` for each built-in metric, and then those of `feval`.
        """
        if not isinstance(data, Dataset):
            raise TypeError("Can only eval for Dataset instance")
        if data is not self._training_set() and data not in self.valid_sets:
            self.add_valid(data, name)
        return self._evaluate(name, [self.train_set, *self.valid_sets].index(data), feval)

    def eval_train(self, feval: Metrics = None) -> list[EvalResult]:
        """Return an `EvalResult` for each metric on the training set.

        Args:
            feval: More metrics: a function of `(predictions, data)`, or a list of them. It gets an
                array of shape (rows,) or (rows, classes) and the `Dataset`, and returns `(name,
                value, higher_is_better)` or a list of such. With a custom objective it gets raw
                scores.
        """
        return self._evaluate(self._train_data_name, 0, feval)

    def eval_valid(self, feval: Metrics = None) -> list[EvalResult]:
        """Return an `EvalResult` for each metric on each validation set in turn.

        Args:
            feval: More metrics: a function of `(predictions, data)`, or a list of them. It gets an
                array of shape (rows,) or (rows, classes) and the `Dataset`, and returns `(name,
                value, higher_is_better)` or a list of such. With a custom objective it gets raw
                scores.
        """
        named = enumerate(getattr(self, "name_valid_sets", []), 1)
        return [result for index, name in named for result in self._evaluate(name, index, feval)]

    def refit(
        self,
        data: Any,
        label: Any,
        decay_rate: float = 0.9,
        reference: Dataset | None = None,
        weight: Any = None,
        group: Any = None,
        init_score: Any = None,
        feature_name: Any = "auto",
        categorical_feature: Any = "auto",
        dataset_params: dict[str, Any] | None = None,
        free_raw_data: bool = True,
        validate_features: bool = False,
        *,
        process_group: Any = None,
        **kwargs: Any,
    ) -> "Booster":
        """Return a new model with the same splits, whose leaves have moved to suit new data.

        It can `eval` other data sets that have not yet freed their raw data.

        Args:
            data: Features of shape (rows, features), in any form that `predict` takes.
            label: The labels, of shape (rows,) or (rows, outputs). None takes a file's.
            decay_rate: The old value's share of a leaf. The rest is the value that `data` gives.
            reference: A data set whose bins to use for `data`.
            weight: How much each row counts, of shape (rows,).
            group: For ranking, the number of rows in each query, of shape (queries,).
            init_score: The raw scores to start from, of shape (rows,) or (rows, classes).
            feature_name: The names of the columns, as for `Dataset`.
            categorical_feature: The categorical columns, which must be the model's, or "auto".
            dataset_params: Parameters that replace the model's own.
            free_raw_data: Whether the new model's data set lets go of `data`.
            validate_features: Raise an error unless a table's columns have the training names.
            process_group: A `torch.distributed` group whose workers each give their own rows, and
                all get the model of the whole table. A `reference` that workers share implies it.
            **kwargs: Parameters of `predict`, such as `device`.

        Example:
            >>> import numpy as np, tanglewood.boost as lgb
            >>> X, y = np.c_[np.arange(100), np.arange(100) % 2], np.arange(100) > 50
            >>> model = lgb.train({"objective": "binary", "verbosity": -1}, lgb.Dataset(X, y), 10)
            >>> flipped = model.refit(X, ~y, decay_rate=0.0)
            >>> flipped.predict(X[[0, 99]]).round().tolist()
            [1.0, 0.0]
        """
        where = {**self._placement, **prediction.placement(kwargs)}
        # Whether the training file had a header says nothing of this one.
        left_out = _parameters.aliases("header")
        own = {k: v for k, v in prediction.placed(self.params, where).items() if k not in left_out}
        layout = {
            k: v for k, v in kwargs.items() if k in _parameters.aliases("header", *_FILE_LAYOUT)
        }
        if kwargs.pop("data_has_header", False):
            layout["header"] = True
        params = _parameters.overridden(own, _parameters.overridden(layout, dataset_params or {}))
        params = {k: v for k, v in params.items() if k not in _parameters.CATEGORICAL}
        if trained_with := self._categorical_columns():
            given = trained_with if isinstance(categorical_feature, str) else categorical_feature
            given = categorical.listed_in(given)
            if not any(isinstance(c, str) for c in given) and set(given) != set(trained_with):
                raise LightGBMError(
                    "Using refit() to change which columns are treated as categorical is not "
                    f"supported. The model has {trained_with}, and was given {given}."
                )
            categorical_feature = given
        fresh = Dataset(
            data, label, reference, weight, group, init_score, feature_name, categorical_feature,
            params, free_raw_data,
        )  # fmt: skip
        fresh.pandas_categorical = self.pandas_categorical
        if process_group is not None:
            if reference is not None and reference._collective is None:
                raise LightGBMError("With a process_group, reference must be a distributed.Dataset")
            fresh._collective = distributed._Collective(process_group)
        table = fresh._construct(self.feature_name(), ranges=self._ranges)
        if table and inputs.is_in_files(data) and reference is None:  # a pipe can be read only once
            matrix = table.matrix
            if validate_features and table.names is not None:
                prediction.check_names(table.names, self.feature_name())
        else:
            is_shard = fresh._collective is not None
            matrix = self._matrix(data, validate_features, params, may_be_empty=is_shard)
        if free_raw_data:
            fresh.data = None

        def refit(binned: Any, parameters: Any) -> Any:
            options = prediction.options(self._placement, kwargs)
            return self._handle.refit(matrix, binned, parameters, options)

        refitted = self._snapshot()
        refitted.best_iteration, refitted.best_score = -1, {}
        refitted._start({**params, "refit_decay_rate": decay_rate}, fresh, refit)
        if self.pandas_categorical is not None:
            refitted.pandas_categorical = self.pandas_categorical
        refitted._continuation = Continuation.after_refit(refitted._snapshot(), fresh)
        return refitted

    def _load(self, text: str | bytes) -> None:
        handle = _core.boost.Booster.from_text(text)
        try:
            known = json.loads(handle.pandas_categorical())
            if not all(isinstance(column, list) for column in known or []):
                raise ValueError("it is no list of lists")
        except (ValueError, TypeError) as error:
            raise _log.LightGBMError(
                f"the model's pandas_categorical is damaged: {error}"
            ) from None
        self._handle, self.pandas_categorical = handle, known

    def _rounds(self, num_iteration: int | None) -> int:
        return self.best_iteration if num_iteration is None else num_iteration

    def _store_categories(self) -> None:
        self._handle.set_pandas_categorical(categories.to_json(self.pandas_categorical))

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
        *,
        pred_interactions: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Predict for each row, on the device that trained the model, or once loaded on the CPU.

        Args:
            data: Features of shape (rows, features), in any form that `Dataset` takes but a file
                from `save_binary`; or one row as a series or a sparse vector. Columns are
                matched by position, and those of a file with the training names by name.
            start_iteration: The first round to use, from 0.
            num_iteration: How many rounds to use; 0 or less is all. None is up to `best_iteration`
                when starting from round 0, and otherwise all.
            raw_score: Return the sums of the leaves, before any link function.
            pred_leaf: Return the number of the row's leaf in each tree.
            pred_contrib: Return SHAP values, which add up to the raw score, or for a random
                forest to its mean over the rounds.
            data_has_header: Say that a file's first line names its columns. Otherwise that is
                judged from the line.
            validate_features: Raise an error unless a table's columns have the training names.
            pred_interactions: Return SHAP interaction values: for each row a symmetric matrix,
                whose lines add up to the SHAP values.
            **kwargs: Parameters, such as `device`, `num_threads` and `pred_early_stop`. Any other
                name gets a warning.

        Returns:
            A numpy array. Predictions and raw scores have the shape (rows,) or (rows, outputs), and
            leaves (rows, trees). The outputs are classes, columns of labels or quantiles, or a
            distribution's mean and standard deviation. SHAP values have (rows, outputs * (features
            + 1)): for each output, one for each feature and then the expected value. For sparse
            data they are a sparse matrix, or a list of one for each output. Interaction values have
            (rows, features + 1, features + 1), or (rows, outputs, features + 1, features + 1).

        Example:
            >>> import numpy as np, tanglewood.boost as lgb
            >>> X, y = np.c_[np.arange(100), np.arange(100) % 2], np.arange(100) > 50
            >>> model = lgb.train({"objective": "binary", "verbosity": -1}, lgb.Dataset(X, y), 10)
            >>> model.predict(X[[0, 99]]).round().tolist()
            [0.0, 1.0]
            >>> model.predict(X, pred_leaf=True).shape, model.predict(X, pred_contrib=True).shape
            ((100, 10), (100, 3))
        """
        if pred_interactions and (pred_leaf or pred_contrib):
            raise ValueError("pred_interactions cannot be combined with pred_leaf or pred_contrib")
        data, kwargs = self._as_table(data), kwargs and prediction.known_arguments(kwargs)
        rounds = self._range(start_iteration, num_iteration)
        kind = _PredictType.raw_score if raw_score else _PredictType.prediction
        if pred_contrib or pred_interactions:
            kind = _PredictType.contribution if pred_contrib else _PredictType.interaction
        options = prediction.options(self._placement, kwargs)
        if pred_contrib and arrays.is_sparse(data):
            return prediction.sparse_contributions(
                data,
                self.num_model_per_iteration(),
                self.num_feature(),
                lambda rows: self._handle.predict_used_contributions(
                    arrays.to_matrix(rows), *rounds, options
                ),
            )

        def run(matrix: Any) -> Any:
            if pred_leaf and not pred_contrib:
                return self._handle.predict_leaves(matrix, *rounds, options)
            return self._handle.predict(matrix, kind, *rounds, options)

        layout = {"header": data_has_header or None, **kwargs}
        results = self._predict_with(run, data, validate_features, layout)
        if not pred_interactions:
            return results
        outputs, side = self.num_model_per_iteration(), self.num_feature() + 1
        return results.reshape(len(results), *[outputs] * (outputs > 1), side, side)

    def predict_quantiles(
        self,
        data: Any,
        alpha: Any,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        data_has_header: bool = False,
        validate_features: bool = False,
        **kwargs: Any,
    ) -> NDArray[np.float64]:
        """Predict quantiles of a `normal`, `lognormal` or `negative_binomial` model.

        Args:
            data: Features of shape (rows, features), in any form that `predict` takes.
            alpha: A probability between 0 and 1, or a rising list of them.
            start_iteration: The first round to use, from 0.
            num_iteration: How many rounds to use, as for `predict`.
            data_has_header: Say that a file's first line names its columns.
            validate_features: Raise an error unless a table's columns have the training names.
            **kwargs: Parameters, such as `device` and `num_threads`.

        Returns:
            The least value whose cumulative probability reaches each `alpha`, of shape (rows,
            alphas), or (rows,) for one.

        Example:
            >>> import numpy as np, tanglewood.boost as lgb
            >>> X, y = np.zeros((100, 1)), np.tile([9.0, 11.0], 50)
            >>> model = lgb.train({"objective": "normal", "verbosity": -1}, lgb.Dataset(X, y), 1)
            >>> model.predict_quantiles(X[:1], [0.025, 0.5, 0.975]).round(2).tolist()
            [[8.04, 10.0, 11.96]]
        """
        alphas = np.atleast_1d(np.asarray(arrays.on_host(alpha), np.float64))
        if alphas.ndim > 1:
            raise ValueError(f"alpha must be a number or a list, but its shape is {alphas.shape}")
        data, kwargs = self._as_table(data), prediction.known_arguments(kwargs)
        options = prediction.options(self._placement, kwargs)
        arguments = alphas.tolist(), *self._range(start_iteration, num_iteration), options
        quantiles: NDArray[np.float64] = self._predict_with(
            lambda matrix: self._handle.predict_quantiles(matrix, *arguments),
            data,
            validate_features,
            {"header": data_has_header or None, **kwargs},
        )
        return quantiles

    def _range(self, first: int, count: int | None) -> tuple[int, int]:
        return first, (self.best_iteration if first <= 0 else -1) if count is None else count

    def _predict_with(
        self, predict: Callable[[Any], Any], data: Any, validate: bool, params: dict[str, Any]
    ) -> Any:
        """A file is predicted a batch at a time, so that only the results fill the memory."""
        if not inputs.is_in_files(data):
            return predict(self._matrix(data, validate, params))
        results: Any = None

        def on_batch(matrix: Any, first_row: int, all_rows: int) -> None:
            nonlocal results
            own = predict(matrix)
            if results is None:
                results = np.empty((all_rows, *own.shape[1:]), own.dtype)
            results[first_row : first_row + len(own)] = own

        self._matrix(data, validate, _parameters.overridden(self._placement, params), on_batch)
        return results

    def _raw_scores(self, matrix: Any) -> Any:
        options = prediction.options(self._placement, {})
        return self._handle.predict(matrix, _PredictType.raw_score, 0, 0, options)

    def _as_table(self, vector: Any) -> Any:
        """Return a sparse vector or a series as one row, or as the column of a single feature."""
        if isinstance(vector, np.ndarray):
            return vector
        if isinstance(vector, Dataset):
            raise TypeError(
                "Cannot use Dataset instance for prediction, please use raw data instead"
            )
        if arrays.is_sparse(vector) and vector.ndim == 1:
            return vector.reshape(1, -1)
        if not frames.is_series(vector):
            return vector
        if not frames.is_a(vector, "pandas", "Series"):
            return np.asarray(vector, np.float64).reshape(
                (-1, 1) if self.num_feature() == 1 else (1, -1)
            )
        if self.num_feature() == 1:
            return vector.to_frame()
        columns = self._categorical_columns() if self.pandas_categorical else []
        return frames.as_row(vector, self.pandas_categorical, columns, self._ranges)

    def _matrix(
        self,
        data: Any,
        validate_features: bool,
        params: dict[str, Any],
        on_batch: OnBatch | None = None,
        may_be_empty: bool = False,
    ) -> Any:
        if isinstance(data, np.ndarray):
            data = data if data.dtype.kind in "biuf" else arrays.as_floats(data)
            matrix = arrays.dense(data)
            if self.pandas_categorical:
                columns = self._coded_columns() or self._categorical_columns()
                prediction.warn_of_values_for_codes(
                    data, columns, self.pandas_categorical, self._ranges
                )
            return matrix
        data = arrays.joined(data, self.pandas_categorical)
        if inputs.is_in_files(data):
            saved = self._saved_params()
            layout = {name: saved[name] for name in _FILE_LAYOUT if name in saved}
            params = _parameters.overridden(layout, params)
            params = {**params, "label_index": self._handle.label_index()}
        elif not frames.is_frame(data) and not frames.is_series(data):
            # One sparse row must not pay for the names of all columns.
            return arrays.to_matrix(data)
        names = self.feature_name()
        table = inputs.to_table(
            data,
            self.pandas_categorical,
            params,
            names,
            labelled=False,
            may_be_empty=may_be_empty,
            ranges=self._ranges,
            on_batch=on_batch,
        )
        if validate_features and table.names is not None:
            prediction.check_names(table.names, names)
        if table.coded and (coded := self._coded_columns()) and coded != table.coded:
            _log.warning(
                f"The columns {table.coded} of data are categories, and in training {coded} were. "
                "Their codes come from the wrong lists."
            )
        return table.matrix

    def _categorical_columns(self) -> list[int]:
        """Return the columns that training treated as categorical."""
        listed = categorical.listed_in(dict(self._handle.parameters()).get("categorical_feature"))
        if not any(isinstance(column, str) for column in listed):
            return listed
        wanted = {stored_name(str(column)) for column in listed}
        return [i for i, name in enumerate(self.feature_name()) if name in wanted]

    def _coded_columns(self) -> list[int]:
        """Return the column of each list of categories, if the model records them."""
        columns: list[int] = self._handle.pandas_categorical_columns()
        return columns if len(columns) == len(self.pandas_categorical or []) else []

    def _ranges(self) -> list[Range]:
        if coded := set(self._coded_columns()):
            return [i in coded for i in range(self.num_feature())]
        text = self._handle.to_text(0, 1, _importance("split"))
        ranges: list[Range] = []
        for info in text.partition("\nfeature_infos=")[2].partition("\n")[0].split():
            values = [] if info == "none" else [*map(float, info.strip("[]").split(":"))]
            values = [value for value in values if value >= 0 or info.startswith("[")]
            ranges.append((min(values), max(values)) if values else None)
        return ranges

    def _saved_params(self) -> dict[str, Any]:
        return _parameters.from_saved(self._handle.parameters())

    def model_to_string(
        self,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> str:
        """Return the model in LightGBM's text format.

        Args:
            num_iteration: How many rounds to include. None is `best_iteration`, and 0 or less all.
            start_iteration: The first round to include, from 0.
            importance_type: The importances to list with the trees: "split" or "gain".

        Example:
            >>> import numpy as np, tanglewood.boost as lgb
            >>> X, y = np.c_[np.arange(100), np.arange(100) % 2], np.arange(100) > 50
            >>> model = lgb.train({"objective": "binary", "verbosity": -1}, lgb.Dataset(X, y), 10)
            >>> lgb.Booster(model_str=model.model_to_string(num_iteration=3)).num_trees()
            3
        """
        importance = _importance(importance_type)
        self._store_categories()
        return str(self._handle.to_text(start_iteration, self._rounds(num_iteration), importance))

    def save_model(
        self,
        filename: FilePath,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> Self:
        """Write the model in LightGBM's text format. An interrupted save leaves the old file whole.

        Args:
            filename: The path to write.
            num_iteration: How many rounds to include. None is `best_iteration`, and 0 or less all.
            start_iteration: The first round to include, from 0.
            importance_type: The importances to list with the trees: "split" or "gain".

        Returns:
            This booster.

        Example:
            >>> import numpy as np, tanglewood.boost as lgb
            >>> X, y = np.c_[np.arange(100), np.arange(100) % 2], np.arange(100) > 50
            >>> model = lgb.train({"objective": "binary", "verbosity": -1}, lgb.Dataset(X, y), 10)
            >>> _ = model.save_model("model.txt")
            >>> np.array_equal(lgb.Booster(model_file="model.txt").predict(X), model.predict(X))
            True
        """
        text = self.model_to_string(num_iteration, start_iteration, importance_type)
        _storage.write_text(filename, text)
        return self

    def dump_model(
        self,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
        object_hook: Callable[[dict[str, Any]], dict[str, Any]] | None = None,
    ) -> dict[str, Any]:
        """Return the model as nested dictionaries and lists.

        Args:
            num_iteration: How many rounds to include. None is `best_iteration`, and 0 or less all.
            start_iteration: The first round to include, from 0.
            importance_type: The importances to list with the trees: "split" or "gain".
            object_hook: Replaces each dictionary with its result, as in `json.loads`.

        Returns:
            The model's settings, with the trees under "tree_info". A tree's "tree_structure" is its
            root, and a split holds its "left_child" and "right_child".

        Example:
            >>> import numpy as np, tanglewood.boost as lgb
            >>> X, y = np.c_[np.arange(100), np.arange(100) % 2], np.arange(100) > 50
            >>> model = lgb.train({"objective": "binary", "verbosity": -1}, lgb.Dataset(X, y), 10)
            >>> root = model.dump_model()["tree_info"][0]["tree_structure"]
            >>> root["split_feature"], root["internal_count"]
            (0, 100)
        """
        text = self._handle.to_json(
            start_iteration, self._rounds(num_iteration), _importance(importance_type)
        )
        dump: dict[str, Any] = json.loads(text, object_hook=object_hook)
        dump["pandas_categorical"] = json.loads(categories.to_json(self.pandas_categorical))
        return dump

    def trees_to_dataframe(self) -> Any:
        """Return a pandas frame with a row for each node, up to `best_iteration`.

        Returns:
            Rows by tree, each node before its children. `tree_index`, `node_depth` (1 at the root)
            and `node_index` place a node: "0-S1" is split 1 of tree 0, and "0-L1" its leaf 1.
            `left_child`, `right_child` and `parent_index` hold such names. Splits have
            `split_feature`, `split_gain`, `threshold`, `decision_type`, `missing_direction` and
            `missing_type`. `value` is a node's output, `weight` the sum of its rows' hessians, and
            `count` the number of its rows.

        Example:
            >>> import numpy as np, tanglewood.boost as lgb
            >>> X, y = np.c_[np.arange(100), np.arange(100) % 2], np.arange(100) > 50
            >>> model = lgb.train({"objective": "binary", "verbosity": -1}, lgb.Dataset(X, y), 10)
            >>> model.trees_to_dataframe().loc[0, ["node_index", "split_feature"]].tolist()
            ['0-S0', 'Column_0']
        """
        return reports.table_of_nodes(self.dump_model())

    def get_split_value_histogram(
        self, feature: int | str, bins: Any = None, xgboost_style: bool = False
    ) -> Any:
        """Count the thresholds at which the trees split a numerical feature.

        Args:
            feature: Its number or name.
            bins: As for `numpy.histogram`. None is as many bins as there are distinct thresholds.
            xgboost_style: Return a table, with no more bins than distinct thresholds.

        Returns:
            The counts, of shape (bins,), and the edges, (bins + 1,). The table has the upper edge
            ("SplitValue") and the "Count" of each bin that is not empty, and is a pandas frame, or
            without pandas an array.
        """
        return reports.threshold_histogram(self.dump_model(), feature, bins, xgboost_style)

    def feature_importance(
        self, importance_type: str = "split", iteration: int | None = None
    ) -> NDArray[Any]:
        """Return how much the trees use each feature, as an array of shape (features,).

        Args:
            importance_type: "split" counts its splits, as int32. "gain" adds up their gains.
            iteration: How many rounds to count. None is up to `best_iteration`, and 0 or less all.

        Example:
            >>> import numpy as np, tanglewood.boost as lgb
            >>> X, y = np.c_[np.arange(100), np.arange(100) % 2], np.arange(100) > 50
            >>> model = lgb.train({"objective": "binary", "verbosity": -1}, lgb.Dataset(X, y), 10)
            >>> int(model.feature_importance("gain").argmax())
            0
        """
        importance = _importance(importance_type)
        totals: NDArray[Any] = self._handle.feature_importances(importance, self._rounds(iteration))
        return totals if importance_type == "gain" else totals.astype(np.int32)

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
        """Return the number of trees in a round: one for each output."""
        return int(self._handle.outputs())

    def num_trees(self) -> int:
        """Return the number of trees."""
        return self.current_iteration() * self.num_model_per_iteration()

    def lower_bound(self) -> float:
        """Return the sum of each tree's smallest leaf. With one output, no raw score is lower."""
        return float(self._handle.bounds()[0])

    def upper_bound(self) -> float:
        """Return the sum of each tree's largest leaf. With one output, no raw score is higher."""
        return float(self._handle.bounds()[1])

    def get_leaf_output(self, tree_id: int, leaf_id: int) -> float:
        """Return what a leaf adds to the raw score.

        Args:
            tree_id: The tree's number, from 0: its round times the trees in a round, plus its
                class.
            leaf_id: The leaf's number, as `predict` gives it with `pred_leaf`.
        """
        return float(self._handle.leaf_value(tree_id, leaf_id))

    def set_leaf_output(self, tree_id: int, leaf_id: int, value: float) -> Self:
        """Set what a leaf adds to the raw score.

        Args:
            tree_id: The tree's number, from 0: its round times the trees in a round, plus its
                class.
            leaf_id: The leaf's number, as `predict` gives it with `pred_leaf`.
            value: The new output. The learning rate is not applied to it.

        Returns:
            This booster.
        """
        self._handle.set_leaf_value(tree_id, leaf_id, float(value))
        return self

    def shuffle_models(self, start_iteration: int = 0, end_iteration: int = -1) -> Self:
        """Put some rounds in a random order, which is the same each time.

        The trees of a round stay together. Predictions from all rounds change only by rounding.

        Args:
            start_iteration: The first round to move, from 0.
            end_iteration: The round after the last to move. 0 or less is the end of the model.

        Returns:
            This booster.
        """
        self._handle.shuffle_rounds(start_iteration, end_iteration)
        return self
