"""Estimators that train on Dask collections, to the model that one machine would give."""

from typing import Any, Self

from tanglewood.boost import _as_lightgbm
from tanglewood.boost._docstrings import with_arguments
from tanglewood.boost._estimators import docs
from tanglewood.boost.sklearn import LGBMClassifier, LGBMModel, LGBMRanker, LGBMRegressor

__all__ = ["DaskLGBMClassifier", "DaskLGBMRanker", "DaskLGBMRegressor"]


class _OnCluster(LGBMModel):
    _local: type[LGBMModel]

    def __init__(self, *, client: Any = None, **kwargs: Any) -> None:
        self.client = client
        super().__init__(**kwargs)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"client": None}

    @property
    def client_(self) -> Any:
        """The client that was given, or else the default one."""
        from distributed import default_client

        return self._fitted("client", self.client) or default_client()

    def _unfitted(self) -> LGBMModel:
        return self._local(**{k: v for k, v in self.get_params().items() if k != "client"})

    def to_local(self) -> Any:
        """Return the same model as an estimator that needs no cluster."""
        model = self._unfitted()
        model.__dict__.update({k: v for k, v in self.__dict__.items() if k != "client"})
        return model

    @with_arguments(docs.DASK_FIT)
    def fit(  # type: ignore[override]
        self, X: Any, y: Any, sample_weight: Any = None, init_score: Any = None, **kwargs: Any
    ) -> Self:
        """Train a new model on the cluster. The collections must be cut into the same parts.

        Returns:
            This estimator.
        """
        from tanglewood.boost._estimators import dask_training

        arguments = {"X": X, "y": y, "sample_weight": sample_weight, "init_score": init_score}
        fitted = dask_training.fit(self._unfitted(), self.client, arguments | kwargs)
        self.__dict__.update(fitted.__dict__)
        return self

    @with_arguments(docs.DASK_PREDICT)
    def predict(self, X: Any, *args: Any, **kwargs: Any) -> Any:
        """Return a lazy Dask array of what the local estimator's `predict` gives for each part."""
        from tanglewood.boost._estimators import dask_prediction

        return dask_prediction.predict(self.to_local().predict, X, args, kwargs)


@with_arguments(docs.DASK_CONSTRUCTOR)
class DaskLGBMClassifier(_OnCluster, LGBMClassifier):  # type: ignore[misc]
    """`LGBMClassifier` for Dask collections. It gives the model that one machine would."""

    _local = LGBMClassifier

    @with_arguments(docs.DASK_PREDICT)
    def predict_proba(self, X: Any, *args: Any, **kwargs: Any) -> Any:
        """Return a lazy Dask array of each class's probability, of shape (rows, classes)."""
        from tanglewood.boost._estimators import dask_prediction

        return dask_prediction.predict(self.to_local().predict_proba, X, args, kwargs)


@with_arguments(docs.DASK_CONSTRUCTOR)
class DaskLGBMRegressor(_OnCluster, LGBMRegressor):  # type: ignore[misc]
    """`LGBMRegressor` for Dask collections. It gives the model that one machine would."""

    _local = LGBMRegressor

    @with_arguments(
        docs.DASK_PREDICT, args="The local estimator's further arguments: `alpha` and on."
    )
    def predict_quantiles(self, X: Any, *args: Any, **kwargs: Any) -> Any:
        """Return a lazy Dask array of each row's quantiles, of shape (rows,) or (rows, alphas)."""
        from tanglewood.boost._estimators import dask_prediction

        return dask_prediction.predict(self.to_local().predict_quantiles, X, args, kwargs)


@with_arguments(docs.DASK_CONSTRUCTOR)
class DaskLGBMRanker(_OnCluster, LGBMRanker):
    """`LGBMRanker` for Dask collections. It gives the model that one machine would."""

    _local = LGBMRanker

    @with_arguments(docs.DASK_FIT)
    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        init_score: Any = None,
        group: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Train a new model on the cluster. Each part of `X` must hold whole queries.

        Returns:
            This estimator.
        """
        return super().fit(X, y, sample_weight, init_score, group=group, **kwargs)


def _when_aliased() -> None:
    _as_lightgbm.rename(DaskLGBMClassifier, DaskLGBMRanker, DaskLGBMRegressor)
