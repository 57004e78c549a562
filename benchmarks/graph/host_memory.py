"""A sampled epoch on a graph that stays in host memory, with a quarter of its size on the GPU."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

import tanglewood.graph
from benchmarks.graph import models, timing
from benchmarks.graph.sampling import FANOUTS
from benchmarks.graph.session import Session
from benchmarks.workloads.graphs import Graph

ROWS = ("uva-epoch",)
BATCH, STEPS = 128, 400  # the rows of two batches must fit beside the model
WIDTH = 768  # as a language model gives them


def compare(session: Session, name: str, graph: Graph) -> None:
    if not session.wants(*ROWS) or session.device.type != "cuda":
        return
    edges = torch.from_numpy(graph.src), torch.from_numpy(graph.dst)
    x = torch.from_numpy(graph.x)[:, torch.arange(WIDTH) % graph.x.shape[1]].contiguous()
    seeds = torch.arange(min(BATCH * STEPS, graph.num_nodes), device=session.device).int()
    widths = [WIDTH, 256, 256, graph.num_classes]
    torch.manual_seed(0)
    weights = models.build(tanglewood.graph, "sage", widths).state_dict()
    size = x.nbytes + 2 * edges[0].nbytes

    def measure(api: Any) -> tuple[float, Tensor]:
        g = api.graph(edges, num_nodes=graph.num_nodes)
        g.ndata.update({"x": x, "y": torch.from_numpy(graph.y)})
        if api is not tanglewood.graph:
            g = g.formats("csc")  # or DGL would build and lock all three formats
        sampler = api.dataloading.NeighborSampler(
            FANOUTS, prefetch_node_feats=["x"], prefetch_labels=["y"]
        )
        loader = api.dataloading.DataLoader(
            g, seeds, sampler, session.device, batch_size=BATCH, shuffle=True, use_uva=True
        )
        model = models.build(api, "sage", widths).to(session.device)
        model.load_state_dict(weights)
        optimizer = torch.optim.Adam(model.parameters(), fused=True)

        def train() -> Tensor:
            losses = []
            for _, _, blocks in loader:
                logits = model(blocks, blocks[0].srcdata["x"])
                loss = nn.functional.cross_entropy(logits, blocks[-1].dstdata["y"])
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                losses.append(loss.detach())
            return torch.stack(losses).mean()

        loss = train()
        return timing.step_time(train, session.device, session.seconds), loss

    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(size / 4 / torch.cuda.mem_get_info()[1])
    jobs = {library: partial(measure, api) for library, api in session.dgl_apis.items()}
    results, failures = session.each(f"UVA, {name}", jobs)
    torch.cuda.set_per_process_memory_fraction(1.0)
    agreement = session.agreement(f"UVA, {name}", {k: [v[1]] for k, v in results.items()}, 0.1)
    times = {library: result[0] for library, result in results.items()}
    session.report.add(*ROWS, name, "ms", times, failures, agreement, f"{size / 1e9:.1f} GB")
