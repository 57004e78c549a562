"""Pairs of nodes that serve as the negative examples of link prediction."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from tanglewood.graph import random
from tanglewood.graph._graph.schema import Triple
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.sampling import global_uniform_negative_sampling

__all__ = ["GlobalUniform", "PerSourceUniform", "Uniform"]

Pairs = tuple[Tensor, Tensor]


class _BaseNegativeSampler:
    def __call__(self, g: DGLGraph, eids: Any) -> Pairs | dict[Triple, Pairs]:
        """Draw negative examples for some edges.

        Args:
            g: The graph to sample from.
            eids: Edge ids, or a dict of those by edge type.

        Returns:
            (sources, destinations), each of shape (pairs,), or a dict of those by canonical edge
            type.
        """
        if not isinstance(eids, Mapping):
            return self._generate(g, eids, g.to_canonical_etype(None))
        typed = {g.to_canonical_etype(etype): ids for etype, ids in eids.items()}
        return {etype: self._generate(g, ids, etype) for etype, ids in typed.items()}

    def _generate(self, g: DGLGraph, eids: Any, canonical_etype: Triple) -> Pairs:
        raise NotImplementedError


class PerSourceUniform(_BaseNegativeSampler):
    """Pairs each edge's source with uniform destinations, which may be its true neighbours.

    Args:
        k: The number of pairs for each edge.
    """

    def __init__(self, k: int) -> None:
        self.k = k

    def _generate(self, g: DGLGraph, eids: Any, canonical_etype: Triple) -> Pairs:
        src = g.find_edges(eids, etype=canonical_etype)[0].repeat_interleave(self.k)
        return src, random._integers(len(src), g.num_dst_nodes(canonical_etype[2]), src)


Uniform = PerSourceUniform


class GlobalUniform(_BaseNegativeSampler):
    """Draws pairs uniformly from those that no edge joins. A dense graph may give too few.

    Args:
        k: The number of pairs for each edge.
        exclude_self_loops: Whether a node is never paired with itself.
        replace: Whether a pair may occur more than once.
    """

    def __init__(self, k: int, exclude_self_loops: bool = True, replace: bool = False) -> None:
        self.k = k
        self.exclude_self_loops = exclude_self_loops
        self.replace = replace

    def _generate(self, g: DGLGraph, eids: Any, canonical_etype: Triple) -> Pairs:
        return global_uniform_negative_sampling(
            g, len(eids) * self.k, self.exclude_self_loops, self.replace, canonical_etype
        )
