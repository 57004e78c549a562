"""What one library pickles and the other trains again. `lightgbm` is either of the two."""

import pickle
from pathlib import Path

import lightgbm as lgb
import numpy as np
import pandas as pd

X = np.random.default_rng(0).normal(size=(300, 3))
Y = X[:, 0] + X[:, 1] ** 2
FRAME = pd.DataFrame({"x": X[:, 0], "kind": pd.Categorical(np.digitize(X[:, 1], [-1, 0, 1]))})
CLASSES = np.array(["a", "b", "c"])[np.digitize(Y, [0, 1.5])]
PARAMS = {"verbose": -1, "num_leaves": 4, "num_threads": 1, "min_data_per_group": 5}
OPTIONS = {**PARAMS, "n_estimators": 2}


def squared_error(y_true, y_pred):
    return y_pred - y_true, np.ones_like(y_pred)


def constructed():
    data = lgb.Dataset(X, Y, weight=X[:, 2] ** 2, params=PARAMS, free_raw_data=False).construct()
    data.set_label(-Y)
    # LightGBM cannot pickle its own while they are constructed.
    return data if "tanglewood" in lgb.__file__ else data._free_handle()


def with_valid():
    data = lgb.Dataset(X[:200], Y[:200], params={"max_bin": 15})
    return data, data.create_valid(X[200:], Y[200:])


def train(data, valid=None, on=X, **params):
    model = lgb.train(PARAMS | params, data, 2, valid and [valid])
    return np.append(model.predict(on), model.best_score["valid_0"].get("l2", 0))


def continued():
    first = lgb.train(PARAMS, lgb.Dataset(X, Y), 2)
    return lgb.train(PARAMS, lgb.Dataset(X, Y), 2, init_model=first)


def use_booster(model):
    more = lgb.train(PARAMS, lgb.Dataset(X, Y), 1, init_model=model)
    return [model.predict(X), more.predict(X), model.refit(X, -Y).predict(X)]


def again(model, y=Y, on=X, method="predict", **fields):
    before = getattr(model, method)(on)
    more = type(model)(**model.get_params()).fit(on, y, init_model=model, **fields)
    return [before, *(getattr(m, method)(on) for m in (more, model.fit(on, y[::-1], **fields)))]


def changed():
    model = lgb.LGBMClassifier(**OPTIONS, class_weight="balanced").fit(X, Y > 1)
    return model.set_params(objective="cross_entropy", class_weight=None)


CASES = {
    "data set": (lambda: lgb.Dataset(X, Y, init_score=X[:, 2]), train),
    "frame": (lambda: lgb.Dataset(FRAME, Y), lambda data: train(data, on=FRAME)),
    "constructed": (constructed, train),
    "subset": (lambda: lgb.Dataset(X, Y, params=PARAMS).subset(range(0, 300, 2)), train),
    "validation set": (with_valid, lambda pair: train(*pair)),
    "continued booster": (continued, use_booster),
    "folds": (
        lambda: lgb.cv(PARAMS, lgb.Dataset(X, Y), 2, None, 2, False, return_cvbooster=True),
        lambda result: result["cvbooster"].predict(X),
    ),
    "unfitted": (
        lambda: lgb.LGBMRegressor(**OPTIONS, objective="l2").set_params(objective="huber"),
        lambda model: model.fit(X, Y).predict(X),
    ),
    "changed": (changed, lambda model: model.fit(X, Y > 0).predict_proba(X)),
    "regressor": (
        lambda: lgb.LGBMRegressor(**OPTIONS, objective=squared_error).fit(X, Y),
        again,
    ),
    "classifier": (
        lambda: lgb.LGBMClassifier(**OPTIONS, class_weight={"a": 2, "b": 1, "c": 3}).fit(
            FRAME, CLASSES
        ),
        lambda model: again(model, CLASSES, FRAME, "predict_proba"),
    ),
    "ranker": (
        lambda: lgb.LGBMRanker(**OPTIONS).fit(X, Y > 1, group=[30] * 10),
        lambda model: again(model, Y > 1, group=[30] * 10),
    ),
}


def pickles():
    return {name: pickle.dumps(make()) for name, (make, _) in CASES.items()}


def use(name, stored):
    return np.array(CASES[name][1](pickle.loads(stored)))


def exchange(path):
    """Replace LightGBM's pickles with what they give here, and with our own."""
    theirs = pickle.loads(Path(path).read_bytes())
    results = {name: use(name, stored) for name, stored in theirs.items()}
    Path(path).write_bytes(pickle.dumps((results, pickles())))
