"""Message passing through a graph's methods. The operators beneath have tests of their own."""

import itertools
import os

import pytest
import torch
from graph_support import EDGES, REDUCERS, graph_of, lists, random_edges, small, social
from torch.testing import assert_close

import tanglewood
import tanglewood.graph as dgl
from tanglewood.graph import function as fn

BINARY = {
    "add": torch.add,
    "sub": torch.sub,
    "mul": torch.mul,
    "div": torch.div,
    "dot": lambda a, b: (a * b).sum(-1, keepdim=True),
}
SEND, ADD_UP = fn.copy_u("x", "m"), fn.sum("m", "y")


def add_up(nodes):
    return {"y": nodes.mailbox["m"].sum(1)}


@pytest.mark.parametrize("op", BINARY)
@pytest.mark.parametrize("targets", ["uv", "ue", "vu", "ve", "eu", "ev"])
def test_builtins_and_python_functions_agree_with_a_loop(device, targets, op):
    edges = random_edges(9, 30)
    rows = {"u": [u for u, _ in edges], "v": [v for _, v in edges], "e": list(range(30))}
    operands = [torch.rand(30 if t == "e" else 10, 2, 3) + 0.5 for t in targets]
    builtin = getattr(fn, f"_{op}_".join(targets))(*targets, "m")

    def send(batch):
        data = {"u": batch.src, "v": batch.dst, "e": batch.data}
        return {"m": BINARY[op](*(data[t][t] for t in targets))}

    def with_gradients(out, leaves):
        return [x.cpu().float() for x in (out, *torch.autograd.grad(out.square().sum(), leaves))]

    for name, reduce in REDUCERS.items():
        leaves = [x.double().requires_grad_() for x in operands]
        sent = BINARY[op](*(x[rows[t]] for x, t in zip(leaves, targets)))
        boxes = (sent[torch.tensor(rows["v"]) == v] for v in range(10))
        out = torch.stack([reduce(box, 0) if len(box) else 0 * sent[0] for box in boxes])
        expected = with_gradients(out, leaves)
        reducers = getattr(fn, name)("m", "y"), lambda n, f=reduce: {"y": f(n.mailbox["m"], 1)}
        for functions in itertools.product((builtin, send), reducers):
            g = graph_of(edges, 10, device)
            leaves = [x.to(device, copy=True).requires_grad_() for x in operands]
            for x, t in zip(leaves, targets):
                (g.edata if t == "e" else g.ndata)[t] = x
            g.update_all(*functions)
            assert_close(with_gradients(g.ndata["y"], leaves), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.everywhere
def test_a_python_reducer_sees_each_degree_in_turn_with_mail_in_edge_order(device, idtype):
    g, calls = small(device, idtype), []

    def record(nodes):
        calls.append(lists([nodes.nodes(), nodes.data["x"], nodes.mailbox["m"]]))
        return add_up(nodes)

    g.update_all(fn.copy_e("w", "m"), record)
    assert calls == [
        [[2, 3], [3, 4], [[30], [40]]],
        [[0], [1], [[50, 70]]],
        [[1], [2], [[10, 20, 60]]],
    ]
    assert g.ndata["y"].tolist() == [120, 90, 30, 40, 0, 0]


@pytest.mark.parametrize("reducer", REDUCERS)
def test_a_node_without_in_edges_gets_zero_over_its_old_value(device, reducer):
    g = small(device)
    g.update_all(SEND, getattr(fn, reducer)("m", "x"))
    assert g.ndata["x"][2:].tolist() == [3, 1, 0, 0]


def test_without_edges_only_a_builtin_writes(device):
    g = graph_of([], 2, device)
    g.update_all(SEND, add_up)
    assert "y" not in g.ndata
    g.update_all(SEND, ADD_UP)
    assert g.ndata["y"].tolist() == [0, 0]


@pytest.mark.parametrize("reduce", [ADD_UP, add_up], ids=["builtin", "python"])
@pytest.mark.parametrize(
    ("method", "ids", "expected"),
    [
        ("pull", [1, 3], [-1, 6, -1, 1, -1, -1]),
        ("push", [0], [-1, 2, -1, 1, -1, -1]),
        ("send_and_recv", [0, 6], [5, 4, -1, -1, -1, -1]),
        ("send_and_recv", ([3, 4], [1, 0]), [5, 4, -1, -1, -1, -1]),
        ("pull", [], [-1] * 6),
    ],
)
def test_partial_updates_leave_other_nodes_alone(device, idtype, reduce, method, ids, expected):
    g = small(device, idtype)
    g.ndata["y"] = torch.full((6,), -1.0, device=device)
    getattr(g, method)(ids, SEND, reduce)
    assert g.ndata["y"].tolist() == expected


def test_applying_and_filtering(device, idtype):
    g = small(device, idtype)
    g.apply_edges(fn.u_sub_v("x", "x", "d"))
    assert g.edata["d"].tolist() == [u - v for u, v in EDGES]
    g.apply_edges(lambda edges: {"d": edges.data["w"] + edges.edges()[0]}, [6, 0])
    assert g.edata["d"].tolist() == [13, -1, 0, -3, 1, -1, 74]
    g.apply_nodes(lambda nodes: {"x": -nodes.data["x"]}, [1])
    assert g.filter_nodes(lambda nodes: nodes.data["x"] < 2).tolist() == [0, 1]
    assert g.filter_edges(lambda edges: edges.dst["x"] < 0).tolist() == [0, 1, 5]
    g.update_all(SEND, ADD_UP, lambda nodes: {"z": nodes.data["y"] + nodes.data["x"]})
    assert g.ndata["z"].tolist() == [4, 4, 6, 5, 5, 6]


def test_the_whole_gradient_of_a_maximum_goes_to_one_winner(device):
    g, x = small(device), torch.ones(6, device=device, requires_grad=True)
    out = dgl.ops.copy_u_max(g, x)
    out.sum().backward()
    assert (out.tolist(), x.grad.tolist()) == ([1, 1, 1, 1, 0, 0], [1, 1, 1, 1, 0, 0])


def test_second_derivatives_and_a_repeated_backward_pass(device):
    g = graph_of([(0, 1), (1, 0), (1, 2)], 3, device)
    x = g.ndata["x"].requires_grad_()
    g.update_all(SEND, ADD_UP)
    loss = g.ndata["y"].square().sum()
    (first,) = torch.autograd.grad(loss, x, create_graph=True)
    (second,) = torch.autograd.grad(first.sum(), x, retain_graph=True)
    assert lists([first, second, *torch.autograd.grad(loss, x)]) == [
        [2, 8, 0],
        [2, 4, 0],
        [2, 8, 0],
    ]


def test_training_may_follow_inference_on_one_graph(device):
    layer, x = dgl.nn.APPNPConv(2, 0.1), torch.ones(6, 2, device=device, requires_grad=True)
    with torch.inference_mode():
        g = dgl.batch([small(device)])
        expected = dgl.nn.SumPooling()(g, layer(g, x))
    out = dgl.nn.SumPooling()(g, layer(g, x))
    out.sum().backward()
    assert_close(out, expected)
    assert_close(x.grad.sum(), out.sum())


def test_searches(device):
    tree = graph_of([(0, 1), (0, 2), (2, 3), (1, 4)], 5, device)
    assert lists(dgl.bfs_nodes_generator(tree, 0)) == [[0], [1, 2], [4, 3]]
    assert lists(dgl.bfs_edges_generator(tree, 0)) == [[0, 1], [3, 2]]
    assert lists(dgl.dfs_edges_generator(tree, 0)) == [[0], [3], [1], [2]]
    assert lists(dgl.topological_nodes_generator(tree, reverse=True)) == [[3, 4], [2, 1], [0]]
    dgl.prop_nodes_topo(
        tree, SEND, ADD_UP, apply_node_func=lambda nodes: {"x": nodes.data["x"] + nodes.data["y"]}
    )
    assert tree.ndata["x"].tolist() == [1, 3, 4, 8, 8]


@pytest.mark.everywhere
def test_the_counters_show_that_a_depth_first_search_reads_the_graph_back(device):
    def bytes_read():
        return sum(counts["bytes_to_host"] for counts in tanglewood.counters().values())

    g = graph_of(random_edges(9, 1000), 9, device)
    before = bytes_read()
    dgl.dfs_edges_generator(g, 0)
    on_host = device == "cpu" and not os.environ.get("TANGLEWOOD_BACKEND")
    assert (bytes_read() - before >= 8000) != on_host


@pytest.mark.parametrize(("reducer", "sign"), [("max", 1), ("min", -1)])
def test_masked_values_lose_across_relations_and_alone_give_zero(reducer, sign, device):
    g = dgl.heterograph({(t, t, "v"): ([0, 1], [0, 1]) for t in "ab"}, device=device)
    for ntype, values in ("a", [-torch.inf, -torch.inf]), ("b", [-3, -torch.inf]):
        g.nodes[ntype].data["x"] = sign * torch.tensor(values, device=device)
    g.update_all(fn.copy_u("x", "m"), getattr(fn, reducer)("m", "y"))
    assert g.nodes["v"].data["y"].tolist() == [-3 * sign, 0]


def test_a_python_cross_reducer_is_for_types_that_several_relations_reach(device):
    g = social(device)
    steps = dict.fromkeys(g.etypes, (fn.copy_u("x", "m"), fn.sum("m", "y")))
    g.multi_update_all(steps, lambda parts: parts[0] + parts[1])
    assert lists(g.ndata["y"]) == {"game": [103, 205, 0], "user": [0, 1, 2]}
