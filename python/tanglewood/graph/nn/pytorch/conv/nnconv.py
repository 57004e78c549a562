"""Edge-conditioned convolution (Gilmer et al., 2017)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from tanglewood.graph import ops
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.utils import expand_as_pair

__all__ = ["NNConv"]


class NNConv(nn.Module):
    """Edge-conditioned convolution, as in MPNN (Gilmer et al., 2017).

        h_v = aggregate({h_u edge_func(e_uv) : u→v}) + residual(h_v) + b

    Args:
        in_feats: The width of the input, or a pair of the sources' and the destinations' widths.
        out_feats: The width of the output.
        edge_func: A module that maps edge features to shape (edges, in_feats * out_feats).
        aggregator_type: "sum", "mean" or "max". The maximum is taken of each term of the matrix
            product, before the terms are summed.
        residual: Whether to add each node's own input, through a linear map if the widths differ.
        bias: Whether to learn the bias b.
    """

    bias: nn.Parameter | None

    def __init__(
        self,
        in_feats: common.Width,
        out_feats: int,
        edge_func: Callable[[Tensor], Tensor],
        aggregator_type: str = "mean",
        residual: bool = False,
        bias: bool = True,
    ) -> None:
        super().__init__()
        common.check_choice("aggregator_type", aggregator_type, ("sum", "mean", "max"), KeyError)
        self._in_src_feats, self._in_dst_feats = expand_as_pair(in_feats)
        self._out_feats = out_feats
        self._aggre_type = aggregator_type
        self.edge_func = edge_func
        self.res_fc = common.residual_map(residual, self._in_dst_feats, out_feats, False)
        self.register_parameter("bias", nn.Parameter(torch.empty(out_feats)) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Zero the bias and draw the residual map anew. `edge_func` stays as it is."""
        if self.bias is not None:
            nn.init.zeros_(self.bias)
        common.reset_linear(self.res_fc, nn.init.xavier_normal_, common.RELU_GAIN)

    def forward(self, graph: DGLGraph, feat: common.Features, efeat: Tensor) -> Tensor:
        """Send each source's features through its edge's matrix.

        Args:
            graph: A graph with one relation, or a block of one.
            feat: Features of shape (sources, in_feats), or a pair of the sources' and the
                destinations'.
            efeat: The input of `edge_func`, with shape (edges, ...).

        Returns:
            Features of shape (destinations, out_feats).
        """
        src, dst = expand_as_pair(common.dense(self, feat), graph)
        matrices = self.edge_func(efeat).view(-1, self._in_src_feats, self._out_feats)
        if self._aggre_type == "max":
            # The maximum is of each term of the product, before they are summed.
            h = common.aggregate(graph, "max", src.unsqueeze(-1), matrices).sum(1)
        else:
            messages = torch.bmm(ops.copy_u(graph, src).unsqueeze(1), matrices).squeeze(1)
            h = ops.gspmm(graph, "copy_rhs", self._aggre_type, None, messages)
        if self.res_fc is not None:
            h = h + self.res_fc(dst)
        return h if self.bias is None else h + self.bias
