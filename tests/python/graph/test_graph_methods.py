"""Methods of a graph that report its types, sizes, formats and features."""

import networkx
import pytest
import torch
from graph_support import EDGES, FOLLOWS, MAKES, PLAYS, contents, lists, pairs, small, social

import tanglewood.graph as dgl
from tanglewood.graph import function as fn
from tanglewood.graph.frame import Frame, Scheme
from tanglewood.graph.heterograph import DGLBlock, combine_frames
from tanglewood.graph.init import zero_initializer


def test_types_by_position_and_by_side(device):
    g = social(device)
    assert [g.get_ntype_id(name) for name in ("game", "maker", "user")] == [0, 1, 2]
    assert [g.get_etype_id(etype) for etype in (MAKES, "follows", "plays")] == [0, 1, 2]
    assert g.to_canonical_etype("plays") == PLAYS
    assert (g.number_of_nodes(), g.number_of_nodes("maker"), g.number_of_edges(FOLLOWS)) == (
        8,
        2,
        2,
    )
    sided = g.edge_type_subgraph([PLAYS, MAKES])
    assert (g.is_unibipartite, sided.is_unibipartite) == (False, True)
    assert (sided.num_src_nodes(), sided.number_of_src_nodes("maker")) == (5, 2)
    assert sided.num_dst_nodes() == sided.number_of_dst_nodes("game") == 3
    with pytest.raises(dgl.DGLError, match="no source node type 'game'"):
        sided.get_ntype_id_from_src("game")


def test_a_blocks_sides_have_their_own_types(device):
    block = dgl.create_block(([0, 2], [0, 1]), device=device)
    assert type(block) is DGLBlock
    assert (block.get_ntype_id_from_src("_N"), block.get_ntype_id_from_dst("_N")) == (0, 1)
    assert (block.num_nodes(), block.num_nodes("_N"), block.num_nodes("DST/_N")) == (5, 3, 2)


@pytest.mark.parametrize("kind", [networkx.Graph, networkx.MultiDiGraph])
def test_calling_the_class_on_a_networkx_graph(kind):
    theirs = kind([("c", "a"), ("b", "a"), ("b", "a")])
    theirs.add_node("d")
    g = dgl.DGLGraph(theirs)
    assert contents(g) == contents(dgl.from_networkx(theirs))
    assert g.in_degrees().tolist() == ([3, 0, 0, 0] if theirs.is_directed() else [2, 1, 1, 0])


def test_a_bipartite_graph_from_networkx(device):
    theirs = networkx.DiGraph()
    theirs.add_nodes_from([("b", {"x": 2}), ("a", {"x": 1})], bipartite=0)
    theirs.add_nodes_from([("z", {"y": 9})], bipartite=1)
    theirs.add_edges_from([("b", "z", {"w": 0.5, "id": 1}), ("a", "z", {"w": 2.0, "id": 0})])
    g = dgl.bipartite_from_networkx(theirs, "u", "r", "v", ["x"], ["w"], ["y"], "id", device=device)
    assert pairs(g) == [(0, 0), (1, 0)]
    assert lists([g.srcdata["x"], g.edata["w"], g.dstdata["y"]]) == [[1, 2], [2, 0.5], [9]]
    theirs.add_edge("z", "a")
    with pytest.raises(dgl.DGLError, match="from side 0 to side 1"):
        dgl.bipartite_from_networkx(theirs, "u", "r", "v")


@pytest.mark.parametrize("edges", [5, 12])
def test_a_random_bipartite_graph_has_distinct_edges(device, edges):
    g = dgl.rand_bipartite("u", "r", "v", 3, 4, edges, torch.int32, device)
    assert (g.num_nodes("u"), g.num_nodes("v"), g.idtype) == (3, 4, torch.int32)
    assert len(set(pairs(g))) == g.num_edges() == edges


def test_edges_as_lists_and_as_matrices(device):
    g = small(device)
    assert list(zip(*lists(g.all_edges(order="srcdst")))) == sorted(EDGES)
    assert g.all_edges("eid").tolist() == list(range(len(EDGES)))
    src, dst = torch.eye(6)[torch.tensor(EDGES).T]
    assert g.adjacency_matrix().to_dense().tolist() == (src.T @ dst).tolist()
    assert pairs(dgl.from_scipy(g.adj_external(scipy_fmt="csr"))) == sorted(
        EDGES, key=lambda e: e[0]
    )
    assert g.incidence_matrix("both").to_dense().tolist() == (dst - src).T.tolist()


def test_formats_can_be_created_early(device):
    g = small(device).formats(["coo", "csc"])
    assert g.formats() == {"created": ["coo"], "not created": ["csc"]}
    g.create_formats_()
    assert g.formats() == {"created": ["coo", "csc"], "not created": []}
    assert g._relation().has_adjacency("dst")


def test_schemes_and_initializers(device):
    g = small(device)
    g.edata["pair"] = torch.ones(7, 2, dtype=torch.int32, device=device)
    assert g.node_attr_schemes() == {"x": Scheme((), torch.float32)}
    assert g.edge_attr_schemes()["pair"] == Scheme((2,), torch.int32)
    g.set_e_initializer(lambda shape, dtype, ctx, ids: zero_initializer(shape, dtype, ctx, ids) - 1)
    g.set_e_initializer(lambda _, dtype, ctx, ids: torch.arange(9).to(ctx, dtype)[ids], "w")
    g.add_edges([0, 0], [4, 5])
    assert lists([g.edata["w"][7:], g.edata["pair"][7:]]) == [[7, 8], [[-1, -1], [-1, -1]]]


def test_a_local_copy_shares_tensors_and_not_names(device):
    g = small(device)
    local = g.local_var()
    local.ndata["y"] = local.ndata.pop("x")
    assert list(g.ndata) == ["x"] and local.ndata["y"] is g.ndata["x"]


def test_materializing_gathers_the_rows_at_once(device):
    g = small(device)
    early, late = g.subgraph([1, 2]).materialize_data(), g.subgraph([1, 2])
    g.ndata["x"].zero_()
    assert lists([early.ndata["x"], late.ndata["x"]]) == [[2, 3], [0, 0]]


def test_pinning_is_reported():
    g = dgl.graph(EDGES)
    assert not g.is_pinned()
    assert g.pin_memory_() is g and g.is_pinned()
    assert g.unpin_memory_() is g and not g.is_pinned()


@pytest.mark.hardware
@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_pinning_moves_the_features():
    g = small()
    assert g.pin_memory_().ndata["x"].is_pinned()
    assert not g.unpin_memory_().ndata["x"].is_pinned()
    assert contents(g) == contents(small())


def test_a_batch_may_be_declared(device):
    g = dgl.graph(([0, 2, 3], [1, 3, 4]), device=device)
    g.set_batch_num_nodes([2, 3])
    g.set_batch_num_edges(torch.tensor([1, 2], device=device))
    assert [pairs(member) for member in dgl.unbatch(g)] == [[(0, 1)], [(0, 1), (1, 2)]]
    g.edata["w"] = torch.tensor([1.0, 2, 4], device=device)
    found = [read(g, "w") for read in (dgl.sum_edges, dgl.mean_edges, dgl.max_edges)]
    assert lists(found) == [[1, 6], [1, 3], [1, 4]]
    g.edata["column"] = g.edata["w"].unsqueeze(1)
    assert lists(dgl.topk_edges(g, "column", 1, sortby=0)) == [[[[1]], [[4]]], [[0], [1]]]
    g.set_batch_num_edges([1, 1])
    with pytest.raises(dgl.DGLError, match="add up to 2, but there are 3"):
        dgl.sum_edges(g, "w")


@pytest.mark.parametrize(
    "edit",
    [
        lambda g: g.add_nodes(1),
        lambda g: g.add_edges(0, 1),
        lambda g: g.remove_nodes([0]),
        lambda g: g.remove_edges([0]),
    ],
    ids=["add_nodes", "add_edges", "remove_nodes", "remove_edges"],
)
def test_a_local_scope_gives_an_edited_batch_its_members_back(device, edit):
    g = dgl.batch([small(device)] * 2)
    with g.local_scope():
        edit(g)
    assert lists([g.batch_num_nodes(), g.batch_num_edges()]) == [[6, 6], [7, 7]]


def test_counts_that_are_declared_in_a_local_scope_stay(device):
    g = small(device)
    with g.local_scope():
        g.set_batch_num_nodes([5, 1])
    assert g.batch_size == 2


def test_what_python_functions_receive(device):
    g, seen = social(device), []

    def send(edges):
        seen.append((edges.canonical_etype, len(edges), lists(edges.edges())))
        return {"m": edges.src["x"]}

    def reduce(nodes):
        seen.append((nodes.ntype, len(nodes), lists([nodes.nodes(), nodes.mailbox["m"]])))
        return {}

    g.send_and_recv([3, 2], send, reduce, etype="plays")
    assert seen == [(PLAYS, 2, [[2, 1], [1, 1], [3, 2]]), ("game", 1, [[1], [[3, 2]]])]
    assert isinstance(fn.u_dot_v("x", "x", "m"), fn.BuiltinFunction)


def test_frames_join_on_the_features_that_they_share():
    a, b = Frame({"x": torch.ones(2), "y": torch.ones(2)}), Frame({"x": torch.zeros(1)})
    joined = combine_frames([a, b], [1, 0])
    assert (joined.num_rows, lists(dict(joined))) == (3, {"x": [0, 1, 1]})
    assert joined.schemes == {"x": Scheme((), torch.float32)}
    assert combine_frames([a, Frame(None, 1)], [0, 1]) is None
    assert combine_frames([a, b], [0, 1], ["y"]) is None
    with pytest.raises(dgl.DGLError, match="'y' is missing"):
        combine_frames([a, b], [1, 0], ["y"])
