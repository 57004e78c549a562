"""Training steps of the models that bring their own message functions, in float32 and bfloat16."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

import tanglewood.graph
from benchmarks.graph import timing
from benchmarks.graph.message_models import LAYERS, WIDTH, Model
from benchmarks.graph.session import Session
from benchmarks.report import OURS
from benchmarks.workloads import graphs

ROWS = (*LAYERS, "bfloat16", "ours-compiled")
# The points, their neighbours and their dimensions. The other models run on arxiv.
POINT_CLOUDS = {"schnet": (40_000, 40, 3), "egnn": (40_000, 40, 3), "meshnet": (200_000, 6, 2)}


def edges_for(model: str, scale: float) -> tuple[int, Any, Any]:
    if model in POINT_CLOUDS:
        points, neighbors, dimensions = POINT_CLOUDS[model]
        return graphs.nearest_neighbors(int(points * scale), neighbors, dimensions)
    graph = graphs.graph("arxiv", scale)
    loops = np.arange(graph.num_nodes)
    return graph.num_nodes, np.r_[graph.src, loops], np.r_[graph.dst, loops]


class Problem:
    def __init__(self, session: Session, name: str, scale: float) -> None:
        self.session, self.name = session, name
        self.nodes, *ends = edges_for(name, scale)
        self.edges = torch.stack([session.tensor(end).long() for end in ends])
        torch.manual_seed(0)
        self.h, self.e = (
            torch.randn(rows, WIDTH, device=session.device) for rows in (self.nodes, len(ends[0]))
        )
        self.weights = Model(tanglewood.graph, name)

    def measure(self, library: str, compiled: bool, dtype: torch.dtype) -> tuple[Any, ...]:
        """Milliseconds, gigabytes, and the first layer's output before training."""
        api, device = self.session.modules[library], self.session.device
        g = self.edges if library == "pyg" else api.graph(tuple(self.edges), num_nodes=self.nodes)
        model = Model(api, self.name)
        for layer, ours in zip(model.layers, self.weights.layers):
            layer.copy_weights(ours)
        optimizer = torch.optim.Adam(model.to(device).parameters(), 1e-4, fused=True)
        if compiled:
            torch.compiler.reset()  # or an earlier model's shapes would make these dynamic
        run = torch.compile(model) if compiled else model

        def step() -> None:
            optimizer.zero_grad()
            with torch.autocast(device.type, dtype, dtype != torch.float32):
                out: Tensor = run(g, self.h, self.e)
            out.float().square().mean().backward()  # type: ignore[no-untyped-call]
            optimizer.step()

        # Later layers of the gated model magnify the rounding of sums a thousandfold.
        with torch.no_grad(), torch.autocast(device.type, dtype, dtype != torch.float32):
            first = model.layers[0](g, self.h, self.e)[0][::16].float().clone()
        step()
        gigabytes = timing.peak_gigabytes(step, device)
        return timing.step_time(step, device, self.session.seconds), gigabytes, [first]


def time_compilation(session: Session, scale: float) -> None:
    """What the first step of each model costs in turn, while the cache of kernels is empty."""
    for name in filter(session.wants, LAYERS):
        problem = Problem(session, name, scale)
        g = tanglewood.graph.graph(tuple(problem.edges), num_nodes=problem.nodes)
        model = problem.weights.to(session.device)
        # This sorts the graph, and loads torch's own kernels.
        dense = torch.nn.Linear(WIDTH, WIDTH, device=session.device)(problem.h)
        tanglewood.graph.ops.copy_u_sum(g, dense).relu().sum().backward()

        def step(g: Any = g, model: Any = model, problem: Problem = problem) -> None:
            model(g, problem.h, problem.e).sum().backward()

        cold, warm = timing.once(step, session.device), timing.once(step, session.device)
        session.report.add("first step's compilation", name, "ms", {OURS: cold - warm})


def compare(session: Session, scale: float) -> None:
    if session.wants("compile") and session.device.type != "cpu":
        time_compilation(session, scale)
    types = [torch.float32, *[torch.bfloat16] * session.wants("bfloat16")]
    forms = [(library, False) for library in session.modules]
    forms += [("pyg", True)] * ("pyg" in session.modules and session.wants("pyg-compiled"))
    for name in filter(session.wants, LAYERS):
        problem = Problem(session, name, scale)
        for dtype in types:
            precision = str(dtype).removeprefix("torch.")
            what = f"{name}, {precision}"
            jobs = {
                library + " compiled" * compiled: partial(problem.measure, library, compiled, dtype)
                for library, compiled in forms
            }
            results, failures = session.each(what, jobs)
            outputs = {library: result[2] for library, result in results.items()}
            agreement = session.agreement(what, outputs, 1e-3 if dtype == torch.float32 else 0.1)
            times = {library: result[0] for library, result in results.items()}
            session.report.add(f"{precision} step", name, "ms", times, failures, agreement)
            peaks = {library: result[1] for library, result in results.items() if result[1]}
            session.report.add(f"{precision} memory", name, "GB", peaks)
            if OURS in results and session.wants("ours-compiled"):
                job = {OURS: partial(problem.measure, OURS, True, dtype)}
                for result in session.each(f"{what}, compiled", job)[0].values():
                    row = f"{precision} step, ours compiled"
                    session.report.add(row, name, "ms", times | {OURS: result[0]})
    session.report.summarise(tuple(LAYERS))
