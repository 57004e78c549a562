"""Monte Carlo tree search for a small connected set of nodes with a high score, on the host."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

Nodes = NDArray[np.int64]


@dataclass(eq=False)
class State:
    nodes: Nodes  # ascending
    score: float
    visits: int = 0
    rewards: float = 0.0
    children: list[State] = field(default_factory=list)


class TreeSearch:
    """A move drops one node, and keeps the largest component of the rest.

    `links` is a symmetric SciPy matrix that counts the edges between each two nodes. The moves of
    a state drop its `width` nodes of the highest degrees, or else of the lowest.
    """

    def __init__(
        self, links: Any, score: Callable[[Nodes], float], width: int, highest: bool
    ) -> None:
        self._links, self._score, self._width, self._highest = links, score, width, highest
        self._root = State(np.arange(links.shape[0]), 0.0)
        self.states = {self._root.nodes.tobytes(): self._root}

    def roll_out(self, size: int, exploration: float) -> None:
        """Go down to a state of at most `size` nodes, and credit the path with its score."""
        state, path = self._root, []
        while len(state.nodes) > size:
            state.children = state.children or self._children(state.nodes)
            doubt = exploration * math.sqrt(sum(child.visits for child in state.children))
            promises = [
                child.rewards / max(child.visits, 1) + doubt * child.score / (1 + child.visits)
                for child in state.children
            ]
            path.append(state := state.children[int(np.argmax(promises))])
        for passed in path:
            passed.visits += 1
            passed.rewards += state.score

    def best(self, size: int) -> Nodes:
        small = (state for state in self.states.values() if len(state.nodes) <= size)
        return max(small, key=lambda state: state.score).nodes

    def _children(self, nodes: Nodes) -> list[State]:
        links = self._links[nodes][:, nodes]
        degrees = torch.from_numpy(links @ np.ones(len(nodes), np.float32))
        # torch's order of equal degrees is the one that DGL's results rest on.
        dropped = degrees.topk(min(self._width, len(nodes)), largest=self._highest).indices
        children = {}
        for place in dropped.numpy():
            rest = np.delete(np.arange(len(nodes)), place)
            labels = connected_components(links[rest][:, rest], directed=False)[1]
            kept = nodes[rest[labels == np.bincount(labels).argmax()]]
            if (key := kept.tobytes()) not in self.states:
                self.states[key] = State(kept, self._score(kept))
            children[key] = self.states[key]
        return list(children.values())
