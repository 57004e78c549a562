"""Changing and reading a data set, against LightGBM doing the same."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
from boost_support import QUIET, assert_agree, awkward, fit, table, trees
from scipy import sparse

from tanglewood import boost
from tanglewood.boost.basic import LightGBMError

LIBRARIES = boost, lightgbm
X, Y = table(0, 300)
X = awkward(X)
Y += 2 * (X[:, 5] % 2)  # so that the trees split on categories
FORMS = [np.asarray, sparse.csr_matrix, pd.DataFrame]


def dataset(library, data=X, label=Y, **options):
    return library.Dataset(data, label, params=dict(QUIET), **options)


def predictions(library, data):
    return library.train(QUIET, data, 3).predict(X)


def test_added_features_train_as_one_table(device):
    params = {**QUIET, "device": device, "min_data_per_group": 5}
    left = boost.Dataset(X[:, :3], Y, feature_name=[*"abc"], params=params)
    right = boost.Dataset(X[:, 3:], None, None, None, None, None, [*"defghij"], [2], params)
    model = boost.train(params, left.construct().add_features_from(right.construct()), 5)
    whole = fit(
        X, Y, 5, dataset={"feature_name": [*"abcdefghij"], "categorical_feature": [5]}, **params
    )
    assert model.feature_importance()[5] > 0
    assert trees(model) == trees(whole)


@pytest.mark.parametrize("right", FORMS)
@pytest.mark.parametrize("left", FORMS)
def test_added_features_have_lightgbms_names_and_raw_data(left, right):
    found = []
    for library in LIBRARIES:
        parts = left(X[:, :4]), right(X[:, 4:])
        first, second = (dataset(library, part, free_raw_data=False).construct() for part in parts)
        data = first.add_features_from(second).get_data()
        assert np.array_equal(data.toarray() if sparse.issparse(data) else data, X, equal_nan=True)
        found.append((type(data), first.get_feature_name(), first.num_feature()))
    assert found[0] == found[1]


def test_added_features_need_constructed_sets_of_as_many_rows():
    with pytest.raises(ValueError, match="constructed"):
        dataset(boost).construct().add_features_from(dataset(boost))
    with pytest.raises(LightGBMError, match="rows"):
        dataset(boost).construct().add_features_from(dataset(boost, X[:99], None).construct())


@pytest.mark.parametrize("constructed", [False, True])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("label", -Y),
        ("weight", np.exp(X[:, 0])),
        ("weight", np.ones(300)),
        ("init_score", X[:, 1]),
        ("init_score", X[:, :3]),
        ("group", [100, 150, 50]),
    ],
)
def test_fields_read_back_as_lightgbms(constructed, name, values):
    found = []
    for library in LIBRARIES:
        data = dataset(library).construct() if constructed else dataset(library)
        getattr(data, f"set_{name}")(values).construct()
        found.append([data.get_field(name), getattr(data, f"get_{name}")()])
        if name != "label":
            assert data.set_field(name, None).get_field(name) is None
    for ours, theirs in zip(*found):
        np.testing.assert_array_equal(ours, theirs)
    assert getattr(found[0][0], "dtype", None) == getattr(found[1][0], "dtype", None)


def test_setters_after_construction_reach_training():
    found = []
    for library in LIBRARIES:
        data = dataset(library, free_raw_data=False).construct().set_categorical_feature([5])
        data.construct().set_label(-Y).set_weight(np.exp(X[:, 1] / 4))
        data.set_init_score(X[:, 0]).set_feature_name([f"x {i}" for i in range(10)])
        model = library.train({**QUIET, "min_data_per_group": 5}, data, 3)
        assert (model.feature_name()[5], model.feature_importance()[5] > 0) == ("x_5", True)
        found.append(model.predict(X))
    assert_agree(*found)


def test_a_reference_lends_its_bins_and_parameters():
    for library in LIBRARIES:
        first = library.Dataset(X, Y, params={**QUIET, "max_bin": 7, "learning_rate": 1})
        second = dataset(library, X[:50] * 2, Y[:50]).set_reference(first)
        third = second.subset([1, 2])
        assert third.get_ref_chain() == {first, second, third}
        assert third.get_ref_chain(2) == {second, third}
        assert (second.construct().feature_num_bin(0), second.get_params()) == (7, {"max_bin": 7})


def test_what_needs_freed_raw_data_says_so():
    data = dataset(boost).construct()
    for call in (
        data.get_data,
        lambda: data.set_categorical_feature([5]),
        lambda: data.set_reference(dataset(boost)),
    ):
        with pytest.raises(LightGBMError, match="free_raw_data=False"):
            call()


@pytest.mark.parametrize("header", ["false", "true", False, True, None])
def test_training_continues_on_a_file_however_header_is_spelled(header, tmp_path):
    names = ",".join("yab") if header in ("true", True) else ""
    np.savetxt(path := tmp_path / "rows.csv", np.c_[Y, X[:, :2]], "%.17g", ",", "\n", names, "", "")
    start = fit(X[:, :2], Y, 2)
    models = (
        boost.train(QUIET, data, 2, init_model=start)
        for data in (boost.Dataset(path, params={"header": header}), dataset(boost, X[:, :2]))
    )
    assert np.array_equal(*(model.predict(X[:, :2]) for model in models))


def test_sequences_are_read_in_batches():
    class Rows(boost.Sequence):
        batch_size = 64

        def __len__(self):
            return 150

        def __getitem__(self, idx):
            sizes.append(len(rows := self.rows[idx]))
            return rows

    sizes, parts = [], [Rows(), Rows()]
    parts[0].rows, parts[1].rows = X[:150], X[150:]
    found = predictions(boost, dataset(boost, parts))
    assert np.array_equal(found, predictions(boost, dataset(boost)))
    assert sizes == [64, 64, 22] * 4  # to sample, and to bin


def test_labels_are_copied_when_they_are_asked_for():
    given = Y.astype(np.float32)
    data = boost.Dataset(X, given, params=QUIET).construct()
    boost.train(QUIET, data, 1)
    part, stored = data.subset([1, 2]).construct(), pickle.loads(pickle.dumps(data))
    assert not any("label" in vars(each) for each in (data, part, stored))
    expected, given[:] = given.tolist(), 0
    assert data.label.tolist() == stored.get_label().tolist() == expected
    assert part.label.tolist() == expected[1:3]
