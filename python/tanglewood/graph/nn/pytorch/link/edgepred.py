"""Scores of pairs of nodes."""

import torch
from torch import Tensor, nn

from tanglewood.graph.nn.pytorch import _common as common

__all__ = ["EdgePredictor"]


class EdgePredictor(nn.Module):
    """Combines the features of pairs of nodes, and may then apply a linear map.

        "dot": h_u · h_v
        "cos": h_u · h_v / (‖h_u‖ ‖h_v‖)
        "ele": h_u ∘ h_v
        "cat": [h_u, h_v]

    Args:
        op: "dot", "cos", "ele" or "cat".
        in_feats: The width of each node's features.
        out_feats: The width of the linear map's output. There is a map only if both are given.
        bias: Whether the map has a bias.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> dgl.nn.EdgePredictor("dot")(torch.tensor([[1.0, 2]]), torch.tensor([[3.0, 4]]))
        tensor([[11.]])
    """

    def __init__(
        self, op: str, in_feats: int | None = None, out_feats: int | None = None, bias: bool = False
    ) -> None:
        super().__init__()
        common.check_choice("op", op, ("dot", "cos", "ele", "cat"))
        self.op = op
        self.linear = None
        if in_feats is not None and out_feats is not None:
            width = {"ele": in_feats, "cat": 2 * in_feats}.get(op, 1)
            self.linear = nn.Linear(width, out_feats, bias)

    def reset_parameters(self) -> None:
        """Draw the linear map anew, if there is one."""
        if self.linear is not None:
            self.linear.reset_parameters()

    def forward(self, h_src: Tensor, h_dst: Tensor) -> Tensor:
        """Score the pairs.

        Args:
            h_src: The features h_u, with shape (pairs, in_feats).
            h_dst: The features h_v, with that shape.

        Returns:
            A tensor of shape (pairs, out_feats). Without a linear map its width is 1 for "dot" and
            "cos", in_feats for "ele", and twice that for "cat".
        """
        if self.op == "cat":
            h = torch.cat([h_src, h_dst], -1)
        elif self.op == "cos":
            h = nn.functional.cosine_similarity(h_src, h_dst).unsqueeze(-1)
        else:
            h = h_src * h_dst
            h = h.sum(-1, keepdim=True) if self.op == "dot" else h
        return common.activate(self.linear, h)
