"""Packages that look for LightGBM by name, and the logs and parameters that they rely on."""

import ctypes
import json
from importlib.util import find_spec

import lightgbm
import pytest
from boost_support import QUIET, fit, table, trees

from tanglewood import boost
from tanglewood.boost import basic

X, Y = table(0, 200)


def test_a_model_is_dumped_as_onnxmltools_asks_for_it():
    model = fit(X, Y, 3)

    def dump(room):
        buffer, needed = ctypes.create_string_buffer(b"?" * room + b"!"), ctypes.c_int64()
        numbers = map(ctypes.c_int, (1, 1, basic._FEATURE_IMPORTANCE_TYPE_MAPPER["gain"]))
        out = ctypes.byref(needed), ctypes.c_char_p(ctypes.addressof(buffer))
        dump_model = basic._LIB.LGBM_BoosterDumpModel
        basic._safe_call(dump_model(model._handle, *numbers, ctypes.c_int64(room), *out))
        assert buffer.raw[room:] == b"!\0"
        return needed.value, buffer.value

    size, _ = dump(8)
    assert json.loads(dump(size)[1]) | {"pandas_categorical": None} == model.dump_model(
        1, 1, "gain"
    )
    with pytest.raises(AttributeError, match="has no LGBM_BoosterFree"):
        basic._LIB.LGBM_BoosterFree(model._handle)


def test_parameters_have_lightgbms_names_in_its_order():
    ours, theirs = basic._ConfigAliases, lightgbm.basic._ConfigAliases
    assert theirs._get_all_param_aliases().items() <= ours._get_all_param_aliases().items()
    for method in "get", "get_by_alias":
        asked = "eta", "num_leaves", "unknown"
        assert getattr(ours, method)(*asked) == getattr(theirs, method)(*asked)


@pytest.mark.parametrize(
    "params",
    [
        {"num_machines": 4, "tree_learner": "voting_parallel", "top_k": 3, "pre_partition": True},
        {"num_machines": 2, "machine_list_file": "absent.txt"},
        {"num_gpu": 8, "gpu_platform_id": 3, "gpu_device_id": 9, "gpu_use_dp": True},
        {"force_col_wise": True, "force_row_wise": True, "histogram_pool_size": 1e-6},
        {"is_enable_sparse": False, "enable_bundle": False, "two_round": True, "num_threads": -7},
    ],
    ids=str,
)
def test_parameters_of_speed_change_nothing(params):
    assert trees(fit(X, Y, 2, **params)) == trees(fit(X, Y, 2))


def test_a_list_of_machines_is_not_passed_over():
    """Each machine would learn from its own rows alone."""
    with pytest.raises(basic.LightGBMError, match="machine_list_filename with num_machines=2"):
        fit(X, Y, num_machines=2, tree_learner="data", machine_list_file="machines.txt")


@pytest.mark.parametrize(
    ("params", "count"),
    [
        ({"max_depth": 5}, 1),
        ({"max_depth": 100}, 1),
        ({"max_depth": 4}, 0),
        ({"max_depth": -1}, 0),
        ({"max_depth": 5, "max_leaves": 31}, 0),
        ({"max_depth": 5, **QUIET}, 0),
    ],
    ids=str,
)
def test_a_depth_that_the_default_leaves_cannot_fill_is_warned_of(capsys, params, count):
    boost.train({"verbosity": 0} | params, boost.Dataset(X, Y), 1)
    assert capsys.readouterr().out.count("without explicitly setting 'num_leaves'") == count


SETUP = """
import lightgbm as lgb, numpy as np
assert "tanglewood" in lgb.__file__
X = np.random.default_rng(0).normal(size=(2000, 4)).astype(np.float32)
X[::7, 1], X[:, 3] = np.nan, np.digitize(X[:, 3], [-1, 0, 1])
y = X[:, 0] + np.nan_to_num(X[:, 1]) * X[:, 2] + X[:, 3] % 2
booster = lgb.train({"verbose": -1}, lgb.Dataset(X, y, categorical_feature=[3]), 100)
classifier = lgb.LGBMClassifier(n_estimators=5, verbose=-1).fit(X, np.digitize(y, [0, 1]))
"""
PROGRAMS = {
    "onnxmltools onnxruntime": """
from onnxmltools.convert.common.data_types import FloatTensorType
def run(model, **options):
    types = [("x", FloatTensorType([None, 4]))]
    graph = onnxmltools.convert_lightgbm(model, initial_types=types, **options)
    return onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"x": X})
np.testing.assert_allclose(run(booster)[0].ravel(), booster.predict(X), atol=1e-4)
np.testing.assert_allclose(run(classifier, zipmap=False)[1], classifier.predict_proba(X), atol=1e-5)
""",
    "shap": """
for model in booster, classifier:
    explained = shap.TreeExplainer(model)(X[:50])
    total = explained.values.sum(1) + explained.base_values
    np.testing.assert_allclose(total, model.predict(X[:50], raw_score=True), atol=1e-6)
pairs = shap.TreeExplainer(classifier).shap_interaction_values(X[:50])
np.testing.assert_allclose(pairs.sum(2), explained.values, atol=1e-6)
""",
    "treelite": """
found = treelite.gtil.predict(treelite.frontend.from_lightgbm(booster), X.astype(float))
np.testing.assert_allclose(found.ravel(), booster.predict(X), atol=1e-9)
""",
    "miceforest": """
import pandas as pd
whole = pd.DataFrame({"a": X[:, 0], "b": 2 * X[:, 0], "c": X[:, 2]})
holed = whole.assign(b=whole.b.mask(whole.index % 5 == 0))
kernel = miceforest.ImputationKernel(holed, mean_match_candidates=0, random_state=0)
kernel.mice(1, min_child_samples=3)
assert np.corrcoef(kernel.complete_data().b[::5], whole.b[::5])[0, 1] > 0.9
""",
}


@pytest.mark.slow
@pytest.mark.parametrize("packages", PROGRAMS)
def test_a_tool_works_under_the_alias(python, packages):
    names = packages.split()
    if not all(map(find_spec, names)):
        pytest.skip(f"could not import {packages}")
    code = f"import {', '.join(names)}" + SETUP + PROGRAMS[packages]
    python("-m", "tanglewood", "run", "--only", "lightgbm", "-c", code)
