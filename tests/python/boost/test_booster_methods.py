"""Editing and inspecting a model, against LightGBM doing the same."""

import copy
import re
import shutil
from functools import partial

import lightgbm
import numpy as np
import pandas as pd
import pytest
from boost_support import QUIET, assert_agree, awkward, fit, for_objective, table, trees
from scipy import sparse
from scipy.special import expit, softmax

from tanglewood import boost
from tanglewood.boost.basic import LightGBMError

LIBRARIES = boost, lightgbm
ROWS = 400
OBJECTIVES = ["binary", "multiclass"]


def loaded(objective):
    """Return rows, and one model of LightGBM's as each library loads it."""
    X, y = table(0, ROWS, objective)
    params = {**for_objective(objective, ROWS)[0], "num_leaves": 6, "min_data_per_group": 5}
    y = np.where((X := awkward(X))[:, 5] % 2 == 1, 0, y)  # so that the trees split on categories
    model = fit(X, y, 8, lightgbm, {"categorical_feature": [5]}, **params)
    return X, *(library.Booster(model_str=model.model_to_string()) for library in LIBRARIES)


def in_training(library, objective, rounds=3, **params):
    X, y = table(0, ROWS, objective)
    params = {**for_objective(objective, ROWS)[0], "num_leaves": 6, **params}
    model = library.Booster(params, data := library.Dataset(X, y, params=params))
    model.add_valid(data.create_valid(*table(1, ROWS, objective)), "held out")
    for _ in range(rounds):
        model.update()
    return X, model


def assert_same_results(ours, theirs):
    assert [(r[0], r[1], r[3]) for r in ours] == [(r[0], r[1], r[3]) for r in theirs] != []
    assert [r[2] for r in ours] == pytest.approx([r[2] for r in theirs], rel=1e-5)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_rollback_undoes_trees_and_scores(device, objective):
    X, ours = in_training(boost, objective, device=device)
    theirs = in_training(lightgbm, objective)[1]
    for step in ("rollback_one_iter", "rollback_one_iter", "update"):
        for model in ours, theirs:
            getattr(model, step)()
        assert ours.current_iteration() == theirs.current_iteration()
        assert_agree(ours.predict(X), theirs.predict(X))
        assert_same_results(*(m.eval_train() + m.eval_valid() for m in (ours, theirs)))
    assert ours.current_iteration() == 2


def test_rollback_stops_at_an_empty_model():
    X, model = in_training(boost, "regression", rounds=1)
    first = model.predict(X)
    assert model.rollback_one_iter().rollback_one_iter().num_trees() == 0
    model.update()
    assert_agree(model.predict(X), first)


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("rounds", [(), (2, 7), (3, 0), (0, 99)])
def test_shuffling_gives_lightgbms_order(objective, rounds):
    X, ours, theirs = loaded(objective)
    before = ours.predict(X, pred_leaf=True)
    leaves = [model.shuffle_models(*rounds).predict(X, pred_leaf=True) for model in (ours, theirs)]
    assert np.array_equal(*leaves)
    assert not np.array_equal(leaves[0], before)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_leaf_that_is_set_reaches_predictions_bounds_and_the_text(objective):
    X, ours, theirs = loaded(objective)
    before = ours.predict(X, raw_score=True)
    assert ours.get_leaf_output(4, 2) == theirs.get_leaf_output(4, 2)
    for model in ours, theirs:
        assert model.set_leaf_output(4, 2, -7.5).get_leaf_output(4, 2) == -7.5
    expected = theirs.predict(X, raw_score=True)
    assert np.abs(expected - before).max() > 7
    assert_agree(ours.predict(X, raw_score=True), expected)
    assert_agree(copy.copy(ours).predict(X, raw_score=True), expected)
    assert_agree(ours.predict(X, pred_contrib=True), theirs.predict(X, pred_contrib=True))
    for name in ("lower_bound", "upper_bound", "num_feature", "num_model_per_iteration"):
        assert getattr(ours, name)() == pytest.approx(getattr(theirs, name)())


@pytest.mark.parametrize(("tree", "leaf"), [(8, 0), (-1, 0), (0, 6), (0, -1)])
def test_a_leaf_that_is_not_there_is_refused(tree, leaf):
    model = loaded("binary")[1]
    with pytest.raises(LightGBMError, match=r"tree|leaf"):
        model.set_leaf_output(tree, leaf, 1.0)
    with pytest.raises(LightGBMError, match=r"tree|leaf"):
        model.get_leaf_output(tree, leaf)


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("raw_score", [False, True])
def test_prediction_stops_early_where_lightgbms_does(device, objective, raw_score):
    X, ours, theirs = loaded(objective)
    options = {"pred_early_stop_freq": 2, "pred_early_stop_margin": 1.6, "raw_score": raw_score}
    expected = theirs.predict(X, pred_early_stop=True, **options)
    assert_agree(ours.predict(X, pred_early_stop=True, device=device, **options), expected)
    assert 0 < np.mean(expected != theirs.predict(X, raw_score=raw_score)) < 1


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_reports_equal_lightgbms(objective):
    _, ours, theirs = loaded(objective)
    pd.testing.assert_frame_equal(ours.trees_to_dataframe(), theirs.trees_to_dataframe())
    for arguments in [(), ("gain",), ("split", 2), ("gain", 0)]:
        found, expected = (model.feature_importance(*arguments) for model in (ours, theirs))
        assert found.dtype == expected.dtype
        assert_agree(found, expected)
    for arguments in [(0,), ("Column_0", 3), (3, "auto"), (9,)]:
        found, expected = (model.get_split_value_histogram(*arguments) for model in (ours, theirs))
        assert [part.tolist() for part in found] == [part.tolist() for part in expected]
    tables = (model.get_split_value_histogram(0, 99, True) for model in (ours, theirs))
    pd.testing.assert_frame_equal(*tables)
    with pytest.raises(LightGBMError, match="categorical"):
        ours.get_split_value_histogram(5)


def test_the_table_of_a_tree_without_splits():
    text = fit(np.ones((50, 1)), np.arange(50.0), 1, lightgbm).model_to_string()
    tables = (library.Booster(model_str=text).trees_to_dataframe() for library in LIBRARIES)
    pd.testing.assert_frame_equal(*tables)


def test_the_drawn_path_ends_in_the_rows_leaf():
    X, model, _ = loaded("binary")
    for tree in range(model.num_trees()):
        for row, leaf in zip(X[:12], model.predict(X[:12], pred_leaf=True)[:, tree]):
            lines = boost.create_tree_digraph(model, tree, example_case=row[None]).body
            ends = [line.split()[0] for line in lines if "blue" in line and "ellipse" in line]
            assert ends == [f"leaf{leaf}"]


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz's dot")
def test_plot_tree_shows_the_tree_in_either_direction():
    from matplotlib.figure import Figure

    model, ratios = loaded("binary")[1], []
    for orientation in ("horizontal", "vertical"):
        ax = boost.plot_tree(model, Figure().subplots(), 1, orientation=orientation)
        pixels = ax.images[0].get_array()
        assert pixels.min() < pixels.max()
        ratios.append(pixels.shape[1] / pixels.shape[0])
    assert ratios[0] > ratios[1]
    with pytest.raises(IndexError, match="tree_index"):
        boost.plot_tree(model, tree_index=8)


def test_eval_names_and_measures_as_lightgbm_does():
    def mean(predictions, data):
        return [("mean", predictions.mean(), True), ("rows", data.num_data(), False)]

    results = []
    for library in LIBRARIES:
        model = in_training(library, "multiclass")[1].set_train_data_name("own")
        new = model.train_set.create_valid(*table(2, 100, "multiclass"))
        results.append(model.eval(new, "new", mean) + model.eval_train() + model.eval_valid(mean))
    assert_same_results(*results)
    first = results[0][0]
    assert (first.dataset_name, first.metric_name, first.maximize) == (
        "new",
        "multi_logloss",
        False,
    )
    assert (len(first), first.is_cv_result(), first.metric_value) == (4, False, first[2])


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_a_few_rows_get_the_same_bits_before_and_after_the_trees_are_prepared(objective, form):
    X, model, _ = loaded(objective)
    for options in {}, {"raw_score": True}, {"pred_leaf": True}:
        for first, count in (0, 0), (2, 3), (7, 1), (8, 1):
            predict = partial(model.predict, start_iteration=first, num_iteration=count, **options)
            before, prepared, after = (predict(form(X[:rows])) for rows in (30, ROWS, 30))
            assert np.array_equal(before, prepared[:30])
            assert np.array_equal(before, after)


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("rounds", [(0, 0), (1, 1), (9, 1)])
def test_sparse_contributions_of_a_wide_table_are_the_dense_ones(device, objective, rounds):
    X, y = table(0, ROWS, objective)
    wide = np.zeros((ROWS, 200))
    wide[:, ::20] = X * (X > 0)
    model = fit(wide, y, 3, device=device, **for_objective(objective, ROWS)[0])
    parts = model.predict(sparse.csr_array(wide[:40]), *rounds, pred_contrib=True)
    found = sparse.hstack(parts if isinstance(parts, list) else [parts])
    assert np.array_equal(found.toarray(), model.predict(wide[:40], *rounds, pred_contrib=True))


def test_gains_count_to_the_six_digits_that_a_file_keeps():
    rng = np.random.default_rng(0)
    gains = [*rng.random(200) * 10.0 ** rng.integers(-25, 35, 200), 1234565, 1234575, 999999.5]
    text = fit(np.c_[np.arange(100)], np.arange(100), 1, num_leaves=2).model_to_string()
    text = re.sub("tree_sizes=.*", "", text)
    for gain in map(float, np.float32(gains)):
        model = boost.Booster(model_str=re.sub("split_gain=.*", f"split_gain={gain!r}", text))
        assert model.feature_importance("gain") == np.float32(f"{gain:.6g}")


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("has_bins", [False, True])
def test_a_refitted_model_measures_other_rows(device, objective, has_bins):
    X, y = table(0, 600, objective)
    model = fit(X[:200], y[:200], 4, device=device, **for_objective(objective, 200)[0])
    model = model.refit(X[200:400], y[200:400], decay_rate=0.2)
    start = np.full_like(model.predict(X[400:]), 0.25)
    start[::2, ...] *= np.arange(1, 1 + model.num_model_per_iteration())
    reference = model.train_set if has_bins else None
    sets = [boost.Dataset(X[400:], y[400:], reference, init_score=own) for own in (None, start)]
    seen = []
    for _ in range(2):
        for data in sets:
            model.eval(data, "new", lambda values, data: seen.append(values) or [])
        assert_agree(seen[-2], model.predict(X[400:]))
        scores = model.predict(X[400:], raw_score=True) + start
        assert_agree(seen[-1], expit(scores) if objective == "binary" else softmax(scores, 1))
        model.update()
    assert sets[0].get_init_score() is None


def test_a_freed_booster_predicts_and_takes_another_model():
    X, model = in_training(boost, "binary")
    before = model.predict(X)
    assert np.array_equal(model.free_network().free_dataset().predict(X), before)
    with pytest.raises(LightGBMError, match="train"):
        model.update()
    with pytest.raises(LightGBMError, match="distributed"):
        model.set_network([])
    other = loaded("multiclass")[1]
    assert trees(model.model_from_string(other.model_to_string())) == trees(other)


def test_the_folds_models_are_saved_as_lightgbm_reads_them(tmp_path):
    X, y = table(0, ROWS)
    result = boost.cv(QUIET, boost.Dataset(X, y), 3, None, 2, False, return_cvbooster=True)
    expected = np.array(result["cvbooster"].save_model(tmp_path / "cv").predict(X))
    assert expected.shape == (2, ROWS)
    for library in LIBRARIES:
        assert_agree(np.array(library.CVBooster(tmp_path / "cv").predict(X)), expected)
