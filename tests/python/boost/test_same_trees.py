"""The models that we train, against those that LightGBM trains."""

import itertools
import os

import lightgbm
import numpy as np
import pandas as pd
import pytest
from boost_support import QUIET, assert_agree, awkward, fit, for_objective, table
from scipy import sparse

from tanglewood import boost

REPEATABLE = {"num_threads": 1, "force_col_wise": True}
# A backend that stands in for a GPU takes minutes over 100 trees.
ROUNDS = 5 if os.environ.get("TANGLEWOOD_BACKEND") else 100
OBJECTIVES = [
    *("regression", "regression_l1", "huber", "fair", "poisson", "quantile", "mape", "gamma"),
    *("tweedie", "binary", "multiclass", "multiclassova", "cross_entropy", "cross_entropy_lambda"),
    *("lambdarank", "rank_xendcg"),
]


def compare(device, X, y, unseen, rounds, tolerance=5e-6, **params):
    ours = fit(X, y, rounds, device=device, **params)
    theirs = fit(X, y, rounds, lightgbm, **REPEATABLE, **params)
    assert_agree(ours.predict(unseen), theirs.predict(unseen), tolerance)
    reloaded = lightgbm.Booster(model_str=ours.model_to_string())
    assert_agree(ours.predict(unseen), reloaded.predict(unseen), 1e-14)


@pytest.mark.parametrize(
    ("objective", "rows", "bins"),
    [*itertools.product(["binary", "regression", "multiclass"], [100, 1000, 10000], [15, 63, 255])],
)
def test_plain_fits(device, objective, rows, bins):
    for seed in range(2):
        X, y = table(seed, rows + 2000, objective)
        params, _ = for_objective(objective, rows)
        # In this fit's 77th tree, rounding chooses between thresholds with no row between them.
        has_tie = (objective, rows, bins, seed) == ("binary", 1000, 255, 0)
        unseen = X[:rows] if has_tie else X[rows:]
        compare(device, X[:rows], y[:rows], unseen, ROUNDS, max_bin=bins, **params)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_objectives(device, objective, weighted):
    X, y = table(1, 3000, objective)
    X = awkward(X)
    params, dataset = for_objective(objective, 2000)
    dataset["categorical_feature"] = [5]
    if weighted:
        dataset["weight"] = np.random.default_rng(2).uniform(0.5, 2, 2000)
        if objective == "mape":  # LightGBM takes the first row's weight for every hessian
            dataset["weight"] = np.full(2000, 1.5)
    tolerance = 1e-3 if "group" in dataset else 5e-6
    compare(device, X[:2000], y[:2000], X[2000:], 10, tolerance, dataset=dataset, **params)


@pytest.mark.parametrize(
    "params",
    [
        {"lambda_l1": 1, "lambda_l2": 3, "min_gain_to_split": 0.5},
        {"max_depth": 3},
        {"max_delta_step": 0.7},
        {"path_smooth": 5},
        {"max_bin": 700},
        {"zero_as_missing": True},
        {"use_missing": False},
        {"bagging_fraction": 0.6, "bagging_freq": 2},
        {"pos_bagging_fraction": 0.5, "neg_bagging_fraction": 0.8, "bagging_freq": 1},
        {"feature_fraction": 0.5},
        {"feature_fraction_bynode": 0.5},
        {"boosting": "dart", "drop_rate": 0.5},
        {"boosting": "rf", "bagging_fraction": 0.6, "bagging_freq": 1},
        {"is_unbalance": True, "sigmoid": 0.7},
        {"interaction_constraints": [[0, 1, 2], [3, 4, 5]]},
        {"monotone_constraints": [1, -1] + [0] * 8, "monotone_penalty": 1.5},
        {"feature_contri": [0.3] + [1] * 9},
        {"max_cat_to_onehot": 20},
        {"max_cat_threshold": 2, "cat_smooth": 1, "cat_l2": 1, "min_data_per_group": 10},
    ],
    ids=" ".join,
)
def test_parameters(device, params):
    X, y = table(3, 4000, "binary")
    X = awkward(X)
    dataset = {"categorical_feature": [5]}
    compare(device, X[:3000], y[:3000], X[3000:], 12, dataset=dataset, objective="binary", **params)


def test_sparse_input(device):
    X = sparse.random(4000, 300, 0.02, "csr", random_state=0)
    y = X @ np.random.default_rng(0).normal(size=300)
    compare(device, X[:3000], y[:3000], X[3000:], 20)


@pytest.mark.parametrize(
    ("objective", "metrics"),
    [
        ("gamma", "l1,l2,rmse,quantile,mape,huber,fair,poisson,gamma,gamma_deviance,tweedie"),
        ("binary", "auc,average_precision,binary_logloss,binary_error"),
        ("multiclass", "multi_logloss,multi_error,auc_mu"),
        ("cross_entropy", "cross_entropy,cross_entropy_lambda,kullback_leibler"),
        ("lambdarank", "ndcg,map"),
    ],
)
def test_metrics(device, objective, metrics):
    X, y = table(4, 2000, objective)
    params, arguments = for_objective(objective, 1000)
    weight = np.random.default_rng(0).uniform(0.5, 2, 1000)
    histories = {boost: {}, lightgbm: {}}
    for library, history in histories.items():
        training = library.Dataset(X[:1000], y[:1000], **arguments)
        valid = training.create_valid(X[1000:], y[1000:], weight, **arguments)
        own = {**params, "metric": metrics, "device": device if library is boost else "cpu"}
        library.train(own, training, 3, [valid], callbacks=[library.record_evaluation(history)])
    ours, theirs = (history["valid_0"] for history in histories.values())
    assert list(ours) == list(theirs)
    assert_agree(np.array([*ours.values()]), np.array([*theirs.values()]), 1e-6)


def real_table(folder, name):
    """Return the training and test features, the labels, and more arguments for `Dataset`."""
    if name in ("adult", "abalone"):
        files = (
            ["abalone.csv.gz"] if name == "abalone" else ["adult.train.csv.gz", "adult.test.csv.gz"]
        )
        frame = pd.concat(pd.read_csv(folder / file) for file in files)
        frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
        cut = 3133 if name == "abalone" else 32561
        return frame.iloc[:cut, :-1], frame.iloc[cut:, :-1], frame.iloc[:cut, -1], {}
    if name == "rank":
        from sklearn.datasets import load_svmlight_file

        (X, y), (unseen, _) = (
            load_svmlight_file(folder / f"rank.{part}.gz", n_features=301, zero_based=True)
            for part in ("train", "test")
        )
        return X, unseen, y, {"group": np.loadtxt(folder / "rank.train.query")}
    stem, _, extra = name.partition(" ")
    training, test = (np.loadtxt(folder / f"{stem}.{part}.gz") for part in ("train", "test"))
    files = {"weight": "binary.train.weight.gz", "init_score": "regression.train.init.gz"}
    arguments = {extra: np.loadtxt(folder / files[extra])} if extra else {}
    return training[:, 1:], test[:, 1:], training[:, 0], arguments


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("binary", {"objective": "binary"}),
        ("binary weight", {"objective": "binary"}),
        ("binary init_score", {"objective": "regression"}),
        ("multiclass", {"objective": "multiclass", "num_class": 5}),
        ("rank", {"objective": "lambdarank", "tolerance": 1e-3}),
        ("adult", {"objective": "binary"}),
        ("abalone", {"objective": "regression"}),
    ],
)
def test_real_tables(data, device, name, params):
    X, unseen, y, dataset = real_table(data / "tables", name)
    compare(device, X, y, unseen, ROUNDS, dataset=dataset, **params)


@pytest.mark.everywhere
@pytest.mark.parametrize("name", ["binary_v4", "multiclass_categorical_v4", "poisson_v3"])
def test_model_files_of_lightgbm(data, device, name):
    model = boost.Booster(model_file=data / f"tables/models/{name}.txt")
    expected = np.load(data / f"tables/models/{name}.expected.npz")
    X, where = expected["X"], {"device": device}
    assert_agree(model.predict(X, **where), expected["predict"], 1e-14)
    assert_agree(model.predict(X, raw_score=True, **where), expected["raw"], 1e-14)
    assert_agree(model.predict(X, pred_leaf=True, **where), expected["leaf"], 0)
    assert_agree(model.predict(X[:20], pred_contrib=True, **where), expected["contrib"], 1e-9)


def test_goss_scores_as_well(device):
    X, y = table(5, 12000)
    errors = [
        np.mean((model.predict(X[8000:]) - y[8000:]) ** 2)
        for library, where in ((boost, device), (lightgbm, "cpu"))
        for model in [
            fit(X[:8000], y[:8000], 80, library, device=where, data_sample_strategy="goss")
        ]
    ]
    assert errors[0] < 1.05 * errors[1]


def test_continuing_and_refitting(device):
    X, y = table(6, 3000)
    results = []
    for library, params in ((boost, {"device": device, **QUIET}), (lightgbm, QUIET)):
        first = library.train(params, library.Dataset(X[:1000], y[:1000]), 5)
        more = library.train(
            params, library.Dataset(X[1000:2000], y[1000:2000]), 5, init_model=first
        )
        results.append(more.refit(X[2000:], y[2000:], decay_rate=0.5).predict(X))
    assert_agree(*results)
