"""Every layer, and modules such as users write, as functions of a graph and of tensors."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import nn
from torch.utils._pytree import tree_map

import tanglewood.graph as dgl
import tanglewood.graph.function as fn
from tanglewood.graph import nn as gnn
from tanglewood.graph import ops

WIDTH, TYPES = 6, 3


def ends(sources, destinations, edges):
    """Every destination has an in-edge."""
    dst = torch.cat([torch.arange(destinations), torch.randint(destinations, (edges,))])
    return torch.randint(sources, dst.shape), dst


def plain(n):
    return dgl.add_self_loop(dgl.graph(ends(n, n, 2 * n + 1), num_nodes=n))


def block(n):
    return dgl.create_block(ends(2 * n + 1, n, 2 * n + 3), 2 * n + 1, n)


def batch(n):
    return dgl.batch([plain(size) for size in range(2, n - 3)])


def hetero(n):
    counts = {"a": n, "b": n + 3}
    triples = ("a", "r", "a"), ("a", "s", "b"), ("b", "t", "a")
    edges = {t: ends(counts[t[0]], counts[t[2]], 2 * n + 4 * i) for i, t in enumerate(triples)}
    return dgl.heterograph(edges, counts)


def sampled(n):
    """Its features are gathered when first read."""
    g = plain(4 * n)
    g.ndata["x"], g.edata["w"] = torch.randn(4 * n, WIDTH), torch.rand(g.num_edges(), 1)
    return dgl.to_block(dgl.in_subgraph(g, torch.arange(n)), torch.arange(n))


def x(g):
    return torch.randn(g.num_src_nodes(), WIDTH)


def e(g):
    return torch.randn(g.num_edges(), WIDTH)


def w(g):
    return torch.rand(g.num_edges()) + 0.5


def types(g):
    return torch.randint(TYPES, (g.num_edges(),))


def norm(g):
    return torch.randint(1, 4, (g.num_edges(), 1))  # integers, so it takes no gradient


def adjacency(g):
    return torch.rand(g.num_nodes(), g.num_nodes())


def by_type(g):
    return {t: torch.randn(g.num_nodes(t), WIDTH) for t in g.ntypes}


def ids_by_type(g):
    return {t: torch.randint(5, (g.num_nodes(t),)) for t in g.ntypes}


def node_types(g):
    return torch.randint(TYPES, (g.num_src_nodes(),))


def lengths(g):
    return g.batch_num_nodes()


class Case(NamedTuple):
    layer: Callable
    inputs: tuple = (x,)
    graph: Callable = plain
    call: Callable = lambda layer, *args: layer(*args)


class Model(nn.Module):
    """Returns one row of numbers that depends on all of the layer's results."""

    def __init__(self, case):
        super().__init__()
        self.layer, self.call = case.layer(), case.call

    def forward(self, g, inputs):
        out = self.call(self.layer, g, *inputs)
        parts = out.values() if isinstance(out, dict) else out if isinstance(out, tuple) else [out]
        return torch.cat([part.flatten().float() for part in parts])


class Holding(nn.Module):
    """A model with its graph as an attribute."""

    def __init__(self, model, g):
        super().__init__()
        self.model, self.g = model, g

    def forward(self, inputs):
        return self.model(self.g, inputs)


def linear():
    return nn.Linear(WIDTH, WIDTH)


def without_graph(layer, g, *inputs):
    return layer(*inputs)


def attention(layer, g, h):
    with g.local_scope():
        g.srcdata["k"] = layer(h).unflatten(1, (2, 3))
        g.dstdata.update({"q": h[: g.num_dst_nodes()].unflatten(1, (2, 3))})
        g.apply_edges(fn.u_dot_v("k", "q", "score"))
        g.edata["a"] = gnn.functional.edge_softmax(g, g.edata.pop("score"))
        g.update_all(fn.u_mul_e("k", "a", "m"), fn.sum("m", "out"))
        return g.dstdata["out"] / g.in_degrees().clamp(min=1).view(-1, 1, 1)


def builtins(layer, g, h, edge):
    g = g.local_var()
    g.ndata["h"], g.edata["e"], g.edata["w"] = layer(h), edge, edge[:, :1].exp()
    g.update_all(fn.u_add_e("h", "e", "m"), fn.max("m", "a"))
    g.update_all(fn.u_div_e("h", "w", "m"), fn.mean("m", "b"))
    g.update_all(fn.v_sub_u("h", "a", "m"), fn.min("m", "c"))
    g.apply_edges(fn.e_mul_v("e", "b", "d"))
    src, dst = g.edges()
    by_source = ops.edge_softmax(g, g.edata["d"], norm_by="src")
    return g.ndata["c"], by_source, h[src] * g.out_degrees()[dst].unsqueeze(1)


def python_messages(layer, g, h):
    with g.local_scope():
        g.ndata["h"] = h
        g.update_all(lambda edges: {"m": layer(edges.src["h"] * edges.dst["h"])}, fn.sum("m", "h"))
        g.apply_nodes(lambda nodes: {"h": nodes.data["h"].tanh()})
        return g.ndata["h"]


def stored_features(layer, g, h):
    with g.local_scope():
        g.srcdata["h"] = layer(g.srcdata["x"]) + h
        g.update_all(fn.u_mul_e("h", "w", "m"), fn.mean("m", "h"))
        return g.dstdata["h"] + g.dstdata["x"]


def readouts(layer, g, h, edge):
    with g.local_scope():
        g.ndata["h"], g.edata["e"] = layer(h), edge
        mean = dgl.mean_nodes(g, "h") * g.batch_num_nodes().view(g.batch_size, 1)
        return (
            dgl.broadcast_nodes(g, mean + dgl.max_edges(g, "e")),
            dgl.softmax_nodes(g, "h"),
            *dgl.topk_nodes(g, "h", 3, descending=False),
            *dgl.topk_edges(g, "e", 2, sortby=1),
        )


def several_relations(layer, g, h):
    with g.local_scope():
        g.ndata["h"] = {t: layer(rows) for t, rows in h.items()}
        g.multi_update_all({t: (fn.copy_u("h", "m"), fn.max("m", "y")) for t in g.etypes}, "max")
        g.update_all(fn.copy_u("y", "m"), fn.sum("m", "z"))
        g.apply_edges(fn.u_dot_v("h", "z", "s"))
        return g.nodes["b"].data["z"], *ops.edge_softmax(g, g.edata["s"]).values()


def segments(layer, g, h, sizes):
    return ops.segment_reduce(sizes, layer(h), "mean"), ops.segment_softmax(sizes, h)


def as_batch(layer, g, h, pairs):
    """Two graphs with the same nodes, a value for each pair and head, and a mask."""
    bias = torch.stack([pairs, pairs * pairs], -1).expand(2, -1, -1, -1)
    return layer(torch.stack([h, h.tanh()]), bias, (pairs > 0.8).expand(2, -1, -1))


def egt(layer, g, h, pairs):
    return layer(h[None], torch.stack([pairs, pairs * pairs, -pairs], -1)[None], -pairs[None])


def paths(layer, g, ids, pairs):
    return layer((ids[:, None] + ids)[None], pairs[None, :, :, None, None].expand(-1, -1, -1, 2, 3))


def in_eval(layer):
    """A batch norm writes to its buffers, which `torch.func` refuses, and dropout would differ."""
    return layer.eval()


def pna(kind, *aggregators):
    scalers = ["identity", "amplification"]
    return in_eval(kind(WIDTH, WIDTH, aggregators, scalers, 1.5, edge_feat_size=WIDTH))


def by_relation():
    layers = gnn.GraphConv(WIDTH, 4), gnn.SAGEConv(WIDTH, 4, "mean"), gnn.SAGEConv(WIDTH, 4, "pool")
    return gnn.HeteroGraphConv(dict(zip("rst", layers)), "mean")


def atomic():
    return gnn.AtomicConv(torch.tensor([3.0, 4.0]), torch.tensor([0.5, 1.0]), torch.ones(2))


CASES = {
    "GraphConv": Case(lambda: gnn.GraphConv(WIDTH, 4)),
    "GraphConv weighted": Case(
        lambda: gnn.GraphConv(WIDTH, 8),
        (x, w),
        block,
        lambda layer, g, h, weight: layer(g, h, edge_weight=weight),
    ),
    "EdgeWeightNorm": Case(gnn.EdgeWeightNorm, (w,)),
    "SAGEConv": Case(lambda: gnn.SAGEConv(WIDTH, 2, "mean")),
    "SAGEConv pool": Case(lambda: gnn.SAGEConv(WIDTH, 4, "pool"), (x, w), block),
    "SAGEConv gcn": Case(lambda: gnn.SAGEConv(WIDTH, 4, "gcn")),
    "GATConv": Case(lambda: gnn.GATConv(WIDTH, 4, 2, residual=True), graph=block),
    "GATConv pair": Case(lambda: gnn.GATConv((WIDTH, WIDTH), 3, 2)),
    "GATConv weighted": Case(lambda: gnn.GATConv(WIDTH, 3, 2), (x, w)),
    "GATv2Conv": Case(lambda: gnn.GATv2Conv(WIDTH, 4, 2), graph=block),
    "RelGraphConv": Case(lambda: gnn.RelGraphConv(WIDTH, 4, TYPES, "basis", 2), (x, types, norm)),
    "RelGraphConv bdd": Case(
        lambda: gnn.RelGraphConv(WIDTH, 4, TYPES, "bdd", 2), (x, types), block
    ),
    "HeteroGraphConv": Case(by_relation, (by_type,), hetero),
    "GINConv": Case(lambda: gnn.GINConv(linear(), "max", learn_eps=True), graph=batch),
    "GINEConv": Case(lambda: gnn.GINEConv(linear()), (x, e)),
    "NNConv": Case(lambda: gnn.NNConv(WIDTH, 2, nn.Linear(WIDTH, 2 * WIDTH)), (x, e)),
    "CFConv": Case(lambda: gnn.CFConv(WIDTH, WIDTH, 5, 4), (x, e)),
    "AtomicConv": Case(
        atomic, (x, w), call=lambda layer, g, h, r: layer(g, h[:, :1], r.unsqueeze(1))
    ),
    "GatedGraphConv": Case(lambda: gnn.GatedGraphConv(WIDTH, 7, 2, TYPES), (x, types)),
    "APPNPConv": Case(lambda: gnn.APPNPConv(2, 0.1)),
    "SGConv": Case(lambda: gnn.SGConv(WIDTH, 4, 2)),
    "TAGConv": Case(lambda: gnn.TAGConv(WIDTH, 4), (x, w)),
    "ChebConv": Case(lambda: gnn.ChebConv(WIDTH, 4, 3), call=lambda f, g, h: f(g, h, [1.5])),
    "GMMConv": Case(lambda: gnn.GMMConv(WIDTH, 4, WIDTH, 2), (x, e)),
    "AGNNConv": Case(gnn.AGNNConv),
    "EdgeConv": Case(lambda: gnn.EdgeConv(WIDTH, 4)),
    "DenseGraphConv": Case(
        lambda: gnn.DenseGraphConv(WIDTH, 4), (adjacency, x), call=without_graph
    ),
    "DenseSAGEConv": Case(lambda: gnn.DenseSAGEConv(WIDTH, 4), (adjacency, x), call=without_graph),
    "DenseChebConv": Case(
        lambda: gnn.DenseChebConv(WIDTH, 4, 3), (adjacency, x), call=lambda f, g, a, h: f(a, h, 1.5)
    ),
    "DotGatConv": Case(lambda: gnn.DotGatConv(WIDTH, 4, 2), graph=block),
    "EGATConv": Case(lambda: gnn.EGATConv(WIDTH, WIDTH, 4, 3, 2), (x, e, w), block),
    "EdgeGATConv": Case(lambda: gnn.EdgeGATConv(WIDTH, WIDTH, 4, 2), (x, e), block),
    "EGNNConv": Case(lambda: gnn.EGNNConv(WIDTH, 5, 4), (x, x)),
    "GCN2Conv": Case(lambda: gnn.GCN2Conv(WIDTH, 2), (x, x)),
    "GatedGCNConv": Case(lambda: in_eval(gnn.GatedGCNConv(WIDTH, WIDTH, WIDTH)), (x, e)),
    "HGTConv": Case(
        lambda: gnn.HGTConv(WIDTH, 4, 2, TYPES, TYPES, 0), (x, node_types, types), block
    ),
    "PNAConv": Case(lambda: pna(gnn.PNAConv, "mean", "max", "var"), (x, e), batch),
    "DGNConv": Case(lambda: pna(gnn.DGNConv, "dir1-av", "dir2-dx"), (x, e, x)),
    "GroupRevRes": Case(lambda: gnn.GroupRevRes(gnn.GraphConv(WIDTH // 2, WIDTH // 2))),
    "TWIRLSConv": Case(lambda: gnn.TWIRLSConv(WIDTH, 4, 5, 2, attention=True, use_eta=True)),
    "TWIRLSUnfoldingAndAttention": Case(lambda: gnn.TWIRLSUnfoldingAndAttention(WIDTH, 0, 1, 2)),
    "LabelPropagation": Case(
        lambda: gnn.LabelPropagation(2, 0.5, reset=True),
        (x, node_types),
        call=lambda layer, g, h, kinds: layer(g, h, kinds > 0),
    ),
    "Sequential": Case(lambda: gnn.Sequential(gnn.AGNNConv(), gnn.SumPooling())),
    "SetTransformerEncoder": Case(lambda: gnn.SetTransformerEncoder(WIDTH, 2, 4, 5, 1, "isab", 2)),
    "SetTransformerDecoder": Case(lambda: gnn.SetTransformerDecoder(WIDTH, 2, 4, 5, 1, 2)),
    "EdgePredictor": Case(lambda: gnn.EdgePredictor("cos", WIDTH, 2), (e, e), call=without_graph),
    "TransE": Case(lambda: gnn.TransE(TYPES, WIDTH), (e, e, types), call=without_graph),
    "TransR": Case(lambda: gnn.TransR(TYPES, 4, WIDTH, 2), (e, e, types), call=without_graph),
    "BiasedMHA": Case(lambda: gnn.BiasedMHA(WIDTH, 2, attn_drop=0), (x, adjacency), call=as_batch),
    "GraphormerLayer": Case(
        lambda: in_eval(gnn.GraphormerLayer(WIDTH, 5, 2)), (x, adjacency), call=as_batch
    ),
    "EGTLayer": Case(lambda: gnn.EGTLayer(WIDTH, 3, 2, 1), (x, adjacency), call=egt),
    "DegreeEncoder": Case(
        lambda: gnn.DegreeEncoder(3, WIDTH, "in"), call=lambda f, g, h: f(g.in_degrees()[None]) * h
    ),
    "LapPosEncoder": Case(
        lambda: in_eval(gnn.LapPosEncoder("DeepSet", 1, WIDTH, 4, 1, True, 1)),
        (x, x),
        call=without_graph,
    ),
    "LaplacianPosEnc": Case(
        lambda: gnn.LaplacianPosEnc("DeepSet", 2, WIDTH, 4), (x, x), call=without_graph
    ),
    "PathEncoder": Case(lambda: gnn.PathEncoder(2, 3, 2), (node_types, adjacency), call=paths),
    "SpatialEncoder": Case(
        lambda: gnn.SpatialEncoder(1, WIDTH),
        (node_types, x),
        call=lambda layer, g, ids, h: layer((ids[:, None] - ids)[None]) * h,
    ),
    "SpatialEncoder3d": Case(
        lambda: gnn.SpatialEncoder3d(4, 2, TYPES),
        (x, node_types),
        call=lambda layer, g, h, ids: layer(h[None, :, :3], ids[None]),
    ),
    "SumPooling": Case(gnn.SumPooling),
    "AvgPooling": Case(gnn.AvgPooling, graph=batch),
    "MaxPooling": Case(gnn.MaxPooling, graph=batch),
    "SortPooling": Case(lambda: gnn.SortPooling(3), graph=batch),
    "GlobalAttentionPooling": Case(
        lambda: gnn.GlobalAttentionPooling(nn.Linear(WIDTH, 1), linear()), graph=batch
    ),
    "Set2Set": Case(lambda: gnn.Set2Set(WIDTH, 2, 2), graph=batch),
    "WeightAndSum": Case(lambda: gnn.WeightAndSum(WIDTH), graph=batch),
    "TypedLinear": Case(lambda: gnn.TypedLinear(WIDTH, 4, TYPES), (e, types), call=without_graph),
    "HeteroLinear": Case(
        lambda: gnn.HeteroLinear({"a": WIDTH, "b": WIDTH}, 4), (by_type,), hetero, without_graph
    ),
    "HeteroEmbedding": Case(
        lambda: gnn.HeteroEmbedding({"a": 5, "b": 5}, WIDTH),
        (ids_by_type, by_type),
        hetero,
        lambda layer, g, ids, h: layer(ids)["a"] * h["a"],
    ),
    "WeightBasis": Case(
        lambda: gnn.WeightBasis((WIDTH, 2), 2, 3), call=lambda layer, g, h: h @ layer()[1]
    ),
    "JumpingKnowledge": Case(
        lambda: gnn.JumpingKnowledge("lstm", WIDTH, 2), call=lambda f, g, h: f([h, h.tanh()])
    ),
    "own attention": Case(linear, graph=block, call=attention),
    "own builtins": Case(linear, (x, e), call=builtins),
    "own messages": Case(linear, call=python_messages),
    "own features": Case(linear, graph=sampled, call=stored_features),
    "own readouts": Case(linear, (x, e), batch, readouts),
    "own relations": Case(linear, (by_type,), hetero, several_relations),
    "own segments": Case(linear, (x, lengths), batch, segments),
}


def model_of(name, device):
    torch.manual_seed(0)
    return Model(CASES[name]).to(device)


def arguments_of(name, device, size=9, seed=0):
    """A graph and a list of inputs. The same size gives the same shapes, except for a sample."""
    torch.manual_seed(100 * size + seed)
    g = CASES[name].graph(size)
    inputs = [make(g) for make in CASES[name].inputs]
    return g.to(device), tree_map(
        lambda t: t.to(device).requires_grad_(t.is_floating_point()), inputs
    )
