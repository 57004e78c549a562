"""Positional encodings and measures of labelled graphs, against dense formulas."""

import math

import numpy as np
import pytest
import torch
from graph_support import EDGES, graph_of, random_edges, small
from numpy.testing import assert_allclose

import tanglewood.graph as dgl
from tanglewood.graph.transforms import _closed_walks, _spectra


def matrix_of(edges, nodes, weights=1.0):
    matrix = np.zeros((nodes, nodes))
    np.add.at(matrix, tuple(np.array(edges, int).reshape(-1, 2).T), weights)
    return matrix


def laplacian_of(edges, nodes):
    matrix = matrix_of(edges, nodes)
    scales = matrix.sum(0).clip(1) ** -0.5
    return np.eye(nodes) - scales[:, None] * matrix * scales


def both_ways(edges):
    return edges + [(v, u) for u, v in edges]


def rings(count, size):
    return [(i * size + v, i * size + (v + 1) % size) for i in range(count) for v in range(size)]


# Of 60 nodes. The number counts the eigenvalues that an encoding of 4 passes over.
UNDIRECTED = {
    "ring": (both_ways(rings(1, 60)), 1),
    "star": (both_ways([(0, v) for v in range(1, 60)]), 1),
    "three rings": (both_ways(rings(3, 19)), 1),
    "six rings": (both_ways(rings(6, 10)), 6),
    "pairs": (rings(30, 2), 30),
    "random": (both_ways(rings(1, 60) + random_edges(60, 90)), 1),
    "empty": ([], 1),
}


@pytest.fixture(params=["dense", "sparse"])
def solver(request, monkeypatch):
    if request.param == "sparse":
        monkeypatch.setattr(_spectra, "_DENSE_NODES", 0)


@pytest.mark.parametrize("k", [1, 4, 5])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("edges", "nodes"),
    [([], 0), (EDGES, 6), (rings(60, 5) + random_edges(310, 200), 310)],
    ids=["empty", "small", "large"],
)
def test_random_walk_pe_is_the_diagonal_of_each_power(
    device, idtype, edges, nodes, weighted, k, monkeypatch
):
    monkeypatch.setattr(_closed_walks, "_MAX_VALUES", 30_000)
    g = graph_of(edges, nodes, device, idtype)
    step = matrix_of(edges, nodes, g.edata["w"].tolist() if weighted else 1)
    step /= step.sum(1, keepdims=True).clip(1)
    expected = np.stack([np.linalg.matrix_power(step, j + 1).diagonal() for j in range(k)], 1)
    assert dgl.RandomWalkPE(k, "pe", "w" if weighted else None)(g) is g
    assert g.ndata["pe"].dtype == torch.float32
    assert_allclose(g.ndata["pe"].cpu(), expected, atol=1e-6)


@pytest.mark.parametrize("name", UNDIRECTED)
def test_lap_pe_has_the_least_eigenvectors(device, solver, name):
    edges, first = UNDIRECTED[name]
    g, laplacian = graph_of(edges, 60, device), laplacian_of(edges, 60)
    vectors, values = (x.cpu().numpy() for x in dgl.lap_pe(g, 4, return_eigval=True))
    spectrum = np.linalg.eigvalsh(laplacian)
    assert_allclose(values, spectrum[first : first + 4], atol=1e-6)
    assert_allclose(laplacian @ vectors, vectors * values, atol=1e-4)
    assert_allclose(vectors.T @ vectors, np.eye(4), atol=1e-5)
    assert_allclose(dgl.laplacian_lambda_max(g), spectrum[-1:], atol=1e-6)


def test_a_directed_graph_gets_real_parts(device, solver):
    edges = rings(1, 60) + random_edges(60, 90)
    g, spectrum = graph_of(edges, 60, device), np.linalg.eigvals(laplacian_of(edges, 60))
    values = dgl.lap_pe(g, 3, return_eigval=True)[1]
    assert_allclose(values.cpu(), np.sort(spectrum.real)[1:4], atol=1e-4)
    assert_allclose(dgl.laplacian_lambda_max(g), [max(spectrum, key=abs).real], atol=1e-4)


def test_lap_pe_pads_and_draws_its_signs_from_numpy(device, idtype):
    g = graph_of(both_ways([(0, 1), (1, 2)]), 3, device, idtype)
    dgl.LaplacianPE(4, "pe", "values", padding=True)(g)
    assert_allclose(g.ndata["values"].cpu(), [[1, 2, math.nan, math.nan]] * 3, atol=1e-6)
    assert_allclose(g.ndata["pe"][0].abs().cpu(), [0.5**0.5, 0.5, 0, 0], atol=1e-6)
    np.random.seed(0)
    with pytest.warns(UserWarning, match="padding=True"):
        assert dgl.laplacian_pe(g, 4).tolist() == g.ndata["pe"].tolist()
    assert len({tuple(dgl.lap_pe(g, 2)[0].sign().tolist()) for _ in range(30)}) == 4


def test_each_member_of_a_batch_has_its_largest_eigenvalue(device):
    members = [(both_ways(rings(1, 3)), 3), ([], 2), (rings(1, 2), 2)]
    g = dgl.batch([graph_of(edges, nodes, device) for edges, nodes in members])
    assert_allclose(dgl.laplacian_lambda_max(g), [1.5, 1, 2])


@pytest.mark.parametrize("edges", [random_edges(60, 200), rings(6, 10), [(0, 1)], []], ids=len)
def test_svd_pe_has_the_largest_singular_vectors(device, solver, edges):
    g, matrix = graph_of(edges, 60, device), matrix_of(edges, 60)
    plain = dgl.svd_pe(g, 4, random_flip=False).cpu().numpy()
    left, right, values = plain[:, :4], plain[:, 4:], np.linalg.svd(matrix)[1][:4]
    assert_allclose(matrix @ right, left * values, atol=1e-4)
    for side in (left, right):
        assert_allclose(side.T @ side, np.diag(values), atol=1e-4)
    signs = np.where(np.random.RandomState(0).rand(60, 1) > 0.5, 1, -1)
    assert_allclose(dgl.SVDPE(4)(g).ndata["svd_pe"].cpu(), plain * signs, atol=1e-6)


def test_svd_pe_pads_only_if_asked(device):
    encoding = dgl.svd_pe(small(device), 8, padding=True, random_flip=False).cpu().numpy()
    assert_allclose(encoding[:, :6] @ encoding[:, 6:12].T, matrix_of(EDGES, 6), atol=1e-6)
    assert encoding[:, 12:].tolist() == [[0] * 4] * 6
    with pytest.raises(ValueError, match="padding=True"):
        dgl.svd_pe(small(device), 8)


@pytest.mark.parametrize("step", [1, 2], ids=["all classes", "absent classes"])
def test_measures_of_labels_follow_their_formulas(device, idtype, step):
    classes = np.arange(40) % 3
    edges = random_edges(38, 60) + [(v, v + 3) for v in range(30)]
    g, y = graph_of(edges, 40, device, idtype), torch.tensor(classes * step, device=device)
    matrix, members = matrix_of(edges, 40), np.eye(3)[classes]
    alike, sizes = matrix * (members @ members.T), members.mean(0)
    within = alike.sum(0) @ members / (matrix.sum(0) @ members)
    simple = (matrix + matrix.T > 0) * 1.0
    joint = members.T @ simple @ members / simple.sum()
    shares, eps = joint.sum(0), 0.01
    by_node = members.T @ (simple / simple.sum(1, keepdims=True).clip(1)) @ members
    by_node = by_node / by_node.sum() + eps

    def entropy(p):
        return -(p * np.log(p)).sum()

    expected = {
        dgl.node_homophily: (alike.sum(0) / matrix.sum(0).clip(1)).mean(),
        dgl.edge_homophily: alike.sum() / len(edges),
        dgl.linkx_homophily: (within - sizes).clip(0).sum() / (2 * step),
        dgl.adjusted_homophily: (joint.trace() - shares @ shares) / (1 - shares @ shares),
    }
    for measure, value in expected.items():
        assert measure(g, y) == measure(g, y.int()[:, None]) == pytest.approx(value, abs=1e-6)
    value = 2 - entropy(joint + eps) / entropy(shares)
    assert dgl.edge_label_informativeness(g, y, eps) == pytest.approx(value, abs=1e-5)
    value = (by_node * np.log(by_node / np.outer(sizes, shares))).sum() / entropy(sizes)
    assert dgl.node_label_informativeness(g, y, eps) == pytest.approx(value, abs=1e-5)


@pytest.mark.parametrize(
    "measure",
    [dgl.adjusted_homophily, dgl.edge_label_informativeness, dgl.node_label_informativeness],
)
def test_a_measure_needs_edges_and_two_classes(device, measure):
    y = torch.arange(6, device=device)
    assert math.isnan(measure(small(device), y * 0))
    assert math.isnan(measure(graph_of([], 6, device), y))
    for labels, message in ((y - 1, "negative"), (y[1:], "shape"), (y / 2, "integers")):
        with pytest.raises(dgl.DGLError, match=message):
            measure(small(device), labels)
