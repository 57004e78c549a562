"""Embeddings learned from random walks, by skip-gram with negative sampling."""

from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.operands import kernels, upcast
from tanglewood._sparse.ops.sddmm import sddmm
from tanglewood._sparse.relation import Relation
from tanglewood._sparse.transfer import moved, uploaded
from tanglewood.graph import random
from tanglewood.graph._errors import GraphAssertionError
from tanglewood.graph._graph.ids import (
    Ids,
    distinct,
    masked,
    positions_of,
    where_true,
)
from tanglewood.graph._graph.schema import EdgeType
from tanglewood.graph.base import DGLError
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.sampling.randomwalks import random_walk

__all__ = ["DeepWalk", "MetaPath2Vec"]

_NOISE_RESOLUTION = 1 << 30


class _SkipGram(nn.Module):
    """Two embeddings for each node, and the noise from which negative samples are drawn."""

    neg_prob: Tensor

    def __init__(self, num_nodes: int, emb_dim: int, negative_size: int, sparse: bool) -> None:
        super().__init__()
        self.emb_dim = emb_dim
        self.negative_size = negative_size
        self.node_embed = nn.Embedding(num_nodes, emb_dim, sparse=sparse)
        self.context_embed = nn.Embedding(num_nodes, emb_dim, sparse=sparse)
        self._noise: tuple[Tensor, Tensor] | None = None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw `node_embed` within ±1 / emb_dim, and set `context_embed` to 0."""
        nn.init.uniform_(self.node_embed.weight, -1 / self.emb_dim, 1 / self.emb_dim)
        nn.init.zeros_(self.context_embed.weight)

    def _set_noise(self, counts: Tensor) -> None:
        weights = counts.float() ** 0.75
        self.neg_prob = weights / weights.sum().clamp(min=1)

    def _draw_noise(self, count: int, device: torch.device) -> Tensor:
        """Nodes by `neg_prob`. Its running sums are kept, so a draw does not pass over them all."""
        noise = self._noise
        if noise is None or noise[0] is not self.neg_prob or noise[1].device != device:
            wide = torch.float64 if kernels.has_float64(device) else torch.float32
            sums = moved(self.neg_prob, device, dtype=wide).cumsum(0)
            ends = (sums[:-1] / sums[-1].clamp(min=1e-30) * _NOISE_RESOLUTION).long()
            noise = self._noise = self.neg_prob, ends
        draws = random._integers(count, _NOISE_RESOLUTION, noise[1])
        return torch.searchsorted(noise[1], draws, right=True)


class DeepWalk(_SkipGram):
    """DeepWalk (Perozzi, Al-Rfou and Skiena, 2014): nodes that are near in walks become alike.

        loss = mean softplus(-x_u · c_v) + neg_weight negative_size mean softplus(x_u · c_n)

    x is `node_embed` and c is `context_embed`; u and v are near in a walk, and n is a random node.
    Each product is clamped to ±6. The walks and the negative samples follow `seed`.

    Args:
        g: A homogeneous graph.
        emb_dim: The width of an embedding.
        walk_length: The number of nodes in a walk.
        window_size: The most steps between two nodes that are near.
        neg_weight: The weight of the negative samples in the loss.
        negative_size: The number of negative samples for each pair that is near.
        fast_neg: Whether negative samples come from the batch's own walks. Otherwise they come from
            all nodes, by `neg_prob`, which follows the out-degree to the power 0.75.
        sparse: Whether the embeddings have sparse gradients.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> model = dgl.nn.DeepWalk(dgl.rand_graph(20, 100), emb_dim=8, walk_length=6)
        >>> model(model.sample(torch.arange(4))).backward()
        >>> model.node_embed.weight.shape
        torch.Size([20, 8])
    """

    idx_list_src: Tensor
    idx_list_dst: Tensor

    def __init__(
        self,
        g: DGLGraph,
        emb_dim: int = 128,
        walk_length: int = 40,
        window_size: int = 5,
        neg_weight: float = 1,
        negative_size: int = 5,
        fast_neg: bool = True,
        sparse: bool = True,
    ) -> None:
        if not 0 < window_size < walk_length:
            raise GraphAssertionError(
                f"window_size must be from 1 to walk_length - 1, not {window_size}, {walk_length}"
            )
        super().__init__(g.num_nodes(), emb_dim, negative_size, sparse)
        self.g = g
        self.window_size = window_size
        self.walk_length = walk_length
        self.neg_weight = neg_weight
        self.fast_neg = fast_neg
        if not fast_neg:
            self._set_noise(g.out_degrees())
        centers, near = _windows(walk_length, window_size)
        self.register_buffer("idx_list_src", torch.tensor(near), persistent=False)
        self.register_buffer("idx_list_dst", torch.tensor(centers), persistent=False)

    def sample(self, indices: Ids) -> Tensor:
        """Return walks of shape (len(indices), walk_length), with -1 after a dead end.

        Args:
            indices: The id of the node at which each walk starts.
        """
        return random_walk(self.g, indices, length=self.walk_length - 1)[0]

    def forward(self, batch_walk: Tensor) -> Tensor:
        """Return the loss of some walks, as a tensor without dimensions.

        Args:
            batch_walk: Node ids of shape (walks, walk_length). Places that hold -1 are left out.
        """
        if batch_walk.shape[1:] != (self.walk_length,):
            shape = tuple(batch_walk.shape)
            raise DGLError(f"expected walks of shape (walks, {self.walk_length}), not {shape}")
        steps = batch_walk.reshape(-1).long()
        visits = where_true(steps >= 0, steps)
        places = positions_of(visits, len(steps)).view(batch_walk.shape)
        near, centers = _pairs(places, self.idx_list_src, self.idx_list_dst)
        ids = steps.index_select(0, visits)
        nodes, contexts = self.node_embed(ids), self.context_embed(ids)
        positive = _products(nodes, near, contexts, centers)

        centers = centers.unsqueeze(1).expand(-1, self.negative_size).reshape(-1)
        if self.fast_neg:
            others = random._integers(len(centers), max(len(ids), 1), ids)
        else:
            drawn, others = distinct(self._draw_noise(len(centers), ids.device))
            contexts = self.context_embed(drawn)
        negative = _products(nodes, centers, contexts, others)
        total = _losses(-positive, 6) + self.neg_weight * _losses(negative, 6)
        return (total / max(len(positive), 1)).to(nodes.dtype)


class MetaPath2Vec(_SkipGram):
    """metapath2vec (Dong, Chawla and Swami, 2017): DeepWalk along a path of edge types.

        loss = mean (softplus(-x_u · c_v) + Σ softplus(x_u · c_n))

    x is `node_embed` and c is `context_embed`; u and v are near in a walk, and each n is a random
    node. Each product is clamped to ±10. The tables hold all nodes, type after type, and
    `local_to_global_nid` has a list of each type's rows. Samples follow `seed`.

    Args:
        g: The graph.
        metapath: The edge type of each step of a walk.
        window_size: The most steps between two nodes that are near.
        emb_dim: The width of an embedding.
        negative_size: The number of negative samples for each pair that is near. They are drawn by
            `neg_prob`, which follows the visits of one walk from each node, to the power 0.75.
        sparse: Whether the embeddings have sparse gradients.

    Example:
        >>> import tanglewood.graph as dgl
        >>> g = dgl.heterograph({("a", "ab", "b"): ([0], [0]), ("b", "ba", "a"): ([0], [1])})
        >>> model = dgl.nn.MetaPath2Vec(g, ["ab", "ba"], window_size=1)
        >>> model.sample([0])[:2]
        (tensor([0, 2, 2, 1]), tensor([2, 0, 1, 2]))
    """

    def __init__(
        self,
        g: DGLGraph,
        metapath: Sequence[EdgeType],
        window_size: int,
        emb_dim: int = 128,
        negative_size: int = 5,
        sparse: bool = True,
    ) -> None:
        if not metapath or not 0 < window_size <= len(metapath) + 1:
            raise GraphAssertionError(
                f"the metapath {metapath} is too short for a window_size of {window_size}, "
                "or that is not positive"
            )
        super().__init__(g.num_nodes(), emb_dim, negative_size, sparse)
        self.hg = g
        self.metapath = metapath
        self.window_size = window_size
        triples = [g.to_canonical_etype(etype) for etype in metapath]
        self.node_metapath = [triples[0][0], *(dst for _, _, dst in triples)]
        self._first_rows = dict(zip(g.ntypes, accumulate(g._graph.node_counts, initial=0)))
        self.local_to_global_nid = {
            ntype: list(range(first, first + g.num_nodes(ntype)))
            for ntype, first in self._first_rows.items()
        }
        rows = self._walks(g.nodes(self.node_metapath[0])).flatten()
        visits = kernels.groups_of(masked(rows, rows >= 0), g.num_nodes())
        self._set_noise(visits.degrees("dst", torch.int32))

    def sample(self, indices: Ids) -> tuple[Tensor, Tensor, Tensor]:
        """Take a walk from each of some nodes, and pair the nodes that are near in it.

        Args:
            indices: The ids of nodes of the type at which the metapath starts.

        Returns:
            The arguments of `forward`, as int64 on the graph's device.
        """
        walks = self._walks(indices)
        window = _windows(len(self.node_metapath), self.window_size)
        centers, near = _pairs(walks, *(uploaded(columns, walks) for columns in window))
        noise = self._draw_noise(len(centers) * self.negative_size, walks.device)
        return centers, near, noise.view(len(centers), self.negative_size)

    def forward(self, pos_u: Tensor, pos_v: Tensor, neg_v: Tensor) -> Tensor:
        """Return the loss of some pairs, as a tensor without dimensions.

        Args:
            pos_u: The row of each pair's centre, with shape (pairs,).
            pos_v: The row of a node that is near it, with shape (pairs,).
            neg_v: The rows of its negative samples, with shape (pairs, negative_size).
        """
        centers = self.node_embed(pos_u).unsqueeze(2)
        positive = self.context_embed(pos_v).unsqueeze(1) @ centers
        negative = self.context_embed(neg_v) @ centers
        total = _losses(-positive, 10) + _losses(negative, 10)
        return (total / max(len(pos_u), 1)).to(centers.dtype)

    def _walks(self, starts: Ids) -> Tensor:
        """As rows of the tables, with -1 after a dead end."""
        walks = random_walk(self.hg, starts, metapath=self.metapath)[0].long()
        firsts = uploaded([self._first_rows[ntype] for ntype in self.node_metapath], walks)
        return torch.where(walks >= 0, walks + firsts, walks)


def _windows(length: int, size: int) -> tuple[list[int], list[int]]:
    """The places in a walk of each pair of a centre and another node in its window."""
    pairs = [
        (center, other)
        for center in range(length)
        for other in range(max(center - size, 0), min(center + size + 1, length))
        if other != center
    ]
    return [center for center, _ in pairs], [other for _, other in pairs]


def _pairs(walks: Tensor, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
    """What each walk holds at each pair of places, unless it has ended before one of them."""
    u, v = (walks.index_select(1, moved(side, walks.device)).flatten() for side in (left, right))
    kept = where_true((u >= 0) & (v >= 0), u)
    return u.index_select(0, kept), v.index_select(0, kept)


def _products(x: Tensor, u: Tensor, y: Tensor, v: Tensor) -> Tensor:
    """x[u] · y[v], without a copy of the rows for each pair."""
    return sddmm(Relation(u, v, len(x), len(y)), "dot", x, y, cast=False)


def _losses(scores: Tensor, limit: float) -> Tensor:
    """The total logistic loss of scores that should be low."""
    return nn.functional.softplus(upcast(scores).clamp(-limit, limit)).sum()
