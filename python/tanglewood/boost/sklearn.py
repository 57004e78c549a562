"""Estimators for scikit-learn."""

import inspect
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tanglewood.boost import _as_lightgbm, _log, _parameters, compat
from tanglewood.boost._data import arrays
from tanglewood.boost._data.dataset import Dataset
from tanglewood.boost._docstrings import with_arguments
from tanglewood.boost._estimators import docs, scores, support
from tanglewood.boost._estimators.support import BaseEstimator, ClassifierMixin, RegressorMixin
from tanglewood.boost._model.booster import Booster
from tanglewood.boost._training.loop import Callback
from tanglewood.boost.callback import record_evaluation
from tanglewood.boost.engine import train

__all__ = ["LGBMClassifier", "LGBMModel", "LGBMRanker", "LGBMRegressor"]

_LGBMModelBase = BaseEstimator  # MLflow asks for it
_NOT_FOR_THE_BOOSTER = ("importance_type", "n_estimators", "class_weight")


def _constructor_arguments(cls: type) -> list[str]:
    arguments = inspect.signature(cls.__init__).parameters.values()  # type: ignore[misc]
    return [a.name for a in arguments if a.kind in (a.KEYWORD_ONLY, a.POSITIONAL_OR_KEYWORD)][1:]


@with_arguments(docs.CONSTRUCTOR)
class LGBMModel(BaseEstimator):  # type: ignore[misc]
    """Boosted trees as an estimator, for any `objective`. The other estimators build on it."""

    _shard: support.Shard | None = None
    _feature_names_in: list[str] | None = None  # as given, where the model has `_` for a space

    def __init__(
        self,
        *,
        boosting_type: str = "gbdt",
        num_leaves: int = 31,
        max_depth: int = -1,
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        subsample_for_bin: int = 200000,
        objective: str | Callable[..., Any] | None = None,
        class_weight: dict[Any, float] | str | None = None,
        min_split_gain: float = 0.0,
        min_child_weight: float = 1e-3,
        min_child_samples: int = 20,
        subsample: float = 1.0,
        subsample_freq: int = 0,
        colsample_bytree: float = 1.0,
        reg_alpha: float = 0.0,
        reg_lambda: float = 0.0,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        n_jobs: int | None = None,
        importance_type: str = "split",
        **kwargs: Any,
    ) -> None:
        if not compat.SKLEARN_INSTALLED:
            raise _log.LightGBMError(f"{type(self).__name__} needs scikit-learn. Install it.")
        self.boosting_type = boosting_type
        self.num_leaves = num_leaves
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.n_estimators = n_estimators
        self.subsample_for_bin = subsample_for_bin
        self.objective = objective
        self.class_weight = class_weight
        self.min_split_gain = min_split_gain
        self.min_child_weight = min_child_weight
        self.min_child_samples = min_child_samples
        self.subsample = subsample
        self.subsample_freq = subsample_freq
        self.colsample_bytree = colsample_bytree
        self.reg_alpha = reg_alpha
        self.reg_lambda = reg_lambda
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.importance_type = importance_type
        # These names are LightGBM's, so that its pickles open here.
        self._Booster: Booster | None = None
        self._evals_result: dict[str, Any] = {}
        self._best_score: dict[str, Any] = {}
        self._best_iteration = -1
        self._other_params: dict[str, Any] = {}
        self._objective = objective
        self._class_weight = self._class_map = None  # which LightGBM's own `fit` reads
        self._fitted_with_feature_names = False
        self._n_features = -1
        self._n_features_in = -1
        self._classes: NDArray[Any] | None = None
        self._n_classes = -1
        self.set_params(**kwargs)

    def _more_tags(self) -> dict[str, Any]:
        bins = "bins are cut by counts of rows, so a weight of 2 differs from a repeated row"
        return {
            "allow_nan": True,
            "X_types": ["2darray", "sparse", "1dlabels"],
            "_xfail_checks": {
                "check_no_attributes_set_in_init": "any parameter may be given as a keyword",
                "check_all_zero_sample_weights_error": "the error is a LightGBMError",
                "check_sample_weight_equivalence": bins,
                "check_sample_weight_equivalence_on_dense_data": bins,
                "check_sample_weight_equivalence_on_sparse_data": bins,
            },
        }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.target_tags.one_d_labels = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return getattr(self, "fitted_", False)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the arguments of the constructor by name, those given as `**kwargs` too.

        Args:
            deep: Whether to add the parameters of any argument that is itself an estimator.
        """
        params: dict[str, Any] = super().get_params(deep=deep)
        for name in _constructor_arguments(LGBMModel):
            params.setdefault(name, getattr(self, name))
        return params | {name: getattr(self, name, old) for name, old in self._other_params.items()}

    def set_params(self, **params: Any) -> Self:
        """Change arguments of the constructor, for the next `fit`.

        Args:
            **params: The new values by name. Any parameter of `train` may be among them.

        Returns:
            This estimator.
        """
        named = {*_constructor_arguments(LGBMModel), *_constructor_arguments(type(self))}
        # Given a pickle, LightGBM's `fit` would prefer these two to the arguments.
        self._class_weight = None
        if "objective" in params and params["objective"] is not getattr(self, "objective", None):
            self._objective = params["objective"]
        for name, value in params.items():
            setattr(self, name, value)
            if name not in named:
                self._other_params = self._other_params | {name: value}  # a copy shares the old
        return self

    def _default_objective(self) -> str:
        raise ValueError("LGBMModel needs an objective. Give one, or use LGBMRegressor or its kin.")

    def _default_metric(self) -> str | None:
        return None

    def _booster_params(self) -> dict[str, Any]:
        params = {k: v for k, v in self.get_params().items() if k not in _NOT_FOR_THE_BOOSTER}
        objective = params.pop("objective", None)
        for alias in _parameters.aliases("objective") & params.keys():
            objective = params.pop(alias)
            _log.warning(f"Found '{alias}' in params. Will use it instead of 'objective' argument")
        params = _parameters.choose("num_threads", params, self.n_jobs)
        params["num_threads"] = support.thread_count(params["num_threads"])
        self._objective = self._default_objective() if objective is None else objective
        custom = callable(self._objective)
        params["objective"] = support.LabelsFirst(objective) if custom else self._objective
        params["random_state"] = support.seed_of(params["random_state"])
        if self._n_classes > 2:
            params = _parameters.choose("num_class", params, None) | {"num_class": self._n_classes}
        metric = self._default_metric() if custom else self._objective
        return _parameters.choose("metric", params, metric)

    def _metric_names(self, names: list[str]) -> list[str]:
        return names

    def _learn_labels(self, y: Any, init_model: Any) -> None:
        """Take note of the training labels, before any are encoded."""

    def _encoded(self, y: Any) -> Any:
        return y

    def _weights(self, y: Any, weight: Any, class_weight: Any) -> Any:
        if class_weight is None:
            return weight
        if support.has_columns(y):
            raise ValueError("class_weight needs one column of labels: use is_unbalance=True")
        labels, counts = support.label_counts(y, self._shard)
        weights = support.class_weights(class_weight, labels, counts, self._classes)
        of_class = weights[np.searchsorted(labels, np.ravel(arrays.on_host(y)))]
        if weight is None or len(weight) == 0:
            return of_class
        return of_class * np.ravel(arrays.on_host(weight))

    def _checked(self, X: Any, y: Any, weight: Any) -> tuple[Any, Any, Any]:
        from sklearn.utils import validation

        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None")
        if support.is_native(X) or self._shard is not None:
            return X, y, weight
        X = support.checked_features(X, least_rows=2)
        if not support.has_columns(y):
            y = validation.column_or_1d(arrays.on_host(y), warn=True)
            y = validation.check_array(y, ensure_2d=False, dtype=None, input_name="y")
        validation.check_consistent_length(X, y)
        return X, y, support.checked_weights(weight, X.shape[0])

    @with_arguments(docs.FIT)
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        init_score: Any = None,
        group: Any = None,
        eval_set: Any = None,
        eval_names: list[str] | None = None,
        eval_sample_weight: Any = None,
        eval_class_weight: Any = None,
        eval_init_score: Any = None,
        eval_group: Any = None,
        eval_metric: Any = None,
        feature_name: list[str] | str = "auto",
        categorical_feature: Any = "auto",
        callbacks: list[Callback] | None = None,
        init_model: Any = None,
        *,
        eval_X: Any = None,
        eval_y: Any = None,
    ) -> Self:
        """Train a new model.

        Returns:
            This estimator.
        """
        pairs = support.validation_pairs(eval_set, eval_X, eval_y)
        history: dict[str, Any] = {}
        with support.unchanged_on_failure(self):
            features, labels, weight = self._checked(X, y, sample_weight)
            self._learn_labels(labels, init_model)
            params = self._booster_params()
            metrics = eval_metric if isinstance(eval_metric, list | tuple | set) else [eval_metric]
            own = params["metric"]
            own = [own] if own is None or isinstance(own, str) else list(own)
            added = self._metric_names([name for name in metrics if isinstance(name, str)])
            params["metric"] = [
                m for m in [*(m for m in added if m not in own), *own] if m is not None
            ]

            train_fields = {
                "weight": self._weights(labels, weight, self.class_weight),
                "group": group,
                "init_score": init_score,
            }
            train_set = (Dataset if self._shard is None else self._shard.dataset)(
                data=features,
                label=self._encoded(labels),
                categorical_feature=categorical_feature,
                feature_name=feature_name,
                params=params,
                **train_fields,
            )
            valid_sets = []
            for i, (valid_X, valid_y) in enumerate(pairs):
                weight = support.item_for_set(eval_sample_weight, "eval_sample_weight", i)
                class_weight = support.item_for_set(eval_class_weight, "eval_class_weight", i)
                fields = {
                    "weight": self._weights(valid_y, weight, class_weight),
                    "group": support.item_for_set(eval_group, "eval_group", i),
                    "init_score": support.item_for_set(eval_init_score, "eval_init_score", i),
                }
                is_training = valid_X is X and valid_y is y
                if is_training:
                    fields = {k: train_fields[k] if v is None else v for k, v in fields.items()}
                    if all(support.same_field(k, v, train_fields[k]) for k, v in fields.items()):
                        valid_sets.append(train_set)
                        continue
                    valid_X, valid_y = features, labels
                valid_sets.append(Dataset(valid_X, self._encoded(valid_y), params=params, **fields))
                valid_sets[-1]._has_training_rows = is_training
            twins = (data for data in valid_sets if data._has_training_rows)
            training = train_set if train_set in valid_sets else next(twins, None)
            names = [
                "training" if d is training else f"valid_{i}" for i, d in enumerate(valid_sets)
            ]
            if eval_names is not None:
                given = [eval_names] if isinstance(eval_names, str) else list(eval_names)
                names[: len(given)] = given

            booster = train(
                params=params,
                train_set=train_set,
                num_boost_round=self.n_estimators,
                valid_sets=valid_sets,
                valid_names=names,
                feval=[support.LabelsFirst(metric) for metric in metrics if callable(metric)],
                init_model=init_model.booster_ if isinstance(init_model, LGBMModel) else init_model,
                callbacks=[*(callbacks or []), record_evaluation(history)],
            )
        self._Booster = booster.free_dataset()
        self._n_features = self._n_features_in = booster.num_feature()
        self._feature_names_in = support.given_names(X, feature_name)
        self._fitted_with_feature_names = self._feature_names_in is not None
        self._evals_result = history
        self._best_iteration = booster.best_iteration
        self._best_score = booster.best_score
        self.fitted_ = True
        return self

    @with_arguments(docs.PREDICT)
    def predict(
        self,
        X: Any,
        raw_score: bool = False,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        validate_features: bool = False,
        *,
        pred_interactions: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Predict for each row.

        Returns:
            Predictions or raw scores of shape (rows,) or (rows, outputs), unless leaves or SHAP
            values are asked for.
        """
        arguments = {
            "raw_score": raw_score,
            "start_iteration": start_iteration,
            "num_iteration": num_iteration,
            "pred_leaf": pred_leaf,
            "pred_contrib": pred_contrib,
            "validate_features": validate_features,
            "pred_interactions": pred_interactions,
        }
        return self._predict_with(self.booster_.predict, X, arguments, kwargs)

    def _predict_with(
        self, predict: Callable[..., Any], X: Any, arguments: dict[str, Any], kwargs: dict[str, Any]
    ) -> Any:
        X = support.checked_features(X, least_rows=1)
        if X.shape[1] != self._n_features_in:
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self._n_features_in} features as input."
            )
        own = self._other_params.keys() & _parameters.CANONICAL
        own -= _parameters.aliases("data", "objective", *kwargs)
        params = {name: getattr(self, name, self._other_params[name]) for name in sorted(own)}
        params = _parameters.choose("num_threads", params | kwargs, self.n_jobs)
        params["num_threads"] = support.thread_count(params["num_threads"])
        for alias in _parameters.aliases(*arguments):
            params.pop(alias, None)
        return predict(X, **arguments, **params)

    def _fitted(self, name: str, value: Any) -> Any:
        if not self.__sklearn_is_fitted__():
            raise support.NotFittedError(f"No {name} found. Need to call fit beforehand.")
        return value

    @property
    def booster_(self) -> Booster:
        """The fitted `Booster`."""
        booster: Booster = self._fitted("booster", self._Booster)
        return booster

    @property
    def n_features_(self) -> int:
        """The number of features in training."""
        return int(self._fitted("n_features", self._n_features))

    @property
    def n_features_in_(self) -> int:
        """The number of features that `predict` expects."""
        return int(self._fitted("n_features_in", self._n_features_in))

    @n_features_in_.setter
    def n_features_in_(self, value: int) -> None:
        self._n_features_in = value

    @property
    def best_score_(self) -> Any:
        """`best_score_[data set][metric]` at the round that early stopping chose, or the last."""
        return self._fitted("best_score", self._best_score)

    @property
    def best_iteration_(self) -> int:
        """The number of rounds that early stopping chose, or 0."""
        return int(self._fitted("best_iteration", self._best_iteration))

    @property
    def objective_(self) -> Any:
        """The objective of the last `fit`, or one that was set since: a name or a function."""
        return self._fitted("objective", self._objective)

    @property
    def n_estimators_(self) -> int:
        """The number of rounds that the model holds."""
        return self.booster_.current_iteration()

    @property
    def n_iter_(self) -> int:
        """The number of rounds that the model holds, as `n_estimators_` is."""
        return self.n_estimators_

    @property
    def evals_result_(self) -> Any:
        """`evals_result_[data set][metric]` lists each round's value on a validation set."""
        return self._fitted("results", self._evals_result)

    @property
    def feature_importances_(self) -> NDArray[Any]:
        """Each feature's splits or total gain, by `importance_type`, of shape (features,)."""
        return self.booster_.feature_importance(importance_type=self.importance_type)

    @property
    def feature_name_(self) -> list[str]:
        """The names of the features, which are "Column_0" and on if training had none."""
        return self.booster_.feature_name()

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        """The names of the features, of shape (features,). It exists only if training had names."""
        names = self.feature_name_
        if not getattr(self, "_fitted_with_feature_names", True):
            raise AttributeError("The training data did not have feature names.")
        return np.array(self._feature_names_in or names)

    @feature_names_in_.deleter
    def feature_names_in_(self) -> None:
        self._fitted_with_feature_names = False


def _passed_on(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name not in ("self", "__class__")}


@with_arguments(docs.CONSTRUCTOR)
class LGBMRegressor(RegressorMixin, LGBMModel):  # type: ignore[misc]
    """Boosted trees that predict numbers, by default with the least squared error.

    Example:
        >>> import numpy as np, tanglewood.boost as lgb
        >>> X = np.arange(200.0).reshape(100, 2)
        >>> lgb.LGBMRegressor(verbosity=-1).fit(X, X[:, 0]).score(X, X[:, 0]) > 0.9
        True
    """

    def _default_objective(self) -> str:
        return "regression"

    def _default_metric(self) -> str:
        return "l2"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @with_arguments(docs.PREDICT, alpha="A probability between 0 and 1, or a rising list of them.")
    def predict_quantiles(
        self,
        X: Any,
        alpha: Any,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        validate_features: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Predict quantiles of a `normal`, `lognormal` or `negative_binomial` model.

        Returns:
            An array of shape (rows, alphas), or (rows,) for one `alpha`.
        """
        arguments = {
            "alpha": alpha,
            "start_iteration": start_iteration,
            "num_iteration": num_iteration,
            "validate_features": validate_features,
        }
        return self._predict_with(self.booster_.predict_quantiles, X, arguments, kwargs)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the R² of the predictions, of a distribution's mean or of the median.

        For `cox` and `aft`, it is the concordance.

        Args:
            X: The features, of shape (rows, features).
            y: The labels, of shape (rows,) or (rows, outputs). Several outputs give the mean of
                their scores, each on the rows where it is not NaN.
            sample_weight: How much each row counts, of shape (rows,).
        """
        from sklearn.metrics import r2_score

        model = self.booster_
        if _parameters.is_survival(objective := model._handle.objective()):
            return scores.concordance(objective, y, self.predict(X, raw_score=True), sample_weight)
        predictions = self.predict(X)
        if model.num_model_per_iteration() > 1 and np.ndim(predictions) > 1:
            if (output := scores.point_output(model)) is None:
                return scores.of_outputs(r2_score, y, np.asarray(predictions), sample_weight)
            predictions = np.asarray(predictions)[:, output]
        return float(r2_score(y, predictions, sample_weight=sample_weight))

    @with_arguments(docs.FIT)
    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        init_score: Any = None,
        eval_set: Any = None,
        eval_names: list[str] | None = None,
        eval_sample_weight: Any = None,
        eval_init_score: Any = None,
        eval_metric: Any = None,
        feature_name: list[str] | str = "auto",
        categorical_feature: Any = "auto",
        callbacks: list[Callback] | None = None,
        init_model: Any = None,
        *,
        eval_X: Any = None,
        eval_y: Any = None,
    ) -> Self:
        """Train a new model.

        Returns:
            This estimator.
        """
        return super().fit(**_passed_on(locals()))


@with_arguments(docs.CONSTRUCTOR)
class LGBMClassifier(ClassifierMixin, LGBMModel):  # type: ignore[misc]
    """Boosted trees that predict classes, whose labels may be of any type.

    Example:
        >>> import numpy as np, tanglewood.boost as lgb
        >>> X, y = np.c_[np.arange(100), np.arange(100) % 2], np.arange(100) > 50
        >>> model = lgb.LGBMClassifier(verbosity=-1).fit(X, np.where(y, "high", "low"))
        >>> model.predict(X[[0, 99]]).tolist()
        ['low', 'high']
    """

    def _has_many_labels(self) -> bool:
        return self._classes is not None and self._classes.ndim == 2

    def _default_objective(self) -> str:
        return "multiclass" if self._n_classes > 2 else "binary"

    def _default_metric(self) -> str:
        return "multi_logloss" if self._n_classes > 2 else "binary_logloss"

    def _metric_names(self, names: list[str]) -> list[str]:
        objective = _parameters.canonical_objective(self._objective)
        many = self._n_classes > 2 or objective.startswith("multiclass")
        kind, other = ("multi", "binary") if many else ("binary", "multi")
        loose = {f"{p}{m}": f"{kind}_{m}" for p in ("", f"{other}_") for m in ("logloss", "error")}
        return [loose.get(name, name) for name in names]

    def _learn_labels(self, y: Any, init_model: Any) -> None:
        from sklearn.preprocessing import LabelEncoder
        from sklearn.utils import assert_all_finite
        from sklearn.utils.multiclass import check_classification_targets

        if support.has_columns(y):
            self._classes, self._n_classes = np.tile([0, 1], (support.indicators(y).shape[1], 1)), 2
            return
        y = np.asarray(arrays.on_host(y))
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        classes = support.label_counts(y, self._shard)[0]
        if isinstance(init_model, LGBMClassifier) and not init_model._has_many_labels():
            classes = support.continued_classes(classes, init_model.classes_)
        self._le = LabelEncoder().fit(classes)
        self._classes = self._le.classes_
        self._n_classes = len(self._le.classes_)

    def _encoded(self, y: Any) -> Any:
        if self._has_many_labels():
            return support.indicators(y)
        return self._le.transform(np.asarray(arrays.on_host(y)))

    @with_arguments(docs.FIT)
    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        init_score: Any = None,
        eval_set: Any = None,
        eval_names: list[str] | None = None,
        eval_sample_weight: Any = None,
        eval_class_weight: Any = None,
        eval_init_score: Any = None,
        eval_metric: Any = None,
        feature_name: list[str] | str = "auto",
        categorical_feature: Any = "auto",
        callbacks: list[Callback] | None = None,
        init_model: Any = None,
        *,
        eval_X: Any = None,
        eval_y: Any = None,
    ) -> Self:
        """Train a new model. The distinct values of `y` become `classes_`.

        A `y` of several columns holds 0 or 1 for each label, or NaN where a row lacks one.

        Returns:
            This estimator.

        Example:
            >>> import numpy as np, tanglewood.boost as lgb
            >>> X, y = np.c_[np.arange(100), np.arange(100) % 2], np.arange(100) > 50
            >>> model = lgb.LGBMClassifier(n_estimators=3, verbosity=-1)
            >>> _ = model.fit(X, y, eval_X=X[::2], eval_y=y[::2], eval_metric="auc")
            >>> list(model.evals_result_["valid_0"])
            ['auc', 'binary_logloss']
        """
        return super().fit(**_passed_on(locals()))

    @with_arguments(docs.PREDICT)
    def predict(
        self,
        X: Any,
        raw_score: bool = False,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        validate_features: bool = False,
        *,
        pred_interactions: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Predict the likeliest class of each row.

        Returns:
            Labels of shape (rows,), or 0 or 1 of shape (rows, labels), unless other output is asked
            for. With a function as the objective, raw scores.
        """
        arguments = (start_iteration, num_iteration, pred_leaf, pred_contrib, validate_features)
        kwargs["pred_interactions"] = pred_interactions
        result = LGBMClassifier.predict_proba(self, X, raw_score, *arguments, **kwargs)
        if callable(self._objective) or raw_score or pred_leaf or pred_contrib or pred_interactions:
            return result
        if self._has_many_labels():
            return (result > 0.5).astype(self.classes_.dtype)
        return self.classes_[np.argmax(result, axis=1)]

    @with_arguments(docs.PREDICT)
    def predict_proba(
        self,
        X: Any,
        raw_score: bool = False,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        validate_features: bool = False,
        *,
        pred_interactions: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Predict the probability of each class.

        Returns:
            An array of shape (rows, classes), in the order of `classes_`, or (rows, labels), unless
            other output is asked for. With a function as the objective, raw scores.

        Example:
            >>> import numpy as np, tanglewood.boost as lgb
            >>> X, y = np.c_[np.arange(100), np.arange(100) % 2], np.arange(100) > 50
            >>> lgb.LGBMClassifier(verbosity=-1).fit(X, y).predict_proba(X[:1]).round().tolist()
            [[1.0, 0.0]]
        """
        arguments = (start_iteration, num_iteration, pred_leaf, pred_contrib, validate_features)
        kwargs["pred_interactions"] = pred_interactions
        result = LGBMModel.predict(self, X, raw_score, *arguments, **kwargs)
        if raw_score or pred_leaf or pred_contrib or pred_interactions:
            return result
        if callable(self._objective):
            _log.warning("A custom objective gives no probabilities, so these are raw scores.")
            return result
        return result if result.ndim == 2 else np.column_stack((1.0 - result, result))

    @with_arguments(docs.PREDICT)
    def decision_function(
        self,
        X: Any,
        *,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        validate_features: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Predict raw scores.

        Returns:
            An array of shape (rows, classes). With two classes it is (rows,), and favours the
            second where it is positive.
        """
        return self.predict(
            X, True, start_iteration, num_iteration, validate_features=validate_features, **kwargs
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose class is right, or of many labels all the known ones.

        Args:
            X: The features, of shape (rows, features).
            y: The labels, of shape (rows,) or (rows, labels).
            sample_weight: How much each row counts, of shape (rows,).
        """
        if self._has_many_labels():
            return scores.of_labels(y, self.predict(X), sample_weight)
        return float(super().score(X, y, sample_weight))

    @property
    def classes_(self) -> NDArray[Any]:
        """The distinct labels of training in rising order: (classes,), or else (labels, 2)."""
        classes: NDArray[Any] = self._fitted("classes", self._classes)
        return classes

    @property
    def n_classes_(self) -> int:
        """The number of classes."""
        return int(self._fitted("classes", self._n_classes))


@with_arguments(docs.CONSTRUCTOR)
class LGBMRanker(LGBMModel):
    """Boosted trees that order the rows of each query: a higher prediction ranks first.

    Example:
        >>> import numpy as np, tanglewood.boost as lgb
        >>> relevance = np.tile([0, 1, 2, 3], 25)
        >>> X = relevance.reshape(100, 1) / 3
        >>> model = lgb.LGBMRanker(verbosity=-1).fit(X, relevance, group=[4] * 25)
        >>> model.predict(X[:4]).argsort().tolist()
        [0, 1, 2, 3]
    """

    def _default_objective(self) -> str:
        return "lambdarank"

    def _default_metric(self) -> str:
        return "ndcg"

    def _booster_params(self) -> dict[str, Any]:
        params = super()._booster_params()
        eval_at = self._eval_at
        for alias in _parameters.aliases("eval_at") & params.keys():
            eval_at = params.pop(alias)
            _log.warning(f"Found '{alias}' in params. Will use it instead of 'eval_at' argument")
        return params | {"eval_at": eval_at}

    @with_arguments(
        docs.FIT,
        y="Each row's relevance, of shape (rows,): a whole number from 0, higher for better.",
    )
    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        init_score: Any = None,
        group: Any = None,
        eval_set: Any = None,
        eval_names: list[str] | None = None,
        eval_sample_weight: Any = None,
        eval_init_score: Any = None,
        eval_group: Any = None,
        eval_metric: Any = None,
        eval_at: list[int] | tuple[int, ...] = (1, 2, 3, 4, 5),
        feature_name: list[str] | str = "auto",
        categorical_feature: Any = "auto",
        callbacks: list[Callback] | None = None,
        init_model: Any = None,
        *,
        eval_X: Any = None,
        eval_y: Any = None,
    ) -> Self:
        """Train a new model. It needs `group`, and with validation sets `eval_group`.

        Returns:
            This estimator.
        """
        arguments = _passed_on(locals())
        if group is None:
            raise ValueError("Should set group for ranking task")
        sets = eval_X if eval_set is None else eval_set
        if sets is not None or eval_y is not None:
            if eval_group is None:
                raise ValueError(
                    "eval_group cannot be None if any of eval_set, eval_X, or eval_y are provided"
                )
            count = len(sets) if isinstance(sets, tuple if eval_set is None else list) else 1
            if len(eval_group) != count:
                raise ValueError(
                    f"Length of eval_group ({len(eval_group)}) not equal to length of eval_set "
                    f"({count})"
                )
        self._eval_at = arguments.pop("eval_at")
        return super().fit(**arguments)


def _when_aliased() -> None:
    _as_lightgbm.rename(LGBMModel, LGBMClassifier, LGBMRegressor, LGBMRanker)
