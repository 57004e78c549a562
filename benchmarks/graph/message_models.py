"""Models that bring their own message functions, for the DGL API and for PyG.

With PyG a graph is its `edge_index`. Each model has three layers of one width.
"""

import importlib
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

WIDTH, HEADS, BASES = 128, 4, 32
Message = Callable[[Tensor, Tensor, Tensor], Tensor]


def mlp(inputs: int, *last: nn.Module) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), *last)


class Layer(nn.Module):
    """`forward(g, h, e)` gives the new features of the nodes and of the edges."""

    def __init__(self, api: Any) -> None:
        super().__init__()
        self.is_pyg = api.__name__ == "torch_geometric"
        self.api = api
        self.layers = importlib.import_module(f"{api.__name__}.nn")

    def total(self, g: Any, message: Message, src: Tensor, dst: Tensor, e: Tensor) -> Any:
        if self.is_pyg:
            messages = message(src.index_select(0, g[0]), dst.index_select(0, g[1]), e)
            return self.api.utils.scatter(messages, g[1], 0, len(dst))
        with g.local_scope():
            g.ndata["u"], g.ndata["v"], g.edata["e"] = src, dst, e
            g.update_all(
                lambda edges: {"m": message(edges.src["u"], edges.dst["v"], edges.data["e"])},
                self.api.function.sum("m", "total"),
            )
            return g.ndata["total"]

    def copy_weights(self, ours: Any) -> None:
        self.load_state_dict(ours.state_dict())


class Gatv2(Layer):
    def __init__(self, api: Any) -> None:
        super().__init__(api)
        options = {"add_self_loops": False} if self.is_pyg else {}
        self.conv = self.layers.GATv2Conv(WIDTH, WIDTH // HEADS, HEADS, **options)

    def forward(self, g: Any, h: Tensor, e: Tensor) -> tuple[Tensor, Tensor]:
        return (self.conv(h, g) if self.is_pyg else self.conv(g, h)).flatten(1).relu(), e

    def copy_weights(self, ours: Any) -> None:
        if not self.is_pyg:
            return super().copy_weights(ours)
        self.conv.lin_l.load_state_dict(ours.conv.fc_src.state_dict())
        self.conv.lin_r.load_state_dict(ours.conv.fc_dst.state_dict())
        self.conv.att.data.copy_(ours.conv.attn)


class Gine(Layer):
    def __init__(self, api: Any) -> None:
        super().__init__(api)
        self.conv = self.layers.GINEConv(mlp(WIDTH))

    def forward(self, g: Any, h: Tensor, e: Tensor) -> tuple[Tensor, Tensor]:
        return self.conv(h, g, e) if self.is_pyg else self.conv(g, h, e), e

    def copy_weights(self, ours: Any) -> None:
        own = self.conv.nn if self.is_pyg else self.conv.apply_func
        own.load_state_dict(ours.conv.apply_func.state_dict())


class SageMax(Layer):
    def __init__(self, api: Any) -> None:
        super().__init__(api)
        options = {"aggr": "max", "project": True} if self.is_pyg else {"aggregator_type": "pool"}
        self.conv = self.layers.SAGEConv(WIDTH, WIDTH, **options)

    def forward(self, g: Any, h: Tensor, e: Tensor) -> tuple[Tensor, Tensor]:
        return (self.conv(h, g) if self.is_pyg else self.conv(g, h)).relu(), e

    def copy_weights(self, ours: Any) -> None:
        if not self.is_pyg:
            return super().copy_weights(ours)
        self.conv.lin.load_state_dict(ours.conv.fc_pool.state_dict())
        neighbors = {"weight": ours.conv.fc_neigh.weight, "bias": ours.conv.fc_self.bias}
        self.conv.lin_l.load_state_dict(neighbors)
        self.conv.lin_r.load_state_dict({"weight": ours.conv.fc_self.weight})


class Transformer(Layer):
    def __init__(self, api: Any) -> None:
        super().__init__(api)
        self.query, self.key, self.value, self.out = (nn.Linear(WIDTH, WIDTH) for _ in range(4))

    def forward(self, g: Any, h: Tensor, e: Tensor) -> tuple[Tensor, Tensor]:
        q, k, v = (f(h).view(len(h), HEADS, -1) for f in (self.query, self.key, self.value))
        scale = (WIDTH // HEADS) ** 0.5
        if self.is_pyg:
            scores = (q[g[1]] * k[g[0]]).sum(-1) / scale
            weights = self.api.utils.softmax(scores, g[1], num_nodes=len(h))
            sums = self.api.utils.scatter(v[g[0]] * weights[..., None], g[1], 0, len(h))
        else:
            ops = self.api.ops
            sums = ops.u_mul_e_sum(g, v, ops.edge_softmax(g, ops.u_dot_v(g, k, q) / scale))
        return self.out(sums.flatten(1)), e


class Gated(Layer):
    def __init__(self, api: Any) -> None:
        super().__init__(api)
        self.src, self.dst, self.value, self.own = (nn.Linear(WIDTH, WIDTH) for _ in range(4))

    def forward(self, g: Any, h: Tensor, e: Tensor) -> tuple[Tensor, Tensor]:
        def message(u: Tensor, v: Tensor, _: Tensor) -> Tensor:
            return torch.sigmoid(u[:, :WIDTH] + v) * u[:, WIDTH:]

        sent = torch.cat([self.src(h), self.value(h)], 1)
        return self.own(h) + self.total(g, message, sent, self.dst(h), e[:, :1]), e


class Schnet(Layer):
    def __init__(self, api: Any) -> None:
        super().__init__(api)
        self.before, self.after = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.filters = mlp(BASES)

    def forward(self, g: Any, h: Tensor, e: Tensor) -> tuple[Tensor, Tensor]:
        sums = self.total(g, lambda u, _, x: u * self.filters(x), self.before(h), h, e[:, :BASES])
        return h + self.after(sums), e


class Egnn(Layer):
    def __init__(self, api: Any) -> None:
        super().__init__(api)
        self.edge, self.node = mlp(2 * WIDTH + 1, nn.SiLU()), mlp(2 * WIDTH)

    def forward(self, g: Any, h: Tensor, e: Tensor) -> tuple[Tensor, Tensor]:
        sums = self.total(g, lambda u, v, x: self.edge(torch.cat([u, v, x], 1)), h, h, e[:, :1])
        return h + self.node(torch.cat([h, sums], 1)), e


class MeshNet(Layer):
    def __init__(self, api: Any) -> None:
        super().__init__(api)
        self.edge, self.node = (mlp(parts * WIDTH, nn.LayerNorm(WIDTH)) for parts in (3, 2))

    def updated(self, e: Tensor, u: Tensor, v: Tensor) -> Any:
        return e + self.edge(torch.cat([e, u, v], 1))

    def forward(self, g: Any, h: Tensor, e: Tensor) -> tuple[Tensor, Tensor]:
        if self.is_pyg:
            e = self.updated(e, h[g[0]], h[g[1]])
            sums = self.api.utils.scatter(e, g[1], 0, len(h))
        else:
            with g.local_scope():
                g.ndata["h"], g.edata["e"] = h, e
                g.apply_edges(lambda x: {"e": self.updated(x.data["e"], x.src["h"], x.dst["h"])})
                e = g.edata["e"]
            sums = self.api.ops.copy_e_sum(g, e)
        return h + self.node(torch.cat([h, sums], 1)), e


LAYERS: dict[str, type[Layer]] = {
    kind.__name__.lower(): kind
    for kind in (Gatv2, Gine, SageMax, Transformer, Gated, Schnet, Egnn, MeshNet)
}


class Model(nn.Module):
    def __init__(self, api: Any, name: str) -> None:
        super().__init__()
        self.layers: Any = nn.ModuleList(LAYERS[name](api) for _ in range(3))

    def forward(self, g: Any, h: Tensor, e: Tensor) -> Tensor:
        for layer in self.layers:
            h, e = layer(g, h, e)
        return h
