"""Tables about the trees of a model's JSON dump."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tanglewood.boost._data.table import stored_name
from tanglewood.boost._log import LightGBMError

Node = dict[str, Any]


class Visit(NamedTuple):
    node: Node
    parent: Node | None
    depth: int


def walk(root: Node) -> Iterator[Visit]:
    """Yield each node before its children, and left before right."""
    pending = [Visit(root, None, 1)]
    while pending:
        yield (visit := pending.pop())
        if "split_index" in visit.node:
            for side in ("right_child", "left_child"):
                pending.append(Visit(visit.node[side], visit.node, visit.depth + 1))


def _row(tree: int, visit: Visit, names: list[str]) -> dict[str, Any]:
    def label(node: Node | None) -> str | None:
        if node is None:
            return None
        if "split_index" in node:
            return f"{tree}-S{node['split_index']}"
        return f"{tree}-L{node.get('leaf_index', 0)}"

    node = visit.node
    is_split = "split_index" in node
    kind = "internal" if is_split else "leaf"
    is_alone = visit.parent is None and not is_split
    direction = "left" if node.get("default_left") else "right"
    return {
        "tree_index": tree,
        "node_depth": visit.depth,
        "node_index": label(node),
        "left_child": label(node.get("left_child")),
        "right_child": label(node.get("right_child")),
        "parent_index": label(visit.parent),
        "split_feature": names[node["split_feature"]] if is_split else None,
        "split_gain": node.get("split_gain"),
        "threshold": node.get("threshold"),
        "decision_type": node.get("decision_type"),
        "missing_direction": direction if is_split else None,
        "missing_type": node.get("missing_type"),
        "value": node[f"{kind}_value"],
        "weight": None if is_alone else node[f"{kind}_weight"],
        "count": None if is_alone else node[f"{kind}_count"],
    }


def table_of_nodes(dump: dict[str, Any]) -> Any:
    import pandas as pd

    if not dump["tree_info"]:
        raise LightGBMError("There are no trees in this Booster and thus nothing to parse")
    return pd.DataFrame(
        _row(tree["tree_index"], visit, dump["feature_names"])
        for tree in dump["tree_info"]
        for visit in walk(tree["tree_structure"])
    )


def threshold_histogram(dump: dict[str, Any], feature: int | str, bins: Any, as_table: bool) -> Any:
    feature = stored_name(feature) if isinstance(feature, str) else feature
    keys = dump["feature_names"] if isinstance(feature, str) else range(len(dump["feature_names"]))
    thresholds = [
        visit.node["threshold"]
        for tree in dump["tree_info"]
        for visit in walk(tree["tree_structure"])
        if "split_index" in visit.node and keys[visit.node["split_feature"]] == feature
    ]
    if any(isinstance(threshold, str) for threshold in thresholds):
        raise LightGBMError("Cannot compute split value histogram for the categorical feature")
    distinct = len(set(thresholds))
    if bins is None or (as_table and isinstance(bins, int | np.integer)):
        bins = max(distinct if bins is None else min(distinct, bins), 1)
    counts, edges = np.histogram(thresholds, bins=bins)
    if not as_table:
        return counts, edges
    table = np.column_stack((edges[1:], counts))[counts > 0]
    try:
        import pandas as pd
    except ModuleNotFoundError:
        return table
    return pd.DataFrame(table, columns=["SplitValue", "Count"])
