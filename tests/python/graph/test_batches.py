"""Batching and readout."""

import pytest
import torch
from graph_support import REDUCERS, contents, graph_of, lists, pairs, random_edges, small, social
from torch.testing import assert_close

import tanglewood.graph as dgl


def paths(device):
    return dgl.batch([graph_of([(0, 1), (1, 2)], 3, device), graph_of([(0, 1)], 2, device)])


def counts(g):
    return lists([g.batch_num_nodes(), g.batch_num_edges()])


@pytest.mark.everywhere
def test_members_come_back_from_a_batch(device, idtype):
    members = [
        graph_of(random_edges(n % 9 + 1, n % 7), n % 9 + 1, device, idtype) for n in range(40)
    ]
    whole, first, expected = dgl.batch(members), 0, []
    for g in members:
        expected += [(u + first, v + first) for u, v in pairs(g)]
        first += g.num_nodes()
    assert pairs(whole) == expected
    assert [contents(g) for g in dgl.unbatch(whole)] == [contents(g) for g in members]
    for i in (33, 0, -1):
        assert contents(dgl.slice_batch(whole, i)) == contents(members[i])


def test_batches_of_several_types(device):
    members = [social(device), dgl.remove_nodes(social(device), [1], "user")]
    whole = dgl.batch(members)
    assert dgl.sum_nodes(whole, "x", ntype="user").tolist() == [6, 4]
    assert [contents(g) for g in dgl.unbatch(whole)] == [contents(g) for g in members]


def test_a_batch_of_batches_is_flat(device):
    assert counts(dgl.batch([paths(device), small(device)])) == [[3, 2, 6], [2, 1, 7]]


def test_counts_follow_removals_and_copies_but_not_growth(device):
    g = paths(device)
    assert [counts(same) for same in (g.int(), g.cpu(), g.clone())] == [[[3, 2], [2, 1]]] * 3
    assert counts(dgl.remove_nodes(g, [1])) == [[2, 2], [0, 1]]
    assert counts(dgl.remove_edges(g, [2])) == [[3, 2], [2, 0]]
    assert counts(dgl.add_self_loop(g)) == [[5], [8]]


def test_a_molecule_of_one_atom_needs_no_edge_features(device):
    methane, methanol = graph_of([], 1, device), graph_of([(0, 1), (1, 0)], 2, device)
    del methane.edata["w"]
    g = dgl.batch([methane, methanol])
    assert (g.edata["w"].tolist(), g.batch_num_edges().tolist()) == ([10, 20], [0, 2])


@pytest.mark.everywhere
@pytest.mark.parametrize("kind", ["nodes", "edges"])
def test_readout_agrees_with_each_member_alone(device, kind):
    sizes = [3, 0, 700, 1]
    g = dgl.batch([graph_of(random_edges(max(n, 1), n), n, device) for n in sizes])
    values = torch.randn(sum(sizes), 5)
    g.ndata["h"] = g.edata["h"] = values.to(device)
    parts = values.split(sizes)

    def ours(name, *arguments, **options):
        return getattr(dgl, f"{name}_{kind}")(g, *arguments, **options).cpu()

    for op, reduce in REDUCERS.items():
        expected = [reduce(part, 0) if len(part) else torch.zeros(5) for part in parts]
        assert_close(ours("readout", "h", op=op), torch.stack(expected), rtol=1e-4, atol=1e-4)
    assert_close(
        ours("softmax", "h"), torch.cat([part.softmax(0) for part in parts]), rtol=1e-4, atol=0
    )
    rows = torch.randn(4, 2)
    assert_close(ours("broadcast", rows.to(device)), rows.repeat_interleave(torch.tensor(sizes), 0))


def test_weighted_and_top_readout(device):
    g = paths(device)
    assert dgl.sum_nodes(g, "x", "x").tolist() == [14, 5]
    g.ndata["h"] = torch.tensor([[1.0, 9], [3, 7], [2, 8], [-1, -2], [-3, -1]], device=device)
    rows, ids = dgl.topk_nodes(g, "h", 3, sortby=0)
    assert rows.tolist() == [[[3, 7], [2, 8], [1, 9]], [[-1, -2], [-3, -1], [0, 0]]]
    assert ids[:, :2].tolist() == [[1, 2], [0, 1]]
    assert dgl.topk_nodes(g, "h", 1)[0].tolist() == [[[3, 9]], [[-1, -1]]]


@pytest.mark.parametrize("read", [dgl.max_nodes, dgl.mean_nodes, dgl.softmax_nodes])
def test_readout_has_second_derivatives(device, float64, read):
    g = paths(device)

    def there_and_back(h):
        g.ndata["h"] = h
        out = read(g, "h").square()
        return out if len(out) == 5 else dgl.broadcast_nodes(g, out)

    h = torch.randn(5, 2, dtype=float64, device=device, requires_grad=True)
    assert torch.autograd.gradcheck(there_and_back, h)
    assert torch.autograd.gradgradcheck(there_and_back, h)


def test_readouts_of_masked_values_are_zero(device):
    g = dgl.batch([dgl.graph(([0], [1]), device=device)] * 2)
    x = torch.tensor([[-torch.inf], [-torch.inf], [-torch.inf], [-2]], device=device)
    g.ndata["x"], g.ndata["negated"] = x, -x
    for found in (
        dgl.max_nodes(g, "x"),
        -dgl.readout_nodes(g, "negated", op="min"),
        dgl.ops.segment_reduce([2, 2], x, "max"),
        dgl.nn.MaxPooling()(g, x),
        dgl.topk_nodes(g, "x", 1)[0][:, 0],
    ):
        assert found.tolist() == [[0], [-2]]
    assert dgl.nn.GINConv(None, "max").to(device)(g, x)[3] == -2


def test_the_top_of_integers(device, float64):
    g = dgl.graph(([0], [1]), device=device)
    g.ndata["x"] = torch.tensor([[-(2**60)], [-1]], device=device)
    assert dgl.topk_nodes(g, "x", 3)[0].flatten().tolist() == [-1, -(2**60), 0]


def test_members_may_list_their_relations_in_any_order(device):
    g = social(device)
    g.edges["plays"].data["w"] = torch.arange(4.0, device=device)
    turned = g.edge_type_subgraph(g.etypes[::-1])
    joined = dgl.batch([g, dgl.batch([turned, g])])
    assert joined.canonical_etypes == g.canonical_etypes
    assert [contents(member) for member in dgl.unbatch(joined)] == [contents(g)] * 3
    with pytest.raises(dgl.DGLError, match="cannot batch the types"):
        dgl.batch([g, turned, g.edge_type_subgraph(["plays", "makes"])])


def test_the_top_of_booleans(device):
    g = dgl.graph(([0], [1]), device=device)
    g.ndata["x"] = torch.tensor([[False], [True]], device=device)
    values, ids = dgl.topk_nodes(g, "x", 3)
    assert values.dtype == torch.bool
    assert lists([values.flatten(), ids.flatten()]) == [[True, False, False], [1, 0, 2]]
