"""Gated graph convolution (Li et al., 2016)."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.checks import after, check_none
from tanglewood._sparse.ops.operands import add_up
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import TracedRelation, is_traced
from tanglewood.graph.base import DGLError
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.nn.pytorch._recurrent import run_gru_cell

__all__ = ["GatedGraphConv"]


class GatedGraphConv(nn.Module):
    """Gated graph convolution, or GGNN (Li et al., 2016).

        h_v = GRU(Σ_{u→v} linear_type(uv)(h_u), h_v), n_steps times

    It starts from the input, padded with zeros.

    Args:
        in_feats: The width of the input.
        out_feats: The width of the state and the output, which is at least `in_feats`.
        n_steps: The number of steps.
        n_etypes: The number of edge types, each of which has an affine map.
        bias: Whether the GRU has biases.
    """

    def __init__(
        self, in_feats: int, out_feats: int, n_steps: int, n_etypes: int, bias: bool = True
    ) -> None:
        super().__init__()
        if out_feats < in_feats:
            raise DGLError(f"out_feats ({out_feats}) must be at least in_feats ({in_feats})")
        self._in_feats = in_feats
        self._out_feats = out_feats
        self._n_steps = n_steps
        self._n_etypes = n_etypes
        self.linears = nn.ModuleList(nn.Linear(out_feats, out_feats) for _ in range(n_etypes))
        self.gru = nn.GRUCell(out_feats, out_feats, bias=bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Reset the GRU, draw the maps' weights anew, Glorot normal, and zero their biases."""
        self.gru.reset_parameters()
        for linear in self.linears:
            common.reset_linear(linear, nn.init.xavier_normal_, common.RELU_GAIN)

    def forward(self, graph: DGLGraph, feat: Tensor, etypes: Tensor | None = None) -> Tensor:
        """Run the steps.

        Args:
            graph: A homogeneous graph.
            feat: Features of shape (nodes, in_feats).
            etypes: The type of each edge, below `n_etypes`, with shape (edges,). One type needs
                none; given them, only its edges of type 0 send.

        Returns:
            Features of shape (nodes, out_feats).
        """
        if not graph.is_homogeneous:
            raise DGLError("GatedGraphConv needs a homogeneous graph, and its edges' types")
        aggregate = self._aggregator(graph, etypes)
        h = nn.functional.pad(common.dense(self, feat), (0, self._out_feats - feat.shape[1]))
        for _ in range(self._n_steps):
            h = run_gru_cell(self.gru, aggregate(linear(h) for linear in self.linears), h)
        return h

    def _aggregator(
        self, graph: DGLGraph, etypes: Tensor | None
    ) -> Callable[[Iterable[Tensor]], Any]:
        """A function from the sources' features for each edge type to their sum at each node."""
        relation, parts, mask = graph._relation(), [graph], None
        if self._n_etypes > 1:
            message = f"etypes must give each edge a type below {self._n_etypes}"
            if etypes is None:
                raise DGLError(message)
            check = check_none((etypes < 0) | (etypes >= self._n_etypes), message)
            if is_traced(relation, etypes):
                # A subgraph's size depends on the data. Here each type has a copy of the sources.
                (src, dst), nodes = graph.edges(), graph.num_nodes()
                src = after(check, src + etypes.to(src.dtype) * nodes)
                joined = TracedRelation(src, dst, self._n_etypes * nodes, nodes)
                return lambda xs: spmm(joined, "copy_lhs", "sum", torch.cat(list(xs)), None)
            parts = [
                graph.edge_subgraph(etypes == kind, relabel_nodes=False)
                for kind in range(self._n_etypes)
            ]
        elif etypes is not None:
            mask = etypes == 0
        return lambda xs: add_up([common.aggregate(g, "sum", x, mask) for g, x in zip(parts, xs)])
