"""Layers that make one row of each graph in a batch."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.operands import in_type, operand, upcast
from tanglewood._sparse.ops.softmax import softmax
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import Relation
from tanglewood.graph import readout
from tanglewood.graph.base import DGLError
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.nn.pytorch._recurrent import HasLstm
from tanglewood.graph.nn.pytorch._set_transformer import (
    SetTransformerDecoder,
    SetTransformerEncoder,
)

__all__ = [
    "AvgPooling",
    "GlobalAttentionPooling",
    "MaxPooling",
    "Set2Set",
    "SetTransformerDecoder",
    "SetTransformerEncoder",
    "SortPooling",
    "SumPooling",
    "WeightAndSum",
]


class _Pooling(nn.Module):
    _reducer: str

    def forward(self, graph: DGLGraph, feat: Tensor) -> Tensor:
        """Reduce the nodes of each graph.

        Args:
            graph: A graph of one node type, or a batch of them.
            feat: Features of shape (nodes, ...).

        Returns:
            A tensor of shape (batch_size, ...), with 0 for a graph without nodes.
        """
        return readout._reduce(graph._node_segments(), feat, self._reducer)


class SumPooling(_Pooling):
    """Sums the nodes of each graph.

        r = Σ_v h_v

    Args:
        *args: Passed to `torch.nn.Module`, which takes none.
        **kwargs: Likewise.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> g = dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0], [2]))])
        >>> dgl.nn.SumPooling()(g, torch.ones(5, 1)).tolist()
        [[2.0], [3.0]]
    """

    _reducer = "sum"


class AvgPooling(_Pooling):
    """Averages the nodes of each graph.

        r = mean_v h_v

    Args:
        *args: Passed to `torch.nn.Module`, which takes none.
        **kwargs: Likewise.
    """

    _reducer = "mean"


class MaxPooling(_Pooling):
    """Takes the elementwise maximum over the nodes of each graph.

        r = max_v h_v

    Args:
        *args: Passed to `torch.nn.Module`, which takes none.
        **kwargs: Likewise.
    """

    _reducer = "max"


class SortPooling(nn.Module):
    """Sort pooling (Zhang et al., 2018).

        r = [sort(h_1), ..., sort(h_k)], for the k nodes with the largest max(h_v), in order

    Args:
        k: The number of nodes to keep. A graph with fewer is padded with zeros.
    """

    def __init__(self, k: int) -> None:
        super().__init__()
        self.k = k

    def forward(self, graph: DGLGraph, feat: Tensor) -> Tensor:
        """Return the sorted rows of each graph's top nodes, with shape (batch_size, k * width).

        Args:
            graph: A graph of one node type, or a batch of them.
            feat: Features of shape (nodes, width).
        """
        rows, _ = readout._topk(graph._node_segments(), feat.sort(-1).values, self.k, True, -1)
        return rows.flatten(1)


class GlobalAttentionPooling(nn.Module):
    """Pooling by learned attention (Li et al., 2016).

        r = Σ_v softmax_v(gate_nn(h_v)) feat_nn(h_v)

    Args:
        gate_nn: A module that maps the features to scores of shape (nodes, 1).
        feat_nn: A module that maps the features before they are summed, or None.
    """

    def __init__(
        self, gate_nn: Callable[[Tensor], Tensor], feat_nn: common.Activation = None
    ) -> None:
        super().__init__()
        self.gate_nn = gate_nn
        self.feat_nn = feat_nn

    def forward(
        self, graph: DGLGraph, feat: Tensor, get_attention: bool = False
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Take the weighted sum of each graph's nodes.

        Args:
            graph: A graph of one node type, or a batch of them.
            feat: Features of shape (nodes, width).
            get_attention: Whether to return the weights too.

        Returns:
            A tensor of shape (batch_size, width after `feat_nn`). With `get_attention`, a pair of
            that and weights of shape (nodes, 1).
        """
        gate = self.gate_nn(feat)
        if gate.shape[-1] != 1:
            raise DGLError(f"gate_nn must give one number a node, not {gate.shape[-1]}")
        segments = graph._node_segments()
        values = common.activate(self.feat_nn, feat)
        attention = softmax(segments, upcast(gate))  # a large graph's weights vanish in float16
        pooled = _weighted_sum(segments, values, attention, gate.dtype)
        return (pooled, in_type(attention, gate.dtype)) if get_attention else pooled


def _weighted_sum(segments: Relation, values: Tensor, weights: Tensor, of: torch.dtype) -> Tensor:
    """The result has the type that weights of the type `of` would give."""
    sums = spmm(segments, "copy_rhs", "sum", None, values * weights, cast=False)
    return operand(in_type(sums, torch.promote_types(values.dtype, of)))


class Set2Set(HasLstm):
    """Pooling by repeated attention (Vinyals, Bengio and Kudlur, 2016). From q* = 0:

        q = LSTM(q*),  r = Σ_v softmax_v(h_v · q) h_v,  q* = [q, r]

    Args:
        input_dim: The width of the features.
        n_iters: The number of repetitions.
        n_layers: The number of layers in the LSTM.
    """

    def __init__(self, input_dim: int, n_iters: int, n_layers: int) -> None:
        super().__init__()
        self.input_dim = input_dim
        self.output_dim = 2 * input_dim
        self.n_iters = n_iters
        self.n_layers = n_layers
        self.lstm = nn.LSTM(self.output_dim, input_dim, n_layers)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the LSTM's parameters anew."""
        self.lstm.reset_parameters()

    def forward(self, graph: DGLGraph, feat: Tensor) -> Tensor:
        """Return the last q* of each graph, with shape (batch_size, 2 * input_dim).

        Args:
            graph: A graph of one node type, or a batch of them.
            feat: Features of shape (nodes, input_dim).
        """
        segments = graph._node_segments()
        joined, state = feat.new_zeros(graph.batch_size, self.output_dim), None
        for _ in range(self.n_iters):
            (query,), state = self._run_lstm(joined.unsqueeze(0), state, 0)
            scores = (feat * readout._broadcast(segments, upcast(query))).sum(-1, keepdim=True)
            read = _weighted_sum(segments, feat, softmax(segments, scores), query.dtype)
            joined = torch.cat([query, read], -1)
        return joined


class WeightAndSum(nn.Module):
    """Sums the nodes of each graph under learned gates.

        r = Σ_v sigmoid(w · h_v + b) h_v

    Args:
        in_feats: The width of the input.
    """

    def __init__(self, in_feats: int) -> None:
        super().__init__()
        self.in_feats = in_feats
        self.atom_weighting = nn.Sequential(nn.Linear(in_feats, 1), nn.Sigmoid())

    def forward(self, g: DGLGraph, feats: Tensor) -> Tensor:
        """Return the weighted sum of each graph's nodes, with shape (batch_size, in_feats).

        Args:
            g: A graph of one node type, or a batch of them.
            feats: Features of shape (nodes, in_feats).
        """
        return readout._reduce(g._node_segments(), feats, "sum", self.atom_weighting(feats))
