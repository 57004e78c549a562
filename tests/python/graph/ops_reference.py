"""Random graphs, message passing on them with dense float64 matrices, and the comparison."""

from dataclasses import dataclass
from functools import cache

import pytest
import torch
from rounding import assert_all_near
from torch.nn.functional import leaky_relu, one_hot

import tanglewood.graph as dgl

DTYPES = [torch.float64, torch.float32, torch.float16, torch.bfloat16]

# Sources, destinations, edges, and the share of edges at the first node of each end. Rows of more
# than 128 edges are cut, and rows that are read 8 times are gathered from a padded copy.
SHAPES = {
    "no nodes": (0, 0, 0, 0),
    "no edges": (4, 3, 0, 0),
    "sparse": (23, 17, 30, 0),
    "dense": (11, 13, 150, 0),
    "huge row": (19, 9, 700, 0.8),
}


def generator(*key):
    return torch.Generator().manual_seed(sum(map(ord, repr(key))))


@dataclass
class Dense:
    src: torch.Tensor
    dst: torch.Tensor
    num_src: int
    num_dst: int

    def rows(self, target):
        return {"u": self.num_src, "v": self.num_dst, "e": len(self.src)}[target]

    def on(self, device, idtype=torch.int64):
        counts = {"u": self.num_src, "v": self.num_dst}
        edges = {("u", "e", "v"): (self.src, self.dst)}
        return dgl.heterograph(edges, counts, idtype=idtype).to(device)

    def incidence(self, target):
        """A row for each edge, with a 1 at its node."""
        ids = self.src if target == "u" else self.dst
        return one_hot(ids, self.rows(target) + 1)[:, :-1].double()

    def degrees(self, target):
        return self.incidence(target).sum(0).clamp(min=1)

    def gather(self, target, x):
        return x if target == "e" else torch.tensordot(self.incidence(target), x, 1)

    def reduce(self, reducer, messages, target="v"):
        members = self.incidence(target).T
        sums = torch.tensordot(members, messages, 1)
        if reducer == "sum" or len(messages) == 0:
            return sums
        if reducer == "mean":
            return sums / by_row(self.degrees(target), sums)
        signed = messages if reducer == "max" else -messages
        inside = members.view(*members.shape, *[1] * (messages.dim() - 1)) > 0
        winners = torch.where(inside, signed, -torch.inf).argmax(1)
        return messages.gather(0, winners) * by_row(members.any(1), sums)

    def softmax(self, scores, target="v"):
        raised = (scores - self.gather(target, self.reduce("max", scores, target))).exp()
        return raised / self.gather(target, self.reduce("sum", raised, target))

    def attention(self, src, dst, attn_src, attn_dst, slope):
        left = self.gather("u", (src * attn_src).sum(-1, keepdim=True))
        right = self.gather("v", (dst * attn_dst).sum(-1, keepdim=True))
        return self.softmax(leaky_relu(left + right, slope))


@cache
def dense_graph(shape, seed=0):
    """The last node at each end has no edge."""
    num_src, num_dst, edges, at_hub = SHAPES[shape]
    draws = generator(shape, seed)

    def ids(nodes):
        spread = torch.randint(max(nodes - 1, 1), (edges,), generator=draws)
        return spread * (torch.rand(edges, generator=draws) >= at_hub)

    return Dense(ids(num_src), ids(num_dst), num_src, num_dst)


def by_row(values, model):
    return values.view(-1, *[1] * (model.dim() - 1))


def combine(op, lhs, rhs):
    """Rows broadcast from their last dimension."""
    while lhs.dim() != rhs.dim():
        lhs, rhs = (lhs.unsqueeze(1), rhs) if lhs.dim() < rhs.dim() else (lhs, rhs.unsqueeze(1))
    if op != "dot":
        return getattr(torch, op)(lhs, rhs)
    return lhs * rhs if lhs.dim() == 1 else (lhs * rhs).sum(-1, keepdim=True)


def normal(*shapes):
    """Values that are safe to divide by."""
    draws = generator(shapes)
    values = [torch.randn(shape, dtype=torch.float64, generator=draws) for shape in shapes]
    return [0.7 * x + 0.4 * x.sign() for x in values]


def require(dtype, device):
    try:
        dgl.ops.copy_u_sum(dense_graph("no edges").on(device), torch.ones(4).to(device, dtype))
    except (dgl.DGLError, TypeError) as refusal:
        if dtype != torch.float64 or "float64" not in str(refusal):
            raise
        pytest.skip("the device has no float64")


def derivatives(function, inputs, order, dtype):
    """The result, its gradients along a fixed direction, and those of the gradients in turn."""
    inputs = [x.requires_grad_() for x in inputs]
    levels = [[function(*inputs)]]
    for level in range(order):
        outputs = [y for y in levels[-1] if y.requires_grad]
        directions = normal(*[(*y.shape,) for y in levels[-1]])
        directions = [d.to(dtype).to(y) for d, y in zip(directions, levels[-1]) if y.requires_grad]
        if level + 1 < order:  # a linear op's gradient depends on nothing but the direction
            inputs = inputs + [d.requires_grad_() for d in directions]
        options = {"create_graph": level + 1 < order, "materialize_grads": True}
        levels.append(torch.autograd.grad(outputs, inputs, directions, **options))
    return levels


def check(ours, reference, inputs, device, dtype=torch.float32, order=1):
    """Compare two functions, and their derivatives up to `order`, at the same inputs."""
    require(dtype, device)
    rounded = [x.to(dtype) for x in inputs]
    actual = derivatives(ours, [x.to(device, copy=True) for x in rounded], order, dtype)
    exact = [x.to(torch.float64, copy=True) for x in rounded]
    expected = derivatives(reference, exact, order, dtype)
    for level, pair in enumerate(zip(actual, expected, strict=True)):
        assert all(got.dtype == dtype for got in pair[0])
        assert_all_near(*pair, dtype, f"derivative {level}")
