"""Boosting's objects that users pickle: how each was made, and a use of it."""

import contextlib
import io

import numpy as np
import pandas as pd

from tanglewood import boost

X = np.column_stack([np.arange(60.0) * step % 17 for step in (3, 5, 7)])
Y = X[:, 0] - X[:, 1]
FRAME = pd.DataFrame({"x": X[:, 0], "kind": pd.Categorical(np.where(Y > 0, "up", "down"))})
PARAMS = {"verbosity": -1, "num_leaves": 3, "min_data_in_leaf": 3, "min_data_per_group": 3}
OPTIONS = {"n_estimators": 2, "n_jobs": 1, "min_child_samples": 3, "num_leaves": 3, "verbose": -1}


def trained(*callbacks, data=X, **options):
    rows = boost.Dataset(data, Y)
    valid = rows.create_valid(data, -Y)
    return boost.train(PARAMS, rows, 3, [valid], callbacks=list(callbacks), **options)


def use_booster(model, data=X):
    more = trained(data=data, init_model=model)
    scores = model.best_score["valid_0"]["l2"], model.best_iteration, model.params["num_leaves"]
    return model.predict(data), model.feature_name(), scores, more.num_trees()


def use_dataset(data):
    model = boost.train(PARAMS, data, 2)
    return model.predict(X), data.get_weight(), data.get_feature_name(), data.num_data()


def used(callback):
    use_callback(callback)
    return callback


def use_callback(callback):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        model = trained(callback)
    history = getattr(callback, "eval_result", None)
    return model.predict(X), model.best_iteration, printed.getvalue(), history, callback.order


def use_checkpoint(callback):
    trained(callback)
    return boost.Booster(model_file="checkpoint.txt").num_trees()


def squared_error(y_true, y_pred):
    return y_pred - y_true, np.ones_like(y_pred)


def fitted(kind, y, group=None, **options):
    ranking = {} if group is None else {"group": group, "eval_group": [group]}
    return kind(**OPTIONS, **options).fit(FRAME, y, eval_X=FRAME, eval_y=y, **ranking)


def use_estimator(model):
    facts = model.feature_importances_, model.feature_names_in_, model.evals_result_
    return model.predict(FRAME), facts, model.n_iter_, model.get_params()["verbose"]


def on_cluster(kind, local):
    """A fit on a cluster leaves the state of a local estimator."""
    model = kind(**OPTIONS)
    vars(model).update(vars(local))
    return model


def use_dask(model):
    return use_estimator(model.to_local())


def regressor():
    return fitted(boost.LGBMRegressor, Y)


def classifier():
    return fitted(boost.LGBMClassifier, np.array(["a", "b", "c"])[np.digitize(Y, [-2, 2])])


def ranker():
    return fitted(boost.LGBMRanker, Y > 0, group=[30, 30])


CASES = {
    "Booster": (lambda: trained(boost.early_stopping(1, verbose=False)), use_booster),
    "Booster in training": (lambda: trained(keep_training_booster=True), use_booster),
    "Booster of a frame": (lambda: trained(data=FRAME), lambda model: use_booster(model, FRAME)),
    "CVBooster": (
        lambda: boost.cv(PARAMS, boost.Dataset(X, Y), 2, None, 2, False, return_cvbooster=True),
        lambda result: (result["cvbooster"].predict(X), result["valid l2-mean"]),
    ),
    "Dataset": (lambda: boost.Dataset(X, Y, None, X[:, 2], feature_name=[*"abc"]), use_dataset),
    "Dataset subset": (lambda: boost.Dataset(X, Y).subset(range(40)), use_dataset),
    "EvalResult": (lambda: boost.EvalResult("valid", "l2", 0.5, False, 0.25), list),
    "CallbackEnv": (lambda: boost.callback.CallbackEnv(None, {"seed": 1}, 2, 0, 3, []), vars),
    "LightGBMError": (lambda: boost.basic.LightGBMError("cause"), str),
    "early_stopping": (lambda: used(boost.early_stopping(1)), use_callback),
    "log_evaluation": (lambda: used(boost.log_evaluation(2)), use_callback),
    "record_evaluation": (lambda: used(boost.record_evaluation({})), use_callback),
    "reset_parameter": (lambda: boost.reset_parameter(learning_rate=[1, 0.5, 0.2]), use_callback),
    "checkpoint": (lambda: used(boost.checkpoint("checkpoint.txt", 2)), use_checkpoint),
    "LGBMModel": (lambda: fitted(boost.LGBMModel, Y, objective="huber"), use_estimator),
    "LGBMRegressor": (regressor, use_estimator),
    "LGBMRegressor unfitted": (
        lambda: boost.LGBMRegressor(**OPTIONS),
        lambda model: model.fit(X, Y).predict(X),
    ),
    "LGBMRegressor custom": (
        lambda: fitted(boost.LGBMRegressor, Y, objective=squared_error),
        use_estimator,
    ),
    "LGBMClassifier": (classifier, use_estimator),
    "LGBMRanker": (ranker, use_estimator),
    "DaskLGBMRegressor": (lambda: on_cluster(boost.DaskLGBMRegressor, regressor()), use_dask),
    "DaskLGBMClassifier": (lambda: on_cluster(boost.DaskLGBMClassifier, classifier()), use_dask),
    "DaskLGBMRanker": (lambda: on_cluster(boost.DaskLGBMRanker, ranker()), use_dask),
}
# Under an alias, the pickles of these name the modules of `lightgbm`.
RENAMED = ["Booster", "CVBooster", "LGBMModel", "LGBMRegressor", "LGBMClassifier", "LGBMRanker"]
