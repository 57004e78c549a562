"""Random sequences of the calls that a program may make between two rounds."""

import _thread
import operator
import signal
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from boost_support import for_objective, table, trees

from tanglewood import boost
from tanglewood.boost.basic import LightGBMError

BAGGING = {"bagging_fraction": 0.7, "bagging_freq": 1}
KINDS = [
    BAGGING | {"feature_fraction": 0.6},
    {"boosting": "dart", "skip_drop": 0, "drop_rate": 0.5, "extra_trees": True},
    {"boosting": "rf", **BAGGING},
    {"data_sample_strategy": "goss"},
    {"feature_fraction_bynode": 0.6},
    {"extra_trees": True, "bagging_fraction": 0.99, "bagging_freq": 2},
    {},
]
METRICS = {
    "regression": ["l2", "l1"],
    "multiclass": ["multi_logloss", "auc_mu"],
    "rank_xendcg": ["ndcg"],
    "binary": ["auc", "binary_logloss"],
    "quantile": ["quantile"],
}
CHANGES = [
    *({"learning_rate": rate} for rate in (0.3, 0.55, 0.9)),
    {"num_leaves": 3},
    {"feature_fraction": 0.8},
    {"feature_fraction_seed": 5},
    {"bagging_freq": 3},
    {"lambda_l2": 2},
    {"max_bin": 7},  # which is refused
]
ROWS = 120


class Run:
    """A booster, and the calls on it. Each returns what the program sees."""

    def __init__(self, seed, folder, placement):
        self.rng = np.random.default_rng(seed)
        self.path = Path(folder) / "checkpoint.txt"
        self.objective = list(METRICS)[seed % len(METRICS)]
        self.params, self.fields = for_objective(self.objective, ROWS)
        self.params |= KINDS[seed % len(KINDS)] | placement | {"metric": METRICS[self.objective]}
        self.params |= {"num_leaves": 4, "min_data_in_leaf": 3, "learning_rate": 0.6, "max_bin": 15}
        self.first = self.dataset()
        self.model = boost.Booster(self.params, self.first)
        self.add_valid()

    def table(self):
        return table(self.rng.integers(1000), ROWS, self.objective, columns=5)

    def dataset(self, reference=None):
        return boost.Dataset(*self.table(), reference, params=self.params, **self.fields)

    def some_set(self):
        sets = [self.model.train_set, *self.model.valid_sets]
        return sets[self.rng.integers(len(sets))]

    def update(self):
        return self.model.update(), self.model.eval_valid()

    def eval_train(self):
        return self.model.eval_train(lambda scores, _: ("bits", scores.tobytes(), False))

    def reset_parameter(self):
        self.model.reset_parameter(CHANGES[self.rng.integers(len(CHANGES))])

    def rollback(self):
        self.model.rollback_one_iter()

    def set_label(self):
        self.some_set().set_label(self.table()[1])

    def set_weight(self):
        self.some_set().set_weight(self.rng.uniform(0.5, 2, ROWS))

    def set_group(self):
        self.some_set().set_group([25, 0, 35, 0, 60])

    def add_valid(self):
        self.model.add_valid(self.dataset(self.first), f"valid {len(self.model.valid_sets)}")

    def change_train_set(self):
        return self.model.update(self.dataset(self.first))

    def set_leaf_output(self):
        self.model.set_leaf_output(0, 0, 0.25)

    def shuffle(self):
        self.model.shuffle_models()

    def fobj(self):
        def objective(scores, data):
            return (scores.T - data.get_label()).T, np.ones_like(scores)

        try:
            return self.model.update(fobj=objective)
        finally:
            self.model.reset_parameter({"objective": self.objective})

    def fail_in_a_round(self):
        """For regression, the gradient of the last row alone overflows."""
        data = self.model.train_set
        labels = data.get_label().copy()
        data.set_label([*labels[:-1], 3e38]).set_weight(np.full(ROWS, 4))
        try:
            if self.objective == "regression":
                self.model.update()
        finally:
            data.set_label(labels)

    def checkpoint(self):
        """Another run is saved between its rounds, and resumed."""
        train = partial(boost.train, self.params, keep_training_booster=True)
        X, y = self.table()
        data = partial(boost.Dataset, X, y, params=self.params, **self.fields)
        train(data(), 3, callbacks=[boost.checkpoint(self.path, 2)])
        return trees(train(data(), 1, init_model=self.path))


CALLS = [call for name, call in vars(Run).items() if callable(call)][4:]


def random_calls(seed, count, placement):
    """Return all that a program sees of some calls, with rounds between most of them."""
    with tempfile.TemporaryDirectory() as folder:
        run, seen = Run(seed, folder, placement), []
        for index in run.rng.permutation(len(CALLS))[:count]:
            # A GPU starts a round early only after one that was left alone.
            for call in [Run.update] * run.rng.choice([0, 2, 2]) + [CALLS[index]]:
                try:
                    result = call(run)
                except LightGBMError:
                    result = "error"
                seen.append((call.__name__, result, trees(run.model)))
        return [*seen, run.update(), run.eval_train(), trees(run.model)]


def interrupted_rounds(seed, interrupts, placement):
    """Return four rounds' trees. Ctrl-C may stop the first attempt at the third."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    run = Run(seed, "", placement)
    for number in range(4):
        if interrupts and number == 2:
            time.sleep(0.11)  # the engine looks for signals ten times a second
            with pytest.raises(KeyboardInterrupt):
                # No Python runs between the two, so it is the engine that finds the signal.
                list(map(operator.call, [_thread.interrupt_main, run.model._handle.train_round]))
            assert run.model.current_iteration() == number
        run.model.update()
    return trees(run.model)
