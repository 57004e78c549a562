"""Graph isomorphism convolution (Xu et al., 2019)."""

from torch import Tensor, nn

from tanglewood._sparse.ops.operands import without_infinities
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.utils import expand_as_pair

__all__ = ["GINConv"]


class GINConv(nn.Module):
    """Graph isomorphism convolution, or GIN (Xu et al., 2019).

        h_v = activation(apply_func((1 + eps) h_v + aggregate({e_uv h_u : u→v})))

    Args:
        apply_func: A module, usually an MLP, applied to the sum; or None.
        aggregator_type: "sum", "mean" or "max". An infinite maximum counts as 0.
        init_eps: The first value of eps.
        learn_eps: Whether eps is learned.
        activation: A function applied to the output, or None.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> dgl.nn.GINConv()(dgl.graph(([0], [1])), torch.tensor([[1.0], [2.0]])).tolist()
        [[1.0], [3.0]]
    """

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
        """Add each node's neighbours to it.

        Args:
            graph: A graph with one relation, or a block of one.
            feat: Features of shape (sources, width), or a pair of the sources' and the
                destinations'.
            edge_weight: The weights e_uv, with shape (edges,). By default they are 1.

        Returns:
            What `apply_func` makes of features of shape (destinations, width).
        """
        src, dst = expand_as_pair(common.dense(self, feat), graph)
        h = common.aggregate(graph, self._aggregator_type, src, edge_weight)
        h = (1 + self.eps) * dst + (without_infinities(h) if self._aggregator_type == "max" else h)
        return common.activate(self.activation, common.activate(self.apply_func, h))
