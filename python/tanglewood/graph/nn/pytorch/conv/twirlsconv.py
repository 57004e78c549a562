"""Propagation by unfolded, iteratively reweighted least squares (Yang et al., 2021)."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.operands import in_type, upcast
from tanglewood._sparse.ops.sddmm import sddmm
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import Relation, ids_at
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.nn.pytorch.conv._edge_formula import EdgeFormula

__all__ = ["TWIRLSConv", "TWIRLSUnfoldingAndAttention"]

_SQUARED_DIFFERENCE = EdgeFormula("uv", lambda src, dst: (src - dst) * (src - dst))


class TWIRLSConv(nn.Module):
    """An MLP, `TWIRLSUnfoldingAndAttention` and another MLP (Yang et al., 2021).

        H = mlp_aft(unfolding(mlp_bef(X)))

    The unfolding sees the graph with exactly one loop at each node. If nothing before it is learned
    or random and `attention` is off, its first result is kept as `cached_unfolding`, and used
    whatever the later inputs are. Set that to None when they change.

    Args:
        input_d: The width of the input.
        output_d: The width of the output.
        hidden_d: The width between the MLPs' layers.
        prop_step: The number of steps of the unfolding.
        num_mlp_before: The number of layers before it.
        num_mlp_after: The number of layers after it.
        norm: What comes before each ReLU between two layers: "none", "batch" or "layer".
        precond: Whether the steps are preconditioned.
        alp: The size of a step, or 0 for 1 / (1 + lam).
        lam: How much smoothness counts against staying near the input.
        attention: Whether to reweight the edges halfway through the steps.
        tau: The least cost of an edge, when it is reweighted.
        T: The cost above which an edge is cut, if it is positive.
        p: The power of the distance that is penalised.
        use_eta: Whether the distance has a learned factor for each of `hidden_d` columns.
        attn_bef: Whether to reweight the edges before the first step.
        dropout: The dropout rate after each ReLU.
        attn_dropout: The dropout rate of the edges' new weights.
        inp_dropout: The dropout rate of the input.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> dgl.nn.TWIRLSConv(4, 2, 8, prop_step=4)(dgl.rand_graph(5, 8), torch.randn(5, 4)).shape
        torch.Size([5, 2])
    """

    def __init__(
        self,
        input_d: int,
        output_d: int,
        hidden_d: int,
        prop_step: int,
        num_mlp_before: int = 1,
        num_mlp_after: int = 1,
        norm: str = "none",
        precond: bool = True,
        alp: float = 0,
        lam: float = 1,
        attention: bool = False,
        tau: float = 0.2,
        T: float = -1,
        p: float = 1,
        use_eta: bool = False,
        attn_bef: bool = False,
        dropout: float = 0.0,
        attn_dropout: float = 0.0,
        inp_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        common.check_choice("norm", norm, ("none", *_NORMS))
        self.input_d, self.output_d, self.hidden_d = input_d, output_d, hidden_d
        self.num_mlp_before, self.num_mlp_after = num_mlp_before, num_mlp_after
        self.prop_step, self.precond, self.alp, self.lam = prop_step, precond, alp, lam
        self.attention, self.init_att, self.use_eta = attention, attn_bef, use_eta
        self.tau, self.T, self.p = tau, T, p
        self.norm, self.dropout = norm, dropout
        self.attn_dropout, self.inp_dropout = attn_dropout, inp_dropout
        self.attn_aft = prop_step // 2 if attention else -1
        varies = num_mlp_before or inp_dropout > 0 or (attn_bef and (use_eta or attn_dropout > 0))
        self.cacheable = not (attention or varies)
        self.cached_unfolding: Tensor | None = None

        count = num_mlp_before + num_mlp_after
        widths = [input_d, *[hidden_d] * (count - 1), output_d][: count + 1]
        self.mlp_bef = _Mlp(widths[: num_mlp_before + 1], False, norm, dropout)
        steps = hidden_d, alp, lam, prop_step, self.attn_aft, tau, T, p
        self.unfolding = TWIRLSUnfoldingAndAttention(
            *steps, use_eta, attn_bef, attn_dropout, precond
        )
        self.mlp_aft = _Mlp(widths[num_mlp_before:], 0 < num_mlp_before < count, norm, dropout)

    def forward(self, graph: DGLGraph, feat: Tensor) -> Tensor:
        """Return features of shape (nodes, output_d).

        Args:
            graph: A homogeneous graph.
            feat: The features X, with shape (nodes, input_d).
        """
        h = self.cached_unfolding if self.cacheable else None
        if h is None:
            h = nn.functional.dropout(common.dense(self, feat), self.inp_dropout, self.training)
            h = self.mlp_bef(h)
            if common.is_plain(self.unfolding, TWIRLSUnfoldingAndAttention):
                h = self.unfolding._unfold(graph._relation(), h, one_loop_each=True)
            else:
                h = self.unfolding(graph.remove_self_loop().add_self_loop(), h)
            if self.cacheable:
                self.cached_unfolding = h
        out: Tensor = self.mlp_aft(h)
        return out


class TWIRLSUnfoldingAndAttention(nn.Module):
    """Steps of gradient descent towards smooth features near X (Yang et al., 2021). From Y = X:

        Y = (1 - alp) Y + alp (lam S^-1/2 A S^-1/2 Y + S^-1 X),  S = lam D + (1 - lam) I
        or, without precond, Y = (1 - alp - alp lam) Y + alp (lam D^-1/2 A D^-1/2 Y + X)

    A sums over in-edges, and D holds its sums. The inverse of 0 counts as 0. The edges start with a
    weight of 1. Reweighting gives each the inverse of its cost:

        c_uv = max(tau, ‖etas ∘ (y_u - y_v)‖^(2 - p))

    Args:
        d: The width of the features, which `use_eta` needs.
        alp: The size of a step, or 0 for 1 / (1 + lam).
        lam: How much smoothness counts against staying near X.
        prop_step: The number of steps.
        attn_aft: The number of steps after which to reweight the edges, if it is positive.
        tau: The least cost of an edge.
        T: The cost above which an edge is cut, if it is positive.
        p: The power of the distance that is penalised.
        use_eta: Whether to learn the factors etas. Otherwise they are 1.
        init_att: Whether to reweight the edges before the first step.
        attn_dropout: The dropout rate of the new weights in A. D is summed before it.
        precond: Whether the steps are preconditioned.
    """

    def __init__(
        self,
        d: int,
        alp: float,
        lam: float,
        prop_step: int,
        attn_aft: int = -1,
        tau: float = 0.2,
        T: float = -1,
        p: float = 1,
        use_eta: bool = False,
        init_att: bool = False,
        attn_dropout: float = 0,
        precond: bool = True,
    ) -> None:
        super().__init__()
        self.d, self.prop_step, self._precond = d, prop_step, precond
        self.alp, self.lam = alp if alp > 0 else 1 / (1 + lam), lam
        self.attn_aft, self.init_att, self._attn_dropout = attn_aft, init_att, attn_dropout
        self.tau, self._cutoff, self.p = tau, T, p
        self.use_eta = use_eta
        self.etas = nn.Parameter(torch.ones(d)) if use_eta else None

    def forward(self, g: DGLGraph, X: Tensor) -> Tensor:
        """Return Y after the last step, with the shape of X.

        Args:
            g: A homogeneous graph.
            X: Features of shape (nodes, d).
        """
        return self._unfold(g._relation(), common.dense(self, X), one_loop_each=False)

    def _unfold(self, relation: Relation, given: Tensor, one_loop_each: bool) -> Tensor:
        """With `one_loop_each`, loops get a weight of 0, and each node adds its own row instead.

        That spares making and sorting another graph on each call.
        """
        x = y = upcast(given)
        edges = x.new_ones((relation.num_edges, 1))
        if one_loop_each:
            src, dst = ids_at(relation, "src", torch.int32), ids_at(relation, "dst", torch.int32)
            edges = edges.masked_fill((src == dst).unsqueeze(1), 0)
        loops = x.new_full((x.shape[0], 1), float(one_loop_each))
        step = self._step(relation, x, edges, loops, x if self.init_att else None)
        for i in range(self.prop_step):
            if i == self.attn_aft and i > 0:
                step = self._step(relation, x, edges, loops, y)
            y = step(y)
        return in_type(y, given.dtype)

    def _step(
        self, relation: Relation, x: Tensor, edges: Tensor, loops: Tensor, judged: Tensor | None
    ) -> Callable[[Tensor], Tensor]:
        """The map from one Y to the next. The distances between `judged` rows reweight it."""
        if judged is not None:
            rows = judged if self.etas is None else judged * self.etas
            edges = edges * self._weights(_SQUARED_DIFFERENCE.scores(relation, rows, rows))
            loops = loops * self._weights(x.new_zeros(1))
        sums = spmm(relation, "copy_rhs", "sum", None, edges, cast=False) + loops
        if judged is not None:
            edges, loops = self._dropped(edges), self._dropped(loops)
        alp, pull = self.alp, self.alp * self.lam
        scale = common.inverse_root(self.lam * sums + (1 - self.lam) if self._precond else sums)
        kept = pull * loops * scale * scale + (1 - alp if self._precond else 1 - alp - pull)
        anchor = alp * scale * scale * x if self._precond else alp * x
        weights = pull * edges * sddmm(relation, "mul", scale, scale, cast=False)
        return lambda y: kept * y + spmm(relation, "mul", "sum", y, weights, cast=False) + anchor

    def _weights(self, squared_distances: Tensor) -> Tensor:
        costs = (squared_distances + 1e-7).pow(1 - self.p / 2).clamp(min=self.tau)
        weights = costs.reciprocal()
        return (
            weights.masked_fill(costs > self._cutoff, 0) if self._cutoff > 0 else weights
        ) + 1e-9

    def _dropped(self, weights: Tensor) -> Tensor:
        return nn.functional.dropout(weights, self._attn_dropout, self.training)


_NORMS = {"batch": nn.BatchNorm1d, "layer": nn.LayerNorm}


class _Mlp(nn.Module):
    """Linear maps between these widths. With `activates_first`, the input is activated too."""

    def __init__(self, widths: list[int], activates_first: bool, norm: str, dropout: float) -> None:
        super().__init__()
        self.dropout, self._first_activated = dropout, 0 if activates_first else 1
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(widths))
        normalized = widths[self._first_activated : -1] if norm in _NORMS else []
        self.norms = nn.ModuleList(_NORMS[norm](width) for width in normalized)
        for layer in self.layers:
            common.reset_linear(layer, nn.init.xavier_normal_, 1.0)

    def forward(self, x: Tensor) -> Tensor:
        for i, layer in enumerate(self.layers):
            if i >= self._first_activated:
                x = self.norms[i - self._first_activated](x) if len(self.norms) else x
                x = nn.functional.dropout(x.relu(), self.dropout, self.training)
            x = layer(x)
        return x
