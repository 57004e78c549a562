"""`use_quantized_grad`: gradients and hessians that are rounded to a few levels."""

import json

import lightgbm
import numpy as np
import pytest
from boost_support import QUIET, assert_agree, awkward, fit, for_objective, table, trees

from tanglewood import boost
from tanglewood.boost.basic import LightGBMError

LEVELS = {"use_quantized_grad": True, **QUIET}
NEAREST = {"stochastic_rounding": False, **LEVELS}
RENEWED = {"quant_train_renew_leaf": True}
BAGGING = {"bagging_fraction": 0.6, "bagging_freq": 1}
RISING = {"monotone_constraints": [1] + [0] * 9}


def splits(model):
    kept = ("split_feature", "threshold", "decision_type", "left_child", "leaf_count")
    return [line for line in trees(model).splitlines() if line.startswith(kept)]


def tree_from(X, gradients, hessians, **params):
    params = {"objective": "custom", "learning_rate": 1, **params}
    model = boost.Booster(params, boost.Dataset(X, params=params))
    model.update(fobj=lambda *_: (gradients, hessians))
    return model


@pytest.mark.parametrize(
    ("objective", "more"),
    [
        pytest.param("binary", {}, marks=pytest.mark.everywhere),
        pytest.param("multiclass", RENEWED, marks=pytest.mark.everywhere),
        ("regression", {}),
        ("regression", {"num_grad_quant_bins": 2}),
        ("regression", {"num_grad_quant_bins": 250}),
        ("regression", {"lambda_l1": 1, "lambda_l2": 2, "path_smooth": 3, **RENEWED}),
        ("regression", {"max_bin": 600, "zero_as_missing": True}),
        ("regression_l1", {}),
        ("binary", {"num_grad_quant_bins": 7, "max_cat_to_onehot": 20}),
        ("binary", {"num_grad_quant_bins": 120}),
        ("binary", {"num_grad_quant_bins": 64, "max_delta_step": 0.3}),
        ("binary", {"num_leaves": 127, "min_data_in_leaf": 5}),
        ("binary", RISING),
        ("poisson", {"num_grad_quant_bins": 30}),
        ("lambdarank", {}),
    ],
    ids=str,
)
def test_rounding_to_the_nearest_level_gives_lightgbms_trees(device, objective, more):
    X, y = table(0, 2000, objective)
    X = awkward(X)
    params, dataset = for_objective(objective, len(y))
    params |= NEAREST | {"num_leaves": 12, "num_threads": 1, "force_col_wise": True} | more
    dataset["categorical_feature"] = [5]
    ours = fit(X, y, 3, boost, dataset, device=device, **params)
    theirs = fit(X, y, 3, lightgbm, dataset, **params)
    assert splits(ours) == splits(theirs)
    assert_agree(ours.predict(X, raw_score=True), theirs.predict(X, raw_score=True), 1e-6)


def wide_fit(device):
    X, y = table(0, 300, "binary", columns=290)
    X = X[:, ::-1].round()
    return trees(fit(X, y, 2, objective="binary", num_leaves=4, device=device, **LEVELS))


@pytest.mark.everywhere
def test_a_wide_table_gives_the_bits_of_the_cpu(device, on_cpu):
    assert wide_fit(device) == on_cpu(wide_fit, "cpu")


@pytest.mark.parametrize("levels", [2, 4, 63, 64, 256])
def test_sums_of_the_highest_levels_do_not_overflow(device, levels):
    third = 100_000 if device == "cpu" else 3_000_000  # a GPU shares the rows among many groups
    side = np.arange(3 * third) % 3 == 0
    hessians = np.r_[0, np.ones(len(side) - 1)]
    params = NEAREST | {"num_grad_quant_bins": levels, "device": device, "enable_bundle": False}
    model = tree_from(np.c_[side, ~side] + 1.0, np.where(side, -1.0, 1.0), hessians, **params)
    assert_agree(model.predict([[2, 1], [1, 2]]), np.array([third / (third - 1), -1]), 1e-7)


def test_stochastic_rounding_keeps_the_mean_of_small_gradients(device):
    side = np.arange(40_000) % 2
    gradients = np.r_[1, np.where(side, 0.1, -0.2)[1:]]
    inputs = side[:, None].astype(float), gradients, np.ones(len(side))
    models = [tree_from(*inputs, **LEVELS, device=device, seed=seed) for seed in (1, 2)]
    for model in models:
        np.testing.assert_allclose(model.predict([[0], [1]]), [0.2, -0.1], atol=0.007)
    assert trees(models[0]) != trees(models[1])
    assert np.abs(tree_from(*inputs, **NEAREST, device=device).predict([[0], [1]])).max() < 1e-4


def test_each_tree_draws_anew(device):
    X, y = table(0, 500)
    model = tree_from(X, y, np.ones(500), **LEVELS, device=device)
    model.update(fobj=lambda *_: (y, np.ones(500)))
    first, second = (model.predict(X, start_iteration=i, num_iteration=1) for i in (0, 1))
    assert not np.array_equal(first, second)


@pytest.mark.parametrize("more", [{}, {"feature_fraction_bynode": 0.7}, {"num_leaves": 2}], ids=str)
def test_renewed_leaves_take_the_newton_step(device, more):
    X, y = table(0, 3000)
    gradients, hessians = y.astype("f4"), np.exp(X[:, 4]).astype("f4")
    params = LEVELS | RENEWED | more | {"lambda_l2": 2, "num_grad_quant_bins": 32, "device": device}
    model = tree_from(X, gradients, hessians, **params)
    leaves = model.predict(X, pred_leaf=True).ravel()
    steps = -np.bincount(leaves, gradients) / (np.bincount(leaves, hessians) + 2)
    assert_agree(model.predict(X), steps[leaves], 1e-12)


@pytest.mark.parametrize("more", [{}, RENEWED], ids=str)
def test_a_bag_gives_its_own_sums(device, more):
    """Each side's gradient is a whole level, whichever of its rows are in the bag."""
    side = (np.arange(1000) < 300) * 1.0
    model = tree_from(
        side[:, None], 2 - side, np.ones(1000), **NEAREST | BAGGING | more, device=device
    )
    assert model.predict([[0], [1]]).tolist() == [-2, -1]


@pytest.mark.parametrize(
    "more",
    [RENEWED, RENEWED | {"feature_fraction_bynode": 0.8}]
    + [{"monotone_constraints_method": method} for method in ("intermediate", "advanced")],
    ids=str,
)
def test_monotone_constraints_hold(device, more):
    X, y = table(0, 2000)
    model = fit(X, np.sin(3 * X[:, 0]) + y / 4, 10, **LEVELS | RISING | more, device=device)
    grid = np.repeat(X[:50], 40, axis=0)
    grid[:, 0] = np.tile(np.linspace(-3, 3, 40), 50)
    steps = np.diff(model.predict(grid).reshape(50, 40))
    assert steps.min() >= 0 < steps.max()


@pytest.mark.parametrize(
    "more", [{}, BAGGING, {"linear_tree": True}, {"feature_fraction": 0.6}], ids=str
)
def test_little_accuracy_is_lost(device, more):
    (X, y), (unseen, truth) = table(0, 4000), table(1, 4000)
    exact, rounded = (
        np.mean((fit(X, y, 40, device=device, **params).predict(unseen) - truth) ** 2)
        for params in (more, more | LEVELS | RENEWED)
    )
    assert rounded < 1.2 * exact


def test_forced_splits_are_made(device, tmp_path):
    path = tmp_path / "splits.json"
    path.write_text(json.dumps({"feature": 3, "threshold": 0}))
    model = fit(*table(0, 1000), 2, forcedsplits_filename=str(path), device=device, **LEVELS)
    roots = [tree["tree_structure"] for tree in model.dump_model()["tree_info"]]
    assert [root["split_feature"] for root in roots] == [3, 3]


def test_it_can_be_turned_on_and_off(device):
    X, y = table(0, 500)
    model = boost.Booster(QUIET | {"objective": "custom", "device": device}, boost.Dataset(X))
    for number, params in enumerate([{}, NEAREST, RENEWED, {"use_quantized_grad": False}]):
        model.reset_parameter(params | {"learning_rate": 1})
        model.update(fobj=lambda *_: (y, np.ones(500)))
        alone = tree_from(X, y, np.ones(500), **model.params).predict(X)
        assert np.array_equal(model.predict(X, start_iteration=number), alone)


def test_folds_are_the_fits_of_their_rows(device):
    data, params = boost.Dataset(*table(0, 600)), LEVELS | RENEWED | {"device": device}
    folds = [(np.arange(200, 600), np.arange(200)), (np.arange(400), np.arange(400, 600))]
    found = boost.cv(params, data, 3, folds, return_cvbooster=True)["cvbooster"].boosters
    alone = [boost.train(params, data.subset(rows.tolist()), 3) for rows, _ in folds]
    assert list(map(trees, found)) == list(map(trees, alone))


@pytest.mark.parametrize(
    ("gradient", "hessian"), [(0, 1), (1, 0), (1, -1), (1e-42, 1e-42), (1e38, 1e38)]
)
def test_odd_scales_give_finite_leaves(device, gradient, hessian):
    X, y = table(0, 300)
    params = LEVELS | RENEWED | {"min_sum_hessian_in_leaf": 0, "exact_leaf_counts": True}
    inputs = np.tanh(y) * gradient, (X[:, 0] > 0) * hessian
    assert np.isfinite(tree_from(X, *inputs, **params, device=device).predict(X)).all()


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"num_grad_quant_bins": 1}, "num_grad_quant_bins must be from 2 to 256, but is 1"),
        ({"num_grad_quant_bins": 257}, "num_grad_quant_bins must be from 2 to 256, but is 257"),
        (
            RENEWED | RISING | {"monotone_constraints_method": "advanced"},
            "quant_train_renew_leaf would break the constraints",
        ),
    ],
)
def test_what_cannot_work_is_named(more, message):
    with pytest.raises(LightGBMError, match=message):
        fit(*table(0, 100), **LEVELS | more)
    assert fit(*table(0, 100), 1, **more).num_trees() == 1


def test_a_model_is_refitted_whatever_its_levels():
    X, y = table(0, 300)
    theirs = fit(X, y, 2, lightgbm, **LEVELS, num_grad_quant_bins=300)
    ours = boost.Booster(model_str=theirs.model_to_string())
    assert_agree(ours.refit(X, -y).predict(X), theirs.refit(X, -y).predict(X))
