"""Plots of models and of their training. They need matplotlib, and trees need Graphviz too."""

from io import BytesIO
from typing import Any

from tanglewood.boost import _log
from tanglewood.boost._data.frames import is_a
from tanglewood.boost._docstrings import with_arguments
from tanglewood.boost._model import drawing
from tanglewood.boost._model.booster import Booster

__all__ = [
    "create_tree_digraph",
    "plot_importance",
    "plot_metric",
    "plot_split_value_histogram",
    "plot_tree",
]

_Pair = tuple[float, float] | None

_ARGUMENTS = {
    "booster": "A `Booster` or a fitted estimator.",
    "ax": "The matplotlib axes to draw on. None makes a new figure.",
    "figsize": "A new figure's width and height, in inches.",
    "dpi": "A new figure's dots to the inch.",
    "xlim": "The two ends of the x axis. None fits them to the values.",
    "ylim": "The two ends of the y axis. None fits them to the values.",
    "title": "The title, or None.",
    "xlabel": "The label of the x axis, or None.",
    "ylabel": "The label of the y axis, or None.",
    "grid": "Whether to draw grid lines.",
    "precision": "How many decimals to show of gains, thresholds and values. None shows all.",
    "height": "The thickness of a bar, where 1 leaves no gap.",
    "importance_type": '"split" or "gain". "auto" is an estimator\'s own, and otherwise "split".',
    "max_num_features": "How many of the most important features to show. None shows all.",
    "ignore_zero": "Whether to leave out the features that no tree uses.",
    "feature": "The number or the name of a numerical feature.",
    "bins": "As for `numpy.histogram`. None is as many bins as there are distinct thresholds.",
    "width_coef": "The width of a bar, as a share of its bin's.",
    "metric": "The name of the metric. None takes the last that was recorded.",
    "dataset_names": "The data sets to draw. None draws all.",
    "tree_index": "The tree's number, from 0.",
    "show_info": 'What else nodes show: any of "split_gain", "internal_value", "internal_count", '
    '"internal_weight", "leaf_count", "leaf_weight" and "data_percentage".',
    "orientation": '"horizontal" puts the root on the left, and "vertical" on top.',
    "example_case": "An array or a frame of shape (1, features), whose path is drawn in blue.",
    "max_category_values": "The most categories that a split lists. More go in its tooltip.",
}


def _is_estimator(value: Any) -> bool:
    return is_a(value, "tanglewood.boost.sklearn", "LGBMModel")


def _booster_of(model: Any) -> Booster:
    booster = model.booster_ if _is_estimator(model) else model
    if not isinstance(booster, Booster):
        raise TypeError(f"booster must be Booster or LGBMModel, got {type(model).__name__}.")
    return booster


def _pair(name: str, value: Any, default: _Pair = None) -> Any:
    if value is not None and not (isinstance(value, list | tuple) and len(value) == 2):
        raise TypeError(f"{name} must be a tuple of 2 elements.")
    return default if value is None else value


def _axes(ax: Any, figsize: _Pair, dpi: int | None) -> Any:
    from matplotlib import pyplot

    return pyplot.subplots(figsize=_pair("figsize", figsize), dpi=dpi)[1] if ax is None else ax


def _finish(ax: Any, grid: bool, **settings: Any) -> Any:
    ax.set(**{name: value for name, value in settings.items() if value is not None})
    ax.grid(grid)
    return ax


@with_arguments(
    _ARGUMENTS,
    xlabel='The label of the x axis, or None. "@importance_type@" in it becomes the type.',
    kwargs="Passed to matplotlib's `barh`.",
)
def plot_importance(
    booster: Any,
    ax: Any = None,
    height: float = 0.2,
    xlim: _Pair = None,
    ylim: _Pair = None,
    title: str | None = "Feature importance",
    xlabel: str | None = "Feature importance",
    ylabel: str | None = "Features",
    importance_type: str = "auto",
    max_num_features: int | None = None,
    ignore_zero: bool = True,
    figsize: _Pair = None,
    dpi: int | None = None,
    grid: bool = True,
    precision: int | None = 3,
    **kwargs: Any,
) -> Any:
    """Draw a bar for each feature's importance, with the largest on top.

    Returns:
        The axes.

    Example:
        >>> import numpy as np, tanglewood.boost as lgb
        >>> X, y = np.c_[np.arange(100), np.arange(100) % 2], np.arange(100) > 50
        >>> model = lgb.train({"objective": "binary", "verbosity": -1}, lgb.Dataset(X, y), 10)
        >>> lgb.plot_importance(model, importance_type="gain").get_yticklabels()[-1].get_text()
        'Column_0'
    """
    if importance_type == "auto":
        importance_type = booster.importance_type if _is_estimator(booster) else "split"
    model = _booster_of(booster)
    bars = zip(model.feature_name(), model.feature_importance(importance_type))
    shown = sorted((bar for bar in bars if bar[1] > 0 or not ignore_zero), key=lambda bar: bar[1])
    if not shown:
        raise ValueError(
            "No non-zero feature importances found. Pass ignore_zero=False to see all."
        )
    if max_num_features is not None and max_num_features > 0:
        shown = shown[-max_num_features:]
    names, values = zip(*shown)
    ax = _axes(ax, figsize, dpi)
    places = range(len(values))
    ax.barh(places, values, align="center", height=height, **kwargs)
    for place, value in zip(places, values):
        text = drawing.number(value, precision if importance_type == "gain" else None)
        ax.text(value + 1, place, text, va="center")
    ax.set_yticks(places, names)
    return _finish(
        ax,
        grid,
        xlim=_pair("xlim", xlim, (0, max(values) * 1.1 or 1)),
        ylim=_pair("ylim", ylim, (-1, len(values))),
        title=title,
        xlabel=xlabel and xlabel.replace("@importance_type@", importance_type),
        ylabel=ylabel,
    )


@with_arguments(
    _ARGUMENTS,
    title='The title, or None. "@feature@" in it becomes `feature`, and "@index/name@" '
    "whichever of those two words suits it.",
    kwargs="Passed to matplotlib's `bar`.",
)
def plot_split_value_histogram(
    booster: Any,
    feature: int | str,
    bins: int | str | None = None,
    ax: Any = None,
    width_coef: float = 0.8,
    xlim: _Pair = None,
    ylim: _Pair = None,
    title: str | None = "Split value histogram for feature with @index/name@ @feature@",
    xlabel: str | None = "Feature split value",
    ylabel: str | None = "Count",
    figsize: _Pair = None,
    dpi: int | None = None,
    grid: bool = True,
    **kwargs: Any,
) -> Any:
    """Draw a histogram of the thresholds at which the trees split a feature.

    Returns:
        The axes.
    """
    counts, edges = _booster_of(booster).get_split_value_histogram(feature, bins)
    if not counts.any():
        raise ValueError(
            "Cannot plot split value histogram, "
            f"because feature {feature} was not used in splitting"
        )
    ax = _axes(ax, figsize, dpi)
    width = width_coef * (edges[1] - edges[0])
    ax.bar((edges[:-1] + edges[1:]) / 2, counts, align="center", width=width, **kwargs)
    ax.yaxis.get_major_locator().set_params(integer=True)
    margin = 0.2 * (edges[-1] - edges[0])
    kind = "name" if isinstance(feature, str) else "index"
    return _finish(
        ax,
        grid,
        xlim=_pair("xlim", xlim, (edges[0] - margin, edges[-1] + margin)),
        ylim=_pair("ylim", ylim, (0, counts.max() * 1.1)),
        title=title and title.replace("@index/name@", kind).replace("@feature@", str(feature)),
        xlabel=xlabel,
        ylabel=ylabel,
    )


@with_arguments(
    _ARGUMENTS,
    booster="A fitted estimator, or the dictionary that `record_evaluation` filled.",
    ylabel='The label of the y axis, or None. "@metric@" in it becomes the name of the metric.',
)
def plot_metric(
    booster: Any,
    metric: str | None = None,
    dataset_names: list[str] | None = None,
    ax: Any = None,
    xlim: _Pair = None,
    ylim: _Pair = None,
    title: str | None = "Metric during training",
    xlabel: str | None = "Iterations",
    ylabel: str | None = "@metric@",
    figsize: _Pair = None,
    dpi: int | None = None,
    grid: bool = True,
) -> Any:
    """Draw a metric round by round, with a line for each data set.

    Returns:
        The axes.

    Example:
        >>> import tanglewood.boost as lgb
        >>> lgb.plot_metric({"valid_0": {"l2": [0.9, 0.5, 0.4]}}).get_ylabel()
        'l2'
    """
    history = booster.evals_result_ if _is_estimator(booster) else booster
    if not isinstance(history, dict):
        raise TypeError(
            "booster must be dict or LGBMModel. To use plot_metric with Booster type, first record "
            "the metrics using record_evaluation callback then pass that to plot_metric as "
            "argument `booster`"
        )
    if not history:
        raise ValueError("eval results cannot be empty.")
    if dataset_names is None:
        dataset_names = list(history)
    elif not isinstance(dataset_names, list | tuple | set) or not dataset_names:
        raise ValueError("dataset_names should be iterable and cannot be empty")
    measured = history[next(iter(dataset_names))]
    if metric is None:
        if len(measured) > 1:
            _log.warning("More than one metric available, picking one to plot.")
        metric = list(measured)[-1]
    elif metric not in measured:
        raise KeyError(f"No given metric in eval results. They have {list(measured)}.")
    ax = _axes(ax, figsize, dpi)
    curves = {name: history[name][metric] for name in dataset_names}
    for name, curve in curves.items():
        ax.plot(range(len(curve)), curve, label=name)
    ax.legend(loc="best")
    low, high = min(map(min, curves.values())), max(map(max, curves.values()))
    margin = 0.2 * (high - low)
    return _finish(
        ax,
        grid,
        xlim=_pair("xlim", xlim, (0, max(map(len, curves.values())))),
        ylim=_pair("ylim", ylim, (low - margin, high + margin) if margin else None),
        title=title,
        xlabel=xlabel,
        ylabel=ylabel and ylabel.replace("@metric@", metric),
    )


@with_arguments(_ARGUMENTS, kwargs="Passed to `graphviz.Digraph`.")
def create_tree_digraph(
    booster: Any,
    tree_index: int = 0,
    show_info: list[str] | None = None,
    precision: int | None = 3,
    orientation: str = "horizontal",
    example_case: Any = None,
    max_category_values: int = 10,
    **kwargs: Any,
) -> Any:
    """Describe one tree for Graphviz.

    Returns:
        A `graphviz.Digraph`, which a notebook shows and whose `render` writes a file.

    Example:
        >>> import numpy as np, tanglewood.boost as lgb
        >>> X, y = np.c_[np.arange(100), np.arange(100) % 2], np.arange(100) > 50
        >>> model = lgb.train({"objective": "binary", "verbosity": -1}, lgb.Dataset(X, y), 10)
        >>> "count: 100" in lgb.create_tree_digraph(model, show_info=["internal_count"]).source
        True
    """
    options = (show_info or [], precision, orientation, example_case, max_category_values)
    return drawing.digraph(_booster_of(booster), tree_index, *options, **kwargs)


@with_arguments(
    _ARGUMENTS, kwargs="Passed to `create_tree_digraph`, and from there to `graphviz.Digraph`."
)
def plot_tree(
    booster: Any,
    ax: Any = None,
    tree_index: int = 0,
    figsize: _Pair = None,
    dpi: int | None = None,
    show_info: list[str] | None = None,
    precision: int | None = 3,
    orientation: str = "horizontal",
    example_case: Any = None,
    **kwargs: Any,
) -> Any:
    """Draw one tree as an image. This needs Graphviz's program `dot`.

    Returns:
        The axes.
    """
    from matplotlib import image

    graph = create_tree_digraph(
        booster, tree_index, show_info, precision, orientation, example_case, **kwargs
    )
    ax = _axes(ax, figsize, dpi)
    ax.imshow(image.imread(BytesIO(graph.pipe(format="png"))))
    ax.axis("off")
    return ax
