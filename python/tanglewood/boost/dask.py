"""Estimators that train on Dask collections, to the model that one machine would give."""

from typing import Any, Self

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

    def fit(  # type: ignore[override]
        self, X: Any, y: Any, sample_weight: Any = None, init_score: Any = None, **kwargs: Any
    ) -> Self:
        """Train on Dask arrays or frames, whose parts must line up. See `LGBMModel.fit`."""
        from tanglewood.boost import _dask_training

        arguments = {"X": X, "y": y, "sample_weight": sample_weight, "init_score": init_score}
        fitted = _dask_training.fit(self._unfitted(), self.client, arguments | kwargs)
        self.__dict__.update(fitted.__dict__)
        return self

    def predict(self, X: Any, *args: Any, **kwargs: Any) -> Any:
        """Return a Dask array of what the local estimator predicts for each part."""
        from tanglewood.boost import _dask_prediction

        return _dask_prediction.predict(self.to_local().predict, X, args, kwargs)


class DaskLGBMClassifier(_OnCluster, LGBMClassifier):  # type: ignore[misc]
    """`LGBMClassifier` on the cluster of `client`."""

    _local = LGBMClassifier

    def predict_proba(self, X: Any, *args: Any, **kwargs: Any) -> Any:
        """Return a Dask array of each class's probability."""
        from tanglewood.boost import _dask_prediction

        return _dask_prediction.predict(self.to_local().predict_proba, X, args, kwargs)


class DaskLGBMRegressor(_OnCluster, LGBMRegressor):  # type: ignore[misc]
    """`LGBMRegressor` on the cluster of `client`."""

    _local = LGBMRegressor


class DaskLGBMRanker(_OnCluster, LGBMRanker):
    """`LGBMRanker` on the cluster of `client`. Each part must hold whole queries."""

    _local = LGBMRanker

    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        init_score: Any = None,
        group: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Train. Each part of `group` holds the sizes of the queries in that part of `X`."""
        return super().fit(X, y, sample_weight, init_score, group=group, **kwargs)
