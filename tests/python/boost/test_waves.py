"""Waves give the tree that splitting one leaf at a time gives."""

import numpy as np
import pytest
from boost_support import awkward, fit, for_objective, table, trees
from scipy import sparse

from tanglewood._core import runtime

# With no constraint in force, this method only makes the host grow one split at a time.
SERIAL = {"monotone_constraints_method": "intermediate"}
BASIC = {"monotone_constraints_method": "basic"}


def random_fit(seed, device, method, most_leaves):
    rng = np.random.default_rng(seed)
    objective = rng.choice(["regression", "regression", "binary", "multiclass"])
    rows = 6 * most_leaves
    X, y = table(seed, rows, objective)
    X = awkward(X, seed)
    if rng.random() < 0.5:
        # Whole numbers and mirrored halves make gains tie.
        X, y = np.tile(X[: rows // 2].round(), (2, 1)), np.tile(y[: rows // 2].round(), 2)
        X[:, 9] = np.arange(rows) < rows // 2
        y += 4 * X[:, 9] * (objective == "regression")
    params = for_objective(objective, rows)[0] | method
    params |= {
        "monotone_constraints": [0] * 10,
        "num_leaves": rng.integers(most_leaves // 3, most_leaves),
        "max_depth": rng.choice([-1, -1, 5, 9]),
        "min_data_in_leaf": rng.choice([1, 3]),
        "min_data_per_group": 2,
        "max_bin": 31,
        "boost_from_average": False,
        "histogram_pool_size": rng.choice([-1, 0.01]),
        "feature_fraction": rng.choice([1, 0.7]),
    }
    params |= [
        {},
        {"feature_fraction_bynode": 0.5},
        {"interaction_constraints": [[0, 1, 5, 9], [1, 2, 3, 9], [4]]},
    ][seed % 3]
    return trees(fit(X, y, 2, dataset={"categorical_feature": [5]}, device=device, **params))


@pytest.mark.parametrize(
    "seed",
    [pytest.param(seed, marks=pytest.mark.everywhere if seed < 3 else []) for seed in range(45)],
)
def test_random_trees(device, on_cpu, seed):
    most_leaves = 30 if seed < 3 else 120
    serial = on_cpu(random_fit, seed, "cpu", SERIAL, most_leaves)
    assert random_fit(seed, device, BASIC, most_leaves) == serial


@pytest.mark.parametrize("seed", [1, 3, 6, 8])
def test_trees_that_outgrow_every_first_guess(device, on_cpu, seed):
    assert random_fit(seed, device, BASIC, 9000) == on_cpu(random_fit, seed, "cpu", SERIAL, 9000)


def classes_without_dense_columns(device, kind):
    X, y = table(0, 600, "multiclass", columns=4)
    params = {"objective": "multiclass", "num_class": 3, "num_leaves": 4, "device": device}
    if kind == "wide bins":
        params |= {"max_bin": 511, "min_data_in_bin": 1}
    else:
        X = sparse.hstack([X[:, :1], sparse.random(600, 30, 0.05, random_state=0)], "csr")
        X = X[:, 1:] if kind == "sparse" else X
        params |= {"enable_bundle": False, "min_data_in_leaf": 3, "feature_fraction": 0.1}
    return trees(fit(X, y, 2, **params))


@pytest.mark.parametrize(
    "kind", [pytest.param("sparse", marks=pytest.mark.everywhere), "wide bins", "none sampled"]
)
def test_classes_that_pack_no_column(device, on_cpu, kind):
    ours = classes_without_dense_columns(device, kind)
    assert ours == on_cpu(classes_without_dense_columns, "cpu", kind)


def waves_planned(fraction):
    (planner,) = (each for each in runtime.kernel_table() if "PlanWave TwKernel" in each.text)
    before = planner.launches
    fit(*table(0, 500), 1, feature_fraction_bynode=fraction)
    return planner.launches - before


def test_a_cpu_plans_no_waves_for_samples_by_node(on_cpu):
    """Each would have one job and rewrite the order of splits, in time quadratic in the leaves."""
    assert on_cpu(waves_planned, 0.5) == 0 < on_cpu(waves_planned, 1)
