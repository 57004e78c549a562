"""`num_gpu` divides the rows among devices, and changes no bit."""

import ctypes
import multiprocessing
import os
import re
import threading
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from boost_support import QUIET, awkward, fit, table, trees
from call_sequences import CALLS, interrupted_rounds, random_calls
from scipy import sparse

from tanglewood import _core, boost
from tanglewood.boost.basic import LightGBMError

TWO = {"device": "metal-emulator", "num_gpu": 2}
SMALL = {"num_leaves": 4, "min_data_in_leaf": 3, "max_bin": 15, **QUIET}


def add_emulated_gpus():
    os.environ["TANGLEWOOD_EMULATOR_DEVICES"] = "2"
    _core.metal.run_emulated("runtime/fill and copy")  # which registers the backend


@pytest.fixture(scope="module")
def with_two_gpus():
    """Runs a function in a process that has its own CPU, and two emulated GPUs."""
    if not hasattr(_core.metal, "emulator_library"):
        pytest.skip("needs the emulator")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        with pytest.MonkeyPatch.context() as patch:
            patch.delenv("TANGLEWOOD_BACKEND", raising=False)
            pool.submit(add_emulated_gpus).result()
        yield lambda *call: pool.submit(*call).result()


def early_stopped(placement):
    X, y = table(0, 201, "binary", columns=8)
    X = sparse.csr_matrix(awkward(X))
    params = SMALL | placement | {"objective": "binary", "metric": ["auc", "binary_logloss"]}
    data = boost.Dataset(X[:150], y[:150], categorical_feature=[5])
    # The first GPU gets none of the last set.
    sets = [data.create_valid(X[rows], y[rows]) for rows in (slice(150, 200), slice(200, 201))]
    history = {}
    callbacks = [boost.record_evaluation(history), boost.early_stopping(1, verbose=False)]
    model = boost.train(params, data, 3, valid_sets=sets, callbacks=callbacks)
    return trees(model), history, model.predict(X).tobytes()


@pytest.mark.everywhere
def test_one_device_can_stand_for_two(device, on_cpu):
    twice = {"device": device, "num_gpu": 2, "gpu_device_id_list": "0,0"}
    assert early_stopped(twice) == on_cpu(early_stopped, {})


def one_query(placement):
    X, y = table(0, 60, "lambdarank", columns=4)
    options = {"objective": "lambdarank", "bagging_fraction": 0.8, "bagging_freq": 1}
    return trees(fit(X, y, 2, dataset={"group": [60]}, **options, **SMALL, **placement))


def full_bag(placement):
    """A bag that happens to hold every row is kept for good."""
    options = {"bagging_fraction": 0.97, "bagging_freq": 1, "num_leaves": 2}
    return trees(fit(*table(0, 20, columns=4), 8, **SMALL | options | placement))


def quantised(placement):
    options = {"objective": "multiclass", "num_class": 3, "use_quantized_grad": True}
    options |= {"quant_train_renew_leaf": True}
    return trees(fit(*table(0, 150, "multiclass", columns=4), 2, **SMALL | options | placement))


def regrouped(placement):
    """The new queries do not end where the first GPU's rows did."""
    data = boost.Dataset(*table(0, 60, "lambdarank", columns=4), group=[30, 30])
    model = boost.Booster(SMALL | placement | {"objective": "rank_xendcg"}, data)
    model.update()
    data.set_group([20, 0, 20, 20])
    model.update()
    return trees(model), model.eval_train()


def continued_and_refitted(placement):
    X, y = table(0, 100, columns=4)
    first = fit(X, y, 1, **SMALL, **placement)
    model = boost.train(SMALL | placement, boost.Dataset(X, y), 1, init_model=first)
    return trees(model), trees(model.refit(X, -y))


def cross_validated(placement):
    data = boost.Dataset(*table(0, 90, columns=4))
    return boost.cv(SMALL | placement, data, 2, nfold=2, stratified=False)


def estimated(placement):
    X, y = table(0, 90, "multiclass", columns=4)
    model = boost.LGBMClassifier(n_estimators=1, **SMALL, **placement).fit(X, y)
    return model.predict_proba(X).tobytes()


@pytest.mark.parametrize(
    "job",
    [
        early_stopped,
        one_query,
        full_bag,
        quantised,
        regrouped,
        continued_and_refitted,
        cross_validated,
        estimated,
    ],
)
def test_two_gpus_give_the_bits_of_the_cpu(with_two_gpus, job):
    assert with_two_gpus(job, TWO) == with_two_gpus(job, {})


def planned_anew_on_one(placement, limit):
    """Evaluating the training set takes much memory on the first GPU, and little on the second."""
    X, y = table(0, 2400, columns=12)
    y = np.exp(3 * y)
    data = boost.Dataset(X, y, weight=1 / y**2, group=[2300, 100])
    params = SMALL | placement | {"gpu_memory_limit": limit, "min_sum_hessian_in_leaf": 0}
    model = boost.Booster(params, data)
    model.update()
    model.eval_train()
    model.update()
    return trees(model)


def planned_anew_at_the_least_limit():
    limit = 0.1
    while True:
        try:
            return planned_anew_on_one(TWO, limit)
        except MemoryError as error:
            limit = float(re.search("needs (.*?) MiB", str(error))[1])


def test_gpus_keep_step_on_wide_gradients_when_one_plans_its_memory_anew(with_two_gpus):
    expected = with_two_gpus(planned_anew_on_one, {}, 0)
    assert with_two_gpus(planned_anew_at_the_least_limit) == expected


def test_three_parts_in_any_order(with_two_gpus):
    three = TWO | {"num_gpu": 3, "gpu_device_id_list": "1,0,1"}
    assert with_two_gpus(early_stopped, three) == with_two_gpus(early_stopped, {})


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=pytest.mark.slow if seed else []) for seed in range(35)]
)
def test_random_calls_on_two_gpus(with_two_gpus, seed):
    ours, theirs = (with_two_gpus(random_calls, seed, len(CALLS), where) for where in (TWO, {}))
    assert ours == theirs


def resumed(path, before, after):
    X, y = table(0, 100, columns=4)
    params = SMALL | {"boosting": "dart", "skip_drop": 0, "drop_rate": 0.5}
    boost.train(params | before, boost.Dataset(X, y), 3, callbacks=[boost.checkpoint(path, 3)])
    return trees(boost.train(params | after, boost.Dataset(X, y), 2, init_model=path))


def test_a_checkpoint_suits_any_number_of_gpus(with_two_gpus, tmp_path):
    places = [({}, {}), (TWO, {}), ({}, TWO)]
    assert len({with_two_gpus(resumed, tmp_path / "run.txt", *pair) for pair in places}) == 1


def test_ctrl_c_stops_both_gpus(with_two_gpus):
    ours = with_two_gpus(interrupted_rounds, 0, True, TWO)
    assert ours == with_two_gpus(interrupted_rounds, 0, False, {})


def after_one_gpu_fails(placement):
    """The stand-in for Metal fails the next command buffer, on whichever device that is."""
    X, y = table(0, 100, columns=4)
    params = (
        SMALL | placement | {"feature_fraction": 0.6, "bagging_fraction": 0.7, "bagging_freq": 1}
    )
    data = boost.Dataset(X, y, params=params)
    model = boost.Booster(params, data).add_valid(data.create_valid(X[:30], y[:30]), "valid")
    model.update()
    if placement:
        ctypes.CDLL(_core.metal.emulator_library).emulator_fail_next_commands()
        with pytest.raises(LightGBMError, match="Metal failed to run a kernel"):
            model.update()
    model.update()
    return trees(model), model.eval_valid()


def test_training_goes_on_after_one_gpu_fails(with_two_gpus):
    assert with_two_gpus(after_one_gpu_fails, TWO) == with_two_gpus(after_one_gpu_fails, {})


class Recorder:
    def __init__(self):
        self.lines = []

    def info(self, text):
        self.lines.append((text, threading.current_thread().name))

    warning = info


def logged(placement):
    X, y = table(0, 100, "binary", columns=4)
    y[[70, 90]] = 2
    boost.register_logger(recorder := Recorder())
    fit(X, y, 1, objective="binary", bagging_fraction=0.5, verbosity=1, **placement)
    return recorder.lines


def test_each_line_is_logged_once_by_the_calling_thread(with_two_gpus):
    lines = with_two_gpus(logged, TWO)
    assert any("label[70] is 2" in text for text, _ in lines)
    assert sorted(lines) == sorted(with_two_gpus(logged, {}))


def refusal(placement):
    with pytest.raises(LightGBMError) as error:
        fit(*table(0, 50), 1, **placement)
    return str(error.value)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"gpu_device_id_list": "0,2"}, "the device 'metal-emulator:2', but metal-emulator has 2"),
        ({"gpu_device_id_list": "0,one"}, "must be numbers between commas"),
    ],
)
def test_gpus_that_do_not_exist(with_two_gpus, changes, message):
    assert message in with_two_gpus(refusal, TWO | changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"num_gpu": 3}, "num_gpu=3, but training uses 2"),
        ({"gpu_device_id": 1}, "num_gpu=2, but training uses 1"),
        ({"gpu_device_id_list": "1"}, "uses 1, as many as gpu_device_id_list names"),
    ],
)
def test_too_few_gpus_are_a_warning(with_two_gpus, changes, message):
    assert any(message in text for text, _ in with_two_gpus(logged, TWO | changes))


def test_the_cpu_ignores_num_gpu(on_cpu):
    assert on_cpu(early_stopped, {"num_gpu": 8}) == on_cpu(early_stopped, {})
