"""Synthetic graphs and molecules, such as `graph("arxiv", scale=0.1)`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from benchmarks.workloads._random import F32, I32, I64, Rng, in_chunks


@dataclass(frozen=True)
class GraphSpec:
    nodes: int
    edges: int  # directed edges, both directions counted
    width: int  # input features
    classes: int
    sigma: float  # spread of the log-normal expected degree
    max_degree: int  # the largest expected degree
    communities: int
    inside: float  # share of edges drawn within one community
    relations: int = 1


GRAPHS = {
    # ogbn-arxiv after adding reverse edges, as it is usually trained.
    "arxiv": GraphSpec(169_343, 2_332_486, 128, 40, 1.20, 13_161, 160, 0.65),
    "reddit": GraphSpec(232_965, 114_615_892, 602, 41, 1.15, 21_657, 41, 0.75),
    "products": GraphSpec(2_449_029, 123_718_280, 100, 47, 1.15, 17_481, 470, 0.80),
    # AM: 133 relations and their inverses. The real graph has no input features.
    "am": GraphSpec(1_666_764, 11_976_642, 32, 11, 1.30, 150_000, 110, 0.50, 266),
    # A check on tuning to those above: one with no skew or locality, and one with much skew.
    "uniform": GraphSpec(1_000_000, 20_000_000, 64, 2, 0.05, 20, 2, 0.0),
    "hubs": GraphSpec(500_000, 30_000_000, 64, 20, 2.00, 120_000, 20, 0.30),
}


@dataclass(frozen=True)
class Graph:
    """A symmetric edge list in no useful order; repeated edges and self loops can occur."""

    num_nodes: int
    src: I32
    dst: I32
    etype: I32 | None
    num_relations: int
    x: F32
    y: I64
    num_classes: int


def graph(name: str, scale: float = 1.0, seed: int = 0) -> Graph:
    """A degree-corrected block model whose node ids say nothing of their community."""
    spec = GRAPHS[name]
    rng = np.random.default_rng([seed, 0])
    n = max(64, round(spec.nodes * scale))
    half = max(64, round(spec.edges * scale / 2))
    k = max(2, min(spec.communities, n // 32))

    # Log-normal body, then a 1/rank tail of hubs that reaches the real largest degree.
    weight = rng.lognormal(0.0, spec.sigma, n)
    weight *= 2 * half / weight.sum()
    cap = max(min(spec.max_degree, n / 4), 2 * half / n)
    weight = np.minimum(np.maximum(weight, cap / (1 + rng.permutation(n))), cap)

    # Nodes are laid out by community here, each owning `weight` slots of `stubs`, so that a
    # uniform draw from a range of slots picks a node of one community by degree.
    share = rng.lognormal(0.0, 0.8, k)
    community = np.sort(rng.choice(k, n, p=share / share.sum())).astype(np.int32)
    slots = np.maximum(1, np.rint(weight * min(1.0, 12 * n / weight.sum()))).astype(np.int64)
    new_id = rng.permutation(n).astype(np.int32)
    stubs = np.repeat(new_id, slots)
    stub_community = np.repeat(community.astype(np.int16), slots)
    bounds = np.searchsorted(stub_community, np.arange(k + 1))

    src, dst = np.empty(2 * half, np.int32), np.empty(2 * half, np.int32)

    def fill(r: Rng, part: slice) -> None:
        m = part.stop - part.start
        a = r.integers(0, len(stubs), m)
        c = stub_community[a]
        local = r.random(m, dtype=np.float32) < spec.inside
        low = np.where(local, bounds[c], 0)
        high = np.where(local, bounds[c + 1], len(stubs))
        src[part] = stubs[a]
        dst[part] = stubs[low + (r.random(m) * (high - low)).astype(np.int64)]

    in_chunks(half, 1 << 20, seed, fill)
    src[half:], dst[half:] = dst[:half], src[:half]

    etype = None
    if spec.relations > 1:
        kinds = spec.relations // 2
        zipf = 1.0 / np.arange(1, kinds + 1) ** 1.2
        forward = rng.choice(kinds, half, p=zipf / zipf.sum()).astype(np.int32)
        etype = np.concatenate([forward, forward + np.int32(kinds)])

    y = np.empty(n, np.int64)
    y[new_id] = community % spec.classes
    centres = rng.standard_normal((spec.classes, spec.width), dtype=np.float32)
    centres *= np.float32(1.5 / np.sqrt(spec.width))
    x = np.empty((n, spec.width), np.float32)

    def features(r: Rng, part: slice) -> None:
        r.standard_normal(dtype=np.float32, out=x[part])
        x[part] += centres[y[part]]

    in_chunks(n, 1 << 15, seed + 1, features)
    return Graph(n, src, dst, etype, spec.relations, x, y, spec.classes)


def nearest_neighbors(points: int, neighbors: int, dimensions: int) -> tuple[int, I64, I64]:
    """The number of uniformly random points, and edges to each from those nearest to it."""
    positions = np.random.default_rng(0).random((points, dimensions))
    nearest = KDTree(positions).query(positions, neighbors + 1, workers=-1)[1]
    return points, nearest[:, 1:].ravel(), np.repeat(np.arange(points), neighbors)


@dataclass(frozen=True)
class Molecule:
    """Bonds appear in both directions; `y` holds 12 binary tasks."""

    src: I32
    dst: I32
    x: F32
    y: F32


def molecules(scale: float = 1.0, seed: int = 0) -> list[Molecule]:
    """Like the Tox21 training split: 6,245 graphs of about 18 atoms with 30 features."""
    rng = np.random.default_rng([seed, 0])
    readout = rng.standard_normal((30, 12))
    out = []
    for size in rng.lognormal(2.75, 0.58, max(8, round(6245 * scale))):
        n = int(np.clip(round(size), 2, 132))
        atom = np.arange(1, n)
        parent = np.maximum(0, atom - rng.choice([1, 2, 3], n - 1, p=[0.7, 0.2, 0.1]))
        ring = np.flatnonzero(rng.random(max(0, n - 5)) < 0.12)
        a, b = np.concatenate([atom, ring]), np.concatenate([parent, ring + 5])
        x = np.zeros((n, 30), np.float32)
        for first in (0, 10, 20):  # three skewed one-hot groups
            x[np.arange(n), first + np.minimum(rng.geometric(0.45, n) - 1, 9)] = 1
        score = (x[a] * x[b]).mean(0) @ readout + 0.1 * rng.standard_normal(12)
        src, dst = np.concatenate([a, b]), np.concatenate([b, a])
        y = (score > 0.6).astype(np.float32)
        out.append(Molecule(src.astype(np.int32), dst.astype(np.int32), x, y))
    return out


@dataclass(frozen=True)
class MoleculeBatch:
    src: I32
    dst: I32
    x: F32
    y: F32
    sizes: I64  # atoms in each molecule


def molecule_batches(mols: list[Molecule], batch_size: int = 128) -> Iterator[MoleculeBatch]:
    """Disjoint unions of consecutive molecules."""
    for start in range(0, len(mols), batch_size):
        part = mols[start : start + batch_size]
        sizes = np.array([len(m.x) for m in part], np.int64)
        offsets = (np.cumsum(sizes) - sizes).astype(np.int32)
        yield MoleculeBatch(
            np.concatenate([m.src + o for m, o in zip(part, offsets, strict=True)]),
            np.concatenate([m.dst + o for m, o in zip(part, offsets, strict=True)]),
            np.concatenate([m.x for m in part]),
            np.stack([m.y for m in part]),
            sizes,
        )
