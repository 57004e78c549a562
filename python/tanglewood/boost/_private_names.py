"""Private names of `lightgbm.basic` that other packages import, or that its pickles hold."""

import ctypes
from typing import Any, ClassVar, NoReturn

import numpy as np

from tanglewood import _core
from tanglewood.boost import _parameters

_FEATURE_IMPORTANCE_TYPE_MAPPER = {"split": 0, "gain": 1}


class _ConfigAliases:
    """The names of each parameter, in the order in which they win. miceforest asks for them."""

    aliases: ClassVar[dict[str, list[str]]] = _parameters.all_names()
    _get_all_param_aliases = staticmethod(_parameters.all_names)
    get_by_alias = staticmethod(_parameters.aliases)

    @classmethod
    def get_sorted(cls, name: str) -> list[str]:
        return cls.aliases.get(name, [name])

    @classmethod
    def get(cls, *names: str) -> set[str]:
        return {alias for name in names for alias in cls.get_sorted(name)}


class _InnerPredictor:
    """LightGBM's pickle of a model that continued from another holds one, which has no trees."""


class _Library:
    """The one function that onnxmltools calls on `Booster._handle`, with arguments from ctypes.

    `lib_lightgbm` cannot serve here, since it knows only the handles that it has made.
    """

    @staticmethod
    def LGBM_BoosterDumpModel(
        handle: Any, first: Any, count: Any, importance: Any, room: Any, needed: Any, buffer: Any
    ) -> int:
        kind = _core.boost.Importance(importance.value)
        text = handle.to_json(first.value, count.value, kind).encode() + b"\0"
        ctypes.cast(needed, ctypes.POINTER(ctypes.c_int64))[0] = len(text)
        if len(text) <= room.value:
            ctypes.memmove(buffer, text, len(text))
        return 0

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"tanglewood's lightgbm.basic._LIB has no {name}. For the whole C ABI, put the library "
            "that tanglewood.get_lightgbm_library() names into LightGBM's own package."
        )


_LIB = _Library()


def _safe_call(status: int) -> None:
    """Accept what a function of `_LIB` returns. One that fails has already raised its error."""


def _json_default_with_numpy(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value
