"""The same models in PyG, with the weights of ours. Self loops are in the graph already."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from benchmarks.graph.models import Stack, heads_and_sizes

Weights = dict[str, Tensor]


def sorted_edges(src: Tensor, dst: Tensor, nodes: int) -> tuple[Tensor, Tensor, Tensor]:
    """The offsets, columns and rows of a CSR matrix with a row for each destination."""
    keys = (dst.long() * nodes + src).sort().values
    offsets = torch.searchsorted(keys, nodes * torch.arange(nodes + 1, device=keys.device))
    return offsets.int(), (keys % nodes).int(), (keys // nodes).int()


def _matrix(offsets: Tensor, columns: Tensor, values: Tensor) -> Tensor:
    size = (len(offsets) - 1,) * 2
    return torch.sparse_csr_tensor(offsets, columns, values, size, check_invariants=False)


def spmm(offsets: Tensor, columns: Tensor, x: Tensor) -> Callable[[], Tensor]:
    from torch_geometric.utils import spmm

    matrix = _matrix(offsets, columns, x.new_ones(len(columns)))
    return lambda: spmm(matrix, x)


def structure(family: str, sparse: bool, src: Tensor, dst: Tensor, nodes: int) -> tuple[Any, ...]:
    """The graph, and for an edge list any weights. GCN's normalisation is done here, once."""
    if sparse:
        offsets, src, dst = sorted_edges(src, dst, nodes)
    weights = torch.ones(len(src), device=src.device)
    if family == "gcn":
        scale = dst.bincount(minlength=nodes).rsqrt()
        weights = scale[src] * scale[dst]
    if sparse:
        return (_matrix(offsets.long(), src.long(), weights),)
    edges = torch.stack([src, dst]).long()
    return (edges, weights) if family == "gcn" else (edges,)


class GraphFirst(nn.Module):
    """Takes its arguments in DGL's order."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, g: Any, x: Tensor, *more: Tensor) -> Tensor:
        return self.layer(x, g, *more)


def _renamed(family: str, ours: Weights) -> Weights:
    if family == "gcn":
        return {"lin.weight": ours["weight"].T, "bias": ours["bias"]}
    if family == "rgcn":
        names = {"weight": "linear_r.W", "root": "loop_weight", "bias": "h_bias"}
        return {name: ours[f"layer.{own}"] for name, own in names.items()}
    names = {"lin.weight": "fc.weight", "att_src": "attn_l", "att_dst": "attn_r", "bias": "bias"}
    if family == "sage":
        names = {"lin_l.weight": "fc_neigh.weight", "lin_l.bias": "fc_self.bias"}
        names["lin_r.weight"] = "fc_self.weight"
    return {name: ours[own] for name, own in names.items()}


def build(family: str, widths: Sequence[int], ours: Stack, relations: int = 1, **gcn: Any) -> Stack:
    from torch_geometric import nn as layers

    gcn = {"normalize": False, "add_self_loops": False} | gcn
    make = {
        "gcn": lambda *sizes: layers.GCNConv(*sizes, **gcn),
        "sage": layers.SAGEConv,
        "gat": lambda *sizes: layers.GATConv(*sizes, add_self_loops=False),
        "rgcn": lambda *sizes: layers.FastRGCNConv(*sizes, relations, aggr="mean"),
    }[family]
    made = [make(*s) for s in (heads_and_sizes(widths) if family == "gat" else pairwise(widths))]
    for layer, model in zip(made, ours.layers):
        layer.load_state_dict(_renamed(family, model.state_dict()))
    return Stack(map(GraphFirst, made))
