"""Layers that make graphs."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.transforms.functional import knn_graph, radius_graph, segmented_knn_graph

__all__ = ["KNNGraph", "RadiusGraph", "SegmentedKNNGraph"]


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
                "nn-descent". All run the same exact search.
            dist: "euclidean" or "cosine".
            exclude_self: Whether a point is left out of its own neighbours.
        """
        return knn_graph(x, self.k, algorithm, dist, exclude_self)


class SegmentedKNNGraph(nn.Module):
    """`segmented_knn_graph` as a layer: u→v is an edge if x_u is among x_v's k nearest in its set.

    Args:
        k: The number of neighbours.
    """

    def __init__(self, k: int) -> None:
        super().__init__()
        self.k = k

    def forward(
        self,
        x: Tensor,
        segs: Sequence[int] | Tensor,
        algorithm: str = "bruteforce-blas",
        dist: str = "euclidean",
        exclude_self: bool = False,
    ) -> DGLGraph:
        """Return a batch of graphs of nearest neighbours, with a member for each set.

        Args:
            x: The points of one set after another, with shape (points, dimensions).
            segs: The number of points in each set.
            algorithm: As for `knn_graph`.
            dist: "euclidean" or "cosine".
            exclude_self: Whether a point is left out of its own neighbours.
        """
        return segmented_knn_graph(x, self.k, segs, algorithm, dist, exclude_self)


class RadiusGraph(nn.Module):
    """`radius_graph` as a layer: u→v is an edge if ‖x_u - x_v‖ ≤ r.

    Args:
        r: The greatest distance.
        p: The order of the norm; 2 is Euclidean.
        self_loop: Whether each point has an edge to itself.
        compute_mode: Ignored, as in `radius_graph`.
    """

    def __init__(
        self,
        r: float,
        p: float = 2,
        self_loop: bool = False,
        compute_mode: str = "donot_use_mm_for_euclid_dist",
    ) -> None:
        super().__init__()
        self.r, self.p, self.self_loop, self.compute_mode = r, p, self_loop, compute_mode

    def forward(self, x: Tensor, get_distances: bool = False) -> Any:
        """Return the graph, or a pair of that and its edges' lengths, of shape (edges, 1).

        Args:
            x: Points of shape (points, dimensions).
            get_distances: Whether to return the lengths too.
        """
        return radius_graph(x, self.r, self.p, self.self_loop, self.compute_mode, get_distances)
