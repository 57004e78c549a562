"""A training step of two of DGL's own layers, with the same weights in each library."""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

import tanglewood.graph
from benchmarks.graph import timing
from benchmarks.graph.session import Session
from benchmarks.workloads import graphs

ROWS = ("hgt", "pna")
NODE_TYPES, HEADS, WIDTH = 7, 4, 64
AGGREGATORS = ["mean", "max", "min", "std"]
SCALERS = ["identity", "amplification", "attenuation"]


def compare(session: Session, name: str, graph: graphs.Graph) -> None:
    src, dst = session.tensor(graph.src), session.tensor(graph.dst)
    if graph.etype is not None and session.wants("hgt"):
        # Sorted by type, as `to_homogeneous` gives them, which is DGL's fast path.
        etype, order = session.tensor(graph.etype).long().sort(stable=True)
        ntype = torch.arange(graph.num_nodes, device=session.device) * NODE_TYPES // graph.num_nodes
        sizes = WIDTH, WIDTH // HEADS, HEADS, NODE_TYPES, graph.num_relations
        _step(
            session,
            ("hgt", name),
            lambda api: api.graph((src[order], dst[order]), num_nodes=graph.num_nodes),
            lambda api: api.nn.HGTConv(*sizes, dropout=0.0, use_norm=True),
            lambda layer, g, x: layer(g, x, ntype, etype, presorted=True),
        )
    if name == "arxiv" and session.wants("pna"):
        delta = math.log(len(src) / graph.num_nodes)
        _step(
            session,
            ("pna", name),
            lambda api: api.graph((src, dst), num_nodes=graph.num_nodes),
            lambda api: api.nn.PNAConv(WIDTH, WIDTH, AGGREGATORS, SCALERS, delta),
            lambda layer, g, x: layer(g, x),
        )


def compare_molecules(session: Session, molecules: list[graphs.Molecule]) -> None:
    """One batch of 128, with features on the bonds."""
    if not session.wants("pna"):
        return
    ends = [(torch.from_numpy(each.src), torch.from_numpy(each.dst)) for each in molecules[:128]]
    bonds = torch.rand(sum(len(src) for src, _ in ends), 8, device=session.device)
    _step(
        session,
        ("pna", "molecules"),
        lambda api: api.batch([api.graph(pair) for pair in ends]).to(session.device),
        lambda api: api.nn.PNAConv(WIDTH, WIDTH, AGGREGATORS, SCALERS, 1.1, edge_feat_size=8),
        lambda layer, g, x: layer(g, x, bonds),
    )


def _step(session: Session, names: tuple[str, str], graph: Any, layer: Any, call: Any) -> None:
    torch.manual_seed(0)
    weights = nn.ModuleList([layer(tanglewood.graph) for _ in range(2)]).state_dict()
    features, target = torch.randn(2, graph(tanglewood.graph).num_nodes(), WIDTH).to(session.device)

    def measure(api: Any) -> tuple[float, Tensor, float | None]:
        g, model = graph(api), nn.ModuleList([layer(api) for _ in range(2)]).to(session.device)
        model.load_state_dict(weights)
        optimizer = torch.optim.Adam(model.parameters(), fused=True)

        def step() -> Tensor:
            out = call(model[1], g, call(model[0], g, features))
            optimizer.zero_grad()
            nn.functional.mse_loss(out, target).backward()
            optimizer.step()
            return out.detach()

        first = step()
        peak = timing.peak_gigabytes(step, session.device)
        return timing.step_time(step, session.device, session.seconds), first, peak

    jobs = {library: partial(measure, api) for library, api in session.dgl_apis.items()}
    results, failures = session.each(" ".join(names), jobs)
    agreement = session.agreement(", ".join(names), {k: [v[1]] for k, v in results.items()})
    peaks = ", ".join(f"{k} {v[2]:.2f} GB" for k, v in results.items() if v[2] is not None)
    times = {library: result[0] for library, result in results.items()}
    session.report.add(*names, "ms", times, failures, agreement, peaks)
