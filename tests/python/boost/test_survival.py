"""Cox's model, accelerated failure times and concordance, against their definitions."""

import numpy as np
import pytest
from boost_support import QUIET, assert_agree, fit, table
from scipy import stats

from tanglewood import boost
from tanglewood.boost.basic import LightGBMError

ROWS = 240
X, Y = table(0, ROWS, columns=5)
RANDOM = np.random.default_rng(1)
TIMES = np.ceil(4 * np.exp(Y / 2)) / 4  # with many ties
IS_SEEN = RANDOM.random(ROWS) < 0.7
SIGNED = np.where(IS_SEEN, TIMES, -TIMES)
WEIGHTS = RANDOM.integers(0, 8, ROWS) / 4
KIND = RANDOM.integers(4, size=ROWS)  # exact; censored on the right, the left, or both sides
LOWER = np.where(KIND == 2, 0, TIMES)
UPPER = np.choose(KIND, [TIMES, np.inf, TIMES, TIMES + 0.75])
BOUNDS = {"label_lower_bound": LOWER, "label_upper_bound": UPPER}
NOISES = {"normal": stats.norm, "logistic": stats.logistic, "extreme": stats.gumbel_l}


def measured(device, scores, fields, **params):
    data = boost.Dataset(np.zeros((len(scores), 1)), init_score=scores, **fields)
    return boost.Booster({**QUIET, "device": device, **params}, data).eval_train()[0].metric_value


def shares_of_risk(scores):
    """[event][row]"""
    risks = WEIGHTS * np.exp(scores) * (TIMES[:, None] <= TIMES)
    return risks / np.maximum(risks.sum(1, keepdims=True), 1e-300)


def test_cox_follows_the_partial_likelihood(device):
    def objective(scores, _):
        shares, events = shares_of_risk(scores), WEIGHTS * IS_SEEN
        return events @ shares - events, (events @ (shares * (1 - shares)) + events) / 2

    params = {"dataset": {"weight": WEIGHTS}, "num_leaves": 4, "learning_rate": 0.5}
    model = fit(X, SIGNED, 4, objective="cox", device=device, **params)
    assert_agree(
        raw := model.predict(X, raw_score=True),
        fit(X, Y, 4, objective=objective, **params).predict(X),
    )
    np.testing.assert_allclose(model.predict(X), np.exp(raw))
    assert np.corrcoef(raw, TIMES)[0, 1] < -0.3


def test_cox_finds_a_small_group_at_high_risk():
    random = np.random.default_rng(0)
    is_frail = random.random((2000, 1)) < 0.05
    times = random.exponential(size=2000) / np.exp(3 * is_frail[:, 0])
    scores = fit(is_frail, times, 60, objective="cox").predict([[0], [1]], raw_score=True)
    assert scores[1] - scores[0] == pytest.approx(3, abs=0.3)


def test_cox_stays_finite_with_long_steps_and_small_leaves():
    model = fit(X, SIGNED, 60, objective="cox", learning_rate=1, min_data_in_leaf=2, num_leaves=8)
    assert np.isfinite(model.predict(X)).all()
    assert measured("cpu", model.predict(X, raw_score=True), {"label": SIGNED}, objective="cox") < 3


@pytest.mark.parametrize("objective", ["cox", "aft"])
def test_an_estimators_score_is_its_concordance(objective):
    model = boost.LGBMRegressor(objective=objective, n_estimators=3, **QUIET).fit(X, SIGNED)
    lifetimes = model.predict(X) * (-1 if objective == "cox" else 1)
    upper = np.where(IS_SEEN, TIMES, np.inf)
    for labels in SIGNED, np.column_stack([TIMES, upper]):
        expected = concordance(lifetimes, TIMES, upper, WEIGHTS)
        assert model.score(X, labels, WEIGHTS) == pytest.approx(expected)


def test_bounds_do_not_stand_for_labels():
    for params in {"objective": "aft", "metric": "l1"}, {}:
        with pytest.raises(LightGBMError, match="needs a label, but the data set has only bounds"):
            boost.Booster(QUIET | params, boost.Dataset(X, **BOUNDS)).eval_train()


def test_the_metric_of_cox(device):
    events = IS_SEEN & (WEIGHTS > 0)
    own = (np.diag(shares_of_risk(Y)) / np.maximum(WEIGHTS, 1e-9))[events]
    expected = -np.average(np.log(own), weights=WEIGHTS[events])
    found = measured(device, Y, {"label": SIGNED, "weight": WEIGHTS}, objective="cox")
    assert found == pytest.approx(expected, 1e-12)


def aft_losses(noise, scale, scores, lower=LOWER, upper=UPPER):
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        low, high = ((np.log(bound) - scores) / scale for bound in (lower, upper))
        d = NOISES[noise]
        above = d.logsf(low) + np.log(-np.expm1(d.logsf(high) - d.logsf(low)))
        below = d.logcdf(high) + np.log(-np.expm1(d.logcdf(low) - d.logcdf(high)))
        exact = d.logpdf(low) - np.log(scale * lower)
    return -np.where(lower == upper, exact, np.where(low > 0, above, below))


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("scale", [1.5, 0.2])
def test_the_metric_of_aft(device, noise, scale):
    params = {"aft_loss_distribution": noise, "aft_loss_distribution_scale": scale}
    scores = X[:, 4]
    found = measured(device, scores, {**BOUNDS, "weight": WEIGHTS}, objective="aft", **params)
    assert found == pytest.approx(
        np.average(aft_losses(noise, scale, scores), weights=WEIGHTS), 1e-11
    )


@pytest.mark.parametrize("noise", NOISES)
def test_aft_takes_newton_steps(device, noise):
    def objective(scores, _, step=1e-4):
        less, same, more = (aft_losses(noise, 0.8, scores + k * step) for k in (-1, 0, 1))
        gradients, hessians = (more - less) / (2 * step), (more - 2 * same + less) / step**2
        least = 0 if noise == "normal" else np.abs(gradients) / (4 * 0.8)
        return WEIGHTS * gradients, WEIGHTS * np.maximum(hessians, least)

    params = {"dataset": {**BOUNDS, "weight": WEIGHTS}, "num_leaves": 4, "learning_rate": 0.5}
    params |= {"aft_loss_distribution": noise, "aft_loss_distribution_scale": 0.8}
    params["exact_leaf_counts"] = noise == "extreme"
    model = fit(X, None, 3, objective="aft", boost_from_average=False, device=device, **params)
    assert_agree(
        raw := model.predict(X, raw_score=True),
        fit(X, Y, 3, objective=objective, **params).predict(X),
    )
    np.testing.assert_allclose(model.predict(X), np.exp(raw))


@pytest.mark.parametrize("noise", NOISES)
def test_aft_finds_times_far_from_its_start(noise):
    times = np.where(X[:, 0] > 0, 1e9, 1e-3)
    bounds = {"label_lower_bound": times, "label_upper_bound": times * (1 + KIND % 2 / 10)}
    params = {"aft_loss_distribution": noise, "aft_loss_distribution_scale": 0.25, "num_leaves": 2}
    model = fit(
        X[:, :1] > 0, None, 150, dataset=bounds, objective="aft", learning_rate=0.6, **params
    )
    np.testing.assert_allclose(model.predict(X[:, :1] > 0), times, 0.1)


@pytest.mark.parametrize("objective", ["cox", "aft"])
def test_times_may_be_given_in_three_ways(objective):
    upper = np.where(IS_SEEN, TIMES, np.inf)
    bounds = {"label_lower_bound": TIMES, "label_upper_bound": upper}
    expected = fit(X, SIGNED, 2, objective=objective).predict(X)
    for label, fields in (np.column_stack([TIMES, upper]), None), (IS_SEEN, bounds):
        np.testing.assert_array_equal(
            fit(X, label, 2, dataset=fields, objective=objective).predict(X), expected
        )


def concordance(scores, lower, upper, weights):
    outlives = (upper[:, None] < lower) | (upper[:, None] == lower) & (lower < upper)
    pairs = outlives * np.outer(weights, weights)
    return np.sum(pairs * (np.sign(scores - scores[:, None]) + 1)) / 2 / pairs.sum()


@pytest.mark.parametrize("seed", range(8))
def test_concordance_counts_the_pairs_whose_order_is_known(device, seed):
    random = np.random.default_rng(seed)
    rows, levels = [5, 33, 200, 1100][seed % 4], [2, 1000][seed // 4]
    times = random.integers(1, levels + 1, rows).astype(float)
    scores = (times / levels + random.normal(size=rows)).round(seed % 3)
    weights = random.integers(1, 9, rows) * 2.0 ** (10 * seed - 30)
    upper = times + random.choice([0, 0, 1, np.inf], rows)
    fields = {"label_lower_bound": times, "label_upper_bound": upper, "weight": weights}
    found = measured(device, scores, fields, objective="aft", metric="concordance")
    assert found == pytest.approx(concordance(scores, times, upper, weights), 1e-12)

    labels = np.where(upper == times, times, -times)
    found = measured(device, -scores, {"label": labels}, objective="cox", metric="c_index")
    upper = np.where(upper == times, times, np.inf)
    assert found == pytest.approx(concordance(scores, times, upper, np.ones(rows)), 1e-12)


def test_a_validation_set_without_events_has_no_concordance():
    data, params = (
        boost.Dataset(X, SIGNED),
        {**QUIET, "objective": "cox", "metric": "cox,concordance"},
    )
    scores = boost.train(params, data, 1, [data.create_valid(X, -TIMES)]).best_score["valid_0"]
    assert scores["cox_nll"] == 0 and np.isnan(scores["concordance"])


def bounds(lower, upper):
    return {"label_lower_bound": lower, "label_upper_bound": upper}


@pytest.mark.parametrize(
    ("objective", "fields", "message"),
    [
        (
            "aft",
            bounds(TIMES + 1, TIMES),
            "label_lower_bound to be at most label_upper_bound, but row 0",
        ),
        ("aft", bounds(TIMES, None), "needs both bounds, but label_upper_bound is not set"),
        ("aft", bounds(-TIMES, TIMES), "lower bounds of 0 or more"),
        ("aft", bounds(TIMES, TIMES * np.nan), "no NaN"),
        ("aft", bounds(TIMES[1:], TIMES), "label_lower_bound has 239 values for 240 rows"),
        ("aft", bounds(0 * TIMES, np.inf * TIMES), "all run from 0 to infinity"),
        ("aft", {}, "needs times above 0"),
        ("aft", {"label": X}, "a lower and an upper bound, but it has 5 columns"),
        ("cox", BOUNDS, "exact or censored on the right"),
        ("cox", {"label": -TIMES}, "every time is censored"),
        ("cox", {"label": TIMES * np.nan}, "label must be finite"),
        ("regression", {"label": TIMES}, "metric=concordance needs objective=cox or aft"),
    ],
)
def test_misfits_are_named(objective, fields, message):
    with pytest.raises(LightGBMError, match=message):
        params = {**QUIET, "objective": objective, "metric": "concordance"}
        boost.Booster(params, boost.Dataset(X, **fields)).eval_train()
