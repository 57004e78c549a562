"""Dictionaries of parameters, by way of the core's table."""

import difflib
import json
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tanglewood import _core
from tanglewood.boost import _log


class Parameter(NamedTuple):
    name: str
    type: str
    default: str
    accepted: str
    aliases: list[str]
    use: str
    description: str
    is_fixed_by_dataset: bool


TABLE = {
    row.name: Parameter(
        row.name,
        row.type,
        row.default_value,
        row.accepted,
        row.aliases,
        row.use.name,
        row.description,
        row.is_fixed_by_dataset,
    )
    for row in _core.boost.parameter_table()
}
# Each parameter's names in the order in which they win over each other.
_NAMES = {
    name: [name, *sorted(row.aliases, key=lambda alias: (len(alias), alias))]
    for name, row in TABLE.items()
}
CANONICAL = {alias: name for name, names in _NAMES.items() for alias in names}


def all_names() -> dict[str, list[str]]:
    return {name: list(names) for name, names in _NAMES.items()}


def aliases(*names: str) -> set[str]:
    """Return every name of these parameters."""
    return {alias for name in names for alias in _NAMES.get(CANONICAL.get(name, ""), [name])}


CATEGORICAL = aliases("categorical_feature")
FIXED_BY_DATASET = aliases(*(name for name, row in TABLE.items() if row.is_fixed_by_dataset))


def value_of(name: str, params: Mapping[str, Any], default: Any = None) -> Any:
    """Return the value of a parameter, under whichever of its names wins."""
    values = [params[alias] for alias in _NAMES.get(name, [name]) if alias in params]
    return next((value for value in values if value is not None), None) if values else default


def overridden(params: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return `params | changes`, in which no other name of a parameter keeps its old value."""
    merged = dict(params)
    for name in {CANONICAL[alias] for alias in changes if alias in CANONICAL}:
        if (value := value_of(name, changes)) is not None:
            merged |= {alias: value for alias in _NAMES[name] if alias in params}
    return merged | dict(changes)


def resolved(params: Mapping[str, Any]) -> dict[str, str]:
    """Return each parameter as the core reads it, under its main name."""
    return dict(parsed(params).all())


def flag(name: str, params: Mapping[str, Any], default: bool) -> bool:
    """Return a parameter that is true or false, however it is spelled."""
    given = {name: value_of(name, params)}
    return resolved(given)[name] == "1" if settings(given) else default


def choose(main_param_name: str, params: Mapping[str, Any], default_value: Any) -> dict[str, Any]:
    """Return a copy of `params` that has this parameter under its own name and no other."""
    others = aliases(main_param_name) - {main_param_name}
    chosen = {name: value for name, value in params.items() if name not in others}
    chosen[main_param_name] = value_of(main_param_name, params, default_value)
    return chosen


def canonical_objective(objective: Any) -> str:
    """Return the usual name of an objective, or "custom" for a function."""
    if not isinstance(objective, str):
        return "regression" if objective is None else "custom"
    return resolved({"objective": objective})["objective"]


def is_ranking(objective: Any) -> bool:
    return canonical_objective(objective) in ("lambdarank", "rank_xendcg")


def is_distribution(objective: Any) -> bool:
    return canonical_objective(objective) in ("normal", "lognormal", "negative_binomial")


def is_survival(objective: Any) -> bool:
    return canonical_objective(objective) in ("cox", "aft")


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | set | range) or np.ndim(value) > 0


def _text(name: str, value: Any) -> str:
    if isinstance(value, (int, float, str, os.PathLike)):
        return str(value)
    if _is_list(value):
        return ",".join(f"[{_text(name, x)}]" if _is_list(x) else str(x) for x in value)
    try:
        float(value)
    except (TypeError, ValueError):
        raise TypeError(f"Unknown type of parameter:{name}, got:{type(value).__name__}") from None
    return str(value if isinstance(value, np.generic | np.ndarray) else float(value))


def settings(params: Mapping[str, Any] | None) -> list[tuple[str, str]]:
    """Return names and values as the core takes them. None leaves a parameter at its default."""
    return [(str(k), _text(k, v)) for k, v in params.items() if v is not None] if params else []


def known_settings(params: Mapping[str, Any] | None) -> list[tuple[str, str]]:
    """Return the settings without unknown names, and without a function such as an objective."""
    return settings({k: v for k, v in (params or {}).items() if k in CANONICAL and not callable(v)})


def parsed(params: Mapping[str, Any] | None) -> Any:
    """Return the core's `Parameters`."""
    return _core.boost.Parameters(settings(params))


def near_misses(name: Any, others: Iterable[str] = ()) -> list[str]:
    """Return the parameter, or one of `others`, that may have been meant, if any."""
    return difflib.get_close_matches(str(name), [*others, *CANONICAL], n=1, cutoff=0.85)


def warn_of_misspellings(params: Iterable[str]) -> None:
    """Point out near misses at any verbosity, since they change the model unnoticed."""
    for name in params:
        if name not in CANONICAL:
            for meant in near_misses(name):
                _log.warning(f"Unknown parameter {name!r} is ignored. Did you mean {meant!r}?")


def _number(text: str) -> float:
    value = float(text)
    return int(value) if value.is_integer() else value


_READERS: dict[str, Callable[[str], Any]] = {
    "bool": lambda text: text == "1",
    "int": int,
    "double": _number,
    "Text": str,
    "Texts": lambda text: text.split(","),
    "Ints": lambda text: [int(item) for item in text.split(",")],
    "Doubles": lambda text: [_number(item) for item in text.split(",")],
    "IntLists": lambda text: json.loads(f"[{text}]"),
}
_READER_OF = {name: _READERS[row.type] for name, row in TABLE.items()} | {
    "categorical_feature": lambda text: (
        text if text.startswith("name:") else _READERS["Ints"](text)
    ),
    "alpha": lambda text: _READERS["Doubles" if "," in text else "double"](text),
}


def from_saved(saved: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """Return the parameters that a model's text records, as values of their types."""
    params = {}
    for name, text in saved:
        if (read := _READER_OF.get(name)) is None:
            message = f"Ignoring unrecognized parameter '{name}' found in model string."
            if _core.boost.verbosity() >= 0:
                _log.native(_core.boost.LogLevel.warning, message.encode())
        elif text:
            try:
                params[name] = read(text)
            except ValueError:
                raise _log.LightGBMError(
                    f"the model is damaged: its parameter {name} has the value {text!r}"
                ) from None
    return params
