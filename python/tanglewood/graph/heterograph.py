"""The graph class. Its methods are in `_graph/methods`, by job."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, Self, TypeVar

import torch

from tanglewood import _core
from tanglewood.graph._compat._dgl_pickles import restore_graph
from tanglewood.graph._compat._missing import missing
from tanglewood.graph._graph import build
from tanglewood.graph._graph.ids import arange_like
from tanglewood.graph._graph.methods.batching import BatchMixin
from tanglewood.graph._graph.methods.editing import EditingMixin
from tanglewood.graph._graph.methods.features import FeatureMixin
from tanglewood.graph._graph.methods.matrices import MatrixMixin
from tanglewood.graph._graph.methods.messages import MessagePassingMixin
from tanglewood.graph._graph.methods.queries import QueryMixin
from tanglewood.graph._graph.methods.storage import StorageMixin
from tanglewood.graph._graph.methods.types import TypesMixin
from tanglewood.graph._graph.schema import schema_of
from tanglewood.graph._graph.structure import Structure
from tanglewood.graph.base import EID, ETYPE, NID, NTYPE, DGLError
from tanglewood.graph.frame import Frame, combine_frames

__all__ = ["DGLBlock", "DGLGraph", "combine_frames"]

F = TypeVar("F", bound=Callable[..., Any])

_NOT_PROVIDED = frozenset(
    [
        "get_edge_storage",
        "get_node_storage",
        "record_stream",
        "shared_memory",
        "to_cugraph",
    ]
)


class DGLGraph(
    TypesMixin,
    QueryMixin,
    FeatureMixin,
    MessagePassingMixin,
    EditingMixin,
    BatchMixin,
    MatrixMixin,
    StorageMixin,
):
    """Nodes and directed edges of one or more types, with features, on one device.

    Make one with `graph`, `heterograph`, `from_scipy` or `from_networkx`; calling the class gives a
    graph of one type. The nodes of each type, and the edges of each relation, are numbered from 0.
    A feature is a tensor with a row for each of them, on the graph's device.

    Where a method takes ids, it takes an int, a sequence, an array, or a tensor that has the
    graph's `idtype` and `device`. The ids that it returns are such tensors.

    Args:
        gidx: Edges as `graph` takes them, a SciPy matrix, a NetworkX graph, or None for no nodes.
        multigraph: Ignored: every graph may have parallel edges.
        readonly: Ignored: every graph may be edited.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> g = dgl.graph(([0, 1], [1, 2]))
        >>> g.ndata["h"] = torch.zeros(3, 4)
        >>> g.num_nodes(), g.num_edges(), list(g.ndata)
        (3, 2, ['h'])
    """

    def __init__(
        self, gidx: Any = None, *, multigraph: bool = True, readonly: bool = False
    ) -> None:
        self._start(gidx if isinstance(gidx, Structure) else build.from_any(gidx))

    def _start(
        self,
        structure: Structure,
        node_frames: list[Frame] | None = None,
        edge_frames: list[Frame] | None = None,
    ) -> None:
        self._graph = structure
        self._node_frames = node_frames or [Frame(None, n) for n in structure.node_counts]
        self._edge_frames = edge_frames or [Frame(None, r.num_edges) for r in structure.relations]

    def __getitem__(self, key: Any) -> DGLGraph:
        """Select one relation, or merge several into one.

        Args:
            key: An edge type, as a name or a triple. In a triple, `:` matches any name.

        Returns:
            If one relation matches, a graph of it that shares its features with this one. If
            several do, a graph of their nodes and edges, type after type, with the features that
            they have in common, the old types in `NTYPE` and `ETYPE`, and the old ids in `NID` and
            `EID`.
        """
        schema = self._graph.schema
        found = schema.matching(key)
        if not found:
            raise DGLError(f"there is no edge type {key!r}, only {self.canonical_etypes}")
        if len(found) > 1:
            return self._merged(found)
        nodes = [self._node_frames[i] for i in dict.fromkeys(schema.ends[found[0]])]
        return make_graph(self._graph.only(found[0]), nodes, [self._edge_frames[found[0]]])

    def _merged(self, etypes: list[builtins.int]) -> DGLGraph:
        structure, schema = self._graph, self._graph.schema
        sides = [sorted({schema.ends[i][end] for i in etypes}) for end in (0, 1)]
        starts = [
            dict(
                zip([*side, None], accumulate((structure.node_counts[t] for t in side), initial=0))
            )
            for side in sides
        ]
        first_src, first_dst = (
            [starts[end][schema.ends[i][end]] for i in etypes] for end in (0, 1)
        )
        relation = _core.graph.join(
            [structure.relations[i] for i in etypes],
            first_src,
            first_dst,
            *(start[None] for start in starts),
        )
        if sides[0] == sides[1]:
            del sides[1]
        names = tuple("+".join(sorted(schema.ntypes[t] for t in side)) for side in sides)
        name = "+".join(sorted(schema.links[i][1] for i in etypes))
        merged = schema_of(names, ((0, name, len(sides) - 1),), builtins.int(schema.is_block))
        nodes = [stack_types(self, self._node_frames, side, None, NTYPE, NID) for side in sides]
        edges = [stack_types(self, self._edge_frames, etypes, None, ETYPE, EID)]
        counts = [frame.num_rows for frame in nodes]
        return make_graph(structure.replace(merged, counts, [relation]), nodes, edges)

    def __repr__(self) -> str:
        if self.is_block and len(self.ntypes) == 2 and len(self.etypes) == 1:
            sizes = f"num_src_nodes={self.num_src_nodes()}, num_dst_nodes={self.num_dst_nodes()}"
            return f"Block({sizes}, num_edges={self.num_edges()})"
        if self.is_homogeneous:
            return (
                f"Graph(num_nodes={self.num_nodes()}, num_edges={self.num_edges()},\n"
                f"      ndata_schemes={self.node_attr_schemes()}\n"
                f"      edata_schemes={self.edge_attr_schemes()})"
            )
        counts = {key: self.num_edges(key) for key in self.canonical_etypes}
        links = [(src, dst, name) for src, name, dst in counts]
        edges = f"num_edges={counts},\n      metagraph={links})"
        if self.is_block:
            sources = {name: self.num_src_nodes(name) for name in self.srctypes}
            targets = {name: self.num_dst_nodes(name) for name in self.dsttypes}
            return f"Block(num_src_nodes={sources},\n      num_dst_nodes={targets},\n      {edges}"
        return f"Graph(num_nodes={dict(zip(self.ntypes, self._graph.node_counts))},\n      {edges}"

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict) and "_canonical_etypes" not in state:
            self.__dict__.update(state)
        else:
            restore_graph(self, state)

    def __getattr__(self, name: str) -> Any:
        if name in _NOT_PROVIDED:
            raise missing(f"DGLGraph.{name}")
        return object.__getattribute__(self, name)

    def long(self) -> Self:
        """Return the graph with int64 ids. It shares its features with this one."""
        return self.astype(torch.int64)

    def int(self) -> Self:
        """Return the graph with int32 ids. It shares its features with this one."""
        return self.astype(torch.int32)


DGLHeteroGraph = DGLGraph


class DGLBlock(DGLGraph):
    """One layer's edges in a sampled batch, whose sources and destinations are numbered apart.

    Make one with `to_block`, `create_block` or a sampler, not by calling the class. The features of
    its two sides are `srcdata` and `dstdata`.

    Args:
        gidx: Edges as `graph` takes them, a SciPy matrix, a NetworkX graph, or None for no nodes.
        multigraph: Ignored: every graph may have parallel edges.
        readonly: Ignored: every graph may be edited.
    """


def graph_method(function: F) -> F:
    """Make a function of a graph a method of `DGLGraph` too."""
    setattr(DGLGraph, function.__name__, function)
    return function


def make_graph(
    structure: Structure,
    node_frames: list[Frame] | None = None,
    edge_frames: list[Frame] | None = None,
) -> DGLGraph:
    graph = object.__new__(DGLBlock if structure.schema.is_block else DGLGraph)
    graph._start(structure, node_frames, edge_frames)
    return graph


def stack_types(
    graph: DGLGraph,
    frames: Sequence[Frame],
    types: Sequence[int],
    names: Sequence[str] | None,
    type_field: str | None,
    id_field: str,
) -> Frame:
    """The rows of several types in turn, each with its type and its id within that type."""
    sizes, prototype = [frames[i].num_rows for i in types], graph._graph.id_prototype
    frame = combine_frames(frames, types, names) or Frame(None, sum(sizes))
    frame[id_field] = torch.cat([arange_like(size, prototype) for size in sizes])
    if type_field is not None:
        frame[type_field] = torch.cat(
            [prototype.long().new_full((n,), i) for i, n in zip(types, sizes)]
        )
    return frame
