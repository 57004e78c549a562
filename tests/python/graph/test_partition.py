"""METIS, parts with halos, and other orders of nodes, edges and neighbours."""

import math
import sys

import numpy as np
import pytest
import torch
from graph_support import EDGES, contents, graph_of, pairs, random_edges, small, social

import tanglewood.graph as dgl


@pytest.fixture
def metis():
    pytest.importorskip("pymetis")


def grid(side, device, idtype=torch.int64):
    """Its edges lead one way only."""
    ids = np.arange(side * side).reshape(side, side)
    ends = np.append(ids[1:], ids[:, 1:]), np.append(ids[:-1], ids[:, :-1])
    return dgl.graph(ends, idtype=idtype, device=device)


def cut(g, parts):
    src, dst = g.edges()
    return (parts[src] != parts[dst]).sum().item()


@pytest.mark.parametrize(
    "options", [{}, {"mode": "recursive"}, {"objtype": "vol"}], ids=["k-way", "recursive", "vol"]
)
def test_metis_cuts_a_grid_evenly_and_repeatably(metis, device, idtype, options):
    g = grid(20, device, idtype)
    parts = dgl.metis_partition_assignment(g, 4, **options)
    assert (parts.dtype, parts.device) == (torch.int64, g.device)
    assert parts.cpu().bincount().max() <= 104
    assert cut(g, parts) <= 80  # the best is 40, and chance gives 570
    doubled = dgl.add_self_loop(dgl.add_reverse_edges(g))
    assert dgl.metis_partition_assignment(doubled, 4, **options).tolist() == parts.tolist()


@pytest.mark.parametrize("k", [2, 7, 50])
def test_each_type_is_shared_equally_wherever_it_lies(metis, device, k):
    g = grid(20, device)
    types = np.where(np.arange(400) < 60, -1, np.random.randint(2, size=400))
    parts = dgl.metis_partition_assignment(g, k, types)
    for kind in (-1, 0, 1):
        own = parts.cpu().numpy()[types == kind]
        assert np.bincount(own).max() <= math.ceil(1.03 * len(own) / k)
    assert cut(g, parts) < 0.7 * g.num_edges() * (1 - 1 / k)


@pytest.mark.parametrize("typed", [False, True])
def test_in_edges_are_shared_equally(metis, device, typed):
    crowd = np.random.randint(100, size=(2, 1500))
    g = dgl.add_edges(grid(20, device), *crowd)
    types = torch.arange(400, device=device) % 3 == 0
    parts = dgl.metis_partition_assignment(g, 4, types if typed else None, balance_edges=True)
    for chosen in (types, ~types) if typed else (slice(None),):
        loads = np.bincount(parts[chosen].tolist(), g.in_degrees()[chosen].tolist())
        assert loads.max() <= 1.15 * loads.mean()


@pytest.mark.parametrize(("nodes", "k"), [(0, 2), (3, 1), (3, 5), (8, 2)])
def test_metis_takes_graphs_without_edges(metis, device, nodes, k):
    parts = dgl.metis_partition_assignment(graph_of([], nodes, device), k, balance_edges=True)
    assert len(parts) == nodes
    assert all(parts.tolist().count(i) <= math.ceil(nodes / k) for i in range(k))


def test_metis_partition_makes_a_graph_of_each_part(metis, device):
    g = grid(6, device)
    parts = dgl.metis_partition_assignment(g, 3).tolist()
    made = {i: part.ndata[dgl.NID].tolist() for i, part in dgl.metis_partition(g, 3).items()}
    assert made == {i: [v for v in range(36) if parts[v] == i] for i in range(3)}
    order = dgl.reorder_graph(g, "metis", permute_config={"k": 3}).ndata[dgl.NID]
    assert order.tolist() == made[0] + made[1] + made[2]


def test_a_missing_metis_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pymetis", None)
    with pytest.raises(ImportError, match=r"pip install 'tanglewood\[metis\]'"):
        dgl.metis_partition_assignment(small(), 2)


@pytest.mark.parametrize("reshuffle", [False, True])
@pytest.mark.parametrize("hops", [0, 1, 2])
def test_a_part_has_its_halo(device, idtype, hops, reshuffle):
    edges, parts = random_edges(30, 50), [(0, 1, 3)[v * 7 % 11 % 3] for v in range(30)]
    g = graph_of(edges, 30, device, idtype)
    graphs, old_nodes, old_edges = dgl.partition_graph_with_halo(g, parts, hops, reshuffle)
    assert list(graphs) == [0, 1, 2, 3]
    if reshuffle:
        assert old_nodes.tolist() == sorted(range(30), key=parts.__getitem__)
        owners = [parts[edges[i][1]] for i in old_edges.tolist()]
        assert owners == sorted(owners)
    for i, part in graphs.items():
        field = "orig_id" if reshuffle else dgl.NID
        nodes, ids = part.ndata[field].tolist(), part.edata[field].tolist()
        own = reached = [v for v in range(30) if parts[v] == i]
        for _ in range(hops - 1):
            reached = reached + [u for u, v in edges if v in reached]
        kept = [(u in own or v in reached) if hops else (u in own and v in own) for u, v in edges]
        assert sorted(ids) == [e for e in range(50) if kept[e]]
        assert [(nodes[u], nodes[v]) for u, v in pairs(part)] == [edges[e] for e in ids]
        assert nodes[: len(own)] == own
        assert part.ndata["part_id"].tolist() == [parts[v] for v in nodes]
        assert part.ndata["inner_node"].tolist() == [v in own for v in nodes]
        assert part.edata["inner_edge"].tolist() == [edges[e][1] in own for e in ids]


def test_reorder_nodes_keeps_the_edges_ids(device, idtype):
    new = [2, 0, 5, 1, 4, 3]
    g = dgl.partition.reorder_nodes(small(device, idtype), new)
    assert pairs(g) == [(new[u], new[v]) for u, v in EDGES]
    assert g.ndata["orig_id"].tolist() == [1, 3, 0, 5, 4, 2]


@pytest.mark.parametrize("by_edges", ["src", "dst", "custom"])
@pytest.mark.parametrize("by_nodes", [None, "rcmk", "custom"])
def test_a_reordered_graph_is_the_same_graph(device, idtype, by_nodes, by_edges):
    g = small(device, idtype)
    config = {"nodes_perm": [2, 0, 5, 1, 4, 3], "edges_perm": torch.tensor([6, 1, 0, 3, 2, 5, 4])}
    new = g.reorder_graph(by_nodes, by_edges, permute_config=config)
    nodes, edges = new.ndata[dgl.NID].tolist(), new.edata[dgl.EID].tolist()
    assert (sorted(nodes), sorted(edges)) == (list(range(6)), list(range(7)))
    assert nodes == {None: sorted(nodes), "custom": config["nodes_perm"], "rcmk": nodes}[by_nodes]
    assert [(nodes[u], nodes[v]) for u, v in pairs(new)] == [EDGES[e] for e in edges]
    assert new.ndata["x"].tolist() == [v + 1 for v in nodes]
    assert new.edata["w"].tolist() == [10 * (e + 1) for e in edges]
    if by_edges == "custom":
        assert edges == config["edges_perm"].tolist()
    else:
        keys = new.edges()[by_edges == "dst"].tolist()
        assert keys == sorted(keys)
    assert contents(g) == contents(small(device, idtype))
    assert list(dgl.reorder_graph(g, store_ids=False).edata) == ["w"]


def test_cuthill_mckee_straightens_a_path(device):
    ids = np.random.permutation(30)
    g = dgl.reorder_graph(dgl.graph((ids[:-1], ids[1:]), device=device), "rcmk")
    assert {abs(u - v) for u, v in pairs(g)} == {1}


@pytest.mark.parametrize("count", [0, 41])
@pytest.mark.parametrize("tag_type", ["node", "edge"])
@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_neighbours_are_listed_by_tag(device, idtype, layout, tag_type, count):
    end = int(layout == "csc")
    edges = sorted(random_edges(9, count), key=lambda edge: edge[end])
    g = graph_of(edges, 9, device, idtype)
    given = torch.randint(3, (9 if tag_type == "node" else count,), device=device)
    tags = [
        given[edge[1 - end] if tag_type == "node" else e].item() for e, edge in enumerate(edges)
    ]
    new = getattr(dgl, f"sort_{layout}_by_tag")(g, given, "at", tag_type)

    order = sorted(range(count), key=lambda e: (edges[e][end], tags[e]))
    neighbors, ids = new.adj_tensors(layout)[1:]
    assert (ids.tolist(), neighbors.tolist()) == (order, [edges[e][1 - end] for e in order])
    assert new.ndata.pop("at").tolist() == [
        [
            sum(edge[end] == v and tag < t for edge, tag in zip(edges, tags))
            for t in range(max(tags, default=-1) + 2)
        ]
        for v in range(9)
    ]
    assert contents(new) == contents(g)
    assert g.adj_tensors(layout)[2].tolist() == list(range(count))
    sums = [dgl.ops.u_mul_e_sum(h, h.ndata["x"], h.edata["w"]).tolist() for h in (new, g)]
    assert sums[0] == sums[1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: dgl.metis_partition_assignment(social(), 2), "one type of node"),
        (lambda g: dgl.metis_partition_assignment(g, 0), "k must be"),
        (lambda g: dgl.metis_partition_assignment(g, 2, [0, 1]), "balance_ntypes needs shape"),
        (lambda g: dgl.metis_partition(g, 2, mode="fast"), "mode must be"),
        (lambda g: dgl.metis_partition_assignment(g, 2, None, False, "recursive", "vol"), "vol"),
        (lambda g: dgl.partition_graph_with_halo(g, [0, 0, 0, 0, 0, -1], 0), "negative"),
        (lambda g: dgl.partition.reorder_nodes(g, [0, 0, 1, 2, 3, 4]), "each of the ids"),
        (lambda g: dgl.reorder_graph(g, "bfs"), "node_permute_algo"),
        (lambda g: dgl.reorder_graph(g, None, "id"), "edge_permute_algo"),
        (lambda g: dgl.reorder_graph(g, "metis"), "needs 'k'"),
        (lambda g: dgl.sort_csr_by_tag(g, torch.zeros(6)), "integers"),
        (lambda g: dgl.sort_csc_by_tag(g, g.nodes(), tag_type="edge"), r"shape \(7,\)"),
        (lambda g: dgl.sort_csr_by_tag(social(), g.nodes()), "one relation"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(dgl.DGLError, match=message):
        call(small())
