"""Light rows are learned beside heavy ones, for as long as float64 sums would hold both."""

import lightgbm
import numpy as np
import pytest
from boost_support import fit, table, trees
from scipy import sparse

import tanglewood

ROWS = 1500


def with_heavy_group(seed=0):
    """The first 30 rows are set apart by the last column."""
    X, y = table(seed, ROWS, columns=5)
    heavy = np.arange(ROWS) < 30
    X[:, -1] = heavy
    return X, y, heavy


def error(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@pytest.mark.parametrize("weight", [1e6, pytest.param(1e10, marks=pytest.mark.everywhere), 1e13])
@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_matrix])
def test_light_rows_beside_heavy_ones(device, weight, stored):
    X, y, heavy = with_heavy_group()
    X[:, 3] *= X[:, 3] > 1.3
    y[heavy] = 4
    settings = {"dataset": {"weight": np.where(heavy, weight, 1)}, "min_data_in_leaf": 0}
    settings |= {"learning_rate": 0.8, "num_leaves": 6}
    ours = fit(stored(X), y, 16, device=device, **settings)
    theirs = fit(stored(X), y, 16, lightgbm, **settings)
    assert error(ours, X[~heavy], y[~heavy]) < 1.05 * error(theirs, X[~heavy], y[~heavy])


@pytest.mark.parametrize("sampling", [{}, {"bagging_fraction": 0.8, "bagging_freq": 1}])
def test_small_labels_beside_large_ones_that_cannot_be_fitted(device, sampling):
    X, y, heavy = with_heavy_group()
    X[heavy, :-1] = 0
    y[heavy] = 1e11 * (-1) ** np.arange(30)
    settings = {"learning_rate": 0.9, "boost_from_average": False, **sampling}
    ours, theirs = fit(X, y, 25, device=device, **settings), fit(X, y, 25, lightgbm, **settings)
    assert error(ours, X[~heavy], y[~heavy]) < 1.05 * error(theirs, X[~heavy], y[~heavy])


@pytest.mark.parametrize("objective", ["regression", "binary", "poisson"])
def test_weights_over_ten_decades_give_lightgbms_predictions(device, objective):
    X, y = table(1, ROWS, objective)
    weight = 10 ** (10 / (1 + np.exp(-3 * X[:, 4])))
    settings = {"dataset": {"weight": weight}, "objective": objective, "min_data_in_leaf": 0}
    settings |= {"num_leaves": 8, "min_sum_hessian_in_leaf": 30}
    ours, theirs = fit(X, y, 5, device=device, **settings), fit(X, y, 5, lightgbm, **settings)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-5, atol=1e-6)


def test_many_rows_give_the_same_bits_on_any_threads(device):
    X, y = table(2, 30_000)
    dataset = {"weight": 10 ** np.random.default_rng(0).uniform(0, 12, len(y))}
    models = [fit(X, y, 2, dataset=dataset, device=device, num_threads=n) for n in (1, 4)]
    assert trees(models[0]) == trees(models[1])


@pytest.mark.parametrize("objective", ["binary", "regression"])
def test_ordinary_data_takes_one_word(device, objective):
    """Well classified rows are light too, but no leaf can be made of them alone."""

    def launches():
        kernels = tanglewood._core.runtime.kernel_table()
        return sum(each.launches for each in kernels if "TwoWords" in each.name)

    X, y = table(3, ROWS)
    y = X[:, 0] > 0 if objective == "binary" else np.exp(y)
    before = launches()
    fit(X, y, 40, device=device, objective=objective, learning_rate=0.5, num_leaves=4)
    assert launches() == before
    fit(X, y, 1, dataset={"weight": 10 ** (4 * X[:, 1])}, device=device, objective=objective)
    assert launches() > before
