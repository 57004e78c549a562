"""Functions that `train` and `cv` call before or after each round.

A callback takes a `CallbackEnv`. Callbacks run by rising `order`, and before the round if they have
a true `before_iteration`.
"""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, ClassVar

from tanglewood import _core
from tanglewood._atomic import FilePath
from tanglewood.boost import _errors, _log, _parameters
from tanglewood.boost._model.booster import Booster
from tanglewood.boost._results import EvalResult, as_results, describe, to_core

__all__ = [
    "CallbackEnv",
    "EarlyStopException",
    "checkpoint",
    "early_stopping",
    "log_evaluation",
    "record_evaluation",
    "reset_parameter",
]


@dataclass
class CallbackEnv:
    """The state of training, which a callback is given.

    Args:
        model: The `Booster`, or in `cv` the `CVBooster`.
        params: The parameters in force.
        iteration: This round's number, from 0. In `train`, the rounds of `init_model` count.
        begin_iteration: The number of the run's first round.
        end_iteration: The number after its last.
        evaluation_result_list: This round's metrics, or None before the round.
    """

    model: Any
    params: dict[str, Any]
    iteration: int
    begin_iteration: int
    end_iteration: int
    evaluation_result_list: list[EvalResult] | None


class EarlyStopException(Exception):
    """Raised by a callback to end training.

    Args:
        best_iteration: The last round to keep, from 0, as `CallbackEnv.iteration` counts.
        best_score: That round's `evaluation_result_list`.
    """

    def __init__(self, best_iteration: int, best_score: list[Any]) -> None:
        super().__init__()
        self.best_iteration = best_iteration
        self.best_score = best_score

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.best_iteration, self.best_score)


def _listed(value: Any) -> Any:
    """Return an array, a series or a tuple as a list, and anything else as it is."""
    return (
        list(value) if isinstance(value, tuple | range) or getattr(value, "ndim", 0) > 0 else value
    )


@dataclass(eq=False)
class _Callback:
    order: int = field(init=False, default=0)
    before_iteration: bool = field(init=False, default=False)
    # Whether a run that resumes shows it the rounds before the checkpoint.
    _replays_history: ClassVar[bool] = False

    def __post_init__(self) -> None:
        vars(self).update(order=self.order, before_iteration=self.before_iteration)


@dataclass(eq=False)
class _LogEvaluationCallback(_Callback):
    period: int
    show_stdv: bool
    order: int = field(init=False, default=10)

    def __call__(self, env: CallbackEnv) -> None:
        results = as_results(env.evaluation_result_list)
        if self.period > 0 and results and (env.iteration + 1) % self.period == 0:
            _log.info(f"[{env.iteration + 1}]\t{describe(results, self.show_stdv)}")


def log_evaluation(period: int = 1, show_stdv: bool = True) -> Callable[[CallbackEnv], None]:
    """Return a callback that logs the metrics.

    Args:
        period: The number of rounds from one line to the next. 0 or less logs nothing.
        show_stdv: In `cv`, whether to add the standard deviation over the folds.

    Example:
        >>> import numpy as np, tanglewood.boost as lgb
        >>> X, y = np.c_[np.arange(100), np.arange(100) % 2], np.arange(100) > 50
        >>> data, valid = lgb.Dataset(X, y), lgb.Dataset(X[::9], y[::9])
        >>> params = {"objective": "binary", "metric": "auc", "verbosity": -1}
        >>> _ = lgb.train(params, data, 4, [valid], callbacks=[lgb.log_evaluation(2)])
        [2] valid_0's auc: 1
        [4] valid_0's auc: 1
    """
    return _LogEvaluationCallback(period, show_stdv)


@dataclass(eq=False)
class _RecordEvaluationCallback(_Callback):
    eval_result: dict[str, Any]
    order: int = field(init=False, default=20)
    _replays_history = True

    def __call__(self, env: CallbackEnv) -> None:
        if env.iteration == env.begin_iteration:
            self.eval_result.clear()
        for result in as_results(env.evaluation_result_list):
            columns: dict[str, float | None] = {"": result.metric_value}
            if result.is_cv_result():
                columns = {"-mean": result.metric_value, "-stdv": result.metric_std_dev}
            own = self.eval_result.setdefault(result.dataset_name, OrderedDict())
            for suffix, value in columns.items():
                own.setdefault(result.metric_name + suffix, []).append(value)


def record_evaluation(eval_result: dict[str, Any]) -> Callable[[CallbackEnv], None]:
    """Return a callback that records the metrics.

    Args:
        eval_result: A dictionary, which is emptied. `eval_result[data set][metric]` then lists each
            round's value. In `cv` the metrics' names end in "-mean" and "-stdv".

    Example:
        >>> import numpy as np, tanglewood.boost as lgb
        >>> X, y = np.c_[np.arange(100), np.arange(100) % 2], np.arange(100) > 50
        >>> data, valid = lgb.Dataset(X, y), lgb.Dataset(X[::9], y[::9])
        >>> params = {"objective": "binary", "metric": "auc", "verbosity": -1}
        >>> history = {}
        >>> _ = lgb.train(params, data, 3, [valid], callbacks=[lgb.record_evaluation(history)])
        >>> history["valid_0"]["auc"]
        [1.0, 1.0, 1.0]
    """
    if not isinstance(eval_result, dict):
        raise TypeError("eval_result should be a dictionary")
    return _RecordEvaluationCallback(eval_result)


@dataclass(eq=False)
class _ResetParameterCallback(_Callback):
    kwargs: dict[str, Any]
    order: int = field(init=False, default=10)
    before_iteration: bool = field(init=False, default=True)

    def __call__(self, env: CallbackEnv) -> None:
        changes = {}
        for name, schedule in self.kwargs.items():
            if callable(schedule):
                value = schedule(env.iteration - env.begin_iteration)
            elif not isinstance(schedule, list):
                raise ValueError(f"{name} must be a list or a function of the round's number")
            elif len(schedule) != env.end_iteration - env.begin_iteration:
                raise ValueError(f"Length of list {name!r} has to be equal to 'num_boost_round'.")
            else:
                value = schedule[env.iteration - env.begin_iteration]
            if value != env.params.get(name):
                changes[name] = value
        if changes:
            env.model.reset_parameter(changes)
            env.params.update(_parameters.overridden(env.params, changes))


def reset_parameter(**kwargs: Any) -> Callable[[CallbackEnv], None]:
    """Return a callback that sets parameters before each round.

    Args:
        **kwargs: For each parameter, a list with a value for every round, or a function of the
            round's number. The run's first round is 0.

    Example:
        >>> import numpy as np, tanglewood.boost as lgb
        >>> X, y = np.c_[np.arange(100), np.arange(100) % 2], np.arange(100) > 50
        >>> decay = lgb.reset_parameter(learning_rate=lambda i: 0.5**i)
        >>> model = lgb.train({"verbosity": -1}, lgb.Dataset(X, y), 3, callbacks=[decay])
        >>> model.params["learning_rate"]
        0.25
    """
    return _ResetParameterCallback({name: _listed(value) for name, value in kwargs.items()})


class _Best:
    """Pickles of release 0.1.0 name this class."""


@dataclass(eq=False)
class _EarlyStoppingCallback(_Callback):
    stopping_rounds: int
    first_metric_only: bool
    verbose: bool
    min_delta: float | list[float]
    order: int = field(init=False, default=30)
    enabled: bool = field(init=False, default=True)
    _rule: Any = field(init=False, default=None, repr=False)
    # By round. The best round's list is handed back as the metrics and callbacks made it.
    _results: dict[int, list[EvalResult]] = field(init=False, default_factory=dict, repr=False)
    _replays_history = True

    def __post_init__(self) -> None:
        self.enabled = self.stopping_rounds > 0

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_rule": None, "_results": {}}

    def __call__(self, env: CallbackEnv) -> None:
        if env.iteration == env.begin_iteration or self._rule is None:
            self._rule, self._results = self._new_rule(env), {}
        elif not self.enabled:
            return
        results = self._results[env.iteration] = as_results(env.evaluation_result_list)
        unwatched = env.model._unwatched if isinstance(env.model, Booster) else ()
        watched = [result for result in results if result.dataset_name not in unwatched]
        try:
            best = self._rule.update(env.iteration, env.end_iteration, to_core(watched))
        except _log.LightGBMError as error:
            raise ValueError(str(error)) from None
        self.enabled = self._rule.is_enabled
        if best is not None:
            raise EarlyStopException(best, self._results[best])

    def _new_rule(self, env: CallbackEnv) -> Any:
        deltas = self.min_delta if isinstance(self.min_delta, list) else [self.min_delta]
        return _core.boost.EarlyStopping(
            rounds=int(self.stopping_rounds),
            first_metric_only=bool(self.first_metric_only),
            min_delta=deltas if self.stopping_rounds > 0 else [],
            verbose=bool(self.verbose),
            training_set=(
                str(env.model._train_data_name) if isinstance(env.model, Booster) else "train"
            ),
            is_dart=any(env.params.get(name) == "dart" for name in _parameters.aliases("boosting")),
        )


def early_stopping(
    stopping_rounds: int,
    first_metric_only: bool = False,
    verbose: bool = True,
    min_delta: float | list[float] = 0.0,
) -> Callable[[CallbackEnv], None]:
    """Return a callback that ends training once a validation metric stops improving.

    The model's `best_iteration` is then that metric's best round, also if training ran to its end.
    The training set is not watched, and with DART the callback only warns.

    Args:
        stopping_rounds: How many rounds may pass without improvement. 0 or less never stops.
        first_metric_only: Watch only the first metric. Otherwise any metric on any validation set
            can end training.
        verbose: Whether to log the start and the best round.
        min_delta: The gain that a round must exceed to count, or a list of one for each metric.

    Example:
        >>> import numpy as np, tanglewood.boost as lgb
        >>> X, y = np.c_[np.arange(100), np.arange(100) % 2], np.arange(100) > 50
        >>> data, valid = lgb.Dataset(X, y), lgb.Dataset(X[::9], y[::9])
        >>> params = {"objective": "binary", "metric": "auc", "verbosity": -1}
        >>> stop = lgb.early_stopping(5, verbose=False)
        >>> lgb.train(params, data, 100, [valid], callbacks=[stop]).best_iteration
        1
    """
    if not isinstance(stopping_rounds, Integral):
        raise TypeError(
            f"early_stopping_round should be an integer. Got '{type(stopping_rounds).__name__}'"
        )
    return _EarlyStoppingCallback(
        int(stopping_rounds), first_metric_only, verbose, _listed(min_delta)
    )


@dataclass(eq=False)
class _CheckpointCallback(_Callback):
    path: FilePath
    every: int
    order: int = field(init=False, default=40)
    _history: list[list[Any]] = field(init=False, default_factory=list)
    _replays_history = True

    def __call__(self, env: CallbackEnv) -> None:
        if not isinstance(env.model, Booster):
            raise _log.LightGBMError("checkpoint works with train(), not with cv()")
        del self._history[env.iteration - env.begin_iteration :]
        self._history.append([list(result) for result in as_results(env.evaluation_result_list)])
        is_replay = env.model.current_iteration() > env.iteration + 1
        if len(self._history) % self.every == 0 and not is_replay:
            history = [to_core(as_results(results)) for results in self._history]
            env.model._store_categories()
            with _errors.on_file("Cannot write"):
                env.model._handle.save_checkpoint(self.path, env.begin_iteration, history)


def checkpoint(path: FilePath, every: int) -> Callable[[CallbackEnv], None]:
    """Return a callback that saves the model with its random state. It works in `train` only.

    The file is an ordinary model file. Given to `train` as `init_model`, with the same data and
    parameters, it trains `num_boost_round` more rounds to the same bits as an unbroken run.

    Args:
        path: The file, which each save replaces.
        every: The number of rounds from one save to the next.

    Example:
        >>> import numpy as np, tanglewood.boost as lgb
        >>> X, y = np.c_[np.arange(100), np.arange(100) % 2], np.arange(100) > 50
        >>> params, save = {"verbosity": -1}, lgb.checkpoint("run.txt", every=2)
        >>> _ = lgb.train(params, lgb.Dataset(X, y), 5, callbacks=[save])
        >>> lgb.train(params, lgb.Dataset(X, y), 6, init_model="run.txt").current_iteration()
        10
    """
    if not isinstance(every, Integral) or every < 1:
        raise ValueError(f"every must be a whole number of rounds, at least 1, not {every!r}")
    return _CheckpointCallback(path, every)
