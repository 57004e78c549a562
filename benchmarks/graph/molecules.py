"""An epoch on small graphs: two GCN layers of 400 and a sum, in batches of 128."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

import tanglewood.graph
from benchmarks.graph import models, pyg, timing
from benchmarks.graph.session import Session
from benchmarks.workloads.graphs import Molecule

ROWS = ("collated", "batched", "captured")
BATCH, WIDTHS, TASKS = 128, [30, 400, 400], 12


@dataclass
class Library:
    members: list[Any]
    collate: Callable[[Sequence[Any]], Any]  # on the host, and then to the device
    stack: nn.Module
    embed: Callable[[nn.Module, Any], Tensor]  # a row for each molecule of a batch


def _edges(molecule: Molecule) -> Tensor:
    bonds = torch.stack([torch.from_numpy(molecule.src), torch.from_numpy(molecule.dst)])
    return torch.cat([bonds, torch.arange(len(molecule.x), dtype=torch.int32).expand(2, -1)], 1)


def _with_dgl_api(api: Any, molecules: list[Molecule], ours: Any, device: Any) -> Library:
    def member(molecule: Molecule) -> Any:
        g = api.graph(tuple(_edges(molecule)), num_nodes=len(molecule.x))
        g.ndata["x"] = torch.from_numpy(molecule.x)
        return g

    stack, pool = models.build(api, "gcn", WIDTHS), api.nn.SumPooling()
    stack.load_state_dict(ours.state_dict())
    return Library(
        [member(molecule) for molecule in molecules],
        lambda members: api.batch(members).to(device),
        stack,
        lambda stack, g: pool(g, stack(g, g.ndata["x"]).relu()),
    )


def _with_pyg(molecules: list[Molecule], ours: Any, device: Any) -> Library:
    from torch_geometric.data import Batch, Data
    from torch_geometric.nn import global_add_pool as pool

    return Library(
        [Data(torch.from_numpy(molecule.x), _edges(molecule).long()) for molecule in molecules],
        lambda members: Batch.from_data_list(members).to(device),
        pyg.build("gcn", WIDTHS, ours, normalize=True),
        lambda stack, g: pool(stack(g.edge_index, g.x).relu(), g.batch, g.num_graphs),
    )


def _edgeless(molecules: list[Molecule], device: Any) -> Library:
    return Library(
        [torch.from_numpy(molecule.x) for molecule in molecules],
        lambda members: (torch.cat(members).to(device), len(members)),
        models.edgeless("gcn", WIDTHS),
        lambda stack, batch: stack(None, batch[0]).relu()[: batch[1]],
    )


def _measure(
    session: Session, make: Callable[[], Library], head: nn.Module, labels: Tensor, captures: bool
) -> dict[str, Any]:
    library, device = make(), session.device
    stack, head = library.stack.to(device), copy.deepcopy(head).to(device)
    weights = [*stack.parameters(), *head.parameters()]
    optimizer = torch.optim.Adam(weights, fused=True)

    def batches() -> Any:
        for first in range(0, len(labels), BATCH):
            part = slice(first, first + BATCH)
            yield library.collate(library.members[part]), labels[part].to(device)

    def step(g: Any, y: Tensor) -> Tensor:
        optimizer.zero_grad()
        logits = head(library.embed(stack, g))
        nn.functional.binary_cross_entropy_with_logits(logits, y).backward()
        optimizer.step()
        return logits.detach()

    def time(epoch: timing.Work) -> float:
        return timing.step_time(epoch, device, session.seconds)

    fixed = list(batches())
    result: dict[str, Any] = {"logits": [step(*fixed[0])]}
    if session.wants("collated"):
        result["collated"] = time(lambda: [step(*batch) for batch in batches()])
    if session.wants("batched", "captured"):
        result["batched"] = time(lambda: [step(*batch) for batch in fixed])
    if session.wants("captured") and captures and device.type == "cuda":
        optimizer = torch.optim.Adam(weights, fused=True, capturable=True)
        graphs = _capture([partial(step, *batch) for batch in fixed])
        result["captured"] = time(lambda: [graph.replay() for graph in graphs])
    return result


def _capture(steps: list[Any]) -> list[torch.cuda.CUDAGraph]:
    graphs, pool = [torch.cuda.CUDAGraph() for _ in steps], torch.cuda.graph_pool_handle()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        steps[0]()
        torch.cuda.synchronize()
        for graph, step in zip(graphs, steps):
            graph.capture_begin(pool)
            step()
            graph.capture_end()
    return graphs


def compare(session: Session, molecules: list[Molecule]) -> None:
    if not session.wants(*ROWS):
        return
    torch.manual_seed(0)
    ours, head = models.build(tanglewood.graph, "gcn", WIDTHS), nn.Linear(WIDTHS[-1], TASKS)
    labels = torch.stack([torch.from_numpy(molecule.y) for molecule in molecules])
    arguments = molecules, ours, session.device
    makers = {
        name: partial(_with_dgl_api, api, *arguments) for name, api in session.dgl_apis.items()
    }
    if "pyg" in session.modules:
        makers["pyg"] = partial(_with_pyg, *arguments)
    # DGL reads the device in every layer, so its step cannot be captured.
    jobs = {
        n: partial(_measure, session, make, head, labels, n != "dgl") for n, make in makers.items()
    }
    results, failures = session.each("molecules", jobs)
    floors = _measure(session, partial(_edgeless, molecules, session.device), head, labels, True)
    agreement = session.agreement("molecules", {n: r["logits"] for n, r in results.items()})
    for row in filter(session.wants, ROWS):
        times = {name: result[row] for name, result in results.items() if row in result}
        speeds = ", ".join(f"{1000 * len(molecules) / time:,.0f}" for time in times.values())
        notes = failures, agreement, f"{speeds} molecules/s"
        session.report.add(f"epoch, {row}", "molecules", "ms", times, *notes, floor=floors.get(row))
