"""A layer of the edge-augmented graph transformer (Hussain, Zaki and Subramanian, 2022)."""

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.operands import in_type
from tanglewood.graph.nn.pytorch import _common as common

__all__ = ["EGTLayer"]

_ELU = nn.ELU()


class EGTLayer(nn.Module):
    """A layer of the edge-augmented graph transformer (Hussain, Zaki and Subramanian, 2022).

        s_ij = clamp(q_i · k_j, -5, 5) + edge_input(e_ij),  g_ij = sigmoid(gate(e_ij))
        h_i = h_i + node_output(log(1 + Σ_j g_ij) Σ_j softmax_j(s_ij) g_ij v_j), over all heads
        e_ij = e_ij + edge_output(s_ij)

    s, g and v are made of the normalised inputs. Both outputs then pass through a residual MLP.

    Args:
        feat_size: The width of the node features.
        edge_feat_size: The width of the pairs' features.
        num_heads: The number of attention heads, which must divide `feat_size`.
        num_virtual_nodes: How many of each graph's first nodes are not scaled by the logarithm.
        dropout: The dropout rate of each term that is added to h or e.
        attn_dropout: The dropout rate of the attention weights.
        activation: The module between the two layers of each MLP.
        edge_update: Whether to update and return the pairs' features.
    """

    def __init__(
        self,
        feat_size: int,
        edge_feat_size: int,
        num_heads: int,
        num_virtual_nodes: int,
        dropout: float = 0,
        attn_dropout: float = 0,
        activation: nn.Module = _ELU,
        edge_update: bool = True,
    ) -> None:
        super().__init__()
        common.check_heads(feat_size, num_heads)
        self.num_heads = num_heads
        self.num_virtual_nodes = num_virtual_nodes
        self.edge_update = edge_update
        self.dot_dim = feat_size // num_heads

        def mlp(width: int) -> nn.Module:
            layers = nn.Linear(width, width), activation, nn.Linear(width, width)
            return nn.Sequential(nn.LayerNorm(width), *layers, nn.Dropout(dropout))

        self.mha_ln_h, self.mha_ln_e = nn.LayerNorm(feat_size), nn.LayerNorm(edge_feat_size)
        self.edge_input = nn.Linear(edge_feat_size, num_heads)
        self.qkv_proj = nn.Linear(feat_size, 3 * feat_size)
        self.gate = nn.Linear(edge_feat_size, num_heads)
        self.attn_dropout = nn.Dropout(attn_dropout)
        self.node_output = nn.Linear(feat_size, feat_size)
        self.mha_dropout_h, self.node_ffn = nn.Dropout(dropout), mlp(feat_size)
        if edge_update:
            self.edge_output = nn.Linear(num_heads, edge_feat_size)
            self.mha_dropout_e, self.edge_ffn = nn.Dropout(dropout), mlp(edge_feat_size)

    def forward(
        self, nfeat: Tensor, efeat: Tensor, mask: Tensor | None = None
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Update the nodes, and the pairs of nodes.

        Args:
            nfeat: The features h, with shape (batch, nodes, feat_size). Virtual nodes come first.
            efeat: The features e, with shape (batch, nodes, nodes, edge_feat_size).
            mask: 0 where i may attend to j and minus infinity elsewhere, with shape
                (batch, nodes, nodes). It is added to the scores and before the gates' sigmoid.

        Returns:
            Features with the shape of `nfeat`. With `edge_update`, a pair of those and features
            with the shape of `efeat`.
        """
        pairs = self.mha_ln_e(efeat)
        # A head's columns are interleaved with the others'.
        columns = self.qkv_proj(self.mha_ln_h(nfeat)).unflatten(-1, (3, self.dot_dim, -1))
        q, k, v = columns.permute(2, 0, 4, 1, 3).unbind()
        scores = (q @ k.mT).clamp(-5, 5) + self.edge_input(pairs).permute(0, 3, 1, 2)
        masked, gates = scores, self.gate(pairs).permute(0, 3, 1, 2)
        if mask is not None:
            # Finite, or a row of padding that is masked whole would make every gradient NaN.
            offsets = common.floating(self, mask).unsqueeze(-3)
            offsets = offsets.clamp(min=torch.finfo(offsets.dtype).min / 2)
            masked, gates = scores + offsets, gates + offsets
        gates = gates.contiguous().sigmoid()  # on mps its gradient may be wrong if it is permuted
        read = self.attn_dropout(in_type(masked.softmax(-1) * gates, v.dtype)) @ v

        is_virtual = torch.arange(nfeat.shape[1], device=nfeat.device) < self.num_virtual_nodes
        scales = (1 + gates.sum(-1, keepdim=True)).log().masked_fill(is_virtual.unsqueeze(1), 1)
        read = in_type(read * scales, v.dtype).permute(0, 2, 3, 1).flatten(2)
        mixed = nfeat + self.mha_dropout_h(self.node_output(read))
        h: Tensor = mixed + self.node_ffn(mixed)
        if not self.edge_update:
            return h
        e = efeat + self.mha_dropout_e(self.edge_output(scores.permute(0, 2, 3, 1)))
        return h, e + self.edge_ffn(e)
