"""Runs a message function with and without fusion, on a graph that is small but has long rows."""

import pytest
import torch
from rounding import ROUNDINGS, assert_all_near, assert_near

import tanglewood.graph as dgl
import tanglewood.graph.function as fn
from tanglewood._sparse.fusion import settings
from tanglewood._sparse.fusion.node import saved_tensor_hooks

SOURCES, DESTINATIONS, EDGES = 9, 7, 200
needs_fusion = pytest.mark.skipif(saved_tensor_hooks is None, reason="it needs torch 2.8")


@pytest.fixture
def fuse_all(monkeypatch):
    """Fuses however small the graph and the features are."""
    monkeypatch.setattr(settings, "enabled", True)
    for name in "least_width", "least_values_on_cpu", "least_values_on_gpu":
        monkeypatch.setattr(settings, name, 0)


def bipartite(device, edges=EDGES):
    """The first node at each end has most of the edges, and the last has none."""
    generator = torch.Generator().manual_seed(0)
    src, dst = (
        torch.randint(n - 1, (edges,), generator=generator) for n in (SOURCES, DESTINATIONS)
    )
    src[torch.arange(edges) % 4 != 0] = dst[torch.arange(edges) % 5 > 1] = 0
    dst[-edges // 5 :] = 0
    counts = {"a": SOURCES, "b": DESTINATIONS}
    return dgl.heterograph({("a", "to", "b"): (src, dst)}, counts, device=device)


def features(g, shape, dtype=torch.float32):
    """Gives the graph "u", "v" and "e", and returns them."""
    counts = SOURCES, DESTINATIONS, g.num_edges()
    made = [torch.randn(n, *shape).to(g.device, dtype).requires_grad_() for n in counts]
    g.srcdata["u"], g.dstdata["v"], g.edata["e"] = made
    return made


def passed(g, message, reducer="sum"):
    """`message(u, v, e)`, reduced at the destinations, or without a reducer on the edges."""

    def send(edges):
        return {"m": message(edges.src["u"], edges.dst["v"], edges.data["e"])}

    with g.local_scope():
        if reducer is None:
            g.apply_edges(send)
            return g.edata["m"]
        g.update_all(send, getattr(fn, reducer)("m", "out"))
        return g.dstdata["out"]


def derivatives(out, inputs, orders):
    """The result, and the gradients of each order in turn, along seeded directions."""
    generator, found = torch.Generator().manual_seed(1), [[out]]
    for order in range(orders):
        terms = [x for x in found[-1] if x.requires_grad]
        if not terms:
            found.append([torch.zeros_like(x) for x in inputs])
            continue
        directions = [torch.randn(x.shape, generator=generator) for x in found[-1]]
        seeds = [d.to(x) for x, d in zip(found[-1], directions) if x.requires_grad]
        nested = order + 1 < orders
        found.append(
            torch.autograd.grad(terms, inputs, seeds, nested, nested, materialize_grads=True)
        )
    return found


def both_ways(program, inputs=(), orders=1, roundings=ROUNDINGS, terms=0.0):
    """Checks that fusion changes nothing of `program()`, and returns what it reports.

    `terms` is the size of the terms of a derivative that may cancel, as that of tanh does.
    """
    results, reports = [], []
    for enabled in True, False:
        dgl.fusion.set_enabled(enabled)
        torch.manual_seed(2)
        with dgl.fusion.explain() as report:
            out = program()
        reports.append(" ".join(line.partition(": ")[2] for line in report))
        results.append(derivatives(out, inputs, orders if inputs else 0))
    dgl.fusion.set_enabled(True)
    for order, (fused, plain) in enumerate(zip(*results)):
        assert [(x.shape, x.dtype) for x in fused] == [(x.shape, x.dtype) for x in plain]
        if out.dtype == torch.bool:
            assert torch.equal(fused[0], plain[0])
        elif terms:
            for got, wanted in zip(fused, plain):
                assert_near(got, wanted, out.dtype, f"derivative {order}", roundings, terms)
        else:
            assert_all_near(fused, plain, out.dtype, f"derivative {order}", roundings)
    return reports[0]


def edge_sized(program, width=8):
    """The bytes that autograd keeps in tensors of edges by width."""
    kept = []

    def note(x):
        kept.append(x.nbytes if x.dim() > 1 and len(x) == EDGES and x[0].numel() >= width else 0)
        return x.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda x: x):
        program()
    return sum(kept)
