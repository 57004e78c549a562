"""Splits whose test nodes differ in structure from those to train on (Bazhenov et al., 2023)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from tanglewood.graph._errors import GraphAssertionError
from tanglewood.graph.data._raw import need
from tanglewood.graph.data._readers import mask

_PARTS = "in_train", "in_valid", "in_test", "out_valid", "out_test"


def mask_nodes_by_property(
    property_values: Any, part_ratios: Sequence[float], random_seed: int | None = None
) -> dict[str, Tensor]:
    """Split nodes by a value, so that those with the greatest are out of distribution.

    Args:
        property_values: An array with a number for each node.
        part_ratios: Five shares that add up to 1, in the order of the masks. The first three parts
            are dealt at random from the nodes with the least values.
        random_seed: The seed of that, and of the order among equal values.

    Returns:
        A dict of "in_train_mask", "in_valid_mask", "in_test_mask", "out_valid_mask" and
        "out_test_mask", each of shape (nodes,).

    Example:
        >>> import tanglewood.graph as dgl
        >>> dgl.data.mask_nodes_by_property([3, 9, 1, 2, 5], [0.2] * 5)["out_test_mask"]
        tensor([False,  True, False, False, False])
    """
    if len(part_ratios) != len(_PARTS) or min(part_ratios) < 0 or abs(sum(part_ratios) - 1) > 0.01:
        raise GraphAssertionError(f"part_ratios must be 5 shares of one whole, not {part_ratios}")
    values, rng = np.asarray(property_values), np.random.RandomState(random_seed)
    cuts = np.rint(len(values) * np.asarray(part_ratios[:-1])).astype(int).cumsum()
    order = rng.permutation(len(values))
    order = order[np.argsort(values[order])]
    rng.shuffle(order[: cuts[2]])
    parts = zip(_PARTS, np.split(order, cuts))
    return {f"{name}_mask": mask(ids, len(values)) for name, ids in parts}


def add_node_property_split(
    dataset: Any,
    part_ratios: Sequence[float],
    property_name: str,
    ascending: bool = True,
    random_seed: int | None = None,
) -> None:
    """Give each graph's nodes the masks of `mask_nodes_by_property`. It needs NetworkX.

    Args:
        dataset: A data set or list of graphs on the CPU, which are changed in place. Their edges
            count as undirected.
        part_ratios: Five shares that add up to 1, in the order of the masks.
        property_name: "popularity" for PageRank, "locality" for PageRank personalised to the most
            popular node, or "density" for the clustering coefficient.
        ascending: Whether the nodes with the least of it are out of distribution, or those with
            the most.
        random_seed: The seed of the split.
    """
    if property_name not in ("popularity", "locality", "density"):
        raise GraphAssertionError(
            f"property_name must be 'popularity', 'locality' or 'density', not {property_name!r}"
        )
    nx = need("networkx")
    for g in (dataset[i] for i in range(len(dataset))):
        plain = nx.Graph(g.to_networkx())
        scores = nx.clustering(plain) if property_name == "density" else nx.pagerank(plain)
        if property_name == "locality":
            scores = nx.pagerank(plain, personalization={max(scores, key=scores.get): 1})
        values = np.array(list(scores.values())) * (-1 if ascending else 1)
        g.ndata.update(mask_nodes_by_property(values, part_ratios, random_seed))
