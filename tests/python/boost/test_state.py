"""What continuing, copying and binning again must keep, and must leave alone."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from boost_support import QUIET, assert_agree, awkward, fit, table, trees

from tanglewood import boost
from tanglewood.boost.basic import LightGBMError

X, Y = table(0, 300)
X = awkward(X)
LEVELS = {"10": 0.0, "20": 10.0, "east": 20.0, "north": 30.0, "west": 40.0}
FAST = {**QUIET, "learning_rate": 0.5, "min_data_per_group": 1, "max_cat_to_onehot": 9}
COPIERS = {
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "pickle": lambda value: pickle.loads(pickle.dumps(value)),
}


def shops(*names):
    frame = pd.DataFrame({"shop": pd.Categorical(names * 60)})
    return frame, np.array([LEVELS[name] for name in names] * 60)


@pytest.fixture(scope="module")
def first():
    return fit(*shops("10", "20", "east", "north"), 30, **FAST)


@pytest.mark.parametrize("form", ["frame", "constructed", "subset", "kept subset", "file"])
@pytest.mark.parametrize("names", [("20", "north"), ("10", "20"), ("west", "20", "10")])
def test_continued_training_keeps_the_codes_of_categories(device, first, form, names, tmp_path):
    frame, y = shops(*names)
    y, held_out = 2 * y, shops(*names[::-1])
    data = boost.Dataset(frame, y, params=QUIET, free_raw_data=form in ("frame", "subset", "file"))
    if form == "constructed":
        data.construct()
    elif "subset" in form:
        data = data.subset(range(90))
    elif form == "file":
        frame.assign(y=y)[["y", "shop"]].to_csv(tmp_path / "t.csv", index=False)
        data = boost.Dataset(tmp_path / "t.csv")
    valid = [] if form == "file" else [boost.Dataset(*held_out)]
    second = boost.train({**FAST, "device": device}, data, 30, valid, init_model=first)

    assert second.predict(frame) == pytest.approx(y, abs=1e-3)
    old = shops("10", "20", "east", "north")[0]
    assert np.array_equal(second.predict(old, num_iteration=30), first.predict(old))
    assert first.pandas_categorical == [["10", "20", "east", "north"]]
    if valid:
        assert data.pandas_categorical == [sorted(names)]
        assert second.best_score["valid_0"]["l2"] == pytest.approx(np.mean(y**2) / 4, rel=1e-4)


def test_folds_codes_and_refits_keep_the_categories_too(first):
    frame, y = shops("north", "20")
    options = {"nfold": 2, "stratified": False, "init_model": first, "return_cvbooster": True}
    result = boost.cv(FAST, boost.Dataset(frame, y), 2, **options)
    assert result["valid l2-mean"][0] < 1e-6
    other_bins = boost.Dataset(frame, y, params=QUIET)
    models = [
        *result["cvbooster"].boosters,
        boost.train(FAST, boost.Dataset(np.c_[[3, 1] * 60], y), 2, init_model=first),
        first.refit(frame, y, decay_rate=1, reference=other_bins),
    ]
    for model in models:
        assert model.predict(frame) == pytest.approx(y, abs=1e-3)


def test_a_field_set_during_continued_training_is_seen(first):
    frame, y = shops("north", "20")
    data = boost.Dataset(frame, y)
    model = boost.train(FAST, data, 1, init_model=first, keep_training_booster=True)
    data.set_label(y + 2)
    assert model.eval_train()[0][2] == pytest.approx(4, abs=1e-3)
    later = data.create_valid(frame, y + 3).construct()
    assert model.eval(later, "later")[0][2] == pytest.approx(9, abs=1e-3)
    assert later.data is None


@pytest.mark.filterwarnings("ignore:The init_score will be overridden")
@pytest.mark.parametrize("free_raw_data", [False, True])
@pytest.mark.parametrize("init_score", [None, X[:, 0]], ids=["plain", "init_score"])
@pytest.mark.parametrize("through", [boost.train, boost.cv])
def test_continuing_leaves_the_data_sets_as_they_were(through, init_score, free_raw_data):
    def sets():
        data = boost.Dataset(X, Y + 9, init_score=init_score, free_raw_data=free_raw_data)
        return data, data.create_valid(X[:50], Y[:50])

    data, valid = sets()
    options = {"valid_sets": [valid]} if through is boost.train else {"stratified": False}
    through(QUIET, data, 2, init_model=fit(X, Y, 3), **options)
    np.testing.assert_array_equal(data.get_init_score(), init_score)
    after, fresh = (boost.train(QUIET, d, 3, [v]) for d, v in ((data, valid), sets()))
    assert (trees(after), after.best_score) == (trees(fresh), fresh.best_score)


def test_an_init_score_that_gives_way_is_pointed_out():
    with pytest.warns(UserWarning, match="init_score will be overridden"):
        boost.train(QUIET, boost.Dataset(X, Y, init_score=Y), 1, init_model=fit(X, Y, 1))


def test_folds_that_fpreproc_makes_anew_start_from_the_model():
    def anew(own, held_out, params):
        data = boost.Dataset(X[own.used_indices], Y[own.used_indices])
        return data, data.create_valid(X[held_out.used_indices], Y[held_out.used_indices]), params

    options = {"nfold": 2, "stratified": False, "fpreproc": anew, "return_cvbooster": True}
    result = boost.cv(QUIET, boost.Dataset(X, Y), 2, init_model=fit(X, Y, 3), **options)
    assert result["cvbooster"].current_iteration() == [5, 5]


@pytest.mark.filterwarnings("error")
def test_folds_that_fpreproc_constructs_start_from_the_model():
    model = fit(X, Y, 3)

    def history(constructs):
        def anew(own, held_out, params):
            rows, others = own.used_indices, held_out.used_indices
            scores = own.construct().get_init_score()
            assert np.array_equal(scores, model.predict(X[rows]))
            data = boost.Dataset(X[rows], Y[rows], init_score=scores, params=QUIET)
            valid = data.create_valid(X[others], Y[others])
            return data, valid.construct() if constructs else valid, params

        options = {"nfold": 2, "stratified": False, "fpreproc": anew, "init_model": model}
        return boost.cv(QUIET, boost.Dataset(X, Y), 2, **options)

    assert history(constructs=True) == history(constructs=False)


@pytest.mark.parametrize("classes", [1, 3])
def test_the_scores_of_init_model_show_while_training_lasts(classes):
    y, seen = np.digitize(Y, [-1, 1]), []
    params = {**QUIET, "objective": "multiclass" if classes > 1 else "l2", "num_class": classes}
    model, data = fit(X, y, 2, **params), boost.Dataset(X, y)

    def objective(scores, data):
        seen.append(data.get_init_score())
        return scores, np.ones_like(scores)

    def metric(scores, data):
        seen.append(data.get_field("init_score"))
        return "zero", 0, False

    options = {"feval": metric, "init_model": model, "keep_training_booster": True}
    params |= {"objective": objective, "metric": "none"}
    boost.train(params, data, 1, [data, data.create_valid(X, y)], **options).update(fobj=objective)
    np.testing.assert_array_equal(seen, [model.predict(X, raw_score=True)] * 4)
    assert data.get_init_score() is None


@pytest.mark.parametrize("copier", COPIERS)
def test_a_copy_of_a_used_data_set_trains_alike_and_stands_alone(device, copier):
    params = {**QUIET, "device": device, "objective": "lambdarank", "max_bin": 15}
    frame = pd.DataFrame({"a b": X[:, 0], "kind": pd.Categorical(X[:, 5].astype(str))})
    data = boost.Dataset(frame, Y > 0, None, np.exp(X[:, 1]), [100] * 3, X[:, 2])
    valid = data.create_valid(frame[:50], Y[:50] > 0, group=[50])
    model = boost.train(params, data, 3, [valid])
    twin = COPIERS[copier](data)
    again = boost.train(params, twin, 3, [COPIERS[copier](valid)])
    assert (again.model_to_string(), again.best_score) == (
        model.model_to_string(),
        model.best_score,
    )
    twin.set_label(Y < 0).set_feature_name(["c", "d"]).params["max_bin"] = 3
    assert boost.train(params, data, 3).model_to_string() == model.model_to_string()


@pytest.mark.parametrize("copier", COPIERS)
def test_a_copy_of_a_model_keeps_its_rounds_and_attributes(copier):
    data = boost.Dataset(X, Y)
    params = {**QUIET, "early_stopping_round": 2}
    model = boost.train(params, data, 9, [data.create_valid(X, -Y)], keep_training_booster=True)
    model.note = ["mine"]
    twin = COPIERS[copier](model)
    best, rounds = (1, 1) if copier == "pickle" else (-1, 3)
    assert (twin.best_iteration, twin.num_trees(), twin.note) == (best, 3, ["mine"])
    assert twin.best_score == (model.best_score if copier == "pickle" else {})
    before = model.predict(X)
    assert np.array_equal(twin.predict(X), model.predict(X, num_iteration=rounds))
    twin.set_leaf_output(0, 0, 99).note.clear()
    assert np.array_equal(model.predict(X), before)
    assert model.note == ["mine"]


def test_another_text_takes_nothing_from_the_model_before():
    data = boost.Dataset(X, Y)
    model = boost.train({**QUIET, "early_stopping_round": 1}, data, 9, [data.create_valid(X, -Y)])
    assert model.model_from_string(model.model_to_string()).best_iteration == 1
    other = fit(X, Y > 0, 4, objective="binary")
    model.model_from_string(other.model_to_string())
    assert np.array_equal(model.predict(X), other.predict(X))
    assert_agree(model.refit(X, Y > 1).predict(X), other.refit(X, Y > 1).predict(X))


def test_binning_again_keeps_the_fields_that_were_set():
    weight = np.exp(X[:, 0])
    data = boost.Dataset(X, Y, params=QUIET, free_raw_data=False).construct()
    data.set_field("weight", weight).set_field("label", -Y)
    found = boost.train({**QUIET, "max_bin": 7}, data, 3)
    assert trees(found) == trees(fit(X, -Y, 3, dataset={"weight": weight}, max_bin=7))


def test_binning_again_follows_the_categorical_columns():
    names = [f"x {i}" for i in range(10)]
    options = {"feature_name": names, "categorical_feature": ["x 5"]}
    data = boost.Dataset(X, Y, params=QUIET, free_raw_data=False, **options).construct()
    params = {**QUIET, "max_bin": 15}
    assert trees(boost.train(params, data, 2)) == trees(fit(X, Y, 2, dataset=options, **params))
    plain = fit(X, Y, 2, dataset={"feature_name": names}, **params)
    with pytest.warns(UserWarning, match="overridden"):
        data.set_categorical_feature([])
    assert trees(boost.train(params, data, 2)) == trees(plain)


def test_a_file_gives_its_label_anew_when_label_column_changes(tmp_path):
    np.savetxt(tmp_path / "t.csv", X[:, :3], delimiter=",")
    data = boost.Dataset(tmp_path / "t.csv", params=QUIET, free_raw_data=False).construct()
    boost.train({**QUIET, "label_column": 2}, data, 1)
    assert np.array_equal(data.get_label(), X[:, 2].astype(np.float32))


@pytest.mark.parametrize("through", [boost.train, boost.cv])
def test_a_failed_start_leaves_the_parameters(through):
    data, valid = boost.Dataset(X, Y[1:], params={"max_bin": 7}), boost.Dataset(X, Y, params=QUIET)
    options = {"valid_sets": [valid]} if through is boost.train else {}
    with pytest.raises(LightGBMError, match="label"):
        through({**QUIET, "max_bin": 9}, data, **options)
    assert (data.params, valid.params) == ({"max_bin": 7}, QUIET)


def test_a_later_value_wins_under_any_name():
    data = boost.Dataset(X, Y, params={"max_bin": 30})
    model = boost.train({**QUIET, "max_bins": 7, "lambda_l2": 0}, data, 2)
    assert data.feature_num_bin(0) == 7
    refits = (model.refit(X, Y, dataset_params={name: 99}) for name in ("reg_lambda", "lambda_l2"))
    assert len({*map(trees, refits), trees(model.refit(X, Y))}) == 2
    model = boost.Booster({**QUIET, "learning_rate": 0.1}, data).reset_parameter({"eta": 0.3})
    assert model.params["learning_rate"] == 0.3


def test_a_subset_keeps_the_queries_that_it_is_given():
    part = boost.Dataset(X, Y, group=[100] * 3, params=QUIET).subset(range(100))
    assert part.set_group([40, 60]).construct().get_group().tolist() == [40, 60]
