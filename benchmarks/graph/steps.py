"""Full-graph training steps: float32 without TF32, fused Adam, and a loss on every node."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

import tanglewood.graph
from benchmarks.graph import models, pyg, timing
from benchmarks.graph.session import Session
from benchmarks.report import OURS
from benchmarks.workloads import graphs

PLAIN, RELATIONAL = ("gcn", "sage", "gat"), ("rgcn", "rgat")
ROWS = (*PLAIN, *RELATIONAL, "pyg-compiled", "planning", "compile")
# Beyond this many values for the edges of one layer, PyG's edge lists fit in no 80 GB.
MOST_EDGE_VALUES = 2e10

Inputs = Callable[[], tuple[Any, ...]]
"""Makes a new graph, and whatever else the layers take after their features."""


@dataclass
class Measured:
    step: float
    first_step: float | None  # on a new graph, with its sorting and planning
    gigabytes: float | None
    outputs: list[Tensor]  # some logits, and the gradient of the first layer's weights


class Problem:
    def __init__(self, session: Session, name: str, graph: graphs.Graph, family: str) -> None:
        self.session, self.family = session, family
        self.nodes, self.relations = graph.num_nodes, graph.num_relations
        self.x, self.y, src, dst = map(session.tensor, (graph.x, graph.y, graph.src, graph.dst))
        hidden = [32] if family in RELATIONAL else [256] if name == "reddit" else [256, 256]
        self.widths = [graph.x.shape[1], *hidden, graph.num_classes]
        self.per_edge: list[Tensor] = []
        if family in RELATIONAL:
            types, order = session.tensor(graph.etype).sort(stable=True)
            src, dst, self.per_edge = src[order], dst[order], [types]
        elif family != "sage":
            loops = torch.arange(self.nodes, dtype=src.dtype, device=src.device)
            src, dst = torch.cat([src, loops]), torch.cat([dst, loops])
        if family == "rgcn":  # the mean within each relation
            keys = dst.long() * self.relations + self.per_edge[0]
            _, group, counts = keys.unique(return_inverse=True, return_counts=True)
            self.per_edge.append(counts[group].reciprocal().unsqueeze(1))
        self.edges = src, dst
        torch.manual_seed(0)
        self.model = models.build(tanglewood.graph, family, self.widths, self.relations)

    def with_dgl_api(self, api: Any) -> Measured:
        model = models.build(api, self.family, self.widths, self.relations)
        model.load_state_dict(self.model.state_dict())

        def inputs() -> tuple[Any, ...]:
            return api.graph(self.edges, num_nodes=self.nodes), *(t.clone() for t in self.per_edge)

        return self.measure(model, inputs)

    def with_pyg(self, form: str) -> Measured:
        model = pyg.build(self.family, self.widths, self.model, self.relations)
        given = pyg.structure(self.family, form == "sparse", *self.edges, self.nodes)
        given += tuple(types.long() for types in self.per_edge[:1])
        if form == "compiled":
            torch.compiler.reset()  # or an earlier model's shapes would make these dynamic
            model = torch.compile(model)
        return self.measure(model, lambda: given)

    def pyg_forms(self) -> list[str]:
        if "pyg" not in self.session.modules or self.family == "rgat":
            return []
        forms = ["sparse"] if self.family in ("gcn", "sage") else []
        # FastRGCNConv copies a matrix for each edge, and RGCNConv a feature for each relation.
        width = self.widths[1] * (self.widths[0] if self.family == "rgcn" else 1)
        if len(self.edges[0]) * width < MOST_EDGE_VALUES:
            forms.append("edges")
            if self.family in PLAIN and self.session.wants("pyg-compiled"):
                forms.append("compiled")
        return forms

    def edgeless(self) -> Measured:
        return self.measure(models.edgeless(self.family, self.widths), lambda: (None,))

    def trainer(self, model: Any) -> Callable[..., Tensor]:
        optimizer = torch.optim.Adam(model.to(self.x.device).parameters(), fused=True)

        def step(g: Any, *more: Tensor) -> Tensor:
            optimizer.zero_grad()
            logits = model(g, self.x, *more)
            nn.functional.cross_entropy(logits, self.y).backward()
            optimizer.step()
            return logits.detach()

        return step

    def measure(self, model: Any, inputs: Inputs) -> Measured:
        device, step, given = self.x.device, self.trainer(model), inputs()
        logits = step(*given)[::16].clone()
        # Norms, since libraries differ in the order and the layout of their weights.
        gradient = torch.stack([p.grad.norm() for p in model.layers[0].parameters()]).norm()
        gigabytes = timing.peak_gigabytes(partial(step, *given), device)
        time = timing.step_time(partial(step, *given), device, self.session.seconds)
        del given
        plans = self.session.wants("planning")
        first = timing.once(lambda: step(*inputs()), device) if plans else None
        return Measured(time, first, gigabytes, [logits, gradient])


def compare(session: Session, name: str, graph: graphs.Graph) -> None:
    for family in filter(session.wants, PLAIN if graph.etype is None else RELATIONAL):
        problem, what = Problem(session, name, graph, family), f"{family}, {name}"
        jobs = {n: partial(problem.with_dgl_api, api) for n, api in session.dgl_apis.items()}
        jobs |= {f"pyg {form}": partial(problem.with_pyg, form) for form in problem.pyg_forms()}
        results, failures = session.each(what, jobs)
        agreement = session.agreement(what, {n: r.outputs for n, r in results.items()})
        add, floor = session.report.add, problem.edgeless().step
        times = {library: result.step for library, result in results.items()}
        add(f"{family} step", name, "ms", times, failures, agreement, floor=floor)
        peaks = {library: r.gigabytes for library, r in results.items() if r.gigabytes}
        add(f"{family} memory", name, "GB", peaks)
        if session.wants("planning") and OURS in results:
            firsts = {n: results[n].first_step for n in session.dgl_apis if n in results}
            planning = f"{firsts[OURS] - times[OURS]:.3g} ms of it is sorting and planning"
            add(f"{family} first step", name, "ms", firsts, planning)


def time_compilation(session: Session) -> None:
    """What the first step of each family costs in turn, while the cache of kernels is empty."""
    if session.device.type == "cpu":
        return
    for family in *PLAIN, *RELATIONAL:
        name = "arxiv" if family in PLAIN else "am"
        problem = Problem(session, name, graphs.graph(name, 0.001), family)
        problem.edgeless()  # loads torch's own kernels
        step = problem.trainer(problem.model)

        def work(step: Any = step, problem: Problem = problem) -> None:
            step(tanglewood.graph.graph(problem.edges, num_nodes=problem.nodes), *problem.per_edge)

        cold, warm = timing.once(work, session.device), timing.once(work, session.device)
        session.report.add(f"{family} compile", name, "ms", {OURS: cold - warm})
