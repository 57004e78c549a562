"""A tour of LightGBM's own package, whose results do not depend on the library under it."""

import pickle
import sys
from pathlib import Path

import numpy as np
import scipy.sparse

if __name__ == "__main__":
    sys.modules.update(dict.fromkeys(["dask", "pandas", "sklearn"]))  # which are slow to import
import lightgbm as lgb


class Rows(lgb.Sequence):
    batch_size = 128

    def __init__(self, rows):
        self.rows = rows

    def __getitem__(self, index):
        return self.rows[index]

    def __len__(self):
        return len(self.rows)


def squared_error(scores, data):
    return scores - data.get_label(), np.ones_like(scores)


def run(folder):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 5)) * (rng.random((900, 5)) < 0.8)
    y = X[:, 0] + X[:, 1] * X[:, 2]
    params = {"verbose": -1, "num_threads": 1, "num_leaves": 6, "metric": ["l1", "l2"]}
    results, history = {}, {}

    data = lgb.Dataset(Rows(X[:600]), y[:600])
    valid = data.create_valid(X[600:], y[600:])
    model = lgb.train(params, data, 5, [valid], callbacks=[lgb.record_evaluation(history)])
    results["l1"] = np.array(history["valid_0"]["l1"])
    results["gains"] = model.feature_importance("gain")
    results["bounds"] = np.array([model.lower_bound(), model.upper_bound()])
    results["folds"] = np.array(
        lgb.cv(params, lgb.Dataset(X, y), 3, [(range(600), range(600, 900))])["valid l2-mean"]
    )

    model.save_model(folder / "model.txt")
    results["last lines"] = (folder / "model.txt").read_text().splitlines()[-4:]
    model = lgb.Booster(model_file=folder / "model.txt")
    results["parameters"] = {
        name: model.params[name]
        for name in ("metric", "num_leaves", "learning_rate", "use_missing")
    }
    results["continued"] = lgb.train(params, lgb.Dataset(X, y), 3, init_model=model).predict(X)
    results["refitted"] = model.refit(X[600:], -y[600:], 0.5).predict(X)
    # With a custom objective, LightGBM's first draw hangs on an uninitialised flag. So all drop.
    dart = {**params, "objective": squared_error, "boosting": "dart"}
    dart |= {"drop_rate": 1, "skip_drop": 0, "uniform_drop": True}
    results["dart"] = lgb.train(dart, lgb.Dataset(X, y), 8).predict(X)

    classes = {**params, "objective": "multiclass", "num_class": 3, "metric": "None"}
    model = lgb.train(classes, lgb.Dataset(X, np.digitize(y + rng.normal(size=900), [-1, 1])), 3)
    for layout in scipy.sparse.csr_matrix, scipy.sparse.csc_matrix:
        parts = model.predict(layout(X[:50]), pred_contrib=True)
        results[layout.__name__] = np.hstack([part.toarray() for part in parts])

    is_ours = b"tanglewood" in Path(lgb.basic._LIB._name).read_bytes()
    return results, "tanglewood" if is_ours else "lightgbm"


if __name__ == "__main__":
    Path("results").write_bytes(pickle.dumps(run(Path())))
