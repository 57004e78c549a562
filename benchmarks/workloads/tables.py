"""Synthetic tables, such as `table("higgs", scale=0.01)`."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from benchmarks.workloads._random import F32, Rng, in_chunks


@dataclass(frozen=True)
class TableSpec:
    train_rows: int
    test_rows: int  # drawn in addition to the training rows
    columns: int
    task: Literal["binary", "multiclass", "regression"]
    outputs: int
    linear: float  # weight of the linear signal; the interactions have weight 1
    noise: float


TABLES = {
    "higgs": TableSpec(10_500_000, 500_000, 28, "binary", 1, 0.4, 1.0),
    "epsilon": TableSpec(400_000, 100_000, 2000, "binary", 1, 2.0, 0.8),
    "covertype": TableSpec(581_012, 100_000, 54, "multiclass", 7, 0.7, 0.2),
    "year": TableSpec(515_345, 50_000, 90, "regression", 1, 0.8, 1.6),
    "small": TableSpec(100_000, 20_000, 50, "binary", 1, 0.7, 0.7),
}
# Shapes that stand for no data set.
OTHER_TABLES = {
    "tiny": TableSpec(10_000, 20_000, 20, "binary", 1, 0.7, 0.7),
    "medium": TableSpec(600_000, 20_000, 100, "binary", 1, 0.7, 0.7),
    "ten-classes": TableSpec(100_000, 20_000, 50, "multiclass", 10, 0.7, 0.7),  # the rows of small
    "odd": TableSpec(200_000, 20_000, 37, "binary", 1, 0.7, 0.7),  # fills no vector register evenly
    "narrow": TableSpec(2_000_000, 20_000, 8, "binary", 1, 0.7, 0.7),
}
# Training rows, columns and the range of the values.
INT8_TABLES = {
    "wide": (1_100_000, 2000, range(5)),
    "large": (3_000_000, 400, range(-127, 128)),
}


@dataclass(frozen=True)
class Table:
    x_train: F32 | NDArray[np.int8]
    y_train: F32
    x_test: F32 | NDArray[np.int8]
    y_test: F32
    task: Literal["binary", "multiclass", "regression"]
    num_classes: int  # 1 unless multiclass


def table(name: str, scale: float = 1.0, seed: int = 0) -> Table:
    """Dense rows whose label is a noisy sum of linear terms and three-way interactions."""
    spec = (TABLES | OTHER_TABLES)[name]
    rng = np.random.default_rng([seed, 0])
    train = max(200, round(spec.train_rows * scale))
    rows = train + max(200, round(spec.test_rows * scale))
    d, outputs, terms = spec.columns, spec.outputs, 48

    active = 10 if name == "covertype" else min(d, 64)
    picks = rng.integers(0, active, (3, terms))
    shift = (0.7 * rng.standard_normal((3, terms))).astype(np.float32)
    mix = rng.standard_normal((terms, outputs)) / np.sqrt(np.arange(1, terms + 1))[:, None]
    mix = (2.0 * mix / np.linalg.norm(mix, axis=0)).astype(np.float32)
    slope = rng.standard_normal((d, outputs)) / np.sqrt(rng.permutation(d) + 1.0)[:, None]
    slope = (spec.linear * slope / np.linalg.norm(slope, axis=0)).astype(np.float32)
    prior = np.array([1.5, 1.7, 0.8, -0.6, 0.0, 0.3, 0.5], np.float32) if name == "covertype" else 0
    soil = 1.0 / np.arange(1, 41)

    x, y = np.empty((rows, d), np.float32), np.empty(rows, np.float32)

    def fill(r: Rng, part: slice) -> None:
        z = x[part]
        m = len(z)
        r.standard_normal(dtype=np.float32, out=z)
        if name == "covertype":  # 10 measurements, then one-hot groups of 4 and 40
            z[:, 10:] = 0
            z[np.arange(m), 10 + r.choice(4, m, p=[0.45, 0.05, 0.44, 0.06])] = 1
            z[np.arange(m), 14 + r.choice(40, m, p=soil / soil.sum())] = 1
        a, b, c = (z[:, picks[i]] - shift[i] for i in range(3))
        hidden = np.tanh(2 * a) * np.where(c > 0, np.sin(1.5 * b), np.float32(0.3) * np.abs(b))
        # einsum rather than a matrix product: no BLAS threads inside the pool.
        score = np.einsum("rt,to->ro", hidden, mix) + np.einsum("rd,do->ro", z, slope)
        score += spec.noise * r.standard_normal(score.shape, dtype=np.float32)
        if spec.task == "multiclass":
            y[part] = (score + prior).argmax(1)
        elif spec.task == "binary":
            y[part] = score[:, 0] > 0
        else:
            y[part] = np.rint(1998 + 5 * score[:, 0])
        if name == "higgs":  # long-tailed momenta and four three-valued tags
            z[:, 21:] = np.exp(np.float32(0.5) * z[:, 21:])
            z[:, 8:21:4] = np.digitize(z[:, 8:21:4], [0.1, 0.4])
        elif name == "covertype":  # whole-number measurements
            z[:, :10] = np.rint(z[:, :10] * np.array([280, 60, 8, 80, 60, 900, 27, 20, 38, 900]))

    in_chunks(rows, max(1024, (1 << 20) // d), seed, fill)
    return Table(x[:train], y[:train], x[train:], y[train:], spec.task, outputs)


def int8_table(name: str, scale: float = 1.0, seed: int = 0) -> Table:
    """Evenly spread whole numbers, whose label is a linear signal plus as much noise."""
    train, d, values = INT8_TABLES[name]
    train = max(200, round(train * scale))
    rows = train + max(200, round(20_000 * scale))
    rng = np.random.default_rng([seed, 0])
    slope = rng.standard_normal(d) / np.sqrt(rng.permutation(d) + 1.0)
    slope = (slope / np.linalg.norm(slope) / np.std(values)).astype(np.float32)
    x, y = np.empty((rows, d), np.int8), np.empty(rows, np.float32)

    def fill(r: Rng, part: slice) -> None:
        z = x[part]
        z[:] = r.integers(values.start, values.stop, z.shape, np.int8)
        y[part] = np.einsum("rd,d->r", z, slope) + r.standard_normal(len(z))

    in_chunks(rows, (1 << 21) // d, seed, fill)
    return Table(x[:train], y[:train], x[train:], y[train:], "regression", 1)
