"""Layers. They are also in `nn.pytorch`."""

from tanglewood.graph._compat._missing import not_provided
from tanglewood.graph.nn import functional as functional
from tanglewood.graph.nn.pytorch import *  # noqa: F403
from tanglewood.graph.utils import expand_as_pair as expand_as_pair

__getattr__ = not_provided(__name__)
