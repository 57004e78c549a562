"""Making graphs, asking about them, and keeping features on them."""

import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import networkx
import numpy as np
import pytest
import scipy.sparse
import torch
from graph_support import EDGES, contents, graph_of, lists, pairs, random_edges, small, social

import tanglewood.graph as dgl


def test_edges_keep_their_order_and_type(device, idtype):
    g = small(device, idtype)
    assert (g.num_nodes(), g.num_edges(), g.idtype, g.device.type) == (6, 7, idtype, device)
    assert pairs(g) == EDGES
    assert g.edges("eid", order="srcdst").tolist() == [1, 5, 3, 4, 2, 0, 6]
    assert g.is_multigraph and g.is_homogeneous and not g.is_block
    for ids in (*g.edges("all"), g.nodes(), g.in_degrees(), g.batch_num_nodes(), g.successors(0)):
        assert (ids.dtype, ids.device.type) == (idtype, device)


def test_only_tensors_choose_the_id_type():
    narrow = np.array([0, 1], np.int32)
    assert dgl.graph((narrow, narrow)).idtype == torch.int64
    assert dgl.graph((torch.tensor(narrow), torch.tensor(narrow))).idtype == torch.int32


def test_a_graph_does_not_follow_writes_to_the_tensors_it_took_or_gave(device, idtype):
    src, dst = (torch.tensor(end, dtype=idtype, device=device) for end in zip(*EDGES))
    g = dgl.graph((src, dst))
    for tensor in (src, dst, *g.edges(), g.in_degrees(), *g.adj_tensors("csc")):
        tensor.fill_(10**6)
    assert pairs(g) == EDGES
    assert g.in_degrees().tolist() == [2, 3, 1, 1, 0]


@pytest.mark.everywhere
@pytest.mark.parametrize("step", [1, -1])
def test_edges_in_either_order_find_their_nodes(device, step):
    src, dst = [0, 1, 1, 2, 4][::step], [0, 0, 2, 3, 3][::step]
    g = dgl.graph((torch.tensor(src, device=device), torch.tensor(dst, device=device)))
    assert [sorted(g.predecessors(v).tolist()) for v in range(5)] == [[0, 1], [], [1], [2, 4], []]
    assert g.out_degrees().tolist() == [1, 2, 1, 0, 1]


def test_python_numbers_give_python_numbers(device):
    g = small(device)
    answers = g.in_degrees(1), g.out_degrees(0), g.edge_ids(0, 1), g.has_edges_between(1, 3)
    assert answers == (3, 3, 1, False)
    assert [type(answer) for answer in answers] == [int, int, int, bool]
    assert g.has_nodes([-1, 0, 5, 6]).tolist() == [False, True, True, False]
    assert lists(g.edge_ids([0, 1], [1, 0], return_uv=True)) == [[0, 0, 1], [1, 1, 0], [1, 5, 4]]


@pytest.mark.everywhere
@pytest.mark.parametrize(("nodes", "count"), [(1, 0), (7, 30), (300, 5000)])
def test_queries_agree_with_a_list_of_the_edges(device, idtype, nodes, count):
    edges = random_edges(nodes, count)
    g = graph_of(edges, nodes, device, idtype)
    asked = torch.randint(nodes, (20,)).tolist()
    for end, degrees, incident, layout in (
        (0, g.out_degrees, g.out_edges, "csr"),
        (1, g.in_degrees, g.in_edges, "csc"),
    ):
        rows = [[i for i, edge in enumerate(edges) if edge[end] == v] for v in range(nodes)]
        assert degrees().tolist() == [len(row) for row in rows]
        assert degrees(asked).tolist() == [len(rows[v]) for v in asked]
        found = zip(*lists(incident(asked, "all")))
        assert list(found) == [(*edges[i], i) for v in asked for i in rows[v]]
        offsets, others, ids = lists(g.adj_tensors(layout))
        assert [ids[offsets[v] : offsets[v + 1]] for v in range(nodes)] == rows
        assert others == [edges[i][1 - end] for i in ids]
    tried = list(zip(asked, reversed(asked))) + edges[:20]
    assert g.has_edges_between(*zip(*tried)).tolist() == [edge in edges for edge in tried]
    found = zip(*lists(g.edge_ids(*zip(*tried), return_uv=True)))
    assert list(found) == [(*e, i) for pair in tried for i, e in enumerate(edges) if e == pair]
    src, dst = g.find_edges(range(count)[::7])
    assert g.edge_ids(src, dst).tolist() == [edges.index(edge) for edge in edges[::7]]


def test_pairs_at_a_hub_need_no_memory_for_the_hubs_other_edges(device):
    spokes = torch.randperm(100_000, device=device)
    star = dgl.graph((torch.zeros_like(spokes), spokes))
    assert torch.equal(star.edge_ids(0, spokes, return_uv=True)[2], star.edges("eid"))


@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
def test_a_graph_comes_back_from_each_sparse_layout(device, idtype, layout):
    g = small(device, idtype)
    again = dgl.graph((layout, g.adj_tensors(layout)), num_nodes=6)
    assert (pairs(again), again.idtype, again.formats()["created"]) == (EDGES, idtype, [layout])


def test_matrices(device):
    g, dense = small(device), torch.zeros(6, 6)
    for src, dst in EDGES:
        dense[src, dst] += 1
    assert torch.equal(g.adj().to_dense().cpu(), dense)
    assert torch.equal(g.adj_external(transpose=True).to_dense(), dense.T)
    assert np.array_equal(g.adj_external(scipy_fmt="csr").toarray(), dense)
    assert torch.equal((g.adj() @ g.ndata["x"]).cpu(), dense @ g.ndata["x"].cpu())
    assert torch.equal(g.inc("out").to_dense() @ g.inc("in").to_dense().T, dense)
    assert g.inc("both").to_dense()[:, 0].tolist() == [0, 1, 0, -1, 0, 0]


def test_scipy(device):
    matrix = scipy.sparse.coo_matrix(([0.5, 2.0], ([2, 0], [0, 1])), shape=(4, 4))
    g = dgl.from_scipy(matrix, "w", device=device)
    assert (g.num_nodes(), pairs(g), g.edata["w"].tolist()) == (4, [(2, 0), (0, 1)], [0.5, 2])
    wide = dgl.bipartite_from_scipy(matrix.tocsr()[:3], "a", "r", "b", device=device)
    assert (wide.num_nodes("a"), wide.num_nodes("b"), pairs(wide)) == (3, 4, [(0, 1), (2, 0)])


def test_networkx():
    theirs = small().to_networkx(["x"], ["w"])
    assert contents(dgl.from_networkx(theirs, ["x"], ["w"], "id")) == contents(small())
    assert pairs(dgl.from_networkx(networkx.path_graph("bca"))) == [(1, 2), (2, 1), (2, 0), (0, 2)]


@pytest.mark.everywhere
@pytest.mark.parametrize("count", [0, 40, 100])
def test_random_graphs_have_distinct_edges(device, count):
    g = dgl.rand_graph(10, count, device=device)
    assert (g.num_nodes(), len(set(pairs(g)))) == (10, count)
    dgl.seed(0)
    assert pairs(dgl.rand_graph(10, count)) == pairs(g)


@pytest.mark.parametrize("count", [7, 40_000], ids=["one copy", "several"])
def test_a_graph_goes_to_a_device_and_back(device, idtype, count):
    g = graph_of(random_edges(50, count), 50, "cpu", idtype)
    there = g.to(device)
    assert there.ndata["x"].device.type == there.edata["w"].device.type == device
    assert torch.equal(there.in_degrees().cpu(), g.in_degrees())
    assert contents(there.cpu()) == contents(g)


def test_features_are_shared_until_rows_are_written(device):
    g = small(device)
    before, twin = g.ndata["x"], g.clone()
    assert twin.ndata["x"] is before
    twin.nodes[[0, 2]].data["x"] = torch.zeros(2, device=device)
    twin.nodes[1].data["new"] = torch.ones(1, device=device)
    assert lists(dict(twin.ndata)) == {"x": [0, 2, 0, 4, 5, 6], "new": [0, 1, 0, 0, 0, 0]}
    assert lists(dict(g.ndata)) == {"x": [1, 2, 3, 4, 5, 6]}


def test_a_local_scope_is_undone_even_by_an_error(device):
    g = small(device)
    with pytest.raises(ZeroDivisionError), g.local_scope():
        g.ndata["y"] = g.ndata.pop("x")
        del g.edata["w"]
        raise ZeroDivisionError
    assert contents(g) == contents(small(device))


def test_a_molecule_grows_from_nothing(device):
    g = dgl.graph(([], []), idtype=torch.int32, device=device)
    g.add_nodes(2, {"x": torch.ones(2, device=device)})
    g.set_n_initializer(lambda shape, dtype, ctx, _: torch.full(shape, 7, dtype=dtype, device=ctx))
    g.add_edges([0, 1], 3)
    g.add_edges(2, 0, {"w": torch.ones(1, device=device)})
    assert pairs(g) == [(0, 3), (1, 3), (2, 0)]
    assert (g.ndata["x"].tolist(), g.edata["w"].tolist()) == ([1, 1, 7, 7], [0, 0, 1])


@pytest.mark.parametrize("again", [copy.deepcopy, lambda g: pickle.loads(pickle.dumps(g))])
def test_pickles_and_copies_keep_everything(device, idtype, again):
    g = small(device, idtype)
    for original in (g, social(device, idtype), dgl.to_block(g), g.subgraph([1, 0])):
        twin = again(original)
        assert (type(twin), twin.device) == (type(original), original.device)
        assert contents(twin) == contents(original)
    assert again(dgl.batch([g, g])).batch_num_edges().tolist() == [7, 7]
    assert dgl.batch([g, again(g)]).num_nodes() == 12


def test_a_pickled_subgraph_holds_only_its_own_rows():
    g = small()
    g.ndata["wide"] = torch.ones(6, 10_000)
    assert len(pickle.dumps(g.subgraph([0]))) < 50_000


def test_a_feature_that_two_threads_first_read_together_still_moves():
    class Interrupted(torch.Tensor):
        def index_select(self, *arguments):
            if not others:
                others.append(threading.Thread(target=lambda: part["x"]))
                others[0].start()
                others[0].join()
            return torch.tensor([2.0])

    others, frame = [], dgl.frame.Frame({"x": torch.ones(3).as_subclass(Interrupted)})
    part = frame.subframe(torch.tensor([1])).to(torch.device("meta"))
    assert (part["x"].device.type, len(others)) == ("meta", 1)


def test_threads_may_read_one_graph(device):
    edges = random_edges(200, 3000)

    def read(g):
        part = g.subgraph(range(0, 200, 2))
        return lists([dgl.ops.copy_u_sum(g, g.ndata["x"]), g.out_degrees(), part.edata["w"]])

    expected = read(graph_of(edges, 200, device))
    with ThreadPoolExecutor(4) as threads:
        for _ in range(10):
            fresh = graph_of(edges, 200).to(device).subgraph(range(200))
            answers = list(threads.map(read, [fresh] * 4))
            assert answers == [expected] * 4
