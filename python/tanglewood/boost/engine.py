"""Training and cross-validation."""

import json
import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from tanglewood import _core
from tanglewood._atomic import FilePath
from tanglewood.boost import _parameters, _results, _storage
from tanglewood.boost._data.dataset import Dataset
from tanglewood.boost._model.booster import Booster, Metrics
from tanglewood.boost._model.continuation import running
from tanglewood.boost._results import EvalResult
from tanglewood.boost._training.folds import (
    fold_params,
    make_folds,
    out_of_fold,
    row_numbers,
    with_unused_rows,
)
from tanglewood.boost._training.loop import Callback, TrainingRun
from tanglewood.boost.callback import EarlyStopException

__all__ = ["CVBooster", "cv", "train"]


def train(
    params: dict[str, Any],
    train_set: Dataset,
    num_boost_round: int = 100,
    valid_sets: list[Dataset] | Dataset | None = None,
    valid_names: list[str] | str | None = None,
    feval: Metrics = None,
    init_model: FilePath | Booster | None = None,
    keep_training_booster: bool = False,
    callbacks: list[Callback] | None = None,
) -> Booster:
    """Train a model.

    Args:
        params: The parameters by name, such as `objective`, `num_leaves` and `device`. `objective`
            may be a function of `(scores, train_set)`. It gets raw scores of shape (rows,) or
            (rows, classes), and returns the gradients and the hessians, each of that shape.
        train_set: The data to learn from.
        num_boost_round: How many rounds to train, unless `params` has `num_iterations`.
        valid_sets: Data sets to measure after each round. `train_set` may be among them.
        valid_names: Their names, by default "valid_" and the place in the list, or "training".
        feval: More metrics: a function of `(predictions, data)`, or a list of them. It gets an
            array of shape (rows,) or (rows, classes) and the `Dataset`, and returns `(name, value,
            higher_is_better)` or a list of such. With a custom objective it gets raw scores.
        init_model: A model or a model file to add rounds to, or a checkpoint to resume. Its raw
            scores take the place of `init_score`, and its categories keep their codes.
        keep_training_booster: Whether the result keeps its data, so that `update` can go on, and
            the rounds after the best.
        callbacks: Functions of a `CallbackEnv` to call at each round, such as `early_stopping(10)`.

    Returns:
        The model, with its `best_iteration` and `best_score`.

    Example:
        >>> import numpy as np, tanglewood.boost as lgb
        >>> X, y = np.c_[np.arange(100), np.arange(100) % 2], np.arange(100) > 50
        >>> model = lgb.train({"objective": "binary", "verbosity": -1}, lgb.Dataset(X, y), 10)
        >>> model.predict(X[[0, 99]]).round().tolist()
        [0.0, 1.0]
    """
    sets = [valid_sets] if isinstance(valid_sets, Dataset) else list(valid_sets or [])
    for i, data in enumerate(sets):
        if not isinstance(data, Dataset):
            raise TypeError(
                "Every item in valid_sets must be a Dataset object. "
                f"Item {i} has type '{type(data).__name__}'."
            )
    others = [data for data in sets if data is not train_set]
    run = TrainingRun("train", params, train_set, num_boost_round, init_model, callbacks, others)
    listed = [] if valid_names is None else valid_names
    names = dict(enumerate([listed] if isinstance(listed, str) else listed))
    with run.constructing():
        for data in others:
            data.set_reference(train_set)
        booster = Booster._continuing(run.continuation, run.params, train_set)
        for i, data in enumerate(sets):
            if data is train_set:
                booster.set_train_data_name(names.get(i, "training"))
            else:
                booster.add_valid(data, names.get(i, f"valid_{i}"))
        twins = [n for d, n in zip(others, booster.name_valid_sets) if d._has_training_rows]
        if twins and len(others) == len(sets):
            booster.set_train_data_name(twins[0])
        booster._unwatched = frozenset(twins) - {booster._train_data_name}

    def step() -> list[EvalResult]:
        booster.update(fobj=run.objective)
        own = booster.eval_train(feval) if len(others) < len(sets) else []
        return own + booster.eval_valid(feval)

    run.require_same_calls(feval)
    booster.best_iteration = 0
    try:
        results = run.loop(booster, step)
    except EarlyStopException as stop:
        booster.best_iteration, results = stop.best_iteration + 1, stop.best_score
    booster.best_score = _results.by_name(results)
    return booster if keep_training_booster else booster._end_training(booster.best_iteration)


class CVBooster:
    """The models of all folds. A method of `Booster` runs on each, and returns a list.

    Args:
        model_file: The path of a file from `save_model`. Without one there are no models.

    Attributes:
        boosters: The `Booster` of each fold.
        best_iteration: The number of rounds that early stopping chose, or -1.
    """

    def __init__(self, model_file: FilePath | None = None) -> None:
        self.boosters: list[Booster] = []
        self.best_iteration = -1
        if model_file is not None:
            self.model_from_string(_storage.read_utf8(model_file).decode())

    def __getattr__(self, name: str) -> Callable[..., list[Any]]:
        if name.startswith("__"):
            raise AttributeError(name)
        return lambda *args, **kwargs: [getattr(b, name)(*args, **kwargs) for b in self.boosters]

    def model_from_string(self, model_str: str) -> Self:
        """Replace the models with those in a text.

        Args:
            model_str: What `model_to_string` gave.

        Returns:
            This object.
        """
        saved = json.loads(model_str)
        self.boosters = [Booster(model_str=text) for text in saved["boosters"]]
        self.best_iteration = saved["best_iteration"]
        return self

    def model_to_string(
        self,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> str:
        """Return JSON that holds the text of every model, and `best_iteration`.

        Args:
            num_iteration: How many rounds to include. None is `best_iteration`, and 0 or less all.
            start_iteration: The first round to include, from 0.
            importance_type: The importances to list with the trees: "split" or "gain".
        """
        texts = [
            booster.model_to_string(num_iteration, start_iteration, importance_type)
            for booster in self.boosters
        ]
        return json.dumps({"boosters": texts, "best_iteration": self.best_iteration})

    def save_model(
        self,
        filename: FilePath,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> Self:
        """Write every model to one JSON file, which `CVBooster` opens.

        Args:
            filename: The path to write.
            num_iteration: How many rounds to include. None is `best_iteration`, and 0 or less all.
            start_iteration: The first round to include, from 0.
            importance_type: The importances to list with the trees: "split" or "gain".

        Returns:
            This object.
        """
        text = self.model_to_string(num_iteration, start_iteration, importance_type)
        _storage.write_text(filename, text)
        return self


def _over_folds(folds: list[list[EvalResult]]) -> list[EvalResult]:
    values = defaultdict(list)
    for results in folds:
        for result in results:
            values[result.dataset_name, result.metric_name, result.maximize].append(result[2])
    summaries = []
    for (data, metric, maximize), own in values.items():
        # `np.mean` and `np.std` give the same bits, but a GPU idles for longer while they do.
        each = np.array(own, float)
        mean = float(each.sum()) / len(own)
        deviation = math.sqrt(np.square(each - mean).sum() / len(own))
        summaries.append(EvalResult(data, metric, mean, maximize, deviation))
    return summaries


def cv(
    params: dict[str, Any],
    train_set: Dataset,
    num_boost_round: int = 100,
    folds: Any = None,
    nfold: int = 5,
    stratified: bool = True,
    shuffle: bool = True,
    metrics: str | list[str] | None = None,
    feval: Metrics = None,
    init_model: FilePath | Booster | None = None,
    fpreproc: Callable[[Dataset, Dataset, dict[str, Any]], Any] | None = None,
    seed: int = 0,
    callbacks: list[Callback] | None = None,
    eval_train_metric: bool = False,
    return_cvbooster: bool = False,
    *,
    return_predictions: bool = False,
) -> dict[str, Any]:
    """Cross-validate: train a model for each fold, and measure it on the rows that it left out.

    Args:
        params: The parameters, as for `train`.
        train_set: The data to divide. The folds share its bins.
        num_boost_round: How many rounds to train, unless `params` has `num_iterations`.
        folds: Pairs of training and test row numbers, or a scikit-learn splitter.
        nfold: Without `folds`, how many to make. Ranking keeps each query whole.
        stratified: Whether each fold has the same mix of labels. LightGBM's regression objectives
            need False. It is ignored for several outputs, distributions and survival.
        shuffle: Whether rows are dealt to the folds at random.
        metrics: Names of metrics, which replace the parameter `metric`.
        feval: More metrics: a function of `(predictions, data)`, or a list of them. It gets an
            array of shape (rows,) or (rows, classes) and the `Dataset`, and returns `(name, value,
            higher_is_better)` or a list of such. With a custom objective it gets raw scores.
        init_model: A model or a model file that every fold starts from.
        fpreproc: Takes a fold's training set, test set and parameters, and returns those to use.
        seed: The seed of `shuffle`.
        callbacks: Functions of a `CallbackEnv` to call at each round. They see means over folds.
        eval_train_metric: Whether to measure the training rows too, under the name "train".
        return_cvbooster: Whether the result holds the models, as a `CVBooster` under "cvbooster".
        return_predictions: Whether it holds, under "predictions", what `predict` gives for each
            row in the fold that held it out, at the best round: (rows,) or (rows, outputs). A row
            that several `folds` hold out gets their mean, and one that none does NaN.

    Returns:
        Under keys such as "valid l2-mean" and "valid l2-stdv", a list of each round's mean or
        standard deviation over the folds. After early stopping the lists end at the best round.

    Example:
        >>> import numpy as np, tanglewood.boost as lgb
        >>> X, y = np.c_[np.arange(100), np.arange(100) % 2], np.arange(100) > 50
        >>> history = lgb.cv({"objective": "binary", "verbosity": -1}, lgb.Dataset(X, y), 3)
        >>> {name: len(values) for name, values in history.items()}
        {'valid binary_logloss-mean': 3, 'valid binary_logloss-stdv': 3}
    """
    if metrics is not None:
        params = {**_parameters.choose("metric", params, None), "metric": metrics}
    run = TrainingRun("cv", params, train_set, num_boost_round, init_model, callbacks)
    with run.constructing():
        continued = run.continuation and run.continuation.prepare(train_set)
        data = train_set.construct()
    has_own_folds = folds is None
    if has_own_folds:
        folds = make_folds(data, run.params, nfold, stratified, shuffle, seed)
    model = CVBooster()
    pairs = list(row_numbers(data, folds))
    together = _core.boost.Folds(continued.handle if continued else data._handle, len(pairs))
    tests = []
    for train_rows, test_rows in pairs:
        fold = data.subset(train_rows), data.subset(test_rows), fold_params(run.params, len(pairs))
        with running(run.continuation):
            own, held_out, own_params = fold if fpreproc is None else fpreproc(*fold)
        booster = Booster._continuing(run.continuation, own_params, own, together.add)
        model.boosters.append(booster.set_train_data_name("train").add_valid(held_out, "valid"))
        tests.append((fold[1]._subset_rows(), held_out))

    handles = [booster._handle for booster in model.boosters]
    history: dict[str, Any] = defaultdict(list)

    def step() -> list[EvalResult]:
        if run.objective is None and handles and [b._handle for b in model.boosters] == handles:
            model.boosters[0]._follow_fields()  # of all folds
            together.train_round()
        else:  # a custom objective, or a callback has replaced a model
            model.update(fobj=run.objective)
        results = _over_folds(model.eval_train(feval)) if eval_train_metric else []
        results += _over_folds(model.eval_valid(feval))
        for result in results:
            history[f"{result.dataset_name} {result.metric_name}-mean"].append(result.metric_value)
            history[f"{result.dataset_name} {result.metric_name}-stdv"].append(
                result.metric_std_dev
            )
        return results

    run.require_same_calls(feval)
    try:
        run.loop(model, step)
    except EarlyStopException as stop:
        model.best_iteration = stop.best_iteration + 1
        for booster in model.boosters:
            booster.best_iteration = model.best_iteration
        history = {key: values[: model.best_iteration] for key, values in history.items()}
    if return_predictions:
        if has_own_folds and fpreproc is None:
            tests[-1] = (rows := with_unused_rows(data, pairs)), data.subset(rows)
        history["predictions"] = out_of_fold(
            data.num_data(),
            (
                (rows, booster._predict_binned(test, model.best_iteration))
                for booster, (rows, test) in zip(model.boosters, tests)
            ),
        )
    return {**history, "cvbooster": model} if return_cvbooster else dict(history)
