"""The values of metrics."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from tanglewood import _core


class EvalResult(NamedTuple):
    """One metric on one data set. It unpacks as four values, or in `cv` as five.

    Args:
        dataset_name: The name of the data set, such as "valid_0".
        metric_name: The name of the metric, such as "l2".
        metric_value: Its value, or in `cv` its mean over the folds.
        maximize: Whether a higher value is better.
        metric_std_dev: In `cv`, its standard deviation over the folds.
    """

    dataset_name: str
    metric_name: str
    metric_value: float
    maximize: bool
    metric_std_dev: float | None = None

    def is_cv_result(self) -> bool:
        """Return whether the value is a mean over folds."""
        return self.metric_std_dev is not None

    def __len__(self) -> int:
        """Return 4, or 5 if there is a standard deviation."""
        return 5 if self.is_cv_result() else 4

    def __iter__(self) -> Iterator[Any]:
        """Return the fields in turn, without a standard deviation of None."""
        return iter(self[: len(self)])


def as_results(items: Iterable[Any] | None) -> list[EvalResult]:
    """Return results that other libraries' callbacks may have written as plain tuples."""
    return [EvalResult(*item) for item in items or []]


def by_name(results: Iterable[Any]) -> dict[str, dict[str, float]]:
    scores: dict[str, dict[str, float]] = defaultdict(OrderedDict)
    for result in as_results(results):
        scores[result.dataset_name][result.metric_name] = result.metric_value
    return scores


def to_core(results: Iterable[EvalResult]) -> list[Any]:
    return [
        _core.boost.EvalResult(
            str(r.dataset_name),
            str(r.metric_name),
            float(r.metric_value),
            bool(r.maximize),
            None if r.metric_std_dev is None else float(r.metric_std_dev),
        )
        for r in results
    ]


def from_core(results: Iterable[Any]) -> list[EvalResult]:
    return [
        EvalResult(r.dataset, r.metric, r.value, r.higher_is_better, r.std_dev) for r in results
    ]


def describe(results: Iterable[EvalResult], show_stdv: bool) -> str:
    return str(_core.boost.to_string(to_core(results), bool(show_stdv)))
