"""Custom metrics, `refit` and checkpoints across workers, which here are threads with gloo."""

import zlib

import numpy as np
import pandas as pd
import pytest
from boost_support import QUIET, fit, for_objective, table, trees
from worker_threads import ROWS, across, alone, dataset

from tanglewood import boost
from tanglewood.boost.basic import LightGBMError

SMALL = {**QUIET, "num_leaves": 5, "min_data_in_leaf": 5, "num_threads": 1}
# The first worker's are all 1, and so count as none.
WEIGHTS = np.maximum(np.linspace(0, 3, ROWS), 1)
BOOSTERS = {
    "dart": {"boosting": "dart", "skip_drop": 0, "drop_rate": 0.5},
    "rf": {"boosting": "rf", "bagging_fraction": 0.6, "bagging_freq": 1},
    "goss": {"data_sample_strategy": "goss", "learning_rate": 0.6},
    "quantised": {"use_quantized_grad": True, "quant_train_renew_leaf": True},
}


def checksums(predictions, data):
    """Differs if anything that a metric can see does, be it only in the order of the rows."""
    seen = {
        "predictions": predictions,
        **{name: data.get_field(name) for name in ("label", "weight", "group", "init_score")},
        "shape": [*predictions.shape, data.num_data(), data.num_feature()],
    }
    return [(k, zlib.crc32(np.asarray(v, float).tobytes()), False) for k, v in seen.items()]


def spoiler(predictions, data):
    predictions[:] = 0
    return "first label", data.get_label()[0], True


@pytest.mark.parametrize(
    ("objective", "start"), [("binary", None), ("multiclass", "model"), ("lambdarank", "scores")]
)
def test_custom_metrics_see_the_whole_table(device, objective, start):
    X, y = table(0, ROWS, objective)
    params = SMALL | for_objective(objective, ROWS)[0] | {"device": device}
    params |= {"metric": "auc"} if objective == "binary" else {}
    first = fit(X, y, 2, **params) if start == "model" else None

    def job(rows, group):
        fields = for_objective(objective, len(y[rows]))[1] | {"weight": WEIGHTS[rows]}
        fields |= {"init_score": X[rows, 9]} if start == "scores" else {}
        data = dataset(group, X[rows], y[rows], **fields)
        valid = data.create_valid(X[::-1][rows], y[::-1][rows], **fields)
        record = boost.record_evaluation(history := {})
        boost.train(
            params, data, 2, [data, valid], None, [spoiler, checksums], first, False, [record]
        )
        return history

    expected = alone(job)
    assert len(set(expected["valid_1"]["predictions"])) == 2
    assert across(job) == [expected] * 3


def test_all_stop_where_the_first_workers_metric_says():
    X, y = table(0, ROWS)

    def job(rows, group):
        values = iter([3, 1, 2, 2] if group.rank() == 0 else [9, 8, 7, 6])
        data = dataset(group, X[rows], y[rows])
        params = SMALL | {"metric": "none", "early_stopping_round": 1}
        valid = data.create_valid(X[rows], y[rows])
        model = boost.train(params, data, 4, valid, feval=lambda *_: ("own", next(values), False))
        return model.best_iteration

    assert across(job) == [2] * 3


@pytest.mark.parametrize(
    ("objective", "by_reference"),
    [
        ("binary", True),
        pytest.param("multiclass", True, marks=pytest.mark.slow),
        ("lambdarank", False),
    ],
)
def test_refit_gives_one_machines_model(device, objective, by_reference):
    def frame(X):
        return pd.DataFrame(X).assign(kind=pd.Categorical(np.where(X[:, 0] > 0, "up", "down")))

    X, y = table(0, ROWS, objective)
    params, fields = for_objective(objective, ROWS)
    model = fit(frame(X), y, 3, dataset=fields, **SMALL | params, path_smooth=2, device=device)
    X, y = table(1, ROWS, objective)
    X = frame(X)

    def job(rows, group):
        fields = for_objective(objective, len(y[rows]))[1] | {"weight": WEIGHTS[rows] ** 20}
        how = {"reference": dataset(group, X[rows])} if by_reference else {"process_group": group}
        refitted = model.refit(X[rows], y[rows], 0.3, **fields, **how)
        return trees(refitted), refitted.eval_train()

    expected = alone(job)
    assert expected[0] != trees(model)
    assert across(job) == [expected] * 3


@pytest.mark.parametrize(
    "booster", [pytest.param(b, marks=[] if b == "dart" else pytest.mark.slow) for b in BOOSTERS]
)
def test_a_checkpoint_resumes_with_any_shards(device, tmp_path, booster):
    X, y = table(0, ROWS, "multiclass")
    params = SMALL | for_objective("multiclass", ROWS)[0] | BOOSTERS[booster]
    params |= {"device": device, "num_leaves": 3}

    def run(name, rounds, start=None):
        def job(rows, group):
            data, saving = dataset(group, X[rows], y[rows]), boost.checkpoint(tmp_path / name, 1)
            model = boost.train(params, data, rounds, init_model=start, callbacks=[saving])
            return trees(model)

        return job

    alone(run("alone", 4))
    across(run("across", 4))
    assert (tmp_path / "across").read_text() == (tmp_path / "alone").read_text()
    unbroken = alone(run("unbroken", 6))
    assert across(run("across", 2, tmp_path / "across"), [0, 0, 250, ROWS]) == [unbroken] * 3
    # The scores too, whose last bits the trees would not show.
    alone(run("alone", 2, tmp_path / "alone"))
    assert (tmp_path / "across").read_text() == (tmp_path / "alone").read_text()


def test_one_worker_may_save_plain_boosting_and_num_gpu_is_no_error(tmp_path):
    X, y = table(0, ROWS)

    def job(rows, group):
        saving = [boost.checkpoint(tmp_path / "run.txt", 2)] if group.rank() == 0 else []
        data = dataset(group, X[rows], y[rows])
        return trees(boost.train(SMALL | {"num_gpu": 2}, data, 2, callbacks=saving))

    assert across(job) == [trees(boost.Booster(model_file=tmp_path / "run.txt"))] * 3


def test_calls_that_would_hang_the_workers_are_errors(tmp_path):
    X, y = table(0, ROWS)
    models = [fit(X, sign * y, 2, **SMALL) for sign in (1, -1)]

    def job(rows, group):
        data, is_first = dataset(group, X[rows], y[rows]), group.rank() == 0
        with pytest.raises(LightGBMError, match="must agree on whether there is a feval"):
            boost.train(SMALL, data, 2, [data], feval=spoiler if is_first else None)
        saving = [boost.checkpoint(tmp_path / "run.txt", 1)] if is_first else []
        with pytest.raises(LightGBMError, match="must agree on how often to save checkpoints"):
            boost.train(SMALL | BOOSTERS["dart"], data, 2, callbacks=saving)
        with pytest.raises(LightGBMError, match="must refit the same model"):
            models[is_first].refit(X[rows], y[rows], process_group=group)
        with pytest.raises(LightGBMError, match="reference must be a distributed.Dataset"):
            models[0].refit(X[rows], y[rows], reference=boost.Dataset(X), process_group=group)

    across(job)


@pytest.mark.parametrize("objective", ["regression_l1", "quantile", "mape", "cross_entropy_lambda"])
def test_a_worker_whose_weights_are_all_1(objective):
    X, y = table(0, ROWS, objective)

    def job(rows, group):
        data = dataset(group, X[rows], y[rows], weight=WEIGHTS[rows])
        return trees(boost.train(SMALL | {"objective": objective}, data, 2))

    assert across(job) == [alone(job)] * 3
