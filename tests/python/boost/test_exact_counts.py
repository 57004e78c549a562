"""`exact_leaf_counts`: the rules on rows go by true counts, not by LightGBM's estimate."""

import lightgbm
import numpy as np
import pytest
from boost_support import QUIET, assert_agree, awkward, fit, for_objective, table, trees
from scipy import sparse

from tanglewood import boost

EXACT = {"exact_leaf_counts": True}
STUMP = {"rounds": 1, "num_leaves": 2, "learning_rate": 1}


def smallest_leaf(model):
    lines = [line for line in trees(model).splitlines() if line.startswith("leaf_count=")]
    return min(int(count) for line in lines for count in line.partition("=")[2].split())


def uneven_weights(rows):
    return 10 ** np.random.default_rng(0).uniform(-2, 2, rows)


@pytest.mark.everywhere
def test_a_heavy_row_hides_no_split(device):
    y = np.resize([1.0, -1.0], 1000)
    heavy = {"dataset": {"weight": np.r_[1e6, np.ones(999)]}, "device": device, **STUMP}
    assert np.ptp(fit(y[:, None], y, **heavy).predict(y[:, None])) == 0
    assert fit(y[:, None], y, **heavy, **EXACT).predict(y[:, None]) == pytest.approx(y, abs=1e-6)


@pytest.mark.parametrize(
    ("objective", "options"),
    [
        pytest.param("binary", {}, marks=pytest.mark.everywhere),
        ("multiclass", {}),
        ("binary", {"bagging_fraction": 0.6, "bagging_freq": 1}),
        ("regression", {"data_sample_strategy": "goss"}),
        ("regression", {"zero_as_missing": True}),
        ("regression", {"max_bin": 600, "feature_fraction": 0.6}),
        ("regression", {"max_cat_to_onehot": 20, "extra_trees": True}),
        ("regression", {"mc": [1] + [0] * 29, "mc_method": "intermediate"}),
    ],
    ids=str,
)
def test_no_leaf_is_too_small(device, objective, options):
    X, y = table(0, 2000, objective)
    one_hot = np.eye(20)[np.random.default_rng(0).integers(20, size=len(y))]  # makes a bundle
    X = sparse.csr_matrix(np.column_stack([awkward(X), one_hot]))
    params, dataset = for_objective(objective, len(y))
    dataset |= {"weight": uneven_weights(len(y)), "categorical_feature": [5]}
    params |= {**options, "dataset": dataset, "device": device, "learning_rate": 0.5}
    assert smallest_leaf(fit(X, y, 4, **params)) < 20
    assert 20 <= smallest_leaf(fit(X, y, 4, **params, **EXACT)) < 25


def test_a_usual_lowest_value_is_counted_when_zeros_are_missing(device):
    x = np.repeat([-2.0, -1, 0, 1], [900, 40, 5, 5])
    model = fit(x[:, None], 1.0 * (x >= 0), device=device, zero_as_missing=True, **STUMP, **EXACT)
    assert smallest_leaf(model) == 50


@pytest.mark.parametrize("rule", [{"cat_smooth": 50}, {"min_data_per_group": 50}], ids=str)
def test_a_rare_heavy_category_stays_with_the_rest(device, rule):
    x = np.repeat(np.arange(8.0), [30] + [200] * 7)
    dataset = {"weight": np.where(x == 0, 10, 1), "categorical_feature": [0]}
    params = {"cat_smooth": 1, "min_data_per_group": 1, **rule, "device": device, **STUMP}
    assert smallest_leaf(fit(x[:, None], 1.0 * (x == 0), dataset=dataset, **params)) == 30
    assert smallest_leaf(fit(x[:, None], 1.0 * (x == 0), dataset=dataset, **params, **EXACT)) > 30


def test_smoothing_goes_by_true_counts(device):
    y = np.repeat([-1.0, 1.0], [100, 300])
    balanced = {"weight": np.where(y < 0, 3, 1)}  # so the root's output is 0
    model = fit(y[:, None], y, dataset=balanced, device=device, path_smooth=100, **STUMP, **EXACT)
    assert model.predict([[-1], [1]]) == pytest.approx([-100 / 200, 300 / 400])


def test_equal_hessians_give_the_usual_trees(device):
    X, y = table(0, 2000)
    params = {"dataset": {"categorical_feature": [5]}, "device": device, "path_smooth": 2}
    assert trees(fit(awkward(X), y, 4, **params, **EXACT)) == trees(fit(awkward(X), y, 4, **params))


def test_counts_can_become_exact_during_training(device):
    X, y = table(0, 1000)
    data = boost.Dataset(X, y, weight=uneven_weights(len(y)))
    model = boost.Booster({**QUIET, "device": device}, data)
    model.update()
    model.reset_parameter(EXACT).update()
    assert smallest_leaf(model) < 20
    assert smallest_leaf(boost.Booster(model_str=model.model_to_string(start_iteration=1))) >= 20


def test_the_model_file_suits_lightgbm():
    X, y = table(0, 500, "binary")
    model = fit(X, y, objective="binary", **EXACT)
    text = model.model_to_string()
    assert_agree(model.predict(X), lightgbm.Booster(model_str=text).predict(X))
    assert boost.Booster(model_str=text).params["exact_leaf_counts"] is True
    assert "exact_leaf_counts" not in fit(X, y).model_to_string()
