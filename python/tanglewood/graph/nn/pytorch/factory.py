"""Layers that make graphs."""

from torch import Tensor, nn

from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.transforms.functional import knn_graph

__all__ = ["KNNGraph"]


class KNNGraph(nn.Module):
    """`knn_graph` as a layer."""

    def __init__(self, k: int) -> None:
        super().__init__()
        self.k = k

    def forward(
        self,
        x: Tensor,
        algorithm: str = "bruteforce-blas",
        dist: str = "euclidean",
        exclude_self: bool = False,
    ) -> DGLGraph:
        return knn_graph(x, self.k, algorithm, dist, exclude_self)
