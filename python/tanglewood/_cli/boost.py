"""`tanglewood boost`: LightGBM's command line."""

import argparse
import codecs
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tanglewood import boost
from tanglewood._atomic import replacing
from tanglewood.boost import _parameters, _storage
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
    "saved_feature_importance_type",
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


def _config_lines(path: str) -> Iterator[tuple[str, str]]:
    """Yield each line's place, and the line without its comment, which may be in any encoding."""
    content = Path(path).read_bytes()
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        content = content.decode("utf-16", "replace").encode()
    for number, line in enumerate(content.removeprefix(codecs.BOM_UTF8).splitlines(), 1):
        where = f"line {number} of {path}"
        try:
            yield where, line.partition(b"#")[0].decode()
        except UnicodeDecodeError:
            raise ValueError(f"{where} is not UTF-8 text: save the file as UTF-8") from None


def _params(arguments: list[str]) -> _Params:
    params = _settings(("an argument", argument) for argument in arguments)
    if config := params.pop("config", None):
        params = _settings(_config_lines(config)) | params
    return params


def _take(params: _Params, name: str, needed: bool = False) -> str:
    value: str = params.pop(name, _parameters.TABLE[name].default.strip('"'))
    if needed and not value:
        raise _UsageError(f"this task needs {name}=FILE")
    return value


def _output(params: _Params, name: str) -> str:
    """Return the path of a result, once it is known that it can be written."""
    _storage.check_output(path := _take(params, name, needed=True))
    return path


def _importance(params: _Params) -> str:
    return "gain" if float(params.get("saved_feature_importance_type") or 0) else "split"


def _snapshots(path: str, every: int, importance: str) -> Callable[[CallbackEnv], None]:
    def save(env: CallbackEnv) -> None:
        if every > 0 and (env.iteration + 1) % every == 0:
            env.model.save_model(
                f"{path}.snapshot_iter_{env.iteration + 1}", importance_type=importance
            )

    return save


def _datasets(params: _Params) -> tuple[boost.Dataset, dict[str, boost.Dataset]]:
    training = boost.Dataset(_take(params, "data", needed=True), params=dict(params))
    paths = filter(None, map(str.strip, _take(params, "valid").split(",")))
    return training, {path: training.create_valid(path, params=dict(params)) for path in paths}


def _save_binary(params: _Params) -> None:
    training, others = _datasets(params)
    outputs = {f"{path}.bin": data for path, data in {**others, training.data: training}.items()}
    for output in outputs:
        _storage.check_output(output)
    for output, data in outputs.items():
        data.save_binary(output)


def _train(params: _Params) -> None:
    output, start = _output(params, "output_model"), _take(params, "input_model") or None
    if _parameters.flag("save_binary", params, False):
        _save_binary(dict(params))
    training, others = _datasets(params)
    sets = {f"valid_{i}": data for i, data in enumerate(others.values(), 1)}
    if _parameters.flag("is_provide_training_metric", params, False):
        sets = {"training": training, **sets}
    callbacks = [_snapshots(output, int(_take(params, "snapshot_freq")), _importance(params))]
    if int(params.get("verbosity", 1)) > 0:
        callbacks.append(boost.log_evaluation(int(params.get("metric_freq", 1))))
    typed: dict[str, Any] = params | _parameters.from_saved(
        (name, params[name])
        for name in ("num_iterations", "early_stopping_round", "early_stopping_min_delta")
        if name in params
    )
    boost.train(
        typed, training, 100, list(sets.values()), list(sets), None, start, callbacks=callbacks
    ).save_model(output, importance_type=_importance(params))


def _predict(params: _Params) -> None:
    data, output = _take(params, "data", needed=True), _output(params, "output_result")
    model = boost.Booster(model_file=_take(params, "input_model", needed=True))
    options: dict[str, Any] = {
        "raw_score": _parameters.flag("predict_raw_score", params, False),
        "pred_leaf": _parameters.flag("predict_leaf_index", params, False),
        "pred_contrib": _parameters.flag("predict_contrib", params, False),
        "pred_interactions": _parameters.flag("predict_interactions", params, False),
    }
    first = int(_take(params, "start_iteration_predict"))
    count = int(_take(params, "num_iteration_predict"))
    for name in ("raw_score", "leaf_index", "contrib", "interactions"):
        params.pop(f"predict_{name}", None)
    if quantiles := params.pop("predict_quantiles", None):
        listed = _parameters.resolved({"predict_quantiles": quantiles})
        alphas = [float(alpha) for alpha in listed["predict_quantiles"].split(",")]
        if any(options.values()):
            raise _UsageError("predict_quantiles cannot be combined with another kind of result")
        result: Any = model.predict_quantiles(data, alphas, first, count, **params)
    else:
        result = model.predict(data, first, count, **options, **params)
    if options["pred_interactions"]:
        result = result.reshape(len(result), -1)
    if isinstance(result, list):
        result = np.hstack([part.toarray() for part in result])
    with replacing(output) as file:
        np.savetxt(file, result.toarray() if arrays.is_sparse(result) else result, "%.17g", "\t")


def _refit(params: _Params) -> None:
    data, output = _take(params, "data", needed=True), _output(params, "output_model")
    model = boost.Booster(model_file=_take(params, "input_model", needed=True))
    decay = float(_take(params, "refit_decay_rate"))
    refitted = model.refit(data, None, decay, dataset_params=dict(params), **params)
    refitted.save_model(output, importance_type=_importance(params))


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
