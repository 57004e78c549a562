"""Single operators, on edges in the order of a CSR matrix with 32-bit ids."""

import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from benchmarks.graph import cusparse, pyg, timing
from benchmarks.graph.session import Session
from benchmarks.workloads.graphs import Graph

ROWS = ("spmm", "sddmm", "used-once")
Preparation = Callable[[], timing.Work]


def compare(session: Session, name: str, graph: Graph) -> None:
    if not session.wants(*ROWS):
        return
    nodes, given = graph.num_nodes, (session.tensor(graph.src), session.tensor(graph.dst))
    offsets, src, dst = pyg.sorted_edges(*given, nodes)
    graphs = {n: api.graph((src, dst), num_nodes=nodes) for n, api in session.dgl_apis.items()}
    torch.manual_seed(0)
    for width in session.widths:
        x, y = torch.randn(2, nodes, width, device=session.device)
        x, y = x.clone(), y.clone()
        sums: dict[str, Preparation] = {}
        dots: dict[str, Preparation] = {}
        for library, api in session.dgl_apis.items():
            sums[library] = partial(partial, api.ops.copy_u_sum, graphs[library], x)
            dots[library] = partial(partial, api.ops.u_dot_v, graphs[library], x, y)
        if session.cusparse:
            for number, algorithm in cusparse.SPMM_ALGORITHMS.items():
                sums[f"cusparse {number}"] = partial(cusparse.spmm, offsets, src, x, algorithm)
            dots["cusparse"] = partial(cusparse.sddmm, offsets, src, x, y)
        elif "pyg" in session.modules:  # on CUDA, this is cuSPARSE again
            sums["pyg"] = partial(pyg.spmm, offsets, src, x)
        compulsory = 2 * x.nbytes + src.nbytes + offsets.nbytes
        if session.wants("spmm"):
            _contest(session, f"spmm {width}", name, sums, compulsory)
        if session.wants("sddmm"):
            _contest(session, f"sddmm {width}", name, dots, compulsory + 4 * len(src))
    if session.wants("used-once"):
        _used_once(session, name, given, nodes)


def _contest(
    session: Session, row: str, name: str, contenders: dict[str, Preparation], moved: int
) -> None:
    def measure(prepare: Preparation) -> tuple[float, Tensor]:
        work = prepare()
        result = work().flatten()
        return timing.kernel_time(work, session.device, session.seconds), result

    what = f"{row}, {name}"
    results, failures = session.each(what, {n: partial(measure, c) for n, c in contenders.items()})
    agreement = session.agreement(what, {n: [out] for n, (_, out) in results.items()}, 1e-4)
    times = {library: time for library, (time, _) in results.items()}
    floor = moved / timing.copy_speed(session.device)
    session.report.add(row, name, "ms", times, failures, agreement, floor=floor)


def _used_once(session: Session, name: str, edges: tuple[Tensor, Tensor], nodes: int) -> None:
    """From edges in no order to the first sum, with all the planning that it takes."""
    x = torch.randn(nodes, 64, device=session.device)

    def measure(api: Any) -> float:
        def work() -> None:
            api.ops.copy_u_sum(api.graph(edges, num_nodes=nodes), x)

        return timing.step_time(work, session.device, session.seconds / 10)

    jobs = {library: partial(measure, api) for library, api in session.dgl_apis.items()}
    session.report.add("new graph and one spmm 64", name, "ms", *session.each(name, jobs))


def summarise(session: Session) -> None:
    for op in "spmm", "sddmm":
        results = [r for r in session.report.results if r["row"].startswith(op)]
        if ratios := [result["ratio"] for result in results if "ratio" in result]:
            mean = statistics.geometric_mean(ratios)
            print(f"{op}: geometric mean {mean:.2f}x of {len(ratios)}, least {min(ratios):.2f}x")
