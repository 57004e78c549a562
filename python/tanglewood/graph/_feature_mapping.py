"""The base of frames and of their views."""

from collections.abc import MutableMapping
from typing import Any, TypeVar

V = TypeVar("V")


class FeatureMapping(MutableMapping[str, V]):
    __slots__ = ()

    # The inherited method's default is a bare object, which Dynamo in torch 2.10 cannot trace.
    def pop(self, key: str, default: Any = ...) -> Any:
        """Return a feature, as indexing does, and remove the whole of it.

        Args:
            key: The name of the feature.
            default: What to return where indexing raises a `KeyError`.
        """
        try:
            value = self[key]
        except KeyError:
            if default is ...:
                raise
            return default
        del self[key]
        return value
