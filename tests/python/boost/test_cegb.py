"""Cost-efficient gradient boosting."""

import json

import numpy as np
import pytest
from boost_support import QUIET, assert_same_trees, awkward, fit, table, trees

from tanglewood import boost
from tanglewood.boost.basic import LightGBMError

COLUMNS = 36  # more than a word of bits
X, Y = table(0, 1000, columns=COLUMNS)
X = awkward(X)[:, ::-1].copy()
X[:, 2] = 0  # so that columns and used features differ
CATEGORICAL = {"categorical_feature": [COLUMNS - 6]}
COSTS = np.random.default_rng(0).uniform(size=COLUMNS)
SPLIT = {"cegb_penalty_split": 0.05}
COUPLED = {"cegb_penalty_feature_coupled": list(40 * COSTS)}
LAZY = {"cegb_penalty_feature_lazy": list(0.2 * COSTS)}
ALL = {"cegb_penalty_split": 0.01, **COUPLED, **LAZY, "cegb_tradeoff": 0.5}
RISING = {"monotone_constraints": [0] * (COLUMNS - 1) + [1]}


@pytest.mark.parametrize(
    "params",
    [
        SPLIT,
        COUPLED,
        LAZY,
        ALL,
        ALL | {"objective": "multiclass", "num_class": 3},
        ALL | {"objective": "binary", "bagging_fraction": 0.8, "bagging_freq": 1},
        ALL | {"feature_fraction": 0.6, "feature_fraction_bynode": 0.6},
        ALL | {"max_depth": 3, "feature_contri": list(1.5 - COSTS), "min_gain_to_split": 2},
        ALL | RISING | {"monotone_penalty": 0.8},
        ALL | RISING | {"monotone_constraints_method": "intermediate"},
    ],
    ids=lambda params: " ".join(params).replace("cegb_penalty_", ""),
)
def test_costs_give_lightgbms_trees(device, params):
    labels = table(0, len(X), params.get("objective", "regression"), COLUMNS)[1]
    options = {"num_leaves": 12, "min_data_per_group": 10, "max_bin": 31, "dataset": CATEGORICAL}
    ours = assert_same_trees(device, X, labels, 6, **options, **params)
    free = fit(X, labels, 6, **options, **params | {"cegb_tradeoff": 0})
    assert ours.feature_importance().tolist() != free.feature_importance().tolist()


def test_costs_of_nothing_change_no_bit():
    assert trees(fit(X, Y, 3, **ALL | {"cegb_tradeoff": 0})) == trees(fit(X, Y, 3))


def test_interaction_constraints_hold_when_a_feature_is_paid_for():
    groups = [[35, 34], [35, 33], [32, 33], [34, 32]]
    model = fit(X, Y, 2, interaction_constraints=groups, cegb_penalty_feature_coupled=[9] * COLUMNS)

    def check(node, above):
        assert any(above <= set(group) for group in groups)
        for side in node.keys() & {"left_child", "right_child"}:
            check(node[side], above | {node["split_feature"]})

    for tree in model.dump_model()["tree_info"]:
        check(tree["tree_structure"], set())


@pytest.mark.parametrize("name", [*COUPLED, *LAZY])
def test_each_feature_needs_a_cost(name):
    with pytest.raises(LightGBMError, match=f"{name} has 2 values, and the data has 36"):
        fit(X, Y, 1, **{name: [1, 2]})


def interrupted(placement, folder):
    """Costs and forced splits, with a checkpoint after the first of two rounds."""
    forced = {"feature": 34, "threshold": 0, "left": {"feature": 35, "threshold": 0}}
    (folder / "splits.json").write_text(json.dumps(forced))
    params = QUIET | ALL | placement | {"fs": folder / "splits.json", "num_leaves": 5}
    params |= {"max_bin": 7, "feature_fraction": 0.5, "cegb_tradeoff": 0.1}
    path, rows = folder / "run.txt", (X[:300], Y[:300])
    boost.train(params, boost.Dataset(*rows), 1, callbacks=[boost.checkpoint(path, every=1)])
    resumed = boost.train(params, boost.Dataset(*rows), 1, init_model=path)
    return trees(resumed), trees(boost.train(params, boost.Dataset(*rows), 2))


@pytest.mark.everywhere
@pytest.mark.parametrize("more", [{}, {"num_gpu": 2, "gpu_device_id_list": "0,0"}], ids=len)
def test_devices_threads_and_checkpoints_change_no_bit(device, on_cpu, tmp_path, more):
    resumed, unbroken = interrupted({"device": device, "num_threads": 3, **more}, tmp_path)
    assert resumed == unbroken == on_cpu(interrupted, {"num_threads": 1}, tmp_path)[1]


def test_folds_pay_apart(device):
    params = {**QUIET, **ALL, "num_leaves": 5, "device": device}
    whole, halves = boost.Dataset(X, Y), [np.arange(500), np.arange(500, 1000)]
    folds = boost.cv(params, whole, 2, [halves, halves[::-1]], return_cvbooster=True)["cvbooster"]
    for fold, rows in zip(folds.boosters, halves, strict=True):
        assert trees(fold) == trees(boost.train(params, whole.subset(rows), 2))
