"""Uses tanglewood as installed without extras. Run it with that environment's `python -I`."""

import ctypes
import importlib.util
import json
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np

import tanglewood
from tanglewood import boost


def command(*arguments):
    program = Path(sysconfig.get_path("scripts"), "tanglewood")
    return subprocess.check_output([program, *arguments], text=True)


def check_layout():
    assert Path(tanglewood.__file__).is_relative_to(sys.prefix), tanglewood.__file__
    assert Path(tanglewood.get_include(), "tanglewood/plugin.h").is_file()
    assert ctypes.CDLL(tanglewood.get_lightgbm_library()).LGBM_NetworkFree() == 0
    assert not hasattr(tanglewood._core.metal, "emulator_library"), "this is a test build"
    for name in ("dgl", "lightgbm", "torch"):
        assert importlib.util.find_spec(name) is None, f"{name} can be imported"


def check_boosting(folder):
    X = np.random.default_rng(0).normal(size=(2000, 5))
    y = X[:, 0] * X[:, 1] > 0
    model = boost.train({"objective": "binary", "verbose": -1}, boost.Dataset(X, y), 30)
    assert np.mean((model.predict(X) > 0.5) == y) > 0.95
    model.save_model(folder / "model.txt")
    assert np.array_equal(
        boost.Booster(model_file=folder / "model.txt").predict(X), model.predict(X)
    )


def check_alias(folder):
    script = folder / "script.py"
    script.write_text("import lightgbm\nprint(lightgbm.train.__module__)\n")
    assert command("run", script).startswith("tanglewood.boost")


def check_doctor():
    backends = {each["name"]: each for each in json.loads(command("doctor", "--json"))["backends"]}
    assert backends["cpu"]["devices"][0]["checks"]
    assert backends["metal" if sys.platform == "darwin" else "cuda"]["built"]


def check_graphs_name_their_extra():
    try:
        importlib.import_module("tanglewood.graph")
    except ImportError as error:
        assert "tanglewood[graph]" in str(error), error
    else:
        raise AssertionError("tanglewood.graph was imported without torch")


if __name__ == "__main__":
    check_layout()
    with tempfile.TemporaryDirectory() as scratch:
        check_boosting(Path(scratch))
        check_alias(Path(scratch))
    check_doctor()
    check_graphs_name_their_extra()
    print(f"tanglewood {tanglewood.__version__} works as installed")
