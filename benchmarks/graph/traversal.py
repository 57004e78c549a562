"""Random walks, searches and shortest paths."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from benchmarks.graph import timing
from benchmarks.graph.session import Session
from benchmarks.workloads import graphs

ROWS = ("walks", "searches")
STEPS = 80


def compare(session: Session, name: str, graph: graphs.Graph) -> None:
    src, dst = session.tensor(graph.src).long(), session.tensor(graph.dst).long()
    weights = torch.rand(len(src), device=session.device)
    starts = torch.arange(min(graph.num_nodes, 1 << 20), device=session.device)

    def whole(api: Any) -> Any:
        g = api.graph((src, dst), num_nodes=graph.num_nodes)
        g.edata["w"] = weights
        return g

    def acyclic(api: Any) -> Any:
        return api.graph((src[src < dst], dst[src < dst]), num_nodes=graph.num_nodes)

    def walk(api: Any, g: Any, count: int = len(starts), **options: Any) -> Any:
        return api.sampling.random_walk(g, starts[:count], length=STEPS, **options)

    def node2vec(api: Any, g: Any) -> Any:
        return api.sampling.node2vec_random_walk(g, starts[:8192], 0.25, 4, STEPS)

    if session.wants("walks"):
        _time(session, "walks", name, whole, walk)
        _time(session, "walks with edge ids", name, whole, partial(walk, return_eids=True))
        _time(session, "1,024 walks", name, whole, partial(walk, count=1024))
        _time(session, "weighted walks", name, whole, partial(walk, count=16384, prob="w"))
        if session.device.type == "cpu":  # DGL has no other
            _time(session, "node2vec walks", name, whole, node2vec)
    if session.wants("searches"):
        _time(session, "breadth first", name, whole, lambda api, g: api.bfs_edges_generator(g, 0))
        _time(session, "depth first", name, whole, lambda api, g: api.dfs_edges_generator(g, 0))
        _time(session, "topological", name, acyclic, lambda a, g: a.topological_nodes_generator(g))
        _time(session, "distances", name, whole, lambda api, g: api.shortest_dist(g, 0))


def compare_molecules(session: Session, molecules: list[graphs.Molecule]) -> None:
    """Many small calls, as in the preprocessing for Graphormer."""

    def members(api: Any) -> list[Any]:
        return [api.graph((m.src, m.dst)).to(session.device) for m in molecules[:200]]

    def paths(api: Any, all_graphs: list[Any]) -> Any:
        return [api.shortest_dist(g, return_paths=True) for g in all_graphs]

    def levels(api: Any, all_graphs: list[Any]) -> Any:
        return [api.bfs_nodes_generator(g, 0) for g in all_graphs]

    if session.wants("searches"):
        _time(session, "all shortest paths", "molecules", members, paths)
        _time(session, "breadth first", "molecules", members, levels)


def _time(
    session: Session, row: str, name: str, build: Callable[..., Any], call: Callable[..., Any]
) -> None:
    def measure(api: Any) -> float:
        work = partial(call, api, build(api))
        work()
        return timing.step_time(work, session.device, session.seconds)

    jobs = {library: partial(measure, api) for library, api in session.dgl_apis.items()}
    times, failures = session.each(f"{row}, {name}", jobs)
    session.report.add(row, name, "ms", times, failures)
