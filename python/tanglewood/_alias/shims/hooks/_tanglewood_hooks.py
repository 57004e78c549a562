"""Acts when `torch.jit` or `torch_geometric` is imported.

It gives `torch.jit` a `script` if it has none, since libraries call that as they are imported.
Every child of an aliased program imports this, so it needs neither tanglewood nor torch.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # importing `typing` would slow the start of every process
if TYPE_CHECKING:
    from typing import Any


def say_once(topic: str, message: str) -> None:
    """Print a message, and note that in the environment so that workers do not repeat it."""
    said = f"TANGLEWOOD_SAID_{topic}"
    if said not in os.environ:
        os.environ[said] = "1"
        print(f"tanglewood: {message}", file=sys.stderr)


def script(obj: object, *args: object, **kwargs: object) -> object:
    """Return the function, class or module as it is, to run as ordinary Python."""
    message = "this torch has no torch.jit.script, so a stand-in leaves the code uncompiled"
    say_once("NO_TORCHSCRIPT", message)
    return obj


def install() -> None:
    if "torch.jit" in sys.modules:
        _supply_script(sys.modules["torch.jit"])
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())


def _supply_script(module: Any) -> None:
    if not hasattr(module, "script"):
        module.script = script


def _load_jit(loader: Any, module: Any) -> None:
    loader.exec_module(module)
    _supply_script(module)


def _load_pyg(loader: Any, module: Any) -> None:
    from importlib import import_module
    from importlib.util import find_spec

    if find_spec("tanglewood") is None:  # a child that runs another Python
        loader.exec_module(module)
        return
    startup = import_module("tanglewood._pyg.startup")
    startup.before_import()
    loader.exec_module(module)
    startup.after_import()


_WATCHED = {"torch.jit": _load_jit, "torch_geometric": _load_pyg}


class _Finder:
    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name in _WATCHED:
            for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
                if spec := finder.find_spec(name, path, target):
                    spec.loader = spec.loader and _Loader(spec.loader)  # type: ignore[assignment]
                    return spec
        return None


class _Loader:
    """The usual loader of a watched module, with our steps around it."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        _WATCHED[module.__name__](self._loader, module)
