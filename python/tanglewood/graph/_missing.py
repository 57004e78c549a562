"""The error for those of DGL's names that tanglewood does not provide."""

from collections.abc import Callable
from typing import Any

from tanglewood.graph.base import DGLError


class NotProvided(DGLError, AttributeError):
    """An AttributeError too, so that `hasattr` can ask whether a name is there."""


def missing(name: str) -> NotProvided:
    return NotProvided(f"{name.replace('tanglewood.graph', 'dgl')} is not provided by tanglewood")


def not_provided(module: str, names: str) -> Callable[[str], Any]:
    """A `__getattr__` for a module that lacks these names, which are separated by spaces."""
    lacking = frozenset(names.split())

    def lookup(name: str) -> Any:
        if name in lacking:
            raise missing(f"{module}.{name}")
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return lookup
