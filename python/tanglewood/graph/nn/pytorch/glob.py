"""Layers that make one row of each graph in a batch."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.softmax import softmax
from tanglewood.graph import readout
from tanglewood.graph.base import DGLError
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common

__all__ = [
    "AvgPooling",
    "GlobalAttentionPooling",
    "MaxPooling",
    "Set2Set",
    "SortPooling",
    "SumPooling",
    "WeightAndSum",
]


class _Pooling(nn.Module):
    _reducer: str

    def forward(self, graph: DGLGraph, feat: Tensor) -> Tensor:
        return readout._reduce(graph._node_segments(), feat, self._reducer)


class SumPooling(_Pooling):
    """r = Σ_v h_v"""

    _reducer = "sum"


class AvgPooling(_Pooling):
    """r = mean_v h_v"""

    _reducer = "mean"


class MaxPooling(_Pooling):
    """r = max_v h_v"""

    _reducer = "max"


class SortPooling(nn.Module):
    """Sorts each node's features, and joins the `k` nodes whose largest one is largest."""

    def __init__(self, k: int) -> None:
        super().__init__()
        self.k = k

    def forward(self, graph: DGLGraph, feat: Tensor) -> Tensor:
        rows, _ = readout._topk(graph._node_segments(), feat.sort(-1).values, self.k, True, -1)
        return rows.flatten(1)


class GlobalAttentionPooling(nn.Module):
    """r = Σ_v softmax_v(gate_nn(h_v)) feat_nn(h_v)"""

    def __init__(
        self, gate_nn: Callable[[Tensor], Tensor], feat_nn: common.Activation = None
    ) -> None:
        super().__init__()
        self.gate_nn = gate_nn
        self.feat_nn = feat_nn

    def forward(
        self, graph: DGLGraph, feat: Tensor, get_attention: bool = False
    ) -> Tensor | tuple[Tensor, Tensor]:
        gate = self.gate_nn(feat)
        if gate.shape[-1] != 1:
            raise DGLError(f"gate_nn must give one number a node, not {gate.shape[-1]}")
        segments = graph._node_segments()
        attention = softmax(segments, gate)
        pooled = readout._reduce(segments, common.activate(self.feat_nn, feat) * attention, "sum")
        return (pooled, attention) if get_attention else pooled


class Set2Set(nn.Module):
    """q = LSTM(q*), r = Σ_v softmax_v(h_v · q) h_v, q* = [q, r], `n_iters` times, from q* = 0"""

    def __init__(self, input_dim: int, n_iters: int, n_layers: int) -> None:
        super().__init__()
        self.input_dim = input_dim
        self.output_dim = 2 * input_dim
        self.n_iters = n_iters
        self.n_layers = n_layers
        self.lstm = nn.LSTM(self.output_dim, input_dim, n_layers)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.lstm.reset_parameters()

    def forward(self, graph: DGLGraph, feat: Tensor) -> Tensor:
        segments = graph._node_segments()
        joined, state = feat.new_zeros(graph.batch_size, self.output_dim), None
        for _ in range(self.n_iters):
            (query,), state = common.recur(self.lstm, joined.unsqueeze(0), state)
            scores = (feat * readout._broadcast(segments, query)).sum(-1, keepdim=True)
            read = readout._reduce(segments, feat * softmax(segments, scores), "sum")
            joined = torch.cat([query, read], -1)
        return joined


class WeightAndSum(nn.Module):
    """r = Σ_v sigmoid(w · h_v + b) h_v"""

    def __init__(self, in_feats: int) -> None:
        super().__init__()
        self.in_feats = in_feats
        self.atom_weighting = nn.Sequential(nn.Linear(in_feats, 1), nn.Sigmoid())

    def forward(self, g: DGLGraph, feats: Tensor) -> Tensor:
        return readout._reduce(g._node_segments(), feats * self.atom_weighting(feats), "sum")
