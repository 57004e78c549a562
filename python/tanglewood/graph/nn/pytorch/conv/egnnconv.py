"""Equivariant graph convolution (Satorras, Hoogeboom and Welling, 2021)."""

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.operands import autocast_type, in_type, upcast, wide_matmul
from tanglewood._sparse.ops.sddmm import sddmm
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import Relation
from tanglewood.graph.base import DGLError
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.nn.pytorch.conv._edge_formula import EdgeFormula, activated
from tanglewood.graph.udf import EdgeBatch

__all__ = ["EGNNConv"]

_HIDDEN = EdgeFormula("uvec", lambda u, v, radial, w: activated("silu", u + v + radial * w))
_HIDDEN_WITH_EDGES = EdgeFormula("uve", lambda u, v, edge: activated("silu", u + v + edge))


class EGNNConv(nn.Module):
    """Equivariant graph convolution, or EGNN (Satorras, Hoogeboom and Welling, 2021).

        m_uv = edge_mlp([h_u, h_v, ‖x_u - x_v‖², a_uv])
        h_v = node_mlp([h_v, Σ_{u→v} m_uv])
        x_v = x_v + mean_{u→v} coord_mlp(m_uv) (x_u - x_v) / ‖x_u - x_v‖

    Each MLP has two layers and SiLU. An edge between points that coincide moves nothing.

    Args:
        in_size: The width of the node features.
        hidden_size: The width of the messages, and within the MLPs.
        out_size: The width of the output.
        edge_feat_size: The width of the edge features a_uv, or 0 for none.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> g = dgl.rand_graph(5, 8)
        >>> h, x = dgl.nn.EGNNConv(4, 8, 2)(g, torch.randn(5, 4), torch.randn(5, 3))
        >>> h.shape, x.shape
        (torch.Size([5, 2]), torch.Size([5, 3]))
    """

    def __init__(
        self, in_size: int, hidden_size: int, out_size: int, edge_feat_size: int = 0
    ) -> None:
        super().__init__()
        self.in_size = in_size
        self.hidden_size = hidden_size
        self.out_size = out_size
        self.edge_feat_size = edge_feat_size

        def mlp(first: int, last: int, bias: bool = True) -> nn.Sequential:
            return nn.Sequential(
                nn.Linear(first, hidden_size), nn.SiLU(), nn.Linear(hidden_size, last, bias)
            )

        self.edge_mlp = mlp(2 * in_size + 1 + edge_feat_size, hidden_size).append(nn.SiLU())
        self.node_mlp = mlp(in_size + hidden_size, out_size)
        self.coord_mlp = mlp(hidden_size, 1, bias=False)

    def message(self, edges: EdgeBatch) -> dict[str, Tensor]:
        """Return m_uv as "msg_h", and each edge's move as "msg_x". A subclass may override this.

        Args:
            edges: The edges. Their ends have "h" and "x". They have the squared length "radial",
                the direction "x_diff", and their features "a" if the layer takes any.
        """
        own = [edges.data[name] for name in ("radial", "a")[: 1 + (self.edge_feat_size > 0)]]
        sent = self.edge_mlp(torch.cat([edges.src["h"], edges.dst["h"], *own], -1))
        return {"msg_x": self.coord_mlp(sent) * edges.data["x_diff"], "msg_h": sent}

    def forward(
        self,
        graph: DGLGraph,
        node_feat: Tensor,
        coord_feat: Tensor,
        edge_feat: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Update the nodes' features and positions.

        Args:
            graph: A homogeneous graph.
            node_feat: The features h, with shape (nodes, in_size).
            coord_feat: The positions x, with shape (nodes, dimensions).
            edge_feat: Features of shape (edges, edge_feat_size), if that is above 0.

        Returns:
            Features of shape (nodes, out_size), and positions with the shape of `coord_feat`.
        """
        if self.edge_feat_size > 0 and edge_feat is None:
            raise DGLError(f"this EGNNConv needs edge_feat, of width {self.edge_feat_size}")
        relation, h, x = (
            graph._relation(),
            common.dense(self, node_feat),
            common.dense(self, coord_feat),
        )
        edge = common.dense(self, edge_feat) if self.edge_feat_size > 0 else None
        offsets = sddmm(relation, "sub", upcast(x), upcast(x), cast=False)
        radial = (offsets * offsets).sum(1, keepdim=True)
        direction = offsets * common.inverse_root(radial)

        if self._is_standard():
            sent = self._first_layer(relation, h, radial, edge)
            for layer in list(self.edge_mlp)[2:]:
                sent = layer(sent)
            moves = self.coord_mlp(sent) * direction
        else:
            graph = graph.local_var()
            graph.ndata.update({"h": h, "x": x})
            graph.edata.update({"radial": radial.to(x.dtype), "x_diff": direction.to(x.dtype)})
            if edge is not None:
                graph.edata["a"] = edge
            graph.apply_edges(self.message)
            sent, moves = graph.edata["msg_h"], graph.edata["msg_x"]

        received = spmm(relation, "copy_rhs", "sum", None, sent)
        moved = x + spmm(relation, "copy_rhs", "mean", None, moves, cast=False)
        return self.node_mlp(torch.cat([h, received], -1)), in_type(moved, x.dtype)

    def _is_standard(self) -> bool:
        """Whether `_first_layer` computes what this layer's parts do: users replace those."""
        mlp = self.edge_mlp
        return (
            not common.has_own_message(self, _MESSAGE)
            and common.is_plain(mlp, nn.Sequential)
            and len(mlp) >= 2
            and common.is_plain(mlp[0], nn.Linear)
            and common.is_plain(mlp[1], nn.SiLU)
        )

    def _first_layer(
        self, relation: Relation, h: Tensor, radial: Tensor, edge: Tensor | None
    ) -> Tensor:
        """The columns that the two ends give are multiplied on the nodes."""
        first: nn.Linear = self.edge_mlp[0]  # type: ignore[assignment]
        widths = [self.in_size, self.in_size, 1 + self.edge_feat_size]
        of_src, of_dst, of_edge = first.weight.t().split(widths)
        src, dst = wide_matmul(h, of_src), wide_matmul(h, of_dst)
        dst = dst if first.bias is None else dst + first.bias
        dtype = autocast_type(first.weight)
        if edge is None:
            return _HIDDEN.on_edges(relation, dtype, src, dst, radial, of_edge)
        own = torch.cat([in_type(radial, edge.dtype), edge], 1) @ of_edge
        return _HIDDEN_WITH_EDGES.on_edges(relation, dtype, src, dst, own)


_MESSAGE = EGNNConv.message
