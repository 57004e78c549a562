"""`cv(return_predictions=True)`."""

import numpy as np
import pytest
from boost_support import QUIET, fit, for_objective, table
from sklearn.model_selection import KFold, RepeatedKFold, TimeSeriesSplit
from worker_threads import across, dataset

from tanglewood import boost

SMALL = {**QUIET, "num_leaves": 4, "min_data_in_leaf": 5, "learning_rate": 0.5}
X, Y = table(0, 200, columns=5)
FOLDS = list(KFold(3, shuffle=True, random_state=0).split(X))


def validated(params, data, rounds=3, **options):
    result = boost.cv(
        params, data, rounds, return_predictions=True, return_cvbooster=True, **options
    )
    return result["predictions"], result["cvbooster"].boosters


@pytest.mark.parametrize(
    ("objective", "more"),
    [
        ("binary", {}),
        ("multiclass", {"boosting": "dart", "skip_drop": 0}),
        ("regression", {"boosting": "rf", "bagging_fraction": 0.5, "bagging_freq": 1}),
        ("regression", {"linear_tree": True}),
        ("regression", {"early_stopping_round": 2, "learning_rate": 1, "num_iterations": 30}),
        ("quantile", {"alpha": [0.45, 0.55]}),
    ],
)
def test_each_row_gets_its_folds_own_prediction(device, objective, more):
    X, y = table(0, 200, objective, columns=5)
    X = X.astype("f4")  # as linear trees keep it
    params = SMALL | for_objective(objective, 200)[0] | more | {"device": device}
    backward = [(train, test[::-1]) for train, test in FOLDS]
    predictions, models = validated(params, boost.Dataset(X, y), folds=backward)
    for model, (_, rows) in zip(models, FOLDS):
        np.testing.assert_array_equal(predictions[rows], model.predict(X[rows]))
        assert "early_stopping_round" not in more or model.best_iteration < model.num_trees()


def test_as_in_predict_an_initial_model_counts_and_initial_scores_do_not():
    for options, fields in ({"init_model": fit(X, Y, 2)}, {}), ({}, {"init_score": X[:, 0]}):
        predictions, models = validated(
            SMALL, boost.Dataset(X, Y, **fields), folds=FOLDS, **options
        )
        for model, (_, rows) in zip(models, FOLDS):
            np.testing.assert_array_equal(predictions[rows], model.predict(X[rows]))


def test_rows_that_do_not_fill_a_fold_are_predicted_by_the_last():
    options = {"nfold": 3, "stratified": False, "shuffle": False}
    predictions, models = validated(SMALL, boost.Dataset(X, Y), **options)
    np.testing.assert_array_equal(predictions[132:], models[2].predict(X[132:]))
    assert "predictions" not in boost.cv(SMALL, boost.Dataset(X, Y), 1, **options)


def test_rows_that_are_held_out_never_or_twice():
    predictions, _ = validated(SMALL, boost.Dataset(X, Y), folds=TimeSeriesSplit(3))
    np.testing.assert_array_equal(np.isnan(predictions), np.arange(200) < 50)
    folds = list(RepeatedKFold(n_splits=2, n_repeats=2, random_state=0).split(X))
    predictions, models = validated(SMALL, boost.Dataset(X, Y), folds=folds)
    own = [model.predict(X[:1]) for model, (_, rows) in zip(models, folds) if 0 in rows]
    assert predictions[0] == np.mean(own)


def test_a_fold_may_be_transformed_but_must_keep_its_rows():
    def negated(train, test, params):
        own = boost.Dataset(-X[train.used_indices], Y[train.used_indices])
        return own, own.create_valid(-X[test.used_indices], Y[test.used_indices]), params

    predictions, models = validated(SMALL, boost.Dataset(X, Y), folds=FOLDS, fpreproc=negated)
    np.testing.assert_array_equal(predictions[FOLDS[0][1]], models[0].predict(-X[FOLDS[0][1]]))
    with pytest.raises(ValueError, match="needs fpreproc to keep the test rows"):
        validated(SMALL, boost.Dataset(X, Y), folds=FOLDS, fpreproc=lambda a, _, p: (a, a, p))


def test_each_worker_gets_its_own_rows():
    def job(rows, group):
        options = {"nfold": 2, "stratified": False, "shuffle": False}
        predictions, models = validated(SMALL, dataset(group, X[rows], Y[rows]), **options)
        half = len(predictions) // 2
        np.testing.assert_array_equal(predictions[:half], models[0].predict(X[rows][:half]))
        np.testing.assert_array_equal(predictions[half:], models[1].predict(X[rows][half:]))

    across(job, [0, 61, 161])
