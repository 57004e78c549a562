"""What copies, parts and edits keep, and what they must not share."""

import copy
import pickle

import pytest
import torch
from graph_support import EDGES, contents, lists, pairs, small, social

import tanglewood.graph as dgl
from tanglewood.graph.dataloading import DataLoader, NeighborSampler

COPIES = {
    "to": lambda g: g.to(str(g.device)),
    "clone": lambda g: g.clone(),
    "deepcopy": copy.deepcopy,
    "pickle": lambda g: pickle.loads(pickle.dumps(g)),
    "add_self_loop": dgl.add_self_loop,
    "remove_self_loop": dgl.remove_self_loop,
    "AddSelfLoop": dgl.AddSelfLoop(),
    "RemoveSelfLoop": dgl.RemoveSelfLoop(),
    "remove_nodes": lambda g: dgl.remove_nodes(g, []),
    "add_edges": lambda g: dgl.add_edges(g, [], []),
    "to_half": dgl.to_half,
}


@pytest.mark.parametrize("name", COPIES)
def test_a_copy_keeps_attributes_and_has_its_own_features(device, name):
    g = small(device)
    g.label = 7
    other = COPIES[name](g)
    other.ndata["y"] = other.ndata.pop("x")
    other.add_nodes(1)
    assert (other.label, contents(g)) == (7, contents(small(device)))


def test_a_move_keeps_its_options(device):
    g = small(device)
    assert g.to(g.device) is g.to(None) is g
    for place in (None, g.device, device):
        cast = g.to(place, dtype=torch.half)
        assert cast.node_attr_schemes()["x"].dtype == torch.half
        assert cast._node_frames[0].to("meta")["x"].dtype == cast.ndata["x"].dtype == torch.half


PARTS = {
    "subgraph": lambda g, ids: g.subgraph(ids).ndata,
    "edge_subgraph": lambda g, ids: g.edge_subgraph(ids).edata,
    "to_block": lambda g, ids: dgl.to_block(g.in_subgraph(ids), ids).dstdata,
    "sources": lambda g, ids: NeighborSampler([-1]).sample(g, ids)[2][0].srcdata,
    "destinations": lambda g, ids: NeighborSampler([-1, -1]).sample(g, ids)[2][0].dstdata,
    "seeds": lambda g, ids: NeighborSampler([-1]).sample(g, ids)[2][0].dstdata,
    "to_simple": lambda g, ids: g.to_simple(copy_edata=True).edata,
    "add_reverse_edges": lambda g, ids: dgl.add_reverse_edges(g, copy_edata=True).edata,
}


@pytest.mark.parametrize("name", PARTS)
def test_a_part_does_not_follow_writes_to_ids(device, name):
    g, ids = small(device), torch.tensor([3, 1], device=device)
    expected, data = lists(dict(PARTS[name](g, ids.clone()))), PARTS[name](g, ids)
    ids += 1
    assert data[dgl.NID].tolist() == expected.pop(dgl.NID)
    data[dgl.NID].zero_()
    assert {key: data[key].tolist() for key in expected} == expected


def test_a_part_that_is_read_in_scopes_follows_a_learned_feature(device):
    g = small(device)
    x = g.ndata["x"].requires_grad_()
    part = g.subgraph([2])
    for expected in (3, 1.5, 0.75):
        with part.local_scope():
            assert part.ndata["x"].item() == expected
            (gradient,) = torch.autograd.grad(part.ndata["x"].square(), x)
        with torch.no_grad():
            x -= gradient / 4


def test_a_learned_feature_is_one_tensor_inside_and_outside_a_scope(device):
    g = small(device)
    g.ndata["x"].requires_grad_()
    part = g.subgraph([2, 0])
    with part.local_scope():
        energy = part.ndata["x"].square().sum() + part.local_var().ndata["x"].sum()
    energy = energy + part.local_var().ndata["x"].sum()
    assert torch.autograd.grad(energy, part.ndata["x"])[0].tolist() == [8, 4]


def test_a_learned_feature_is_gathered_again_after_a_write_or_a_backward_pass(device):
    g = small(device)
    x = g.ndata["x"].requires_grad_()
    part = g.subgraph([2])
    for _ in range(2):
        part.local_var().ndata["x"].sum().backward()
    assert (x.grad[2], part.local_var().ndata["x"].item()) == (2, 3)
    with torch.no_grad():
        x += 1
    assert part.local_var().ndata["x"].item() == 4


@pytest.mark.parametrize("name", PARTS)
def test_a_part_of_a_parameter_is_read_in_inference_mode(device, name):
    g, ids = small(device), torch.tensor([3, 1], device=device)
    expected = lists(dict(PARTS[name](g, ids)))
    g.ndata["x"], g.edata["w"] = torch.nn.Parameter(g.ndata["x"]), torch.nn.Parameter(g.edata["w"])
    with torch.inference_mode():
        assert lists(dict(PARTS[name](g, ids))) == expected


def test_a_move_casts_only_floating_point_features(device):
    g = small(device)
    g.ndata["label"] = torch.arange(6, device=device) + 4096
    data = g.subgraph([1]).to(g.device, dtype=torch.half).ndata
    assert [data[key].dtype for key in ("x", dgl.NID)] == [torch.half, torch.int64]
    assert data["label"].tolist() == [4097]


def test_removing_nothing_stores_the_ids(device):
    g = small(device).subgraph([3, 1, 0])
    assert dgl.remove_edges(g, [], store_ids=True).edata[dgl.EID].tolist() == [0, 1, 2, 3, 4]
    same = dgl.remove_nodes(g, [], store_ids=True)
    assert lists([same.ndata[dgl.NID], same.edata[dgl.EID]]) == [[0, 1, 2], [0, 1, 2, 3, 4]]
    assert g.ndata[dgl.NID].tolist() == [3, 1, 0]


def test_adding_nothing_makes_the_features(device):
    g, none = dgl.batch([small(device)] * 2), torch.ones(0, 2, device=device)
    g.add_nodes(0, {"new": none, "x": none})
    g.add_edges([], [], {"new": none})
    assert (g.ndata["new"].shape, g.edata["new"].shape) == ((12, 2), (14, 2))
    assert (g.ndata["x"].shape, g.batch_size) == ((12,), 2)


def test_a_feature_without_rows_takes_the_shape_of_its_first_ones(device):
    g = dgl.graph(([], []), device=device)
    g.add_edges([], [], {"w": torch.tensor([], device=device)})
    g.add_edges([0], [1], {"w": torch.ones(1, 2, device=device)})
    assert g.edata["w"].tolist() == [[1, 1]]


def test_a_relation_reports_the_formats_that_its_graph_has_made(device):
    g = social(device)
    assert g["plays"].formats()["created"] == ["coo"]
    g.create_formats_()
    assert g["plays"].formats() == g.formats()


def test_a_relation_of_loops_that_is_there_stays(device):
    g = dgl.AddSelfLoop(new_etypes=True)(social(device))
    g.edges["user", "self", "user"].data["w"] = torch.ones(3, device=device)
    assert "w" in dgl.AddSelfLoop(new_etypes=True)(g).edges["user", "self", "user"].data


def test_a_seed_with_edges_cannot_have_two_places_in_a_block(device):
    g = small(device)
    with pytest.raises(dgl.DGLError, match="node 3 more than once"):
        dgl.to_block(g.sample_neighbors([3, 1, 3], -1), [3, 1, 3])
    assert pairs(dgl.to_block(g.in_subgraph([3]), [5, 3, 5])) == [(3, 1)]


@pytest.mark.forks
@pytest.mark.filterwarnings("ignore:.*(multi-threaded|worker processes)")
def test_persistent_workers_follow_edits_and_weights():
    g = small()
    sampler = NeighborSampler([-1], prob="w")
    loader = DataLoader(g, [1], sampler, num_workers=1, persistent_workers=True)

    def sources():
        ((_, _, (block,)),) = loader
        return block.srcdata["x"][block.edges()[0]].tolist()

    assert sources() == [u + 1 for u, v in EDGES if v == 1]
    workers = loader._pool._iterator
    assert sources() == [4, 1, 1] and loader._pool._iterator is workers
    g.remove_edges([1])
    assert sources() == [4, 1]
    g.edata["w"][0] = 0
    assert sources() == [1]


def test_pop_takes_a_default_as_a_dict_does():
    g, x = dgl.graph(([0], [1])), torch.arange(2)
    g.ndata["x"] = x
    assert g.ndata.pop("x", None) is x
    assert g.ndata.pop("x", None) is None
    assert g.ndata.pop("x", default=3) == 3
    with pytest.raises(KeyError, match="x"):
        g.ndata.pop("x")


@pytest.mark.parametrize("edges", [30, 40_000])
def test_rows_that_were_sorted_by_tag_keep_their_order(device, edges):
    g = dgl.sort_csc_by_tag(dgl.rand_graph(300, edges), torch.arange(300) % 3)
    expected = g.adj_tensors("csc")[2].tolist()
    assert expected != dgl.graph(g.edges()).adj_tensors("csc")[2].tolist() or edges < 300
    for other in pickle.loads(pickle.dumps(g)), g.to(device), g.to(device).cpu().int():
        assert other.adj_tensors("csc")[2].tolist() == expected
