"""SubgraphX (Yuan, Yu, Wang, Li and Ji, 2021)."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tanglewood._sparse.ops.operands import upcast
from tanglewood._sparse.transfer import moved, read
from tanglewood.graph._errors import GraphAssertionError
from tanglewood.graph._graph.ids import check_range, id_tensor
from tanglewood.graph.base import DGLError
from tanglewood.graph.convert import to_homogeneous
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch.explain._shared import check_features, mean, only_type

__all__ = ["HeteroSubgraphX", "SubgraphX"]


class _ShapleySearch(nn.Module):
    """Numbers the nodes of all types in one run, on the host. The model runs where the graph is."""

    def __init__(
        self,
        model: nn.Module,
        num_hops: int,
        coef: float = 10.0,
        high2low: bool = True,
        num_child: int = 12,
        num_rollouts: int = 20,
        node_min: int = 3,
        shapley_steps: int = 100,
        log: bool = False,
    ) -> None:
        super().__init__()
        if min(counts := (num_child, num_rollouts, node_min, shapley_steps)) < 1:
            raise DGLError(
                f"num_child, num_rollouts, node_min and shapley_steps must be positive: {counts}"
            )
        self.num_hops = num_hops
        self.coef = coef
        self.high2low = high2low
        self.num_child = num_child
        self.num_rollouts = num_rollouts
        self.node_min = node_min
        self.shapley_steps = shapley_steps
        self.log = log
        self.model = model

    def explain_graph(self, graph: DGLGraph, feat: Any, target_class: int, **kwargs: Any) -> Any:
        """Find the connected subgraph of at most `node_min` nodes that most supports a class.

        Args:
            graph: A graph of more nodes than that.
            feat: Its features, with shape (nodes, width), in a dict by type for the Hetero form.
            target_class: The class.
            **kwargs: Further arguments of the model.

        Returns:
            The ids of the subgraph's nodes in ascending order, in a dict by type for the Hetero
            form.
        """
        from tanglewood.graph.nn.pytorch.explain._tree_search import TreeSearch  # SciPy is slow

        check_features(graph, self._by_type(graph, feat))
        if graph.num_nodes() <= self.node_min:
            raise GraphAssertionError(
                f"the graph has {graph.num_nodes()} nodes, and needs more than {self.node_min=}"
            )
        self.model.eval()
        self.graph, self.feat, self.target_class, self.kwargs = graph, feat, target_class, kwargs
        edges = to_homogeneous(graph).adj_external(scipy_fmt="csr").astype(np.float32)
        self._links, self._starts = edges + edges.T, np.cumsum([0, *graph._graph.node_counts])

        search = TreeSearch(
            self._links, lambda nodes: self.shapley(self._ids(nodes)), self.num_child, self.high2low
        )
        for done in range(self.num_rollouts):
            if self.log:
                print(f"rollout {done + 1} of {self.num_rollouts}: {len(search.states)} subgraphs")
            search.roll_out(self.node_min, self.coef)
        return self._ids(search.best(self.node_min))

    def shapley(self, subgraph_nodes: Any) -> float:
        """Estimate what some nodes add to the probability that was last explained.

        Args:
            subgraph_nodes: Their ids, in a dict by type for the Hetero form.

        Returns:
            Their Shapley value, as one player among the nodes within `num_hops` - 1 steps of them.
        """
        if not hasattr(self, "graph"):
            raise DGLError("shapley needs a call of explain_graph first")
        team = np.zeros(self.graph.num_nodes(), bool)
        for ntype, given in self._by_type(self.graph, subgraph_nodes).items():
            check_range(ids := id_tensor(given, "nodes"), self.graph.num_nodes(ntype), "nodes")
            team[self._starts[self.graph.get_ntype_id(ntype)] + np.array(read(ids), int)] = True
        region = team
        for _ in range(self.num_hops - 1):
            region = region | (self._links @ region > 0)
        players = np.flatnonzero(region & ~team)
        counts = np.diff(np.searchsorted(players, self._starts))
        # A small region has few coalitions, and the model need not see one twice.
        coalitions = Counter(_coalition(counts).tobytes() for _ in range(self.shapley_steps))
        gains = []
        for members, repeats in coalitions.items():
            present = ~region
            present[players] = np.frombuffer(members, bool)
            gains.append(repeats * (self._value(present | team) - self._value(present)))
        return float(read(torch.stack(gains).sum())) / self.shapley_steps

    def _value(self, present: NDArray[np.bool_]) -> Tensor:
        """The probability of the class, when the other nodes' features are 0."""
        graph = self.graph
        masks = moved(torch.from_numpy(present), graph.device).unsqueeze(1)
        of_type = dict(zip(graph.ntypes, masks.split(list(graph._graph.node_counts))))
        with torch.no_grad():
            feat = {t: x * of_type[t] for t, x in self._by_type(graph, self.feat).items()}
            logits = self.model(graph, self._as_given(feat), **self.kwargs)
            return mean(upcast(logits).softmax(-1)[:, self.target_class])

    def _ids(self, nodes: NDArray[np.int64]) -> Any:
        graph, parts = self.graph, np.split(nodes, np.searchsorted(nodes, self._starts[1:-1]))
        typed = zip(graph.ntypes, parts, self._starts)
        return self._as_given({t: graph._ids(ids - first, "nodes") for t, ids, first in typed})

    def _by_type(self, graph: DGLGraph, values: Any) -> Any:
        return values

    def _as_given(self, typed: Mapping[str, Tensor]) -> Any:
        return typed


class SubgraphX(_ShapleySearch):
    """SubgraphX (Yuan et al., 2021): searches for the subgraph that a graph's class rests on.

    A Monte Carlo tree search drops one node at a time, and scores what is left by its Shapley
    value, in which an absent node has features of 0. The search runs on the host and follows
    numpy's seed. The model runs where the graph is, and is put in eval mode.

    Args:
        model: A classifier whose `forward(graph, feat)` returns logits of shape (1, classes).
        num_hops: The number of steps over which the model passes messages.
        coef: How much the search favours subgraphs that it has seldom visited.
        high2low: Whether nodes of high degree are tried first for dropping, or else those of low.
        num_child: How many nodes of a subgraph are tried.
        num_rollouts: The number of descents from the whole graph.
        node_min: The size at which a descent ends, and so the most nodes of the result.
        shapley_steps: The number of random coalitions in a Shapley value.
        log: Whether to print the progress.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> class Model(torch.nn.Module):
        ...     def forward(self, graph, feat):
        ...         return feat.sum(0, keepdim=True)
        >>> g, x = dgl.graph(([0, 1, 2], [1, 2, 3])), torch.eye(2)[[0, 0, 1, 1]]
        >>> dgl.nn.SubgraphX(Model(), 1, node_min=2).explain_graph(g, x, target_class=1)
        tensor([2, 3])
    """

    def _by_type(self, graph: DGLGraph, values: Any) -> Any:
        return {only_type(graph): values}

    def _as_given(self, typed: Mapping[str, Tensor]) -> Any:
        return next(iter(typed.values()))


class HeteroSubgraphX(_ShapleySearch):
    """`SubgraphX` for a graph of several types.

    Args:
        model: A classifier whose `forward(graph, feat)` takes a dict of features by node type, and
            returns logits of shape (1, classes).
        num_hops: The number of steps over which the model passes messages.
        coef: How much the search favours subgraphs that it has seldom visited.
        high2low: Whether nodes of high degree are tried first for dropping, or else those of low.
        num_child: How many nodes of a subgraph are tried.
        num_rollouts: The number of descents from the whole graph.
        node_min: The size at which a descent ends, and so the most nodes of the result.
        shapley_steps: The number of random coalitions in a Shapley value.
        log: Whether to print the progress.
    """


def _coalition(counts: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Of so many players of each type, those that come before the team in a random order."""
    places = [np.random.permutation(count + 1).argsort() for count in counts]
    return np.concatenate([place[:-1] < place[-1] for place in places])
