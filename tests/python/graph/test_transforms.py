"""Subgraphs, blocks and transforms. Each must leave the graph that it is given alone."""

from collections import Counter

import pytest
import torch
from graph_support import EDGES, contents, graph_of, lists, pairs, random_edges, small, social
from torch.testing import assert_close

import tanglewood.graph as dgl


@pytest.fixture
def g(device, idtype):
    graph = small(device, idtype)
    yield graph
    assert contents(graph) == contents(small(device, idtype))


def check_part(part, edges, node_ids, edge_ids):
    """`part` has these nodes and edges of `graph_of(edges)`, with their features."""
    assert (part.srcdata[dgl.NID].tolist(), part.edata[dgl.EID].tolist()) == (node_ids, edge_ids)
    assert part.srcdata["x"].tolist() == [v + 1 for v in node_ids]
    assert part.edata["w"].tolist() == [10 * (i + 1) for i in edge_ids]
    assert [(node_ids[u], node_ids[v]) for u, v in pairs(part)] == [edges[i] for i in edge_ids]


@pytest.mark.everywhere
@pytest.mark.parametrize(("nodes", "count"), [(4, 0), (12, 40), (400, 3000), (50_000, 60)])
def test_parts_agree_with_a_list_of_the_edges(device, idtype, nodes, count):
    edges = random_edges(nodes, count)
    g = graph_of(edges, nodes, device, idtype)

    def in_order_of_appearance(ids, first=()):
        return list(dict.fromkeys([*first, *(edges[i][end] for end in (0, 1) for i in ids)]))

    chosen = [0, *(torch.randperm(nodes - 1)[: min(nodes // 2, 200)] + 1).tolist()][::-1]
    inside = [i for v in chosen for i, e in enumerate(edges) if e[0] == v and e[1] in chosen]
    check_part(g.subgraph(chosen), edges, chosen, inside)
    ids = torch.randperm(count)[: count // 2].tolist()
    check_part(g.edge_subgraph(ids), edges, in_order_of_appearance(ids), ids)

    frontier = g.in_subgraph(chosen)
    ids = [i for v in chosen for i, edge in enumerate(edges) if edge[1] == v]
    assert frontier.edata[dgl.EID].tolist() == ids
    check_part(dgl.compact_graphs(frontier), edges, in_order_of_appearance(ids), ids)
    block = dgl.to_block(frontier, chosen)
    assert block.dstdata[dgl.NID].tolist() == chosen
    block.edata[dgl.EID] = frontier.edata[dgl.EID][block.edata[dgl.EID]]
    check_part(block, edges, in_order_of_appearance(ids, chosen), ids)


def test_a_users_transform_composes_with_ours(g):
    class FirstTwo(dgl.transforms.BaseTransform):
        def __call__(self, g):
            return dgl.node_subgraph(g, [0, 1])

    both = dgl.transforms.Compose([FirstTwo(), dgl.RemoveSelfLoop()])
    assert pairs(both(g)) == [(u, v) for u, v in pairs(g.subgraph([0, 1])) if u != v]


def test_masks_and_hops(g):
    check_part(g.subgraph(g.ndata["x"] < 3), EDGES, [0, 1], [1, 5, 4])
    check_part(g.out_subgraph([0], relabel_nodes=True), EDGES, [0, 1, 3], [1, 3, 5])
    part, seeds = g.khop_in_subgraph([3], 2)
    check_part(part, EDGES, [0, 1, 3, 4], [1, 3, 5, 4, 0, 6])
    assert seeds.tolist() == [2]


def test_a_node_that_is_listed_twice_keeps_both_places(g):
    assert pairs(g.subgraph([1, 0, 1])) == [(0, 1), (1, 0), (1, 0), (2, 1)]
    _, _, (block,) = dgl.dataloading.NeighborSampler([-1]).sample(g, [3, 3])
    assert (block.srcdata[dgl.NID].tolist(), pairs(block)) == ([3, 3, 0], [(2, 0), (2, 1)])


def test_gradients_reach_the_whole_graph_through_a_part(device):
    g = small(device)
    x = g.ndata["x"].requires_grad_()
    g.subgraph([4, 1, 2]).subgraph([1, 0]).ndata["x"].sum().backward()
    assert x.grad.tolist() == [0, 1, 0, 0, 1, 0]


def test_the_order_of_what_a_removal_leaves(g):
    check_part(dgl.remove_nodes(g, [3, 2], store_ids=True), EDGES, [0, 1, 4, 5], [1, 5, 4, 6])
    assert dgl.remove_edges(g, [5, 0, 5]).edata["w"].tolist() == [20, 30, 40, 50, 70]
    assert pairs(g.remove_self_loop()) == [(u, v) for u, v in EDGES if u != v]


@pytest.mark.everywhere
def test_loops_come_last_even_where_there_is_one(g):
    looped = g.add_self_loop()
    assert pairs(looped) == EDGES + [(v, v) for v in range(6)]
    assert looped.edata["w"][7:].tolist() == [1] * 6
    assert g.add_self_loop(fill_data="sum").edata["w"][7:].tolist() == [120, 90, 30, 40, 0, 0]
    assert dgl.AddSelfLoop()(g).num_edges() == 12


@pytest.mark.parametrize(("reducer", "expected"), [("sum", 2**25 + 3), ("min", 2**24 + 1)])
def test_loops_are_filled_with_exact_integers(reducer, expected, device, float64):
    g = dgl.graph(([0, 1], [1, 1]), device=device)
    g.edata["time"] = torch.tensor([2**24 + 1, 2**24 + 2], device=device)
    assert g.add_self_loop(fill_data=reducer).edata["time"][2:].tolist() == [0, expected]


def test_reversal(g):
    turned = [(v, u) for u, v in EDGES]
    assert (pairs(g.reverse()), list(g.reverse().edata)) == (turned, [])
    assert pairs(dgl.add_reverse_edges(g)) == EDGES + [(u, v) for u, v in turned if u != v]
    assert pairs(dgl.to_bidirected(g)) == sorted({*EDGES, *turned})
    both = dgl.AddReverse()(social(g.device))
    assert pairs(both, "rev_plays") == [(v, u) for u, v in pairs(both, "plays")]
    assert pairs(both, "follows") == [(0, 1), (1, 2), (1, 0), (2, 1)]


def test_merging_parallel_edges(g):
    simple, new_ids = g.to_simple(writeback_mapping=True, copy_edata=True, aggregator="sum")
    counted = zip(pairs(simple), simple.edata["count"].tolist())
    assert list(counted) == sorted(Counter(EDGES).items())
    assert [pairs(simple)[i] for i in new_ids.tolist()] == EDGES
    assert simple.edata["w"].tolist() == [80, 40, 50, 30, 10, 70]
    assert g.to_simple(copy_edata=True).edata["w"].tolist() == [20, 40, 50, 30, 10, 70]


def test_filtering_edges(g):
    assert g.filter_edges(lambda edges: edges.data["w"] > 45, [6, 0, 4]).tolist() == [6, 4]


@pytest.mark.parametrize("backtracking", [True, False])
def test_line_graph(g, backtracking):
    line = g.line_graph(backtracking, shared=True)
    assert pairs(line) == [
        (i, j)
        for i, (a, b) in enumerate(EDGES)
        for j, (c, d) in enumerate(EDGES)
        if i != j and b == c and (backtracking or a != d)
    ]
    assert line.ndata["w"] is g.edata["w"]


def test_feature_transforms(g):
    assert_close(dgl.norm_by_dst(g).cpu(), 1 / torch.tensor([3, 3, 1, 1, 2, 3, 2]))
    assert dgl.to_half(g).edata["w"].dtype == torch.float16
    wide = g.clone()
    wide.ndata["h"] = torch.tensor([[1.0, 3]] * 6, device=g.device)
    normalise = dgl.Compose([dgl.RowFeatNormalizer(node_feat_names=["h"]), dgl.DropEdge(1)])
    wide = normalise(wide)
    assert (wide.ndata["h"][0].tolist(), wide.num_edges()) == ([0.25, 0.75], 0)
    assert not dgl.FeatMask(1, ["h"])(wide).ndata["h"].any()


def test_graphs_of_points(device):
    points = torch.tensor([[0.0], [1], [3], [7]], device=device)
    assert pairs(dgl.knn_graph(points, 1, exclude_self=True)) == [(1, 0), (0, 1), (1, 2), (2, 3)]
    sets = dgl.nn.KNNGraph(2)(torch.stack([points, -points]))
    assert lists([sets.batch_num_nodes(), sets.predecessors(7)]) == [[4, 4], [7, 6]]
    near, lengths = dgl.radius_graph(points, 2, get_distances=True)
    assert (pairs(near), lengths.flatten().tolist()) == (
        [(0, 1), (1, 0), (1, 2), (2, 1)],
        [1, 1, 2, 2],
    )


def test_near_points_are_found_a_few_rows_at_a_time(device, monkeypatch):
    monkeypatch.setattr("tanglewood.graph.transforms._points._DISTANCES_AT_ONCE", 8)
    points = torch.tensor([[0.0, 0], [3, 4], [9, 9], [3, 4]], device=device, requires_grad=True)
    near, lengths = dgl.radius_graph(points, 5, self_loop=True, get_distances=True)
    assert pairs(near) == sorted([(u, v) for u in (0, 1, 3) for v in (0, 1, 3)] + [(2, 2)])
    assert pairs(dgl.radius_graph(points, 7, p=1, self_loop=True)) == pairs(near)
    lengths.sum().backward()
    assert_close(points.grad.cpu(), torch.tensor([[-2.4, -3.2], [1.2, 1.6], [0, 0], [1.2, 1.6]]))


def test_loops_and_parallel_edges_go_by_objects(device):
    g = small(device)
    simple = dgl.ToSimple("n", "sum")(dgl.RemoveSelfLoop()(g))
    assert pairs(simple) == [(0, 1), (0, 3), (1, 0), (3, 1), (4, 0)]
    assert simple.edata["n"].tolist() == [2, 1, 1, 1, 1]
    assert simple.edata["w"].tolist() == [20 + 60, 40, 50, 10, 70]
    assert g.num_edges() == 7


@pytest.mark.parametrize(
    ("cast", "dtype"),
    [
        (dgl.to_bfloat16, torch.bfloat16),
        (dgl.to_float, torch.float32),
        (dgl.to_double, torch.float64),
    ],
)
def test_a_cast_changes_floating_point_features_alone(cast, dtype):
    g = dgl.to_half(small())
    g.ndata["id"] = g.nodes()
    found = cast(g)
    assert (found.ndata["x"].dtype, found.edata["w"].dtype) == (dtype, dtype)
    assert (found.ndata["id"].dtype, g.ndata["x"].dtype) == (torch.int64, torch.float16)


def test_feature_transforms_skip_absent_names_and_take_a_chance_for_each_column(device):
    g = small(device)
    g.ndata["h"] = torch.ones(6, 3, device=device)
    g = dgl.FeatMask(torch.tensor([0.0, 1, 0], device=device), ["absent", "h"], ["absent"])(g)
    g = dgl.RowFeatNormalizer(False, ["absent", "h"])(g)
    assert g.ndata["h"].tolist() == [[0.5, 0, 0.5]] * 6
