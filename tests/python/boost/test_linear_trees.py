"""Trees with a linear model in each leaf."""

import os
import pickle
import re

import c_abi
import lightgbm
import numpy as np
import pytest
from boost_support import QUIET, assert_agree, awkward, fit, for_objective, table, trees
from c_abi import RAW, call, dense, handle, values
from scipy import sparse

from tanglewood import boost
from tanglewood.boost.basic import LightGBMError

LINEAR = {"linear_tree": True, "num_leaves": 7, "learning_rate": 0.3, "num_threads": 1, **QUIET}
BAGGING = {"bagging_fraction": 0.7, "bagging_freq": 1}
DART = {"boosting": "dart", "skip_drop": 0, "drop_rate": 0.5}
FOREST = {"boosting": "rf", **BAGGING}
CATEGORIES = {"categorical_feature": [5]}
uses_c_abi = pytest.mark.skipif(
    bool(os.environ.get("TANGLEWOOD_BACKEND")), reason="the C ABI lacks the test backends"
)


def rows_of(seed, rows=1200, objective="regression"):
    """Return float32 rows, whose trees split on missing values and on categories."""
    X, y = table(seed, rows, objective)
    X = awkward(X, seed)
    X[np.random.default_rng(seed + 100).random(rows) < 0.1, 1] = np.nan
    return X.astype(np.float32), y


X, y = rows_of(0)
UNSEEN, UNSEEN_LABELS = rows_of(2, 300)


def linear_fit(data=X, labels=y, rounds=5, library=boost, **params):
    return fit(data, labels, rounds, library, CATEGORIES, **LINEAR | params)


def leaves(model):
    def below(node):
        if "leaf_value" in node:
            return [node]
        return below(node["left_child"]) + below(node["right_child"])

    return [x for tree in model.dump_model()["tree_info"] for x in below(tree["tree_structure"])]


def numbers_of(leaf):
    """Rounding decides whether a coefficient of 0 is listed."""
    coefficients = np.zeros(X.shape[1])
    coefficients[leaf["leaf_features"]] = leaf["leaf_coeff"]
    return [leaf["leaf_value"], leaf["leaf_const"], *coefficients]


def assert_same_leaves(ours, theirs, tolerance=5e-6):
    ours, theirs = leaves(ours), leaves(theirs)
    assert [x.keys() for x in ours] == [x.keys() for x in theirs]
    assert_agree(*(np.array([numbers_of(x) for x in side]) for side in (ours, theirs)), tolerance)


@pytest.fixture
def gpu(device):
    if device == "cpu" and "TANGLEWOOD_BACKEND" not in os.environ:
        pytest.skip("the CPU ignores the limit and num_gpu")
    return device


@pytest.fixture(scope="module")
def model(device):
    return linear_fit(device=device)


@pytest.mark.parametrize(
    "objective, more",
    [
        ("regression", {}),
        ("regression", {"linear_lambda": 30, "lambda_l2": 5, "max_delta_step": 0.5}),
        ("regression", {"use_missing": False}),
        ("regression", BAGGING),
        ("regression", DART),
        ("regression", FOREST),
        ("quantile", {}),
        ("binary", {}),
        ("multiclass", {}),
        ("poisson", {}),
    ],
)
def test_the_trees_are_lightgbms(device, objective, more):
    data, labels = rows_of(0, objective=objective)
    params = for_objective(objective, len(data))[0] | more
    ours = linear_fit(data, labels, device=device, **params)
    theirs = linear_fit(data, labels, library=lightgbm, force_col_wise=True, **params)
    assert any(leaf["leaf_coeff"] for leaf in leaves(ours))
    assert_same_leaves(ours, theirs)
    assert_agree(ours.predict(UNSEEN, device=device), theirs.predict(UNSEEN))


def test_a_line_is_extrapolated(device):
    x = np.linspace(0, 10, 500)[:, None]
    line = fit(x, 3 * x[:, 0], 40, **LINEAR | {"num_leaves": 2, "device": device})
    assert line.predict([[-10.0], [20.0]]) == pytest.approx([-30, 60], abs=1)


@pytest.mark.parametrize("least", [1, 20])
def test_singular_leaves_and_those_of_few_rows_are_lightgbms(device, least):
    rng = np.random.default_rng(0)
    data = np.c_[rng.integers(0, 2, (200, 2)), rng.normal(size=200)].astype(np.float32)
    labels = data @ [3, -2, 1] + 20 * (data[:, 2] == data[:, 2].max()) + rng.normal(size=200) / 4
    params = LINEAR | {"min_data_in_leaf": least, "min_data_in_bin": 1, "num_leaves": 5}
    ours = fit(data, labels, 4, **params, device=device)
    assert_agree(ours.predict(data), fit(data, labels, 4, lightgbm, **params).predict(data))


def test_a_leaf_with_an_infinite_value_stays_constant(device):
    x = np.arange(200.0)[:, None]
    labels = x[:, 0].copy()
    x[-1] = np.inf
    last = leaves(fit(x, labels, 2, **LINEAR | {"num_leaves": 2, "device": device}))[2:]
    assert [leaf["leaf_features"] for leaf in last] == [[0], []]
    assert last[1]["leaf_const"] == last[1]["leaf_value"]


def run(device, threads, objective, more, is_sparse):
    data, labels = rows_of(1, 1400, objective)
    if is_sparse:  # enough for its raw values to stay so
        data = sparse.csr_matrix(data * (np.random.default_rng(0).random(data.shape) < 0.4))
    params = LINEAR | for_objective(objective, 1400)[0] | more
    params |= {"device": device, "num_threads": threads, "num_leaves": 4, "max_bin": 31}
    whole = boost.Dataset(data, labels, **CATEGORIES)
    history = {}
    sets = [whole.create_valid(data[:100], labels[:100])]
    trained = boost.train(params, whole, 3, sets, callbacks=[boost.record_evaluation(history)])
    refitted = trained.refit(data[:600], labels[:600])
    return trees(trained), trees(refitted), history, trained.predict(UNSEEN).tobytes()


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(("regression", BAGGING, False), marks=pytest.mark.everywhere),
        ("multiclass", DART, True),
        ("binary", {"data_sample_strategy": "goss", "learning_rate": 0.9}, False),
        ("quantile", FOREST, True),
    ],
)
def test_devices_and_threads_give_the_same_bits(device, on_cpu, case):
    assert run(device, 3, *case) == on_cpu(run, "cpu", 1, *case)


def test_a_paged_table_gives_the_same_bits(gpu):
    data, labels = table(0, 1800, columns=75)
    params = LINEAR | BAGGING | {"device": gpu, "max_bin": 15}
    with pytest.raises(MemoryError) as error:
        fit(data, labels, 3, **params, gpu_memory_limit=0.01)
    least = float(re.search(r"training needs ([\d.]+) MiB", str(error.value))[1])
    paged = fit(data, labels, 3, **params, gpu_memory_limit=least)
    assert trees(paged) == trees(fit(data, labels, 3, **params))


# Prediction and files


def odd_rows():
    rows = np.float64(UNSEEN[:150]) * (1 + 1e-10 * (np.arange(10) != 5))
    rows[:4, :4] = np.array([[1e-36], [-0.0], [np.nan], [-1e30]])
    return rows


def test_every_way_to_predict_gives_the_same_bits(model, device, tmp_path):
    rows = odd_rows()
    expected = model.predict(rows, device=device)
    assert np.array_equal(model.predict(sparse.csr_matrix(rows)), expected)
    np.savetxt(tmp_path / "rows.csv", np.c_[np.zeros(150), rows], "%.17g", ",")
    assert np.array_equal(model.predict(tmp_path / "rows.csv"), expected)
    copy = pickle.loads(pickle.dumps(model))
    assert np.array_equal([copy.predict(row[None])[0] for row in rows], expected)


@uses_c_abi
def test_the_fast_path_gives_the_same_bits(model):
    rows, booster = odd_rows(), c_abi.loaded(model)
    expected = model.predict(rows)
    assert c_abi.result("BoosterGetLinear", booster) == 1
    fast = handle("BoosterPredictForMatSingleRowFastInit", booster, RAW, 0, 0, 1, 10, "")
    found = [values("BoosterPredictForMatSingleRowFast", fast, row, room=1) for row in rows]
    assert np.array_equal(np.ravel(found), expected)
    fast = handle("BoosterPredictForCSRSingleRowFastInit", booster, RAW, 0, 0, 1, 10, "")
    csr = sparse.csr_matrix(rows)
    lines = [(csr.indptr[i:], 2, csr.indices, csr.data, 2, csr.nnz) for i in range(150)]
    found = [values("BoosterPredictForCSRSingleRowFast", fast, *x, room=1) for x in lines]
    assert np.array_equal(np.ravel(found), expected)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"start_iteration": 1, "num_iteration": 2},
        {"pred_leaf": True},
        {"pred_early_stop": True, "pred_early_stop_freq": 2, "pred_early_stop_margin": 0.5},
    ],
)
def test_each_library_predicts_with_the_others_model(device, options):
    data, labels = rows_of(0, 600, "multiclass")
    params = {"objective": "multiclass", "num_class": 3, "rounds": 4}
    for library in boost, lightgbm:
        text = linear_fit(data, labels, library=library, **params).model_to_string()
        ours, theirs = boost.Booster(model_str=text), lightgbm.Booster(model_str=text)
        found = ours.predict(UNSEEN, device=device, **options)
        assert_agree(found, theirs.predict(UNSEEN, **options), 1e-13)
        assert_same_leaves(ours, theirs, 1e-15)


def test_a_tree_of_one_leaf_is_linear_too():
    stump = linear_fit(min_sum_hessian_in_leaf=1e6)
    (leaf,) = leaves(stump)
    assert leaf["leaf_const"] == pytest.approx(y.mean()) and leaf["leaf_coeff"] == []
    for library in boost, lightgbm:
        loaded = library.Booster(model_str=stump.model_to_string())
        assert loaded.predict(X[:1]) == leaf["leaf_const"]


@pytest.mark.parametrize(
    "pattern, replacement, message",
    [
        (r"leaf_features=\d+", "leaf_features=10", "leaf_features cannot be 10"),
        (r"leaf_coeff=\S+ ", "leaf_coeff=", "leaf_coeff has"),
        (r"num_features=\d+", "num_features=4000000000", "leaf_features has 0 values"),
        (r"leaf_const=.*\n", "", "has no leaf_const"),
    ],
)
def test_a_damaged_model_is_refused(model, pattern, replacement, message):
    with pytest.raises(LightGBMError, match=message):
        boost.Booster(model_str=re.sub(pattern, replacement, model.model_to_string()))


# Data sets


class Rows(boost.Sequence):
    batch_size = 500

    def __getitem__(self, index):
        return X[index]

    def __len__(self):
        return len(X)


def test_every_source_of_rows_gives_the_same_trees(model, device, tmp_path):
    params = LINEAR | {"device": device}

    def binned(data, labels=y, **more):
        return boost.Dataset(data, labels, params=params | more, **CATEGORIES).construct()

    np.savetxt(tmp_path / "rows.csv", np.c_[y, X], "%.17g", ",")
    binned(X).save_binary(tmp_path / "rows.bin")
    sets = [
        *map(binned, (np.asfortranarray(X, float), sparse.csr_matrix(X), Rows())),
        binned(tmp_path / "rows.csv", two_round=True),
        boost.Dataset(tmp_path / "rows.bin"),
        binned(X[:, :6]).add_features_from(boost.Dataset(X[:, 6:], params=params).construct()),
    ]
    for data in sets:
        assert leaves(boost.train(params, data, 5)) == leaves(model)


def test_a_sparse_table_stays_sparse(device, tmp_path):
    wide = sparse.hstack([X, sparse.csr_matrix((len(X), 500))], "csr")
    params = LINEAR | {"device": device}
    boost.Dataset(wide, y, params=params).save_binary(tmp_path / "wide.bin")
    assert (tmp_path / "wide.bin").stat().st_size < wide.shape[0] * wide.shape[1] // 2
    chosen = np.arange(0, len(X), 2)
    sets = boost.Dataset(tmp_path / "wide.bin"), boost.Dataset(X, y, params=params)
    first, second = (leaves(boost.train(params, x.subset(chosen), 3)) for x in sets)
    assert first == second


@uses_c_abi
def test_pushed_rows_give_the_same_trees():
    whole = handle("DatasetCreateFromMat", *dense(X), "verbose=-1 linear_tree=1", None)
    pushed = handle("DatasetCreateByReference", whole, len(X))
    call("DatasetPushRows", pushed, X[500:], 0, 700, 10, 500)
    call("DatasetPushRows", pushed, X, 0, 500, 10, 0)
    for data in whole, pushed:
        c_abi.set_field(data, "label", np.float32(y))
    first, second = (c_abi.trees(c_abi.trained(x, "linear_tree=1")) for x in (whole, pushed))
    assert first == second and "is_linear=1" in first


def test_raw_values_are_kept_only_when_asked_for(tmp_path):
    for name, params in {"plain": QUIET, "linear": LINEAR}.items():
        boost.Dataset(X, y, params=params).save_binary(tmp_path / name)
    extra = (tmp_path / "linear").stat().st_size - (tmp_path / "plain").stat().st_size
    assert X.nbytes <= extra < X.nbytes + 100
    plain = boost.Dataset(X, y, params=QUIET).construct()
    for data in plain, boost.Dataset(tmp_path / "plain"):
        with pytest.raises(LightGBMError, match="Cannot change linear_tree"):
            boost.train(LINEAR, data, 1)
    with pytest.raises(LightGBMError, match="linear_tree needs the raw values"):
        boost.Booster(LINEAR, plain)
    with pytest.raises(LightGBMError, match="without linear_tree"):
        boost.Dataset(X, y, params=LINEAR).construct().add_features_from(plain)


# Training


@pytest.mark.parametrize("more", [BAGGING, DART, FOREST])
def test_scores_follow_the_trees(device, more):
    data = boost.Dataset(X, y, params=LINEAR, **CATEGORIES)
    booster = boost.Booster(LINEAR | more | {"device": device}, data)
    for _ in range(3):
        booster.update()
    booster.add_valid(data.create_valid(UNSEEN, UNSEEN_LABELS), "late")
    booster.update()
    booster.update()
    booster.rollback_one_iter()
    found = booster.eval_train()[0][2], booster.eval_valid()[0][2]
    errors = booster.predict(X) - y, booster.predict(UNSEEN) - UNSEEN_LABELS
    assert found == pytest.approx([np.mean(error**2) for error in errors], rel=1e-6)


@pytest.mark.parametrize("more", [BAGGING, DART])
def test_a_checkpoint_resumes_to_the_same_bits(device, more, tmp_path):
    params, path = LINEAR | more | {"device": device}, tmp_path / "run.txt"
    boost.train(params, boost.Dataset(X, y), 3, callbacks=[boost.checkpoint(path, every=3)])
    resumed = boost.train(params, boost.Dataset(X, y), 2, init_model=path)
    assert trees(resumed) == trees(boost.train(params, boost.Dataset(X, y), 5))


@pytest.mark.parametrize("first, then", [(True, True), (False, True), (True, False)])
def test_training_goes_on_as_in_lightgbm(device, first, then):
    def continued(library, **more):
        start = linear_fit(rounds=2, library=library, linear_tree=first, **more)
        params = LINEAR | more | {"linear_tree": then}
        return library.train(params, library.Dataset(X, y, **CATEGORIES), 2, init_model=start)

    assert_agree(
        continued(boost, device=device).predict(UNSEEN), continued(lightgbm).predict(UNSEEN)
    )


@pytest.mark.parametrize("rows, decay", [(300, 0.9), (300, 0.0), (60, 0.5)])
def test_refit_is_lightgbms(model, rows, decay):
    theirs = lightgbm.Booster(model_str=model.model_to_string())
    theirs.params = dict(LINEAR)
    new = UNSEEN[:rows], UNSEEN_LABELS[:rows], decay
    ours = model.refit(*new)
    assert not np.allclose(ours.predict(X), model.predict(X))
    assert_agree(ours.predict(new[0]), theirs.refit(*new, **CATEGORIES).predict(new[0]))


def test_folds_equal_subsets_trained_alone(device):
    params = LINEAR | BAGGING | {"device": device}
    data = boost.Dataset(X, y, params=params, free_raw_data=False)
    folds = [(np.flatnonzero(np.arange(1200) % 3 != k), np.arange(k, 1200, 3)) for k in range(3)]
    result = boost.cv(params, data, 3, folds, return_cvbooster=True)
    errors = []
    for fold, (own, held_out) in zip(result["cvbooster"].boosters, folds, strict=True):
        assert trees(fold) == trees(boost.train(params, data.subset(own), 3))
        errors.append(np.mean((fold.predict(X[held_out]) - y[held_out]) ** 2))
    assert result["valid l2-mean"][-1] == pytest.approx(np.mean(errors), rel=1e-6)


def test_a_custom_objective_gives_the_built_in_ones_trees(device):
    def squared_error(scores, data):
        return scores - data.get_label(), np.ones(len(scores))

    built_in = linear_fit(boost_from_average=False, device=device)
    assert leaves(linear_fit(objective=squared_error, device=device)) == leaves(built_in)


def test_what_cannot_be_done_is_named(model):
    with pytest.raises(LightGBMError, match="regression_l1"):
        linear_fit(objective="l1")
    with pytest.raises(LightGBMError, match="zero_as_missing"):
        linear_fit(zero_as_missing=True)
    with pytest.raises(LightGBMError, match=r"SHAP.*linear trees"):
        model.predict(X[:1], pred_contrib=True)
    with pytest.raises(LightGBMError, match="need linear_tree=true"):
        model.refit(X, y, dataset_params={"linear_tree": False})
    with pytest.raises(LightGBMError, match="Cannot change linear_tree"):
        boost.Booster(LINEAR, boost.Dataset(X, y, params=LINEAR)).reset_parameter(
            {"linear_tree": False}
        )


def test_several_gpus_are_refused(gpu):
    with pytest.raises(
        LightGBMError, match="linear_tree cannot run across workers, or with num_gpu"
    ):
        linear_fit(device=gpu, num_gpu=2, gpu_device_id_list="0,0")
