import pytest
import torch
from graph_support import contents, graph_of, pairs, random_edges, social

import tanglewood.graph as dgl
from tanglewood.graph.dataloading import DataLoader, LaborSampler, NeighborSampler
from tanglewood.graph.sampling import sample_labors

EDGES = random_edges(60, 1500)
# Each of 5 seeds has all of 400 other nodes as its neighbours.
SHARED = [(u, v) for v in range(5) for u in range(5, 405)]


@pytest.mark.everywhere
def test_seeds_share_their_neighbours(device, idtype):
    g = graph_of(SHARED, 405, device, idtype)
    sample, (importances,) = sample_labors(g, range(5), 40)
    sources = [{u for u, v in pairs(sample) if v == seed} for seed in range(5)]
    assert all(own == sources[0] for own in sources)
    assert 25 < len(sources[0]) < 55
    assert [SHARED[i] for i in sample.edata[dgl.EID].tolist()] == pairs(sample)
    assert len(importances) == 0
    assert len(NeighborSampler([40]).sample(g, range(5))[0]) > 3 * len(sources[0])


@pytest.mark.parametrize(("prob", "rounds"), [(None, 0), (None, -1), ("w", 0), ("w", 2)])
def test_a_mean_over_the_sample_estimates_that_over_all_edges(device, prob, rounds):
    g, estimates, sizes = graph_of(sorted(set(EDGES)), 60, device), [], []
    for _ in range(25):
        sample, (importances,) = sample_labors(g, [0, 1, 2], 12, "in", prob, rounds)
        weights = importances if len(importances) else None
        means = dgl.ops.gspmm(
            sample, "copy_lhs" if weights is None else "mul", "mean", g.ndata["x"], weights
        )
        estimates.append(means[:3]), sizes.append(sample.num_edges())
    weights = g.edata["w"] if prob else torch.ones_like(g.edata["w"])
    exact = dgl.ops.u_mul_e_sum(g, g.ndata["x"], weights) / dgl.ops.copy_e_sum(g, weights)
    torch.testing.assert_close(torch.stack(estimates).mean(0), exact[:3], rtol=0.1, atol=0)
    assert 24 < sum(sizes) / 25 < (70 if rounds else 40)  # more edges, from fewer neighbours


def test_barred_edges_are_never_drawn_and_few_are_all_drawn(device):
    g = graph_of([(1, 0), (2, 0), (3, 0), (4, 0)], 5, device)
    g.edata["w"][1] = 0
    sample, _ = sample_labors(g, [0], 2, prob="w", importance_sampling=1, exclude_edges=[3])
    assert sample.edata[dgl.EID].tolist() == [0, 2]
    sample, importances = sample_labors(social(device), {"user": [1]}, -1, edge_dir="out")
    assert (pairs(sample, "plays"), len(importances)) == ([(1, 0), (1, 1)], 3)


def test_dependent_batches_drift_apart(device):
    g, sampler = graph_of(SHARED, 405, device), LaborSampler([100], batch_dependency=8)
    first, second, *_, last = (set(sampler.sample(g, [0])[0].tolist()) for _ in range(9))
    assert len(first & second) > 0.75 * len(first) > 1.5 * len(first & last)


@pytest.mark.forks
def test_workers_draw_the_same_batches():
    def epochs(workers):
        dgl.seed(1)
        sampler = LaborSampler([3, 3], importance_sampling=1, batch_dependency=2)
        loader = DataLoader(graph_of(EDGES, 60), [1, 1, 1], sampler, num_workers=workers)
        return [contents(blocks[0]) for _ in range(2) for *_, blocks in loader]

    batches = epochs(0)
    assert batches == epochs(2)
    assert batches[0] != batches[3]
    assert "edge_weights" in batches[0][2]["_N", "_E", "_N"][1]


def test_a_seed_may_repeat(device):
    g = graph_of([(3, 1), (4, 2)], 5, device)
    inputs, _, (block,) = LaborSampler([-1]).sample(g, [1, 2, 1])
    assert (inputs.tolist(), pairs(block)) == ([1, 2, 1, 3, 4], [(3, 0), (4, 1), (3, 2)])


def test_a_seed_of_the_sampler_restarts_its_draws_under_a_loader():
    def batch(seed):
        sampler.set_seed(seed)
        return next(iter(DataLoader(graph_of(SHARED, 405), [0], sampler)))[0].tolist()

    sampler = LaborSampler([20])
    assert batch(5) == batch(5) != batch(6)
