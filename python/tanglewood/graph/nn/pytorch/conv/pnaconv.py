"""Principal neighbourhood aggregation (Corso et al., 2020)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.degrees import degree_power
from tanglewood._sparse.relation import ids_at
from tanglewood.graph._errors import GraphAssertionError
from tanglewood.graph.base import DGLError
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.nn.pytorch.conv import _aggregators
from tanglewood.graph.udf import EdgeBatch

__all__ = ["PNAConv", "PNAConvTower"]


class PNAConvTower(nn.Module):
    """What `PNAConv` does to one slice of the features, where n is the size of a node's graph.

        h_v = dropout(batchnorm(U([h_v, scalers ⊗ aggregators_{u→v} M([h_u, h_v, e_uv])]) / √n))

    Args:
        in_size: The width of the input.
        out_size: The width of the output.
        aggregators: Names, as `PNAConv` takes them.
        scalers: Names, as `PNAConv` takes them.
        delta: The mean of log(in-degree + 1) over the training set.
        dropout: The dropout rate of the output.
        edge_feat_size: The width of the edges' features, or 0 without them.
    """

    def __init__(
        self,
        in_size: int,
        out_size: int,
        aggregators: Sequence[str],
        scalers: Sequence[str],
        delta: float,
        dropout: float = 0.0,
        edge_feat_size: int = 0,
    ) -> None:
        super().__init__()
        for name in scalers:
            common.check_choice("a scaler", name, _aggregators.SCALERS)
        self.in_size = in_size
        self.out_size = out_size
        self.aggregators = aggregators
        self.scalers = scalers
        self.delta = delta
        self.edge_feat_size = edge_feat_size
        self.M = nn.Linear(2 * in_size + edge_feat_size, in_size)
        self.U = nn.Linear((len(aggregators) * len(scalers) + 1) * in_size, out_size)
        self.dropout = nn.Dropout(dropout)
        self.batchnorm = nn.BatchNorm1d(out_size)

    def forward(
        self, graph: DGLGraph, node_feat: Tensor, edge_feat: Tensor | None = None
    ) -> Tensor:
        """Return the new features, with shape (nodes, out_size).

        Args:
            graph: A homogeneous graph, or a batch of them.
            node_feat: Features of shape (nodes, in_size).
            edge_feat: Features of shape (edges, edge_feat_size), if that is not 0.
        """
        h = common.dense(self, node_feat)
        if h.shape[1:] != (self.in_size,):
            raise DGLError(f"expected rows of {self.in_size} values, not {tuple(h.shape[1:])}")
        if self.edge_feat_size and edge_feat is None:
            raise GraphAssertionError("a layer with an edge_feat_size needs edge_feat")
        edges = common.dense(self, edge_feat) if self.edge_feat_size else None
        messages = self._messages(graph, h, edges)
        aggregates = [self._aggregate(graph, messages, name, h) for name in self.aggregators]
        h = _aggregators.scaled_update(
            self.U, h, aggregates, self.scalers, messages.degrees, float(self.delta)
        )
        members = graph._node_segments()
        sizes = degree_power(members, "dst", -0.5, h.dtype)[ids_at(members, "dst", torch.int32)]
        out: Tensor = self.dropout(self.batchnorm(h * sizes.unsqueeze(1)))
        return out

    def message(self, edges: EdgeBatch) -> dict[str, Tensor]:
        """Return the messages as "msg", of shape (edges, in_size). A subclass may override this.

        Args:
            edges: The edges, with "h" of both their ends, and their own "a" if they have features.
        """
        own = [edges.data["a"]] if self.edge_feat_size else []
        return {"msg": self.M(torch.cat([edges.src["h"], edges.dst["h"], *own], 1))}

    def _messages(
        self, graph: DGLGraph, h: Tensor, edge: Tensor | None
    ) -> _aggregators.LinearMessages:
        if hasattr(self, "reduce_func"):
            raise DGLError("a tower's own reduce_func is not provided by tanglewood")
        if common.is_plain(self.M, nn.Linear) and not common.has_own_message(self, _MESSAGE):
            return _aggregators.LinearMessages.of_map(graph._relation(), self.M, h, edge)
        graph = graph.local_var()
        graph.ndata["h"] = h
        if edge is not None:
            graph.edata["a"] = edge
        graph.apply_edges(self.message)
        return _aggregators.LinearMessages.of_edges(graph._relation(), graph.edata["msg"])

    def _aggregate(
        self, graph: DGLGraph, messages: _aggregators.LinearMessages, name: str, h: Tensor
    ) -> Tensor:
        common.check_choice("an aggregator", name, _aggregators.AGGREGATORS)
        return messages.aggregate(name)


_MESSAGE = PNAConvTower.message


class PNAConv(nn.Module):
    """Principal neighbourhood aggregation, or PNA (Corso et al., 2020).

        h_v = LeakyReLU(W [tower_1(h)_v, tower_2(h)_v, ...] + b) + h_v

    Each `PNAConvTower` takes its own slice of the features. It aggregates the messages to a node
    in several ways, and scales each result in several ways by the node's in-degree d.

    Args:
        in_size: The width of the input.
        out_size: The width of the output.
        aggregators: Some of "mean", "max", "min", "sum", "std", "var", and "moment3" to "moment5",
            which are the roots of those central moments.
        scalers: Some of "identity"; "amplification", which is log(d + 1) / delta; and
            "attenuation", its inverse.
        delta: The mean of log(d + 1) over the training set.
        dropout: The dropout rate of each tower's output.
        num_towers: The number of towers, which must divide both widths.
        edge_feat_size: The width of the edges' features, or 0 without them.
        residual: Whether to add the input, if the widths are equal.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> layer = dgl.nn.PNAConv(4, 6, ["mean", "max"], ["identity", "amplification"], 1.5)
        >>> layer(dgl.rand_graph(5, 8), torch.randn(5, 4)).shape
        torch.Size([5, 6])
    """

    _tower: type[PNAConvTower] = PNAConvTower

    def __init__(
        self,
        in_size: int,
        out_size: int,
        aggregators: Sequence[str],
        scalers: Sequence[str],
        delta: float,
        dropout: float = 0.0,
        num_towers: int = 1,
        edge_feat_size: int = 0,
        residual: bool = True,
    ) -> None:
        super().__init__()
        if in_size % num_towers or out_size % num_towers:
            raise GraphAssertionError(
                f"num_towers ({num_towers}) must divide {in_size} and {out_size}"
            )
        self.in_size = in_size
        self.out_size = out_size
        self.tower_in_size = in_size // num_towers
        self.tower_out_size = out_size // num_towers
        self.edge_feat_size = edge_feat_size
        self.residual = residual and in_size == out_size
        options = aggregators, scalers, delta, dropout, edge_feat_size
        self.towers = nn.ModuleList(
            self._tower(self.tower_in_size, self.tower_out_size, *options)
            for _ in range(num_towers)
        )
        self.mixing_layer = nn.Sequential(nn.Linear(out_size, out_size), nn.LeakyReLU())

    def forward(
        self, graph: DGLGraph, node_feat: Tensor, edge_feat: Tensor | None = None
    ) -> Tensor:
        """Return the new features, with shape (nodes, out_size).

        Args:
            graph: A homogeneous graph, or a batch of them.
            node_feat: Features of shape (nodes, in_size).
            edge_feat: Features of shape (edges, edge_feat_size), if that is not 0.
        """
        h = common.dense(self, node_feat)
        if h.shape[1:] != (self.in_size,):
            raise DGLError(f"expected rows of {self.in_size} values, not {tuple(h.shape[1:])}")
        slices = h.split(self.tower_in_size, 1)
        parts = [tower(graph, own, edge_feat) for tower, own in zip(self.towers, slices)]
        out: Tensor = self.mixing_layer(parts[0] if len(parts) == 1 else torch.cat(parts, 1))
        return out + h if self.residual else out
