"""A model, and training it one round at a time."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from tanglewood import _core
from tanglewood._atomic import FilePath
from tanglewood.boost import _files, _inputs, _log, _parameters, _prediction
from tanglewood.boost._dataset import Dataset
from tanglewood.boost._log import LightGBMError
from tanglewood.boost._model import Model
from tanglewood.boost._results import EvalResult

Objective = Callable[[NDArray[Any], Dataset], tuple[Any, Any]]
Metric = Callable[[NDArray[Any], Dataset], Any]
Metrics = Metric | list[Metric] | None

_OF_TRAINING = ("train_set", "valid_sets", "name_valid_sets")


def _require_dataset(data: Any, role: str) -> None:
    if not isinstance(data, Dataset):
        raise TypeError(f"{role} data should be Dataset instance, met {type(data).__name__}")


def _derivatives(name: str, values: Any, rows: int, outputs: int) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        array = np.asarray(_inputs.on_host(values), np.float32)
    if array.shape not in ((rows * outputs,), (rows, outputs)):
        raise ValueError(
            f"Lengths of {name} ({array.shape}) don't match training data length ({rows}) * "
            f"number of models per one iteration ({outputs})"
        )
    return array.ravel(order="F")


class Booster(Model):
    """An ensemble of trees.

    Args:
        params: The parameters to train with.
        train_set: The data to train on, by calls to `update`.
        model_file: Or else a file in LightGBM's text format.
        model_str: Or else the text itself.
    """

    def __init__(
        self,
        params: dict[str, Any] | None = None,
        train_set: Dataset | None = None,
        model_file: FilePath | None = None,
        model_str: str | None = None,
    ) -> None:
        self.best_iteration = -1
        self.best_score: dict[str, dict[str, float]] = {}
        self._train_data_name = "training"
        self._placement = {}
        if train_set is not None:
            _require_dataset(train_set, "Training")
            self._start(deepcopy(params or {}), train_set, train_set._predictor)
            return
        if model_file is None and model_str is None:
            raise TypeError(
                "Need at least one training dataset or model file or model string "
                "to create Booster instance"
            )
        self._load(str(model_str) if model_file is None else _files.read_text(model_file))
        if params:
            source = "string" if model_file is None else "file"
            _log.warning(f"Ignoring params argument, using parameters from model {source}.")
        self.params = self._saved_params()

    def _start(self, params: dict[str, Any], data: Dataset, inherited: Model | None) -> None:
        _parameters.warn_of_misspellings(params)
        self.params = {**params, **data.construct().get_params()}
        if data._collective is not None:
            data._collective.require_same_parameters(self.params)
        self._handle = _core.boost.Booster(
            _parameters.settings(self.params), data._handle, inherited and inherited._handle
        )
        self._placement = _prediction.placement(params)
        self.train_set = data
        self.valid_sets: list[Dataset] = []
        self.name_valid_sets: list[str] = []
        self.pandas_categorical = data.pandas_categorical

    def _snapshot(self, rounds: int | None = None) -> "Booster":
        """Return a copy of the model, or of its first rounds, that later training leaves alone."""
        copy = Booster.__new__(Booster)
        vars(copy).update(vars(self), _handle=_core.boost.Booster(self._handle))
        return copy._end_training(rounds or 0)

    def _end_training(self, kept_rounds: int) -> Self:
        self._handle.end_training(kept_rounds)
        return self.free_dataset()

    def __copy__(self) -> "Booster":
        return self.__deepcopy__(None)

    def __deepcopy__(self, _: Any) -> "Booster":
        copy = Booster(model_str=self.model_to_string(num_iteration=-1))
        copy._placement = self._placement
        return copy

    def __getstate__(self) -> dict[str, Any]:
        left_out = (*_OF_TRAINING, "_placement")
        state = {name: value for name, value in vars(self).items() if name not in left_out}
        return {**state, "_handle": self.model_to_string(num_iteration=-1)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._load(state.get("_handle") or state["handle"])  # LightGBM 3 used the second name
        vars(self).update({**state, "_handle": self._handle, "_placement": {}})
        self.free_dataset()

    def model_from_string(self, model_str: str) -> Self:
        """Replace the model with the one in a text."""
        self._load(model_str)
        return self

    def free_dataset(self) -> Self:
        """Let go of the data sets, which ends training."""
        self._handle.end_training(0)
        for name in _OF_TRAINING:
            vars(self).pop(name, None)
        return self

    def set_network(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raise an error: `distributed.Dataset` and the Dask estimators train across workers."""
        raise LightGBMError("set_network is not supported: use tanglewood.boost.distributed")

    def free_network(self) -> Self:
        """Do nothing, since a Booster holds no connections."""
        return self

    def set_train_data_name(self, name: str) -> Self:
        """Name the training set in the results of metrics."""
        self._train_data_name = name
        return self

    def _training_set(self) -> Dataset:
        if "train_set" not in vars(self):
            raise LightGBMError(
                "This Booster has no training set. Train it with keep_training_booster=True, or "
                "pass it to train() as init_model."
            )
        return self.train_set

    def _check_relative(self, data: Dataset, role: str) -> None:
        _require_dataset(data, role)
        if data._predictor is not self._training_set()._predictor:
            raise LightGBMError(f"{role} data must start from the same init_model as the Booster")

    def add_valid(self, data: Dataset, name: str) -> Self:
        """Add a validation set, whose reference must be the training set."""
        self._check_relative(data, "Validation")
        self._handle.add_validation_set(data.construct()._handle)
        self.valid_sets.append(data)
        self.name_valid_sets.append(name)
        return self

    def reset_parameter(self, params: dict[str, Any]) -> Self:
        """Change parameters for the rounds to come."""
        if settings := _parameters.settings(params):
            self._handle.reset_parameters(settings)
        self.params.update(params)
        return self

    def update(self, train_set: Dataset | None = None, fobj: Objective | None = None) -> bool:
        """Train one round, and return True if no split was left to make.

        Args:
            train_set: Other data to train on from now on, with the same bins.
            fobj: A function of the raw scores and the training set that returns gradients and
                hessians, each shaped like the scores.
        """
        if train_set is not None and train_set is not self._training_set():
            self._check_relative(train_set, "Training")
            self._handle.replace_training_set(train_set.construct()._handle)
            self.train_set = train_set
        if fobj is None:
            return not self._handle.train_round()
        if self._handle.objective() != "custom":
            self.reset_parameter({"objective": "none"})
        data = self._training_set()
        gradients, hessians = fobj(self._by_row(self._handle.scores_for_objective()), data)
        shape = data.num_data(), self.num_model_per_iteration()
        return not self._handle.train_round(
            _derivatives("gradient", gradients, *shape), _derivatives("hessian", hessians, *shape)
        )

    def rollback_one_iter(self) -> Self:
        """Undo the last round."""
        self._handle.roll_back()
        return self

    def _by_row(self, values: NDArray[Any]) -> NDArray[Any]:
        outputs = self.num_model_per_iteration()
        return values if outputs == 1 else values.reshape(outputs, len(values) // outputs).T

    def _measure(self, name: str, index: int, feval: Metrics) -> list[EvalResult]:
        results = [EvalResult(name, *measured) for measured in self._handle.measure(index)]
        for metric in filter(None, [feval] if callable(feval) else feval or []):
            data = self.valid_sets[index - 1] if index > 0 else self.train_set
            if data._collective is not None:
                raise LightGBMError("feval cannot run across workers: each would see only its rows")
            answer = metric(self._by_row(self._handle.predictions(index)), data)
            results += [
                EvalResult(name, *a) for a in (answer if type(answer) is list else [answer])
            ]
        return results

    def eval(self, data: Dataset, name: str, feval: Metrics = None) -> list[EvalResult]:
        """Measure a data set, which becomes a validation set if it is new.

        `feval` holds functions of the predictions and the data set. Each returns a name, a value
        and whether higher is better, or a list of such triples.
        """
        if not isinstance(data, Dataset):
            raise TypeError("Can only eval for Dataset instance")
        if data is not self._training_set() and data not in self.valid_sets:
            self.add_valid(data, name)
        return self._measure(name, [self.train_set, *self.valid_sets].index(data), feval)

    def eval_train(self, feval: Metrics = None) -> list[EvalResult]:
        """Measure the training set."""
        return self._measure(self._train_data_name, 0, feval)

    def eval_valid(self, feval: Metrics = None) -> list[EvalResult]:
        """Measure each validation set."""
        named = enumerate(getattr(self, "name_valid_sets", []), 1)
        return [result for index, name in named for result in self._measure(name, index, feval)]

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
        **kwargs: Any,
    ) -> "Booster":
        """Return a model with the same splits, whose leaves have moved to suit new data.

        A leaf keeps `decay_rate` of its value. `kwargs` go to `predict`, the rest to `Dataset`.
        """
        if self._handle.objective() == "custom":
            raise LightGBMError("Cannot refit due to null objective function.")
        leaves = self.predict(
            data, num_iteration=-1, pred_leaf=True, validate_features=validate_features, **kwargs
        )
        where = {**self._placement, **_prediction.placement(kwargs)}
        params = {**_prediction.placed(self.params, where), **(dataset_params or {})}
        trained_with = _parameters.value_of("categorical_feature", params)
        params = {k: v for k, v in params.items() if k not in _parameters.CATEGORICAL}
        if trained_with is not None:
            if isinstance(categorical_feature, str):
                categorical_feature = trained_with
            elif categorical_feature != trained_with and all(
                isinstance(feature, int) for feature in categorical_feature
            ):
                raise LightGBMError(
                    "Using refit() to change which columns are treated as categorical is not "
                    f"supported. The model has {trained_with}, and was given {categorical_feature}."
                )
        fresh = Dataset(
            data, label, reference, weight, group, init_score, feature_name, categorical_feature,
            params, free_raw_data,
        )  # fmt: skip
        fresh.pandas_categorical = self.pandas_categorical
        refitted = self._snapshot()
        refitted.best_iteration, refitted.best_score = -1, {}
        refitted._start({**params, "refit_decay_rate": decay_rate}, fresh, self)
        refitted._handle.refit(leaves.ravel())
        return refitted
