import copy
import gc

import numpy as np
import pytest
import torch
from graph_support import contents, graph_of, lists, random_edges

import tanglewood.graph as dgl
from tanglewood import _system
from tanglewood._sparse.host_memory import reads_host_memory
from tanglewood.graph._graph import uva
from tanglewood.graph._graph.row_cache import RowCache
from tanglewood.graph.dataloading import DataLoader, LazyFeature, NeighborSampler, Sampler


@pytest.mark.everywhere
@pytest.mark.parametrize("shape", [(17,), (4, 10)])
def test_the_cache_takes_the_most_used_rows_and_notices_writes(device, shape):
    table = torch.randn(50, *shape, device=device)
    cache = RowCache(table, table, lambda: 2 * table[0].nbytes)
    for step in range(10):
        ids = torch.tensor([30, 7, step, 30], device=device)
        assert torch.equal(cache.gather(ids), table[ids])
    before = table.clone()
    table.data.add_(1)  # a write that torch does not count shows which rows come from the cache
    everything = torch.arange(50, device=device)
    stale = (cache.gather(everything) == before).flatten(1).all(1)
    assert stale.nonzero().flatten().tolist() == [7, 30]
    table.add_(1)
    for _ in range(3):
        assert torch.equal(cache.gather(everything), table)


@pytest.fixture
def large(device, monkeypatch):
    """A graph in host memory, for which the GPU has no room."""
    if device != "cuda":
        pytest.skip("only CUDA reads host memory")
    monkeypatch.setattr(uva, "spare_bytes", lambda _: 1 << 20)
    g = dgl.rand_graph(150_000, 1_000_000)
    g.ndata.update(x=torch.randn(150_000, 20), y=torch.arange(150_000))
    g.edata["w"] = torch.rand(1_000_000)
    return g


def epoch(loader):
    dgl.seed(1)
    return [contents(blocks[0]) for *_, blocks in loader]


@pytest.mark.hardware
@pytest.mark.parametrize("gpu_cache", [None, {"node": {"x": 50}}])
def test_a_graph_is_sampled_where_it_lies(large, gpu_cache):
    options = torch.arange(40) % 10, NeighborSampler([2, 2], prob="w"), "cuda"
    before = torch.cuda.memory_allocated()
    loader = DataLoader(large, *options, batch_size=2, use_uva=True, gpu_cache=gpu_cache)
    for _ in range(2):
        assert epoch(loader) == epoch(DataLoader(large, *options, batch_size=2))
        large.ndata["x"].numpy()[:] += 1
    assert torch.cuda.memory_allocated() - before < 4 << 20
    assert large.ndata["x"].is_pinned()
    del loader
    gc.collect()
    assert not large.ndata["x"].is_pinned()


@pytest.mark.hardware
def test_workers_can_read_a_graph_that_the_gpu_reads(large):
    options = torch.arange(8), NeighborSampler([2], prob="w", prefetch_node_feats=["x"]), "cuda"
    loader = DataLoader(large, *options, batch_size=4, use_uva=True)
    assert epoch(loader) == epoch(DataLoader(large, *options, batch_size=4, num_workers=1))


@pytest.mark.hardware
@pytest.mark.filterwarnings("ignore:The given NumPy array is not writable")
def test_a_feature_in_a_mapped_file(large, tmp_path):
    np.save(tmp_path / "x.npy", large.ndata["x"].numpy())
    options = torch.arange(8), NeighborSampler([2]), "cuda"
    expected = epoch(DataLoader(large, *options, batch_size=4))
    large.ndata["x"] = torch.from_numpy(np.load(tmp_path / "x.npy", mmap_mode="r"))
    assert epoch(DataLoader(large, *options, batch_size=4, use_uva=True)) == expected


@pytest.mark.hardware
def test_features_that_overlap_move_or_change(large):
    table = np.random.rand(300_000, 20).astype(np.float32)
    for name, first in ("a", 0), ("b", 0), ("c", 100_000):
        large.ndata[name] = torch.from_numpy(table[first : first + 150_000])
    large.ndata["small"] = torch.zeros(150_000, dtype=torch.uint8)
    loader = DataLoader(large, torch.arange(24), NeighborSampler([2]), "cuda", use_uva=True)
    for _ in range(2):
        for step, (inputs, _, (block,)) in enumerate(loader):
            for name, whole in large.ndata.items():
                assert torch.equal(block.srcdata[name].cpu(), whole[inputs.cpu()])
            large.ndata["small"].add_(1)
            if step % 11 == 10:
                large.ndata["x"].share_memory_().add_(1)
    before = torch.cuda.memory_allocated()
    other = copy.deepcopy(loader._view), copy.deepcopy(loader._sampling)
    assert other[1].graph is None
    assert torch.cuda.memory_allocated() == before


@pytest.mark.hardware
def test_a_pinned_graph_is_sampled_where_its_seeds_are(large):
    def draws(g, seeds):
        dgl.seed(1)
        frontier = dgl.sampling.sample_neighbors(g, seeds, 2)
        walks, _ = dgl.sampling.random_walk(g, seeds, length=4, prob="w")
        assert frontier.device == walks.device == seeds.device
        return lists([frontier.edata["w"], walks, *g.find_edges(seeds), g.in_degrees(seeds)])

    seeds = torch.arange(9)
    assert draws(large, seeds) == draws(large.pin_memory_(), seeds.cuda())


@pytest.mark.parametrize(
    ("gpu_cache", "message"), [({"nodes": {}}, "'node' and 'edge'"), ({"edge": {"x": 1}}, "'x'")]
)
def test_a_cache_of_what_is_not_there(gpu_cache, message):
    with pytest.raises(dgl.DGLError, match=message):
        DataLoader(graph_of([(0, 1)], 2), [0], NeighborSampler([1]), gpu_cache=gpu_cache)


def test_a_sampler_asks_for_lazy_features(device):
    class Parts(Sampler):
        def sample(self, g, seeds):
            part = g.subgraph(seeds)
            part.ndata["own"] = LazyFeature("x")
            part.ndata["next"] = LazyFeature("x", seeds + 1)
            part.edata["w"] = LazyFeature()
            return part

    g = graph_of(random_edges(5, 9), 5)
    (part,) = DataLoader(g, [3, 0], Parts(), device, batch_size=2)
    assert lists([part.ndata["own"], part.ndata["next"]]) == [[4, 1], [5, 2]]
    with pytest.raises(dgl.DGLError, match="the ids of 'next' holds the id 5"):
        list(DataLoader(g, [4], Parts()))
    with pytest.raises(dgl.DGLError, match="only a sampler that a DataLoader runs"):
        Parts().sample(g, torch.tensor([0]))


def test_the_drivers_of_windows_are_not_given_the_host_s_addresses(monkeypatch):
    monkeypatch.setattr(_system, "WINDOWS", True)
    assert not reads_host_memory(torch.device("cuda"))
