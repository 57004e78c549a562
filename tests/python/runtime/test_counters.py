import numpy as np
import pytest
import torch

import tanglewood
from tanglewood import _core, boost, graph


def counted(work):
    """What `work` added to the counters, for the backends that it touched."""
    before = tanglewood.counters()
    work()
    return {
        backend: {name: count - before[backend][name] for name, count in counts.items()}
        for backend, counts in tanglewood.counters().items()
        if counts != before[backend]
    }


@pytest.fixture
def backend(device):
    return _core.runtime.find_backend("metal" if device == "mps" else device)


def test_every_backend_starts_at_zero(python):
    code = """
        import tanglewood
        zero = {"launches": 0, "waits": 0, "bytes_to_host": 0}
        names = [backend.name for backend in tanglewood._core.runtime.backends()]
        assert "cpu" in names and tanglewood.counters() == dict.fromkeys(names, zero)
    """
    python("-c", code)


@pytest.mark.everywhere
def test_counts_are_exact(device, backend):
    [case] = (c for c in _core.runtime.conformance_table() if c.name == "dialect/scalars")
    on_host = backend.devices()[0].capabilities.runs_cpu_loops
    # The case launches once, then reads 600 integers of 8 bytes and 600 floats of 4.
    reads = {"waits": 0, "bytes_to_host": 0} if on_host else {"waits": 2, "bytes_to_host": 7200}
    assert counted(lambda: case.run(device)) == {backend.name: {"launches": 1, **reads}}


@pytest.mark.everywhere
def test_message_passing_counts_under_its_backend_alone(device, backend):
    g = graph.rand_graph(10, 30).to(device)
    x = torch.ones(10, 4, device=device)
    assert set(counted(lambda: graph.ops.copy_u_sum(g, x))) == {backend.name}
    again = counted(lambda: graph.ops.copy_u_sum(g, x))[backend.name]
    assert again["launches"] > 0
    assert again["bytes_to_host"] == 0


@pytest.mark.everywhere
def test_boosting_counts_under_its_backend_alone(device, backend):
    x = np.random.default_rng(0).normal(size=(200, 3))
    params = {"device": device, "verbose": -1}
    added = counted(lambda: boost.train(params, boost.Dataset(x, x[:, 0]), 2))
    assert set(added) == {backend.name}
    assert added[backend.name]["launches"] > 0
