"""One model or one graph, shared by threads. `make test-thread` runs these under the sanitizer."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from tanglewood import boost, graph


def together(work, threads=4):
    start = threading.Barrier(threads)

    def run(_):
        start.wait()
        return work()

    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(run, range(threads)))


@pytest.fixture(scope="module")
def rows():
    X = np.random.default_rng(0).normal(size=(20_000, 8))
    return X, X[:, 0] * X[:, 1] + X[:, 2]


@pytest.mark.parametrize("answer", [{}, {"pred_leaf": True}, {"pred_contrib": True}], ids=str)
def test_threads_predict_with_one_model(device, rows, answer):
    X, y = rows
    options = {"device": device, "num_threads": 3}
    model = boost.train({"verbosity": -1, **options}, boost.Dataset(X, y), 5)
    results = together(lambda: model.predict(X[:3000], **answer, **options))
    expected = model.predict(X[:3000], **answer, **options)
    assert all(np.array_equal(result, expected) for result in results)


def test_threads_train_from_one_data_set(device, rows):
    params = {"verbosity": -1, "device": device, "num_threads": 3}
    shared = boost.Dataset(*rows, params=params).construct()
    texts = together(lambda: boost.train(params, shared, 3).model_to_string())
    assert set(texts) == {boost.train(params, shared, 3).model_to_string()}


def test_training_lets_other_threads_run(rows):
    params = {"verbosity": -1, "num_leaves": 4000, "min_data_in_leaf": 1, "num_threads": 1}
    model = boost.Booster(params, boost.Dataset(*rows))
    trainer = threading.Thread(target=model.update)
    trainer.start()
    turns = 0
    while trainer.is_alive():
        turns += 1
        time.sleep(0)
    assert turns > 20


def test_threads_read_one_graph(device):
    generator = torch.Generator().manual_seed(0)
    u, v = torch.randint(2000, (2, 50_000), generator=generator).to(device)
    x = torch.randint(10, (2000, 16), generator=generator).float().to(device)
    g = graph.graph((u, v), num_nodes=2000)
    expected = torch.zeros_like(x).index_add(0, v, x[u])

    def read():
        return graph.ops.copy_u_sum(g, x), g.out_degrees(), g.in_edges(5)[0]

    for sums, degrees, sources in together(read):
        assert torch.equal(sums, expected)
        assert torch.equal(degrees, u.bincount(minlength=2000))
        assert torch.equal(sources, u[v == 5])
