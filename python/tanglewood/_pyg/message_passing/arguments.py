"""What PyG would pass to a layer's `message`, `update` or `edge_update`, with nothing gathered."""

from __future__ import annotations

from inspect import Parameter
from typing import Any, NamedTuple

from torch import Tensor

from tanglewood._pyg.message_passing.checks import is_dense

Names = tuple[str, ...] | None
"""The parameters after `edge_index` of a method that PyG generated, or None for its general one."""

_OF_THE_GRAPH = (
    *("edge_index", "edge_index_i", "edge_index_j", "index", "ptr"),
    *("size", "size_i", "size_j", "dim_size"),
)


class AtEnd(NamedTuple):
    """An argument such as `x_j`: the rows of the sources ("u") or the destinations ("v")."""

    target: str
    rows: Tensor


class Arguments(NamedTuple):
    by_method: dict[str, dict[str, Any]]
    num_src: int
    num_dst: int
    dst: Tensor
    """The very tensor that the methods are given."""


def by_name(names: Names, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any] | None:
    """The arguments after `edge_index`, or None if the call does not fit the signature."""
    given = {**dict(zip(names or ("size",), args)), **kwargs}
    if len(given) != len(args) + len(kwargs):
        return None
    given.setdefault("size", None)
    return given if names is None or set(given) == set(names) else None


def collect(
    layer: Any, methods: tuple[str, ...], edge_index: Tensor, given: dict[str, Any], names: Names
) -> Arguments | None:
    """None if PyG would raise an error, or no argument reads the sources."""
    j = 0 if layer.flow == "source_to_target" else 1
    i = 1 - j
    size = [None, None] if given["size"] is None else list(given["size"])
    if len(size) != 2:
        return None
    wanted = {method: layer.inspector.get_param_dict(method) for method in methods}
    found: dict[str, Any] = {}
    for name in [name for own in wanted.values() for name in own if name not in _OF_THE_GRAPH]:
        if name == "adj_t":
            return None
        if not name.endswith(("_i", "_j")):
            if name in given:
                found[name] = given[name]
            continue
        if name[:-2] not in given:
            return None
        value, is_source = given[name[:-2]], name.endswith("_j")
        end = j if is_source else i
        if isinstance(value, (tuple, list)):
            if len(value) != 2:
                return None
            # The generated methods take a pair's first for `_j`, whatever the flow.
            sides, value = list(enumerate(value)), value[end if names is None else 1 - is_source]
        else:
            sides = [(end, value)]
        if not all(_fits(size, side, x, layer.node_dim, edge_index) for side, x in sides):
            return None
        if value is not None and value.shape[layer.node_dim] != size[end]:
            return None
        found[name] = None if value is None else AtEnd("u" if is_source else "v", value)

    if not any(isinstance(x, AtEnd) and x.target == "u" for x in found.values()):
        return None
    num_src: Any = size[j]
    num_dst: Any = num_src if size[i] is None else size[i]
    if not isinstance(num_src, int) or not isinstance(num_dst, int):
        return None
    index = edge_index[i]
    of_the_graph = edge_index, index, edge_index[j], index, None, size, num_dst, num_src, num_dst
    found.update(zip(_OF_THE_GRAPH, of_the_graph))
    for own in wanted.values():
        if any(name not in found and own[name].default is Parameter.empty for name in own):
            return None
    by_method = {m: {n: found[n] for n in own if n in found} for m, own in wanted.items()}
    return Arguments(by_method, num_src, num_dst, index)


def _fits(size: list[Any], side: int, x: Any, node_dim: int, edge_index: Tensor) -> bool:
    """Whether `x` has as many nodes as that row of `edge_index`, which it tells if none has."""
    if x is None:
        return True
    if not is_dense(x, edge_index) or not -x.dim() <= node_dim < x.dim():
        return False
    if size[side] is None:
        size[side] = x.shape[node_dim]
    return bool(size[side] == x.shape[node_dim])
