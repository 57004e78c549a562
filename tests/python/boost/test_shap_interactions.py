"""SHAP interaction values, against their definition."""

import itertools
import math

import numpy as np
import pytest
from boost_support import QUIET, awkward, fit, table
from scipy import sparse

from tanglewood import boost
from tanglewood._cli.boost import main as command_line
from tanglewood.boost.basic import LightGBMError


def expectation(node, row, known):
    if "leaf_value" in node:
        return node["leaf_value"]
    children = node["left_child"], node["right_child"]
    if node["split_feature"] in known:
        return expectation(
            children[int(row[node["split_feature"]] > node["threshold"])], row, known
        )
    counts = [child.get("leaf_count") or child["internal_count"] for child in children]
    return np.average([expectation(child, row, known) for child in children], weights=counts)


def by_definition(model, row):
    """The values off the diagonal, as sums over all sets of the other features."""
    roots, count = [tree["tree_structure"] for tree in model.dump_model()["tree_info"]], len(row)
    sets = [frozenset(s) for n in range(count + 1) for s in itertools.combinations(range(count), n)]
    worth = {known: sum(expectation(root, row, known) for root in roots) for known in sets}
    values = np.zeros((count, count))
    for (i, j), known in itertools.product(itertools.permutations(range(count), 2), sets):
        if not known & {i, j}:
            gain = worth[known | {i, j}] - worth[known | {i}] - worth[known | {j}] + worth[known]
            values[i, j] += gain / (2 * (count - 1) * math.comb(count - 2, len(known)))
    return values


def assert_adds_up(model, rows, values, **options):
    contributions = model.predict(rows, pred_contrib=True, **options)
    np.testing.assert_allclose(values.sum(-1).reshape(len(rows), -1), contributions, atol=1e-11)
    np.testing.assert_array_equal(values, values.swapaxes(-1, -2))


@pytest.mark.everywhere
def test_values_are_those_of_the_definition(device):
    X, y = table(0, 200, columns=5)
    X[:, 4] = 0  # which no tree uses
    model = fit(X, y, 2, num_leaves=12, min_data_in_leaf=3, max_bin=15)
    values = model.predict(X[:3], pred_interactions=True, device=device)
    assert values.shape == (3, 6, 6)
    assert_adds_up(model, X[:3], values)
    for row, own in zip(X, values):
        np.testing.assert_allclose(
            own[:5, :5] * (1 - np.eye(5)), by_definition(model, row), atol=1e-13
        )
        assert not own[5, :5].any()


def explained(objective, device, rows):
    X, y = table(1, 400, objective, columns=24)
    X = awkward(X)
    params = {"objective": objective, "num_class": 3 if objective == "multiclass" else 1}
    model = fit(X, y, 2, dataset={"categorical_feature": [5]}, min_data_in_leaf=2, **params)
    values = model.predict(X[:rows], pred_interactions=True, device=device)
    assert_adds_up(model, X[:rows], values)
    again = model.predict(sparse.csr_matrix(X[:rows]), pred_interactions=True, device=device)
    np.testing.assert_array_equal(again, values)
    return values


@pytest.mark.parametrize(("objective", "shape"), [("binary", ()), ("multiclass", (3,))])
def test_the_bits_depend_on_neither_the_device_nor_the_other_rows(device, on_cpu, objective, shape):
    values = explained(objective, device, 7)
    assert values.shape == (7, *shape, 25, 25)
    np.testing.assert_array_equal(values, on_cpu(explained, objective, "cpu", 40)[:7])


@pytest.mark.parametrize("depth", [24, 70])
def test_a_path_of_many_features(device, depth):
    """Row i alone has feature i, so the tree is a chain. Only its last leaf is given a value."""
    X = np.eye(depth + 1, depth)
    small = {"num_leaves": depth + 1, "min_data_in_leaf": 1, "min_data_in_bin": 1}
    model = fit(X, np.arange(depth + 1.0, 0, -1) ** 2, 1, **small)
    last = model.predict(X[-1:], pred_leaf=True).item()
    for leaf in range(depth + 1):
        model.set_leaf_output(0, leaf, leaf == last)
    order = model.trees_to_dataframe()["split_feature"].dropna().str[len("Column_") :].astype(int)
    passing = np.zeros(depth)
    passing[order] = 1 - 1 / np.arange(depth + 1, 1, -1)
    factors = [np.polynomial.Polynomial([z, 1 - z]) for z in passing]
    values = model.predict(X[-1:], pred_interactions=True, device=device)
    assert_adds_up(model, X[-1:], values)
    for i, j in (0, 1), (3, depth - 1), (depth - 2, 7):
        others = math.prod(f for k, f in enumerate(factors) if k not in (i, j))
        expected = others.integ()(1) * (1 - passing[i]) * (1 - passing[j]) / 2
        assert values[0, i, j] == pytest.approx(expected, 1e-9)


def test_forests_ranges_of_rounds_and_models_without_splits(device):
    X, y = table(0, 200, columns=4)
    forest = fit(X, y, 4, boosting="rf", bagging_fraction=0.5, bagging_freq=1, device=device)
    for rounds in {}, {"start_iteration": 1, "num_iteration": 2}:
        assert_adds_up(
            forest, X[:5], forest.predict(X[:5], pred_interactions=True, **rounds), **rounds
        )
    constant = fit(0 * X, y, 1, device=device)
    assert_adds_up(constant, X[:2], constant.predict(X[:2], pred_interactions=True))
    assert forest.predict(X[:0], pred_interactions=True).shape == (0, 5, 5)


def test_estimators_and_the_command_line(tmp_path, monkeypatch):
    X, y = table(0, 200, "binary", columns=4)
    estimator = boost.LGBMClassifier(n_estimators=2, **QUIET).fit(X, y)
    expected = estimator.booster_.predict(X, pred_interactions=True)
    for predict in estimator.predict, estimator.predict_proba:
        np.testing.assert_array_equal(predict(X, pred_interactions=True), expected)
    monkeypatch.chdir(tmp_path)
    estimator.booster_.save_model("model.txt")
    np.savetxt("new.csv", X, delimiter=",")
    arguments = "task=predict data=new.csv input_model=model.txt output_result=out"
    assert command_line([*arguments.split(), "predict_interactions=true"]) == 0
    np.testing.assert_array_equal(np.loadtxt("out").reshape(expected.shape), expected)


def test_row_counts_may_be_estimates_but_not_nonsense():
    X, y = table(0, 200, columns=4)
    text = fit(X, y, 1).model_to_string()
    model = boost.Booster(model_str=text.replace("internal_count=200", "internal_count=020"))
    assert_adds_up(model, X[:9], model.predict(X[:9], pred_interactions=True))
    model = boost.Booster(model_str=text.replace("internal_count=200", "internal_count=002"))
    with pytest.raises(LightGBMError, match="need row counts that add up"):
        model.predict(X[:9], pred_interactions=True)


def test_misfits_are_named():
    X, y = table(0, 200, columns=4)
    with pytest.raises(ValueError, match="cannot be combined"):
        fit(X, y, 1).predict(X, pred_interactions=True, pred_contrib=True)
    with pytest.raises(LightGBMError, match="not implemented for linear trees"):
        fit(X, y, 2, linear_tree=True).predict(X, pred_interactions=True)


def test_an_unknown_argument_of_predict_gets_a_warning_each_time(recwarn):
    X, y = table(0, 200, columns=4)
    estimator = boost.LGBMRegressor(n_estimators=1, my_note=1, **QUIET).fit(X, y)
    expected = estimator.predict(X, num_threads=1, pred_early_stop=False)
    assert not recwarn.list
    for predict in estimator.predict, estimator.booster_.predict, estimator.booster_.predict:
        with pytest.warns(UserWarning, match="'pred_interaction' .* mean 'pred_interactions'"):
            np.testing.assert_array_equal(predict(X, pred_interaction=True), expected)


@pytest.mark.slow
def test_values_are_the_shap_packages(python):
    script = """
        import lightgbm, numpy as np, shap
        from tanglewood import boost

        random = np.random.default_rng(0)
        X = random.normal(size=(2000, 12))
        y = X[:, 0] * X[:, 1] + np.sin(X[:, 2:].sum(1))
        X[random.random(X.shape) < 0.1] = np.nan
        params = {"num_leaves": 127, "min_data_in_leaf": 2, "verbosity": -1}
        model = boost.train(params, boost.Dataset(X, y), 10)
        explainer = shap.TreeExplainer(lightgbm.Booster(model_str=model.model_to_string()))
        ours = model.predict(X[:50], pred_interactions=True)[:, :-1, :-1]
        np.testing.assert_allclose(ours, explainer.shap_interaction_values(X[:50]), atol=1e-11)
    """
    python("-c", script)
