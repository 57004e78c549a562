"""The error for those of DGL's names that tanglewood does not provide."""

import sys
from collections.abc import Callable
from typing import Any

from tanglewood.graph.base import DGLError

NAMES = {
    "graph": (
        "LazyFeature _sparse_ops adjusted_homophily contrib cuda distributed edge_homophily "
        "edge_label_informativeness from_cugraph geometry graphbolt hetero_from_shared_memory "
        "heterograph_index linkx_homophily merge node_homophily node_label_informativeness optim "
        "partition sparse storages to_cugraph transform use_libxsmm"
    ),
    "transforms": (
        "AddEdge AddMetaPaths DropNode GCNNorm GDC HeatKernel KHopGraph LapPE LaplacianPE "
        "LineGraph NodeShuffle PPR RandomWalkPE SIGNDiffusion SVDPE ToLevi adj_product_graph "
        "adj_sum_graph double_radius_node_labeling khop_adj khop_graph lap_pe "
        "laplacian_lambda_max laplacian_pe metis_partition metis_partition_assignment "
        "partition_graph_with_halo random_walk_pe reorder_graph segmented_knn_graph shortest_dist "
        "sort_csc_by_tag sort_csr_by_tag svd_pe to_simple_graph"
    ),
    "nn": (
        "BiasedMHA CuGraphGATConv CuGraphRelGraphConv CuGraphSAGEConv DGNConv DeepWalk "
        "DegreeEncoder DenseChebConv DotGatConv EGATConv EGNNConv EGTLayer EdgeGATConv "
        "EdgePredictor GCN2Conv GNNExplainer GatedGCNConv GraphormerLayer GroupRevRes HGTConv "
        "HeteroGNNExplainer HeteroPGExplainer HeteroSubgraphX LabelPropagation LapPosEncoder "
        "MetaPath2Vec NodeEmbedding PGExplainer PNAConv PathEncoder RadiusGraph SegmentedKNNGraph "
        "Sequential SetTransformerDecoder SetTransformerEncoder SpatialEncoder SpatialEncoder3d "
        "SubgraphX TWIRLSConv TWIRLSUnfoldingAndAttention TransE TransR"
    ),
    "data": (
        "ActorDataset AmazonCoBuyComputerDataset AmazonCoBuyPhotoDataset AmazonRatingsDataset "
        "AsGraphPredDataset AsLinkPredDataset BA2MotifDataset BACommunityDataset BAShapeDataset "
        "BitcoinOTCDataset CIFAR10SuperPixelDataset CLUSTERDataset CSVDataset ChameleonDataset "
        "CoauthorCSDataset CoauthorPhysicsDataset CoraBinary CoraFullDataset CornellDataset "
        "FakeNewsDataset FlickrDataset FraudAmazonDataset FraudDataset "
        "FraudYelpDataset GDELTDataset ICEWS18Dataset KarateClubDataset LegacyPPIDataset "
        "MNISTSuperPixelDataset MinesweeperDataset MiniGCDataset MovieLensDataset PATTERNDataset "
        "QM7bDataset QM9Dataset QuestionsDataset RomanEmpireDataset SBMMixtureDataset SSTDataset "
        "SquirrelDataset TUDataset TexasDataset TolokersDataset TreeCycleDataset TreeGridDataset "
        "WikiCSDataset WisconsinDataset YelpDataset ZINCDataset"
    ),
}


class NotProvided(DGLError, AttributeError):  # type: ignore[misc]
    """An AttributeError too, so that `hasattr` can ask whether a name is there."""


def missing(name: str) -> NotProvided:
    return NotProvided(f"{name.replace('tanglewood.graph', 'dgl')} is not provided by tanglewood")


def not_provided(module: str, names: str) -> Callable[[str], Any]:
    """A `__getattr__` for a module that lacks these names, which are separated by spaces."""
    lacking = frozenset(names.split())

    def lookup(name: str) -> Any:
        if name in lacking:
            raise missing(f"{module}.{name}")
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return lookup


class _LastFinder:
    """Says the same to an import statement, which would discard the error of `__getattr__`."""

    @staticmethod
    def find_spec(name: str, path: object, target: object = None) -> None:
        if name.startswith("tanglewood.graph."):
            raise ModuleNotFoundError(str(missing(name)))


sys.meta_path.append(_LastFinder())
