"""Data sets and models."""

from tanglewood.boost._data.arrays import Sequence
from tanglewood.boost._data.dataset import Dataset
from tanglewood.boost._log import LGBMDeprecationWarning, LightGBMError, register_logger
from tanglewood.boost._model.booster import Booster
from tanglewood.boost._private_names import (  # noqa: F401
    _FEATURE_IMPORTANCE_TYPE_MAPPER,
    _LIB,
    _ConfigAliases,
    _InnerPredictor,
    _json_default_with_numpy,
    _safe_call,
)
from tanglewood.boost._results import EvalResult

__all__ = [
    "Booster",
    "Dataset",
    "EvalResult",
    "LGBMDeprecationWarning",
    "LightGBMError",
    "Sequence",
    "register_logger",
]

# Pickles name these by the module that will last.
for _type in (Booster, Dataset, EvalResult, Sequence):
    _type.__module__ = __name__
