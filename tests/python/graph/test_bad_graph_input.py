"""Each mistake gets an error that names its cause, and leaves the graph as it was."""

import re
import subprocess
import sys

import numpy as np
import pytest
import torch
from graph_support import contents, small, social

import tanglewood.graph as dgl
from tanglewood.graph import function as fn
from tanglewood.graph import sampling


def ids(g, *values, dtype=torch.int64):
    return torch.tensor(values, dtype=dtype, device=g.device)


def ones(g, *shape):
    return torch.ones(shape, device=g.device)


IMPOSSIBLE_IDS = {
    "graph": lambda g, i: dgl.graph(([0], [i]), num_nodes=6, device=g.device),
    "create_block": lambda g, i: dgl.create_block(([i], [0]), 6, 6, device=g.device),
    "in_degrees": lambda g, i: g.in_degrees(i),
    "out_degrees": lambda g, i: g.out_degrees(ids(g, 0, i)),
    "in_edges": lambda g, i: g.in_edges(ids(g, i)),
    "successors": lambda g, i: g.successors(i),
    "find_edges": lambda g, i: g.find_edges(ids(g, i)),
    "edge_ids": lambda g, i: g.edge_ids(ids(g, 0), ids(g, i), return_uv=True),
    "has_edges_between": lambda g, i: g.has_edges_between(ids(g, i), 0),
    "nodes": lambda g, i: g.nodes[ids(g, i)].data["x"],
    "edges": lambda g, i: g.edges[ids(g, i)].data["w"],
    "subgraph": lambda g, i: g.subgraph(ids(g, i)),
    "edge_subgraph": lambda g, i: g.edge_subgraph(ids(g, i)),
    "remove_nodes": lambda g, i: g.remove_nodes(ids(g, i)),
    "remove_edges": lambda g, i: g.remove_edges(ids(g, i)),
    "pull": lambda g, i: g.pull(ids(g, i), fn.copy_u("x", "m"), fn.sum("m", "x")),
    "to_block": lambda g, i: dgl.to_block(g, ids(g, i)),
    "sample_neighbors": lambda g, i: g.sample_neighbors(ids(g, i), 1),
    "exclude_edges": lambda g, i: g.sample_neighbors([0], 1, exclude_edges=ids(g, i)),
    "random_walk": lambda g, i: sampling.random_walk(g, ids(g, i), length=2),
    "edge_softmax": lambda g, i: dgl.ops.edge_softmax(g, ones(g, 1), ids(g, i)),
    "gather_mm": lambda g, i: dgl.ops.gather_mm(ones(g, 1, 2), ones(g, 3, 2, 2), idx_b=ids(g, i)),
}


@pytest.mark.everywhere
@pytest.mark.parametrize("name", IMPOSSIBLE_IDS)
def test_an_impossible_id_is_named(device, name):
    g = small(device)
    for bad in (-1, 9, 2**31, 2**32 + 1):
        with pytest.raises(dgl.DGLError, match=f" {bad}\\b"):
            IMPOSSIBLE_IDS[name](g, bad)
    assert contents(g) == contents(small(device))


MISTAKES = [
    ("-1", lambda g: dgl.graph(([0, -1], [1, 0]), device=g.device)),
    ("2147483648", lambda g: dgl.graph(([2**31], [0]), idtype=torch.int32, device=g.device)),
    ("18446744073709551615", lambda g: dgl.graph((np.array([2**64 - 1], np.uint64), [0]))),
    ("4294967297", lambda g: g.int().in_degrees(2**32 + 1)),
    ("2 sources but 1 destinations", lambda g: dgl.graph(([0, 1], [1]))),
    ("integer ids", lambda g: dgl.graph(([0.5], [1]))),
    ("torch.float32", lambda g: g.in_edges(ones(g, 1))),
    ("one dimension", lambda g: g.in_edges([[0, 1]])),
    ("torch.int32", lambda g: g.in_degrees(ids(g, 0, dtype=torch.int32))),
    ("torch.int16", lambda g: g.astype(torch.int16)),
    ("not -1", lambda g: dgl.graph(([], []), num_nodes=-1)),
    ("decrease", lambda g: dgl.graph(("csr", ([0, 2, 1], [0], [])), device=g.device)),
    ("no edge from node 1 to node 3", lambda g: g.edge_ids(1, 3)),
    ("needs 6 rows", lambda g: g.ndata.update(x=ones(g, 5))),
    ("must be a tensor", lambda g: g.ndata.update(x=np.ones(6))),
    ("on meta", lambda g: g.ndata.update(x=torch.ones(6, device="meta"))),
    ("needs 1 rows", lambda g: g.add_edges(0, 8, {"w": ones(g, 2)})),
    ("not among dst_nodes", lambda g: dgl.to_block(g, [1])),
    ("the id 6", lambda g: g.subgraph(ones(g, 7).bool())),
    ("0-in-degree", lambda g: dgl.nn.GraphConv(1, 1).to(g.device)(g, ones(g, 6, 1))),
    ("'n'", lambda g: g.update_all(fn.copy_u("x", "m"), fn.sum("n", "y"))),
    ("dict of tensors", lambda g: g.apply_edges(lambda edges: edges.data["w"])),
    ("5", lambda g: dgl.ops.copy_u_sum(g, ones(g, 5))),
    ("do not broadcast", lambda g: dgl.ops.u_mul_e_sum(g, ones(g, 6, 2, 3), ones(g, 7, 2))),
    ("float16", lambda g: dgl.ops.u_mul_e_sum(g, ones(g, 6), ones(g, 7).half())),
    ("int64", lambda g: dgl.ops.copy_u_sum(g, g.nodes())),
    ("int32", lambda g: dgl.batch([g, g.int()])),
    ("cannot join the features", lambda g: dgl.batch([g, g.reverse()])),
    ("do not cut 6 rows", lambda g: dgl.unbatch(g, [2, 2], [3, 4])),
    ("no graphs", lambda g: dgl.batch([])),
    ("-2", lambda g: g.sample_neighbors([0], -2)),
    ("'absent'", lambda g: g.sample_neighbors([0], 1, prob="absent")),
    ("no node type 'cat'", lambda g: social(g.device).num_nodes("cat")),
    ("name one of the edge types", lambda g: social(g.device).edges()),
    ("cycle", dgl.topological_nodes_generator),
]


@pytest.mark.parametrize(("cause", "mistake"), MISTAKES, ids=[cause for cause, _ in MISTAKES])
def test_a_mistake_is_named(device, cause, mistake):
    g = small(device)
    with pytest.raises(dgl.DGLError, match=re.escape(cause)):
        mistake(g)
    assert contents(g) == contents(small(device))


CAUGHT_BY_TYPE = [
    (KeyError, "'absent' is missing", lambda: dgl.to_homogeneous(social(), ["absent"])),
    (KeyError, "'no' is missing", lambda: dgl.batch([small()], ["no"])),
    (KeyError, "no node feature 'absent'", lambda: small().to_networkx(["absent"])),
    (ValueError, "p must lie", lambda: dgl.FeatMask(torch.tensor([0.5, 2]))),
    (IndexError, "no graph 1", lambda: dgl.slice_batch(small(), 1)),
    (ValueError, "between 0 and 1", lambda: dgl.DropEdge(2)),
    (ValueError, "a length", lambda: sampling.random_walk(small(), [0])),
    (ValueError, "always_preserve", lambda: dgl.compact_graphs(social(), [0])),
    (AssertionError, "two node types", lambda: dgl.to_bidirected(social())),
    (AssertionError, "dict by type", lambda: social().subgraph([0])),
    (AssertionError, "the id 7", lambda: small().remove_edges([7])),
    (AssertionError, "'x' is a feature's", lambda: social().to_networkx(["x"], ntype_attr="x")),
]


@pytest.mark.parametrize(("kind", "cause", "mistake"), CAUGHT_BY_TYPE)
def test_an_error_has_the_type_that_dgl_gives_it_too(kind, cause, mistake):
    with pytest.raises(kind, match=cause) as raised:
        mistake()
    assert isinstance(raised.value, dgl.DGLError)


@pytest.mark.hardware
def test_mixed_devices_are_named(device):
    if device == "cpu":
        pytest.skip("needs a second device")
    g = small(device)
    for mistake in (
        lambda: g.in_degrees(torch.tensor([0])),
        lambda: g.ndata.update(x=torch.ones(6)),
        lambda: dgl.ops.copy_u_sum(g, torch.ones(6)),
        lambda: dgl.ops.copy_u_sum(g.cpu(), ones(g, 6)),
        lambda: dgl.batch([g, g.cpu()]),
    ):
        with pytest.raises(dgl.DGLError, match="cpu"):
            mistake()


@pytest.mark.parametrize("name", ["graphbolt", "distributed", "nn.CuGraphGATConv"])
def test_a_name_that_is_left_out_says_so(name):
    *path, last = name.split(".")
    module = getattr(dgl, path[0]) if path else dgl
    assert not hasattr(module, last)
    with pytest.raises(dgl.DGLError, match=f"dgl.{name} is not provided"):
        getattr(module, last)
    for statement in (f"from {module.__name__} import {last}", f"import {module.__name__}.{last}"):
        with pytest.raises(ImportError, match=f"dgl.{name} is not provided"):
            exec(statement)


LIMITS = """
import resource, pytest, torch, tanglewood.graph as dgl
g = dgl.graph(([0], [1]))
star = dgl.graph(([0] * 50_000, [0] * 50_000))
used = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (used + (2 << 30),) * 2)
largest = dgl.graph(([0], [2**31 - 2]))
assert largest.num_nodes() == 2**31 - 1
for too_much in (
    lambda: dgl.graph(([0], [1]), num_nodes=2**31),
    lambda: dgl.graph(([0], [2**31 - 1])),
    lambda: dgl.graph((torch.zeros(1, dtype=torch.int32).expand(2**31),) * 2),
    lambda: dgl.rand_graph(10**6, 2**31),
    lambda: dgl.batch([largest, g]),
    lambda: largest.add_nodes(1),
    lambda: g.sample_neighbors([1] * 4, 2**30, replace=True),
    lambda: star.line_graph(),
):
    with pytest.raises(dgl.DGLError, match=r"2\\^31|2147483647"):
        too_much()
with pytest.raises((MemoryError, RuntimeError), match="alloc"):
    largest.in_degrees()
assert g.in_degrees().tolist() == [0, 1]
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
def test_limits_are_refused_under_a_memory_cap():
    done = subprocess.run([sys.executable, "-c", LIMITS], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
