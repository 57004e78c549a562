"""Gives `torch.jit` a `script` if it has none, since libraries call that as they are imported.

Every child of an aliased program imports this, so it needs neither tanglewood nor torch.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # importing `typing` would slow the start of every process
if TYPE_CHECKING:
    from typing import Any

_SAID = "TANGLEWOOD_SAID_NO_TORCHSCRIPT"  # in the environment, so that workers do not repeat it


def script(obj: object, *args: object, **kwargs: object) -> object:
    """Return the function, class or module as it is, to run as ordinary Python."""
    if _SAID not in os.environ:
        os.environ[_SAID] = "1"
        message = "this torch has no torch.jit.script, so a stand-in leaves the code uncompiled"
        print(f"tanglewood: {message}", file=sys.stderr)
    return obj


def install() -> None:
    """Supply `script` now, or when torch is imported."""
    if "torch.jit" in sys.modules:
        _supply(sys.modules["torch.jit"])
    elif not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())


def _supply(module: Any) -> None:
    if not hasattr(module, "script"):
        module.script = script


class _Finder:
    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name == "torch.jit":
            for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
                if spec := finder.find_spec(name, path, target):
                    spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
                    return spec
        return None


class _Loader:
    """The usual loader of `torch.jit`, which then supplies `script`."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: object) -> None:
        self._loader.exec_module(module)
        _supply(module)
