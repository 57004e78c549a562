"""Tables, and ways to compare models."""

import numpy as np

from tanglewood import boost

QUIET = {"verbosity": -1}


def table(seed, rows, objective="regression", columns=10):
    """Return normal features, and labels that suit the objective."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    signal = X[:, 0] + X[:, 1] * X[:, 2] + np.sin(2 * X[:, 3]) + rng.normal(size=rows) / 2
    if objective == "binary":
        return X, (signal > 0).astype(float)
    if objective.startswith(("multiclass", "lambdarank", "rank")):
        return X, np.digitize(signal, [-0.7, 0.7]).astype(float)
    if objective.startswith("cross_entropy"):
        return X, 1 / (1 + np.exp(-signal))
    if objective in ("poisson", "gamma", "tweedie", "mape"):
        return X, np.exp(signal / 3)
    return X, signal


def awkward(X, seed=0):
    """Give columns 4 to 7 missing values, categories and mostly zeros. Column 5 is categorical."""
    rng = np.random.default_rng(seed)
    X = X.copy()
    X[rng.random(len(X)) < 0.2, 4] = np.nan
    X[:, 5] = np.digitize(X[:, 0] + rng.normal(size=len(X)), np.linspace(-2, 2, 11)) * 7 % 12
    X[:, 6:8] *= rng.random((len(X), 2)) < 0.1
    return X


def for_objective(objective, rows):
    """Return the parameters and the arguments of `Dataset` that an objective needs."""
    params = {"objective": objective, **QUIET}
    if objective.startswith("multiclass"):
        params["num_class"] = 3
    ranks = objective in ("lambdarank", "rank_xendcg")
    return params, {"group": [20] * (rows // 20)} if ranks else {}


def fit(X, y, rounds=10, library=boost, dataset=None, **params):
    params = {**QUIET, **params}
    return library.train(params, library.Dataset(X, y, params=params, **(dataset or {})), rounds)


def trees(model):
    """Return a model's text without its parameters, which name the device and the threads."""
    return model.model_to_string().partition("end of trees")[0]


def assert_agree(ours, theirs, tolerance=5e-6):
    """Compare relative to each value, or to the mean size if it is less: there, terms cancel."""
    assert ours.shape == theirs.shape
    scale = np.maximum(np.abs(theirs), np.abs(theirs).mean())
    assert np.all(np.abs(ours - theirs) <= tolerance * scale), np.max(np.abs(ours - theirs) / scale)


def assert_same_trees(device, X, y, rounds, **params):
    """Compare the splits, their gains and the scores with LightGBM's, and return our model."""
    import lightgbm

    ours = fit(X, y, rounds, device=device, **params)
    theirs = fit(X, y, rounds, lightgbm, num_threads=1, force_col_wise=True, **params)
    mine, expected = (model.trees_to_dataframe() for model in (ours, theirs))
    for column in ("node_index", "split_feature", "count"):
        assert mine[column].fillna("").tolist() == expected[column].fillna("").tolist()
    np.testing.assert_allclose(mine["split_gain"], expected["split_gain"], 1e-4, 1e-5)
    assert_agree(ours.predict(X), theirs.predict(X))
    return ours
