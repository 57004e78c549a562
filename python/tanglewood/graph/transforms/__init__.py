"""Graphs made from other graphs: as functions, and as objects for a data set's `transform`."""

from tanglewood.graph._compat._missing import not_provided
from tanglewood.graph.transforms.functional import *  # noqa: F403
from tanglewood.graph.transforms.module import *  # noqa: F403

__getattr__ = not_provided(__name__)
