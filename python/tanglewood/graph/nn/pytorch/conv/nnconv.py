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
    """h_v = residual(h_v) + aggregate({h_u edge_func(e_uv) : u→v}) + b

    `edge_func` makes an (in_feats, out_feats) matrix of each edge's features.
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
        if self.bias is not None:
            nn.init.zeros_(self.bias)
        common.reset_linear(self.res_fc, nn.init.xavier_normal_, common.RELU_GAIN)

    def forward(self, graph: DGLGraph, feat: common.Features, efeat: Tensor) -> Tensor:
        src, dst = expand_as_pair(feat, graph)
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
