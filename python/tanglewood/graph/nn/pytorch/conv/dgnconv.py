"""Directional graph networks (Beaini et al., 2021)."""

from collections.abc import Sequence

from torch import Tensor

from tanglewood._sparse.ops.operands import in_type
from tanglewood._sparse.ops.sddmm import sddmm
from tanglewood._sparse.ops.spmm import spmm
from tanglewood.graph.base import DGLError
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.nn.pytorch.conv import _aggregators
from tanglewood.graph.nn.pytorch.conv._edge_formula import EdgeFormula
from tanglewood.graph.nn.pytorch.conv.pnaconv import PNAConv, PNAConvTower

__all__ = ["DGNConv"]

# The eigenvector of each directional aggregator.
_COLUMNS = {f"dir{k + 1}-{kind}": k for k in range(3) for kind in ("av", "dx")}
_WEIGHTED = EdgeFormula("uee", lambda src, edge, weight: (src + edge) * weight)


class _DirectionalTower(PNAConvTower):
    """It finds the eigenvectors in the node feature "eig"."""

    def _aggregate(
        self, graph: DGLGraph, messages: _aggregators.LinearMessages, name: str, h: Tensor
    ) -> Tensor:
        if name not in _COLUMNS:
            return super()._aggregate(graph, messages, name, h)
        relation, is_average = messages.relation, name.endswith("av")

        def at_nodes(of_edges: Tensor) -> Tensor:
            return spmm(relation, "copy_rhs", "sum", None, of_edges, cast=False)

        vector = in_type(graph.ndata["eig"][:, _COLUMNS[name], None], messages.src.dtype)
        slopes = sddmm(relation, "sub", vector, vector, cast=False)
        totals = at_nodes(sizes := slopes.abs())
        divisors = totals.masked_fill(totals == 0, 1)
        weights = sddmm(relation, "div", sizes if is_average else slopes, divisors, "e", "v", False)
        if messages.edge is None:
            sums = spmm(relation, "mul", "sum", messages.src, weights, cast=False)
        else:
            sums = _WEIGHTED.at_nodes(relation, messages.src, messages.edge, weights)
        sums = sums + at_nodes(weights) * (messages.dst if is_average else messages.dst - h)
        return sums if is_average else sums.abs()


class DGNConv(PNAConv):
    """`PNAConv` with aggregators that follow the Laplacian's eigenvectors (Beaini et al., 2021).

        "dirk-av": Σ_{u→v} |w_uv| m_uv
        "dirk-dx": |Σ_{u→v} w_uv (m_uv - h_v)|
        w_uv = (f_u - f_v) / Σ_{t→v} |f_t - f_v|

    f is eigenvector number k, from 1, and m_uv is a tower's message.

    Args:
        in_size: The width of the input.
        out_size: The width of the output.
        aggregators: Some of those of `PNAConv`, and of "dir1-av" to "dir3-av" and "dir1-dx" to
            "dir3-dx".
        scalers: Some of "identity", "amplification" and "attenuation".
        delta: The mean of log(in-degree + 1) over the training set.
        dropout: The dropout rate of each tower's output.
        num_towers: The number of towers, which must divide both widths.
        edge_feat_size: The width of the edges' features, or 0 without them.
        residual: Whether to add the input, if the widths are equal.
    """

    _tower = _DirectionalTower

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
        for name in aggregators:
            common.check_choice("an aggregator", name, (*_aggregators.AGGREGATORS, *_COLUMNS))
        options = delta, dropout, num_towers, edge_feat_size, residual
        super().__init__(in_size, out_size, aggregators, scalers, *options)
        self._num_vectors = 1 + max((_COLUMNS.get(name, -1) for name in aggregators), default=-1)
        self.use_eig_vec = self._num_vectors > 0

    def forward(
        self,
        graph: DGLGraph,
        node_feat: Tensor,
        edge_feat: Tensor | None = None,
        eig_vec: Tensor | None = None,
    ) -> Tensor:
        """Return the new features, with shape (nodes, out_size).

        Args:
            graph: A homogeneous graph, or a batch of them.
            node_feat: Features of shape (nodes, in_size).
            edge_feat: Features of shape (edges, edge_feat_size), if that is not 0.
            eig_vec: The eigenvectors, as `lap_pe` gives them, with shape (nodes, count). Only the
                directional aggregators need them.
        """
        if not self.use_eig_vec:
            return super().forward(graph, node_feat, edge_feat)
        if eig_vec is None or eig_vec.dim() != 2 or eig_vec.shape[1] < self._num_vectors:
            raise DGLError(
                f"these aggregators need eig_vec, with {self._num_vectors} columns or more"
            )
        with graph.local_scope():
            graph.ndata["eig"] = eig_vec
            return super().forward(graph, node_feat, edge_feat)
