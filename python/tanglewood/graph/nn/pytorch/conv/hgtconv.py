"""The heterogeneous graph transformer (Hu et al., 2020)."""

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.operands import in_type, upcast
from tanglewood._sparse.ops.sddmm import sddmm
from tanglewood._sparse.ops.softmax import softmax
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.ops.typed import typed_gather, typed_linear, typed_spmm
from tanglewood._sparse.ops.typed_groups import typed_groups
from tanglewood._sparse.relation import Relation
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.nn.pytorch.linear import TypedLinear
from tanglewood.graph.udf import EdgeBatch

__all__ = ["HGTConv"]


class HGTConv(nn.Module):
    """The heterogeneous graph transformer, or HGT (Hu et al., 2020).

        a_uv = softmax_u(μ_r (k_u W_att,r) · q_v / √head_size)
        h_v = norm(s dropout([Σ_{u→v} a_uv v_u W_msg,r] W_a) + (1 - s) residual(h_v))

    r is an edge's type, and each head has its own μ, W_att and W_msg. The maps that give k, q and
    v, the map W_a and the gate s depend on a node's type.

    Args:
        in_size: The width of the input.
        head_size: The width of each head.
        num_heads: The number of heads.
        num_ntypes: The number of node types.
        num_etypes: The number of edge types.
        dropout: The dropout rate of the update.
        use_norm: Whether to apply a layer norm to the output.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> layer, g = dgl.nn.HGTConv(4, 3, 2, num_ntypes=2, num_etypes=3), dgl.rand_graph(5, 8)
        >>> layer(g, torch.randn(5, 4), torch.arange(5) % 2, torch.arange(8) % 3).shape
        torch.Size([5, 6])
    """

    def __init__(
        self,
        in_size: int,
        head_size: int,
        num_heads: int,
        num_ntypes: int,
        num_etypes: int,
        dropout: float = 0.2,
        use_norm: bool = False,
    ) -> None:
        super().__init__()
        self.in_size = in_size
        self.head_size = head_size
        self.num_heads = num_heads
        self.sqrt_d = head_size**0.5
        self.use_norm = use_norm
        self._num_etypes = num_etypes
        width, heads = head_size * num_heads, range(num_heads)
        self.linear_k, self.linear_q, self.linear_v, self.linear_a = (
            TypedLinear(size, width, num_ntypes) for size in (in_size, in_size, in_size, width)
        )
        self.relation_pri = nn.ParameterList(torch.ones(num_etypes) for _ in heads)
        self.relation_att, self.relation_msg = (
            nn.ModuleList(TypedLinear(head_size, head_size, num_etypes) for _ in heads)
            for _ in range(2)
        )
        self.skip = nn.Parameter(torch.ones(num_ntypes))
        self.drop = nn.Dropout(dropout)
        if use_norm:
            self.norm = nn.LayerNorm(width)
        if in_size != width:
            self.residual_w = nn.Parameter(nn.init.xavier_uniform_(torch.empty(in_size, width)))

    def message(self, edges: EdgeBatch) -> dict[str, Tensor]:
        """Give each edge's scores and messages. A subclass may override this.

        Args:
            edges: The edges, with "k" and "v" of their sources, "q" of their destinations, and
                their own "etype".

        Returns:
            The scores "a", of shape (edges, num_heads), and the messages "m", of shape
            (edges, num_heads, head_size).
        """
        types, scores, messages = edges.data["etype"], [], []
        for i, prior in enumerate(self.relation_pri):
            keys = self.relation_att[i](edges.src["k"][:, i], types)
            scores.append((keys * edges.dst["q"][:, i]).sum(-1) * prior[types] / self.sqrt_d)
            messages.append(self.relation_msg[i](edges.src["v"][:, i], types))
        return {"a": torch.stack(scores, 1), "m": torch.stack(messages, 1)}

    def forward(
        self, g: DGLGraph, x: Tensor, ntype: Tensor, etype: Tensor, *, presorted: bool = False
    ) -> Tensor:
        """Return the new features, with shape (destinations, num_heads * head_size).

        Args:
            g: A graph with one relation, as `to_homogeneous` gives it, or a block of one.
            x: Features of shape (sources, in_size).
            ntype: The type of each source, with shape (sources,).
            etype: The type of each edge, with shape (edges,).
            presorted: Ignored: the rows are sorted by type once for each tensor of types.
        """
        x, relation = common.dense(self, x), g._relation()
        own, own_types = x[: relation.num_dst], ntype[: relation.num_dst]
        heads = self.num_heads, self.head_size
        k, v = (linear(x, ntype).unflatten(1, heads) for linear in (self.linear_k, self.linear_v))
        q = self.linear_q(own, own_types)
        parts = *self.relation_att, *self.relation_msg
        is_plain = all(common.is_plain(part, TypedLinear) for part in parts)
        if is_plain and not common.has_own_message(self, _MESSAGE):
            h = self._attend(relation, k, q, v, etype)
        else:
            g = g.local_var()
            g.srcdata.update({"k": k, "v": v})
            g.dstdata["q"], g.edata["etype"] = q.unflatten(1, heads), etype
            g.apply_edges(self.message)
            weighted = g.edata["m"] * softmax(relation, g.edata["a"]).unsqueeze(-1)
            h = spmm(relation, "copy_rhs", "sum", None, weighted).flatten(1)
        h = self.drop(self.linear_a(h, own_types))
        # As a product, since the gradient of an index would add with atomics.
        gates = self.skip.sigmoid().view(-1, 1, 1)
        gate = typed_linear(gates.new_ones((h.shape[0], 1)), gates, own_types)
        residual = own if self.in_size == h.shape[1] else own @ self.residual_w
        out: Tensor = residual + gate * (h - residual)
        return self.norm(out) if self.use_norm else out

    def _attend(self, relation: Relation, k: Tensor, q: Tensor, v: Tensor, types: Tensor) -> Tensor:
        """Both matrices of an edge apply once to each group of a destination and a type."""
        groups = typed_groups(relation, types, self._num_etypes)
        att, msg = (
            torch.stack([part.get_weight() for part in parts], 1)  # type: ignore[operator]
            for parts in (self.relation_att, self.relation_msg)
        )
        priors = torch.stack(list(self.relation_pri), 1)[:, :, None, None] / self.sqrt_d
        matrices = in_type(att.mT * priors, q.dtype)
        queries = typed_gather(groups.from_nodes, q, matrices, groups.types)
        ends = upcast(k), upcast(queries).unflatten(1, k.shape[1:])
        weights = softmax(relation, sddmm(groups.edges, "dot", *ends, cast=False))
        sums = spmm(groups.edges, "mul", "sum", v, in_type(weights, v.dtype)).flatten(1)
        return typed_spmm(groups.to_nodes, sums, in_type(msg, sums.dtype), groups.types)


_MESSAGE = HGTConv.message
