"""Gradient-boosted trees, with the API and the model files of LightGBM."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from tanglewood.boost import _as_lightgbm, _log
from tanglewood.boost import distributed as distributed
from tanglewood.boost.basic import Booster, Dataset, EvalResult, Sequence, register_logger
from tanglewood.boost.callback import (
    EarlyStopException,
    checkpoint,
    early_stopping,
    log_evaluation,
    record_evaluation,
    reset_parameter,
)
from tanglewood.boost.engine import CVBooster, cv, train
from tanglewood.boost.plotting import (
    create_tree_digraph,
    plot_importance,
    plot_metric,
    plot_split_value_histogram,
    plot_tree,
)

if TYPE_CHECKING:
    from tanglewood.boost.dask import DaskLGBMClassifier, DaskLGBMRanker, DaskLGBMRegressor
    from tanglewood.boost.sklearn import LGBMClassifier, LGBMModel, LGBMRanker, LGBMRegressor

# The release of LightGBM whose API this is. Other libraries choose their calls by it.
__version__ = "4.7.0"

__all__ = [
    "Booster",
    "CVBooster",
    "DaskLGBMClassifier",
    "DaskLGBMRanker",
    "DaskLGBMRegressor",
    "Dataset",
    "EarlyStopException",
    "EvalResult",
    "LGBMClassifier",
    "LGBMModel",
    "LGBMRanker",
    "LGBMRegressor",
    "Sequence",
    "checkpoint",
    "create_tree_digraph",
    "cv",
    "early_stopping",
    "log_evaluation",
    "plot_importance",
    "plot_metric",
    "plot_split_value_histogram",
    "plot_tree",
    "record_evaluation",
    "register_logger",
    "reset_parameter",
    "train",
]


def __getattr__(name: str) -> Any:
    """Import the estimators when they are first used, since scikit-learn takes a second to load."""
    if name in ("compat", "dask", "sklearn"):
        return importlib.import_module(f"{__name__}.{name}")
    if name in __all__:
        return getattr(__getattr__("dask" if name.startswith("Dask") else "sklearn"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def _when_aliased() -> None:
    _as_lightgbm.rename(Booster, CVBooster, Dataset)
    _log.LightGBMError.__name__ = "LightGBMError"  # pickles go by __qualname__, which stays
    _log.library_name = "LightGBM"
    sys.modules[__name__].__class__ = _as_lightgbm.Package
