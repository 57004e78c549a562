"""Estimates of the least time that an H100 could take, from rates measured on one."""

from typing import Any

from benchmarks.boost.problems import Problem
from benchmarks.boost.timing import TREES

COPY = 3036e9  # bytes a second, read plus written
UPLOAD = 55e9  # from pinned memory
# Histogram updates a second, with two 32-bit atomics in a layout without bank conflicts.
STREAMED, GATHERED = 1912e9, 449e9
WIDE = 512  # from here on a row fills whole cache lines, and gathering it costs nothing more
LEVEL = 5e-6  # a node must wait for its parent: one launch


def training_floor(problem: Problem, model: Any) -> float:
    """Seconds for 100 trees shaped like the model's."""
    trees = [tree["tree_structure"] for tree in model.dump_model()["tree_info"]]
    return sum(_tree_floor(problem, tree) for tree in trees) / len(trees) * TREES


def upload_floor(x: Any) -> float:
    return x.size * x.dtype.itemsize / UPLOAD


def _tree_floor(problem: Problem, root: dict[str, Any]) -> float:
    gathered = partitioned = splits = depth = 0
    level = [root]
    while parents := [node for node in level if "left_child" in node]:
        level = [node[side] for node in parents for side in ("left_child", "right_child")]
        counts = [node.get("internal_count", node.get("leaf_count")) for node in level]
        gathered += sum(map(min, counts[::2], counts[1::2]))  # the larger child is a subtraction
        partitioned += sum(counts)
        splits += len(parents)
        depth += 1
    rows, width = len(problem.y), problem.width
    updates = width * (rows / STREAMED + gathered / (STREAMED if width >= WIDE else GATHERED))
    histogram_bytes = problem.x.shape[1] * 256 * 8
    moved = 12 * partitioned + 24 * rows + 3 * histogram_bytes * splits
    return updates + moved / COPY + depth * LEVEL
