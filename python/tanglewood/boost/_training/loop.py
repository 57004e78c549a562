"""What `train` and `cv` share: their settings, and their use of the core's training loop."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from importlib.util import find_spec
from typing import Any

from tanglewood import _core
from tanglewood.boost import _log, _parameters, _storage, callback
from tanglewood.boost._data import inputs
from tanglewood.boost._data.dataset import Dataset
from tanglewood.boost._model import prediction
from tanglewood.boost._model.booster import Booster, Metrics, Objective
from tanglewood.boost._model.continuation import Continuation, running
from tanglewood.boost._results import EvalResult, from_core
from tanglewood.boost.callback import CallbackEnv

Callback = Callable[[CallbackEnv], None]


def _with_rounds(params: dict[str, Any], num_boost_round: int) -> dict[str, Any]:
    given = {k: v for k, v in params.items() if k in _parameters.aliases("num_iterations")}
    params = _parameters.choose("num_iterations", params, num_boost_round)
    rounds = params["num_iterations"]
    if len(set(given.values())) > 1:
        listed = ", ".join(f"{name}={value}" for name, value in given.items())
        _log.warning(
            f"Found conflicting values for num_iterations provided via 'params': {listed}. "
            f"LightGBM will perform up to {rounds} boosting rounds."
        )
    if rounds <= 0:
        raise ValueError(f"Number of boosting rounds must be greater than 0. Got {rounds}.")
    return params


@contextmanager
def _progress(rounds: int) -> Iterator[Callable[[list[EvalResult]], None]]:
    """A bar that shows once training has taken a moment, on a terminal, if tqdm is there."""
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    if not (on_terminal and _core.boost.verbosity() > 0 and find_spec("tqdm")):
        yield lambda results: None
        return
    from tqdm import tqdm

    def advance(results: list[EvalResult]) -> None:
        for last in results[-1:]:
            text = f"{last.dataset_name} {last.metric_name} {last.metric_value:.6g}"
            bar.set_postfix_str(text, refresh=False)
        bar.update()

    with tqdm(total=rounds, unit="round", delay=0.2, leave=False) as bar:
        yield advance


def _when(function: Callback) -> Any:
    if getattr(function, "before_iteration", False):
        return _core.boost.When.before_round
    if getattr(function, "_replays_history", False):
        return _core.boost.When.after_round_or_replay
    return _core.boost.When.after_round


class TrainingRun:
    """One call of `train` or `cv`."""

    def __init__(
        self,
        caller: str,
        params: dict[str, Any],
        train_set: Dataset,
        num_boost_round: int,
        init_model: Any,
        callbacks: Iterable[Callback] | None,
        valid_sets: Sequence[Dataset] = (),
    ) -> None:
        if not isinstance(train_set, Dataset):
            raise TypeError(
                f"{caller}() only accepts Dataset object, "
                f"train_set has type '{type(train_set).__name__}'."
            )
        params = _parameters.choose("objective", deepcopy(params), None)
        self.objective: Objective | None = None
        if callable(params["objective"]):
            self.objective, params["objective"] = params["objective"], "none"
        params = _parameters.choose(
            "early_stopping_round", _with_rounds(params, num_boost_round), None
        )
        if params["early_stopping_round"] is None:
            del params["early_stopping_round"]
        self.params = params
        self.callbacks = self._with_early_stopping(list(callbacks or []))
        self.start: Booster | None = None
        self.checkpoint: Any = None
        self._load(init_model, resumes=caller == "train")
        self.begin = 0 if self.start is None or caller == "cv" else self.start.current_iteration()
        for function in self.callbacks:
            if isinstance(function, callback._CheckpointCallback):
                _storage.check_output(function.path)
        self._sets = [train_set, *valid_sets]
        self.continuation = self.start and Continuation(self.start, self._sets)

    @contextmanager
    def constructing(self) -> Iterator[None]:
        """Give the data sets the parameters. Any that is left unconstructed gets its own back."""
        before = [data.params for data in self._sets]
        try:
            for data in self._sets:
                data._update_params(self.params)
            yield
        finally:
            for data, params in zip(self._sets, before):
                if data._handle is None:
                    data.params = params

    def _with_early_stopping(self, callbacks: list[Callback]) -> list[Callback]:
        def order(item: tuple[int, Callback]) -> int:
            return getattr(item[1], "order", item[0] - len(callbacks))

        ranked = [(order(item), item[1]) for item in enumerate(dict.fromkeys(callbacks))]
        verbosity = {"verbosity": _parameters.value_of("verbosity", self.params)}
        stopper = callback.early_stopping(
            self.params.get("early_stopping_round", 0),
            _parameters.flag("first_metric_only", self.params, False),
            int(_parameters.resolved(verbosity)["verbosity"]) > 0,
            self.params.get("early_stopping_min_delta", 0.0),
        )
        if self.params.get("early_stopping_round", 0) > 0:
            ranked.append((order((0, stopper)), stopper))
        return [item[1] for item in sorted(ranked, key=lambda item: item[0])]

    def _load(self, init_model: Any, resumes: bool) -> None:
        if isinstance(init_model, Booster):
            self.start = init_model._snapshot()
        elif inputs.is_path(init_model):
            text = _storage.read_utf8(init_model).decode()
            self.start = Booster(model_str=text)
            if resumes:
                self.checkpoint = _core.boost.Checkpoint.from_text(text, str(init_model))
            if self.checkpoint is not None:
                inherited = self.checkpoint.begin_round
                self.start = self.start._snapshot(inherited) if inherited > 0 else None
        elif init_model is not None:
            raise TypeError(
                f"init_model must be a Booster or a path, not {type(init_model).__name__}"
            )
        if self.start is not None:
            self.start._placement = prediction.placement(self.params)

    def require_same_calls(self, feval: Metrics) -> None:
        """A collective call that only some workers made would hang them all."""
        if (workers := self._sets[0]._collective) is None:
            return
        workers.require_same("whether there is a feval", bool(feval))
        boosting = {"boosting": _parameters.value_of("boosting", self.params)}
        if _parameters.resolved(boosting)["boosting"] != "gbdt":
            saving = (f for f in self.callbacks if isinstance(f, callback._CheckpointCallback))
            workers.require_same("how often to save checkpoints", [int(f.every) for f in saving])

    def loop(self, model: Any, step: Callable[[], list[EvalResult]]) -> list[EvalResult]:
        """Run `step` for each round, with the callbacks around it, and return its last results."""
        if self.checkpoint is not None:
            model._handle.resume(self.checkpoint)
        history = [] if self.checkpoint is None else self.checkpoint.history
        rounds = int(self.params["num_iterations"])
        results: list[EvalResult] = []

        def adapted(function: Callback) -> Any:
            when = _when(function)
            is_before = when == _core.boost.When.before_round

            def call(at: Any) -> None:
                shown = from_core(at.results) if at.is_replay else None if is_before else results
                function(CallbackEnv(model, self.params, at.index, at.begin, at.end, shown))

            return _core.boost.Callback(call, when)

        def advance() -> None:
            nonlocal results
            show_progress(results := step())

        callbacks = [adapted(function) for function in self.callbacks]
        with running(self.continuation), _progress(rounds) as show_progress:
            _core.boost.run_training_loop(advance, rounds, self.begin, history, callbacks)
        return results
