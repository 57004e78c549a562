"""Gaussian mixture convolution (Monti et al., 2017)."""

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.checks import after
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.utils import expand_as_pair

__all__ = ["GMMConv"]


class GMMConv(common.NeedsInEdges):
    """Gaussian mixture convolution, or MoNet (Monti et al., 2017).

        h_v = Σ_k aggregate({w_k(p_uv) W_k h_u : u→v}) + residual(h_v) + b
        w_k(p) = exp(-|(p - mu_k) ∘ inv_sigma_k|² / 2)

    Args:
        in_feats: The width of the input, or a pair of the sources' and the destinations' widths.
        out_feats: The width of the output.
        dim: The width of the edges' pseudo-coordinates p.
        n_kernels: The number of Gaussians.
        aggregator_type: "sum", "mean" or "max".
        residual: Whether to add each node's own input, through a linear map if the widths differ.
        bias: Whether to learn the bias b.
        allow_zero_in_degree: Whether to accept a graph in which some node has no in-edge. By
            default that raises `DGLError`, since such a node gets no message: see `add_self_loop`.
    """

    bias: nn.Parameter | None

    def __init__(
        self,
        in_feats: common.Width,
        out_feats: int,
        dim: int,
        n_kernels: int,
        aggregator_type: str = "sum",
        residual: bool = False,
        bias: bool = True,
        allow_zero_in_degree: bool = False,
    ) -> None:
        super().__init__(allow_zero_in_degree)
        common.check_choice("aggregator_type", aggregator_type, ("sum", "mean", "max"), KeyError)
        in_src, in_dst = expand_as_pair(in_feats)
        self._reducer = aggregator_type
        self.mu = nn.Parameter(torch.empty(n_kernels, dim))
        self.inv_sigma = nn.Parameter(torch.empty(n_kernels, dim))
        self.fc = nn.Linear(in_src, n_kernels * out_feats, bias=False)
        self.res_fc = common.residual_map(residual, in_dst, out_feats, False)
        self.register_parameter("bias", nn.Parameter(torch.empty(out_feats)) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weights and the means anew, set `inv_sigma` to 1, and zero the bias."""
        for layer in (self.fc, self.res_fc):
            common.reset_linear(layer, nn.init.xavier_normal_, common.RELU_GAIN)
        nn.init.normal_(self.mu, 0, 0.1)
        nn.init.ones_(self.inv_sigma)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, graph: DGLGraph, feat: common.Features, pseudo: Tensor) -> Tensor:
        """Aggregate the neighbours under each Gaussian.

        Args:
            graph: A graph with one relation, or a block of one.
            feat: Features of shape (sources, in_feats), or a pair of the sources' and the
                destinations'.
            pseudo: The pseudo-coordinates, with shape (edges, dim).

        Returns:
            Features of shape (destinations, out_feats).
        """
        check = self._check_in_degrees(graph)
        feat = common.dense(self, feat) if common.is_linear(self.fc) else feat
        src, dst = expand_as_pair(feat, graph)
        if pseudo.dim() != 2:
            pseudo = pseudo.reshape(graph.num_edges(), self.mu.shape[1])
        spread = (pseudo.unsqueeze(1) - self.mu) * self.inv_sigma
        weight = torch.exp(-0.5 * spread.square().sum(-1, keepdim=True))
        projected = self.fc(src).unflatten(-1, (self.mu.shape[0], -1))
        h = after(check, common.aggregate(graph, self._reducer, projected, weight).sum(1))
        if self.res_fc is not None:
            h = h + self.res_fc(dst)
        return h if self.bias is None else h + self.bias
