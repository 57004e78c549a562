"""Set transformers and the parts of graph transformers, against their formulas."""

import pytest
import torch
from graph_support import graph_of
from rounding import MODEL_ROUNDINGS, assert_all_near, assert_near
from torch.nn.functional import gelu

import tanglewood.graph as dgl
from tanglewood.graph import nn as gnn
from tanglewood.graph.nn.pytorch._padding import node_sets


def check(layer, call, formula, *inputs):
    """Values, and the gradients of the inputs and of the weights."""
    wanted = [*(x.requires_grad_() for x in inputs), *layer.parameters()]

    def with_gradients(out):
        return out, *torch.autograd.grad(out.sin().sum(), wanted, materialize_grads=True)

    assert_all_near(with_gradients(call()), with_gradients(formula()), torch.float32)


def block(m, x, y):
    q, k, v = (f(h).unflatten(1, (2, 3)) for f, h in ((m.proj_q, x), (m.proj_k, y), (m.proj_v, y)))
    weights = (torch.einsum("ihd,jhd->hij", q, k) / 3**0.5).softmax(-1)
    h = m.norm_in(x + m.proj_o(torch.einsum("hij,jhd->ihd", weights, v).flatten(1)))
    return m.norm_inter(h + m.ffn(h))


def self_attention(m, x):
    return block(m.layers[0].mha, x, x)


def induced(m, x):
    (layer,) = m.layers
    return block(layer.mha[1], x, block(layer.mha[0], layer.inducing_points, x))


def pooled(m, x):
    return self_attention(m, block(m.pma.mha, m.pma.seed_vectors, m.pma.ffn(x))).view(1, -1)


SETS = {
    "sab": (lambda: gnn.SetTransformerEncoder(4, 2, 3, 5), self_attention),
    "isab": (lambda: gnn.SetTransformerEncoder(4, 2, 3, 5, 1, "isab", 3), induced),
    "decoder": (lambda: gnn.SetTransformerDecoder(4, 2, 3, 5, 1, 3), pooled),
}


@pytest.mark.parametrize("sizes", [[5], [3, 3], [3, 0, 5], [2, 70, 1, 66]], ids=str)
@pytest.mark.parametrize("name", SETS)
def test_a_set_transformer_keeps_members_apart(name, sizes, device):
    layer, formula = SETS[name][0]().to(device), SETS[name][1]
    g = dgl.batch([graph_of([], n, device) for n in sizes])
    x = torch.randn(sum(sizes), 4, device=device)
    check(
        layer,
        lambda: layer(g, x),
        lambda: torch.cat([formula(layer, h) for h in x.split(sizes)]),
        x,
    )
    with torch.autocast(device, torch.bfloat16):
        narrow = layer(g, x)
    assert_near(narrow, layer(g, x), torch.bfloat16, roundings=MODEL_ROUNDINGS)


def test_a_large_member_does_not_pad_the_small_ones(device):
    g = dgl.batch([graph_of([], n, device) for n in (2, 1000, 3, 2)])
    x = torch.ones(1007, 1, device=device)
    assert [each.shape for each in node_sets(g, x).blocks(x)] == [(3, 3, 1), (1, 1000, 1)]


@pytest.fixture
def padded(device):
    """Features, a value for each pair and head, and a mask that hides all from node 0."""
    hidden = torch.rand(2, 5, 5) < 0.3
    hidden[:, :, 0], hidden[:, 0] = False, True
    return torch.randn(2, 5, 6).to(device), torch.randn(2, 5, 5, 2).to(device), hidden.to(device)


def biased(m, x, bias, hidden):
    q, k, v = (f(x).unflatten(2, (2, 3)) for f in (m.q_proj, m.k_proj, m.v_proj))
    scores = torch.einsum("bihd,bjhd->bijh", q, k) / 3**0.5
    scores = scores + bias if m.attn_bias_type == "add" else scores * bias
    terms = scores.exp() * ~hidden[..., None]
    weights = terms / (terms.sum(2, keepdim=True) + 1e-12)
    return m.out_proj(torch.einsum("bijh,bjhd->bihd", weights, v).flatten(2))


@pytest.mark.parametrize(("kind", "norm_first"), [("add", False), ("mul", True)])
def test_graphormer(kind, norm_first, padded, device):
    m, (x, bias, hidden) = gnn.GraphormerLayer(6, 7, 2, kind, norm_first).to(device).eval(), padded

    def formula():
        if norm_first:
            h = x + biased(m.attn, m.attn_layer_norm(x), bias, hidden)
            return h + m.ffn(m.ffn_layer_norm(h))
        h = m.attn_layer_norm(x + biased(m.attn, x, bias, hidden))
        return m.ffn_layer_norm(h + m.ffn(h))

    check(m, lambda: m(x, bias, hidden.float().cpu()), formula, x, bias)


def test_egt(padded, device):
    m, (x, _, hidden) = gnn.EGTLayer(6, 4, 2, num_virtual_nodes=2).to(device), padded
    e, seen = torch.randn(2, 5, 5, 4, device=device), ~hidden[..., None]
    m.qkv_proj.weight.data *= 3  # so that some scores are clamped

    def formula():
        q, k, v = m.qkv_proj(m.mha_ln_h(x)).view(2, 5, 3, 3, 2).unbind(2)
        scores = torch.einsum("bidh,bjdh->bijh", q, k).clamp(-5, 5) + m.edge_input(m.mha_ln_e(e))
        gates, terms = m.gate(m.mha_ln_e(e)).sigmoid() * seen, scores.exp() * seen
        weights = gates * terms / (terms.sum(2, keepdim=True) + 1e-12)
        scales = torch.cat([x.new_ones(2, 2, 2), (1 + gates.sum(2)).log()[:, 2:]], 1)
        h = x + m.node_output(torch.einsum("bijh,bjdh,bih->bidh", weights, v, scales).flatten(2))
        pairs = e + m.edge_output(scores)
        return joined(h + m.node_ffn(h), pairs + m.edge_ffn(pairs))

    def joined(*parts):
        return torch.cat([part.flatten(1) for part in parts], 1)

    mask = torch.zeros(2, 5, 5, device=device).masked_fill(hidden, -torch.inf)
    check(m, lambda: joined(*m(x, e, mask)), formula, x, e)


def test_encoders_of_degrees_and_paths(device):
    dist = torch.randint(-1, 6, (2, 4, 4), device=device)
    degrees, spatial = gnn.DegreeEncoder(3, 2).to(device), gnn.SpatialEncoder(3, 2).to(device)
    ids = dist.clamp(0, 3)
    check(
        degrees, lambda: degrees(dist), lambda: degrees.encoder1(ids[0]) + degrees.encoder2(ids[1])
    )
    check(spatial, lambda: spatial(dist), lambda: spatial.embedding_table(dist.clamp(max=3) + 1))
    assert not spatial(dist)[dist < 0].any()

    paths, edges = gnn.PathEncoder(3, 5, 2).to(device), torch.randn(2, 4, 4, 3, 5, device=device)

    def formula():
        sums = torch.einsum("bijld,lhd->bijh", edges, paths.embedding_table.weight.view(3, 2, 5))
        return sums / dist.clamp(1, 3)[..., None]

    check(paths, lambda: paths(dist, edges), formula, edges)


def test_the_encoder_of_distances_in_space(device):
    m, x = gnn.SpatialEncoder3d(4, 2, 3).to(device), torch.randn(2, 4, 3, device=device)
    types = torch.randint(-1, 3, (2, 4), device=device)
    for table in m.gamma, m.beta:
        table.weight.data.uniform_()

    def formula():
        lengths = (x[:, :, None] - x[:, None]).norm(dim=-1, keepdim=True)
        gamma, beta = (t(types[:, :, None] + 2) + t(types[:, None] + 6) for t in (m.gamma, m.beta))
        normal = torch.distributions.Normal(m.means, m.stds.abs() + 0.01)
        densities = normal.log_prob(gamma * lengths + beta).exp()
        return m.linear_layer_2(gelu(m.linear_layer_1(densities)))

    check(m, lambda: m(x, types), formula, x)
    assert m(x).shape == (2, 4, 4, 2)


@pytest.mark.parametrize("kind", ["Transformer", "DeepSet"])
def test_eigenvalues_that_a_graph_lacks_are_left_out(kind, device):
    m = gnn.LaplacianPosEnc(kind, 2, k=3, lpe_dim=4, n_head=2, num_post_layer=2).to(device).eval()
    values, vectors = torch.randn(2, 4, 3, device=device).unbind()
    values[1, 2:] = values[2, 1:] = values[3] = torch.nan

    def formula():
        pairs = [torch.stack([vectors[i, : 3 - i], values[i, : 3 - i]], 1) for i in range(3)]
        sums = [m.pe_encoder(m.linear(own)).sum(0) for own in pairs]
        return m.post_mlp(torch.stack([*sums, 0 * sums[0]]))

    # torch has a fused attention for the CPU alone, which says nothing of mps.
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        check(m, lambda: m(values, vectors), formula, vectors)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: gnn.SetTransformerEncoder(4, 2, 3, 5, 1, "isab"), KeyError, "needs m"),
        (lambda: SETS["sab"][0]()(graph_of([], 3), torch.ones(2, 4)), dgl.DGLError, "3 nodes"),
        (lambda: gnn.BiasedMHA(5, 2), dgl.DGLError, "must divide"),
        (lambda: gnn.BiasedMHA(4, 2, attn_bias_type="sub"), dgl.DGLError, "sub"),
        (lambda: gnn.BiasedMHA(4, 2)(torch.ones(3, 4)), dgl.DGLError, "batch, nodes"),
        (lambda: gnn.DegreeEncoder(3, 2)(torch.ones(2, 4).long()), dgl.DGLError, "2, batch"),
        (lambda: gnn.LapPosEncoder("LSTM", 1, 2, 4), ValueError, "LSTM"),
        (lambda: gnn.PathEncoder(3, 2)(None, torch.ones(1, 1, 1, 2, 2)), dgl.DGLError, "3, 2"),
    ],
)
def test_bad_arguments_are_named(call, error, cause):
    with pytest.raises(error, match=cause):
        call()
