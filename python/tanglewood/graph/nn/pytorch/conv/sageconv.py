"""GraphSAGE (Hamilton, Ying and Leskovec, 2017)."""

from typing import Any

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.operands import checked, in_type, per_row, upcast
from tanglewood._sparse.ops.spmm import normalized_spmm, spmm
from tanglewood.graph import function as fn
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.udf import NodeBatch
from tanglewood.graph.utils import check_eq_shape, expand_as_pair

__all__ = ["SAGEConv"]


class SAGEConv(nn.Module):
    """GraphSAGE (Hamilton, Ying and Leskovec, 2017).

        h_v = norm(activation(W_self h_v + W_neigh aggregate({e_uv h_u : u→v}) + b))

    Args:
        in_feats: The width of the input, or a pair of the sources' and the destinations' widths.
        out_feats: The width of the output.
        aggregator_type: "mean"; "pool", the maximum after each h_u has become ReLU(fc_pool(h_u));
            "lstm", over the neighbours in edge order; or "gcn", the mean of the neighbours and h_v,
            with no W_self.
        feat_drop: The dropout rate of the input.
        bias: Whether to learn the bias b.
        norm: A function applied last, or None.
        activation: A function applied to the output, or None.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> dgl.nn.SAGEConv(4, 2, "mean")(dgl.rand_graph(5, 8), torch.randn(5, 4)).shape
        torch.Size([5, 2])
    """

    bias: nn.Parameter | None

    def __init__(
        self,
        in_feats: common.Width,
        out_feats: int,
        aggregator_type: str,
        feat_drop: float = 0.0,
        bias: bool = True,
        norm: common.Activation = None,
        activation: common.Activation = None,
    ) -> None:
        super().__init__()
        common.check_choice("aggregator_type", aggregator_type, ("mean", "gcn", "pool", "lstm"))
        self._in_src_feats, self._in_dst_feats = expand_as_pair(in_feats)
        self._out_feats = out_feats
        self._aggre_type = aggregator_type
        self.norm = norm
        self.feat_drop = nn.Dropout(feat_drop)
        self.activation = activation
        width = self._in_src_feats
        if aggregator_type == "pool":
            self.fc_pool = nn.Linear(width, width)
        if aggregator_type == "lstm":
            self.lstm = nn.LSTM(width, width, batch_first=True)
        self.fc_neigh = nn.Linear(width, out_feats, bias=False)
        if aggregator_type == "gcn":
            self.register_parameter("bias", nn.Parameter(torch.zeros(out_feats)) if bias else None)
        else:
            self.fc_self = nn.Linear(self._in_dst_feats, out_feats, bias=bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the linear maps' weights anew, Glorot uniform, and reset the LSTM. Biases stay."""
        if self._aggre_type == "lstm":
            self.lstm.reset_parameters()
        for name in ("fc_pool", "fc_self", "fc_neigh"):
            if hasattr(self, name):
                nn.init.xavier_uniform_(getattr(self, name).weight, gain=common.RELU_GAIN)

    def forward(
        self, graph: DGLGraph, feat: common.Features, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Combine each node's features with its neighbours'.

        Args:
            graph: A graph with one relation, or a block of one.
            feat: Features of shape (sources, in_feats), or a pair of the sources' and the
                destinations'.
            edge_weight: The weights e_uv, with shape (edges,). By default they are 1.

        Returns:
            Features of shape (destinations, out_feats).
        """
        src, dst = common.after_dropout(self, self.fc_neigh, graph, feat)
        if self._aggre_type == "gcn":
            h = self._mean_with_self(graph, src, dst, edge_weight)
        else:
            h = self._sum_of_projections(graph, src, dst, edge_weight)
        return common.activate(self.norm, common.activate(self.activation, h))

    def _projects_first(self, graph: DGLGraph, src: Tensor, edge_weight: Tensor | None) -> bool:
        if common.is_plain(self.fc_neigh, nn.Linear) and self.fc_neigh.bias is None:
            return common.projects_first(graph, src, self._out_feats, edge_weight)
        # Any other map may not commute with a mean, so the widths alone decide, as in DGL.
        return bool(self._in_src_feats > self._out_feats)

    def _mean_with_self(
        self, graph: DGLGraph, src: Tensor, dst: Tensor, edge_weight: Tensor | None
    ) -> Tensor:
        check_eq_shape((src, dst))
        first = self._projects_first(graph, src, edge_weight)
        if first:
            sent = self.fc_neigh(src)
            src, dst = sent, sent if dst is src else self.fc_neigh(dst)
        # In 16 bits the sum could overflow before it is divided.
        op, weight = ("copy_lhs", None) if edge_weight is None else ("mul", upcast(edge_weight))
        h = spmm(graph._relation(), op, "sum", upcast(src), weight, cast=False) + checked(dst)
        h = in_type(h / per_row(graph.in_degrees() + 1, h), src.dtype)
        h = h if first else self.fc_neigh(h)
        return h if self.bias is None else torch.add(h, self.bias)

    def _sum_of_projections(
        self, graph: DGLGraph, src: Tensor, dst: Tensor, edge_weight: Tensor | None
    ) -> Any:
        own, other = self.fc_self, self.fc_neigh
        # Each product that is folded into another spares a pass over the nodes' rows.
        folds = src.dim() == dst.dim() == 2 and common.are_plain_linear(src, own, other)
        if self._aggre_type != "mean" or not self._projects_first(graph, src, edge_weight):
            h = self._neighbours(graph, src, edge_weight)
            if folds and h.shape == (len(dst), other.in_features) and other.bias is None:
                return own(dst).addmm_(h, other.weight.T)
            return own(dst) + other(h)
        if folds and src is dst and other.bias is None:
            kept, sent = (src @ torch.cat([own.weight, other.weight]).T).split(own.out_features, 1)
            return kept + normalized_spmm(
                graph._relation(), sent, "one", "degree", edge_weight, own.bias
            )
        return own(dst) + common.aggregate(graph, "mean", other(src), edge_weight)

    def _neighbours(self, graph: DGLGraph, src: Tensor, edge_weight: Tensor | None) -> Tensor:
        if self._aggre_type == "mean":
            return common.aggregate(graph, "mean", src, edge_weight)
        if self._aggre_type == "pool":
            return common.aggregate(graph, "max", torch.relu(self.fc_pool(src)), edge_weight)
        return self._run_lstm(graph.local_var(), src, edge_weight)

    def _run_lstm(self, graph: DGLGraph, src: Tensor, edge_weight: Tensor | None) -> Tensor:
        def last_state(nodes: NodeBatch) -> dict[str, Tensor]:
            assert nodes.mailbox is not None
            return {"state": common.recur(self.lstm, nodes.mailbox["m"])[1][0][0]}

        if not graph.num_edges():
            return checked(src).new_zeros(graph.num_dst_nodes(), self._in_src_feats)
        graph.srcdata["h"] = checked(src)
        if edge_weight is None:
            graph.update_all(fn.copy_u("h", "m"), last_state)
        else:
            graph.edata["w"] = edge_weight
            graph.update_all(fn.u_mul_e("h", "w", "m"), last_state)
        state: Tensor = graph.dstdata["state"]
        return state
