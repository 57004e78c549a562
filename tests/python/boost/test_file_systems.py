"""Names and open files, which each operating system treats in its own way."""

import json
import mmap
import os
import sys
import tempfile

import c_abi
import numpy as np
import pandas as pd
import pytest

from tanglewood import boost

QUIET = {"verbosity": -1}
X = np.random.default_rng(0).normal(size=(300, 3))
FRAME = pd.DataFrame({"y": X[:, 0] * X[:, 1], "a": X[:, 0], "b": X[:, 1], "c": X[:, 2]})


def trees(model):
    return model.model_to_string().partition("end of trees")[0]


@pytest.fixture
def folder(tmp_path):
    """No one code page has all of its letters, and one of them takes two units of UTF-16."""
    (tmp_path / "é 数据 Ж 🌲 [1]").mkdir()
    return tmp_path / "é 数据 Ж 🌲 [1]"


def test_every_kind_of_file_may_lie_outside_ascii(folder):
    FRAME.to_csv(folder / "表.csv", index=False)
    FRAME.to_parquet(folder / "表.parquet")
    (folder / "ü.json").write_text(json.dumps({"feature": 2, "threshold": 0.5}))
    params = {**QUIET, "header": True, "forcedsplits_filename": str(folder / "ü.json")}
    boost.Dataset(folder / "表.csv", params=params).save_binary(folder / "表.bin")
    saving = boost.checkpoint(folder / "Ж.checkpoint", 1)
    models = [
        boost.train(params, boost.Dataset(folder / f"表.{kind}"), 2, callbacks=[saving])
        for kind in ("csv", "parquet", "bin")
    ]
    models[0].save_model(folder / "模型.txt")
    models += [boost.Booster(model_file=folder / name) for name in ("模型.txt", "Ж.checkpoint")]
    assert len({model.predict(X).tobytes() for model in models}) == 1
    assert models[0].dump_model()["tree_info"][0]["tree_structure"]["split_feature"] == 2
    assert len(list(folder.iterdir())) == 6


def test_the_c_abi_takes_names_in_utf_8(folder):
    boost.train(QUIET, boost.Dataset(X, FRAME.y), 2).save_model(folder / "模型.txt")
    rounds, handle = np.zeros(1, np.int32), np.zeros(1, np.uintp)
    c_abi.call("BoosterCreateFromModelfile", folder / "模型.txt", rounds, handle)
    c_abi.call("BoosterSaveModel", int(handle[0]), 0, -1, 0, folder / "ü.txt")
    c_abi.call("BoosterFree", int(handle[0]))
    assert boost.Booster(model_file=folder / "ü.txt").num_trees() == 2


def test_a_missing_file_is_named_in_its_own_letters(folder):
    with pytest.raises(FileNotFoundError, match="数据 Ж 🌲.*表.csv"):
        boost.Dataset(folder / "表.csv").construct()


def test_a_file_that_is_open_is_saved_over(tmp_path):
    data = boost.Dataset(X, FRAME.y, params=QUIET)
    model = boost.train(QUIET, data, 2)
    descriptor, name = tempfile.mkstemp(dir=tmp_path)
    try:
        os.write(descriptor, bytes(1_000_000))
        model.save_model(name)
        assert trees(boost.Booster(model_file=name)) == trees(model)
        with open(name, "rb"):
            data.save_binary(name)
        assert trees(boost.train(QUIET, boost.Dataset(name), 2)) == trees(model)
    finally:
        os.close(descriptor)
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.skipif(sys.platform != "win32", reason="elsewhere a save never overwrites")
@pytest.mark.parametrize("kind", ["model", "data set"])  # Python writes the one, and C++ the other
def test_an_overwrite_that_fails_keeps_the_new_contents_and_names_them(tmp_path, kind):
    data, path, control = boost.Dataset(X, FRAME.y, params=QUIET), tmp_path / "a", tmp_path / "b"
    save = boost.train(QUIET, data, 2).save_model if kind == "model" else data.save_binary
    save(control)
    path.write_bytes(bytes(100_000))
    with (
        path.open("r+b") as file,
        mmap.mmap(file.fileno(), 0),  # a mapped file cannot be cut short
        pytest.raises(boost.basic.LightGBMError, match=r"new contents are in .*\.whole"),
    ):
        save(path)
    [kept] = set(tmp_path.iterdir()) - {path, control}
    assert kept.read_bytes() == control.read_bytes()


def test_a_model_has_the_same_line_ends_everywhere(tmp_path):
    model = boost.train(QUIET, boost.Dataset(X, FRAME.y), 2).save_model(tmp_path / "model.txt")
    assert (tmp_path / "model.txt").read_bytes() == model.model_to_string().encode()
