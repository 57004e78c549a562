"""`tanglewood boost`: LightGBM's command line."""

import argparse
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from tanglewood import boost
from tanglewood._atomic import replacing
from tanglewood.boost import _parameters
from tanglewood.boost._data import arrays
from tanglewood.boost._log import LightGBMError
from tanglewood.boost.callback import CallbackEnv

_DESCRIPTION = """\
Train a boosted model on a file, or predict for one.

  tanglewood boost config=train.conf
  tanglewood boost data=train.csv valid=test.csv objective=binary output_model=model.txt
  tanglewood boost task=predict data=new.csv input_model=model.txt output_result=scores.txt

task is train, predict, refit or save_binary. Any parameter may be given, and an argument wins
over the config file. Files may be CSV, TSV, LibSVM or Parquet, gzipped or not."""
_EXIT_CODES = "exit status: 0 done, 1 bad data or parameters, 2 bad usage, 130 interrupted"

# The core checks these before they are read here, so that an error names the parameter.
_NUMBERS = (
    "early_stopping_min_delta",
    "early_stopping_round",
    "metric_freq",
    "num_iteration_predict",
    "num_iterations",
    "refit_decay_rate",
    "snapshot_freq",
    "start_iteration_predict",
    "verbosity",
)

_Params = dict[str, Any]


class _UsageError(Exception): ...


def _settings(lines: Iterable[tuple[str, str]]) -> _Params:
    """Return `key=value` texts under their main names. The first mention of each wins."""
    params: _Params = {}
    for where, line in lines:
        key, equals, value = (part.strip().strip("\"'") for part in line.partition("="))
        if key and equals:
            params.setdefault(_parameters.CANONICAL.get(key, key), value)
        elif line.strip():
            raise _UsageError(f"{where} is {line.strip()!r}, where key=value was expected")
    return params


def _params(arguments: list[str]) -> _Params:
    params = _settings(("an argument", argument) for argument in arguments)
    if config := params.pop("config", None):
        lines = enumerate(Path(config).read_text("utf-8-sig").splitlines(), 1)
        params = (
            _settings((f"line {n} of {config}", s.partition("#")[0]) for n, s in lines) | params
        )
    return params


def _take(params: _Params, name: str, needed: bool = False) -> str:
    value: str = params.pop(name, _parameters.TABLE[name].default.strip('"'))
    if needed and not value:
        raise _UsageError(f"this task needs {name}=FILE")
    return value


def _snapshots(path: str, every: int) -> Callable[[CallbackEnv], None]:
    def save(env: CallbackEnv) -> None:
        if every > 0 and (env.iteration + 1) % every == 0:
            env.model.save_model(f"{path}.snapshot_iter_{env.iteration + 1}")

    return save


def _datasets(params: _Params) -> tuple[boost.Dataset, dict[str, boost.Dataset]]:
    training = boost.Dataset(_take(params, "data", needed=True), params=dict(params))
    paths = filter(None, map(str.strip, _take(params, "valid").split(",")))
    return training, {path: training.create_valid(path, params=dict(params)) for path in paths}


def _save_binary(params: _Params) -> None:
    training, others = _datasets(params)
    for path, data in {training.data: training, **others}.items():
        data.save_binary(f"{path}.bin")


def _train(params: _Params) -> None:
    if _parameters.flag("save_binary", params, False):
        _save_binary(dict(params))
    output, start = _take(params, "output_model"), _take(params, "input_model") or None
    training, others = _datasets(params)
    sets = {f"valid_{i}": data for i, data in enumerate(others.values(), 1)}
    if _parameters.flag("is_provide_training_metric", params, False):
        sets = {"training": training, **sets}
    callbacks = [_snapshots(output, int(_take(params, "snapshot_freq")))]
    if int(params.get("verbosity", 1)) > 0:
        callbacks.append(boost.log_evaluation(int(params.get("metric_freq", 1))))
    typed: dict[str, Any] = params | _parameters.from_saved(
        (name, params[name])
        for name in ("num_iterations", "early_stopping_round", "early_stopping_min_delta")
        if name in params
    )
    boost.train(
        typed, training, 100, list(sets.values()), list(sets), None, start, callbacks=callbacks
    ).save_model(output)


def _predict(params: _Params) -> None:
    data, output = _take(params, "data", needed=True), _take(params, "output_result")
    model = boost.Booster(model_file=_take(params, "input_model", needed=True))
    options: dict[str, Any] = {
        "raw_score": _parameters.flag("predict_raw_score", params, False),
        "pred_leaf": _parameters.flag("predict_leaf_index", params, False),
        "pred_contrib": _parameters.flag("predict_contrib", params, False),
        "start_iteration": int(_take(params, "start_iteration_predict")),
        "num_iteration": int(_take(params, "num_iteration_predict")),
    }
    for name in ("predict_raw_score", "predict_leaf_index", "predict_contrib"):
        params.pop(name, None)
    result = model.predict(data, **options, **params)
    if isinstance(result, list):
        result = np.hstack([part.toarray() for part in result])
    with replacing(output) as file:
        np.savetxt(file, result.toarray() if arrays.is_sparse(result) else result, "%.17g", "\t")


def _refit(params: _Params) -> None:
    data, output = _take(params, "data", needed=True), _take(params, "output_model")
    model = boost.Booster(model_file=_take(params, "input_model", needed=True))
    decay = float(_take(params, "refit_decay_rate"))
    model.refit(data, None, decay, dataset_params=dict(params), **params).save_model(output)


_TASKS = {
    **dict.fromkeys(("train", "training"), _train),
    **dict.fromkeys(("predict", "prediction", "test"), _predict),
    **dict.fromkeys(("refit", "refit_tree"), _refit),
    "save_binary": _save_binary,
}


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="tanglewood boost",
        description=_DESCRIPTION,
        epilog=_EXIT_CODES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("settings", nargs="+", metavar="key=value")
    settings = parser.parse_args(arguments).settings
    try:
        params = _params(settings)
        _parameters.resolved({name: params[name] for name in _NUMBERS if name in params})
        task = params.pop("task", "train")
        if task not in _TASKS:
            raise _UsageError(
                f"task={task} is not supported. Use train, predict, refit or save_binary"
            )
        _TASKS[task](params)
    except _UsageError as error:
        parser.error(str(error))
    except (LightGBMError, OSError, ValueError, TypeError, MemoryError) as error:
        print(f"tanglewood boost: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
