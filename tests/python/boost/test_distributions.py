"""A distribution for each row, against scipy's."""

import numpy as np
import pytest
from boost_support import QUIET, fit, table
from scipy import optimize, stats

from tanglewood import boost
from tanglewood._cli.boost import main as command_line
from tanglewood.boost.basic import LightGBMError

ALPHAS = [1e-6, 0.025, 0.3, 0.5, 0.9, 0.9999]
FAMILIES = {
    "normal": lambda a, b: stats.norm(a, np.exp(b)),
    "lognormal": lambda a, b: stats.lognorm(np.exp(b), scale=np.exp(a)),
    "negative_binomial": lambda a, b: stats.nbinom(np.exp(-b), 1 / (1 + np.exp(a + b))),
}
each_family = pytest.mark.parametrize("family", FAMILIES)


def log_likelihoods(family, scores, labels):
    distribution = FAMILIES[family](*scores.T)
    return (distribution.logpmf if family == "negative_binomial" else distribution.logpdf)(labels)


def drawn(family, scores, seed=0):
    return FAMILIES[family](*scores.T).rvs(random_state=seed).astype("f4").astype("f8")


def model_of_scores(family, scores):
    """Returns a model, and rows for which it gives those raw scores."""
    features = np.arange(len(scores), dtype=float)[:, None]
    labels = np.column_stack([features, features])
    params = {"num_leaves": len(scores), "min_data_in_leaf": 1, "min_data_in_bin": 1}
    text = fit(features, labels, 1, **params).model_to_string()
    model = boost.Booster(model_str=text.replace("=regression outputs:2", f"={family}"))
    for (row, tree), leaf in np.ndenumerate(model.predict(features, pred_leaf=True)):
        model.set_leaf_output(tree, int(leaf), scores[row, tree])
    return model, features


@each_family
def test_moments_and_quantiles(device, family):
    spreads = (-9, -3, -0.5, 0.7, 2) if family == "negative_binomial" else (-9, -3, -0.5, 0.7)
    scores = np.array([(a, b) for a in (-6, -1, 0.3, 2, 5, 12) for b in spreads])
    model, features = model_of_scores(family, scores)
    expected = FAMILIES[family](scores[:, :1], scores[:, 1:])
    moments = np.hstack([expected.mean(), expected.std()])
    np.testing.assert_allclose(model.predict(features, device=device), moments, 1e-7)
    quantiles = model.predict_quantiles(features, ALPHAS, device=device)
    np.testing.assert_allclose(quantiles, expected.ppf(ALPHAS), 1e-11, 1e-12)
    for one in 0.9, [0.9]:
        np.testing.assert_array_equal(model.predict_quantiles(features, one), quantiles[:, 4])


@each_family
def test_quantiles_of_scores_that_are_not_finite(family):
    odd = [np.nan, np.inf, -np.inf, 0.5]
    model, features = model_of_scores(family, np.array([(a, b) for a in odd for b in odd]))
    quantiles = model.predict_quantiles(features, [0.1, 0.9])
    assert np.isnan(quantiles[:4]).all() and np.isfinite(quantiles[-1]).all()


@each_family
def test_the_metric_is_the_negative_log_likelihood(device, family):
    random = np.random.default_rng(0)
    scores = np.column_stack([random.uniform(-3, 9, 200), random.uniform(-6, 1.5, 200)])
    labels, weights = drawn(family, scores), random.integers(0, 5, 200)
    data = boost.Dataset(scores, labels, weight=weights, init_score=scores)
    model = boost.Booster({**QUIET, "objective": family, "device": device}, data)
    expected = -np.average(log_likelihoods(family, scores, labels), weights=weights)
    assert model.eval_train() == [
        ("training", f"{family}_nll", pytest.approx(expected, 1e-11), False, None)
    ]


@each_family
def test_each_group_reaches_its_greatest_likelihood(device, family):
    group = np.arange(400) % 2
    labels = drawn(family, np.array([[0.5, -1.5], [3, 0.2]])[group])
    weights = 1 + np.arange(400) % 3
    params = {"objective": family, "learning_rate": 0.6, "device": device}
    model = fit(group[:, None], labels, 50, dataset={"weight": weights}, **params)
    for own, scores in enumerate(model.predict([[0], [1]], raw_score=True)):
        best = optimize.minimize(
            lambda at, rows: -log_likelihoods(family, at, labels[rows]) @ weights[rows],
            [1, -1],
            (group == own,),
            "Nelder-Mead",
            options={"xatol": 1e-7},
        )
        np.testing.assert_allclose(scores, best.x, atol=1e-4)


@pytest.mark.parametrize("factor", [2.0**-40, 2.0**40])
def test_the_labels_unit_changes_nothing(factor):
    X, y = table(0, 300)
    plain, scaled = (fit(X, k * y, 5, objective="normal").predict(X) for k in (1, factor))
    np.testing.assert_allclose(scaled / factor, plain, 1e-4, 1e-6)


def test_noisy_rows_are_learned_beside_precise_ones():
    random = np.random.default_rng(0)
    X = np.column_stack([np.arange(1000) % 2, random.integers(0, 4, 1000)])
    mean, deviation = X[:, 0] * X[:, 1], np.where(X[:, 0], 0.5, 1e-3)
    y = mean + deviation * random.normal(size=1000)
    predictions = fit(X, y, 60, objective="normal", learning_rate=0.3).predict(X)
    np.testing.assert_allclose(predictions[:, 0], mean, atol=0.15)
    np.testing.assert_allclose(predictions[:, 1], deviation, 0.25)


@each_family
@pytest.mark.parametrize("kind", ["constant", "determined", "outlier"])
def test_odd_labels_give_finite_results(family, kind):
    X, y = table(0, 200, columns=4)
    labels = {
        "constant": 0 * y + 3,
        "determined": 1.0 + (X[:, 0] > 0),
        "outlier": np.exp(y).round() + 1,
    }
    labels["outlier"][0] = 1e9
    model = fit(X, labels[kind], 80, objective=family, learning_rate=0.5, num_leaves=3)
    assert np.isfinite(model.predict(X)).all()
    low, high = model.predict_quantiles(X, [0.001, 0.999]).T
    assert np.mean((low <= labels[kind]) & (labels[kind] <= high)) > 0.95


def test_quantiles_follow_the_rounds_and_reach_every_interface(tmp_path, monkeypatch):
    X, y = table(0, 200)
    forest = {"boosting": "rf", "bagging_fraction": 0.5, "bagging_freq": 1}
    estimator = boost.LGBMRegressor(objective="normal", n_estimators=4, **forest, **QUIET).fit(X, y)
    mean, deviation = estimator.predict(X, num_iteration=3).T
    expected = stats.norm(mean[:, None], deviation[:, None]).ppf([0.1, 0.8])
    np.testing.assert_allclose(estimator.predict_quantiles(X, [0.1, 0.8], 0, 3), expected, 1e-10)
    monkeypatch.chdir(tmp_path)
    estimator.booster_.save_model("model.txt", 3)
    np.savetxt("new.csv", X, delimiter=",")
    arguments = "task=predict data=new.csv input_model=model.txt output_result=out"
    assert command_line([*arguments.split(), "predict_quantiles=0.1,0.8"]) == 0
    np.testing.assert_allclose(np.loadtxt("out"), expected, 1e-10)


def test_misfits_are_named():
    X, y = table(0, 100)
    with pytest.raises(LightGBMError, match="objective=lognormal needs each label to be above 0"):
        fit(X, y, 1, objective="lognormal")
    with pytest.raises(LightGBMError, match="negative_binomial needs each label to be 0 or more"):
        fit(X, y, 1, objective="negative_binomial")
    with pytest.raises(LightGBMError, match="metric=normal_nll needs objective=normal"):
        boost.cv({**QUIET, "metric": "normal"}, boost.Dataset(X, y), 1, stratified=False)
    with pytest.raises(LightGBMError, match="but the model's is regression"):
        fit(X, y, 1).predict_quantiles(X, 0.5)
    model = fit(X, y, 1, objective="normal")
    wrong = {
        "at least one": [],
        "repeated": [0.5, 0.5],
        "rising": [0.6, 0.5],
        "alpha=0": 0,
        "nan": np.nan,
    }
    for message, alpha in wrong.items():
        with pytest.raises(LightGBMError, match=message):
            model.predict_quantiles(X, alpha)
