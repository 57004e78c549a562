"""What goes wrong around a graph: too little memory, a fork, a long run."""

import gc
import multiprocessing
import sys
from itertools import pairwise
from statistics import median

import pytest
import torch
from graph_support import graph_of, random_edges, small

import tanglewood.graph as dgl

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="relies on how Linux gives memory")


@on_linux
def test_running_out_of_memory_gives_the_size_and_the_next_call_works(device):
    loops = torch.zeros(2**23, dtype=torch.int32, device=device)
    g = dgl.graph((loops, loops))
    with pytest.raises(RuntimeError, match=r"(?i)tried to allocate (140737488355328|131072)"):
        dgl.ops.copy_u(g, torch.ones(1, 2**22, device=device)).data_ptr()
    assert dgl.ops.copy_u_sum(g, torch.ones(1, device=device)).item() == 2**23


def add_up(g):
    return dgl.ops.copy_u_sum(g.sample_neighbors(g.nodes(), -1), torch.ones(g.num_nodes(), 8)).sum()


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
@pytest.mark.forks
def test_the_cpu_works_after_a_fork():
    g = dgl.rand_graph(5000, 200_000)
    assert add_up(g) == 1_600_000
    # As in torch's own workers, since its OpenMP threads do not survive a fork.
    with multiprocessing.get_context("fork").Pool(1, torch.set_num_threads, [1]) as pool:
        assert pool.apply_async(add_up, [g]).get(120) == 1_600_000


def memory_in_use(device):
    gc.collect()
    with open("/proc/self/statm") as file:
        resident = int(file.read().split()[1]) * 4096
    return resident + (0 if device == "cpu" else torch.get_device_module(device).memory_allocated())


@on_linux
@pytest.mark.parametrize("steps", [300, pytest.param(10_000, marks=pytest.mark.slow)])
def test_memory_stays_flat_while_training(device, steps):
    """A step that kept its block would keep more than 100 kB."""
    whole = graph_of(random_edges(2000, 20_000), 2000, device)
    sampler, layer = dgl.dataloading.NeighborSampler([10]), dgl.nn.SAGEConv(1, 4, "pool").to(device)

    def train(count):
        for _ in range(count):
            block = sampler.sample(whole, whole.nodes())[2][0]
            batch = dgl.batch([small(device)] * 2)
            pooled = dgl.nn.SumPooling()(batch, layer(batch, batch.ndata["x"].view(-1, 1)))
            (layer(block, block.srcdata["x"].view(-1, 1)).sum() + pooled.sum()).backward()
        return memory_in_use(device)

    # A leak shows in every third of the run, and an allocator's new arena in one alone.
    used = [train(count) for count in (100, *[steps // 3] * 3)]
    assert median(after - before for before, after in pairwise(used)) < 10e6 / 3
