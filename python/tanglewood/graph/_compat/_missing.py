"""The error for those of DGL's names that tanglewood does not provide."""

import sys
from collections.abc import Callable
from typing import Any

from tanglewood.graph.base import DGLError


class NotProvided(DGLError, AttributeError):
    """An AttributeError too, so that `hasattr` can ask whether a name is there."""


def missing(name: str) -> NotProvided:
    return NotProvided(f"{name.replace('tanglewood.graph', 'dgl')} is not provided by tanglewood")


def not_provided(module: str) -> Callable[[str], Any]:
    """A `__getattr__` for a module that has fewer names than DGL's."""

    def lookup(name: str) -> Any:
        raise missing(f"{module}.{name}")

    return lookup


class _LastFinder:
    """Says the same to an import statement, which would discard the error of `__getattr__`."""

    @staticmethod
    def find_spec(name: str, path: object, target: object = None) -> None:
        if name.startswith("tanglewood.graph."):
            raise ModuleNotFoundError(str(missing(name)))


sys.meta_path.append(_LastFinder())
