"""Graph isomorphism convolution (Xu et al., 2019)."""

from torch import Tensor, nn

from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.utils import expand_as_pair

__all__ = ["GINConv"]


class GINConv(nn.Module):
    """h_v = activation(apply_func((1 + eps) h_v + aggregate({e_uv h_u : u→v})))"""

    eps: Tensor

    def __init__(
        self,
        apply_func: common.Activation = None,
        aggregator_type: str = "sum",
        init_eps: float = 0,
        learn_eps: bool = False,
        activation: common.Activation = None,
    ) -> None:
        super().__init__()
        common.check_choice("aggregator_type", aggregator_type, ("sum", "mean", "max"), KeyError)
        self.apply_func = apply_func
        self._aggregator_type = aggregator_type
        self.activation = activation
        common.register_scalar(self, "eps", init_eps, learn_eps)

    def forward(
        self, graph: DGLGraph, feat: common.Features, edge_weight: Tensor | None = None
    ) -> Tensor:
        src, dst = expand_as_pair(feat, graph)
        h = (1 + self.eps) * dst + common.aggregate(graph, self._aggregator_type, src, edge_weight)
        return common.activate(self.activation, common.activate(self.apply_func, h))
