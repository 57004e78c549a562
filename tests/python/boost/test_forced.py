"""Forced bins and forced splits."""

import json
import sys

import numpy as np
import pytest
from boost_support import QUIET, assert_agree, assert_same_trees, awkward, fit, table, trees

from tanglewood import boost
from tanglewood.boost.basic import LightGBMError

X, Y = table(0, 1200)
X = awkward(X)
CATEGORICAL = {"categorical_feature": [5]}
# Missing values, a category, a feature of mostly zeros, and one that is noise.
SPLITS = {
    "feature": 4,
    "threshold": 0.3,
    "left": {"feature": 5, "threshold": 11, "right": {"feature": 9, "threshold": -0.5}},
    "right": {"feature": 6, "threshold": 0, "left": {"feature": 1, "threshold": 1}},
}


@pytest.fixture
def saved(tmp_path):
    def save(content, encoding="utf-8"):
        # On Windows, LightGBM would not find the second.
        path = tmp_path / ("forced.json" if sys.platform == "win32" else "forcé.json")
        text = content if isinstance(content, str) else json.dumps(content, indent=1)
        path.write_text(text, encoding, newline="\r\n")
        return str(path)

    return save


def splits_of(model, tree=0):
    """Return the features of a tree's splits, in the order in which they were made."""
    lines = [line for line in trees(model).splitlines() if line.startswith("split_feature=")]
    return [int(number) for number in lines[tree].partition("=")[2].split()]


def bounds_of(data, feature):
    return data.construct()._handle.bins(feature).upper_bounds


@pytest.mark.parametrize("max_bin", [2, 3, 5, 16, 300])
@pytest.mark.parametrize("zero_as_missing", [False, True])
def test_forced_bins_give_lightgbms_trees(device, saved, max_bin, zero_as_missing):
    features = np.column_stack([X[:, :8], np.abs(X[:, 8]), -np.abs(X[:, 9])]).astype(np.float32)
    bounds = [0.3, -1.1, 0, 0.31, 40, 1.5]
    path = saved([{"feature": j, "bin_upper_bound": bounds} for j in (0, 3, 4, 5, 6, 8, 9)])
    params = {"forcedbins_filename": path, "max_bin": max_bin, "zero_as_missing": zero_as_missing}
    labels = Y + features[:, [4, 6, 8, 9]].clip(-2, 2).sum(axis=1, where=features[:, [4]] < 9)
    assert_same_trees(device, features, labels, 5, dataset=CATEGORICAL, num_leaves=12, **params)


def test_repeated_bounds_count_once_and_survive_saving(saved, tmp_path):
    path = saved([{"feature": 0, "bin_upper_bound": [1, 2, 1, np.inf, -1]}], "utf-8-sig")
    params = {**QUIET, "forcedbins_filename": path, "max_bin": 6}
    boost.Dataset(X, Y, params=params).save_binary(tmp_path / "data.bin")
    bounds = bounds_of(boost.Dataset(tmp_path / "data.bin"), 0)
    assert bounds == pytest.approx([-1, 0, 0, 1, 2, np.inf])


def test_a_missing_file_of_bins_is_a_warning_and_one_of_splits_an_error(tmp_path):
    path = str(tmp_path / "absent.json")
    with pytest.warns(UserWarning, match="forcedbins_filename is ignored"):
        assert trees(fit(X, Y, 1, forcedbins_filename=path)) == trees(fit(X, Y, 1))
    with pytest.raises(LightGBMError, match=r"forcedsplits_filename.*absent\.json"):
        fit(X, Y, 1, forcedsplits_filename=path)


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        ("bins", {"feature": 0}, "expected a list"),
        ("bins", [{"feature": 10, "bin_upper_bound": [1]}], "feature index 10"),
        ("bins", [{"feature": 0, "bounds": [1]}], "bin_upper_bound"),
        ("bins", [{"feature": 0, "bin_upper_bound": [np.nan]}], "NaN"),
        ("splits", '{"feature": 0, "threshold": 1', "expected an object"),
        ("splits", {**SPLITS, "left": {"feature": -1, "threshold": 0}}, "feature index -1"),
        ("splits", {**SPLITS, "left": {"feature": 1}}, "threshold"),
        ("splits", {"feature": 9, "threshold": 0}, "feature 9 cannot be split"),
    ],
)
def test_a_bad_file_is_named(saved, kind, content, message):
    constant = X * (np.arange(10) != 9)
    with pytest.raises(LightGBMError, match=f"forced{kind}_filename=.*json: .*{message}"):
        fit(constant, Y, 1, **{f"forced{kind}_filename": saved(content)})


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"objective": "multiclass", "num_class": 3},
        {"objective": "binary", "bagging_fraction": 0.8, "bagging_freq": 1},
        {"feature_fraction_bynode": 0.5},
        {"lambda_l1": 1, "lambda_l2": 3, "max_delta_step": 1},
        {"min_gain_to_split": 1},
        {"path_smooth": 5},
        {"zero_as_missing": True},
        {"monotone_constraints": [1] + [0] * 9, "monotone_constraints_method": "intermediate"},
        {"cegb_penalty_feature_coupled": [20] * 10, "cegb_penalty_feature_lazy": [0.01] * 10},
    ],
    ids=" ".join,
)
def test_forced_splits_give_lightgbms_trees(device, saved, params):
    labels = table(0, len(X), params.get("objective", "regression"))[1]
    options = {"forcedsplits_filename": saved(SPLITS), "num_leaves": 10, "min_data_in_leaf": 10}
    assert_same_trees(device, X, labels, 6, dataset=CATEGORICAL, **options, **params)


def test_features_outside_the_sample_are_forced(device, saved):
    """LightGBM has histograms for them only if they are dense, and it builds those by column."""
    path = saved({"feature": 3, "threshold": 0, "right": {"feature": 1, "threshold": 0.2}})
    assert_same_trees(device, X[:, :5], Y, 6, fs=path, num_leaves=6, feature_fraction=0.4)
    model = fit(X, Y, 4, boost, CATEGORICAL, fs=saved(SPLITS), feature_fraction=0.2, device=device)
    assert [splits_of(model, tree)[:5] for tree in range(4)] == 4 * [[4, 5, 6, 9, 1]]


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({"num_leaves": 6}, [4, 5, 6, 9, 1]),
        ({"num_leaves": 6, "exact_leaf_counts": True}, [4, 5, 6, 9, 1]),
        ({"num_leaves": 3}, [4, 5]),
        ({"max_depth": 2}, [4, 5, 6]),
        ({"min_data_in_leaf": 500, "feature_pre_filter": False}, [4]),
    ],
)
def test_forced_splits_keep_the_limits_of_a_tree(device, saved, params, expected):
    path = saved(SPLITS, "utf-16")
    assert splits_of(fit(X, Y, 1, boost, CATEGORICAL, fs=path, device=device, **params)) == expected


def test_a_feature_that_is_too_rare_to_be_chosen_can_be_forced_below_the_root(device, saved):
    rare = np.column_stack([X[:, :2], np.arange(len(X)) < 10])
    path = saved({"feature": 1, "threshold": 0, "left": {"feature": 2, "threshold": 0}})
    params = {"fs": path, "feature_pre_filter": False, "num_leaves": 3, "device": device}
    model = fit(rare, Y, 1, learning_rate=1, **params)
    leaves = model.predict(rare, pred_leaf=True).ravel()
    assert splits_of(model) == [1, 2]
    assert_agree(model.predict(rare), np.array([Y[leaves == leaf].mean() for leaf in leaves]))


@pytest.mark.parametrize(
    "split", [{"feature": 3, "threshold": 99}, {"feature": 5, "threshold": 77}, {}]
)
def test_a_split_with_an_empty_side_ends_the_forcing(saved, split):
    plain = fit(X, Y, 3, boost, CATEGORICAL)
    assert trees(fit(X, Y, 3, boost, CATEGORICAL, fs=saved(split))) == trees(plain)


@pytest.mark.parametrize("method", ["basic", "intermediate", "advanced"])
def test_monotone_constraints_hold_over_forced_splits(saved, method):
    split = {"feature": 0, "threshold": 0.5, "right": {"feature": 3, "threshold": 0}}
    params = {"monotone_constraints": [1, 0, 0, -1], "mc_method": method, "fs": saved(split)}
    model = fit(X[:, :4], Y, 5, **params)
    assert splits_of(model)[0] == 0
    for feature, direction in ((0, 1), (3, -1)):
        moved = X[:, :4] + 0.4 * (np.arange(4) == feature)
        assert np.all(direction * (model.predict(moved) - model.predict(X[:, :4])) >= 0)


def test_the_file_may_change_between_rounds_and_is_not_needed_to_refit(device, saved, tmp_path):
    booster = boost.Booster({**QUIET, "device": device}, boost.Dataset(X, Y))
    booster.update()
    booster.reset_parameter({"forcedsplits_filename": saved({"feature": 9, "threshold": 0})})
    booster.update()
    assert [splits_of(booster, tree)[0] for tree in (0, 1)] == [0, 9]
    next(tmp_path.iterdir()).unlink()
    assert booster.refit(X, -Y).num_trees() == 2
