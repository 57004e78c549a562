"""What libraries that look into `lightgbm` expect of it, once we stand in for it."""

from types import ModuleType
from typing import Any


def rename(*kinds: type) -> None:
    """MLflow knows models by the module of their class, and LightGBM opens pickles by it."""
    for kind in kinds:
        kind.__module__ = kind.__module__.replace("tanglewood.boost", "lightgbm")


class Package(ModuleType):
    """Optuna reads the package's dictionary, which must then hold what loads on first use."""

    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        names = super().__dict__
        names.update({name: getattr(self, name) for name in names["__all__"]})
        return names
