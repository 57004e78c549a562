"""Graph isomorphism convolution with edge features (Hu et al., 2020)."""

import torch
from torch import Tensor, nn

from tanglewood._sparse.fusion import settings
from tanglewood._sparse.fusion.formulas import FORMULAS
from tanglewood._sparse.fusion.recorder import is_worth_recording
from tanglewood._sparse.ops.expression import text_of
from tanglewood._sparse.ops.fused import FusedSpmm, Message, fused_spmm, safe_from_edits
from tanglewood._sparse.ops.operands import checked, operand_type
from tanglewood._sparse.relation import is_traced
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
            sums = _summed_messages(graph, src, checked(edge_feat))
        return common.activate(self.apply_func, (1 + self.eps) * dst + sums)


_MESSAGE = GINEConv.message
_FUSED_MESSAGE = text_of(lambda src, edge: FORMULAS["relu"](src + edge), "ue")


def _summed_messages(graph: DGLGraph, src: Tensor, edge: Tensor) -> Tensor:
    relation, shape = graph._relation(), tuple(src.shape[1:])
    common_type = torch.promote_types(src.dtype, edge.dtype)
    dtype = operand_type(common_type, src.device)
    fits = edge.shape[1:] == shape and src.is_floating_point() and edge.is_floating_point()
    if settings.enabled and fits:
        if is_traced(relation, src, edge):
            return FusedSpmm.call(relation, _FUSED_MESSAGE, shape, dtype, "sum", src, edge)
        if is_worth_recording(relation, src.device, len(src), shape):
            message = safe_from_edits(relation, Message(_FUSED_MESSAGE, (src, edge), shape), (0, 1))
            return fused_spmm(relation, message, dtype, "sum")
    messages = ops.gsddmm(graph, "add", src.to(common_type), edge.to(common_type), "u", "e")
    return ops.gspmm(graph, "copy_rhs", "sum", None, torch.relu(messages))
