"""What the estimators' arguments mean, for their docstrings."""

CONSTRUCTOR = {
    "boosting_type": '"gbdt", "dart" for dropout of trees, or "rf" for a random forest.',
    "num_leaves": "The most leaves in a tree.",
    "max_depth": "The most splits from a tree's root to a leaf. 0 or less sets no limit.",
    "learning_rate": "The factor by which each tree's leaves are shrunk.",
    "n_estimators": "The number of rounds. A round adds one tree, or one for each of many classes.",
    "subsample_for_bin": "How many rows are sampled to place the boundaries of the bins.",
    "objective": "The name of a loss, or None for the estimator's usual one. Or a function of "
    "`(y_true, raw_scores[, weight[, group]])` that returns the gradients and the hessians, each "
    "shaped as the scores are: (rows,) or (rows, classes).",
    "class_weight": 'A weight for each label, as a dictionary, or "balanced" to give every class '
    "the same total. It multiplies `sample_weight`.",
    "min_split_gain": "The gain that a split must exceed.",
    "min_child_weight": "The least sum of hessians in a leaf.",
    "min_child_samples": "The fewest rows in a leaf.",
    "subsample": "The share of the rows that a tree learns from. It needs `subsample_freq`.",
    "subsample_freq": "The number of rounds from one draw of rows to the next. 0 uses all rows.",
    "colsample_bytree": "The share of the features that each tree may split on.",
    "reg_alpha": "The L1 penalty on the values of leaves.",
    "reg_lambda": "The L2 penalty on the values of leaves.",
    "random_state": "A seed, or a numpy generator to draw one from. None uses fixed seeds.",
    "n_jobs": "The number of CPU threads. None is one for each physical core, -1 one for each "
    "logical core, -2 one fewer, and so on.",
    "importance_type": 'What `feature_importances_` holds: "split" counts, or total "gain".',
    "kwargs": "Any other parameter of `train`, such as `device`, `max_bin` or `verbosity`.",
}

FIT = {
    "X": "The features, of shape (rows, features): an array, a sparse matrix, or a pandas, Arrow "
    "or polars table. NaN is a missing value.",
    "y": "What to predict, of shape (rows,) or (rows, outputs), where NaN is an output that a row "
    "lacks. For survival, two columns are the bounds of a time.",
    "sample_weight": "How much each row counts, of shape (rows,).",
    "init_score": "The raw scores that boosting starts from, of shape (rows,) or (rows, classes).",
    "group": "For ranking, the number of rows in each query, of shape (queries,). A query's rows "
    "are consecutive.",
    "eval_set": "A list of `(X, y)` pairs to validate on. Deprecated: use `eval_X` and `eval_y`.",
    "eval_names": 'A name for each validation set, in place of "valid_0" and on.',
    "eval_sample_weight": "A list with the `sample_weight` of each validation set.",
    "eval_class_weight": "A list with the `class_weight` of each validation set.",
    "eval_init_score": "A list with the `init_score` of each validation set.",
    "eval_group": "A list with the `group` of each validation set.",
    "eval_metric": "Metrics beside the objective's own: a name, a function or a list of either. A "
    "function takes `(y_true, y_pred[, weight[, group]])` and returns "
    "`(name, value, higher_is_better)`.",
    "eval_at": "The ranks at which NDCG and MAP are measured.",
    "feature_name": 'A name for each column. "auto" takes the table\'s.',
    "categorical_feature": 'The names or numbers of the categorical columns. "auto" takes the '
    "table's unordered categories. Text always counts.",
    "callbacks": "Functions of a `CallbackEnv` to call at each round, such as `early_stopping(9)`.",
    "init_model": "A fitted estimator, a `Booster` or a model file to add rounds to.",
    "eval_X": "The features of a validation set, or a tuple of several.",
    "eval_y": "Its labels, or a tuple of as many.",
}

PREDICT = {
    "X": "The features, of shape (rows, features), with the columns of training in their order.",
    "raw_score": "Return the sums of the leaves, before any link function.",
    "start_iteration": "The first round to use, from 0.",
    "num_iteration": "How many rounds to use. None or 0 is all that the model holds, which after "
    "early stopping is `best_iteration_`.",
    "pred_leaf": "Return the number of the row's leaf in each tree, of shape (rows, trees).",
    "pred_contrib": "Return SHAP values, of shape (rows, trees in a round * (features + 1)), as "
    "`Booster.predict` does.",
    "pred_interactions": "Return SHAP interaction values, of shape (rows, features + 1, features + "
    "1), with an axis of outputs after the first if there are several.",
    "validate_features": "Raise an error unless a table's columns have the training names.",
    "kwargs": "Parameters, such as `device`, `num_threads` and `pred_early_stop`.",
}

DASK_CONSTRUCTOR = {
    "client": "The `distributed.Client` of the cluster. None is the default one.",
    "kwargs": "The arguments of `LGBMModel`. An `n_jobs` of None is each worker's threads.",
}

DASK_FIT = {
    "X": "A Dask array or frame of features, of shape (rows, features).",
    "y": "A Dask collection of what to predict, of shape (rows,).",
    "sample_weight": "A Dask collection of how much each row counts, of shape (rows,).",
    "init_score": "A Dask collection of raw scores to start from, (rows,) or (rows, classes).",
    "group": "A Dask collection whose parts hold the sizes of the queries in the parts of `X`.",
    "kwargs": "Other arguments of the local estimator's `fit`. Validation sets are Dask "
    "collections too.",
}

DASK_PREDICT = {
    "X": "A Dask array or frame of features, of shape (rows, features).",
    "args": "The local estimator's further arguments: `raw_score` and on.",
    "kwargs": "Those arguments by name, and parameters such as `num_threads`.",
}
