"""Atomic convolution (Gomes et al., 2017)."""

import math

import torch
from torch import Tensor, nn

from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common

__all__ = ["AtomicConv", "RadialPooling"]


class RadialPooling(nn.Module):
    """exp(-scaling_k (r - mean_k)²) (cos(π r / cutoff_k) + 1) / 2 up to cutoff_k, and then 0"""

    def __init__(
        self, interaction_cutoffs: Tensor, rbf_kernel_means: Tensor, rbf_kernel_scaling: Tensor
    ) -> None:
        super().__init__()
        self.interaction_cutoffs = nn.Parameter(interaction_cutoffs.reshape(-1, 1, 1))
        self.rbf_kernel_means = nn.Parameter(rbf_kernel_means.reshape(-1, 1, 1))
        self.rbf_kernel_scaling = nn.Parameter(rbf_kernel_scaling.reshape(-1, 1, 1))

    def forward(self, distances: Tensor) -> Tensor:
        bump = torch.exp(-self.rbf_kernel_scaling * (distances - self.rbf_kernel_means).square())
        fade = (torch.cos(math.pi * distances / self.interaction_cutoffs) + 1) / 2
        return bump * fade * (distances <= self.interaction_cutoffs)


class AtomicConv(nn.Module):
    """h_vtk = Σ_{u→v} [z_u = t] radial_k(r_uv), for each atom type t and filter k

    Without `features_to_use`, the list of types, the features take the place of [z_u = t].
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
        filters = self.radial_pooling(distances).permute(1, 2, 0)
        if self.features_to_use is not None:
            feat = (feat == self.features_to_use).to(filters.dtype)
        return common.aggregate(graph, "sum", feat.unsqueeze(2), filters).flatten(1)
