"""Callbacks, logging and what a fit leaves on an estimator, against LightGBM."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from boost_support import QUIET, assert_agree, table

from tanglewood import boost
from tanglewood.boost import _log

LIBRARIES = boost, lightgbm
FITTED_ATTRIBUTES = [
    "best_iteration_",
    "classes_",
    "feature_importances_",
    "feature_name_",
    "feature_names_in_",
    "n_classes_",
    "n_estimators_",
    "n_features_",
    "n_features_in_",
    "n_iter_",
    "objective_",
]


def train(library, *callbacks, rounds=6, **options):
    data = library.Dataset(*table(0, 300))
    valid = data.create_valid(*table(1, 300))
    return library.train(QUIET, data, rounds, [valid], callbacks=list(callbacks), **options)


@pytest.mark.parametrize("first_metric_only", [False, True])
@pytest.mark.parametrize("min_delta", [0.0, 0.05, [0.0, 0.05], [0.05, 0.0]])
def test_early_stopping_ends_at_lightgbms_round(first_metric_only, min_delta):
    def best_round(library):
        data = library.Dataset(*table(0, 300))
        rule = library.early_stopping(2, first_metric_only, False, min_delta)
        valid, params = data.create_valid(*table(1, 300)), {**QUIET, "metric": ["l1", "l2"]}
        return library.train(params, data, 60, [valid], callbacks=[rule]).best_iteration

    assert best_round(boost) == best_round(lightgbm)


def test_a_callback_sees_lightgbms_rounds_and_can_stop_training():
    def watch(env):
        seen.append((env.iteration, env.begin_iteration, env.end_iteration))
        if env.iteration == 4:
            raise library.EarlyStopException(3, [("valid_0", "own", 0.5, False)])

    found = []
    for library in LIBRARIES:
        seen = []
        model = train(library, watch, init_model=train(library, rounds=2))
        found.append((seen, model.best_iteration, model.num_trees(), model.best_score))
    assert found[0] == found[1]


def test_the_log_has_lightgbms_lines(capsys):
    printed = []
    for library in LIBRARIES:
        train(library, library.log_evaluation(2), library.early_stopping(2))
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1]
    assert "[4]\tvalid_0's l2: " in printed[0]


def test_a_logger_takes_messages_and_warnings(monkeypatch, capsys, recwarn):
    class Logger:
        said, warned = [], []
        say, warn = said.append, warned.append

    monkeypatch.setattr(_log, "_methods", dict(_log._methods))
    with pytest.raises(TypeError, match="'info'"):
        boost.register_logger(Logger())
    boost.register_logger(Logger(), "say", "warn")
    train(boost, boost.log_evaluation(6))
    boost.Booster({**QUIET, "num_leavs": 3}, boost.Dataset(*table(0, 50), params=QUIET))
    assert [line[:3] for line in Logger.said] == ["[6]"]
    assert ["num_leaves" in line for line in Logger.warned] == [True]
    assert (capsys.readouterr().out, list(recwarn)) == ("", [])


@pytest.mark.parametrize("objective", ["binary", "multiclass"])
def test_a_fitted_classifier_has_lightgbms_attributes(objective):
    (X, y), (valid_X, valid_y) = (table(seed, 300, objective) for seed in (0, 1))
    X, valid_X = (pd.DataFrame(rows, columns=[*"abcdefghij"]) for rows in (X, valid_X))
    ours, theirs = (
        library.LGBMClassifier(n_jobs=1)
        .set_params(learning_rate=0.6, num_leaves=4, **QUIET)
        .fit(
            X,
            y,
            eval_X=valid_X,
            eval_y=valid_y,
            callbacks=[library.early_stopping(2, verbose=False)],
        )
        for library in LIBRARIES
    )
    assert 0 < ours.best_iteration_ < 100
    for name in FITTED_ATTRIBUTES:
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name), name)
        with pytest.raises(boost.compat.LGBMNotFittedError):
            getattr(boost.LGBMClassifier(), name)
    assert ours.best_score_["valid_0"] == pytest.approx(theirs.best_score_["valid_0"], rel=1e-5)
    assert_agree(ours.decision_function(X), theirs.predict(X, raw_score=True))


def test_the_plain_estimator_takes_any_objective_and_eval_set_is_deprecated():
    X, y = table(0, 300, "poisson")
    found = []
    for library in LIBRARIES:
        model = library.LGBMModel(objective="poisson", n_estimators=3, n_jobs=1, **QUIET)
        with pytest.warns(library.basic.LGBMDeprecationWarning, match="eval_X"):
            found.append(
                np.array(model.fit(X, y, eval_set=[(X, y)]).evals_result_["training"]["poisson"])
            )
    assert_agree(*found)


def test_feature_names_may_be_an_array():
    X, y = table(0, 50, columns=4)
    names = np.array([*"abcd"])
    model = boost.LGBMRegressor(n_estimators=1, **QUIET).fit(X, y, feature_name=names)
    assert model.feature_names_in_.tolist() == [*"abcd"]


@pytest.mark.parametrize(("verbosity", "logs"), [(-2, False), (0, False), (1, True)])
def test_early_stopping_as_a_parameter_follows_verbosity(verbosity, logs, capsys):
    data = boost.Dataset(*table(0, 100))
    params = {"verbosity": verbosity, "early_stopping_round": 1}
    boost.train(params, data, 2, [data.create_valid(*table(1, 100))])
    assert ("Training until" in capsys.readouterr().out) == logs
