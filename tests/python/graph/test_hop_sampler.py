"""The sampler under PyG's loaders, against a breadth-first search."""

from collections import Counter
from itertools import pairwise

import pytest
import torch

from tanglewood._pyg.pyg_lib import sampler

NODES = 60


def random_csr(rows=NODES, neighbors=NODES, most=12):
    degrees = torch.randint(most, (rows,))
    offsets = torch.cat([degrees.new_zeros(1), degrees.cumsum(0)])
    return offsets, torch.randint(neighbors, (int(offsets[-1]),))


def star(degree):
    """Node 0 has an edge to each other node."""
    return torch.tensor([0] + [degree] * (degree + 1)), torch.arange(1, degree + 1)


def search(offsets, cols, seeds, hops, disjoint, choose=lambda edges, seed: edges):
    """What the sampler gives if each row's edges are those that `choose` keeps."""
    nodes = [(i if disjoint else 0, seed) for i, seed in enumerate(seeds.tolist())]
    edges, begin, node_counts, edge_counts = [], 0, [len(nodes)], []
    for _ in range(hops):
        end = len(nodes)
        for at in range(begin, end):
            seed, node = nodes[at]
            for edge in choose(list(range(offsets[node], offsets[node + 1])), seed):
                if (reached := (seed, int(cols[edge]))) not in nodes:
                    nodes.append(reached)
                edges.append((at, nodes.index(reached), edge))
        begin = end
        node_counts.append(len(nodes) - end)
        edge_counts.append(len(edges) - sum(edge_counts))
    row, col, ids = map(list, zip(*edges))
    return row, col, [list(n) if disjoint else n[1] for n in nodes], ids, node_counts, edge_counts


def as_lists(sample):
    return tuple(part.tolist() if isinstance(part, torch.Tensor) else part for part in sample)


@pytest.mark.parametrize("disjoint", [False, True])
def test_whole_neighbourhoods(idtype, disjoint):
    offsets, cols = random_csr(most=5)
    seeds = torch.tensor([7, 3, 7, 20])
    given = [x.to(idtype) for x in (offsets, cols, seeds)]
    sample = sampler.neighbor_sample(*given, [-1, 9, -1], disjoint=disjoint)
    assert as_lists(sample) == search(offsets, cols, seeds, 3, disjoint)
    assert {part.dtype for part in sample[:4]} == {idtype}
    swapped = sampler.neighbor_sample(*given, [-1] * 3, csc=True, disjoint=disjoint)
    assert as_lists(swapped)[1::-1] == as_lists(sample)[:2]


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_each_new_node_gets_its_fanout(replace, weighted):
    offsets, cols = random_csr()
    weights, fanouts = torch.rand(len(cols)) if weighted else None, [4, 2, 0]
    row, col, nodes, edges, node_counts, _ = sampler.neighbor_sample(
        offsets, cols, torch.arange(8), fanouts, edge_weight=weights, replace=replace
    )
    assert len(set(nodes.tolist())) == len(nodes) == sum(node_counts)
    assert torch.equal(nodes[col], cols[edges])
    assert torch.equal(nodes[row], torch.searchsorted(offsets, edges, right=True) - 1)
    assert replace or len(set(edges.tolist())) == len(edges)
    wanted = torch.tensor([*fanouts, 0]).repeat_interleave(torch.tensor(node_counts))
    degrees = offsets.diff()[nodes]
    expected = wanted * (degrees > 0) if replace else wanted.minimum(degrees)
    assert torch.equal(row.bincount(minlength=len(nodes)), expected)


@pytest.mark.parametrize(
    ("degree", "fanout", "replace", "weights", "shares"),
    [
        (6, 2, False, None, [1 / 3] * 6),
        (40, 30, False, None, [3 / 4] * 40),
        (4, 6, True, None, [3 / 2] * 4),
        (4, 2, True, [1, 0, 3, 4], [1 / 4, 0, 3 / 4, 1]),
        (4, 2, False, [1, 0, 1, 2], [7 / 12, 0, 7 / 12, 5 / 6]),
    ],
)
def test_draws_have_the_right_frequencies(degree, fanout, replace, weights, shares):
    trials, weights = 4000, weights and torch.tensor(weights)
    seeds = torch.zeros(trials, dtype=torch.int64)
    edges = sampler.neighbor_sample(
        *star(degree), seeds, [fanout], edge_weight=weights, replace=replace, disjoint=True
    )[3]
    counts = Counter(edges.tolist())
    for edge, share in enumerate(shares):
        assert abs(counts[edge] - trials * share) <= 4 * (trials * share) ** 0.5


@pytest.mark.parametrize("by_edge", [False, True])
@pytest.mark.parametrize("strategy", ["uniform", "last"])
def test_nothing_later_than_its_seed_is_drawn(by_edge, strategy):
    offsets, cols = random_csr()
    node_times = torch.randint(10, (NODES,))
    for begin, end in pairwise(offsets.tolist()):
        cols[begin:end] = cols[begin:end][node_times[cols[begin:end]].argsort()]
    seeds, times = torch.arange(6), node_times[cols]
    limits = torch.tensor([-1, 9, 4, 5, 0, 7]) if by_edge else node_times[seeds]
    given = {"edge_time": times, "seed_time": limits} if by_edge else {"node_time": node_times}
    fanout = 2 if strategy == "last" else 99

    def choose(edges, seed):
        return [edge for edge in edges if times[edge] <= limits[seed]][-fanout:]

    sample = sampler.neighbor_sample(
        offsets, cols, seeds, [fanout] * 2, disjoint=True, temporal_strategy=strategy, **given
    )
    assert as_lists(sample) == search(offsets, cols, seeds, 2, True, choose)


def test_types_are_numbered_apart_and_a_hop_starts_from_the_one_before():
    writes, cites = ("author", "writes", "paper"), ("paper", "cites", "paper")
    offsets = {writes: torch.tensor([0, 2, 3]), cites: torch.tensor([0, 1, 1, 3])}
    cols = {writes: torch.tensor([2, 0, 1]), cites: torch.tensor([1, 0, 1])}
    seeds = {"paper": torch.tensor([0]), "author": torch.tensor([0])}
    row, col, nodes, edges, node_counts, edge_counts = sampler.hetero_neighbor_sample(
        offsets, cols, seeds, {writes: [-1, -1], cites: [-1, -1]}, disjoint=True
    )
    assert nodes["author"].tolist() == [[1, 0]]
    assert nodes["paper"].tolist() == [[0, 0], [1, 2], [1, 0], [0, 1], [1, 1]]
    assert (row[writes].tolist(), col[writes].tolist()) == ([0, 0], [1, 2])
    assert (row[cites].tolist(), col[cites].tolist()) == ([0, 1, 1, 2], [3, 2, 4, 4])
    assert edges[cites].tolist() == [0, 1, 2, 0]
    assert node_counts == {"paper": [1, 3, 1], "author": [1, 0, 0]}
    assert edge_counts == {writes: [2, 0], cites: [1, 3]}


def test_torchs_seed_decides_the_sample_on_any_number_of_threads():
    graph, before = random_csr(5000, 5000), torch.get_num_threads()

    def draw(seed, threads):
        torch.manual_seed(seed)
        torch.set_num_threads(threads)
        return as_lists(sampler.neighbor_sample(*graph, torch.arange(3000), [3, 2]))

    try:
        assert draw(1, 1) == draw(1, 3) != draw(2, 1)
    finally:
        torch.set_num_threads(before)


def test_an_induced_subgraph():
    offsets, cols = torch.tensor([0, 2, 3, 3, 6]), torch.tensor([1, 3, 0, 2, 0, 3])
    found = sampler.subgraph(offsets, cols, torch.tensor([3, 2, 0]))
    assert as_lists(found) == ([0, 3, 3, 4], [1, 2, 0, 0], [3, 4, 5, 1])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": [4]}, "invalid node id 4"),
        ({"seed": [-1]}, "invalid node id -1"),
        ({"seed": [[0]]}, "seed must be a vector"),
        ({"col": [1, -2, 3], "num_neighbors": (-1,)}, "invalid node id -2"),
        ({"rowptr": [0, 4]}, "no range of the 3 edges"),
        ({"edge_weight": [1.0]}, "1 weights for 3 edges"),
        ({"edge_weight": [1.0, -1.0, 1.0]}, "one is -1"),
        ({"edge_weight": [0.0] * 3, "replace": True}, "add up to 0"),
        ({"node_time": [0] * 4}, "needs disjoint=True"),
        ({"node_time": [0.0] * 4, "disjoint": True}, "node_time must be int32 or int64"),
        ({"node_time": [0, 0], "disjoint": True}, "invalid node id"),
        ({"node_time": [9, 3, 2, 1], "disjoint": True}, "in order of time"),
        ({"edge_time": [0] * 3, "disjoint": True}, "a time for each of 1 seeds"),
        ({"edge_time": [0] * 3, "node_time": [0] * 4}, "not both"),
        ({"temporal_strategy": "first"}, "not 'first'"),
        ({"directed": False}, "directed=False"),
    ],
)
def test_bad_arguments_are_named(changes, message):
    given = {"rowptr": [0, 3, 3, 3, 3], "col": [1, 2, 3], "seed": [0], "num_neighbors": (2,)}
    given = {k: torch.tensor(v) if type(v) is list else v for k, v in (given | changes).items()}
    with pytest.raises(RuntimeError, match=message):
        sampler.neighbor_sample(**given)
