"""Graph neural networks with the API of DGL, on CPUs and on NVIDIA, Apple and Intel GPUs.

>>> import torch, tanglewood.graph as dgl
>>> g = dgl.rand_graph(5, 8)
>>> dgl.nn.SAGEConv(4, 1, "gcn")(g, torch.randn(5, 4)).shape
torch.Size([5, 1])
"""

try:
    import torch as _torch  # noqa: F401
except ModuleNotFoundError as _error:
    _error.msg += "; graphs need it: pip install 'tanglewood[graph]'"
    raise

from tanglewood.graph import backend as backend
from tanglewood.graph import data as data
from tanglewood.graph import dataloading as dataloading
from tanglewood.graph import function as function
from tanglewood.graph import fusion as fusion
from tanglewood.graph import geometry as geometry
from tanglewood.graph import multiprocessing as multiprocessing
from tanglewood.graph import nn as nn
from tanglewood.graph import ops as ops
from tanglewood.graph import optim as optim
from tanglewood.graph import sampling as sampling
from tanglewood.graph import sparse as sparse
from tanglewood.graph import transforms as transforms
from tanglewood.graph._compat import _pickles  # noqa: F401
from tanglewood.graph._compat._missing import not_provided as _not_provided
from tanglewood.graph._graph import pytree as _pytree  # noqa: F401
from tanglewood.graph.backend import backend_name as backend_name
from tanglewood.graph.base import *  # noqa: F403
from tanglewood.graph.batch import *  # noqa: F403
from tanglewood.graph.convert import *  # noqa: F403
from tanglewood.graph.data.graph_serialize import load_graphs as load_graphs
from tanglewood.graph.data.graph_serialize import save_graphs as save_graphs
from tanglewood.graph.dataloading import set_dst_lazy_features as set_dst_lazy_features
from tanglewood.graph.dataloading import set_edge_lazy_features as set_edge_lazy_features
from tanglewood.graph.dataloading import set_node_lazy_features as set_node_lazy_features
from tanglewood.graph.dataloading import set_src_lazy_features as set_src_lazy_features
from tanglewood.graph.frame import LazyFeature as LazyFeature
from tanglewood.graph.generators import *  # noqa: F403
from tanglewood.graph.heterograph import DGLGraph as DGLGraph
from tanglewood.graph.homophily import *  # noqa: F403
from tanglewood.graph.label_informativeness import *  # noqa: F403
from tanglewood.graph.merge import *  # noqa: F403
from tanglewood.graph.partition import *  # noqa: F403
from tanglewood.graph.propagate import *  # noqa: F403
from tanglewood.graph.random import seed as seed
from tanglewood.graph.readout import *  # noqa: F403
from tanglewood.graph.subgraph import *  # noqa: F403
from tanglewood.graph.transforms import functional as functional
from tanglewood.graph.transforms.functional import *  # noqa: F403
from tanglewood.graph.transforms.module import *  # noqa: F403
from tanglewood.graph.traversal import *  # noqa: F403
from tanglewood.graph.utils import apply_each as apply_each

DGLHeteroGraph = DGLGraph

# That of the API that this package follows, since packages built on DGL check it.
__version__ = "2.4.0"
__getattr__ = _not_provided(__name__)
