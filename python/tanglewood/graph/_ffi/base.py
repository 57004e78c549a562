"""The error type, under its older name."""

from tanglewood.graph.base import DGLError

__all__ = ["DGLError"]
