"""Optimisers of `nn.NodeEmbedding`. They are also in `optim.pytorch`."""

from tanglewood.graph._compat._missing import not_provided
from tanglewood.graph.optim.pytorch import *  # noqa: F403

__getattr__ = not_provided(__name__)
