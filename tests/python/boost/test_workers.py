"""Training across real processes, on loopback."""

import datetime
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import torch.distributed
from boost_support import QUIET, awkward, for_objective, table, trees
from distributed import Client, LocalCluster

from tanglewood import boost
from tanglewood.boost.basic import LightGBMError

ROWS = 3000
RAMP = np.linspace(0.5, 2, ROWS)
CASES = [
    ("binary", {"bagging_fraction": 0.6, "bagging_freq": 1, "metric": "auc"}),
    ("multiclass", {"feature_fraction": 0.7, "bin_construct_sample_cnt": 500}),
    ("regression", {"data_sample_strategy": "goss"}),
    ("binary", {"exact_leaf_counts": True, "weight": RAMP, "min_data_in_leaf": 200}),
    ("regression_l1", {}),
    ("lambdarank", {}),
    ("lambdarank", {"position": np.arange(ROWS) // 70 % 30}),
    (
        "binary",
        {"cegb_penalty_feature_lazy": [0.02] * 10, "cegb_penalty_feature_coupled": [9] * 10},
    ),
    ("cross_entropy_lambda", {"weight": RAMP}),
    ("quantile", {"weight": RAMP, "init_score": RAMP}),
    ("regression", {"weight": np.geomspace(1, 1e12, ROWS), "min_data_in_leaf": 0}),
]


def train_rows(make_dataset, begin, end, device):
    models = []
    for objective, extra in CASES:
        X, y = table(0, 2 * ROWS, objective)
        X = awkward(X)
        params, fields = for_objective(objective, end - begin)
        extra = dict(extra)
        for field in ("weight", "init_score", "position"):
            if field in extra:
                fields[field] = extra.pop(field)[begin:end]
        params |= {
            **extra,
            "learning_rate": 0.9,
            "num_leaves": 9,
            "early_stopping_round": 2,
            "device": device,
        }
        training = make_dataset(X[begin:end], y[begin:end], categorical_feature=[5], **fields)
        valid = training.create_valid(X[ROWS:][begin:end], y[ROWS:][begin:end], **fields)
        model = boost.train(params, training, 12, [valid])
        models.append((trees(model), model.best_iteration, dict(model.best_score["valid_0"])))
    return models


def train_frame(make_dataset, begin, end, device):
    """Each shard finds its own categories."""
    X, y = table(0, ROWS)
    y.sort()
    frame = pd.DataFrame(X).assign(kind=(-y).round().astype(int).astype(str))[begin:end]
    rows = make_dataset(frame.astype({"kind": "category"}), y[begin:end])
    model = boost.train({**QUIET, "device": device}, rows, 5)
    return trees(model), model.pandas_categorical


def train_both(*arguments):
    return train_rows(*arguments), train_frame(*arguments)


def disagree(make_dataset, begin, end, device):
    """The error, if any, for each parameter that the first worker leaves at its default."""
    X, y = table(0, ROWS)
    errors = {}
    changes = {"eta": 0.2, "exact_leaf_counts": True, "two_round": True, "gpu_memory_limit": 64}
    for name, value in changes.items():
        params = QUIET | ({name: value} if begin else {})
        try:
            boost.train(params, make_dataset(X[begin:end], y[begin:end]), 2)
        except LightGBMError as error:
            errors[name] = str(error)
    return errors


def worker(rank, cuts, meeting, device, dies, job):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    timeout = datetime.timedelta(seconds=120)
    torch.distributed.init_process_group(
        "gloo", f"file://{meeting}", timeout, world_size=len(cuts) - 1, rank=rank
    )
    if dies and rank == 1:
        os._exit(1)
    return job(boost.distributed.Dataset, cuts[rank], cuts[rank + 1], device)


def start(cuts, folder, device, dies=False, job=train_both):
    pools = [ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) for _ in cuts[1:]]
    runs = [
        p.submit(worker, i, cuts, folder / "meeting", device, dies, job)
        for i, p in enumerate(pools)
    ]
    for pool in pools:
        pool.shutdown()
    return runs


@pytest.mark.parametrize(
    "cuts",
    [[0, 700, ROWS], [0, 20, 20, 2100, ROWS], pytest.param([0, ROWS], marks=pytest.mark.slow)],
    ids=str,
)
def test_any_shards_give_one_machines_model(device, tmp_path, cuts):
    expected = train_both(boost.Dataset, 0, ROWS, "cpu")
    for run in start(cuts, tmp_path, device):
        assert run.result() == expected


def test_a_dead_worker_is_an_error_on_the_others(tmp_path):
    with pytest.raises(LightGBMError, match="Another worker has failed"):
        start([0, 700, ROWS], tmp_path, "cpu", dies=True)[0].result()


def test_workers_must_agree_on_parameters(tmp_path):
    for run in start([0, 700, ROWS], tmp_path, "cpu", job=disagree):
        errors = run.result()
        assert errors.keys() == {"eta", "exact_leaf_counts"}
        assert "must agree on learning_rate" in errors["eta"]
        assert "must agree on exact_leaf_counts" in errors["exact_leaf_counts"]


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


def test_dask_classifier(client):
    X, y = table(0, ROWS, "multiclass")
    order = np.argsort(y)  # so that neither worker sees every class
    X, y = X[order], y[order] * 10
    options = {"n_estimators": 10, "class_weight": "balanced", **QUIET}
    dX, dy = da.from_array(X, (700, 5)), da.from_array(y, 700)
    own = {"eval_metric": lambda y, p: ("median", np.median(p[y == 1, 1]), True)}
    model = boost.DaskLGBMClassifier(client=client, **options)
    model.fit(dX, dy, eval_X=dX, eval_y=dy, **own)
    local = boost.LGBMClassifier(**options).fit(X, y, eval_X=X.copy(), eval_y=y, **own)
    assert trees(model.booster_) == trees(local.booster_)
    assert model.evals_result_ == local.evals_result_
    assert model.client_ is client
    assert np.array_equal(model.predict(dX).compute(), local.predict(X))
    assert np.array_equal(model.predict_proba(dX).compute(), model.to_local().predict_proba(X))


def test_dask_regressor_on_frames(client):
    X, y = table(0, ROWS)
    frame = pd.DataFrame(X).add_prefix("x").assign(kind=pd.Categorical(np.sign(y)))
    parts = dd.from_pandas(frame, 3)
    model = boost.DaskLGBMRegressor(n_estimators=10, **QUIET)
    model.fit(parts, dd.from_pandas(pd.Series(y), 3))
    local = boost.LGBMRegressor(n_estimators=10, **QUIET).fit(frame, y)
    assert np.array_equal(model.predict(parts).compute(), local.predict(frame))


def test_dask_with_an_empty_shard_of_a_frame(client):
    X, y = table(0, ROWS)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y, row=range(ROWS))
    parts, kept = dd.from_pandas(frame, 2).query("row < 1000"), frame[:1000]
    model = boost.DaskLGBMRegressor(n_estimators=5, **QUIET).fit(parts[["x0", "x1"]], parts.y)
    local = boost.LGBMRegressor(n_estimators=5, **QUIET).fit(kept[["x0", "x1"]], kept.y)
    assert trees(model.booster_) == trees(local.booster_)


def test_dask_ranker(client):
    X, y = table(0, ROWS, "lambdarank")
    group = np.full(ROWS // 20, 20)
    model = boost.DaskLGBMRanker(n_estimators=5, **QUIET)
    model.fit(da.from_array(X, 1000), da.from_array(y, 1000), group=da.from_array(group, 50))
    local = boost.LGBMRanker(n_estimators=5, **QUIET).fit(X, y, group=group)
    assert trees(model.booster_) == trees(local.booster_)


def test_a_fault_on_one_dask_worker_is_an_error(client):
    X, y = table(0, ROWS)
    y[-1] = np.nan
    with pytest.raises(LightGBMError, match="label must be finite"):
        boost.DaskLGBMRegressor(**QUIET).fit(da.from_array(X, 1500), da.from_array(y, 1500))
