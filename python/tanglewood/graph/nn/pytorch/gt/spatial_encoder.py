"""Attention biases from the distance between two nodes, along edges or in space."""

import torch
from torch import Tensor, nn

from tanglewood.graph.nn.pytorch import _common as common

__all__ = ["SpatialEncoder", "SpatialEncoder3d"]

# Trained weights assume these digits of pi.
_ROOT_OF_TWO_PI = (2 * 3.14159) ** 0.5


class SpatialEncoder(nn.Module):
    """A learned attention bias for each length of shortest path (Ying et al., 2021).

    Args:
        max_dist: The largest length that has a bias. Larger ones count as this.
        num_heads: The number of attention heads.
    """

    def __init__(self, max_dist: int, num_heads: int = 1) -> None:
        super().__init__()
        self.max_dist = max_dist
        self.num_heads = num_heads
        self.embedding_table = nn.Embedding(max_dist + 2, num_heads, padding_idx=0)

    def forward(self, dist: Tensor) -> Tensor:
        """Return the biases, with shape (batch, nodes, nodes, num_heads).

        Args:
            dist: The lengths, with shape (batch, nodes, nodes). A pair without a path, or of
                padding, has -1, and its bias stays 0.
        """
        out: Tensor = self.embedding_table(common.clamped_ids(dist, -1, self.max_dist) + 1)
        return out


class SpatialEncoder3d(nn.Module):
    """An attention bias from the distance in space, as in Transformer-M (Luo et al., 2023).

        b_ij = mlp([N(gamma_ij ‖x_i - x_j‖ + beta_ij; mean_k, |std_k| + 0.01) for each k])

    N is the normal density, and mlp has two layers and GELU. gamma_ij and beta_ij are each the sum
    of a learned number for the type of i and one for the type of j.

    Args:
        num_kernels: The number of densities.
        num_heads: The number of attention heads.
        max_node_type: The number of node types.
    """

    def __init__(self, num_kernels: int, num_heads: int = 1, max_node_type: int = 100) -> None:
        super().__init__()
        self.num_kernels = num_kernels
        self.num_heads = num_heads
        self.max_node_type = max_node_type
        self.means = nn.Parameter(torch.empty(num_kernels))
        self.stds = nn.Parameter(torch.empty(num_kernels))
        self.linear_layer_1 = nn.Linear(num_kernels, num_kernels)
        self.linear_layer_2 = nn.Linear(num_kernels, num_heads)
        self.gamma, self.beta = (nn.Embedding(2 * max_node_type + 3, 1, 0) for _ in range(2))
        for parameter in self.means, self.stds:
            nn.init.uniform_(parameter, 0, 3)
        nn.init.ones_(self.gamma.weight)
        nn.init.zeros_(self.beta.weight)

    def forward(self, coord: Tensor, node_type: Tensor | None = None) -> Tensor:
        """Return the biases, with shape (batch, nodes, nodes, num_heads).

        Args:
            coord: The positions x, with shape (batch, nodes, 3).
            node_type: Types below `max_node_type`, with shape (batch, nodes). Padding has -1.
                Without them, gamma and beta are not learned.
        """
        coord = common.floating(self, coord)
        distances = torch.linalg.vector_norm(coord[:, :, None] - coord[:, None], 2, -1, True)
        if node_type is None:
            first = second = coord.new_zeros((1, 1), dtype=torch.int64)
        else:
            first, second = node_type + 2, node_type + (self.max_node_type + 3)
        gamma, beta = (t(first)[:, :, None] + t(second)[:, None] for t in (self.gamma, self.beta))
        stds = self.stds.abs() + 0.01
        deviations = (gamma * distances + beta - self.means) / stds
        densities = (-0.5 * deviations * deviations).exp() / (_ROOT_OF_TWO_PI * stds)
        out: Tensor = self.linear_layer_2(nn.functional.gelu(self.linear_layer_1(densities)))
        return out
