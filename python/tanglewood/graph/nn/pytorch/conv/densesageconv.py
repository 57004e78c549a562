"""GraphSAGE on a dense adjacency matrix."""

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.operands import checked, in_type
from tanglewood._sparse.transfer import moved
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.utils import check_eq_shape

__all__ = ["DenseSAGEConv"]


class DenseSAGEConv(nn.Module):
    """`SAGEConv` with the "gcn" aggregator, on a dense adjacency matrix.

        h_v = norm(activation(W (Σ_u adj_vu h_u + h_v) / (Σ_u adj_vu + 1) + b))

    Args:
        in_feats: The width of the input.
        out_feats: The width of the output.
        feat_drop: The dropout rate of the input.
        bias: Whether to learn the bias b.
        norm: A function applied last, or None.
        activation: A function applied to the output, or None.
    """

    def __init__(
        self,
        in_feats: int,
        out_feats: int,
        feat_drop: float = 0.0,
        bias: bool = True,
        norm: common.Activation = None,
        activation: common.Activation = None,
    ) -> None:
        super().__init__()
        self._norm = norm
        self.activation = activation
        self.feat_drop = nn.Dropout(feat_drop)
        self.fc = nn.Linear(in_feats, out_feats, bias=bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw W anew, Glorot uniform. The bias stays."""
        nn.init.xavier_uniform_(self.fc.weight, gain=common.RELU_GAIN)

    def forward(self, adj: Tensor, feat: common.Features) -> Tensor:
        """Average each node with its neighbours.

        Args:
            adj: A matrix of shape (destinations, sources), where `adj[v, u]` is the weight of u→v.
            feat: Features of shape (sources, in_feats), or a pair of the sources' and the
                destinations'.

        Returns:
            Features of shape (destinations, out_feats).
        """
        feat = common.dense(self, feat)
        check_eq_shape(feat)
        if isinstance(feat, tuple):
            src, dst = self.feat_drop(feat[0]), self.feat_drop(feat[1])
        else:
            src = dst = self.feat_drop(feat)
        adj = moved(checked(adj), src.device, dtype=src.dtype)
        counts = adj.sum(1, keepdim=True, dtype=torch.promote_types(src.dtype, torch.float32)) + 1
        h = self.fc(in_type(common.dense_aggregate(adj, src, counts) + dst / counts, src.dtype))
        return common.activate(self._norm, common.activate(self.activation, h))
