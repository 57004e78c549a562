"""Runs a PyG program on our kernels and on PyG's own path, on a small graph with long rows."""

from contextlib import contextmanager
from unittest import mock

import pytest
import torch
from fusion_support import derivatives
from rounding import ROUNDINGS, assert_all_near

import tanglewood
from tanglewood._pyg.message_passing import costs, install, structure
from tanglewood._sparse.fusion import settings

# PyG calls `torch.jit.script` as it is imported, which newer versions of torch lack.
with mock.patch.object(torch.jit, "script", getattr(torch.jit, "script", lambda x: x), create=True):
    pyg = pytest.importorskip("torch_geometric")
install()

NODES, EDGES, WIDTH = 12, 150, 8


@pytest.fixture
def sort_all(monkeypatch):
    """Takes our path however small the graph and the features are. PyG has no extensions."""
    for name in "WITH_TORCH_SCATTER", "WITH_SOFTMAX":
        monkeypatch.setattr(pyg.typing, name, False)
    for name in "cpu", "gpu":
        monkeypatch.setattr(costs, name, costs.Costs(0, 0, 0, 0))
    monkeypatch.setattr(settings, "enabled", True)
    for name in "least_width", "least_values_on_cpu", "least_values_on_gpu":
        monkeypatch.setattr(settings, name, 0)


@pytest.fixture
def sorted_graphs(monkeypatch):
    """The numbers of edges of the graphs that have been made of index tensors."""
    made, original = [], structure._Graph.__init__

    def counted(self, *arguments):
        original(self, *arguments)
        made.append(self.relation.num_edges)

    monkeypatch.setattr(structure._Graph, "__init__", counted)
    return made


def edges(device, sources=NODES, destinations=NODES, count=EDGES):
    """Directed, with loops and repeats. Node 0 has most in-edges, and the last two have none."""
    generator = torch.Generator().manual_seed(0)
    src = torch.randint(sources - 1, (count,), generator=generator)
    dst = torch.randint(destinations - 2, (count,), generator=generator)
    dst[torch.arange(count) % 5 > 2] = 0
    return torch.stack([src, dst]).to(device)


def leaf(device, *shape, dtype=torch.float32):
    return torch.randn(*shape).to(device, dtype).requires_grad_()


def launches():
    return sum(backend["launches"] for backend in tanglewood.counters().values())


@contextmanager
def pygs_own():
    with mock.patch.object(settings, "enabled", False):
        yield


def same_as_pyg(program, inputs=(), orders=1, fused=True, roundings=ROUNDINGS, dtype=None):
    """Checks the result and derivatives of `program()`, and whether any of our kernels ran."""

    def run():
        torch.manual_seed(1)
        before = launches()
        found = derivatives(program(), list(inputs), orders if inputs else 0)
        return found, launches() > before

    with pygs_own():
        expected, ran = run()
    assert not ran
    actual, ran = run()
    assert ran == fused
    for order, (ours, theirs) in enumerate(zip(actual, expected)):
        assert [x.dtype for x in ours] == [x.dtype for x in theirs]
        assert_all_near(ours, theirs, dtype or theirs[0].dtype, f"order {order}", roundings)


def randomized(layer, device):
    """Biases start as zeros, which would hide their absence."""
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    return layer.to(device)


def layer_as_pyg(layer, x, *others, **options):
    leaves = [t for t in (*(x if isinstance(x, tuple) else [x]), *others) if torch.is_tensor(t)]
    inputs = [t for t in (*leaves, *layer.parameters()) if t.requires_grad]
    same_as_pyg(lambda: layer(x, *others), inputs, **options)
