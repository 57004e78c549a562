"""Errors that are a `DGLError` and also of the built-in type that DGL raises for the same cause."""

from tanglewood.graph.base import DGLError


class GraphKeyError(DGLError, KeyError):
    __str__ = Exception.__str__  # KeyError's would quote the message


class GraphAssertionError(DGLError, AssertionError):
    pass


class GraphIndexError(DGLError, IndexError):
    pass


class GraphValueError(DGLError, ValueError):
    pass
