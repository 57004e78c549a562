"""Each layer, with its formula on a dense adjacency matrix, its weights' names and its call."""

import math

import torch
from graph_support import random_edges
from torch import nn
from torch.nn.functional import leaky_relu, normalize, one_hot, pad

from tanglewood.graph import nn as gnn
from tanglewood.graph import ops

EDGES = random_edges(8, 20) + [(v, v) for v in range(8)]
SRC, DST = torch.tensor(EDGES).T
TYPES = torch.arange(len(EDGES)) % 3
INTO = one_hot(DST).T.double()  # nodes by edges
A = INTO @ one_hot(SRC).double()
IN, OUT = A.sum(1, keepdim=True), A.sum(0).unsqueeze(1)
SYMMETRIC = A / (IN * IN.T).sqrt()
VECTORS = torch.arange(16.0).view(8, 2).cos()


def at_nodes(reduce, messages):
    return torch.stack([reduce(messages[torch.eq(DST, v)]) for v in range(8)])


def attended(scores, messages):
    totals = at_nodes(lambda box: box.exp().sum(0), scores)
    return at_nodes(lambda box: box.sum(0), (scores.exp() / totals[DST]).unsqueeze(-1) * messages)


def largest(messages):
    return at_nodes(lambda box: box.amax(0), messages)


def gat(m, x, e):
    h = m.fc(x).view(8, 2, 3)
    scores = (h[SRC] * m.attn_l + h[DST] * m.attn_r).sum(-1)
    return attended(leaky_relu(scores, 0.2), h[SRC]) + m.res_fc(x).view(8, 2, 3)


def gat_v2(m, x, e):
    src, dst = m.fc_src(x).view(8, 2, 3)[SRC], m.fc_dst(x).view(8, 2, 3)[DST]
    return attended((leaky_relu(src + dst, 0.2) * m.attn).sum(-1), src)


def relational(matrices):
    def formula(m, x, e):
        messages = torch.einsum("ei,eio->eo", x[SRC], matrices(m.linear_r)[TYPES])
        return INTO @ messages + m.h_bias + x @ m.loop_weight

    return formula


def gated(m, x, e):
    h = pad(x, (0, 1))
    for _ in range(2):
        h = m.gru(INTO @ torch.stack([m.linears[t](h[u]) for u, t in zip(SRC, TYPES)]), h)
    return h


def gaussians(m, x, e):
    weights = (-0.5 * ((e.unsqueeze(1) - m.mu) * m.inv_sigma).square().sum(-1)).exp()
    return INTO @ torch.einsum("ek,eko->eo", weights, m.fc(x).view(8, 2, 3)[SRC]) + m.bias


def atomic(m, x, e):
    r, cutoffs = e[:, :1], torch.tensor([4, 3])
    radial = torch.exp(-2 * (r - 0.5) ** 2) * ((math.pi * r / cutoffs).cos() + 1) / 2
    return INTO @ torch.einsum("et,ek->etk", x[SRC], radial).flatten(1)


def page_rank(m, x, e):
    step = 0.75 * A / (IN * OUT.T).sqrt()
    return step @ (step @ x + 0.25 * x) + 0.25 * x


def dot_gat(m, x, e):
    h = m.fc(x).view(8, 2, 3)
    return attended((h[SRC] * h[DST]).sum(-1) / 3**0.5, h[SRC])


def egat(m, x, e):
    f = leaky_relu(m.fc_ni(x)[SRC] + m.fc_nj(x)[DST] + m.fc_fij(e) + m.bias).view(-1, 2, 3)
    h = attended((f * m.attn).sum(-1), m.fc_node_src(x).view(8, 2, 3)[SRC])
    return h + at_nodes(lambda box: box.sum(0), f)


def edge_gat(m, x, e):
    h, edges = m.fc(x).view(8, 2, -1), m.fc_edge(e).view(len(e), 2, -1)
    scores = (h[SRC] * m.attn_l + h[DST] * m.attn_r + edges * m.attn_edge).sum(-1)
    own = (m.res_fc(x) + m.bias).view(8, 2, -1)
    return attended(leaky_relu(scores, 0.2), h[SRC] + edges) + own


def equivariant(m, x, e):
    offsets, apart = x[SRC, :3] - x[DST, :3], SRC != DST
    radial = offsets.square().sum(1, keepdim=True)
    sent = m.edge_mlp(torch.cat([x[SRC], x[DST], radial, e[:, : m.edge_feat_size]], 1))
    moves = INTO[:, apart] @ (m.coord_mlp(sent[apart]) * normalize(offsets[apart])) / IN
    return torch.cat([m.node_mlp(torch.cat([x, INTO @ sent], 1)), x[:, :3] + moves], 1)


def gcn_2(m, x, e):
    spread, initial, beta = 0.75 * SYMMETRIC @ x, 0.25 * x * x, math.log(1.5)
    mapped = spread @ m.weight1 + initial @ m.weight2
    return (1 - beta) * (spread + initial) + beta * mapped + m.bias


def gated_gcn(m, x, e):
    edges = m.D(x)[SRC] + m.E(x)[DST] + m.C(e)
    gates = edges.sigmoid()
    h = m.A(x) + INTO @ (gates * m.B(x)[SRC]) / (INTO @ gates + 1e-6)
    return x + m.bn_node(h).tanh() + INTO @ (e + m.bn_edge(edges).tanh())


def dense_cheb(m, x, e):
    rescaled = (torch.eye(8) - SYMMETRIC) * 2 / 1.5 - torch.eye(8)
    terms = x, rescaled @ x, 2 * rescaled @ rescaled @ x - x
    return sum(term @ w for term, w in zip(terms, m.W)) + m.bias


def twirls(m, x, e):
    y = x = m.mlp_bef.layers[0](x)
    weights = adjacency = A.clone().fill_diagonal_(1)
    for step in range(4):
        if step == 2:
            distances = ((y[:, None] - y) * m.unfolding.etas).square().sum(-1)
            weights = adjacency / (distances + 1e-7).sqrt().clamp(min=0.2)
        sums = 0.5 * weights.sum(1, keepdim=True) + 0.5
        y = y / 3 + (0.5 * weights / (sums * sums.T).sqrt() @ y + x / sums) * 2 / 3
    return m.mlp_aft.layers[0](m.mlp_aft.norms[0](y).relu())


def directional(m, x, e):
    (tower,) = m.towers
    sent = tower.M(torch.cat([x[SRC], x[DST], e[:, : m.edge_feat_size]], 1))
    slopes = (VECTORS[SRC] - VECTORS[DST]).double()
    w = slopes / (INTO @ slopes.abs() + 1e-30)[DST]
    average, derivative = INTO @ (w[:, :1].abs() * sent), INTO @ (w[:, 1:] * (sent - x[DST]))
    h = tower.U(torch.cat([x, average, derivative.abs(), INTO @ sent / IN], 1))
    return m.mixing_layer(tower.batchnorm(h / 8**0.5)) + x


def with_updated_edges(layer, g, x, e):
    h, edges = layer(g, x, e)
    return h + ops.copy_e_sum(g, edges)


def with_positions(layer, g, x, e):
    return torch.cat(layer(g, x, x.to_dense()[:, :3], e), 1)


def with_edges(layer, g, x, e):
    return layer(g, x, e)


def with_types(layer, g, x, e):
    return layer(g, x, TYPES.to(g.device))


def with_matrix(layer, g, x, e):
    return layer(g.adj().to_dense().T, x)


def case(make, formula, keys, call=lambda layer, g, x, e: layer(g, x)):
    return make, formula, keys.split(), call


def affine(names):
    return " ".join(f"{name}.weight {name}.bias" for name in names.split())


def batch_norm(name):
    return f"{affine(name)} {name}.running_mean {name}.running_var {name}.num_batches_tracked"


def edge_gat_case(width):
    keys = "attn_l attn_r bias attn_edge fc.weight res_fc.weight fc_edge.weight"
    return case(lambda: gnn.EdgeGATConv(4, 4, width, 2), edge_gat, keys, with_edges)


def egnn_case(edge_width):
    keys = affine("edge_mlp.0 edge_mlp.2 node_mlp.0 node_mlp.2 coord_mlp.0") + " coord_mlp.2.weight"
    return case(lambda: gnn.EGNNConv(4, 5, 2, edge_width), equivariant, keys, with_positions)


def dgn_case(edge_width):
    kinds = ["dir1-av", "dir2-dx", "mean"], ["identity"]
    return case(
        lambda: gnn.DGNConv(4, 4, *kinds, 1.0, edge_feat_size=edge_width).eval(),
        directional,
        " ".join(
            [
                affine("towers.0.M towers.0.U"),
                batch_norm("towers.0.batchnorm"),
                affine("mixing_layer.0"),
            ]
        ),
        lambda layer, g, x, e: layer(g, x, e, VECTORS.to(g.device)),
    )


SAGE_KEYS = "fc_neigh.weight fc_self.weight fc_self.bias"
RNN_KEYS = "{0}.weight_ih{1} {0}.weight_hh{1} {0}.bias_ih{1} {0}.bias_hh{1}".format
LAYERS = {
    "GraphConv": case(
        lambda: gnn.GraphConv(4, 3),
        lambda m, x, e: A @ (x / OUT.sqrt()) / IN.sqrt() @ m.weight + m.bias,
        "weight bias",
    ),
    "GraphConv weighted": case(
        lambda: gnn.GraphConv(4, 1, "right", bias=False, activation=torch.tanh),
        lambda m, x, e: (INTO @ (x[SRC] * e[:, :1]) / IN @ m.weight).tanh(),
        "weight",
        lambda layer, g, x, e: layer(g, x, edge_weight=e[:, 0]),
    ),
    "DenseGraphConv": case(
        lambda: gnn.DenseGraphConv(4, 3),
        lambda m, x, e: A @ (x / OUT.sqrt()) / IN.sqrt() @ m.weight + m.bias,
        "weight bias",
        with_matrix,
    ),
    "DenseSAGEConv": case(
        lambda: gnn.DenseSAGEConv(4, 3),
        lambda m, x, e: m.fc((A @ x + x) / (IN + 1)),
        "fc.weight fc.bias",
        with_matrix,
    ),
    "SAGEConv mean": case(
        lambda: gnn.SAGEConv(4, 3, "mean"),
        lambda m, x, e: m.fc_self(x) + m.fc_neigh(A @ x / IN),
        SAGE_KEYS,
    ),
    "SAGEConv gcn": case(
        lambda: gnn.SAGEConv(4, 3, "gcn"),
        lambda m, x, e: m.fc_neigh((A @ x + x) / (IN + 1)) + m.bias,
        "bias fc_neigh.weight",
    ),
    "SAGEConv pool": case(
        lambda: gnn.SAGEConv(4, 3, "pool"),
        lambda m, x, e: m.fc_self(x) + m.fc_neigh(largest(m.fc_pool(x).relu()[SRC])),
        f"fc_pool.weight fc_pool.bias {SAGE_KEYS}",
    ),
    "SAGEConv lstm": case(
        lambda: gnn.SAGEConv(4, 3, "lstm"),
        lambda m, x, e: m.fc_self(x) + m.fc_neigh(at_nodes(lambda b: m.lstm(b)[0][-1], x[SRC])),
        f"{RNN_KEYS('lstm', '_l0')} {SAGE_KEYS}",
    ),
    "GATConv": case(
        lambda: gnn.GATConv(4, 3, 2, residual=True),
        gat,
        "attn_l attn_r fc.weight res_fc.weight res_fc.bias",
    ),
    "GATv2Conv": case(
        lambda: gnn.GATv2Conv(4, 3, 2),
        gat_v2,
        "attn fc_src.weight fc_src.bias fc_dst.weight fc_dst.bias",
    ),
    "RelGraphConv basis": case(
        lambda: gnn.RelGraphConv(4, 2, 3, "basis", 2),
        relational(lambda m: torch.einsum("rb,bio->rio", m.coeff, m.W)),
        "h_bias loop_weight linear_r.W linear_r.coeff",
        with_types,
    ),
    "RelGraphConv bdd": case(
        lambda: gnn.RelGraphConv(4, 6, 3, "bdd", 2),
        relational(lambda m: torch.stack([torch.block_diag(*w.view(2, 2, 3)) for w in m.W])),
        "h_bias loop_weight linear_r.W",
        with_types,
    ),
    "GatedGraphConv": case(
        lambda: gnn.GatedGraphConv(4, 5, 2, 3),
        gated,
        " ".join([*(f"linears.{t}.weight linears.{t}.bias" for t in "012"), RNN_KEYS("gru", "")]),
        with_types,
    ),
    "NNConv": case(
        lambda: gnn.NNConv(4, 3, nn.Linear(4, 12, bias=False)),
        lambda m, x, e: (
            INTO @ torch.einsum("ei,eio->eo", x[SRC], m.edge_func(e).view(-1, 4, 3)) / IN + m.bias
        ),
        "bias edge_func.weight",
        with_edges,
    ),
    "CFConv": case(
        lambda: gnn.CFConv(4, 4, 5, 3),
        lambda m, x, e: m.project_out(INTO @ (m.project_node(x)[SRC] * m.project_edge(e))),
        " ".join(
            f"project_{part}.weight project_{part}.bias"
            for part in ("edge.0", "edge.2", "node", "out.0")
        ),
        with_edges,
    ),
    "AtomicConv": case(
        lambda: gnn.AtomicConv(*torch.tensor([[4, 3], [0.5, 0.5], [2, 2]])).requires_grad_(False),
        atomic,
        " ".join(
            f"radial_pooling.{name}"
            for name in ("interaction_cutoffs", "rbf_kernel_means", "rbf_kernel_scaling")
        ),
        lambda layer, g, x, e: layer(g, x, e[:, :1]),
    ),
    "GINConv": case(lambda: gnn.GINConv(init_eps=0.5), lambda m, x, e: 1.5 * x + A @ x, "eps"),
    "GINEConv": case(
        gnn.GINEConv, lambda m, x, e: x + INTO @ (x[SRC] + e).relu(), "eps", with_edges
    ),
    "GMMConv": case(
        lambda: gnn.GMMConv(4, 3, 4, 2), gaussians, "mu inv_sigma bias fc.weight", with_edges
    ),
    "APPNPConv": case(lambda: gnn.APPNPConv(2, 0.25), page_rank, ""),
    "SGConv": case(
        lambda: gnn.SGConv(4, 3, 2),
        lambda m, x, e: m.fc(SYMMETRIC @ SYMMETRIC @ x),
        "fc.weight fc.bias",
    ),
    "TAGConv": case(
        lambda: gnn.TAGConv(4, 3, 1),
        lambda m, x, e: m.lin(torch.cat([x, SYMMETRIC @ x], 1)),
        "lin.weight lin.bias",
    ),
    "ChebConv": case(
        lambda: gnn.ChebConv(4, 3, 3, None),
        lambda m, x, e: m.linear(
            torch.cat([x, -SYMMETRIC @ x, 2 * SYMMETRIC @ SYMMETRIC @ x - x], 1)
        ),
        "linear.weight linear.bias",
    ),
    "AGNNConv": case(
        gnn.AGNNConv,
        lambda m, x, e: attended(m.beta * (normalize(x)[SRC] * normalize(x)[DST]).sum(1), x[SRC]),
        "beta",
    ),
    "EdgeConv": case(
        lambda: gnn.EdgeConv(4, 3),
        lambda m, x, e: largest(m.theta(x[DST] - x[SRC]) + m.phi(x[DST])),
        "theta.weight theta.bias phi.weight phi.bias",
    ),
    "DotGatConv": case(lambda: gnn.DotGatConv(4, 3, 2), dot_gat, "fc.weight"),
    "EGATConv": case(
        lambda: gnn.EGATConv(4, 4, 3, 3, 2),
        egat,
        "attn bias fc_node_src.weight fc_ni.weight fc_nj.weight fc_fij.weight",
        with_updated_edges,
    ),
    "EdgeGATConv": edge_gat_case(3),
    "EdgeGATConv with narrow heads": edge_gat_case(1),
    "EGNNConv": egnn_case(0),
    "EGNNConv with edges": egnn_case(4),
    "DGNConv": dgn_case(0),
    "DGNConv with edges": dgn_case(4),
    "GCN2Conv": case(
        lambda: gnn.GCN2Conv(4, 2, 0.25, project_initial_features=False),
        gcn_2,
        "weight1 weight2 bias",
        lambda layer, g, x, e: layer(g, x, x.to_dense() * x.to_dense()),
    ),
    "GatedGCNConv": case(
        lambda: gnn.GatedGCNConv(4, 4, 4, activation=torch.tanh),
        gated_gcn,
        " ".join([affine("A B D E C"), batch_norm("bn_node"), batch_norm("bn_edge")]),
        with_updated_edges,
    ),
    "DenseChebConv": case(
        lambda: gnn.DenseChebConv(4, 3, 3),
        dense_cheb,
        "W bias",
        lambda layer, g, x, e: layer(A.float(), x, 1.5),
    ),
    "TWIRLSConv": case(
        lambda: gnn.TWIRLSConv(4, 3, 5, 4, norm="layer", lam=0.5, attention=True, use_eta=True),
        twirls,
        f"{affine('mlp_bef.layers.0')} unfolding.etas {affine('mlp_aft.layers.0 mlp_aft.norms.0')}",
    ),
    "WeightAndSum": case(
        lambda: gnn.WeightAndSum(4),
        lambda m, x, e: m.atom_weighting(x).T @ x,
        "atom_weighting.0.weight atom_weighting.0.bias",
    ),
    "GlobalAttentionPooling": case(
        lambda: gnn.GlobalAttentionPooling(nn.Linear(4, 1, bias=False)),
        lambda m, x, e: m.gate_nn(x).softmax(0).T @ x,
        "gate_nn.weight",
    ),
    "Set2Set": case(
        lambda: gnn.Set2Set(4, 1, 1),
        lambda m, x, e: torch.cat([q := m.lstm(x.new_zeros(1, 8))[0], (q @ x.T).softmax(1) @ x], 1),
        RNN_KEYS("lstm", "_l0"),
    ),
    "SortPooling": case(
        lambda: gnn.SortPooling(2),
        lambda m, x, e: x.sort().values[x.amax(1).topk(2).indices].view(1, 8),
        "",
    ),
}
