"""The folds of `cv` share their waves on a GPU, and grow the trees that each would alone."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from boost_support import QUIET, awkward, fit, for_objective, table, trees
from call_sequences import BAGGING
from scipy import sparse
from sklearn.model_selection import StratifiedKFold

import tanglewood
from tanglewood import boost
from tanglewood.boost._training.folds import make_folds

ROWS = 240
SMALL = {"num_leaves": 5, "min_data_in_leaf": 3, "min_data_per_group": 3, "max_bin": 15}


def problem(device, objective="regression", options=None, weight=None):
    X, y = table(0, ROWS, objective)
    params, fields = for_objective(objective, ROWS)
    params |= SMALL | {"device": device} | (options or {})
    X = sparse.csr_matrix(awkward(X))
    return params, boost.Dataset(X, y, weight=weight, categorical_feature=[5], **fields)


def outcome(params, data, rounds=4, **arguments):
    arguments = {"nfold": 3, "stratified": False, "eval_train_metric": True} | arguments
    found = boost.cv(params, data, rounds, return_cvbooster=True, **arguments)
    return [trees(booster) for booster in found.pop("cvbooster").boosters], found


def with_options(device, objective, options):
    return outcome(*problem(device, objective, options))


@pytest.mark.parametrize(
    ("objective", "options"),
    [
        pytest.param(
            "multiclass",
            {"feature_fraction": 0.6, "extra_trees": True, **BAGGING},
            marks=pytest.mark.everywhere,
        ),
        ("regression", {}),
        ("regression", {"boost_from_average": False, "min_gain_to_split": 40}),
        ("regression", {"data_sample_strategy": "goss", "learning_rate": 0.5}),
        ("regression", {"boosting": "dart", "skip_drop": 0, "drop_rate": 0.5}),
        ("regression", {"boosting": "rf", **BAGGING}),
        ("regression", {"interaction_constraints": [[0, 1], [1, 2, 3]]}),
        ("regression", {"monotone_constraints": [1] + [0] * 9, "exact_leaf_counts": True}),
        ("regression", {"feature_fraction_bynode": 0.5}),
        ("quantile", BAGGING),
        ("binary", {"is_unbalance": True, "metric": "auc"}),
        ("rank_xendcg", {}),
    ],
    ids=str,
)
def test_options(device, on_cpu, objective, options):
    assert with_options(device, objective, options) == on_cpu(
        with_options, "cpu", objective, options
    )


def rows_of_any_kind(device):
    rows = np.arange(ROWS)
    growing = [(rows[:end], rows[end : end + 30]) for end in (4, 60, 200)]
    repeated = [(rows // 2, rows[150:]), (rows[100:], rows[:100])]
    return [outcome(*problem(device), folds=folds) for folds in (growing, repeated)]


def one_heavy_row(device):
    weight = np.where(np.arange(ROWS) == 7, 1e12, 1)
    return outcome(*problem(device, options={"min_data_in_leaf": 0}, weight=weight))


def one_rare_class(device):
    params, data = problem(device, "multiclass", {"num_class": 4})
    return outcome(params, data.set_label(np.r_[3, data.label[1:]]))


def changed_between_rounds(device):
    def meddle(env):
        first, second, third = env.model.boosters
        if env.iteration == 1:
            second.rollback_one_iter()
        elif env.iteration == 2:
            first.train_set.set_label(first.train_set.get_label() + 1)
        elif env.iteration == 3:
            env.model.reset_parameter({"num_leaves": 7})
        elif env.iteration == 5:
            third.update()
        elif env.iteration == 6:
            third.reset_parameter({"num_leaves": 3})

    schedule = boost.reset_parameter(learning_rate=lambda i: 1 / (i + 2))
    return [
        outcome(*problem(device, options=BAGGING), 9, callbacks=[meddle]),
        outcome(*problem(device, options={"feature_fraction": 0.5}), callbacks=[schedule]),
    ]


def continued(device):
    start = fit(*table(1, ROWS), 2, **SMALL)
    return outcome(*problem(device), init_model=start)


def preprocessed(device):
    def reweight(own, held_out, params):
        return own.set_weight(1 + np.arange(own.construct().num_data()) % 3), held_out, params

    def penalise(own, held_out, params):
        return own, held_out, params | {"lambda_l2": own.used_indices[-1] % 7 + own.used_indices[0]}

    return [outcome(*problem(device), fpreproc=change) for change in (reweight, penalise)]


def trained_further_in_threads(device):
    def go_on(booster):
        booster.update()
        booster.update()
        return trees(booster), booster.eval_valid()

    stop = boost.early_stopping(1, min_delta=100.0, verbose=False)
    found = boost.cv(*problem(device), stratified=False, callbacks=[stop], return_cvbooster=True)
    boosters = found.pop("cvbooster").boosters
    boosters.pop().free_dataset()
    with ThreadPoolExecutor() as pool:
        return list(pool.map(go_on, boosters))


@pytest.mark.parametrize(
    "run",
    [
        rows_of_any_kind,
        one_heavy_row,
        one_rare_class,
        changed_between_rounds,
        continued,
        preprocessed,
        trained_further_in_threads,
    ],
)
def test_odd_uses(device, on_cpu, run):
    assert run(device) == on_cpu(run, "cpu")


def test_an_error_names_a_row_of_its_fold(device):
    params, data = problem(device, options={"boost_from_average": False})
    is_large = np.arange(ROWS) == 200
    data.set_label(np.where(is_large, 1e30, 0)).set_weight(np.where(is_large, 1e30, 1))
    rows = np.arange(ROWS)
    with pytest.raises(boost.basic.LightGBMError, match="gradient of row 100 is"):
        boost.cv(params, data, 2, folds=[(rows[:100], rows[100:]), (rows[100:], rows[:100])])


def test_a_fold_outlives_the_others(device):
    found = boost.cv(*problem(device), 2, nfold=2, stratified=False, return_cvbooster=True)
    first, second = found.pop("cvbooster").boosters
    del second
    first.update()
    assert first.current_iteration() == 3


@pytest.mark.everywhere
def test_a_round_of_five_folds_costs_one_wait_and_few_more_launches_than_one_fit(device):
    def per_round(run, **arguments):
        def count(env):
            counters = tanglewood.counters().values()
            counts.append([sum(each[name] for each in counters) for name in ("waits", "launches")])

            if env.iteration == 0 and run is boost.cv:
                env.model.update()  # which must not end the sharing

        counts = []
        run(*problem(device, options={"num_leaves": 8}), 9, callbacks=[count], **arguments)
        return np.median(np.diff(counts[2:-2], axis=0), axis=0)

    waits, launches = per_round(boost.cv, stratified=False)
    assert waits <= 1
    if waits > 0:  # a CPU never waits, and gains nothing by sharing
        assert launches < 3 * per_round(boost.train)[1]


@pytest.mark.parametrize("seed", range(12))
def test_stratified_folds_are_those_of_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    count, shuffle = int(rng.integers(2, 7)), seed % 3 != 0
    classes = rng.choice(np.arange(-9, 300), rng.integers(1, 9), replace=False)
    y = rng.permutation(classes.repeat(rng.integers(count, 60, len(classes))))
    y *= 1000 if seed == 11 else 1
    data = boost.Dataset(rng.random((len(y), 2)), y, params=QUIET).construct()
    splitter = StratifiedKFold(count, shuffle=shuffle, random_state=seed if shuffle else None)
    found = make_folds(data, {}, count, True, shuffle, seed)
    for ours, theirs in zip(found, splitter.split(y, y), strict=True):
        assert [rows.tolist() for rows in ours] == [rows.tolist() for rows in theirs]


def test_labels_that_cannot_be_stratified():
    X, y = table(0, ROWS)
    with pytest.raises(ValueError, match="continuous"):
        boost.cv(QUIET, boost.Dataset(X, y), 1)
    with pytest.warns(UserWarning, match="least populated class"):
        boost.cv(QUIET, boost.Dataset(X, np.arange(ROWS) < 2), 1)
