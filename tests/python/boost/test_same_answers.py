"""A device gives the CPU's trees, metrics and predictions, bit for bit."""

import os
from functools import partial
from unittest import mock

import numpy as np
import pytest
from boost_support import QUIET, assert_agree, awkward, table, trees

from tanglewood import boost

pytestmark = pytest.mark.everywhere

# The rows, the parameters, and the fields of the data set.
CASES = {
    "constant hessian": (100, {"max_bin": 15, "metric": "l2,mape", "gpu_use_dp": True}, {}),
    "binary": (
        10_000,
        {"objective": "binary", "max_bin": 63, "metric": "auc,average_precision,binary_logloss"}
        | {"bagging_fraction": 0.5, "bagging_freq": 1},
        {},
    ),
    "multiclass": (
        1000,
        {"objective": "multiclass", "num_class": 3, "metric": "multi_logloss,auc_mu"},
        {},
    ),
    "a long query": (
        4400,
        {"objective": "lambdarank", "metric": "ndcg,map", "lambdarank_truncation_level": 3},
        {"group": [100, 100, 4200]},
    ),
}


def answers(case, device):
    rows, params, fields = CASES[case]
    X, y = table(0, rows, params.get("objective", "regression"), columns=48)
    X = awkward(X)
    X[:, 8:] *= np.random.default_rng(1).random((rows, 40)) < 0.02
    params = {**QUIET, **params, "num_leaves": 5, "device": device}
    whole = boost.Dataset(X, y, categorical_feature=[5], params=params, **fields)
    metrics = {}
    recorder = boost.record_evaluation(metrics)
    model = boost.train(params, whole, 2, [whole.subset(range(100))], callbacks=[recorder])
    predict = partial(model.predict, X[:5], device=device)
    exact = trees(model), metrics, predict().tolist(), predict(pred_leaf=True).tolist()
    return exact, predict(pred_contrib=True)


@pytest.mark.parametrize("case", CASES)
def test_a_device_agrees_with_the_cpu(device, case):
    with mock.patch.dict(os.environ, TANGLEWOOD_BACKEND=""):
        expected, expected_contributions = answers(case, "cpu")
    exact, contributions = answers(case, device)
    assert exact == expected
    assert_agree(contributions, expected_contributions, 1e-14)  # a GPU adds them in another order
