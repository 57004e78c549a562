"""The tables to learn from, and how a model of each is scored."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse
from sklearn import metrics

from benchmarks.workloads.tables import INT8_TABLES, TABLES, int8_table, table

MAIN = tuple(TABLES)
QUERY_SIZE = 100
MOST_SCORED_ROWS = 100_000


@dataclass(frozen=True)
class Problem:
    name: str
    task: str  # binary, multiclass, regression or ranking
    x: Any
    y: np.ndarray
    x_test: Any
    y_test: np.ndarray
    classes: int = 1
    categorical: tuple[int, ...] = ()
    stops_early: bool = False  # the test rows are measured after each round

    @property
    def is_sparse(self) -> bool:
        return scipy.sparse.issparse(self.x)

    @property
    def width(self) -> float:
        """Stored values in a row."""
        return self.x.size / len(self.y)

    def head(self, rows: float) -> "Problem":
        rows = max(int(rows) // QUERY_SIZE, 1) * QUERY_SIZE
        if rows >= len(self.y):
            return self
        cut = {part: getattr(self, part)[:rows] for part in ("x", "y", "x_test", "y_test")}
        return replace(self, **cut)

    def score(self, predict: Any) -> float:
        """AUC, accuracy, R2 or NDCG@10 on the test rows: for each, 1 is best."""
        y, predicted = self.y_test[:MOST_SCORED_ROWS], predict(self.x_test[:MOST_SCORED_ROWS])
        if self.task == "ranking":
            gains = (2**y - 1).reshape(-1, QUERY_SIZE)
            return float(metrics.ndcg_score(gains, predicted.reshape(gains.shape), k=10))
        if self.task == "multiclass":
            return float(metrics.accuracy_score(y, predicted.argmax(1)))
        measure = metrics.roc_auc_score if self.task == "binary" else metrics.r2_score
        return float(measure(y, predicted))


def _dense(name: str, scale: float) -> Problem:
    t = (int8_table if name in INT8_TABLES else table)(name, scale)
    return Problem(name, t.task, t.x_train, t.y_train, t.x_test, t.y_test, t.num_classes)


def _rows(count: int, scale: float) -> int:
    return max(round(count * scale / QUERY_SIZE), 10) * QUERY_SIZE


def _hold_out(name: str, task: str, x: Any, y: np.ndarray, **more: Any) -> Problem:
    cut = len(y) * 9 // 10 // QUERY_SIZE * QUERY_SIZE
    y = y.astype(np.float32)
    return Problem(name, task, x[:cut], y[:cut], x[cut:], y[cut:], **more)


def _sparse(scale: float, columns: int = 2000, draws: int = 40) -> Problem:
    """Like weighted word counts: a column's frequency falls with its rank."""
    rng, rows = np.random.default_rng(0), _rows(250_000, scale)
    used = (columns ** rng.random(rows * draws)).astype(np.int32) - 1
    values = rng.random(rows * draws, np.float32) + 0.5
    x = scipy.sparse.csr_matrix((values, used, np.arange(rows + 1) * draws), (rows, columns))
    x.sum_duplicates()
    signal = x @ rng.standard_normal(columns) + 3 * rng.standard_normal(rows)
    return _hold_out("sparse", "binary", x, signal > np.median(signal))


def _categorical(scale: float) -> Problem:
    """Like flights: 12 skewed columns of 4 to 200 categories, beside 8 numbers."""
    rng, rows = np.random.default_rng(0), _rows(1_000_000, scale)
    x = rng.standard_normal((rows, 20), np.float32)
    signal = x[:, -1] * x[:, -2] + 2 * rng.standard_normal(rows)
    for column, count in enumerate(np.geomspace(4, 200, 12).astype(int)):
        codes = (count * rng.random(rows) ** 2).astype(int)
        signal += rng.standard_normal(count)[codes] * (1 + 0.5 * x[:, 12 + column % 8])
        x[:, column] = codes
    late = signal > np.median(signal)
    return _hold_out("categorical", "binary", x, late, categorical=tuple(range(12)))


def _ranking(scale: float) -> Problem:
    """Like web search: queries of equal size, and five grades of which the best are rare."""
    t = table("year", scale * 0.5)
    rows = _rows(250_000, scale)
    x, signal = np.resize(t.x_train, (rows, t.x_train.shape[1])), np.resize(t.y_train, rows)
    grades = np.digitize(signal, np.quantile(signal, [0.5, 0.8, 0.95, 0.99]), right=True)
    return _hold_out("ranking", "ranking", x, grades)


def _early_stopping(scale: float) -> Problem:
    return replace(_dense("higgs", scale * 0.1), name="early-stopping", stops_early=True)


OTHERS = {
    "sparse": _sparse,
    "categorical": _categorical,
    "ranking": _ranking,
    "early-stopping": _early_stopping,
}


def problem(name: str, scale: float = 1.0) -> Problem:
    return OTHERS[name](scale) if name in OTHERS else _dense(name, scale)
