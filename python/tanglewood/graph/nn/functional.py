"""One of the places from which programs import `edge_softmax`."""

from tanglewood.graph.ops import edge_softmax

__all__ = ["edge_softmax"]
