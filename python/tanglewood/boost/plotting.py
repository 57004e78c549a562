"""Plots of models and of their training. They need matplotlib, and trees need Graphviz too."""

from io import BytesIO
from typing import Any

from tanglewood.boost import _log, _tree_drawing
from tanglewood.boost._booster import Booster
from tanglewood.boost._frames import is_a

__all__ = [
    "create_tree_digraph",
    "plot_importance",
    "plot_metric",
    "plot_split_value_histogram",
    "plot_tree",
]

_Pair = tuple[float, float] | None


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
    """Draw a bar for each feature, and return the axes. `kwargs` go to `barh`.

    `@importance_type@` in `xlabel` stands for "split" or "gain".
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
        text = _tree_drawing.number(value, precision if importance_type == "gain" else None)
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
    """Draw where the trees cut a feature, and return the axes. `kwargs` go to `bar`."""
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
    """Draw a metric round by round, from an estimator or what `record_evaluation` filled."""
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
    """Return a tree as a `graphviz.Digraph`, which is made with `kwargs`.

    `show_info` may hold "split_gain", "internal_value", "internal_count", "internal_weight",
    "leaf_count", "leaf_weight" and "data_percentage". The path of the one row in `example_case` is
    drawn in blue.
    """
    options = (show_info or [], precision, orientation, example_case, max_category_values)
    return _tree_drawing.digraph(_booster_of(booster), tree_index, *options, **kwargs)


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
    """Draw what `create_tree_digraph` makes, and return the axes."""
    from matplotlib import image

    graph = create_tree_digraph(
        booster, tree_index, show_info, precision, orientation, example_case, **kwargs
    )
    ax = _axes(ax, figsize, dpi)
    ax.imshow(image.imread(BytesIO(graph.pipe(format="png"))))
    ax.axis("off")
    return ax
