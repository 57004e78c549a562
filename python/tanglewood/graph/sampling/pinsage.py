"""The neighbours of PinSAGE (Ying and others, 2018): the nodes that short walks visit most."""

from collections.abc import Sequence

from torch import Tensor

from tanglewood._sparse.relation import Relation, distinct_edges, ends_of
from tanglewood._sparse.transfer import uploaded
from tanglewood.graph._errors import GraphValueError
from tanglewood.graph._graph.ids import Ids, arange_like, ascending_order, masked, where_true
from tanglewood.graph._graph.schema import EdgeType
from tanglewood.graph._graph.uva import beside
from tanglewood.graph.convert import heterograph
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.sampling.randomwalks import random_walk

__all__ = ["PinSAGESampler", "RandomWalkNeighborSampler"]


class RandomWalkNeighborSampler:
    """Takes as a node's neighbours the nodes of its type that walks from it visit most often.

    A walk repeats a metapath, and visits the node at the end of each pass. It follows `seed`.

    Args:
        G: The graph.
        num_traversals: The most passes of one walk.
        termination_prob: The probability that a walk ends after a pass.
        num_random_walks: The number of walks from each node.
        num_neighbors: The most neighbours to keep for each node.
        metapath: Edge types that lead from a node type back to it. A homogeneous graph needs none.
        weight_column: The edge feature of the result that holds the numbers of visits.

    Example:
        >>> import tanglewood.graph as dgl
        >>> g = dgl.graph(([0, 1], [1, 0]))
        >>> found = dgl.sampling.RandomWalkNeighborSampler(g, 3, 0.0, 10, 2)([0])
        >>> found.edges(), found.edata["weights"]
        ((tensor([1, 0]), tensor([0, 0])), tensor([20, 10]))
    """

    def __init__(
        self,
        G: DGLGraph,
        num_traversals: int,
        termination_prob: float,
        num_random_walks: int,
        num_neighbors: int,
        metapath: Sequence[EdgeType] | None = None,
        weight_column: str = "weights",
    ) -> None:
        if metapath is None and not G.is_homogeneous:
            raise GraphValueError("the graph has several types, so it needs a metapath")
        path: list[EdgeType] = list(G.canonical_etypes if metapath is None else metapath)
        if not path or G.to_canonical_etype(path[0])[0] != G.to_canonical_etype(path[-1])[2]:
            raise GraphValueError(f"the metapath {path} must end at the node type of its start")
        if min(counts := (num_traversals, num_random_walks)) < 1:
            raise GraphValueError(f"num_traversals and num_random_walks must be positive: {counts}")
        self.G = G
        self.num_traversals = num_traversals
        self.num_random_walks = num_random_walks
        self.num_neighbors = num_neighbors
        self.weight_column = weight_column
        self.ntype = G.to_canonical_etype(path[0])[0]
        self.metapath, self.metapath_hops = path, len(path)
        self.full_metapath = path * num_traversals
        chances = [termination_prob, *[0.0] * (len(path) - 1)] * num_traversals
        self.restart_prob = uploaded([0.0, *chances[1:]], G._graph.id_prototype.float())

    def __call__(self, seed_nodes: Ids) -> DGLGraph:
        """Find the neighbours of some nodes.

        Args:
            seed_nodes: The ids of nodes of the type at which the metapath starts.

        Returns:
            A graph of all the nodes of that type, with an edge from each neighbour to its seed.
            A seed's edges are in descending order of visits, and then of the neighbour's id.
        """
        g = beside(self.G, seed_nodes, "src")
        count, hops = g.num_nodes(self.ntype), self.metapath_hops
        seeds = g._node_ids(seed_nodes, g.get_ntype_id(self.ntype))
        starts = seeds.unsqueeze(1).repeat(1, self.num_random_walks).flatten()
        walks = random_walk(g, starts, metapath=self.full_metapath, restart_prob=self.restart_prob)[
            0
        ]
        visits = walks[:, hops::hops].reshape(
            len(seeds), self.num_random_walks * self.num_traversals
        )
        rows, neighbors, counts = _most_frequent(visits, count, self.num_neighbors)
        edges = {(self.ntype, "_E", self.ntype): (neighbors, seeds.index_select(0, rows))}
        found = heterograph(edges, {self.ntype: count}, seeds.dtype, seeds.device)
        found.edata[self.weight_column] = counts
        return found


class PinSAGESampler(RandomWalkNeighborSampler):
    """A `RandomWalkNeighborSampler` whose passes go to another node type and back.

    Args:
        G: A graph with a relation each way between the two types. Of several, the first is used.
        ntype: The type of the nodes whose neighbours are found.
        other_type: The other type.
        num_traversals: The most passes of one walk.
        termination_prob: The probability that a walk ends after a pass.
        num_random_walks: The number of walks from each node.
        num_neighbors: The most neighbours to keep for each node.
        weight_column: The edge feature of the result that holds the numbers of visits.
    """

    def __init__(
        self,
        G: DGLGraph,
        ntype: str,
        other_type: str,
        num_traversals: int,
        termination_prob: float,
        num_random_walks: int,
        num_neighbors: int,
        weight_column: str = "weights",
    ) -> None:
        path = []
        for ends in (ntype, other_type), (other_type, ntype):
            if not (found := [etype for etype in G.canonical_etypes if etype[::2] == ends]):
                raise GraphValueError(f"no relation leads from {ends[0]!r} to {ends[1]!r}")
            path.append(found[0])
        super().__init__(
            G,
            num_traversals,
            termination_prob,
            num_random_walks,
            num_neighbors,
            path,
            weight_column,
        )


def _most_frequent(ids: Tensor, bound: int, limit: int) -> tuple[Tensor, Tensor, Tensor]:
    """(rows, ids, counts) of the commonest ids of each row, other than -1."""
    (height, width), flat = ids.shape, ids.flatten()
    places = where_true(flat >= 0, flat)
    # Ids run backwards here, so that the stable sorts put the higher of two equals first.
    mirrored = (bound - 1) - flat.index_select(0, places)
    pairs, merging = distinct_edges(
        Relation(places.div(width, rounding_mode="floor"), mirrored, height, bound)
    )
    (rows, mirrored), counts = ends_of(pairs, flat), merging.degrees("dst", flat.dtype)
    order = ascending_order(rows * width + (width - counts))
    if limit >= 0:
        ranks = arange_like(len(rows), rows) - pairs.adjacency("src", rows.dtype)[0][rows]
        order = masked(order, ranks < limit)
    return rows[order], (bound - 1) - mirrored[order], counts[order]
