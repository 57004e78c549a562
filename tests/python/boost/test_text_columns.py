"""A frame's column of text is categorical."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from boost_support import QUIET, fit, trees
from worker_threads import across, dataset

from tanglewood import boost

RANDOM = np.random.default_rng(0)
WORDS = np.array(["pear", "Éclair", "apple", "10", "Zebra", "fig tree", "", None], object)
CODES = np.sort(RANDOM.integers(len(WORDS), size=400))  # so that workers have different ones
FRAME = pd.DataFrame(
    {"size": RANDOM.normal(size=400), "word": pd.Series(WORDS[CODES], dtype=object)}
)
Y = CODES % 3 + FRAME["size"].to_numpy() / 4
SMALL = {"num_leaves": 4, "min_data_per_group": 5, "cat_smooth": 1}
CONTAINERS = {
    "object": lambda frame: frame,
    "string": lambda frame: frame.astype({"word": "string"}),
    "arrow-backed": lambda frame: frame.astype({"word": pd.ArrowDtype(pa.string())}),
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    "polars": pl.from_pandas,
    "list": lambda frame: [frame[:1], frame[1:]],
}


@pytest.fixture(scope="module")
def expected():
    return fit(FRAME.astype({"word": "category"}), Y, 3, **SMALL)


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_the_model_is_that_of_the_same_column_as_a_category(container, expected):
    model = fit(container(FRAME), Y, 3, **SMALL)
    assert "cat_threshold" in trees(model)
    assert model.model_to_string() == expected.model_to_string()
    for rows in slice(None), slice(None, None, -7), slice(-2, None):  # the last have no word
        np.testing.assert_array_equal(
            model.predict(container(FRAME[rows])), expected.predict(FRAME)[rows]
        )


def test_validation_continuing_folds_and_estimators(expected):
    params = SMALL | QUIET
    data = boost.Dataset(FRAME, Y)
    model = boost.train(params, data, 3, [data.create_valid(FRAME[200:], Y[200:])])
    assert model.best_score["valid_0"]["l2"] == pytest.approx(
        np.mean((expected.predict(FRAME) - Y)[200:] ** 2)
    )
    estimator = boost.LGBMRegressor(n_estimators=3, **params).fit(FRAME, Y)
    np.testing.assert_array_equal(estimator.predict(FRAME), expected.predict(FRAME))

    def continued(frame):
        start = fit(frame(FRAME[:200]), Y[:200], 2, **SMALL)
        more = boost.train(params, boost.Dataset(frame(FRAME), Y), 2, init_model=start)
        return more.model_to_string(), boost.cv(
            params, boost.Dataset(frame(FRAME), Y), 2, stratified=False
        )

    assert continued(lambda frame: frame) == continued(
        lambda frame: frame.astype({"word": "category"})
    )


@pytest.mark.parametrize("cuts", [[0, 150, 400], [0, 0, 396, 400]])
def test_workers_agree_on_the_codes(expected, cuts):
    def job(rows, group):
        return trees(boost.train(SMALL | QUIET, dataset(group, FRAME[rows], Y[rows]), 3))

    assert set(across(job, cuts)) == {trees(expected)}


def test_workers_must_not_have_numbers_where_another_has_text():
    def job(rows, group):
        frame = FRAME if rows.start == 0 else FRAME.assign(word=CODES)
        with pytest.raises(boost.basic.LightGBMError, match="same names and kinds"):
            dataset(group, frame[rows], Y[rows]).construct()

    across(job, [0, 200, 400])


def test_text_is_categorical_whatever_else_is_listed():
    frame = FRAME.assign(code=CODES % 2)
    listed = fit(frame, Y, 2, dataset={"categorical_feature": ["code"]}, **SMALL)
    both = fit(frame, Y, 2, dataset={"categorical_feature": ["word", "code"]}, **SMALL)
    assert listed.model_to_string() == both.model_to_string()


def test_in_a_list_of_frames_digits_are_numbers_unless_training_had_categories(expected):
    digits = FRAME.assign(word=CODES.astype(str))
    as_numbers = fit(FRAME.assign(word=CODES).to_numpy("f4"), Y, 2)
    assert trees(fit([digits[:9], digits[9:]], Y, 2)) == trees(as_numbers)
    tens = FRAME[FRAME["word"] == "10"]
    np.testing.assert_array_equal(expected.predict([tens[:1], tens[1:]]), expected.predict(tens))


def test_fractions_as_text_get_a_warning(recwarn):
    fit(FRAME.assign(word=CODES.astype(str)), Y, 1)
    assert not recwarn.list
    with pytest.warns(UserWarning, match="word holds numbers as text, such as '3.5'"):
        fit(FRAME.assign(word=(CODES / 2).astype(str)), Y, 1)


def test_text_is_refused_where_training_had_numbers_or_where_it_mixes_with_them():
    for numbers in FRAME.assign(word=CODES), FRAME.assign(word=CODES).to_numpy():
        with pytest.raises(ValueError, match="bad pandas dtypes: word"):
            fit(numbers, Y, 1).predict(FRAME)
        with pytest.raises(ValueError, match="bad pandas dtypes: word"):
            boost.Dataset(numbers, Y, params=QUIET).create_valid(FRAME, Y).construct()
    with pytest.raises(ValueError, match="bad pandas dtypes: word"):
        fit(FRAME.assign(word=[1.5, *FRAME["word"][1:]]), Y, 1)
