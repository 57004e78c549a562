"""A layer of Graphormer (Ying et al., 2021)."""

from torch import Tensor, nn

from tanglewood.graph.nn.pytorch.gt.biased_mha import BiasedMHA

__all__ = ["GraphormerLayer"]

_RELU = nn.ReLU()


class GraphormerLayer(nn.Module):
    """A transformer's layer whose attention is `BiasedMHA` (Ying et al., 2021).

        H = LayerNorm(H + BiasedMHA(H)), and then H = LayerNorm(H + ffn(H))

    Args:
        feat_size: The width of the input and of the output.
        hidden_size: The width within ffn, which has two layers.
        num_heads: The number of attention heads, which must divide `feat_size`.
        attn_bias_type: "add" to add the bias to the scores, or "mul" to multiply by it.
        norm_first: Whether to normalise the inputs of the attention and of ffn, and not the sums.
        dropout: The dropout rate after the attention, and after each layer of ffn.
        attn_dropout: The dropout rate of the attention weights.
        activation: The module between the layers of ffn.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> bias = dgl.nn.SpatialEncoder(3, num_heads=2)(torch.randint(4, (1, 5, 5)))
        >>> dgl.nn.GraphormerLayer(4, 8, num_heads=2)(torch.randn(1, 5, 4), bias).shape
        torch.Size([1, 5, 4])
    """

    def __init__(
        self,
        feat_size: int,
        hidden_size: int,
        num_heads: int,
        attn_bias_type: str = "add",
        norm_first: bool = False,
        dropout: float = 0.1,
        attn_dropout: float = 0.1,
        activation: nn.Module = _RELU,
    ) -> None:
        super().__init__()
        self.norm_first = norm_first
        self.attn = BiasedMHA(feat_size, num_heads, True, attn_bias_type, attn_dropout)
        widening = nn.Linear(feat_size, hidden_size), activation, nn.Dropout(dropout)
        self.ffn = nn.Sequential(*widening, nn.Linear(hidden_size, feat_size), nn.Dropout(dropout))
        self.dropout = nn.Dropout(dropout)
        self.attn_layer_norm = nn.LayerNorm(feat_size)
        self.ffn_layer_norm = nn.LayerNorm(feat_size)

    def forward(
        self, nfeat: Tensor, attn_bias: Tensor | None = None, attn_mask: Tensor | None = None
    ) -> Tensor:
        """Return features of shape (batch, nodes, feat_size).

        Args:
            nfeat: Features of shape (batch, nodes, feat_size), padded to the largest graph.
            attn_bias: The bias of each pair, with shape (batch, nodes, nodes, num_heads).
            attn_mask: True where node i may not attend to node j, with shape (batch, nodes, nodes).
        """

        def attend(x: Tensor) -> Tensor:
            out: Tensor = self.dropout(self.attn(x, attn_bias, attn_mask))
            return out

        for part, norm in (attend, self.attn_layer_norm), (self.ffn, self.ffn_layer_norm):
            nfeat = nfeat + part(norm(nfeat)) if self.norm_first else norm(nfeat + part(nfeat))
        return nfeat
