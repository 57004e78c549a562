"""Layers that make graphs."""

from torch import Tensor, nn

from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.transforms.functional import knn_graph

__all__ = ["KNNGraph"]


class KNNGraph(nn.Module):
    """`knn_graph` as a layer: u→v is an edge if x_u is among the k points nearest to x_v.

    Args:
        k: The number of neighbours.
    """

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
        """Return the graph of nearest neighbours; for several sets of points, a batch.

        Args:
            x: Points of shape (points, dimensions), or sets of them: (sets, points, dimensions).
            algorithm: "bruteforce-blas", "bruteforce", "bruteforce-sharemem", "kd-tree" or
                "nn-descent". All run the same exact search, which computes every distance.
            dist: "euclidean" or "cosine".
            exclude_self: Whether a point is left out of its own neighbours.
        """
        return knn_graph(x, self.k, algorithm, dist, exclude_self)
