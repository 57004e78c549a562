"""A tree as a Graphviz graph."""

import html
import math
from typing import Any

from tanglewood.boost._data import inputs
from tanglewood.boost._model import reports
from tanglewood.boost._model.booster import Booster

_RISING, _FALLING = "#ddffdd", "#ffdddd"
_ZERO = 1e-35


def number(value: Any, precision: int | None) -> str:
    return str(value) if precision is None or isinstance(value, str) else f"{value:.{precision}f}"


def _name(node: dict[str, Any]) -> str:
    if "split_index" in node:
        return f"split{node['split_index']}"
    return f"leaf{node.get('leaf_index', 0)}"


def _goes_left(node: dict[str, Any], value: float) -> bool:
    if node["decision_type"] == "==":
        return math.isfinite(value) and str(int(value)) in str(node["threshold"]).split("||")
    missing = node["missing_type"]
    if math.isnan(value) and missing != "NaN":
        value = 0.0
    if math.isnan(value) or (missing == "Zero" and abs(value) <= _ZERO):
        return bool(node["default_left"])
    return bool(value <= node["threshold"])


def _path(root: dict[str, Any], booster: Booster, example: Any) -> set[str]:
    """Return the names of the nodes that a row passes."""
    if getattr(example, "ndim", None) != 2:
        raise ValueError("example_case must be a numpy 2-D array or a pandas DataFrame")
    if example.shape[0] != 1:
        raise ValueError("example_case must have a single row.")
    row = inputs.values_of(example, booster.pandas_categorical)[0]
    node, names = root, {_name(root)}
    while "split_index" in node:
        left = _goes_left(node, float(row[node["split_feature"]]))
        node = node["left_child" if left else "right_child"]
        names.add(_name(node))
    return names


def _details(node: dict[str, Any], shown: list[str], rows: int, precision: int | None) -> str:
    kind = "internal" if "split_index" in node else "leaf"
    lines = [
        f"{number(node[key], precision)} {key.rpartition('_')[2]}"
        for key in ("split_gain", "internal_value", f"{kind}_weight")
        if key in shown and key in node
    ]
    count = node.get(f"{kind}_count", 0)
    if f"{kind}_count" in shown:
        lines.append(f"count: {count}")
    if "data_percentage" in shown and rows > 0:
        lines.append(f"{100 * count / rows:.2f}% of data")
    return "".join(f"<br/>{line}" for line in lines)


def digraph(
    booster: Booster,
    tree_index: int,
    show_info: list[str],
    precision: int | None,
    orientation: str,
    example_case: Any,
    max_category_values: int,
    **kwargs: Any,
) -> Any:
    from graphviz import Digraph

    model = booster.dump_model()
    if not -len(model["tree_info"]) <= tree_index < len(model["tree_info"]):
        raise IndexError("tree_index is out of range.")
    root = model["tree_info"][tree_index]["tree_structure"]
    constraints = model.get("monotone_constraints") or []
    path = set() if example_case is None else _path(root, booster, example_case)
    rows = root.get("internal_count", root.get("leaf_count", 0))

    graph = Digraph(**kwargs)
    graph.attr("graph", nodesep="0.05", ranksep="0.3")
    graph.attr("graph", rankdir="LR" if orientation == "horizontal" else "TB")
    for node, parent, _ in reports.walk(root):
        name = _name(node)
        pen = {
            "color": "blue" if name in path else "black",
            "penwidth": str(1 + 2 * (name in path)),
        }
        look: dict[str, str] = {"shape": "ellipse"}
        if "split_index" in node:
            feature = node["split_feature"]
            threshold = number(node["threshold"], precision)
            look = {"shape": "rectangle"}
            categories = threshold.split("||")
            if len(categories) > max_category_values:
                look["tooltip"] = threshold
                threshold = "||".join([*categories[:2], "...", categories[-1]])
            sign = "=" if node["decision_type"] == "==" else "&#8804;"
            label = f"<B>{html.escape(model['feature_names'][feature])}</B> {sign}"
            label += f"<B>{threshold}</B>"
            if constraints and constraints[feature]:
                look |= {"style": "filled"}
                look["fillcolor"] = _RISING if constraints[feature] > 0 else _FALLING
        else:
            label = f"leaf {node.get('leaf_index', 0)}: "
            label += f"<B>{number(node['leaf_value'], precision)}</B>"
        label += _details(node, show_info, rows, precision)
        graph.node(name, label=f"<{label}>", **look, **pen)
        if parent is not None:
            graph.edge(_name(parent), name, "yes" if parent["left_child"] is node else "no", **pen)
    if constraints:
        cells = "".join(
            f'<TR><TD BGCOLOR="{fill}">{text}</TD></TR>'
            for text, fill in (("Increasing", _RISING), ("Decreasing", _FALLING))
        )
        table = f'<TABLE BORDER="0"><TR><TD><B>Monotone constraints</B></TD></TR>{cells}</TABLE>'
        graph.node("legend", label=f"<{table}>", shape="plain")
    return graph
