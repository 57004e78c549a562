"""Ranking with the positions at which rows were shown."""

import base64
import pickle

import lightgbm
import numpy as np
import pytest
from boost_support import QUIET, assert_agree, fit, table, trees

from tanglewood import boost
from tanglewood.boost.basic import LightGBMError

ROWS = 1200
X, GRADES = table(0, ROWS, "lambdarank", columns=5)
PLACES = np.arange(ROWS) % 20 // 4
POSITIONS = 70 - 9 * PLACES**2
Y = GRADES * (np.random.default_rng(1).random(ROWS) < 1 / (1 + PLACES))
FIELDS = {"group": [20] * (ROWS // 20), "position": POSITIONS}
PARAMS = {**QUIET, "objective": "lambdarank", "num_leaves": 6, "learning_rate": 0.5}


def ranked(data, rounds=3, **arguments):
    return trees(boost.train(PARAMS, data, rounds, **arguments))


def dataset(**fields):
    return boost.Dataset(X, Y, params=QUIET, **FIELDS | fields)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"lambdarank_position_bias_regularization": 0.05, "weight": np.linspace(1, 3, ROWS)},
        {"bagging_fraction": 0.8, "bagging_freq": 1},
        {"boosting": "dart", "skip_drop": 0},
        {"boosting": "rf", "feature_fraction": 0.6},
        {"objective": "rank_xendcg"},
    ],
    ids=" ".join,
)
def test_positions_give_lightgbms_scores(device, params):
    params = PARAMS | params
    fields = FIELDS | {"weight": params.pop("weight", None)}
    ours = fit(X, Y, 4, boost, fields, device=device, **params)
    theirs = fit(X, Y, 4, lightgbm, fields, num_threads=1, **params)
    assert_agree(ours.predict(X), theirs.predict(X), 1e-5)
    has_biases = params["objective"] == "lambdarank" and params.get("boosting") != "rf"
    plain = fit(X, Y, 4, boost, fields | {"position": None}, **params)
    assert (trees(ours) != trees(plain)) == has_biases


def interrupted(placement, path):
    params = PARAMS | placement | {"max_bin": 7, "num_leaves": 3}
    boost.train(params, dataset(), 1, callbacks=[boost.checkpoint(path, every=1)])
    resumed = boost.train(params, dataset(), 1, init_model=path)
    return trees(resumed), trees(boost.train(params, dataset(), 2))


@pytest.mark.everywhere
@pytest.mark.parametrize("more", [{}, {"num_gpu": 2, "gpu_device_id_list": "0,0"}], ids=len)
def test_devices_threads_and_checkpoints_keep_the_biases(device, on_cpu, tmp_path, more):
    path = tmp_path / "run.txt"
    resumed, unbroken = interrupted({"device": device, "num_threads": 3, **more}, path)
    assert resumed == unbroken == on_cpu(interrupted, {"num_threads": 1}, path)[1]


def test_a_round_that_is_started_and_dropped_takes_no_step(device):
    data = dataset()
    booster = boost.Booster({**PARAMS, "device": device}, data)
    for _ in range(3):
        booster.update()
        booster.reset_parameter({"lambda_l2": 1})
        booster.reset_parameter({"lambda_l2": 0})
        data.set_label(Y)
    assert trees(booster) == ranked(dataset())


def test_the_field_is_numbered_and_follows_its_rows():
    data = dataset(free_raw_data=False).construct()
    assert data.get_position().dtype == np.int32
    assert data.get_field("position").tolist() == PLACES.tolist()
    part = data.subset(range(4, 24)).construct()
    assert part.get_position().tolist() == (np.arange(20) // 4).tolist()
    assert ranked(pickle.loads(pickle.dumps(data))) == ranked(data)
    assert data.set_categorical_feature([]).construct().get_position().tolist() == PLACES.tolist()
    assert data.set_field("position", None).get_position() is None
    assert ranked(data) == ranked(dataset(position=None))


def test_continued_training_uses_the_positions():
    start = boost.train(PARAMS, dataset(), 1)
    assert ranked(dataset(), init_model=start) != ranked(dataset(position=None), init_model=start)


@pytest.mark.parametrize(
    ("position", "message"),
    [
        (POSITIONS[1:], r"Positions size \(1199\)"),
        (POSITIONS + 0.5, "whole numbers"),
        (POSITIONS + 2**32, "of 32 bits"),
        (np.full(ROWS, np.nan), "whole numbers"),
    ],
)
def test_bad_positions_are_refused(position, message):
    with pytest.raises(LightGBMError, match=message):
        dataset(position=position).construct()


@pytest.mark.parametrize(
    ("form", "encoding"), [("{}", "utf-8"), ("{:.18e}", "utf-16"), ("page 1, n°{}", "utf-8-sig")]
)
def test_a_file_beside_the_table_gives_positions(tmp_path, form, encoding):
    np.savetxt(tmp_path / "t.csv", np.column_stack([Y, X]), delimiter=",")
    np.savetxt(tmp_path / "t.csv.query", FIELDS["group"])
    lines = "".join(form.format(position) + "\n" for position in POSITIONS)
    (tmp_path / "t.csv.position").write_text(lines + "\n", encoding, newline="\r\n")
    assert ranked(boost.Dataset(tmp_path / "t.csv")) == ranked(dataset())
    (tmp_path / "t.csv.position").write_text("position\n" + lines, encoding)
    with pytest.raises(LightGBMError, match=r"Positions size \(1201\)"):
        boost.Dataset(tmp_path / "t.csv").construct()


def test_a_file_holds_positions_beside_the_values_for_linear_trees(tmp_path):
    params = PARAMS | {"linear_tree": True}
    data = boost.Dataset(X, Y, params=params, **FIELDS).save_binary(tmp_path / "rows.bin")
    opened = boost.Dataset(tmp_path / "rows.bin")
    assert trees(boost.train(params, opened, 3)) == trees(boost.train(params, data, 3))


@pytest.mark.parametrize(("position", "version"), [(None, 1), (POSITIONS, 2)])
def test_files_get_the_earliest_version_that_holds_them(tmp_path, position, version):
    data, path = dataset(position=position), tmp_path / "file"
    data.save_binary(path)
    assert path.read_bytes().removeprefix(b"tanglewood data\n")[0] == version
    assert ranked(boost.Dataset(path)) == ranked(data)
    ranked(data, callbacks=[boost.checkpoint(path, every=3)])
    line = path.read_text().partition("\ncheckpoint:")[2].splitlines()[0]
    assert base64.b64decode(line)[0] == version
