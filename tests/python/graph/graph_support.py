"""Small graphs, and plain views of graphs to compare."""

import torch

import tanglewood.graph as dgl

# A loop, two parallel edges, a node that only sends and one that is alone.
EDGES = [(3, 1), (0, 1), (2, 2), (0, 3), (1, 0), (0, 1), (4, 0)]
REDUCERS = {"sum": torch.sum, "mean": torch.mean, "max": torch.amax, "min": torch.amin}
FOLLOWS, PLAYS, MAKES = (
    ("user", "follows", "user"),
    ("user", "plays", "game"),
    ("maker", "makes", "game"),
)


def graph_of(edges, nodes, device="cpu", idtype=torch.int64):
    """Each node's "x" is its id plus 1, and each edge's "w" ten times that."""
    g = dgl.graph(list(edges), num_nodes=nodes, idtype=idtype, device=device)
    g.ndata["x"] = torch.arange(1.0, nodes + 1, device=device)
    g.edata["w"] = 10 * torch.arange(1.0, len(edges) + 1, device=device)
    return g


def small(device="cpu", idtype=torch.int64):
    return graph_of(EDGES, 6, device, idtype)


def random_edges(nodes, edges, seed=0):
    """A third of them end at node 0."""
    ends = torch.randint(nodes, (edges, 2), generator=torch.Generator().manual_seed(seed))
    ends[::3, 1] = 0
    return [tuple(pair) for pair in ends.tolist()]


def social(device="cpu", idtype=torch.int64):
    edges = {
        PLAYS: ([0, 1, 1, 2], [0, 0, 1, 1]),
        FOLLOWS: ([0, 1], [1, 2]),
        MAKES: ([0, 1], [0, 1]),
    }
    g = dgl.heterograph(edges, {"user": 3, "game": 3, "maker": 2}, idtype, device)
    for ntype, first in (("user", 1.0), ("game", 10.0), ("maker", 100.0)):
        g.nodes[ntype].data["x"] = first * torch.arange(1, g.num_nodes(ntype) + 1, device=device)
    return g


def pairs(g, etype=None):
    return list(zip(*(end.tolist() for end in g.edges(etype=etype))))


def lists(tensors):
    if isinstance(tensors, dict):
        return {key: value.tolist() for key, value in tensors.items()}
    return [tensor.tolist() for tensor in tensors]


def contents(g):
    """Everything that a graph holds, as plain values."""

    def features(data):
        return {name: (value.dtype, value.tolist()) for name, value in data.items()}

    sides = ((g.srctypes, g.srcnodes), (g.dsttypes, g.dstnodes))
    return (
        g.idtype,
        [{t: (len(nodes(t)), features(nodes[t].data)) for t in types} for types, nodes in sides],
        {t: (pairs(g, t), features(g.edges[t].data)) for t in g.canonical_etypes},
    )
