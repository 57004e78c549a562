"""Layers, with the parameters and `state_dict` keys that DGL gives them."""

from tanglewood.graph._compat._missing import not_provided
from tanglewood.graph.nn.pytorch.conv import *  # noqa: F403
from tanglewood.graph.nn.pytorch.explain import *  # noqa: F403
from tanglewood.graph.nn.pytorch.factory import *  # noqa: F403
from tanglewood.graph.nn.pytorch.glob import *  # noqa: F403
from tanglewood.graph.nn.pytorch.gt import *  # noqa: F403
from tanglewood.graph.nn.pytorch.hetero import *  # noqa: F403
from tanglewood.graph.nn.pytorch.linear import *  # noqa: F403
from tanglewood.graph.nn.pytorch.link import *  # noqa: F403
from tanglewood.graph.nn.pytorch.network_emb import *  # noqa: F403
from tanglewood.graph.nn.pytorch.softmax import *  # noqa: F403
from tanglewood.graph.nn.pytorch.sparse_emb import *  # noqa: F403
from tanglewood.graph.nn.pytorch.utils import *  # noqa: F403

__getattr__ = not_provided(__name__)
