"""Graph convolution on a dense adjacency matrix."""

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.operands import checked
from tanglewood._sparse.transfer import moved
from tanglewood.graph.nn.pytorch import _common as common

__all__ = ["DenseGraphConv"]


class DenseGraphConv(nn.Module):
    """`GraphConv` on a dense adjacency matrix.

        h_v = activation(Σ_u adj_vu h_u W / c_uv + b)

    Args:
        in_feats: The width of the input.
        out_feats: The width of the output.
        norm: What c_uv is: the root of the sum of column u times that of row v for "both", the sum
            of row v for "right", or 1 for "none". A sum below 1 counts as 1.
        bias: Whether to learn the bias b.
        activation: A function applied to the output, or None.
    """

    bias: nn.Parameter | None

    def __init__(
        self,
        in_feats: int,
        out_feats: int,
        norm: str = "both",
        bias: bool = True,
        activation: common.Activation = None,
    ) -> None:
        super().__init__()
        common.check_choice("norm", norm, ("none", "both", "right"))
        self._in_feats = in_feats
        self._out_feats = out_feats
        self._norm = norm
        self._activation = activation
        self.weight = nn.Parameter(torch.empty(in_feats, out_feats))
        self.register_parameter("bias", nn.Parameter(torch.empty(out_feats)) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw W anew, Glorot uniform, and zero the bias."""
        nn.init.xavier_uniform_(self.weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, adj: Tensor, feat: Tensor) -> Tensor:
        """Convolve the features over the matrix.

        Args:
            adj: A matrix of shape (destinations, sources), where `adj[v, u]` is the weight of u→v.
            feat: Features of shape (sources, in_feats).

        Returns:
            Features of shape (destinations, out_feats).
        """
        feat = common.dense(self, feat)
        adj = moved(checked(adj), feat.device, dtype=feat.dtype)
        wide = torch.promote_types(feat.dtype, torch.float32)
        if self._norm == "both":
            feat = feat * adj.sum(0, dtype=wide).clamp(min=1).rsqrt().to(feat.dtype).unsqueeze(1)
        narrows = self._in_feats > self._out_feats
        h = feat @ self.weight if narrows else feat
        if self._norm == "none":
            h = adj @ h
        else:
            degrees = adj.sum(1, keepdim=True, dtype=wide).clamp(min=1)
            h = common.dense_aggregate(adj, h, degrees.pow(0.5 if self._norm == "both" else 1))
        h = h if narrows else h @ self.weight
        return common.activate(self._activation, h if self.bias is None else h + self.bias)
