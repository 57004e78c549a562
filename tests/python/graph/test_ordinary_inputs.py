"""Ids, counts and features in the forms in which people have them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from graph_support import contents, lists, pairs, small, social

import tanglewood.graph as dgl
from tanglewood.graph import dataloading, sampling


def column(dtype):
    return lambda ids: pd.Series(ids, index=[f"row {i}" for i in range(len(ids))], dtype=dtype)


FORMS = {
    **{dtype: column(dtype) for dtype in ("int64", "uint16", "Int32", "int64[pyarrow]")},
    **{dtype: column(dtype) for dtype in ("object", "category")},
    "Index": pd.Index,
    "Arrow": lambda ids: pa.chunked_array([ids[:1], ids[1:]]),
    "reversed array": lambda ids: np.array(ids[::-1])[::-1],
    "scalars": lambda ids: [np.int32(i) for i in ids],
    "tensors": lambda ids: [torch.tensor([i]) for i in ids],
    "keys": lambda ids: dict.fromkeys(ids).keys(),
}


@pytest.mark.parametrize("form", FORMS)
def test_ids_in_any_container(device, form):
    def results(ids):
        g, sampler = small(device), dataloading.NeighborSampler([-1])
        edges = dataloading.as_edge_prediction_sampler(sampler, "reverse_id", ids([4, 0, 3]))
        return [
            pairs(dgl.graph((ids([3, 1]), ids([0, 2])), device=device)),
            contents(g.subgraph(ids([3, 1]))),
            contents(dgl.remove_edges(g, ids([3, 1]))),
            g.in_degrees(ids([3, 1])).tolist(),
            [seeds.tolist() for _, seeds, _ in dataloading.DataLoader(g, ids([3, 1]), sampler)],
            contents(edges.sample(g, ids([1, 2]))[2][0]),
        ]

    assert results(FORMS[form]) == results(list)


@pytest.mark.parametrize("form", [list, column("boolean"), pa.array])
def test_masks_in_any_container(device, form):
    assert small(device).subgraph(form([False, True] * 3)).ndata["x"].tolist() == [2, 4, 6]


def test_a_missing_id_is_refused():
    ids = pd.Series([1, None], dtype="Int64")
    with pytest.raises(dgl.DGLError, match="integer ids"):
        small().subgraph(ids)
    with pytest.raises(dgl.DGLError, match="integer ids"):
        dataloading.DataLoader(small(), ids, dataloading.NeighborSampler([1]))


@pytest.mark.parametrize("dtype", [torch.float32, torch.int16, torch.int32])
def test_an_idtype_converts_the_edges(device, dtype):
    ends = torch.tensor([0, 1], dtype=dtype, device=device), torch.tensor([1, 2], device=device)
    assert pairs(dgl.graph(ends, idtype=torch.int32)) == [(0, 1), (1, 2)]


@pytest.mark.parametrize("scalar", [np.int32, np.uint8, np.array])
def test_numbers_of_any_type(device, scalar):
    def results(number, flag):
        dgl.seed(number(1))
        g = dgl.rand_graph(number(20), number(200), device=device)
        g.add_nodes(number(250))
        whole, walks = dgl.batch([g, small(device)], None, None), [0, 1]
        return [
            contents(g.sample_neighbors(walks, number(2), replace=flag(True))),
            contents(g.khop_in_subgraph(walks, number(1))[0]),
            contents(dgl.slice_batch(whole, number(1))),
            lists(sampling.random_walk(g, walks, length=number(3), restart_prob=number(0))),
            lists(sampling.node2vec_random_walk(g, walks, number(2), number(3), number(3))),
            lists(sampling.global_uniform_negative_sampling(g, number(250))),
            dgl.random.choice(number(9), number(3), flag(False), np.arange(9)).tolist(),
            len(dataloading.GraphDataLoader([g] * 3, batch_size=number(2))),
        ]

    assert results(scalar, np.bool_) == results(int, bool)


def test_a_loader_takes_a_list_of_ready_batches():
    batches = [torch.tensor([3, 1]), torch.tensor([0, 2, 4])]
    loader = dataloading.DataLoader(small(), batches, dataloading.NeighborSampler([1]))
    assert [seeds.tolist() for _, seeds, _ in loader] == lists(batches)


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_sparse_features_go_through_parts_batches_and_edits(device, float64, idtype, layout):
    def features(value):
        g = small(device, idtype)
        g.ndata["x"] = value
        whole = dgl.batch([g, g.subgraph([4, 1])], ["x"], None)
        graphs = [whole, *dgl.unbatch(whole), dgl.add_nodes(g, 2), dgl.remove_nodes(g, [0])]
        return [g.nodes[[2]].data["x"], *(each.ndata["x"] for each in graphs)]

    x = torch.eye(6, dtype=float64, device=device)
    for sparse, dense in zip(features(x.to_sparse(layout=layout)), features(x), strict=True):
        assert (sparse.layout, sparse.to_dense().tolist()) == (layout, dense.tolist())


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8])
@pytest.mark.parametrize("form", [torch.clone, torch.Tensor.numpy])
def test_a_mask_is_not_taken_for_a_loaders_ids(dtype, form):
    mask = form(torch.tensor([0, 1, 1, 0, 0, 1], dtype=dtype))
    with pytest.raises(dgl.DGLError, match=f"not a mask of {dtype}"):
        dataloading.DataLoader(small(), mask, dataloading.NeighborSampler([1]))


def test_a_set_of_types_is_sorted(device):
    g = social(device)
    assert g.edge_type_subgraph(set(g.etypes)).canonical_etypes == sorted(g.canonical_etypes)


def test_edges_to_exclude_may_have_the_other_type_of_id(device):
    g, ids = social(device, torch.int32), torch.tensor([1], device=device)
    find, seeds = dataloading.find_exclude_eids, {"follows": ids}
    assert lists(find(g, seeds, "reverse_id", {"follows": [1, 0]}).values()) == [[1, 0]]
    assert lists(find(g, seeds, "reverse_types", None, {"follows": "makes"}).values()) == [[1], [1]]


def test_weights_of_a_relation_that_is_not_drawn_from_are_ignored(device):
    g = social(device)
    g.edges["follows"].data["p"] = torch.tensor([1.0, 0], device=device)
    g.edges["plays"].data["p"] = torch.ones(4, 4, device=device)
    walks, _ = sampling.random_walk(g, [0], metapath=["follows"] * 2, prob="p")
    assert walks.tolist() == [[0, 1, -1]]
    fanouts = {"follows": 1, "plays": 0, "makes": 0}
    assert pairs(g.sample_neighbors({"user": [1, 2]}, fanouts, prob="p"), "follows") == [(0, 1)]


def test_a_seed_keeps_its_choices():
    dgl.seed(1)
    assert dgl.random.choice(1000, 3, replace=False).tolist() == [526, 40, 597]
    for count in (1000, 10**9):
        dgl.seed(1)
        dgl.random.choice(count, 3, replace=False)
        assert dgl.random.choice(1000, 3).tolist() == [297, 162, 261]
