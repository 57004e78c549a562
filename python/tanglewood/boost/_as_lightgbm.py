"""What libraries that look into `lightgbm` expect of it, once we stand in for it."""

from types import ModuleType

_RECOGNISED = ("Booster", "LGBMModel", "LGBMClassifier", "LGBMRegressor", "LGBMRanker")


def adopt(package: ModuleType) -> None:
    # Optuna reads the package's dictionary, which lacks what is loaded on first use.
    for name in package.__all__:
        setattr(package, name, getattr(package, name))
    # MLflow knows models by the module of their class.
    for name in _RECOGNISED:
        kind = getattr(package, name)
        kind.__module__ = kind.__module__.replace(package.__name__, "lightgbm")
