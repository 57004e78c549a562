"""One adapter for each library: 255 bins, a learning rate of 0.1, and otherwise its own defaults.

Every method starts from an array in host memory, and every result ends there.
"""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.boost.problems import QUERY_SIZE, Problem

PATIENCE = 10
AfterRound = Callable[[], bool]  # returns whether to stop


def _queries(problem: Problem, y: np.ndarray) -> np.ndarray | None:
    return np.full(len(y) // QUERY_SIZE, QUERY_SIZE) if problem.task == "ranking" else None


class LightGBMLike:
    """LightGBM, or a library with its interface."""

    def __init__(self, module: str, device: str, threads: int) -> None:
        self.api = importlib.import_module(module)
        self.where = {"device": device, "num_threads": threads}

    def construct(self, problem: Problem) -> list[Any]:
        shared = {
            "params": {**self.where, "verbose": -1},
            "categorical_feature": list(problem.categorical) or "auto",
        }
        sets = [
            self.api.Dataset(problem.x, problem.y, group=_queries(problem, problem.y), **shared)
        ]
        if problem.stops_early:
            sets.append(self.api.Dataset(problem.x_test, problem.y_test, sets[0], **shared))
        return [each.construct() for each in sets]

    def params(self, problem: Problem) -> dict[str, Any]:
        objective = "lambdarank" if problem.task == "ranking" else problem.task
        params = {"objective": objective, "num_class": problem.classes, "verbose": -1}
        if problem.stops_early:
            params |= {"metric": "auc", "early_stopping_round": PATIENCE}
        return params | self.where

    def train(
        self, problem: Problem, sets: list[Any], rounds: int, after_round: AfterRound, **tree: Any
    ) -> Any:
        def callback(state: Any) -> None:
            if after_round():
                raise self.api.callback.EarlyStopException(state.iteration, [])

        params = self.params(problem) | tree
        return self.api.train(params, sets[0], rounds, valid_sets=sets[1:], callbacks=[callback])

    def load(self, text: str) -> Any:
        return self.api.Booster(model_str=text)

    def predict(self, model: Any, x: Any, rounds: int = -1) -> np.ndarray:
        return model.predict(x, num_iteration=rounds, **self.where)

    def explain(self, model: Any, x: Any) -> np.ndarray:
        return model.predict(x, pred_contrib=True, **self.where)

    def interactions(self, model: Any, x: Any) -> np.ndarray:
        return model.predict(x, pred_interactions=True, **self.where)


class Falcata(LightGBMLike):
    """A fork of LightGBM for CUDA. It predicts on the CPU, unless cuML is installed."""

    def predict(self, model: Any, x: Any, rounds: int = -1) -> np.ndarray:
        return model.predict(x, num_iteration=rounds, num_threads=self.where["num_threads"])


class XGBoost:
    """On CUDA, where its fastest way in is an array that is on the device already."""

    OBJECTIVES = (
        ("binary", {"objective": "binary:logistic", "eval_metric": "auc"}),
        ("multiclass", {"objective": "multi:softprob"}),
        ("regression", {"objective": "reg:squarederror"}),
        ("ranking", {"objective": "rank:ndcg"}),
    )

    def __init__(self, device: str, threads: int) -> None:
        self.api = importlib.import_module("xgboost")
        self.arrays = importlib.import_module("cupy" if device == "cuda" else "numpy")
        self.where = {"device": device, "nthread": threads, "verbosity": 0}

    def _upload(self, x: Any) -> Any:
        return self.arrays.asarray(x) if isinstance(x, np.ndarray) else x

    def construct(self, problem: Problem) -> list[Any]:
        columns = range(problem.x.shape[1])
        kinds = ["c" if column in problem.categorical else "q" for column in columns]
        shared = {"max_bin": 255, "feature_types": kinds, "enable_categorical": True}

        def matrix(x: Any, y: np.ndarray, **more: Any) -> Any:
            group = _queries(problem, y)
            return self.api.QuantileDMatrix(self._upload(x), y, group=group, **shared, **more)

        sets = [matrix(problem.x, problem.y)]
        if problem.stops_early:
            sets.append(matrix(problem.x_test, problem.y_test, ref=sets[0]))
        if self.arrays is not np:  # the raw values are no longer needed
            self.arrays.get_default_memory_pool().free_all_blocks()
        return sets

    def construct_in_pages(self, problem: Problem, pages: int, on_device: float, cache: str) -> Any:
        """External memory. A GPU keeps a share of each page, and the CPU keeps files in `cache`."""
        upload, parts = self._upload, [np.array_split(a, pages) for a in (problem.x, problem.y)]

        class Pages(self.api.DataIter):
            def reset(self) -> None:
                self.left = zip(*parts)

            def next(self, input_data: Any) -> bool:
                if page := next(self.left, None):
                    input_data(data=upload(page[0]), label=upload(page[1]))
                return page is not None

        on_cuda = self.arrays is not np
        if on_cuda:  # each page is allocated anew, which is slow without a pool that keeps memory
            runtime = self.arrays.cuda.runtime
            pool = runtime.deviceGetDefaultMemPool(0)
            runtime.memPoolSetAttribute(pool, runtime.cudaMemPoolAttrReleaseThreshold, 2**40)
            self.api.set_config(use_cuda_async_pool=True)
        source = Pages(f"{cache}/pages", on_host=on_cuda, min_cache_page_bytes=0)
        source.reset()
        ratio = 1 - on_device if on_cuda else None
        return [self.api.ExtMemQuantileDMatrix(source, max_bin=255, cache_host_ratio=ratio)]

    def train(
        self, problem: Problem, sets: list[Any], rounds: int, after_round: AfterRound, **tree: Any
    ) -> Any:
        class Callback(self.api.callback.TrainingCallback):
            def after_iteration(self, *_: Any) -> bool:
                return after_round()

        if "num_leaves" in tree:
            tree = {"grow_policy": "lossguide", "max_leaves": tree["num_leaves"], "max_depth": 0}
        params = {"eta": 0.1, "max_bin": 255, **dict(self.OBJECTIVES)[problem.task]}
        if problem.task == "multiclass":
            params["num_class"] = problem.classes
        return self.api.train(
            params | self.where | tree,
            sets[0],
            rounds,
            evals=[(each, "test") for each in sets[1:]],
            early_stopping_rounds=PATIENCE if problem.stops_early else None,
            verbose_eval=False,
            callbacks=[Callback()],
        )

    def predict(self, model: Any, x: Any, rounds: int = 0) -> np.ndarray:
        result = model.inplace_predict(self._upload(x), iteration_range=(0, rounds))
        return result if isinstance(result, np.ndarray) else result.get()

    def explain(self, model: Any, x: Any) -> np.ndarray:
        return model.predict(self.api.DMatrix(self._upload(x)), pred_contribs=True)

    def interactions(self, model: Any, x: Any) -> np.ndarray:
        return model.predict(self.api.DMatrix(self._upload(x)), pred_interactions=True)


Library = LightGBMLike | XGBoost
MODULES = {"tanglewood": "tanglewood.boost"} | {n: n for n in ("lightgbm", "xgboost", "falcata")}


def open_library(name: str, device: str, threads: int) -> Library:
    if name == "xgboost":
        return XGBoost(device, threads)
    return (Falcata if name == "falcata" else LightGBMLike)(MODULES[name], device, threads)
