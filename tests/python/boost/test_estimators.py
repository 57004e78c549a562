"""The scikit-learn estimators, and the plots."""

import copy
import os

import lightgbm
import matplotlib
import numpy as np
import pandas as pd
import pytest
from boost_support import assert_agree, table
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from tanglewood import boost

matplotlib.use("agg")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [boost.LGBMClassifier, boost.LGBMRegressor])
@pytest.mark.skipif(
    "TANGLEWOOD_BACKEND" in os.environ, reason="they check Python code, for 20 minutes if emulated"
)
def test_scikit_learns_own_checks(kind):
    estimator = kind(n_estimators=30, min_child_samples=1, min_data_in_bin=1, verbose=-1)
    expected = estimator._more_tags()["_xfail_checks"]
    results = check_estimator(estimator, expected_failed_checks=expected, on_fail=None)
    assert len(results) > 40
    assert [r["check_name"] for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize("class_weight", [None, "balanced", {"low": 3}])
def test_a_classifier_equals_lightgbms(class_weight):
    X, y = table(0, 1000, "multiclass")
    names = np.array(["low", "middle", "high"])[y.astype(int)]
    ours, theirs = (
        library.LGBMClassifier(n_estimators=10, class_weight=class_weight, verbose=-1).fit(X, names)
        for library in (boost, lightgbm)
    )
    assert_agree(ours.predict_proba(X), theirs.predict_proba(X))
    assert np.array_equal(ours.predict(X), theirs.predict(X))


SMALL = {"n_estimators": 3, "n_jobs": 1, "verbose": -1}


@pytest.mark.parametrize("key", [str, int])
def test_class_weights_go_by_labels_that_are_digits_in_text(key):
    X, y = table(0, 300, "multiclass")
    by_number = boost.LGBMClassifier(class_weight={1: 5, 2: 2}, **SMALL).fit(X, y + 1)
    by_text = boost.LGBMClassifier(class_weight={key(1): 5, key(2): 2}, **SMALL)
    labels = (y + 1).astype(int).astype(str)
    rest = labels != "1"  # a validation set need not have each class that is weighted
    by_text.fit(X, labels, eval_X=X[rest], eval_y=labels[rest], eval_class_weight=[{"1": 3}])
    assert np.array_equal(by_text.predict_proba(X), by_number.predict_proba(X))
    with pytest.raises(ValueError, match=r"\['4'\] are not classes"):
        by_text.set_params(class_weight={"4": 2}).fit(X, labels)


@pytest.mark.parametrize(
    ("kind", "argument"),
    [
        (boost.LGBMRegressor, {"eval_sample_weight": [np.arange(300) % 5]}),
        (boost.LGBMRegressor, {"eval_init_score": [np.arange(300) % 5]}),
        (boost.LGBMClassifier, {"eval_class_weight": [{1: 9}]}),
        (boost.LGBMRanker, {"eval_group": [[3] * 100]}),
    ],
)
def test_the_training_rows_are_measured_with_their_own_arguments(kind, argument):
    X, y = table(0, 300, "binary")
    group = {"group": [100] * 3} if kind is boost.LGBMRanker else {}
    same, copied = (
        kind(**SMALL).fit(X, y, eval_X=rows, eval_y=y, **group, **argument).evals_result_
        for rows in (X, X.copy())
    )
    assert same["training"] == copied["valid_0"]


def test_a_classifier_that_continues_keeps_its_classes():
    X, y = table(0, 300, "multiclass")
    labels = np.array([*"abc"])[y.astype(int)]
    first = boost.LGBMClassifier(**SMALL).fit(X, labels)
    second = boost.LGBMClassifier(**SMALL).fit(X[y > 0], labels[y > 0], init_model=first)
    assert np.array_equal(second.predict(X, num_iteration=3), first.predict(X))
    with pytest.raises(ValueError, match=r"\['d'\], which init_model lacks"):
        second.fit(X, np.where(y == 0, "d", labels), init_model=first)


def test_a_classifier_that_continues_may_rename_a_class():
    X, y = table(0, 300, "binary")
    first, second = boost.LGBMClassifier(**SMALL).fit(X, y), boost.LGBMClassifier(**SMALL)
    wanted = 2 * second.fit(X, y, init_model=first).predict(X) - 1
    with pytest.warns(UserWarning, match=r"taken to be \[-1.0, 1.0\]"):
        assert np.array_equal(second.fit(X, 2 * y - 1, init_model=first).predict(X), wanted)
    with pytest.raises(ValueError, match="which init_model lacks"):
        second.fit(X, y + 1, init_model=first)


@pytest.mark.filterwarnings("ignore:Only training set found")
@pytest.mark.parametrize("names", [None, ["one", "two"]])
@pytest.mark.parametrize("shifts", [[1], [1, 2], [1, 0]], ids=str)
def test_early_stopping_never_watches_the_training_rows(shifts, names):
    X, y = table(0, 300)
    model = boost.LGBMRegressor(n_estimators=8, verbose=-1).fit(
        X,
        y,
        eval_X=(X,) * len(shifts),
        eval_y=(y,) * len(shifts),
        eval_names=names,
        eval_init_score=[shift * y if shift else None for shift in shifts],
        callbacks=[boost.early_stopping(2, verbose=False)],
    )
    assert [len(own["l2"]) for own in model.evals_result_.values()] == [8] * len(shifts)
    assert model.n_estimators_ == 8


def test_a_failed_fit_and_a_changed_copy_leave_the_estimator():
    X, y = table(0, 300, "binary")
    model = boost.LGBMClassifier(**SMALL).fit(X, y)
    before = model.predict(X).tolist(), model.get_params()
    with pytest.raises(ValueError, match="unseen"):
        model.fit(X, y + 5, eval_X=X[:9], eval_y=y[:9])
    copy.copy(model).set_params(max_bin=3)
    assert (model.predict(X).tolist(), model.get_params()) == before


def test_no_argument_of_an_estimator_is_dropped():
    X, y = table(0, 300)
    model = boost.LGBMRegressor(n_estimators=1, nthread=1, max_bin=9, verbose=-1)
    model.max_bin = 5
    model.fit(X, y, eval_X=X[:9], eval_y=y[:9], eval_metric=("l1", "huber"))
    assert list(model.evals_result_["valid_0"]) == ["l1", "huber", "l2"]
    assert [model.booster_.params[name] for name in ("num_threads", "max_bin")] == [1, 5]


def test_feature_names_in_are_as_given():
    X, y = table(0, 100, columns=4)
    names = ["wind speed", *"abc"]
    model = boost.LGBMRegressor(**SMALL).fit(pd.DataFrame(X, columns=names), y)
    assert (list(model.feature_names_in_), model.feature_name_[0]) == (names, "wind_speed")
    assert not hasattr(model.fit(X, y), "feature_names_in_")


def test_a_search_over_a_pipeline_finds_the_better_model():
    pipeline = make_pipeline(StandardScaler(), boost.LGBMRegressor(verbose=-1))
    search = GridSearchCV(pipeline, {"lgbmregressor__n_estimators": [1, 30]}, cv=2)
    assert search.fit(*table(0, 600)).best_params_ == {"lgbmregressor__n_estimators": 30}


def test_plots_show_the_model():
    X, y = table(0, 600)
    model = boost.LGBMRegressor(n_estimators=5, num_leaves=6, verbose=-1)
    model.fit(X, y, eval_X=X[:100], eval_y=y[:100])
    widths = [bar.get_width() for bar in boost.plot_importance(model).patches]
    assert widths == sorted(count for count in model.feature_importances_ if count)
    assert (
        list(boost.plot_metric(model).lines[0].get_ydata()) == model.evals_result_["valid_0"]["l2"]
    )
    bars = boost.plot_split_value_histogram(model, 0).patches
    assert sum(bar.get_height() for bar in bars) == model.feature_importances_[0]
    leaf = model.predict(X[:1], pred_leaf=True)[0, 0]
    lines = boost.create_tree_digraph(model, example_case=X[:1]).body
    blue_leaves = [
        line.split()[0] for line in lines if "blue" in line and line.startswith("\tleaf")
    ]
    assert blue_leaves == [f"leaf{leaf}"]
