"""Training under DistributedDataParallel, in two processes that talk through gloo."""

import datetime
import os

import pytest
import torch
import torch.distributed as dist
from graph_support import graph_of, random_edges
from torch.nn.parallel import DistributedDataParallel

import tanglewood.graph as dgl
from tanglewood.graph.dataloading import DataLoader, GraphDataLoader, NeighborSampler
from tanglewood.graph.multiprocessing import load_shared

ITEMS = 33  # one process's share is a whole number of batches, and the other's is one more


def make_graph():
    g = graph_of(random_edges(ITEMS, 200_000), ITEMS)
    g.ndata["h"] = torch.randn(ITEMS, 4)
    return g, os.getpid()


def train(loader, device, read):
    """Returns the items of each batch of two epochs, and the weights after them."""
    model = DistributedDataParallel(dgl.nn.SAGEConv(4, 1, "mean").to(device))
    optimizer, epochs = torch.optim.SGD(model.parameters(), 0.01), []
    for epoch in range(2):
        loader.set_epoch(epoch)
        epochs.append([])
        for g, items in map(read, loader):
            model(g, g.srcdata["h"]).square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()
            epochs[-1].append(items.tolist())
    return epochs, [parameter.tolist() for parameter in model.parameters()]


def work(rank, folder, device):
    wait = datetime.timedelta(minutes=5)
    dist.init_process_group("gloo", f"file://{folder}/meeting", wait, 2, rank)
    torch.manual_seed(rank)
    g, maker = load_shared(make_graph)
    g.ndata["x"][rank] = -1
    dist.barrier()
    found = {"maker": maker, "written": g.ndata["x"][:3].tolist()}
    try:
        load_shared(lambda: 1 / 0)
    except (ZeroDivisionError, dgl.DGLError) as error:
        found["error"] = str(error)

    options = {"use_ddp": True, "batch_size": 4, "shuffle": True}
    sampler = NeighborSampler([3])
    loader = DataLoader(g, g.nodes(), sampler, device, use_uva=device != "cpu", **options)
    found["nodes"] = train(loader, device, lambda batch: (batch[2][0], batch[1]))
    molecules = [(g.subgraph([i, (i + 1) % ITEMS]), i) for i in range(ITEMS)]
    loader = GraphDataLoader(molecules, **options)
    found["graphs"] = train(loader, device, lambda batch: (batch[0].to(device), batch[1]))
    torch.save(found, f"{folder}/{rank}")
    dist.destroy_process_group()


@pytest.fixture(scope="module")
def results(tmp_path_factory, device):
    if device not in ("cpu", "cuda"):
        pytest.skip(f"gloo does not serve {device}")
    folder = tmp_path_factory.mktemp("processes")
    torch.multiprocessing.spawn(work, (folder, device), 2)
    return [torch.load(folder / str(rank)) for rank in range(2)]


@pytest.mark.parametrize("kind", ["nodes", "graphs"])
def test_each_item_is_visited_once_an_epoch_and_the_models_stay_equal(results, kind):
    (first, weights), (second, other_weights) = (found[kind] for found in results)
    assert weights == other_weights
    assert first[0] != first[1]
    for ours, theirs in zip(first, second):
        assert len(ours) == len(theirs) == 4
        assert sorted(item for batch in ours + theirs for item in batch) == list(range(ITEMS))


def test_one_process_loads_the_graph_and_both_share_its_memory(results):
    assert results[0]["maker"] == results[1]["maker"]
    assert [found["written"] for found in results] == [[-1, -1, 3]] * 2


def test_a_failure_to_load_is_an_error_in_both(results):
    assert all("division by zero" in found["error"] for found in results)


def test_use_ddp_needs_a_process_group():
    with pytest.raises(dgl.DGLError, match="init_process_group"):
        GraphDataLoader([], use_ddp=True)
