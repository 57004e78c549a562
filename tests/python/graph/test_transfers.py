"""Copies to `mps` do not wait, and every wait that remains is counted."""

import os
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import pytest
import torch
import torch_mps
from graph_support import graph_of, random_edges, small
from torch.utils._python_dispatch import TorchDispatchMode

import tanglewood
import tanglewood.graph as dgl
from tanglewood._sparse import bridge, transfer
from tanglewood._sparse.mps import Stream, Uploads
from tanglewood.graph.frame import Frame
from tanglewood.graph.sampling import _weighted


class LaggingCopies(TorchDispatchMode):
    """Notes each copy that does not block, with a weak reference to its source."""

    def __init__(self):
        super().__init__()
        self.sources = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op is torch.ops.aten.copy_.default and args[2:] == (True,):
            assert args[0].stride() == args[1].stride(), "or torch would block"
            self.sources.append(weakref.ref(args[1]))
        return op(*args, **(kwargs or {}))


@pytest.fixture
def mps():
    """The events of the stand-in for `torch.mps`."""
    queue = SimpleNamespace(recorded=0, passed=0)
    queue.Event = lambda: torch_mps.Event(queue)
    return queue


def test_a_source_stays_as_it_was_until_the_device_has_read_it(mps):
    stream, data = Stream(mps, torch.device("cpu")), bytearray(4)
    target = torch.zeros(8, dtype=torch.uint8)
    with LaggingCopies() as copies:
        for number in range(10):
            data[0] = number
            stream.write((target, 4, 4), data)
            data[0] = 99
            unread = [source()[0].item() for source in copies.sources[mps.passed :]]
            assert unread == list(range(mps.passed, number + 1))
    assert target.tolist() == [0, 0, 0, 0, 9, 0, 0, 0]
    assert sum(source() is not None for source in copies.sources) == torch_mps.EVENTS_BEHIND + 1


def test_threads_drop_each_finished_upload_once(mps):
    uploads, meeting = Uploads(mps), threading.Barrier(2)

    def copy(_=None):
        uploads.copy(torch.zeros(1), torch.ones(1))

    def query():
        with suppress(threading.BrokenBarrierError):  # as it is, if the other thread is kept out
            meeting.wait(0.05)
        return True

    copy()
    uploads._pending[0][0].query = query
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(copy, range(2)))
    assert len(uploads._pending) == 2


def test_a_move_to_mps_is_queued_or_else_counted(mps, monkeypatch):
    class Device(str):
        """The CPU to torch, and mps to us."""

        type = "mps"

    waits, uploads, there = [], Uploads(mps), Device("cpu")
    monkeypatch.setattr(transfer, "_uploads", lambda: uploads)
    monkeypatch.setattr(tanglewood._core.graph, "count_wait", lambda *call: waits.append(call))
    x = torch.rand(3, 2).t()
    with LaggingCopies() as copies:
        assert torch.equal(transfer.moved(x, there, dtype=torch.half, non_blocking=True), x.half())
        assert (len(copies.sources), waits) == (1, [])
        assert transfer.moved(x.requires_grad_(), there).requires_grad
        monkeypatch.setattr(transfer, "_MAX_STAGED_BYTES", 8)
        transfer.moved(x.detach(), there)
        assert (len(copies.sources), waits) == (1, [(there, 0)] * 2)


def test_a_feature_moves_when_it_is_first_read():
    frame = Frame({"x": torch.arange(4.0)}).to("meta", dtype=torch.half).subframe(torch.tensor([2]))
    assert (frame["x"].device.type, frame["x"].dtype, len(frame["x"])) == ("meta", torch.half, 1)


@pytest.fixture
def waits(device):
    if device == "cpu" and os.environ.get("TANGLEWOOD_BACKEND") != "metal-emulator":
        pytest.skip("this needs a GPU, or the stand-in for mps")
    return lambda: sum(counts["waits"] for counts in tanglewood.counters().values())


@pytest.mark.everywhere
def test_a_new_batch_and_its_readout_wait_for_nothing(device, waits):
    members = [graph_of([(0, 0)], nodes, device) for nodes in (3, 1, 2)]
    before = waits()
    g = dgl.batch(members)
    sums, sizes = dgl.sum_nodes(g, "x"), g.batch_num_nodes()
    assert waits() == before
    assert (sums.tolist(), sizes.tolist()) == ([6, 1, 3], [3, 1, 2])


@pytest.mark.everywhere
def test_a_check_that_reads_the_device_is_counted(device, waits):
    g, norm = small(device), dgl.nn.EdgeWeightNorm()
    norm(g, g.edata["w"])
    before = waits()
    norm(g, g.edata["w"])
    assert waits() == before + 1


@pytest.mark.everywhere
def test_a_relation_of_a_block_waits_only_for_its_own_making(device, waits):
    def cost(names):
        g = dgl.heterograph({("a", name, "a"): ([0, 2], [1, 1]) for name in names}, device=device)
        dgl.to_block(g, [1, 2])
        before = waits()
        dgl.to_block(g, [1, 2])
        return waits() - before

    assert (cost("r"), cost("rstu")) == (3, 6)


@pytest.mark.everywhere
def test_a_sampled_layer_waits_only_for_its_numbers_of_edges_and_sources(device, waits):
    g, seeds = graph_of(random_edges(20, 100), 20, device), torch.arange(3, device=device)
    sampler = dgl.dataloading.NeighborSampler([2, 2, 2])
    sampler.sample(g, seeds)
    before = waits()
    sampler.sample(g, seeds)
    assert waits() - before == 1 + 3 * 2  # and once, to check the seeds


@pytest.mark.parametrize("replace", [False, True])
def test_weights_converted_whole_give_the_same_sample(monkeypatch, replace):
    g, samples = graph_of(random_edges(20, 300), 20), []
    g.edata["p"] = torch.arange(300) % 5
    for whole in (False, True):
        monkeypatch.setattr(_weighted, "_converts_whole", lambda *_, whole=whole: whole)
        dgl.seed(0)
        part = g.sample_neighbors([7, 0, 7], 3, prob="p", replace=replace, exclude_edges=[3, 6])
        samples.append(part.edata[dgl.EID].tolist())
    assert samples[0] == samples[1]


@pytest.mark.parametrize("version", ["2.7.1", "2.8.0a0+git0123456"])
def test_an_old_torch_is_refused_on_mps(monkeypatch, version):
    monkeypatch.setattr(torch, "__version__", version)
    with pytest.raises(tanglewood.DeviceUnavailable, match=r"torch 2\.9 or later.*2\.[78]"):
        bridge.route(torch.device("mps", 0))


@pytest.mark.parametrize("version", ["2.9.0", "2.10.0.dev20251001"])
def test_a_later_torch_is_taken(monkeypatch, version):
    monkeypatch.setattr(torch, "__version__", version)
    monkeypatch.setattr(bridge, "mps_backend", lambda mps, chip, device, name: name)
    assert bridge.route(torch.device("mps", 0)).backend == "metal"


def test_autocast_does_not_narrow_sampling_weights(device):
    relation = graph_of([(0, 1), (0, 2)], 3, device)._relation()
    weights = torch.tensor([2.0**20, 2.0**22], device=device)
    with torch.autocast(torch.device(device).type, torch.half):
        assert _weighted.relative(relation, "src", weights).tolist() == [0.25, 1]


def test_integers_that_need_float64_are_refused_on_mps():
    class OnMps(torch.Tensor):
        is_mps = True

    g = dgl.graph(([0], [1]))
    g.edata["n"] = torch.tensor([2**24 + 1]).as_subclass(OnMps)
    with pytest.raises(dgl.DGLError, match=r"beyond 2\^24 on mps"):
        dgl.add_self_loop(g, fill_data="max")
