"""Time unedited PyG programs with tanglewood's message passing against without.

Every row runs on PyG alone first. Then PyG is patched, and the same code runs again. All is float32
without TF32, and a ratio of more than 1 is in our favour. The exit status is 1 if results disagree.

  steps      full-graph training on arxiv: three layers of 256, and eight heads for attention
  once       one layer, forward and backward, on a graph that is never used again
  molecules  an epoch in batches of 128, each new to the device
  reddit     the memory of a full-graph GAT step, on CUDA and with tanglewood alone
"""

import argparse
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import pairwise, product
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from benchmarks.graph import timing
from benchmarks.graph.session import TOLERANCE, machine
from benchmarks.report import OURS, Report
from benchmarks.workloads import graphs
from tanglewood._pyg.message_passing import costs, install

ROWS = "steps", "once", "molecules", "reddit"
LAYERS = "gcn", "sage", "gin", "gat", "gatv2", "transformer"


class Measured(NamedTuple):
    milliseconds: float
    gigabytes: float | None = None
    logits: Tensor | None = None


def layer(name: str, inputs: int, outputs: int, heads: int, **options: Any) -> nn.Module:
    from torch_geometric import nn as gnn

    if name == "gin":
        return gnn.GINConv(
            nn.Sequential(nn.Linear(inputs, outputs), nn.ReLU(), nn.Linear(outputs, outputs))
        )
    if name in ("gcn", "sage"):
        return {"gcn": gnn.GCNConv, "sage": gnn.SAGEConv}[name](inputs, outputs)
    kind = {"gat": gnn.GATConv, "gatv2": gnn.GATv2Conv, "transformer": gnn.TransformerConv}[name]
    return kind(inputs, outputs // heads, heads=heads, **options)


class Model(nn.Module):
    def __init__(self, name: str, widths: list[int], **options: Any) -> None:
        super().__init__()
        torch.manual_seed(0)
        heads = [8] * (len(widths) - 2) + [1]
        sizes = zip(pairwise(widths), heads)
        self.layers = nn.ModuleList(layer(name, *pair, count, **options) for pair, count in sizes)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        for each in self.layers[:-1]:
            x = each(x, edge_index).relu()
        return self.layers[-1](x, edge_index)


def trainer(model: Any, loss: Callable[..., Tensor]) -> Callable[..., Tensor]:
    optimizer = torch.optim.Adam(model.parameters(), fused=True)

    def step(forward: Callable[[], Tensor], y: Tensor) -> Tensor:
        optimizer.zero_grad()
        loss(logits := forward(), y).backward()
        optimizer.step()
        return logits.detach()

    return step


def full_graph(name: str, scale: float, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    made = graphs.graph(name, scale)
    x, y, *ends = (torch.from_numpy(a).to(device) for a in (made.x, made.y, made.src, made.dst))
    return x, torch.stack(ends).long(), y


arxiv = cache(partial(full_graph, "arxiv"))


def steps(options: Any, name: str, compiled: bool) -> Measured:
    x, edge_index, y = arxiv(options.scale, options.device)
    model: Any = Model(name, [x.shape[1], 256, 256, 40]).to(options.device)
    if compiled:
        torch.compiler.reset()  # or an earlier model's shapes would make these dynamic
        model = torch.compile(model)
    step = partial(trainer(model, nn.functional.cross_entropy), lambda: model(x, edge_index), y)
    logits = step()
    gigabytes = timing.peak_gigabytes(step, options.device)
    return Measured(timing.step_time(step, options.device, options.seconds), gigabytes, logits)


def once(options: Any, name: str, share: float, width: int) -> Measured:
    x, edge_index, _ = arxiv(options.scale * share, options.device)
    x = torch.ones(len(x), width, device=options.device, requires_grad=True)
    conv = layer(name, width, width, 4).to(options.device)

    def step() -> None:
        conv(x, edge_index.clone()).square().sum().backward()

    step()
    return Measured(timing.step_time(step, options.device, options.seconds / 3))


@cache
def molecule_batches(scale: float) -> list[tuple[Tensor, ...]]:
    batches = []
    for batch in graphs.molecule_batches(graphs.molecules(scale)):
        x, y, sizes, *ends = map(
            torch.from_numpy, (batch.x, batch.y, batch.sizes, batch.src, batch.dst)
        )
        batches.append((x, torch.stack(ends).long(), torch.repeat_interleave(sizes), y))
    return batches


def molecules(options: Any, name: str) -> Measured:
    from torch_geometric.nn import global_mean_pool

    model = Model(name, [30, 128, 128, 12]).to(options.device)
    step = trainer(model, nn.functional.binary_cross_entropy_with_logits)

    def train(batch: tuple[Tensor, ...]) -> Tensor:
        x, edge_index, members, y = (each.to(options.device, copy=True) for each in batch)
        return step(lambda: global_mean_pool(model(x, edge_index), members, len(y)), y)

    batches = molecule_batches(options.scale)
    logits = train(batches[0])
    # The host bounds these steps, so the least of several times is the steadiest.
    least = [min(timing.once(partial(train, b), options.device) for _ in range(3)) for b in batches]
    return Measured(sum(least), logits=logits)


def reddit(options: Any, report: Report) -> None:
    x, edge_index, y = full_graph("reddit", options.scale, options.device)
    for dropout in 0.0, 0.6:
        model, edges = Model("gat", [x.shape[1], 256, 41], dropout=dropout), edge_index.clone()
        train = trainer(model.to(options.device), nn.functional.cross_entropy)
        step = partial(train, partial(model, x, edges), y)
        before = torch.cuda.memory_allocated()
        first = timing.peak_gigabytes(step, options.device)
        kept = (torch.cuda.memory_allocated() - before) / 1e9
        later = timing.peak_gigabytes(step, options.device)
        assert first is not None and later is not None
        notes = (
            f"the first step {first - kept:.2f} GB, both above {kept:.2f} GB of structure",
            f"{timing.step_time(step, options.device, options.seconds):.1f} ms",
            f"one layer's messages would be {edges.shape[1] * 256 * 4 / 1e9:.0f} GB",
        )
        report.add(f"gat, dropout {dropout}", "reddit", "GB", {OURS: later}, *notes)


def jobs(options: Any) -> Iterator[tuple[tuple[str, str], Callable[[], Measured]]]:
    """Each row's name and workload, and what measures it."""
    common = [name for name in options.layers if name in ("gcn", "gin", "gat")]
    if "steps" in options.rows:
        for name in options.layers:
            yield (name, "arxiv"), partial(steps, options, name, False)
            # With torch 2.11, Inductor's kernel for PyG's own GAT ends the process's use of CUDA.
            if options.compiled and (name, options.device.type) != ("gat", "cuda"):
                yield (name, "compiled"), partial(steps, options, name, True)
    if "once" in options.rows:
        for name, share, width in product(common, (0.1, 1.0), (16, 64, 256)):
            row = f"{name}, width {width}", f"once, {share:.0%}"
            yield row, partial(once, options, name, share, width)
    if "molecules" in options.rows:
        for name in common:
            yield (name, "molecules"), partial(molecules, options, name)


def compare(report: Report, row: tuple[str, str], theirs: Measured, ours: Measured) -> None:
    notes = []
    if ours.gigabytes is not None:
        notes.append(f"{ours.gigabytes:.2f} GB against {theirs.gigabytes:.2f}")
    if ours.logits is not None and theirs.logits is not None:
        error = (ours.logits - theirs.logits).norm() / theirs.logits.norm()
        notes.append(f"agree to {error:.0e}")
        if not error <= TOLERANCE:
            report.fault(f"{row}: the results differ by {error:.1e}")
    report.add(*row, "ms", {OURS: ours.milliseconds, "pyg": theirs.milliseconds}, *notes)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.pyg_layers",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add, gpu = parser.add_argument, torch.accelerator.current_accelerator(check_available=True)
    add("--rows", nargs="+", choices=ROWS, default=ROWS)
    add("--layers", nargs="+", choices=LAYERS, default=LAYERS)
    add("--compiled", action="store_true", help="also time the steps under torch.compile")
    add("--always", action="store_true", help="sort every graph, to see where that starts to pay")
    add("--device", type=torch.device, default=gpu or "cpu", help="default: a GPU if there is one")
    add("--threads", type=int, default=torch.get_num_threads())
    add("--scale", type=float, default=1.0, help="a factor on the nodes and edges")
    add("--seconds", type=float, default=0.3, help="how long to repeat each measurement")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    torch.set_num_threads(options.threads)
    if not hasattr(torch.jit, "script"):  # PyG calls it as it is imported
        torch.jit.script = lambda code: code
    import torch_geometric

    versions = {"torch": torch.__version__, "pyg": torch_geometric.__version__}
    print(where := machine(options.device), *map(" ".join, versions.items()), sep="; ")
    report = Report(options.json, machine=where, versions=versions, arguments=sys.argv[1:])
    theirs, ours = {row: job() for row, job in jobs(options)}, {}
    install()
    if options.always:
        costs.cpu = costs.gpu = costs.Costs(0, 0, 0, 0)
    for row, job in jobs(options):
        ours[row] = job()
        compare(report, row, theirs[row], ours[row])
    if "reddit" in options.rows and options.device.type == "cuda":
        reddit(options, report)

    for own, other in ("arxiv", "arxiv"), ("arxiv", "compiled"), ("compiled", "compiled"):
        names = [name for name in options.layers if (name, other) in theirs]
        ratios = [theirs[n, other].milliseconds / ours[n, own].milliseconds for n in names]
        if ratios:
            what = f"{own} against {other} PyG".replace("arxiv", "eager")
            mean = statistics.geometric_mean(ratios)
            print(f"Steps, {what}: geometric mean {mean:.2f}x, least {min(ratios):.2f}x")
    return 1 if report.faults else 0


if __name__ == "__main__":
    sys.exit(main())
