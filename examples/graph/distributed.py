"""GraphSAGE on samples of Cora, in several processes:

    torchrun --standalone --nproc-per-node 2 examples/graph/distributed.py

Each training node goes to one process, once an epoch. The features stay in host memory, in one
file that the processes of a machine all map, and only a batch's rows go to the device.
"""

import os
import tempfile
from pathlib import Path

import citations
import common
import torch
from torch import distributed

import tanglewood.graph as dgl


def start(kind):
    """Join the other processes, and return this one's device."""
    count = 1 if kind == "cpu" else torch.accelerator.device_count()
    device = torch.device(kind, int(os.environ["LOCAL_RANK"]) % count)
    # NCCL wants a GPU for each process.
    has_nccl = kind == "cuda" and count >= int(os.environ["LOCAL_WORLD_SIZE"])
    if kind == "cuda":
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if has_nccl else "gloo")
    return device


def load_shared():
    """The first process of each machine loads the data, and all map what it has saved."""
    is_first = os.environ["LOCAL_RANK"] == "0"
    folders = [None] * distributed.get_world_size()
    with tempfile.TemporaryDirectory() as own:
        if is_first:
            g, *ids = common.load_cora()
            torch.save([g.edges(), dict(g.ndata), ids], Path(own, "cora.pt"))
        distributed.all_gather_object(folders, own)
        first = distributed.get_rank() - int(os.environ["LOCAL_RANK"])
        edges, features, ids = torch.load(Path(folders[first], "cora.pt"), mmap=True)
        distributed.barrier()  # a mapping outlives its file
    g = dgl.graph(edges, num_nodes=len(features["feat"]))
    g.ndata.update(features)
    return g, *ids


def main():
    options = common.make_parser(__doc__, epochs=100).parse_args()
    device = start(options.device.type)
    g, train_ids, test_ids = load_shared()
    sizes = g.ndata["feat"].shape[1], int(g.ndata["label"].max()) + 1
    sampler = dgl.dataloading.NeighborSampler(
        [10, 10], prefetch_node_feats=["feat"], prefetch_labels=["label"]
    )
    for seed in common.seeds(options.seeds):
        loader = dgl.dataloading.DataLoader(
            g, train_ids, sampler, device, use_ddp=True, ddp_seed=seed, batch_size=35, shuffle=True
        )
        model = citations.Classifier("sage", *sizes, sampled=True).to(device)
        replica = torch.nn.parallel.DistributedDataParallel(model)
        optimizer = torch.optim.Adam(model.parameters(), 0.01, weight_decay=5e-4)
        for epoch in range(options.epochs):
            loader.set_epoch(epoch)
            for _, _, blocks in loader:
                citations.learn(replica, optimizer, blocks)
        if distributed.get_rank() == 0:
            score = citations.accuracy(model.cpu(), g, test_ids)
            print(f"{distributed.get_world_size()} processes: test accuracy {score:.3f}")
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
