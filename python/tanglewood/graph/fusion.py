"""Controls the fusion of Python message functions, which DGL does not have.

>>> import torch
>>> import tanglewood.graph as dgl
>>> g = dgl.rand_graph(1000, 20_000)
>>> g.ndata["h"] = torch.randn(1000, 64)
>>> def gate(edges):
...     return {"m": torch.sigmoid(edges.src["h"] + edges.dst["h"]) * edges.src["h"]}
>>> with dgl.fusion.explain() as report:
...     g.update_all(gate, dgl.function.sum("m", "total"))
>>> report
['gate: fused kernels: 1']
"""

from collections.abc import Iterator
from contextlib import contextmanager

from tanglewood._sparse.fusion import settings

__all__ = ["explain", "is_enabled", "set_enabled"]


def is_enabled() -> bool:
    """Return whether message functions are fused."""
    return settings.enabled


def set_enabled(enabled: bool) -> None:
    """Turn fusion on or off in this process. It starts on, unless `TANGLEWOOD_FUSE` is 0.

    Args:
        enabled: If False, message functions get gathered rows, as in DGL.
    """
    settings.enabled = bool(enabled)


@contextmanager
def explain() -> Iterator[list[str]]:
    """Report on the Python message functions that this thread runs within a `with` block.

    Yields:
        A list that gains a line for each call: what was fused, and why anything was not.
    """
    lines: list[str] = []
    token = settings.reports.set(lines)
    try:
        yield lines
    finally:
        settings.reports.reset(token)
