"""The encoder and the decoder of the Set Transformer (Lee et al., 2019)."""

import torch
from torch import Tensor, nn

from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.nn.pytorch._padding import Sets, node_sets

# The widths d_model, num_heads, d_head and d_ff, and the dropout rate.
Options = tuple[int, int, int, int, float]


class SetTransformerEncoder(nn.Module):
    """Self-attention among the nodes of each graph, without its edges (Lee et al., 2019).

        MAB(X, Y) = LayerNorm(H + ffn(H)),  H = LayerNorm(X + MultiHeadAttention(X, Y))
        "sab":  X = MAB(X, X)
        "isab": X = MAB(X, MAB(I, X))

    I has m learned rows. "sab" costs the square of each graph's nodes, and "isab" m times them.
    A batch cannot be traced, since it is padded by its members' sizes.

    Args:
        d_model: The width of the input and of the output.
        n_heads: The number of attention heads.
        d_head: The width of each head.
        d_ff: The width within ffn, which has two layers and ReLU.
        n_layers: The number of blocks.
        block_type: "sab" or "isab".
        m: The number of inducing points, which "isab" needs.
        dropouth: The dropout rate within ffn.
        dropouta: Has no effect, as in DGL.
    """

    def __init__(
        self,
        d_model: int,
        n_heads: int,
        d_head: int,
        d_ff: int,
        n_layers: int = 1,
        block_type: str = "sab",
        m: int | None = None,
        dropouth: float = 0.0,
        dropouta: float = 0.0,
    ) -> None:
        super().__init__()
        common.check_choice("block_type", block_type, ("sab", "isab"), KeyError)
        if block_type == "isab" and m is None:
            raise KeyError('block_type "isab" needs m, the number of inducing points')
        self.n_layers = n_layers
        self.block_type = block_type
        self.m = m
        options = d_model, n_heads, d_head, d_ff, dropouth
        self.layers = nn.ModuleList(
            _SelfAttention(options) if block_type == "sab" or m is None else _Induced(m, options)
            for _ in range(n_layers)
        )

    def forward(self, graph: DGLGraph, feat: Tensor) -> Tensor:
        """Return the nodes' new features, with shape (nodes, d_model).

        Args:
            graph: A graph of one node type, or a batch of them.
            feat: Features of shape (nodes, d_model).
        """
        h: Tensor = common.dense(self, feat)
        sets = node_sets(graph, h)
        for layer in self.layers:
            h = layer(h, sets)
        return h


class SetTransformerDecoder(nn.Module):
    """Pooling by attention from k learned rows S, and then among those (Lee et al., 2019).

        R = MAB(S, ffn(X)), and then R = MAB(R, R), n_layers times

    `SetTransformerEncoder` defines MAB. A batch cannot be traced, since it is padded by its
    members' sizes.

    Args:
        d_model: The width of the input, and of each row of R.
        num_heads: The number of attention heads.
        d_head: The width of each head.
        d_ff: The width within each ffn, which has two layers and ReLU.
        n_layers: The number of blocks of self-attention.
        k: The number of rows of S.
        dropouth: The dropout rate within each ffn.
        dropouta: Has no effect, as in DGL.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> g = dgl.batch([dgl.rand_graph(5, 8), dgl.rand_graph(2, 1)])
        >>> dgl.nn.SetTransformerDecoder(4, 2, 8, 16, n_layers=1, k=3)(g, torch.randn(7, 4)).shape
        torch.Size([2, 12])
    """

    def __init__(
        self,
        d_model: int,
        num_heads: int,
        d_head: int,
        d_ff: int,
        n_layers: int,
        k: int,
        dropouth: float = 0.0,
        dropouta: float = 0.0,
    ) -> None:
        super().__init__()
        self.n_layers = n_layers
        self.k = k
        self.d_model = d_model
        options = d_model, num_heads, d_head, d_ff, dropouth
        self.pma = _Pooling(k, options)
        self.layers = nn.ModuleList(_SelfAttention(options) for _ in range(n_layers))

    def forward(self, graph: DGLGraph, feat: Tensor) -> Tensor:
        """Return each graph's R, flattened, with shape (batch_size, k * d_model).

        Args:
            graph: A graph of one node type, or a batch of them.
            feat: Features of shape (nodes, d_model).
        """
        feat = common.dense(self, feat)
        sets = node_sets(graph, feat)
        pooled: Tensor = self.pma(feat, sets)
        for layer in self.layers:
            pooled = layer(pooled, Sets(sets.count, self.k))
        return pooled.reshape(sets.count, self.k * self.d_model)


def _feed_forward(options: Options) -> nn.Module:
    width, _, _, hidden, dropout = options
    return nn.Sequential(
        nn.Linear(width, hidden), nn.ReLU(), nn.Dropout(dropout), nn.Linear(hidden, width)
    )


class _Attention(nn.Module):
    """MAB."""

    def __init__(self, options: Options) -> None:
        super().__init__()
        width, self.num_heads, self.d_head, _, _ = options
        inner = self.num_heads * self.d_head
        self.proj_q, self.proj_k, self.proj_v = (nn.Linear(width, inner, False) for _ in range(3))
        self.proj_o = nn.Linear(inner, width, False)
        self.ffn = _feed_forward(options)
        self.norm_in = nn.LayerNorm(width)
        self.norm_inter = nn.LayerNorm(width)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for weight in self.parameters():
            if weight.dim() > 1:
                nn.init.xavier_uniform_(weight)

    def forward(self, x: Tensor, y: Tensor, of_x: Sets, of_y: Sets) -> Tensor:
        queries = of_x.blocks(self.proj_q(x) * self.d_head**-0.5)
        blocks = zip(queries, of_y.blocks(self.proj_k(y)), of_y.blocks(self.proj_v(y)))
        read = [self._read(*block, padding) for block, padding in zip(blocks, of_y.paddings)]
        h = self.norm_in(x + self.proj_o(of_x.rows(read)))
        out: Tensor = self.norm_inter(h + self.ffn(h))
        return out

    def _read(
        self, queries: Tensor, keys: Tensor, values: Tensor, padding: Tensor | None
    ) -> Tensor:
        q, k, v = (common.heads_first(x, self.num_heads) for x in (queries, keys, values))
        scores = q @ k.mT
        if padding is not None:  # finite, so that an empty set gives the 0 of its padding
            scores = scores.masked_fill(padding[:, None, None], torch.finfo(scores.dtype).min)
        return (scores.softmax(-1) @ v).transpose(1, 2).flatten(2)


class _SelfAttention(nn.Module):
    def __init__(self, options: Options) -> None:
        super().__init__()
        self.mha = _Attention(options)

    def forward(self, feat: Tensor, sets: Sets) -> Tensor:
        out: Tensor = self.mha(feat, feat, sets, sets)
        return out


class _Induced(nn.Module):
    def __init__(self, m: int, options: Options) -> None:
        super().__init__()
        self.m = m
        self.inducing_points = nn.Parameter(torch.empty(m, options[0]))
        self.mha = nn.ModuleList(_Attention(options) for _ in range(2))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.inducing_points)

    def forward(self, feat: Tensor, sets: Sets) -> Tensor:
        points = sets.of_length(self.m)
        summary = self.mha[0](self.inducing_points.repeat(sets.count, 1), feat, points, sets)
        out: Tensor = self.mha[1](feat, summary, sets, points)
        return out


class _Pooling(nn.Module):
    def __init__(self, k: int, options: Options) -> None:
        super().__init__()
        self.k = k
        self.seed_vectors = nn.Parameter(torch.empty(k, options[0]))
        self.mha = _Attention(options)
        self.ffn = _feed_forward(options)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.seed_vectors)

    def forward(self, feat: Tensor, sets: Sets) -> Tensor:
        seeds = self.seed_vectors.repeat(sets.count, 1)
        out: Tensor = self.mha(seeds, self.ffn(feat), sets.of_length(self.k), sets)
        return out
