"""Atomic convolution (Gomes et al., 2017)."""

import math

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.operands import checked
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common

__all__ = ["AtomicConv", "RadialPooling"]


class RadialPooling(nn.Module):
    """The learned radial filters of `AtomicConv`. Filter k is 0 beyond its cutoff, and within it:

        radial_k(r) = exp(-scaling_k (r - mean_k)²) (cos(π r / cutoff_k) + 1) / 2

    Args:
        interaction_cutoffs: The first value of each filter's cutoff, with shape (filters,).
        rbf_kernel_means: The same for its mean.
        rbf_kernel_scaling: The same for its scaling.
    """

    def __init__(
        self, interaction_cutoffs: Tensor, rbf_kernel_means: Tensor, rbf_kernel_scaling: Tensor
    ) -> None:
        super().__init__()
        self.interaction_cutoffs = nn.Parameter(interaction_cutoffs.reshape(-1, 1, 1))
        self.rbf_kernel_means = nn.Parameter(rbf_kernel_means.reshape(-1, 1, 1))
        self.rbf_kernel_scaling = nn.Parameter(rbf_kernel_scaling.reshape(-1, 1, 1))

    def forward(self, distances: Tensor) -> Tensor:
        """Return each filter's value at each distance, with shape (filters, edges, 1).

        Args:
            distances: The length r of each edge, with shape (edges, 1).
        """
        bump = torch.exp(-self.rbf_kernel_scaling * (distances - self.rbf_kernel_means).square())
        fade = (torch.cos(math.pi * distances / self.interaction_cutoffs) + 1) / 2
        return torch.where(distances <= self.interaction_cutoffs, bump * fade, 0)


class AtomicConv(nn.Module):
    """Atomic convolution (Gomes et al., 2017). For each atom type t and filter k:

        h_vtk = Σ_{u→v} [z_u = t] radial_k(r_uv)

    `RadialPooling` gives the filters.

    Args:
        interaction_cutoffs: The first value of each filter's cutoff, with shape (filters,).
        rbf_kernel_means: The same for its mean.
        rbf_kernel_scaling: The same for its scaling.
        features_to_use: The atom types t, with shape (types,). Without them there is one channel,
            in which z_u takes the place of [z_u = t].
    """

    def __init__(
        self,
        interaction_cutoffs: Tensor,
        rbf_kernel_means: Tensor,
        rbf_kernel_scaling: Tensor,
        features_to_use: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.radial_pooling = RadialPooling(
            interaction_cutoffs, rbf_kernel_means, rbf_kernel_scaling
        )
        self.num_channels = 1 if features_to_use is None else len(features_to_use)
        self.features_to_use = (
            None if features_to_use is None else nn.Parameter(features_to_use, requires_grad=False)
        )

    def forward(self, graph: DGLGraph, feat: Tensor, distances: Tensor) -> Tensor:
        """Sum the filters over each atom's neighbours of each type.

        Args:
            graph: A graph with one relation, or a block of one.
            feat: The type z of each atom, with shape (sources, 1).
            distances: The length r of each edge, with shape (edges, 1).

        Returns:
            Features of shape (destinations, types * filters).
        """
        feat, filters = checked(feat), self.radial_pooling(distances).permute(1, 2, 0)
        if self.features_to_use is not None:
            feat = feat == self.features_to_use
        return common.aggregate(graph, "sum", feat.to(filters.dtype).unsqueeze(2), filters).flatten(
            1
        )
