"""What `train`, `cv` and `Booster` promise beyond LightGBM's numbers."""

import hashlib
import json
import pickle

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from boost_support import QUIET, assert_agree, fit, table, trees
from scipy import sparse

from tanglewood import boost
from tanglewood.boost.basic import LightGBMError

NAMES = [f"Column_{i}" for i in range(10)]
CONTAINERS = {
    "column-major": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "lists": np.ndarray.tolist,
    "parts": lambda X: [X[:100], X[100:]],
    "csr": sparse.csr_matrix,
    "csc": sparse.csc_array,
    "pandas": lambda X: pd.DataFrame(X, columns=NAMES),
    "arrow": lambda X: pa.table(dict(zip(NAMES, X.T))),
    "polars": lambda X: pytest.importorskip("polars").DataFrame(X, NAMES),
    "torch": torch.from_numpy,
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_one_model(device, container):
    X, y = table(0, 500)
    model = fit(CONTAINERS[container](X), y, device=device)
    assert trees(model) == trees(fit(X, y))
    assert np.array_equal(model.predict(CONTAINERS[container](X)), model.predict(X))


@pytest.mark.hardware
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_table_on_the_gpu_stays_there():
    import tanglewood

    X, y = table(0, 2_000_000)
    before = tanglewood.counters()["cuda"]["bytes_to_host"]
    model = fit(torch.from_numpy(X).cuda(), y, device="cuda")
    assert tanglewood.counters()["cuda"]["bytes_to_host"] - before < X.nbytes / 5
    assert trees(model) == trees(fit(X, y))


@pytest.mark.hardware
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize(("rows", "takes_the_gpu"), [(2**12 - 1, False), (2**12, True)])
def test_auto_takes_the_gpu_for_enough_cells(rows, takes_the_gpu):
    import tanglewood

    X = np.random.default_rng(0).random((rows, 16))
    before = tanglewood.counters().get("cuda")
    fit(X, X[:, 0] > 0.5, device="auto")
    assert (tanglewood.counters().get("cuda") != before) == takes_the_gpu


@pytest.mark.parametrize("method", ["basic", "intermediate", "advanced"])
def test_monotone_constraints_hold(device, method):
    rng = np.random.default_rng(0)
    X = rng.random((3000, 3))
    y = (
        5 * X[:, 0]
        + np.sin(30 * X[:, 0])
        - 5 * X[:, 1]
        - np.cos(30 * X[:, 1])
        + np.sin(9 * X[:, 2])
    )
    constraints = {"monotone_constraints": [1, -1, 0], "monotone_constraints_method": method}
    model = fit(X, y, 60, device=device, **constraints)
    for column, direction in enumerate([1, -1]):
        lines = np.repeat(X[:50], 200, axis=0)
        lines[:, column] = np.tile(np.linspace(0, 1, 200), 50)
        assert (direction * np.diff(model.predict(lines).reshape(50, 200)) >= 0).all()
    assert np.mean((model.predict(X) - y) ** 2) < y.var() / 4


@pytest.mark.parametrize(
    ("params", "digest"),
    [
        ({}, "527cc8adb602"),
        ({"zero_as_missing": True}, "1509889132d9"),
        ({"path_smooth": 3}, "8c309bf7c666"),
    ],
)
def test_advanced_constraints_skip_only_searches_that_change_nothing(device, params, digest):
    """The digests are of trees for which every neighbour of every split was searched again."""
    rng = np.random.default_rng(0)
    X = rng.integers(-15, 16, (1500, 4)).astype(float)
    y = X[:, 0] + abs(X[:, 1]) - X[:, 2] + rng.integers(40, size=1500)
    X[rng.random(X.shape) < [0, 0.2, 0.2, 0]] = np.nan
    constraints = {"monotone_constraints": [1, 0, -1, 1], "monotone_constraints_method": "advanced"}
    model = fit(X, y, 2, device=device, num_leaves=100, min_data_in_leaf=2, **constraints, **params)
    assert hashlib.sha256(trees(model).encode()).hexdigest()[:12] == digest


def test_early_stopping_and_cv_choose_lightgbms_round(device):
    X, y = table(1, 1200)
    rounds = []
    for library, where in ((boost, device), (lightgbm, "cpu")):
        params = {**QUIET, "learning_rate": 0.4, "early_stopping_round": 4, "device": where}
        training = library.Dataset(X[:600], y[:600])
        model = library.train(params, training, 200, [training.create_valid(X[600:], y[600:])])
        folds = library.cv(params, library.Dataset(X, y), 200, nfold=3, stratified=False)
        rounds.append(np.array([model.best_iteration, *folds["valid l2-mean"]]))
    assert_agree(*rounds)


def test_a_custom_objective_equals_the_built_in_one(device):
    X, y = table(2, 500)
    custom = fit(X, y, objective=lambda s, d: (s - d.get_label(), np.ones(500)), device=device)
    assert_agree(custom.predict(X), fit(X, y, boost_from_average=False).predict(X))


def test_categories_are_matched_by_value():
    frame = pd.DataFrame({"kind": pd.Categorical(["a", "b", "c"] * 100)})
    model = pickle.loads(pickle.dumps(fit(frame, [1, 5, 9] * 100, 200, min_data_per_group=1)))
    other = pd.DataFrame({"kind": pd.Categorical(["c", "a"], categories=["c", "z", "a"])})
    assert model.predict(other) == pytest.approx([9, 1], abs=1e-3)


@pytest.mark.parametrize("name", ["größe", "a b", "x=1", 'q"uote', "back\\slash", "[a,b]", "{c:d}"])
def test_a_feature_name_survives_or_is_refused_by_name(name):
    X, y = table(0, 200)
    try:
        model = fit(X, y, 1, dataset={"feature_name": [name, *NAMES[1:]]})
    except LightGBMError as error:
        assert name in str(error)
        return
    loaded = boost.Booster(model_str=model.model_to_string())
    dumped = json.loads(json.dumps(loaded.dump_model()))
    assert loaded.feature_name()[0] == dumped["feature_names"][0] == name.replace(" ", "_")


def spoiled(values, value):
    values = np.array(values, float)
    values[7] = value
    return values


@pytest.mark.parametrize(
    ("objective", "field", "value", "message"),
    [
        ("regression", "label", np.nan, "label.*row 7"),
        ("regression", "label", np.inf, "label.*row 7"),
        ("regression", "weight", np.nan, "weight.*row 7"),
        ("quantile", "weight", -1, "weight.*-1"),
        ("regression", "init_score", np.inf, "init_score.*7"),
        ("poisson", "label", -1, r"label\[7\] is -1"),
        ("cross_entropy", "label", 1.5, r"label\[7\] is 1.5"),
        ("multiclass", "label", 0.5, r"label\[7\] is 0.5"),
        ("multiclass", "label", 3, r"label\[7\] is 3"),
    ],
)
def test_a_bad_value_is_named(device, objective, field, value, message):
    X, y = table(0, 100, objective)
    fields = {"label": y, field: spoiled(y if field == "label" else np.ones(100), value)}
    params = {"objective": objective, "num_class": 3 if objective == "multiclass" else 1}
    with pytest.raises(LightGBMError, match=message):
        boost.train({**params, **QUIET, "device": device}, boost.Dataset(X, **fields))


def test_binary_labels_that_would_merge_are_refused():
    X, y = table(0, 100, "binary")
    with pytest.raises(LightGBMError, match="0 or 1"):
        fit(X, y + 1, objective="binary")


def validate(labels, held_out_labels, **params):
    training = boost.Dataset(table(0, 100)[0], np.resize(labels, 100))
    held_out = training.create_valid(training.data, np.resize(held_out_labels, 100))
    return boost.train({"verbosity": 0, **params}, training, 1, [held_out])


@pytest.mark.parametrize("metric", ["binary_logloss", "auc", "l2"])
def test_validation_labels_that_would_merge_are_refused(metric):
    with pytest.raises(LightGBMError, match=r"validation set.*0 or 1.*label\[1\] is 2"):
        validate([0, 1], [1, 2], objective="binary", metric=metric)


@pytest.mark.parametrize(
    ("objective", "metric", "labels", "held_out_labels", "doubted"),
    [
        ("binary", "binary_error", [0, 1], [1], None),
        ("binary", "auc", [0, 1], [-1, 1], None),
        ("binary", "None", [0, 1], [1, 2], None),
        ("binary", "binary_error", [0, 1], [2], "label[0] is 2"),
        ("binary", "binary_logloss", [0, 1, 2], [1, 2], "label[1] is 2"),
        ("regression", "auc", [0, 1], [1, 2], "label[1] is 2"),
        ("poisson", "poisson", [0, 1], [1, -3], "label[1] is -3"),
        ("poisson", "l2", [0, 1], [1, -3], None),
    ],
)
def test_other_odd_validation_labels_get_a_warning(
    capsys, objective, metric, labels, held_out_labels, doubted
):
    validate(labels, held_out_labels, objective=objective, metric=metric)
    said = [line for line in capsys.readouterr().out.splitlines() if f"metric={metric}" in line]
    assert [line.rpartition("; ")[2] for line in said] == ([doubted] if doubted else [])


@pytest.mark.everywhere
def test_a_bad_gradient_is_named_and_training_goes_on(device):
    X, y = table(0, 100)
    model = boost.Booster({**QUIET, "objective": "none", "device": device}, boost.Dataset(X, y))
    with pytest.raises(LightGBMError, match="gradient"):
        model.update(fobj=lambda *_: (spoiled(y, np.nan), np.ones(100)))
    model.update(fobj=lambda *_: (y, np.ones(100)))
    assert model.num_trees() == 1


def test_an_unsupported_option_is_named():
    with pytest.raises(LightGBMError, match="parser_config_file"):
        fit(*table(0, 100), parser_config_file="p")


def test_reordered_columns_are_pointed_out():
    X, y = table(0, 200)
    frame = pd.DataFrame(X, columns=NAMES)
    with pytest.warns(UserWarning, match="another order"):
        fit(frame, y).predict(frame[NAMES[::-1]])


@pytest.mark.parametrize(("form", "ids"), [("coo", "row"), ("coo", "col"), ("bsr", "indices")])
def test_a_sparse_matrix_with_impossible_indices_is_refused(form, ids):
    X, y = table(0, 100)
    matrix = sparse.coo_matrix(X).asformat(form)
    getattr(matrix, ids)[0] = 10**8
    with pytest.raises(ValueError, match="index"):
        boost.Dataset(matrix, y).construct()


def test_only_a_custom_objective_takes_missing_labels(device):
    def masked(scores, data):
        labels = data.get_label()
        return np.nan_to_num(scores - labels), np.isfinite(labels).astype(float)

    X, y = table(0, 300)
    params = {**QUIET, "device": device, "objective": masked}
    data = boost.Dataset(X, spoiled(y, np.nan))
    assert np.corrcoef(boost.train(params, data, 30).predict(X), y)[0, 1] > 0.8
    assert boost.train({**params, "metric": "my own"}, data, 1, [data]).num_trees() == 1
    with pytest.raises(LightGBMError, match="row 7, for metric=l1"):
        boost.train({**params, "metric": "l1"}, data, 1, [data])


def test_a_forests_contributions_add_up_to_its_prediction(device):
    X, y = table(0, 300)
    model = fit(X, y, 5, boosting="rf", feature_fraction=0.5, device=device)
    for rounds in (2, 5):
        contributions = model.predict(X, num_iteration=rounds, pred_contrib=True)
        np.testing.assert_allclose(contributions.sum(1), model.predict(X, num_iteration=rounds))


def test_a_refitted_forest_measures_its_training_set(device):
    X, y = table(0, 200)
    model = fit(X, y, 3, boosting="rf", feature_fraction=0.5, device=device).refit(X, y + 1, 0.5)
    assert model.eval_train()[0][2] == pytest.approx(np.mean((model.predict(X) - y - 1) ** 2))
