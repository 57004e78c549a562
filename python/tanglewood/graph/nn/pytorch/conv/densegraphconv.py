"""Graph convolution on a dense adjacency matrix."""

import torch
from torch import Tensor, nn

from tanglewood._sparse.transfer import moved
from tanglewood.graph.nn.pytorch import _common as common

__all__ = ["DenseGraphConv"]


class DenseGraphConv(nn.Module):
    """`GraphConv` where `adj[v, u]` is the weight of the edge u→v."""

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
        nn.init.xavier_uniform_(self.weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, adj: Tensor, feat: Tensor) -> Tensor:
        adj = moved(adj, feat.device, dtype=feat.dtype)
        if self._norm == "both":
            feat = feat * adj.sum(0).clamp(min=1).rsqrt().unsqueeze(1)
        narrows = self._in_feats > self._out_feats
        h = adj @ (feat @ self.weight) if narrows else adj @ feat @ self.weight
        if self._norm != "none":
            h = h * adj.sum(1, keepdim=True).clamp(min=1).pow(-0.5 if self._norm == "both" else -1)
        return common.activate(self._activation, h if self.bias is None else h + self.bias)
