"""The scikit-learn estimators, and the plots."""

import lightgbm
import matplotlib
import numpy as np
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
