"""Tables that come in batches, or as narrow integers, give the bits of one array of floats."""

import tracemalloc
import weakref

import numpy as np
import pandas as pd
import pytest
from boost_support import QUIET, awkward, fit, table, trees
from scipy import sparse

from tanglewood import boost
from tanglewood.boost._data import inputs
from tanglewood.boost._data.files import parquet
from tanglewood.boost.basic import LightGBMError

X, Y = table(0, 900)
X = awkward(X)
SAMPLED = {**QUIET, "bin_construct_sample_cnt": 250}


class Rows(boost.Sequence):
    batch_size = 64

    def __init__(self, rows):
        self.rows, self.given, self.most_alive = rows, [], 0

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, idx):
        batch = self.rows[idx].copy()
        self.given.append(weakref.ref(batch))
        self.most_alive = max(self.most_alive, sum(own() is not None for own in self.given))
        return batch


@pytest.fixture
def saved(tmp_path):
    """Return the bytes of a data set: its bins, layout, rows, fields, names and categories."""

    def save(data, params=SAMPLED, **options):
        boost.Dataset(data, params=params, **options).save_binary(tmp_path / "saved.bin")
        return (tmp_path / "saved.bin").read_bytes()

    return save


def whole_table(path, params):
    """Return a file's data set, made from all its values at once."""
    data = boost.Dataset(path, params=params)
    assert data._construct().matrix is not None
    return data


def mostly_zeros():
    """Columns that become entries, and a bundle whose features conflict in a few rows."""
    rng = np.random.default_rng(1)
    rare = rng.normal(size=(900, 40)) * (rng.random((900, 40)) < 0.03)
    one_hot = np.eye(3)[rng.integers(3, size=900)]
    one_hot[[5, 500], :2] = 1
    return np.c_[X, rare, one_hot]


@pytest.mark.everywhere
@pytest.mark.parametrize("values", [X, mostly_zeros()], ids=["dense", "entries"])
def test_batches_give_the_data_set_of_the_whole_table(device, saved, values):
    params = {**SAMPLED, "device": device, "min_data_in_leaf": 2}
    options = {"params": params, "label": Y, "categorical_feature": [5]}
    expected = saved(values, **options)
    parts = np.split(values, [1, 300, 300])
    for data in (
        Rows(values),
        [Rows(parts[0]), np.asfortranarray(parts[1]), Rows(parts[2]), Rows(parts[3])],
        [sparse.csr_matrix(part) for part in parts],
    ):
        assert saved(data, **options) == expected
    reference = boost.Dataset(values[::2], params=params)
    assert saved(parts, params, reference=reference) == saved(values, params, reference=reference)


def test_batches_may_differ_in_type(saved):
    parts = [(X[:300, :4] * 9).astype(np.int8), X[300:600, :4].astype(np.float32), X[600:, :4]]
    parts.append(np.arange(1200).reshape(300, 4) + 2**30)
    assert saved(parts) == saved(np.concatenate(parts))


@pytest.mark.parametrize("late", [127, 128, -129, 0.5, 0.1, 1e-36, 1e300, np.inf, np.nan])
def test_a_late_value_is_sampled_exactly(saved, late):
    values = np.round(X[:, :4] * 9)
    values[700:, 1] = late
    assert saved(Rows(values)) == saved(values)


def test_a_sequence_is_never_held():
    rows = Rows(X)
    boost.Dataset(rows, Y, params=SAMPLED).construct()
    assert len(rows.given) == 2 * 15
    assert rows.most_alive <= 2


class OneBuffer(Rows):
    def __getitem__(self, idx):
        batch = self.rows[idx]
        buffer = vars(self).setdefault("buffer", np.empty_like(self.rows[: self.batch_size]))
        buffer[: len(batch)] = batch
        return buffer[: len(batch)]


IN_PARTS = {
    "sparse": [sparse.csr_matrix(X[:300]), sparse.coo_array(X[300:])],
    "masked": [np.ma.array(np.nan_to_num(x, nan=9), mask=np.isnan(x)) for x in np.split(X, 2)],
    "one buffer": [OneBuffer(X)],
}


@pytest.mark.parametrize("form", IN_PARTS)
def test_parts_are_the_same_rows_wherever_they_are_read_whole(form):
    parts, model = IN_PARTS[form], fit(X, Y + 3 * np.isnan(X[:, 4]), 3)
    assert np.array_equal(model.predict(parts), model.predict(X))
    assert trees(model.refit(parts, Y)) == trees(model.refit(X, Y))
    found, expected = (
        boost.train(QUIET, boost.Dataset(data, Y), 2, init_model=model) for data in (parts, X)
    )
    assert trees(found) == trees(expected)
    some = boost.Dataset(parts, params=QUIET, free_raw_data=False).subset([1, 899]).construct()
    assert np.array_equal(model.predict(some.get_data()), model.predict(X[[1, 899]]))


def test_a_list_of_frames_loses_neither_categories_nor_order(saved):
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 5]})
    assert saved([frame[:9], frame[9:]]) == saved(frame.to_numpy())
    moved = [frame[:9], frame[9:][["b", "a"]]]
    assert saved(moved) == saved(frame.to_numpy())
    model = fit(frame, Y, 2)
    assert np.array_equal(model.predict(moved), model.predict(frame))

    codes = np.arange(len(Y)) % 3
    for values in ["x", "y", "z"], [30, 20, 10]:
        whole = frame.assign(b=pd.Categorical(np.array(values)[codes]))
        parts = [whole[:2].assign(b=pd.Categorical(values[:2])), whole[2:][["b", "a"]]]
        model = fit(whole, codes, 2)
        assert np.array_equal(model.predict(parts), model.predict(whole))
        if values[0] == "x":
            assert trees(fit(parts, codes, 2)) == trees(model)
    with pytest.warns(UserWarning, match="read as plain numbers"):
        assert saved(parts) == saved(whole.to_numpy(float))
    with pytest.raises(TypeError, match="only frames"):
        model.predict([whole, X[:, :2]])


def test_bad_batches_are_refused():
    class Short(Rows):
        def __len__(self):
            return 1000

    class Failing(Rows):
        def __getitem__(self, idx):
            raise ZeroDivisionError

    with pytest.raises(LightGBMError, match="have 900 rows, but data has 1000"):
        boost.Dataset(Short(X)).construct()
    with pytest.raises(ValueError, match="same number of columns"):
        boost.Dataset([Rows(X), X[:, :3]]).construct()
    with pytest.raises(LightGBMError, match="all dense or all sparse"):
        boost.Dataset([X, sparse.csr_matrix(X)]).construct()
    with pytest.raises(ZeroDivisionError):
        boost.Dataset([X, Failing(X)]).construct()
    with pytest.raises(LightGBMError, match="0 rows"):
        boost.Dataset(Rows(X[:0])).construct()


def frame_with_roles():
    frame = pd.DataFrame(X, columns=[*"abcdefghij"])
    frame.insert(2, "y", Y)
    towns = np.array(["Oslo", "Rome", None, "Évora", "it's"])
    # The last rows bring a category of their own.
    return frame.assign(
        town=towns[np.arange(900) % 4 + (np.arange(900) > 800)],
        w=np.arange(900) % 3 + 1,
        q=np.arange(900) // 25,
        id=2**40 + np.arange(900) % 5,
    )


ROLES = {
    **SAMPLED,
    "label_column": "name:y",
    "weight_column": "name:w",
    "group_column": "name:q",
    "ignore_column": "name:b",
    "categorical_feature": "name:f,id",
}


def assert_same(found, expected, folder):
    found.save_binary(folder / "found.bin")
    expected.save_binary(folder / "expected.bin")
    assert (folder / "found.bin").read_bytes() == (folder / "expected.bin").read_bytes()


@pytest.mark.parametrize("form", ["file", "list", "folder"])
def test_parquet_in_batches_is_the_table_of_its_text(form, tmp_path, monkeypatch):
    frame, params = frame_with_roles(), {**ROLES, "two_round": True}
    frame.to_csv(tmp_path / "all.csv", index=False)
    frame.to_parquet(tmp_path / "all.parquet", row_group_size=400)
    (folder := tmp_path / "parts").mkdir()
    (folder / "_SUCCESS").touch()
    paths = [folder / f"part.{i}.parquet" for i in (1, 2, 10)]
    frame[:100].to_parquet(paths[0])
    frame[100:100].to_parquet(paths[1])
    frame.iloc[100:, ::-1].to_parquet(paths[2])
    data = {"file": tmp_path / "all.parquet", "list": paths, "folder": folder}[form]

    monkeypatch.setattr(parquet, "_BATCH_CELLS", 15 * 150)
    expected = whole_table(tmp_path / "all.csv", params)
    found = boost.Dataset(data, params=params)
    assert found._construct(in_batches=True).matrix is None
    assert_same(found, expected, tmp_path)
    valid = [expected.create_valid(own) for own in (data, tmp_path / "all.csv")]
    assert_same(*valid, tmp_path)
    model = boost.train(params, expected, 2)
    assert np.array_equal(model.predict(data), model.predict(tmp_path / "all.csv"))


def test_a_parquet_column_may_have_the_name_of_the_row_numbers(tmp_path, monkeypatch, saved):
    frame = pd.DataFrame({"y": Y, "file_row_number": X[:, 0]})
    frame.to_parquet(tmp_path / "table")
    monkeypatch.setattr(parquet, "_BATCH_CELLS", 500)
    frame.to_csv(tmp_path / "text", index=False)
    assert saved(tmp_path / "table") == saved(tmp_path / "text")


def test_parquet_columns_of_nothing_but_gaps_take_the_type_of_other_files(tmp_path):
    frame = pd.DataFrame({"y": Y, "town": ["Oslo", "Rome", "Bonn"] * 300, "x": X[:, 0]})
    frame[:100].assign(town=None, x=None).to_parquet(tmp_path / "0")
    frame[100:].to_parquet(tmp_path / "1")
    data = boost.Dataset(tmp_path, params=SAMPLED).construct()
    assert data.pandas_categorical == [["Bonn", "Oslo", "Rome"]]
    assert data.create_valid(tmp_path / "0").construct().num_data() == 100


def test_files_that_make_no_table_are_refused(tmp_path):
    frame = frame_with_roles()
    with pytest.raises(LightGBMError, match="without Parquet files"):
        boost.Dataset(tmp_path).construct()
    frame.to_parquet(tmp_path / "a")
    frame.drop(columns="c").to_parquet(tmp_path / "b")
    with pytest.raises(LightGBMError, match=r"b: it lacks .*'c'"):
        boost.Dataset(tmp_path).construct()
    frame.to_csv(tmp_path / "b")
    with pytest.raises(LightGBMError, match="b: it is not Parquet"):
        boost.Dataset(tmp_path).construct()
    with pytest.raises(FileNotFoundError):
        boost.Dataset([tmp_path / "a", tmp_path / "c"]).construct()


@pytest.mark.parametrize("form", ["csv", "gaps", "libsvm"])
def test_text_read_twice_is_text_read_once(form, tmp_path):
    path, params = tmp_path / "table", {**ROLES, "num_threads": 1}
    if form == "libsvm":
        entries = [" ".join(f"{j}:{row[j]}" for j in row.nonzero()[0]) for row in mostly_zeros()]
        path.write_text("".join(f"{y} {own}\n" for y, own in zip(Y, entries)) * 10)
        params = {**SAMPLED, "num_threads": 1, "two_round": True}
    else:
        header, rows = frame_with_roles().to_csv(index=False).split("\n", 1)
        if form == "gaps":
            rows = rows.replace("Rome", '"Ro\nme"', 50).replace("6\n", "6\n\n", 50)
        path.write_text(f"{header}\n{rows * 12}", encoding="utf-8")
    found = boost.Dataset(path, params=params)
    assert found._construct(in_batches=True).matrix is None
    assert_same(found, whole_table(path, params), tmp_path)


def test_a_small_file_is_read_once(tmp_path):
    np.savetxt(tmp_path / "table", X)
    assert inputs.to_table(tmp_path / "table", on_large=pytest.fail).matrix.rows == 900


@pytest.mark.everywhere
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16, bool])
def test_narrow_integers_are_their_floats(device, saved, dtype):
    rng = np.random.default_rng(2)
    values = rng.integers(-(2**15), 2**15, (401, 70)).astype(dtype)
    values[:, 1] = rng.integers(5, size=401)
    values[:, 2:5] = np.eye(3)[rng.integers(3, size=401)]
    values[:, 5:45] *= rng.random((401, 40)) < 0.04
    params = {**SAMPLED, "device": device, "min_data_in_leaf": 2}
    for view in (values.ravel()[1:-69].reshape(400, 70), np.asfortranarray(values)[:0:-1, 1:]):
        floats = view.astype(np.float32)
        options = {"params": params, "categorical_feature": [0]}
        assert saved(view, **options) == saved(floats, **options)
    model = fit(floats, Y[:400], 2, device=device, num_leaves=8)
    for rows, kind in (400, {}), (3, {}), (3, {"pred_contrib": True}):
        found, expected = (model.predict(x[:rows], device=device, **kind) for x in (view, floats))
        assert np.array_equal(found, expected)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_narrow_integers_are_not_copied(form):
    values = np.random.default_rng(3).integers(5, size=(4000, 200), dtype=np.int8)
    data = form(values)
    tracemalloc.start()
    try:
        boost.Dataset(data, params=QUIET).construct()
        assert tracemalloc.get_traced_memory()[1] < values.nbytes / 2
    finally:
        tracemalloc.stop()
