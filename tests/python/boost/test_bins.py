"""Bins, against those that LightGBM finds."""

import numpy as np
import pytest

from tanglewood.boost._data.dataset import Dataset

lightgbm = pytest.importorskip("lightgbm")
sparse = pytest.importorskip("scipy.sparse")

CATEGORICAL = [0, 1, 2, 3]


def awkward_table(rng, rows, dtype):
    def sometimes(share, value, otherwise):
        return np.where(rng.random(rows) < share, value, otherwise)

    def normal():
        return rng.normal(size=rows)

    columns = [
        rng.integers(0, 5, rows),
        sometimes(0.1, np.nan, rng.zipf(1.3, rows) % 1000),
        rng.integers(-3, 400, rows) + rng.random(rows),
        sometimes(0.9, 7, rng.choice([-2, 1, 9], rows)),
        normal(),
        -np.exp(5 * normal()),
        sometimes(0.2, np.nan, normal()),
        sometimes(0.95, 0, normal()),
        sometimes(0.8, 2.5, normal()),
        sometimes(0.8, np.nan, rng.integers(0, 2, rows)),
        sometimes(0.3, np.round(normal()), normal()),
        sometimes(0.05, np.inf, sometimes(0.05, -np.inf, normal())),
        1 + rng.integers(0, 900, rows) * 2.0**-52,
        1.7e9 + rng.integers(0, 5000, rows),
        normal() * 1e-35,
        rng.poisson(2, rows),
        sometimes(5 / rows, 1, 0),
        np.ones(rows),
        np.full(rows, np.nan),
    ]
    return np.column_stack(columns).astype(dtype)


def bins_of(dataset, values, feature):
    bins = dataset._handle.bins(feature)
    count, bounds, categories = bins.count, bins.upper_bounds, bins.categories
    if categories:
        number = {category: i for i, category in enumerate(categories)}
        return np.array([0 if np.isnan(x) else number.get(int(x), 0) for x in values])
    found = np.searchsorted(bounds, np.where(np.isnan(values), 0, values).astype(float))
    return np.where(np.isnan(values) & (count > len(bounds)), count - 1, found)


@pytest.mark.parametrize("seed", range(40))
def test_every_cell_gets_the_bin_that_lightgbm_gives_it(seed, tmp_path, device):
    rng = np.random.default_rng(seed)
    table = awkward_table(rng, rng.choice([30, 400, 3000]), rng.choice([np.float32, np.float64]))
    params = {
        "max_bin": rng.choice([2, 3, 15, 255, 700]),
        "min_data_in_bin": rng.choice([1, 3, 20]),
        "bin_construct_sample_cnt": rng.choice([100, 1000, 200000]),
        "data_random_seed": seed,
        "use_missing": seed % 5 != 0,
        "zero_as_missing": seed % 4 == 0,
        "feature_pre_filter": seed % 3 != 0,
        "enable_bundle": False,
        "verbose": -1,
    }
    data = [np.asarray, np.asfortranarray, sparse.csr_matrix][rng.integers(3)](table)
    theirs = lightgbm.Dataset(table, categorical_feature=CATEGORICAL, params=params).construct()
    ours = Dataset(data, categorical_feature=CATEGORICAL, params=params | {"device": device})
    ours.construct()

    theirs._dump_text(tmp_path / "bins")
    lines = (tmp_path / "bins").read_text().splitlines()[-len(table) :]
    cells = np.array([line.split(", ")[: table.shape[1]] for line in lines])
    for feature, values in enumerate(table.T):
        assert ours.feature_num_bin(feature) == theirs.feature_num_bin(feature), feature
        if ours.feature_num_bin(feature) > 0:
            expected = cells[:, feature].astype(int)
            np.testing.assert_array_equal(bins_of(ours, values, feature), expected, str(feature))


def test_thresholds_and_ranges_of_a_lightgbm_model_are_our_bounds():
    rng = np.random.default_rng(0)
    table = awkward_table(rng, 5000, np.float64)[:, 4:11]
    params = {"num_leaves": 255, "min_data_in_leaf": 2, "num_threads": 1, "verbose": -1}
    model = lightgbm.train(params, lightgbm.Dataset(table, rng.random(5000)), 5)
    ours = Dataset(table, params=params).construct()._handle
    lines = [line.partition("=") for line in model.model_to_string().splitlines()]

    def words(key):
        return [word for name, _, text in lines if name == key for word in text.split()]

    assert len(words("threshold")) == 5 * 254
    for feature, threshold in zip(words("split_feature"), words("threshold")):
        assert float(threshold) in ours.bins(int(feature)).upper_bounds
    for feature, info in enumerate(words("feature_infos")):
        bins = ours.bins(feature)
        assert (bins.min, bins.max) == tuple(map(float, info.strip("[]").split(":")))
