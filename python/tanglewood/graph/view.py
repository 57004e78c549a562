"""What `g.ndata`, `g.edata`, `g.nodes` and `g.edges` return."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from tanglewood._sparse.tracing import break_for_new_mapping
from tanglewood.graph._errors import GraphAssertionError
from tanglewood.graph._feature_mapping import FeatureMapping
from tanglewood.graph._graph.ids import arange_like
from tanglewood.graph._graph.prefetch import fetch_lazily
from tanglewood.graph.base import DGLError
from tanglewood.graph.frame import Frame, LazyFeature, _select

if TYPE_CHECKING:
    from tanglewood.graph._graph.methods.base import GraphBase
    from tanglewood.graph.heterograph import DGLGraph

__all__ = ["EdgeView", "FeatureView", "NodeView", "TypedFeatureView"]


def check_device(name: str, value: object, device: torch.device) -> None:
    if isinstance(value, Tensor) and value.device != device:
        raise DGLError(f"feature {name!r} is on {value.device}, but the graph is on {device}")


class FeatureView(FeatureMapping[Any]):
    """What `ndata` and `edata` give: a mutable mapping from names to the features of one type.

    It follows the graph in and out of `local_scope`.

    Args:
        graph: The graph.
        edges: Whether the features are those of edges.
        type_id: The position of the type in `ntypes` or `canonical_etypes`.
        rows: The ids of the rows in view; by default all of them.
    """

    __slots__ = ("_edges", "_graph", "_rows", "_type")

    def __init__(self, graph: GraphBase, edges: bool, type_id: int, rows: Tensor | None = None):
        if is_dynamo_compiling():
            break_for_new_mapping()
        self._graph = graph
        self._edges = edges
        self._type = type_id
        self._rows = rows

    @property
    def _frame(self) -> Frame:
        return (self._graph._edge_frames if self._edges else self._graph._node_frames)[self._type]

    def __getitem__(self, name: str) -> Any:
        """Return a feature, of shape (rows, ...).

        Args:
            name: The name of the feature.
        """
        value = self._frame[name]
        return value if self._rows is None else _select(value, self._rows)

    def __setitem__(self, name: str, value: Tensor | LazyFeature) -> None:
        """Set a feature, or only its rows that are in view.

        Args:
            name: The name of the feature.
            value: A tensor of shape (rows, ...), on the graph's device; or a `LazyFeature`.
        """
        check_device(name, value, self._graph.device)
        if isinstance(value, LazyFeature):
            fetch_lazily(self._graph, self._edges, self._type, name, value)
        elif self._rows is None:
            self._frame[name] = value
        else:
            self._frame._write_rows(self._rows, {name: value})

    def __delitem__(self, name: str) -> None:
        """Remove a whole feature.

        Args:
            name: The name of the feature.
        """
        del self._frame[name]

    def __contains__(self, name: object) -> bool:
        """Return whether there is such a feature.

        Args:
            name: The name of the feature.
        """
        return name in self._frame

    def __iter__(self) -> Iterator[str]:
        """Return an iterator over the names."""
        return iter(self._frame)

    def __len__(self) -> int:
        """Return the number of features."""
        return len(self._frame)

    def __repr__(self) -> str:
        return repr(dict(self))


class TypedFeatureView(FeatureMapping[Any]):
    """What `ndata` and `edata` give for several types: each value is a dict by type.

    Args:
        views: The view of each type.
        canonical: A function from a type, as a user names it, to its key in `views`.
    """

    def __init__(self, views: Mapping[Any, FeatureView], canonical: Callable[[Any], Any]) -> None:
        if is_dynamo_compiling():
            break_for_new_mapping()
        self._views = views
        self._canonical = canonical

    def __getitem__(self, name: str) -> dict[Any, Tensor]:
        """Return a dict of the feature for each type that has it, which may be empty.

        Args:
            name: The name of the feature.
        """
        return {key: view[name] for key, view in self._views.items() if name in view}

    def __setitem__(self, name: str, values: Mapping[Any, Tensor]) -> None:
        """Set a feature for some types. The others keep theirs.

        Args:
            name: The name of the feature.
            values: A tensor of shape (rows of that type, ...) for each of those types.
        """
        if not isinstance(values, Mapping):
            raise GraphAssertionError(
                f"with several types, feature {name!r} must be a dict by type"
            )
        for key, value in values.items():
            view = self._views.get(self._canonical(key))
            if view is None:
                raise DGLError(f"{key!r} is not one of the types {list(self._views)}")
            view[name] = value

    def __delitem__(self, name: str) -> None:
        """Remove a feature from each type that has it.

        Args:
            name: The name of the feature.
        """
        for view in self._views.values():
            if name in view:
                del view[name]

    def __contains__(self, name: object) -> bool:
        """Return whether any type has such a feature.

        Args:
            name: The name of the feature.
        """
        return any(name in view for view in self._views.values())

    def __iter__(self) -> Iterator[str]:
        """Return an iterator over the distinct names."""
        return iter(dict.fromkeys(name for view in self._views.values() for name in view))

    def __len__(self) -> int:
        """Return the number of distinct names."""
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))


class _Space(NamedTuple):
    data: FeatureView


def _is_everything(key: object) -> bool:
    if isinstance(key, slice) and key != slice(None):
        raise DGLError("the only slice that selects nodes or edges is ':'")
    return key is None or isinstance(key, slice)


class NodeView:
    """What `g.nodes` gives: call it for ids, or index it for features.

    Args:
        graph: The graph.
        find_type: A function from the name of a node type to its position in `ntypes`.
    """

    def __init__(self, graph: GraphBase, find_type: Callable[[str | None], int]) -> None:
        self._graph = graph
        self._find_type = find_type

    def __call__(self, ntype: str | None = None) -> Tensor:
        """Return the ids of all nodes of a type, with shape (nodes,).

        Args:
            ntype: The node type. It may be left out if there is only one.
        """
        index = self._graph._graph
        return arange_like(index.node_counts[self._find_type(ntype)], index.id_prototype)

    def __getitem__(self, key: Any) -> _Space:
        """Return an object whose `data` maps names to the features of some nodes.

        Args:
            key: A node type; node ids or `:`; or a tuple of (ids, node type).
        """
        if isinstance(key, tuple):
            nodes, ntype = key
        else:
            nodes, ntype = (None, key) if isinstance(key, str) else (key, None)
        type_id = self._find_type(ntype)
        rows = None if _is_everything(nodes) else self._graph._node_ids(nodes, type_id)
        return _Space(FeatureView(self._graph, False, type_id, rows))


class EdgeView:
    """What `g.edges` gives: call it for the edges, or index it for features.

    Args:
        graph: The graph.
    """

    def __init__(self, graph: DGLGraph) -> None:
        self._graph = graph

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Return what `DGLGraph.all_edges` does: by default (sources, destinations).

        Args:
            *args: `form`, `order` and `etype`, as `all_edges` takes them.
            **kwargs: The same, by name.
        """
        return self._graph.all_edges(*args, **kwargs)

    def __getitem__(self, key: Any) -> _Space:
        """Return an object whose `data` maps names to the features of some edges.

        Args:
            key: An edge type; edge ids or `:`; or a tuple of (sources, destinations).
        """
        is_type = isinstance(key, str) or (isinstance(key, tuple) and len(key) == 3)
        edges, etype = (None, key) if is_type else (key, None)
        type_id = self._graph.get_etype_id(etype)
        rows = None if _is_everything(edges) else self._graph._edge_ids(edges, type_id)
        return _Space(FeatureView(self._graph, True, type_id, rows))
