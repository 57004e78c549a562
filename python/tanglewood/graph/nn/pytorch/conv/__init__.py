"""Graph convolutions, one to a file."""

from tanglewood.graph._compat._missing import not_provided
from tanglewood.graph.nn.pytorch.conv.agnnconv import AGNNConv
from tanglewood.graph.nn.pytorch.conv.appnpconv import APPNPConv
from tanglewood.graph.nn.pytorch.conv.atomicconv import AtomicConv
from tanglewood.graph.nn.pytorch.conv.cfconv import CFConv
from tanglewood.graph.nn.pytorch.conv.chebconv import ChebConv
from tanglewood.graph.nn.pytorch.conv.densechebconv import DenseChebConv
from tanglewood.graph.nn.pytorch.conv.densegraphconv import DenseGraphConv
from tanglewood.graph.nn.pytorch.conv.densesageconv import DenseSAGEConv
from tanglewood.graph.nn.pytorch.conv.dgnconv import DGNConv
from tanglewood.graph.nn.pytorch.conv.dotgatconv import DotGatConv
from tanglewood.graph.nn.pytorch.conv.edgeconv import EdgeConv
from tanglewood.graph.nn.pytorch.conv.edgegatconv import EdgeGATConv
from tanglewood.graph.nn.pytorch.conv.egatconv import EGATConv
from tanglewood.graph.nn.pytorch.conv.egnnconv import EGNNConv
from tanglewood.graph.nn.pytorch.conv.gatconv import GATConv
from tanglewood.graph.nn.pytorch.conv.gatedgcnconv import GatedGCNConv
from tanglewood.graph.nn.pytorch.conv.gatedgraphconv import GatedGraphConv
from tanglewood.graph.nn.pytorch.conv.gatv2conv import GATv2Conv
from tanglewood.graph.nn.pytorch.conv.gcn2conv import GCN2Conv
from tanglewood.graph.nn.pytorch.conv.ginconv import GINConv
from tanglewood.graph.nn.pytorch.conv.gineconv import GINEConv
from tanglewood.graph.nn.pytorch.conv.gmmconv import GMMConv
from tanglewood.graph.nn.pytorch.conv.graphconv import EdgeWeightNorm, GraphConv
from tanglewood.graph.nn.pytorch.conv.grouprevres import GroupRevRes
from tanglewood.graph.nn.pytorch.conv.hgtconv import HGTConv
from tanglewood.graph.nn.pytorch.conv.nnconv import NNConv
from tanglewood.graph.nn.pytorch.conv.pnaconv import PNAConv
from tanglewood.graph.nn.pytorch.conv.relgraphconv import RelGraphConv
from tanglewood.graph.nn.pytorch.conv.sageconv import SAGEConv
from tanglewood.graph.nn.pytorch.conv.sgconv import SGConv
from tanglewood.graph.nn.pytorch.conv.tagconv import TAGConv
from tanglewood.graph.nn.pytorch.conv.twirlsconv import TWIRLSConv, TWIRLSUnfoldingAndAttention

__all__ = [
    "AGNNConv",
    "APPNPConv",
    "AtomicConv",
    "CFConv",
    "ChebConv",
    "DGNConv",
    "DenseChebConv",
    "DenseGraphConv",
    "DenseSAGEConv",
    "DotGatConv",
    "EGATConv",
    "EGNNConv",
    "EdgeConv",
    "EdgeGATConv",
    "EdgeWeightNorm",
    "GATConv",
    "GATv2Conv",
    "GCN2Conv",
    "GINConv",
    "GINEConv",
    "GMMConv",
    "GatedGCNConv",
    "GatedGraphConv",
    "GraphConv",
    "GroupRevRes",
    "HGTConv",
    "NNConv",
    "PNAConv",
    "RelGraphConv",
    "SAGEConv",
    "SGConv",
    "TAGConv",
    "TWIRLSConv",
    "TWIRLSUnfoldingAndAttention",
]
__getattr__ = not_provided(__name__)
