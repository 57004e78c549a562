"""A small model of each family, with its inputs."""

import torch
from torch import nn

import tanglewood.graph as dgl

FAMILIES = {
    "gcn": lambda: dgl.nn.GraphConv(8, 8),
    "sage": lambda: dgl.nn.SAGEConv(8, 8, "mean"),
    "sage-pool": lambda: dgl.nn.SAGEConv(8, 8, "pool"),
    "gat": lambda: dgl.nn.GATConv(8, 4, 2),
    "rgcn": lambda: dgl.nn.RelGraphConv(8, 8, 3, "basis", 2),
}


class TwoLayers(nn.Module):
    def __init__(self, make):
        super().__init__()
        self.first, self.second = make(), make()

    def forward(self, g, x, *rest):
        return self.second(g, self.first(g, x, *rest).flatten(1).tanh(), *rest).flatten(1)


def model_and_inputs(family, device, nodes=30):
    """The first node has enough edges for its row to be cut."""
    torch.manual_seed(nodes)
    src, dst = torch.randint(nodes, (2, 300))
    dst[:200] = 0
    g = dgl.add_self_loop(dgl.graph((src, dst), num_nodes=nodes))
    inputs = [g, torch.randn(nodes, 8)]
    if family == "rgcn":
        inputs += [torch.randint(3, (g.num_edges(),)), dgl.norm_by_dst(g).unsqueeze(1)]
    return TwoLayers(FAMILIES[family]).to(device), [value.to(device) for value in inputs]
