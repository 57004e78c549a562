"""Neighbour sampling where the graph is, alone and as an epoch of GraphSAGE."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

import tanglewood.graph
from benchmarks.graph import models, timing
from benchmarks.graph.session import Session
from benchmarks.workloads.graphs import Graph

ROWS = ("sampling", "sampled-epoch")
FANOUTS, BATCH = [15, 10, 5], 1024
TRAINING_SHARE = 0.08  # as in ogbn-products


def compare(session: Session, name: str, graph: Graph) -> None:
    if not session.wants(*ROWS):
        return
    # With 32-bit ids, DGL's sampler for several CPU threads loses nodes from its second batch on.
    idtype = torch.int64 if session.device.type == "cpu" else torch.int32
    edges = session.tensor(graph.src).to(idtype), session.tensor(graph.dst).to(idtype)
    seeds = torch.arange(int(TRAINING_SHARE * graph.num_nodes), device=session.device).to(idtype)
    widths = [graph.x.shape[1], 256, 256, graph.num_classes]
    torch.manual_seed(0)
    weights = models.build(tanglewood.graph, "sage", widths).state_dict()
    x, y = session.tensor(graph.x), session.tensor(graph.y)

    def measure(api: Any) -> dict[str, tuple[float, Tensor]]:
        """Each row's time, and a total that only chance sets apart from another library's."""
        g = api.graph(edges, num_nodes=graph.num_nodes)
        g.ndata.update({"x": x, "y": y})
        sampler = api.dataloading.NeighborSampler(FANOUTS)
        loader = api.dataloading.DataLoader(g, seeds, sampler, batch_size=BATCH, shuffle=True)
        model = models.build(api, "sage", widths).to(session.device)
        model.load_state_dict(weights)
        optimizer = torch.optim.Adam(model.parameters(), fused=True)

        def sample() -> Tensor:
            sizes = [(blocks[0].num_edges(), len(inputs)) for inputs, _, blocks in loader]
            return torch.tensor(sizes).sum(0).double()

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

        results = {}
        for row, epoch in zip(ROWS, (sample, train)):
            if session.wants(row):
                total = epoch()
                results[row] = timing.step_time(epoch, session.device, session.seconds), total
        return results

    jobs = {library: partial(measure, api) for library, api in session.dgl_apis.items()}
    results, failures = session.each(f"sampling {name}", jobs)
    for row in filter(session.wants, ROWS):
        totals = {library: [result[row][1]] for library, result in results.items()}
        agreement = session.agreement(f"{row}, {name}", totals, 0.1)
        times = {library: result[row][0] for library, result in results.items()}
        session.report.add(row, name, "ms", times, failures, agreement, f"{len(seeds):,} seeds")
