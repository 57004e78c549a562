"""Every objective that LightGBM lacks gives one model everywhere, which LightGBM opens."""

import pickle
import zlib

import lightgbm
import numpy as np
import pandas as pd
import pytest
from boost_support import QUIET, table, trees
from test_several_gpus import TWO, with_two_gpus  # noqa: F401
from worker_threads import ROWS, across, alone, dataset

from tanglewood import boost
from tanglewood._cli.boost import main as command_line
from tanglewood.boost.basic import LightGBMError

X, Y = table(0, ROWS, columns=5)
RANDOM = np.random.default_rng(1)
WEIGHTS = np.maximum(np.linspace(0, 3, ROWS), 1)  # the first worker's count as none
TIMES = np.exp(Y / 2).round(1) + 0.1
IS_SEEN = RANDOM.random(ROWS) < 0.7
GAPS = np.where(RANDOM.random((ROWS, 3)) < [0, 0.3, 0.6], np.nan, 0)
GAPS[:60, 2] = np.nan  # all of the first worker's
COLUMNS = np.column_stack([Y, X[:, 1] - Y, X[:, 2] ** 2])
BOUNDS = {
    "label_lower_bound": TIMES * (X[:, 4] < 1),
    "label_upper_bound": np.where(IS_SEEN, TIMES * (1 + (X[:, 3] > 1)), np.inf),
}
SMALL = {**QUIET, "num_leaves": 4, "max_bin": 15, "learning_rate": 0.4, "num_threads": 1}
BAGGED = {"bagging_fraction": 0.8, "bagging_freq": 1}

# The parameters, the fields and the number of outputs.
CASES = {
    "outputs": ({"objective": "l1", "metric": "l1,r2", **BAGGED}, {"label": COLUMNS + GAPS}, 3),
    "labels": (
        {"objective": "binary", "metric": "binary,auc"},
        {"label": (COLUMNS > 0.3) + GAPS},
        3,
    ),
    "quantiles": (
        {"objective": "quantile", "alpha": [0.4, 0.5, 0.6], "metric": "quantile,l1"},
        {"label": Y},
        3,
    ),
    "normal": ({"objective": "normal", "metric": "normal,rmse"}, {"label": Y}, 2),
    "lognormal": ({"objective": "lognormal"}, {"label": TIMES}, 2),
    "negative_binomial": ({"objective": "negative_binomial"}, {"label": (4 * TIMES).round()}, 2),
    "cox": (
        {"objective": "cox", "metric": "cox,concordance"},
        {"label": np.where(IS_SEEN, TIMES, -TIMES)},
        1,
    ),
    "aft": ({"objective": "aft", "metric": "aft,concordance"}, BOUNDS, 1),
}
each_case = pytest.mark.parametrize("case", CASES)


def data_of(case, rows=slice(None), group=None, **more):
    fields = {name: values[rows] for name, values in CASES[case][1].items()}
    return dataset(group, X[rows], weight=WEIGHTS[rows], **fields, **more)


def params_of(case, **more):
    return SMALL | CASES[case][0] | more


def checksum(predictions, data):
    fields = (data.get_field(name) for name in ("label", *BOUNDS))
    seen = [predictions, *(values for values in fields if values is not None)]
    return "checksum", zlib.crc32(b"".join(values.tobytes() for values in seen)), False


def run(case, more, rows=slice(None), group=None, feval=None):
    data, history = data_of(case, rows, group), {}
    model = boost.train(
        params_of(case, **more),
        data,
        2,
        [data_of(case, rows, group, reference=data)],
        feval=feval,
        callbacks=[boost.record_evaluation(history)],
    )
    return trees(model), history, model.predict(X).tobytes()


@pytest.mark.everywhere
@each_case
def test_every_device_gives_the_same_bits(case, device, on_cpu):
    assert run(case, {"device": device, "num_threads": 2}) == on_cpu(run, case, {})


@each_case
def test_workers_give_the_same_bits(case):
    def job(rows, group):
        return run(case, {}, rows, group, checksum)

    assert across(job) == [alone(job)] * 3


def validated(case, placement):
    folds = boost.cv(
        params_of(case, **placement), data_of(case), 1, nfold=2, return_predictions=True
    )
    return {name: np.asarray(values).tobytes() for name, values in folds.items()}


@pytest.mark.parametrize("case", ["labels", "cox", "aft"])
def test_two_gpus_give_the_same_bits(case, with_two_gpus):  # noqa: F811
    assert with_two_gpus(validated, case, TWO) == with_two_gpus(validated, case, {})


@each_case
def test_folds_that_share_their_waves_give_the_same_bits(case, device, on_cpu):
    assert validated(case, {"device": device}) == on_cpu(validated, case, {})


@each_case
def test_lightgbm_opens_the_model_and_gives_its_raw_scores(case, tmp_path):
    model = boost.train(params_of(case), data_of(case), 3)
    outputs = CASES[case][2]
    assert model.predict(X).shape == ((ROWS, outputs) if outputs > 1 else (ROWS,))
    model.save_model(tmp_path / "model.txt")
    theirs = lightgbm.Booster(model_file=tmp_path / "model.txt")
    for scores in theirs.predict(X), theirs.predict(X, raw_score=True):
        np.testing.assert_array_equal(scores, model.predict(X, raw_score=True))
    for copy in boost.Booster(model_file=tmp_path / "model.txt"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(copy.predict(X), model.predict(X))
        np.testing.assert_array_equal(copy.predict(X[:1]), model.predict(X)[:1])
        assert trees(copy) == trees(model)


@each_case
def test_data_sets_keep_their_fields(case, tmp_path):
    data = data_of(case, params=SMALL).save_binary(tmp_path / "data")
    expected = trees(boost.train(params_of(case), data, 2))
    copies = boost.Dataset(tmp_path / "data"), pickle.loads(pickle.dumps(data))
    for copy in *copies, data.subset(range(ROWS)):
        assert trees(boost.train(params_of(case), copy, 2)) == expected


@each_case
def test_training_stops_early_resumes_and_continues(case, tmp_path):
    params = params_of(case, first_metric_only=True)
    unbroken = boost.train(params, data_of(case), 4)
    boost.train(params, data_of(case), 2, callbacks=[boost.checkpoint(tmp_path / "run", every=2)])
    assert trees(boost.train(params, data_of(case), 2, init_model=tmp_path / "run")) == trees(
        unbroken
    )
    if "bagging_freq" not in params:
        start = boost.train(params, data_of(case), 2)
        continued = boost.train(params, data_of(case), 2, init_model=start)
        np.testing.assert_allclose(continued.predict(X), unbroken.predict(X), 1e-5, 1e-6)

    data, history = data_of(case, slice(60, 200)), {}
    callbacks = [boost.early_stopping(2, True, verbose=False), boost.record_evaluation(history)]
    params |= {"min_data_in_leaf": 2, "learning_rate": 0.7}
    stopped = boost.train(params, data, 60, [data_of(case, slice(200, None))], callbacks=callbacks)
    losses = next(iter(history["valid_0"].values()))
    assert stopped.best_iteration == np.argmin(losses) + 1 < 58


@each_case
def test_refitting_keeps_the_objective(case):
    model = boost.train(params_of(case), data_of(case), 2)
    # LightGBM's own losses are refitted in its way, which does not give a model back.
    decay = 1.0 if case in ("outputs", "labels", "quantiles") else 0.0
    kept = model.refit(X, label_of(case), decay, weight=WEIGHTS)
    np.testing.assert_allclose(kept.predict(X), model.predict(X), 1e-5, 1e-6)
    moved = model.refit(X, label_of(case)[::-1], 0.5).predict(X)
    assert np.isfinite(moved).all() and not np.allclose(moved, model.predict(X))


def label_of(case):
    fields = CASES[case][1]
    return fields["label"] if "label" in fields else np.column_stack([*fields.values()])


@each_case
def test_the_estimators_give_the_same_model(case):
    params = params_of(case)
    kind = boost.LGBMClassifier if case == "labels" else boost.LGBMRegressor
    estimator = kind(n_estimators=3, **params)
    estimator.fit(X, label_of(case), WEIGHTS, eval_X=X[:99], eval_y=label_of(case)[:99])
    predict = estimator.predict_proba if case == "labels" else estimator.predict
    np.testing.assert_array_equal(predict(X), boost.train(params, data_of(case), 3).predict(X))
    assert estimator.evals_result_["valid_0"]


@each_case
@pytest.mark.parametrize("has_header", [True, False])
def test_the_command_line_gives_the_same_model(case, has_header, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = pd.DataFrame(label_of(case)).add_prefix("y")
    features = pd.DataFrame(X).add_prefix("x")
    frame = pd.concat([features.iloc[:, :2], labels.iloc[:, ::-1], features.iloc[:, 2:]], axis=1)
    frame.to_csv("train.csv", index=False, header=has_header)
    features.to_csv("new.csv", index=False, header=has_header)
    places = ",".join(str(frame.columns.get_loc(name)) for name in labels)
    params = params_of(case, num_iterations=3)
    given = params | {"label_column": "name:" + ",".join(labels) if has_header else places}
    arguments = [f"{name}={value}".replace(" ", "") for name, value in given.items()]
    assert command_line([*arguments, "data=train.csv", "valid=train.csv"]) == 0
    expected = boost.train(params, boost.Dataset(X, label_of(case))).predict(X)
    for path in "train.csv", "new.csv":
        assert command_line(["task=predict", f"data={path}", "input_model=LightGBM_model.txt"]) == 0
        np.testing.assert_array_equal(np.loadtxt("LightGBM_predict_result.txt"), expected)


def test_a_file_to_validate_on_may_lack_a_column_of_labels(tmp_path):
    frame = pd.DataFrame({"a": Y, "x": X[:, 0], "b": -Y})
    frame.to_csv(tmp_path / "train.csv", index=False)
    frame.assign(a=np.nan).to_csv(tmp_path / "valid.csv", index=False)
    data = boost.Dataset(tmp_path / "train.csv", params={**QUIET, "label_column": "name:b,a"})
    labels = data.create_valid(tmp_path / "valid.csv").construct().get_label()
    np.testing.assert_array_equal(labels, np.column_stack([-Y, Y * np.nan]).astype("f4"))


def test_workers_must_agree_on_the_columns():
    def job(rows, group):
        labels = COLUMNS[rows, : 2 + (rows.start == 0)]
        with pytest.raises(LightGBMError, match=r"label has \d columns here, and \d on another"):
            boost.train(SMALL, dataset(group, X[rows], labels), 1)

    across(job)


@pytest.mark.parametrize(
    ("case", "change"),
    [
        ("lognormal", {"objective": "l2"}),
        ("quantiles", {"alpha": 0.5}),
        ("cox", {"objective": "normal"}),
    ],
)
def test_the_number_of_outputs_cannot_change(case, change):
    model = boost.Booster(params_of(case), data_of(case))
    with pytest.raises(LightGBMError, match="trees in a round, and the new objective"):
        model.reset_parameter(change)
    model.update(fobj=lambda scores, _: ((scores.T - X[:, 0]).T, np.ones_like(scores)))
    assert model.num_trees() == CASES[case][2]
    assert all(np.isfinite(result.metric_value) for result in model.eval_train())
