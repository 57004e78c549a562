"""What is installed beside us, under the names by which programs ask LightGBM."""

import importlib
from importlib.util import find_spec
from typing import Any

SKLEARN_INSTALLED = find_spec("sklearn") is not None
PANDAS_INSTALLED = find_spec("pandas") is not None
MATPLOTLIB_INSTALLED = find_spec("matplotlib") is not None
GRAPHVIZ_INSTALLED = find_spec("graphviz") is not None
PYARROW_INSTALLED = find_spec("pyarrow") is not None
DASK_INSTALLED = find_spec("dask") is not None

_LAZY_NAMES = {
    "LGBMNotFittedError": ("sklearn.exceptions", "NotFittedError"),
    "_sklearn_version": ("sklearn", "__version__"),
    "pd_DataFrame": ("pandas", "DataFrame"),
    "pd_Series": ("pandas", "Series"),
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module, attribute = _LAZY_NAMES[name]
    return getattr(importlib.import_module(module), attribute)
