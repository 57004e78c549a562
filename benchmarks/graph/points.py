"""Neighbour search against SciPy's k-d tree, built and queried on the host, and plain torch."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.graph import timing
from benchmarks.graph.session import Session
from benchmarks.report import OURS
from tanglewood._pyg import points

ROWS = ("knn", "radius", "farthest")
CLOUDS, CLOUD_POINTS, ATOMS = 32, 1024, 18


def compare(session: Session, scale: float) -> None:
    generator = torch.Generator().manual_seed(0)
    count = int(1_000_000 * scale)
    uniform = torch.rand(count, 3, generator=generator)
    towns = 1000 * torch.rand(100, 3, generator=generator)
    clustered = torch.randn(count, 3, generator=generator) + towns[torch.arange(count) % 100]
    sets = {
        "clouds": torch.rand(CLOUDS, CLOUD_POINTS, 3, generator=generator),
        "features": torch.randn(CLOUDS, CLOUD_POINTS, 64, generator=generator),
        "molecules": 2 * torch.randn(1024, ATOMS, 3, generator=generator),
    }
    clouds, features, molecules = (x.to(session.device) for x in sets.values())
    if session.wants("knn"):
        one_set(session, "uniform", uniform, 16)
        one_set(session, "clustered", clustered, 16)
        nearest_in_sets(session, "clouds", clouds, 20)
        nearest_in_sets(session, "features", features, 20)
    if session.wants("radius"):
        within_sets(session, "clouds", clouds, 0.15)
        within_sets(session, "molecules", molecules, 5.0)
    if session.wants("farthest"):
        farthest(session, "clouds", clouds, 0.25)
        farthest(session, "uniform", uniform[None].to(session.device), 0.002)


def measure(
    session: Session,
    row: str,
    name: str,
    x: Tensor,
    jobs: dict[str, Callable[[], Any]],
    total: Callable[[Any], Tensor],
) -> None:
    """Time the jobs, whose results must have the same `total`."""

    def timed(job: Callable[[], Any]) -> tuple[Tensor, float]:
        return total(job()).cpu().double(), timing.step_time(job, session.device, session.seconds)

    results, failures = session.each(
        f"{row} {name}", {library: partial(timed, job) for library, job in jobs.items()}
    )
    totals = {library: [result[0]] for library, result in results.items()}
    times = {library: result[1] for library, result in results.items()}
    agreement, shape = session.agreement(f"{row}, {name}", totals), "x".join(map(str, x.shape))
    session.report.add(row, name, "ms", times, failures, agreement, shape)


def flat(sets: Tensor) -> tuple[Tensor, Tensor]:
    return sets.flatten(0, 1), sets.shape[1] * torch.arange(len(sets) + 1, device=sets.device)


def spread(x: Tensor, neighbors: Tensor) -> Tensor:
    """Each point's distance to its last neighbour, which ties do not change."""
    return (x[neighbors.reshape(len(x), -1)[:, -1].to(x.device)] - x).norm(dim=1)


def one_set(session: Session, name: str, on_host: Tensor, k: int) -> None:
    x = on_host.to(session.device)

    def with_scipy() -> Tensor:
        from scipy.spatial import cKDTree

        array = on_host.numpy().astype(np.float64)
        return torch.from_numpy(cKDTree(array).query(array, k, workers=torch.get_num_threads())[1])

    jobs = {OURS: lambda: points.knn(x, x, k=k)[1], "scipy": with_scipy}
    measure(session, "knn", name, x, jobs, lambda found: spread(x, found))


def nearest_in_sets(session: Session, name: str, sets: Tensor, k: int) -> None:
    x, ptr = flat(sets)
    jobs = {
        OURS: lambda: points.knn(x, x, ptr, ptr, k)[1],
        "torch": lambda: torch.cdist(sets, sets).topk(k, largest=False)[1] + ptr[:-1, None, None],
    }
    measure(session, "knn", name, sets, jobs, lambda found: spread(x, found))


def within_sets(session: Session, name: str, sets: Tensor, r: float) -> None:
    x, ptr = flat(sets)
    jobs = {
        OURS: lambda: points.radius(x, x, ptr, ptr, r, 64)[1],
        "torch": lambda: (torch.cdist(sets, sets) < r).nonzero(),
    }
    measure(session, "radius", name, sets, jobs, lambda found: torch.tensor(len(found)))


def farthest(session: Session, name: str, sets: Tensor, ratio: float) -> None:
    x, ptr = flat(sets)
    jobs = {OURS: lambda: points.fps(x, ptr, ratio, False)}
    count = len(jobs[OURS]()) // len(sets)

    def with_torch() -> Tensor:
        gaps, chosen = torch.full_like(sets[..., 0], torch.inf), [ptr[:-1]]
        for _ in range(count - 1):
            gaps = gaps.minimum((sets - x[chosen[-1], None]).square().sum(-1))
            chosen.append(gaps.argmax(1) + ptr[:-1])
        return torch.stack(chosen, 1)

    if not sets.is_cpu or len(sets) > 1:  # one large set would take it minutes
        jobs["torch"] = with_torch
    measure(session, "farthest", name, sets, jobs, lambda found: x[found.flatten()].var())
