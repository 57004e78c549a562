"""Graphormer's encoding of the edges along shortest paths (Ying et al., 2021)."""

from torch import Tensor, nn

from tanglewood.graph.base import DGLError
from tanglewood.graph.nn.pytorch import _common as common

__all__ = ["PathEncoder"]


class PathEncoder(nn.Module):
    """An attention bias from the edges on each pair's shortest path (Ying et al., 2021).

        b_ij = Σ_l w_l · e_l / min(max(dist_ij, 1), max_len)

    e_l is the feature of the path's edge number l, and each head has a learned w_l.

    Args:
        max_len: How many of a path's first edges count.
        feat_dim: The width of the edge features.
        num_heads: The number of attention heads.
    """

    def __init__(self, max_len: int, feat_dim: int, num_heads: int = 1) -> None:
        super().__init__()
        self.max_len = max_len
        self.feat_dim = feat_dim
        self.num_heads = num_heads
        self.embedding_table = nn.Embedding(max_len * num_heads, feat_dim)

    def forward(self, dist: Tensor, path_data: Tensor) -> Tensor:
        """Return the biases, with shape (batch, nodes, nodes, num_heads).

        Args:
            dist: The paths' lengths, as `shortest_dist` gives them: (batch, nodes, nodes).
            path_data: The features of their edges, padded with 0, with shape
                (batch, nodes, nodes, max_len, feat_dim).
        """
        steps = self.max_len, self.feat_dim
        if path_data.shape[-2] not in (1, self.max_len) or path_data.shape[-1] != self.feat_dim:
            raise DGLError(f"the shape of path_data must end in {steps}: {tuple(path_data.shape)}")
        weights = self.embedding_table.weight.unflatten(0, (self.max_len, -1)).transpose(1, 2)
        edges = common.floating(self, path_data).expand(*path_data.shape[:-2], *steps)
        sums: Tensor = edges.flatten(-2) @ weights.flatten(0, 1)
        return sums / common.clamped_ids(dist, 1, self.max_len).unsqueeze(-1)
