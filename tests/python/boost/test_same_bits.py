"""One model, whatever the device, the threads or the interruptions."""

import numpy as np
import pytest
from boost_support import QUIET, awkward, fit, for_objective, table, trees
from scipy import sparse

from tanglewood import boost

OBJECTIVES = [
    *("regression", "binary", "multiclass", "lambdarank", "regression_l1", "poisson", "quantile"),
    *("tweedie", "rank_xendcg", "multiclassova", "cross_entropy", "huber"),
]
CHOICES = {
    "max_bin": [3, 63, 255, 600],
    "num_leaves": [2, 7, 20],
    "min_data_in_leaf": [1, 20],
    "lambda_l1": [0, 0, 0.5],
    "path_smooth": [0, 0, 3],
    "feature_fraction": [1, 0.6],
    "feature_fraction_bynode": [1, 1, 0.7],
    "extra_trees": [False, False, True],
    "zero_as_missing": [False, False, True],
    "monotone_constraints_method": ["basic", "intermediate", "advanced"],
    "learning_rate": [0.1, 0.6],
}
SAMPLINGS = [
    {},
    {"bagging_fraction": 0.6, "bagging_freq": 1},
    {"data_sample_strategy": "goss"},
    {"boosting": "dart", "skip_drop": 0, "drop_rate": 0.5},
    {"boosting": "rf", "bagging_fraction": 0.7, "bagging_freq": 1},
]


def random_fit(seed, device, threads, exact_counts=False, levels=0):
    rng = np.random.default_rng(seed)
    rows = 20 * int(rng.choice([3, 40, 120]))
    objective = OBJECTIVES[seed % len(OBJECTIVES)]
    X, y = table(seed, rows, objective, columns=int(rng.choice([8, 21])))
    params, dataset = for_objective(objective, rows)
    params |= {name: values[rng.integers(len(values))] for name, values in CHOICES.items()}
    params |= SAMPLINGS[seed % len(SAMPLINGS)] | {"exact_leaf_counts": exact_counts}
    if levels:
        params |= {"use_quantized_grad": True, "num_grad_quant_bins": levels}
        params["quant_train_renew_leaf"] = params["monotone_constraints_method"] == "basic"
    if rng.random() < 0.3 and objective not in ("regression_l1", "quantile"):
        params["monotone_constraints"] = [1, -1] + [0] * (X.shape[1] - 2)
    if rng.random() < 0.5:
        dataset["weight"] = 10 ** rng.uniform(*[(-1, 1), (-8, 8)][seed % 2], rows)
    if objective in ("regression", "huber"):
        y[0] = rng.choice([1, 1e6, 1e25])
    X = awkward(X, seed).astype(rng.choice(["f4", "f8"]))
    X = sparse.csr_matrix(X) if rng.random() < 0.3 else X
    dataset["categorical_feature"] = [5]
    model = fit(X, y, 3, dataset=dataset, device=device, num_threads=threads, **params)
    return trees(model), model.predict(X).tobytes()


@pytest.mark.parametrize(
    "seed",
    [pytest.param(seed, marks=pytest.mark.everywhere if seed < 12 else []) for seed in range(120)],
)
def test_random_tables_and_parameters(device, on_cpu, seed):
    assert random_fit(seed, device, 3) == on_cpu(random_fit, seed, "cpu", 1)


@pytest.mark.parametrize(
    "seed",
    [pytest.param(seed, marks=pytest.mark.everywhere if seed < 3 else []) for seed in range(30)],
)
def test_random_tables_with_exact_counts(device, on_cpu, seed):
    assert random_fit(seed, device, 3, True) == on_cpu(random_fit, seed, "cpu", 1, True)


@pytest.mark.parametrize(
    "seed",
    [pytest.param(seed, marks=pytest.mark.everywhere if seed < 2 else []) for seed in range(40)],
)
def test_random_tables_with_quantised_gradients(device, on_cpu, seed):
    options = seed % 7 == 6, [4, 200, 30][seed % 3]
    assert random_fit(seed, device, 3, *options) == on_cpu(random_fit, seed, "cpu", 1, *options)


@pytest.mark.parametrize(
    "seed",
    [pytest.param(seed, marks=pytest.mark.everywhere if seed < 3 else []) for seed in range(90)],
)
def test_screening_features_changes_nothing(device, seed):
    rng = np.random.default_rng(seed)
    objective = ["regression", "binary", "huber", "cross_entropy"][seed % 4]
    X, y = table(seed, int(rng.choice([60, 1500])), objective)
    X = np.column_stack([awkward(X, seed), X[:, 0], X[:, 1].round()])  # with near ties
    y = y + rng.choice([0, 1e4]) * (objective == "regression")
    dataset = {"weight": 10 ** rng.uniform(*[(0, 0), (-1, 1), (-6, 6)][seed % 3], len(y))}
    choices = {
        "min_data_in_leaf": [0, 1, 20],
        "min_sum_hessian_in_leaf": [1e-30, 1e-3, 5],
        "lambda_l2": [0, 0, 1, 1e30],
        "min_gain_to_split": [0, 0, 0.5],
        "feature_fraction_bynode": [1, 0.5],
        "zero_as_missing": [False, True],
    }
    params = {name: values[rng.integers(len(values))] for name, values in choices.items()}
    params |= {"objective": objective, "device": device, "learning_rate": 0.7}
    params |= {"num_leaves": 12, "boost_from_average": False, "use_quantized_grad": seed >= 60}
    # Weighing features, even equally, has every one searched exactly.
    exact = fit(X, y, 4, dataset=dataset, feature_contri=[1] * X.shape[1], **params)
    assert trees(fit(X, y, 4, dataset=dataset, **params)) == trees(exact)


def goss_fit(device):
    X, y = table(0, 600, "multiclass")
    options = {"objective": "multiclass", "num_class": 3, "data_sample_strategy": "goss"}
    return trees(fit(X, y, 3, learning_rate=1, num_leaves=4, device=device, **options))


def test_goss_ranks_rows_by_all_classes(device, on_cpu):
    assert goss_fit(device) == on_cpu(goss_fit, "cpu")


def extreme_fit(device):
    X, y = table(0, 500)
    sizes = 10.0 ** np.random.default_rng(0).integers(-44, 30, len(y))

    def objective(scores, _):
        return (scores - y) * sizes, sizes

    return trees(fit(X, y, 3, objective=objective, device=device, feature_pre_filter=False))


@pytest.mark.everywhere
def test_gradients_from_subnormal_to_huge(device, on_cpu):
    assert extreme_fit(device) == on_cpu(extreme_fit, "cpu")


def large_fit(device, threads):
    X, y = table(0, 2**22 + 12345, "binary", columns=4)
    return trees(fit(X, y, 3, objective="binary", device=device, num_threads=threads))


@pytest.mark.slow
def test_sums_beyond_a_double(device, on_cpu):
    assert large_fit(device, 3) == on_cpu(large_fit, "cpu", 1)


@pytest.mark.slow
@pytest.mark.hardware
def test_more_cells_than_an_int32_counts(device):
    if device == "cpu":
        pytest.skip("needs a GPU")
    X, y = table(0, 100_003, columns=1000)
    X, y = np.tile(X[:, ::-1].astype("f4"), (22, 1)), np.tile(y, 22)  # the last columns matter
    assert X.size > 2**31
    models = [fit(X, y, 2, device=d, bin_construct_sample_cnt=20_000) for d in (device, "cpu")]
    assert trees(models[0]) == trees(models[1])
    assert np.array_equal(models[0].predict(X, device=device), models[1].predict(X))


@pytest.mark.parametrize("sampling", [*SAMPLINGS, {"use_quantized_grad": True}], ids=str)
def test_a_checkpoint_resumes(device, sampling, tmp_path):
    X, y = table(1, 1500)
    params = {**QUIET, **sampling, "feature_fraction": 0.7, "learning_rate": 0.3, "device": device}
    path = tmp_path / "checkpoint.txt"
    boost.train(params, boost.Dataset(X, y), 7, callbacks=[boost.checkpoint(path, 5)])
    resumed = boost.train(params, boost.Dataset(X, y), 6, init_model=path)
    assert trees(resumed) == trees(boost.train(params, boost.Dataset(X, y), 11))
