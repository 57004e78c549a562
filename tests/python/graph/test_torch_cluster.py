"""The stand-in for torch_cluster: its batch vectors, clusters, walks and operators."""

import pytest
import torch

from tanglewood import Error
from tanglewood._pyg import torch_cluster as cluster


@pytest.fixture
def t(device):
    return lambda values: torch.tensor(values, device=device)


def test_searches_stay_within_members(t):
    x, batch = t([0.0, 1, 3, 3.5, 9]), t([0, 0, 0, 2, 2])
    y, of_y = t([2.9, 0, 0, 0]), t([0, 1, 2, 3])
    assert cluster.knn(x, y, 2, batch, of_y).tolist() == [[0, 0, 2, 2], [2, 1, 3, 4]]
    assert cluster.radius(x, y, 4, batch, of_y, 2, batch_size=5).tolist() == [[0, 0, 2], [0, 1, 3]]
    assert cluster.nearest(x, y, batch, of_y).tolist() == [0, 0, 0, 2, 2]
    assert cluster.knn_graph(x, 1, batch).tolist() == [[1, 0, 1, 4, 3], [0, 1, 2, 3, 4]]
    assert cluster.knn_graph(x, 2, batch, True, "target_to_source")[1, :4].tolist() == [0, 1, 1, 0]
    assert cluster.radius_graph(x, 2, batch).tolist() == [[1, 0], [0, 1]]


def test_samples_take_each_form_of_batch_and_ratio(t):
    x = t([0.0, 1, 3, 3.5, 9, 4])
    for batch in {"batch": t([0, 0, 0, 1, 1, 1])}, {"ptr": [0, 3, 6]}, {"ptr": t([0, 3, 6])}:
        assert cluster.fps(x, random_start=False, **batch).tolist() == [0, 2, 3, 4]
        assert cluster.fps(x, ratio=1, random_start=False, **batch).tolist() == [0, 2, 1, 3, 4, 5]
        assert cluster.fps(x, ratio=t([0.1, 0.6]), random_start=False, **batch).tolist() == [
            0,
            3,
            4,
        ]


@pytest.mark.everywhere
def test_voxels_are_numbered_along_the_first_axis_first(t):
    pos, size = t([[1.0, 1], [3.5, 1], [1, 7], [6, 4]]), t([2.0, 3])
    assert cluster.grid_cluster(pos, size).tolist() == [0, 1, 6, 5]
    assert cluster.grid_cluster(pos, size, t([0.0, 0]), t([9.0, 9])).tolist() == [0, 1, 10, 8]
    assert cluster.grid_cluster(pos[:0], size).shape == (0,)


@pytest.mark.everywhere
@pytest.mark.parametrize("weighted", [False, True])
def test_clusters_are_a_maximal_matching(weighted, device):
    row, col = torch.randint(200, (2, 500))
    weight = torch.rand(500).to(device) if weighted else None
    seen = set()
    for seed in 1, 2, 1:
        torch.manual_seed(seed)
        found = cluster.graclus_cluster(row.to(device), col.to(device), weight, 203).cpu()
        sizes, edges = found.bincount(minlength=203), set(zip(row.tolist(), col.tolist()))
        assert sizes.max() == 2
        for u, v in enumerate(found.tolist()):
            assert u == v or (v < u and {(u, v), (v, u)} & edges)
        alone = sizes[found] == 1
        assert not (alone[row] & alone[col] & (row != col)).any()
        seen.add(tuple(found.tolist()))
    assert len(seen) == 2


def test_clusters_follow_the_weights_of_unsorted_edges(t):
    row, col = t([3, 0, 1, 2, 0, 1, 2, 3]), t([0, 1, 2, 3, 3, 0, 1, 2])
    for _ in range(6):
        found = cluster.graclus_cluster(row, col, t([5, 1, 4, 1, 5, 1, 4, 1]))
        assert found.tolist() == [0, 1, 1, 0]


@pytest.mark.everywhere
@pytest.mark.parametrize("coalesced", [False, True])
def test_walks_follow_edges_and_stay_at_a_dead_end(coalesced, device):
    row, col = torch.randint(30, (2, 70))
    ends = row.to(device), col.to(device), torch.arange(32, device=device)
    walks = cluster.random_walk(*ends, 5, 2, 0.5, coalesced, return_edge_indices=True)
    nodes, edges = (each.cpu() for each in walks)
    order = (row * 30 + col * coalesced).argsort(stable=True)
    before, after, moved = nodes[:, :-1], nodes[:, 1:], edges >= 0
    assert nodes[:, 0].tolist() == list(range(32))
    assert torch.equal(moved, torch.isin(before, row))
    assert torch.equal(before[moved], row[order][edges[moved]])
    assert torch.equal(after, torch.where(moved, col[order][edges], before))


@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.25, 2), (4, 0.5), (1e-9, 2), (50, 100)])
@pytest.mark.parametrize("coalesced", [False, True])
@pytest.mark.parametrize("returns", [False, True])
def test_walks_weigh_steps_back_near_and_away(p, q, coalesced, returns, t):
    # From 1, having come from 0: node 2 is near, and 3 and 4 are away.
    edges = [(0, 1), (1, 4), (1, 3), (1, 2), (2, 4), (2, 3), (2, 0), (3, 4), *[(1, 0)] * returns]
    walks = cluster.random_walk(*t(edges).T, t([0] * 6000), 2, p, q, coalesced)
    odds = torch.tensor([returns / p, 0, 1, 1 / q, 1 / q])
    shares = walks[:, 2].cpu().bincount(minlength=5) / 6000
    assert (shares - odds / odds.sum()).abs().max() < 0.03


def test_the_sampler_draws_distinct_edges_of_each_node():
    start, rowptr = torch.tensor([2, 1, 0]), torch.tensor([0, 2, 2, 12])
    for size, counts in (3, (3, 2)), (0.5, (5, 1)):
        own, other = map(
            set,
            map(torch.Tensor.tolist, cluster.neighbor_sampler(start, rowptr, size).split(counts)),
        )
        assert (len(own & set(range(2, 12))), len(other & {0, 1})) == counts


def test_the_operators_take_offsets(t):
    ops, x, ptr = torch.ops.torch_cluster, t([[0.0], [1], [3], [4]]), t([0, 3, 4])
    assert ops.knn(x, x, ptr, ptr, 2, False, 1)[1].tolist() == [0, 1, 1, 0, 2, 1, 3]
    assert ops.radius(x, x, ptr, ptr, 1.5, 9, 1, True).tolist() == [[0, 1], [1, 0]]
    assert ops.nearest(x, x + 1, ptr, ptr).tolist() == [0, 0, 1, 3]
    assert ops.graclus(t([0, 0, 1, 2]), t([2, 1]), None).tolist() == [0, 1, 1]
    nodes, edges = ops.random_walk(t([0, 1, 1]), t([1]), t([0]), 2, 1, 1)
    assert (nodes.tolist(), edges.tolist()) == ([[0, 1, 1]], [[0, -1]])


@pytest.mark.parametrize(
    ("call", "kind", "cause"),
    [
        (lambda x, t: cluster.knn_graph(x, 1, t([0, 1, 0])), ValueError, "must be sorted"),
        (lambda x, t: cluster.knn_graph(x, 1, t([-1, 0, 0])), ValueError, "batch index -1"),
        (lambda x, t: cluster.knn_graph(x, 1, t([0, 1])), ValueError, "there are 3 points"),
        (lambda x, t: cluster.knn_graph(x, 1, flow="up"), ValueError, "flow must be"),
        (lambda x, t: cluster.fps(x, t([0, 1, 2]), batch_size=2), ValueError, "batch_size is 2"),
        (lambda x, t: cluster.fps(x, ratio=t([0.5, 0.5])), Error, "2 ratios for 1 members"),
        (lambda x, t: cluster.radius(x, x, 1, t([0, 0, 1])), ValueError, "needs both"),
        (lambda x, t: cluster.random_walk(t([0]), t([1]), t([0]), 1, 0), Error, "must be positive"),
        (
            lambda x, t: cluster.random_walk(t([0]), t([1]), t([2]), 1, num_nodes=2),
            Error,
            "node id",
        ),
        (
            lambda x, t: torch.ops.torch_cluster.random_walk(t([0, 2]), t([0]), t([0]), 1, 1, 1),
            Error,
            "row offsets",
        ),
    ],
)
def test_bad_input_names_its_cause(call, kind, cause, t):
    with pytest.raises(kind, match=cause):
        call(t([0.0, 1, 2]), t)
