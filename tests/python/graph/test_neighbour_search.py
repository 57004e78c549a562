"""Searches and samples of points must equal plain ones exactly, whichever way they are found."""

import math
from itertools import accumulate, pairwise

import numpy as np
import pytest
import torch

import tanglewood.graph as dgl
from tanglewood._pyg import points as pyg
from tanglewood._sparse.ops.operands import kernels
from tanglewood._sparse.points import Members

METHODS = kernels.SearchMethod.tree, kernels.SearchMethod.scan


def cloud(name, count, width=3):
    x = torch.randn(count, width)
    if name == "clustered":
        return x * 1e-3 + 1e3 * torch.randint(3, (count, 1))
    if name == "repeated":
        return x.round() * (torch.rand(count, 1) < 0.5)
    if name == "flat":
        return x * (torch.arange(width) == 1) + 1e5
    if name == "not finite":
        odd = torch.tensor([math.nan, math.inf, -math.inf, 1e30])[torch.randint(4, x.shape)]
        return torch.where(torch.rand(x.shape) < 0.1, odd, x)
    return x


CLOUDS = "spread", "clustered", "repeated", "flat", "not finite"


def squared_distances(queries, x):
    """Summed in order of axis, in the points' own type."""
    with np.errstate(all="ignore"):
        return torch.from_numpy(sum((queries.numpy().T[:, :, None] - x.numpy().T[:, None]) ** 2))


def plain_search(x, sizes, queries, query_sizes, limit, radius=None, skip=False):
    found = []
    ranges = (pairwise(accumulate(each, initial=0)) for each in (sizes, query_sizes))
    for (begin, end), (first, last) in zip(*ranges):
        distances = squared_distances(queries[first:last], x[begin:end])
        rows, ids = torch.meshgrid(
            torch.arange(first, last), torch.arange(begin, end), indexing="ij"
        )
        kept = (rows != ids) | (not skip)
        if radius is None:
            order = distances.nan_to_num(math.inf, math.inf).argsort(stable=True)
            ids, kept = ids.gather(1, order), kept.gather(1, order)
        else:
            kept &= distances < radius * radius
        kept &= kept.cumsum(1) <= limit
        found.append(torch.stack([rows[kept], ids[kept]]))
    return torch.cat(found, 1)


def check_search(
    device, x, sizes, queries, query_sizes, limit, radius=None, skip=False, methods=METHODS
):
    expected = plain_search(x, sizes, queries, query_sizes, limit, radius, skip)
    points = x.to(device)
    asking = points if queries is x else queries.to(device)
    for method in methods:
        found = kernels.find_neighbors(
            points,
            Members.of_sizes(sizes),
            asking,
            Members.of_sizes(query_sizes),
            limit,
            radius,
            skips_same_id=skip,
            method=method,
        )
        assert torch.equal(found.cpu(), expected), (method, limit, radius)


def plain_samples(x, sizes, counts):
    chosen = []
    for first, own, count in zip(accumulate(sizes, initial=0), x.split(sizes), counts):
        gaps, last = torch.where(own.isfinite().all(1), math.inf, 0).to(x.dtype), 0
        for _ in range(count):
            chosen.append(first + last)
            gaps = gaps.fmin(squared_distances(own[last, None], own)[0])
            last = int(gaps.argmax())
    return chosen


def check_samples(device, x, sizes, counts, methods=METHODS):
    expected = plain_samples(x, sizes, counts)
    for method in methods:
        found = kernels.sample_farthest(x.to(device), Members.of_sizes(sizes), counts, 0, 0, method)
        assert found.tolist() == expected, method


@pytest.mark.parametrize("name", CLOUDS)
@pytest.mark.parametrize("width", [1, 3, 7])
def test_searches_are_exact(name, width, device):
    sizes, query_sizes = [1, 0, 16, 17, 290, 5], [3, 2, 0, 1, 40, 20]
    x, queries = cloud(name, sum(sizes), width), cloud(name, sum(query_sizes), width)
    for limit, radius in (
        (1, None),
        (40, None),
        (41, None),
        (200, None),
        (9, 1.0),
        (60, 2),
        (999, 1),
    ):
        check_search(device, x, sizes, x, sizes, limit, radius, skip=limit % 2 == 1)
        check_search(device, x, sizes, queries, query_sizes, limit, radius, skip=limit > 40)


@pytest.mark.everywhere
def test_a_batch_is_searched_and_sampled(device):
    sizes = [5, 0, 300]
    x = cloud("not finite", sum(sizes))
    check_search(device, x, sizes, x, sizes, 6, skip=True)
    check_search(device, x, sizes, x, sizes, 200, 1.5)
    check_samples(device, x, sizes, [5, 0, 6])


def test_float64_keeps_its_digits(device, float64):
    x = 1e9 + torch.rand(400, 2, dtype=float64) / 100
    check_search(device, x, [400], x, [400], 9)
    check_search(device, x, [400], x, [400], 50, 0.002)
    check_samples(device, x, [400], [30])


def test_long_scans_and_samplings_go_on_in_further_launches(device):
    x, scan = cloud("repeated", 1100, 1024), METHODS[1:]
    for limit, radius in (5, None), (50, None), (1090, 24.0):
        check_search(device, x, [1100], x[-3:], [3], limit, radius, methods=scan)
    check_samples(device, x[:40], [40], [20], scan)
    check_samples(device, cloud("spread", 600, 100), [600], [160], METHODS[:1])


@pytest.mark.parametrize("name", CLOUDS)
def test_samples_are_exact(name, device):
    sizes = [1, 0, 17, 1400, 280]
    check_samples(device, cloud(name, sum(sizes)), sizes, [1, 0, 17, 150, 40])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["spread", "clustered", "repeated"])
def test_large_trees_agree_with_scans(name, device):
    x, queries = cloud(name, 600_000).to(device), cloud(name, 70_000).to(device)
    whole, asking, few = (Members.of_sizes([n]) for n in (len(x), len(queries), 500))
    found = kernels.find_neighbors(x, whole, queries, asking, 8)
    scanned = kernels.find_neighbors(x, whole, queries[:500], few, 8, method=METHODS[1])
    assert torch.equal(found[:, : 500 * 8], scanned)
    assert torch.equal(*(kernels.sample_farthest(x, whole, [300], 0, 0, way) for way in METHODS))


@pytest.mark.everywhere
def test_cosine_ranks_by_angle_and_a_zero_comes_last(device):
    x = torch.tensor([[0, 0], [-1, 0.1], [1e30, 2e30], [1e-30, 0], [5, 4]], device=device)
    found = pyg.knn(x, torch.tensor([[3.0, 3]], device=device), k=5, cosine=True)
    assert found[1].tolist() == [4, 2, 3, 1, 0]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.int32])
def test_narrow_types_are_promoted(dtype, device):
    x = torch.tensor([0, 512, 1280, 4096], dtype=dtype, device=device)
    assert pyg.knn(x, x, k=2)[1].tolist() == [0, 1, 1, 0, 2, 1, 3, 2]
    assert pyg.radius(x, x.float(), r=768, ignore_same_index=True).tolist() == [[0, 1], [1, 0]]


def test_samples_are_counted_up_and_start_where_the_seed_says(device):
    x, ptr = torch.rand(103, 2, device=device), torch.tensor([0, 100, 100, 103], device=device)
    starts = set()
    for seed in range(8):
        torch.manual_seed(seed)
        found = pyg.fps(x, ptr, 0.07).tolist()
        torch.manual_seed(seed)
        assert pyg.fps(x.cpu(), ptr.cpu(), 0.07).tolist() == found
        assert [i >= 100 for i in found] == [False] * 7 + [True]
        starts.add(found[0])
    assert len(starts) > 4


def test_nothing_is_found_among_no_points(device):
    none, x = torch.empty(0, device=device), torch.rand(3, 2, device=device)
    for found in pyg.knn(none, x), pyg.knn(x, none, cosine=True), pyg.radius(none, none):
        assert (found.shape, found.dtype) == ((2, 0), torch.int64)
    assert pyg.radius(x, x + 5).shape == pyg.radius(x, x, max_num_neighbors=0).shape == (2, 0)
    assert pyg.nearest(none, x).shape == pyg.fps(none, torch.tensor([0])).shape == (0,)


def test_the_last_members_may_be_empty_on_one_side(device):
    x = torch.arange(4.0, device=device)
    long, short = (torch.tensor(ptr, device=device) for ptr in ([0, 2, 4], [0, 2]))
    assert pyg.knn(x, x[2:], long, short).tolist() == [[0, 1], [1, 1]]
    assert pyg.radius(x[:2], x, short, long, r=0.5).tolist() == [[0, 1], [0, 1]]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda x, t: pyg.knn(x, x, k=0), "k must be positive"),
        (lambda x, t: pyg.knn(x, x[:, :1]), "2 and 1 dimensions"),
        (lambda x, t: pyg.knn(x[:, :0], x[:, :0]), "at least one coordinate"),
        (lambda x, t: pyg.knn(x, x, t([0, 2, 4])), "2 members in x, but 1 in y"),
        (lambda x, t: pyg.knn(x, x, t([0, 5])), "from 0 to its 4 points, not from 0 to 5"),
        (lambda x, t: pyg.knn(x, x, t([0, 3, 2, 4])), "2 follows 3"),
        (lambda x, t: pyg.knn(x, x, t([0.0, 4])), "int32 or int64"),
        (lambda x, t: pyg.radius(x, x, r=math.nan), "radius must be positive"),
        (lambda x, t: pyg.radius(x, x, max_num_neighbors=-1), "number of neighbours"),
        (lambda x, t: pyg.fps(x, t([0, 4]), 1.5), "ratio must lie in"),
        (lambda x, t: pyg.nearest(x, x, t([0, 2, 4]), t([0, 4, 4])), "member 1 .* none in y"),
        (lambda x, t: pyg.grid_cluster(x, t([1.0])), "1 values for 2 dimensions"),
        (lambda x, t: pyg.grid_cluster(x, t([1.0, 0])), "must be positive"),
        (lambda x, t: pyg.grid_cluster(x, t([1e-12, 1e-12])), "more voxels"),
        (lambda x, t: pyg.grid_cluster(x / 0, t([1, 1])), "cannot run from"),
        (lambda x, t: pyg.graclus_cluster(t([0, 1]), t([1])), "invalid node id 1"),
        (lambda x, t: pyg.graclus_cluster(t([0, 2]), t([0])), "invalid row offset 2"),
        (lambda x, t: dgl.segmented_knn_graph(x, 1, [1, 2]), "add up to 4"),
        (lambda x, t: dgl.geometry.farthest_point_sampler(x[None], 5), "5 of 4 points"),
        (lambda x, t: dgl.geometry.farthest_point_sampler(x[None], 2, 4), "start at point 4"),
    ],
)
def test_bad_input_names_its_cause(call, cause, device):
    with pytest.raises((ValueError, dgl.DGLError), match=cause):
        call(torch.rand(4, 2, device=device), lambda values: torch.tensor(values, device=device))


def test_dgl_joins_each_segment_and_puts_a_point_first(device):
    x = torch.tensor([[0.0], [0], [0], [5], [9], [6]], device=device)
    g = dgl.nn.SegmentedKNNGraph(2)(x, torch.tensor([3, 3]))
    assert g.edges()[0].tolist() == [0, 1, 1, 0, 2, 0, 3, 5, 4, 5, 5, 3]
    with pytest.warns(dgl.DGLWarning, match="k is 9"):
        g = dgl.segmented_knn_graph(x, 9, [4, 2], exclude_self=True)
    assert (g.edges()[0].tolist(), g.batch_num_edges().tolist()) == ([1, 0, 0, 0, 5, 4], [4, 2])
    assert dgl.knn_graph(x, 1).edges()[0].tolist() == list(range(6))
    directions = torch.tensor([[1.0, 0], [0, 1], [9, 1]], device=device)
    g = dgl.knn_graph(directions, 1, dist="cosine", exclude_self=True)
    assert g.edges()[0].tolist() == [2, 2, 0]


@pytest.mark.parametrize("p", [2, 1, math.inf])
def test_dgl_keeps_points_at_just_the_radius(p, device):
    x = torch.randn(60, 3)
    roots = np.sqrt(squared_distances(x, x).numpy())  # torch's are not always rounded to nearest
    distances = torch.from_numpy(roots) if p == 2 else torch.cdist(x, x, p)
    for r in distances[0, 1:20].tolist():
        g = dgl.nn.RadiusGraph(r, p, self_loop=True)(x.to(device))
        assert torch.equal(torch.stack(g.edges(), 1).cpu(), (distances <= r).nonzero())


def test_dgl_samples_within_each_set(device):
    x = torch.rand(3, 50, 2)
    found = dgl.geometry.farthest_point_sampler(x.to(device), 6, 0)
    assert found.tolist() == [plain_samples(own, [50], [6]) for own in x]
    assert len(set(dgl.geometry.farthest_point_sampler(x.to(device), 1).flatten().tolist())) > 1


def test_queries_find_the_points_of_their_own_set(device):
    x, y = (torch.tensor(v, device=device).view(-1, 1) for v in ([0.0, 4, 9, 1, 8], [8.0, 3, 3]))
    assert dgl.knn(1, x, [3, 2], y, [2, 1]).tolist() == [[0, 1, 2], [2, 1, 3]]
    with pytest.warns(dgl.DGLWarning, match="only 2"):
        assert dgl.knn(3, x, [3, 2]).shape == (2, 10)
