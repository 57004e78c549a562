"""What `score` gives where scikit-learn's own would refuse the labels, or mislead."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanglewood.boost import _parameters
from tanglewood.boost._data import fields
from tanglewood.boost._data.dataset import Dataset
from tanglewood.boost._model.booster import Booster


def _labels_like(predictions: NDArray[Any], y: Any) -> NDArray[np.float64]:
    labels = np.asarray(fields.as_numbers("label", y), np.float64)
    if labels.shape != predictions.shape:
        raise ValueError(f"y has the shape {labels.shape}, and the predictions {predictions.shape}")
    return labels


def of_outputs(score: Callable[..., float], y: Any, predictions: Any, weight: Any) -> float:
    """Return the mean of each column's score, on the rows that have its label."""
    labels = _labels_like(predictions, y)
    weights = np.ones(len(labels)) if weight is None else np.asarray(weight)
    scores = [
        score(own[known], predicted[known], sample_weight=weights[known])
        for own, predicted in zip(labels.T, predictions.T)
        if (known := ~np.isnan(own)).any()
    ]
    return float(np.mean(scores))


def of_labels(y: Any, predictions: Any, weight: Any) -> float:
    """Return the share of rows in which every known label is right."""
    labels = _labels_like(predictions, y)
    is_right = ((labels == predictions) | np.isnan(labels)).all(axis=1)
    return float(np.average(is_right, weights=weight))


def point_output(model: Booster) -> int | None:
    """Return the output that is a mean or a median, unless each has a label of its own."""
    if _parameters.is_distribution(model._handle.objective()):
        return 0
    alphas = model._saved_params().get("alpha")
    if not isinstance(alphas, list):
        return None
    if 0.5 not in alphas:
        raise ValueError(f"score measures the median, so alpha must include 0.5: {alphas}")
    return alphas.index(0.5)


def concordance(objective: str, y: Any, raw_scores: Any, weight: Any) -> float:
    params = {"objective": objective, "metric": "concordance", "verbosity": -1}
    data = Dataset(np.zeros((len(raw_scores), 1)), y, None, weight, None, raw_scores, params=params)
    return Booster(params, data).eval_train()[0].metric_value
