"""Each layer, with its formula on a dense adjacency matrix, its weights' names and its call."""

import math

import torch
from graph_support import random_edges
from torch import nn
from torch.nn.functional import leaky_relu, normalize, one_hot, pad

from tanglewood.graph import nn as gnn

EDGES = random_edges(8, 20) + [(v, v) for v in range(8)]
SRC, DST = torch.tensor(EDGES).T
TYPES = torch.arange(len(EDGES)) % 3
INTO = one_hot(DST).T.double()  # nodes by edges
A = INTO @ one_hot(SRC).double()
IN, OUT = A.sum(1, keepdim=True), A.sum(0).unsqueeze(1)
SYMMETRIC = A / (IN * IN.T).sqrt()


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


def with_edges(layer, g, x, e):
    return layer(g, x, e)


def with_types(layer, g, x, e):
    return layer(g, x, TYPES.to(g.device))


def with_matrix(layer, g, x, e):
    return layer(g.adj().to_dense().T, x)


def case(make, formula, keys, call=lambda layer, g, x, e: layer(g, x)):
    return make, formula, keys.split(), call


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
