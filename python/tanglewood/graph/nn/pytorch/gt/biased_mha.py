"""Dense attention with a bias for each pair of nodes (Ying et al., 2021)."""

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.operands import in_type
from tanglewood._sparse.transfer import moved
from tanglewood.graph.base import DGLError
from tanglewood.graph.nn.pytorch import _common as common

__all__ = ["BiasedMHA"]


class BiasedMHA(nn.Module):
    """Attention among all of a graph's nodes, with a bias for each pair (Ying et al., 2021).

        h_i = out_proj(Σ_j softmax_j(q_i · k_j / √width + b_ij) v_j), over all heads

    q, k and v are linear maps of the input, and each head has width = feat_size / num_heads.

    Args:
        feat_size: The width of the input and of the output.
        num_heads: The number of attention heads, which must divide `feat_size`.
        bias: Whether each linear map has a bias.
        attn_bias_type: "add" to add b_ij to the score, or "mul" to multiply by it.
        attn_drop: The dropout rate of the attention weights.
    """

    def __init__(
        self,
        feat_size: int,
        num_heads: int,
        bias: bool = True,
        attn_bias_type: str = "add",
        attn_drop: float = 0.1,
    ) -> None:
        super().__init__()
        common.check_heads(feat_size, num_heads)
        common.check_choice("attn_bias_type", attn_bias_type, ("add", "mul"))
        self.feat_size = feat_size
        self.num_heads = num_heads
        self.head_dim = feat_size // num_heads
        self.scaling = self.head_dim**-0.5
        self.attn_bias_type = attn_bias_type
        maps = (nn.Linear(feat_size, feat_size, bias) for _ in range(4))
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = maps
        self.dropout = nn.Dropout(attn_drop)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weights anew, Glorot uniform, and zero the bias of `out_proj`."""
        for layer in self.q_proj, self.k_proj, self.v_proj:
            nn.init.xavier_uniform_(layer.weight, gain=2**-0.5)
        common.reset_linear(self.out_proj, nn.init.xavier_uniform_, 1.0)

    def forward(
        self, ndata: Tensor, attn_bias: Tensor | None = None, attn_mask: Tensor | None = None
    ) -> Tensor:
        """Return features of shape (batch, nodes, feat_size).

        Args:
            ndata: Features of shape (batch, nodes, feat_size), padded to the largest graph.
            attn_bias: The biases b_ij, with shape (batch, nodes, nodes, num_heads).
            attn_mask: True where i may not attend to j, with shape (batch, nodes, nodes). The sum
                is 0 for a node that may attend to none.
        """
        if ndata.dim() != 3:
            raise DGLError(f"ndata must be (batch, nodes, feat_size), not {tuple(ndata.shape)}")
        maps = self.q_proj, self.k_proj, self.v_proj
        q, k, v = (common.heads_first(layer(ndata), self.num_heads) for layer in maps)
        scores = (q * self.scaling) @ k.mT
        pairs = scores.permute(0, 2, 3, 1).shape
        if attn_bias is not None:
            bias = attn_bias.expand(pairs).permute(0, 3, 1, 2)
            scores = scores + bias if self.attn_bias_type == "add" else scores * bias
        if attn_mask is not None:
            hidden = moved(attn_mask, ndata.device).bool()
            hidden = hidden.permute(0, 3, 1, 2) if hidden.dim() == 4 else hidden.unsqueeze(-3)
            sees_none = (~hidden).sum(-1, keepdim=True) == 0
            scores = scores.masked_fill(hidden & ~sees_none, -torch.inf)
        read = self.dropout(in_type(scores.softmax(-1), v.dtype)) @ v
        if attn_mask is not None:
            read = read.masked_fill(sees_none, 0)
        out: Tensor = self.out_proj(read.transpose(1, 2).flatten(2))
        return out
