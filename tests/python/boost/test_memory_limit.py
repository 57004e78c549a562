"""Training under `gpu_memory_limit` keeps the limit, and changes no tree."""

import gc
import os
import re
from contextlib import contextmanager

import numpy as np
import pytest
from boost_support import QUIET, awkward, fit, for_objective, table, trees
from scipy import sparse

import tanglewood
from tanglewood import _core, boost

OBJECTIVES = ["regression", "multiclass", "binary", "regression_l1", "rank_xendcg"]
CHOICES = {
    "max_bin": [7, 31, 31, 300],
    "num_leaves": [2, 6, 14],
    "max_depth": [-1, -1, 3],
    "min_data_in_leaf": [1, 20],
    "feature_fraction": [1, 1, 0.5],
    "feature_fraction_bynode": [1, 1, 1, 0.7],
    "exact_leaf_counts": [False, False, True],
}
VARIATIONS = [
    {},
    {"bagging_fraction": 0.4, "bagging_freq": 1},
    {"boosting": "dart", "skip_drop": 0, "drop_rate": 0.5},
    {"data_sample_strategy": "goss", "learning_rate": 0.6},
]
ON_EMULATOR = os.environ.get("TANGLEWOOD_BACKEND") == "metal-emulator"


@pytest.fixture
def gpu(device):
    if device == "cpu" and "TANGLEWOOD_BACKEND" not in os.environ:
        pytest.skip("the CPU ignores the limit")
    return device


@contextmanager
def within(mebibytes):
    """Check how much the block adds to the device's memory, where that is counted."""
    if not ON_EMULATOR:
        yield
        return
    gc.collect()
    _core.metal.take_peak_bytes()
    before = _core.metal.take_peak_bytes()
    yield
    assert _core.metal.take_peak_bytes() - before <= mebibytes * 2**20


def least_limit(train):
    """Return the least limit that `train` takes, which its errors give one step at a time."""
    limit = 0.01
    while True:
        try:
            train(limit)
            return limit
        except MemoryError as error:
            needed = float(re.search(r"training needs ([\d.]+) MiB", str(error))[1])
            assert needed > limit
            limit = needed


def random_run(seed, device):
    """Return the MiB of a table, and a function that trains on it under a limit."""
    rng = np.random.default_rng(seed)
    rows, columns = 20 * int(rng.choice([51, 90])), int(rng.choice([45, 75]))
    objective = OBJECTIVES[seed % len(OBJECTIVES)]
    X, y = table(seed, rows, objective, columns)
    params, fields = for_objective(objective, rows)
    params |= {name: values[rng.integers(len(values))] for name, values in CHOICES.items()}
    params |= VARIATIONS[seed % len(VARIATIONS)] | {"device": device}
    params["use_quantized_grad"] = seed >= 14
    if objective == "binary":
        params["metric"] = "auc"
        params["monotone_constraints"] = [1] + [0] * (columns - 1)
        params["monotone_constraints_method"] = rng.choice(["basic", "advanced"])
    if objective == "regression":
        y[0] = rng.choice([1, 1e25])
    X = awkward(X, seed)
    X[:, 8:] = np.round(X[:, 8:] + X[:, :1] / 2)  # few bins, and worth splitting on
    X = sparse.csr_matrix(X) if rng.random() < 0.3 else X

    def train(limit, rounds=3):
        own = params | {"gpu_memory_limit": limit}
        data = boost.Dataset(X, y, categorical_feature=[5], **fields)
        sets = [data, data.create_valid(X[::-1], y[::-1], **fields)]
        history = {}
        model = boost.train(own, data, rounds, sets, callbacks=[boost.record_evaluation(history)])
        return trees(model), history

    return rows * columns / 2**20, train


def without_limit(seed):
    return random_run(seed, "cpu")[1](0)


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.everywhere] * (seed == 0)) for seed in range(16)]
)
def test_random_tables_and_parameters(gpu, on_cpu, seed):
    size, train = random_run(seed, gpu)
    expected = on_cpu(without_limit, seed)
    least = least_limit(lambda limit: train(limit, 1))
    # Paged, with resident panels, with the validation set paged, with one copy, and with two.
    for tables in (0, (0.7, 1.3, 2.4, 6)[seed // 2 % 4]):
        limit = least + tables * size
        with within(limit):
            assert train(limit) == expected


@pytest.mark.everywhere
def test_a_table_larger_than_the_limit(gpu):
    X, y = table(0, 3000, columns=400)
    params = {"device": gpu, "max_bin": 3, "num_leaves": 3}
    limit = 0.8
    assert X.size > limit * 2**20
    with within(limit):
        model = fit(X, y, 1, gpu_memory_limit=limit, **params)
    assert trees(model) == trees(fit(X, y, 1, **params))


ON_A_SMALL_DEVICE = """
    import ctypes, sys
    import numpy as np
    from tanglewood import _core, boost

    ctypes.CDLL(_core.metal.emulator_library).emulator_set_memory(
        *(ctypes.c_uint64(int(size)) for size in sys.argv[1:])
    )
    _core.metal.run_emulated("runtime/fill and copy")  # which registers the backend
    X = np.random.default_rng(0).integers(3, size=(4000, 400), dtype=np.int8)
    for device in ("cpu", "metal-emulator"):
        params = {"device": device, "num_leaves": 3, "verbosity": -1}
        model = boost.train(params, boost.Dataset(X, X[:, 7] * X[:, 390]), 1)
        print(hash(model.model_to_string().partition("end of trees")[0]))
"""


@pytest.mark.parametrize(("memory", "largest_buffer"), [(1_500_000, 1 << 30), (1 << 30, 400_000)])
def test_the_default_follows_the_device(python, memory, largest_buffer):
    if not hasattr(_core.metal, "emulator_library") or "TANGLEWOOD_BACKEND" in os.environ:
        pytest.skip("needs the emulator beside the CPU")
    on_cpu, on_gpu = python("-c", ON_A_SMALL_DEVICE, memory, largest_buffer).stdout.split()
    assert on_gpu == on_cpu


def test_a_limit_that_is_too_low_names_the_need(gpu):
    with pytest.raises(MemoryError, match=r"needs [\d.]+ MiB .* gpu_memory_limit allows 0\.25"):
        fit(*table(0, 500), device=gpu, gpu_memory_limit=0.25)


def test_the_cpu_ignores_the_limit(device):
    if device != "cpu" or "TANGLEWOOD_BACKEND" in os.environ:
        pytest.skip("not on the CPU")
    X, y = table(0, 500)
    assert trees(fit(X, y, gpu_memory_limit=0.001)) == trees(fit(X, y))


def test_only_a_paged_table_adds_waits(gpu):
    X, y = table(0, 1500, columns=64)

    def waits(limit):
        before = sum(each["waits"] for each in tanglewood.counters().values())
        fit(X, y, 2, device=gpu, max_bin=3, num_leaves=2, gpu_memory_limit=limit)
        return sum(each["waits"] for each in tanglewood.counters().values()) - before

    least = least_limit(waits)
    assert waits(least) > waits(least + 1.2 * X.size / 2**20) == waits(10)


@pytest.mark.everywhere
def test_a_data_set_keeps_its_panels_for_the_next_paged_fit(gpu):
    X, y = table(0, 1500, columns=64)
    params = {"device": gpu, "max_bin": 3, "num_leaves": 3} | QUIET
    least = least_limit(lambda limit: fit(X, y, 1, gpu_memory_limit=limit, **params))
    data = boost.Dataset(X, y, params=params).construct()

    def packings(limit, **more):
        expected = trees(fit(X, y, 1, **params, **more))
        before = tanglewood.counters()["cpu"]["launches"]
        model = boost.train(params | more | {"gpu_memory_limit": limit}, data, 1)
        assert trees(model) == expected
        return tanglewood.counters()["cpu"]["launches"] - before

    assert [packings(least), packings(least)] == [1, 0]
    assert [packings(least, feature_fraction=0.3), packings(least), packings(least)] == [1, 1, 0]
    assert [packings(0), packings(least)] == [0, 1]


def test_folds_share_the_limit(gpu):
    X, y = table(1, 2000, columns=60)

    def validate(limit, rounds=2):
        params = {"device": gpu, "max_bin": 7, "num_leaves": 4, "gpu_memory_limit": 2 * limit}
        return boost.cv(params | QUIET, boost.Dataset(X, y), rounds, nfold=2, stratified=False)

    expected = validate(0)
    least = least_limit(lambda limit: validate(limit, 1))
    with within(2 * least):
        assert validate(least) == expected


def test_each_gpu_pages_its_own_rows(gpu):
    X, y = table(3, 2000, columns=60)
    params = {"device": gpu, "max_bin": 7, "num_leaves": 4}
    twice = {"num_gpu": 2, "gpu_device_id_list": "0,0"}

    def train(limit):
        return trees(fit(X, y, 2, gpu_memory_limit=limit, **params, **twice))

    assert train(least_limit(train)) == trees(fit(X, y, 2, **params))


def test_the_plan_follows_changes_during_training(gpu):
    X, y = table(2, 1500, columns=60)

    def train(limit):
        params = {"device": gpu, "max_bin": 7, "num_leaves": 3, "feature_fraction": 0.7}
        params |= QUIET | {"gpu_memory_limit": limit}
        data = boost.Dataset(X, y, params=params, free_raw_data=False)
        model = boost.Booster(params, data)
        model.update()
        model.add_valid(data.create_valid(X[:900], y[:900]), "held_out").update()
        model.reset_parameter({"num_leaves": 8}).update()
        model.rollback_one_iter().update(data.subset(range(1200)))
        results = model.eval_train() + model.eval_valid()
        longer = boost.train(params, boost.Dataset(X, y), 1, init_model=model)
        return trees(longer), results, longer.predict(X).tobytes()

    limit = least_limit(train)
    assert train(limit) == train(0)


def with_costs_and_positions(placement, splits):
    X, y = table(0, 1800, "lambdarank", 45)
    params, fields = for_objective("lambdarank", 1800)
    params |= {"cegb_penalty_feature_lazy": [1e-3] * 45, "forcedsplits_filename": splits}
    params |= {"num_leaves": 4, "max_bin": 15, "feature_fraction": 0.5, **placement}
    return trees(fit(X, y, 2, dataset=fields | {"position": np.arange(1800) % 20}, **params))


def test_forced_splits_costs_and_positions_are_paged(gpu, on_cpu, tmp_path):
    splits = tmp_path / "splits.json"
    splits.write_text('{"feature": 44, "threshold": 0, "left": {"feature": 0, "threshold": 0}}')

    def train(limit):
        return with_costs_and_positions({"device": gpu, "gpu_memory_limit": limit}, splits)

    least = least_limit(train)
    with within(least):
        assert train(least) == on_cpu(with_costs_and_positions, {}, splits)
