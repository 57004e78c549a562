"""Graph isomorphism convolution with edge features (Hu et al., 2020)."""

import torch
from torch import Tensor, nn

from tanglewood.graph import function as fn
from tanglewood.graph import ops
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.udf import EdgeBatch
from tanglewood.graph.utils import expand_as_pair

__all__ = ["GINEConv"]


class GINEConv(nn.Module):
    """Graph isomorphism convolution with edge features (Hu et al., 2020).

        h_v = apply_func((1 + eps) h_v + Σ_{u→v} ReLU(h_u + e_uv))

    Args:
        apply_func: A module, usually an MLP, applied to the sum; or None.
        init_eps: The first value of eps.
        learn_eps: Whether eps is learned.
    """

    eps: Tensor

    def __init__(
        self, apply_func: common.Activation = None, init_eps: float = 0, learn_eps: bool = False
    ) -> None:
        super().__init__()
        self.apply_func = apply_func
        common.register_scalar(self, "eps", init_eps, learn_eps)

    def message(self, edges: EdgeBatch) -> dict[str, Tensor]:
        """Return the messages as "m", with shape (edges, width). A subclass may override this.

        Args:
            edges: The edges, with the sources' features as "hn" and their own as "he".
        """
        return {"m": torch.relu(edges.src["hn"] + edges.data["he"])}

    def forward(self, graph: DGLGraph, node_feat: common.Features, edge_feat: Tensor) -> Tensor:
        """Add each node's neighbours and in-edges to it.

        Args:
            graph: A graph with one relation, or a block of one.
            node_feat: Features of shape (sources, width), or a pair of the sources' and the
                destinations'.
            edge_feat: Features of shape (edges, width).

        Returns:
            What `apply_func` makes of features of shape (destinations, width).
        """
        src, dst = expand_as_pair(common.dense(self, node_feat), graph)
        if common.has_own_message(self, _MESSAGE):
            graph = graph.local_var()
            graph.srcdata["hn"], graph.edata["he"] = src, edge_feat
            graph.update_all(self.message, fn.sum("m", "neigh"))
            sums = graph.dstdata["neigh"]
        else:
            messages = torch.relu(ops.gsddmm(graph, "add", src, edge_feat, "u", "e"))
            sums = ops.gspmm(graph, "copy_rhs", "sum", None, messages)
        return common.activate(self.apply_func, (1 + self.eps) * dst + sums)


_MESSAGE = GINEConv.message
