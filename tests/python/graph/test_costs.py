"""A call costs what it touches. Costs are counted, in a graph and in one ten times its size."""

import os
import sys

import pytest
import torch
from graph_support import contents, graph_of, lists
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import tanglewood.graph as dgl
from tanglewood.graph import dataloading, sampling


class Written(TorchDispatchMode):
    """Counts the values of new tensors, apart from scratch bytes, which need not be touched."""

    count = 0

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **(kwargs or {}))
        made = [x for x in tree_leaves(result) if isinstance(x, torch.Tensor)]
        self.count += 0 if op.is_view else sum(x.numel() for x in made if x.dtype != torch.uint8)
        return result


def lines_run(function):
    count, outer = 0, sys.gettrace()

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    sys.settrace(trace)
    try:
        function()
    finally:
        sys.settrace(outer)
    return count


@pytest.fixture(scope="module")
def batches():
    """Of rings of four nodes."""
    ring = graph_of([(v, (v + 1) % 4) for v in range(4)], 4)
    ring.edata["mask"] = ring.edata["w"] > 10
    return [dgl.batch([ring] * count) for count in (2000, 20_000)]


CALLS = {
    "subgraph": lambda g: g.subgraph([1, 2]),
    "edge_subgraph": lambda g: g.edge_subgraph([1, 2]),
    "khop": lambda g: g.khop_in_subgraph([1], g.num_nodes()),
    "to_block": lambda g: dgl.to_block(g.in_subgraph([1, 2]), [1, 2]),
    "slice_batch": lambda g: dgl.slice_batch(g, 1000),
    "mask": lambda g: dataloading.NeighborSampler([1], mask="mask").sample(g, [1, 2]),
    "walk": lambda g: sampling.random_walk(g, [1], length=2, prob="mask"),
    "bfs": lambda g: dgl.bfs_nodes_generator(g, 0),
    "is_multigraph": lambda g: g.is_multigraph,
    "choice": lambda g: dgl.random.choice(200 * g.num_nodes(), 2, replace=False),
}


@pytest.mark.skipif("TANGLEWOOD_BACKEND" in os.environ, reason="its scratch would be counted")
@pytest.mark.parametrize("name", CALLS)
def test_a_small_call_does_not_cost_the_whole_graph(batches, name):
    costs = []
    for g in batches:
        CALLS[name](g)
        with Written() as written:
            CALLS[name](g)
        costs.append((written.count, lines_run(lambda g=g: CALLS[name](g))))
    assert all(large <= 2 * little for little, large in zip(*costs)), costs


@pytest.mark.parametrize(
    "call",
    [
        lambda g: [g[triple] for triple in g.canonical_etypes],
        lambda g: [g[name] for name in g.etypes],
        dgl.AddSelfLoop(),
        dgl.AddReverse(),
    ],
    ids=["triples", "names", "AddSelfLoop", "AddReverse"],
)
def test_work_on_each_relation_is_linear_in_relations(call):
    few, many = (
        dgl.heterograph({("n", f"e{i}", "n"): ([0], [1]) for i in range(count)})
        for count in (15, 150)
    )
    call(few), call(many)
    with torch.utils._python_dispatch._disable_current_modes():  # whose lines would hide ours
        assert lines_run(lambda: call(many)) < 11 * lines_run(lambda: call(few))


@pytest.mark.parametrize(("p", "q"), [(1e9, 1), (1, 1e-9), (float("inf"), 1)])
def test_node2vec_does_not_wait_for_an_unlikely_step(p, q):
    g = dgl.graph(([0, 1], [1, 0]))
    assert sampling.node2vec_random_walk(g, [0], p, q, 3).tolist() == [[0, 1, 0, 1]]


def test_the_top_rows_of_a_batch_pad_only_the_column_that_orders_them():
    g = dgl.batch([dgl.graph([], num_nodes=count) for count in (500, *[1] * 49)])
    g.ndata["x"] = torch.rand(g.num_nodes(), 64)
    with Written() as written:
        dgl.topk_nodes(g, "x", 2, sortby=0)
    assert written.count < 50 * 500 * 64 / 4


def test_the_gradient_of_unbatch_is_linear_in_members():
    def cost(count):
        g = dgl.batch([graph_of([], 2)] * count)
        g.ndata["x"] = g.ndata["x"].requires_grad_() * 2
        total = torch.cat([member.ndata["x"].add_(1) for member in dgl.unbatch(g)]).sum()
        with Written() as written:
            total.backward()
        return written.count

    assert cost(50) <= 10 * cost(5)


@pytest.mark.parametrize("reverse", [False, True])
def test_a_small_part_of_a_large_graph_gives_what_it_would_alone(batches, reverse):
    def results(g):
        hops, seeds = (dgl.khop_out_subgraph if reverse else dgl.khop_in_subgraph)(g, [2, 2], 2)
        steps = *dgl.bfs_nodes_generator(g, 1, reverse), *dgl.dfs_edges_generator(g, 1, reverse)
        return contents(hops), lists([seeds, *steps])

    assert results(batches[0]) == results(dgl.slice_batch(batches[0], 0))
