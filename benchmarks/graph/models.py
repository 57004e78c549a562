"""The models, written once against DGL's API. `api` is DGL or tanglewood.graph."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

from torch import Tensor, nn

HEADS = 4


class Stack(nn.Module):
    """Layers with ReLU between them. `g` is a graph, or a list of one block for each layer."""

    def __init__(self, layers: Iterable[nn.Module]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)

    def forward(self, g: Any, h: Tensor, *more: Any) -> Tensor:
        for i, layer in enumerate(self.layers):
            h = layer(g[i] if isinstance(g, list) else g, h.relu() if i else h, *more).flatten(1)
        return h


def heads_and_sizes(widths: Sequence[int]) -> list[tuple[int, int, int]]:
    """The inputs, the width of a head and the heads of each layer of GAT. The last has one."""
    *hidden, last = pairwise(widths)
    return [*((inputs, outputs // HEADS, HEADS) for inputs, outputs in hidden), (*last, 1)]


def build(api: Any, family: str, widths: Sequence[int], relations: int = 1) -> Stack:
    if family == "gat":
        return Stack(api.nn.GATConv(*sizes) for sizes in heads_and_sizes(widths))
    make = {
        "gcn": api.nn.GraphConv,
        "sage": lambda *sizes: api.nn.SAGEConv(*sizes, "mean"),
        "rgcn": lambda *sizes: SortedRelGraphConv(api, *sizes, relations),
        "rgat": lambda *sizes: RelationalAttention(api, *sizes, relations),
    }[family]
    return Stack(make(*sizes) for sizes in pairwise(widths))


class SortedRelGraphConv(nn.Module):
    """DGL is fastest on edges that are sorted by type, and told so."""

    def __init__(self, api: Any, inputs: int, outputs: int, relations: int) -> None:
        super().__init__()
        self.layer = api.nn.RelGraphConv(inputs, outputs, relations)

    def forward(self, g: Any, x: Tensor, types: Tensor, norm: Tensor) -> Tensor:
        return self.layer(g, x, types, norm, presorted=True)


class RelationalAttention(nn.Module):
    """R-GAT, with a message and a query of each relation, and one softmax over all relations."""

    def __init__(self, api: Any, inputs: int, outputs: int, relations: int) -> None:
        super().__init__()
        self.ops = api.ops
        self.message = api.nn.TypedLinear(inputs, outputs, relations)
        self.query = api.nn.TypedLinear(inputs, 1, relations)
        self.key = nn.Linear(outputs, 1, bias=False)
        self.own = nn.Linear(inputs, outputs)

    def forward(self, g: Any, x: Tensor, types: Tensor) -> Tensor:
        ops = self.ops
        messages = self.message(ops.copy_u(g, x), types, True)
        scores = self.key(messages) + self.query(ops.copy_v(g, x), types, True)
        shares = ops.edge_softmax(g, nn.functional.leaky_relu(scores, 0.2))
        return ops.copy_e_sum(g, messages * shares) + self.own(x)


class Edgeless(nn.Module):
    """A layer's dense products alone."""

    def __init__(self, inputs: int, outputs: int, two_products: bool) -> None:
        super().__init__()
        self.own = nn.Linear(inputs, outputs)
        self.other = nn.Linear(inputs, outputs, bias=False) if two_products else None

    def forward(self, g: None, x: Tensor) -> Tensor:
        return self.own(x) if self.other is None else self.own(x).addmm_(x, self.other.weight.T)


def edgeless(family: str, widths: Sequence[int]) -> Stack:
    return Stack(Edgeless(*sizes, family == "sage") for sizes in pairwise(widths))
