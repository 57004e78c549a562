"""Whether sorting a graph pays.

Work is counted in values that PyG would gather and scatter, and that our kernels would not store.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

# The work that a value on an edge stands for.
COPY = 1.0
PRODUCT = 2.0
ATTENTION = 4.0
SCATTERED_SUM = 0.125  # we must read the rows too
SCATTERED_EXTREME = 0.5


@dataclass
class Costs:
    least_edges: int
    """With no more edges or work than these, a call takes the host longer than the device."""
    least_work: float
    sort_once: float
    """The work that takes as long as sorting a graph both ways, apart from that for each edge."""
    sort_per_edge: float
    softmax: float = 2.0
    """The work that a score stands for."""

    def of_sorting(self, edges: int) -> float:
        return self.sort_once + self.sort_per_edge * edges

    def of_attention(self, heads: int, width: int) -> float:
        """For one edge."""
        return heads * (ATTENTION * width + self.softmax)


# On one AMD EPYC core, by the benchmark's `--rows once --always`. Our softmax alone loses there.
cpu = Costs(least_edges=1 << 9, least_work=1 << 16, sort_once=1 << 17, sort_per_edge=16, softmax=-6)
# By the same rows on an H200, where the launches of a sort take the host a millisecond.
gpu = Costs(least_edges=1 << 14, least_work=1 << 22, sort_once=1 << 27, sort_per_edge=64)

# Up to this many attention weights, torch draws their dropout, so a seed gives PyG's mask.
most_stored_weights = 1 << 26


def costs_for(x: Tensor) -> Costs:
    return cpu if x.is_cpu else gpu


def exceeds(amount: float, bound: float) -> bool:
    """`amount > bound`, which is false for a size that only the compiled program will know."""
    if is_dynamo_compiling():
        shapes = torch.fx.experimental.symbolic_shapes
        return bool(getattr(shapes, "guard_or_false", bool)(amount > bound))
    return amount > bound
