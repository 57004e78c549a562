# Written by `make stubs` from the bindings in src/python. Do not edit.
from collections.abc import Callable, Iterable, Sequence
import enum
from typing import Annotated

import numpy
from numpy.typing import NDArray
import torch


def match_greedily(offsets: torch.Tensor, neighbors: torch.Tensor, weights: torch.Tensor | None, seed: int) -> torch.Tensor: ...

def take_walks(offsets: torch.Tensor, neighbors: torch.Tensor, starts: torch.Tensor, steps: int, p: float, q: float, rows_are_sorted: bool, seed: int) -> tuple[torch.Tensor, torch.Tensor]: ...

def read_graphs(file: Annotated[NDArray[numpy.uint8], dict(shape=(None,), order='C', writable=False)], chosen: Sequence[int] | None, empty: Callable) -> tuple[list, dict[str, torch.Tensor]]: ...

def write_graphs(write: Callable, labels: Iterable, count: int, graph_at: Callable) -> None: ...

def read_tensors(file: Annotated[NDArray[numpy.uint8], dict(shape=(None,), order='C', writable=False)], empty: Callable) -> dict[str, torch.Tensor]: ...

def write_tensors(write: Callable, tensors: Iterable) -> None: ...

class Rows(enum.Enum):
    u = 0

    v = 1

    e = 2

    c = 3

class Opcode(enum.Enum):
    add = 0

    sub = 1

    mul = 2

    div = 3

    abs = 4

    sqrt = 5

    exp = 6

    expm1 = 7

    log = 8

    log1p = 9

    sigmoid = 10

    tanh = 11

    normal_cdf = 12

    less = 13

    less_equal = 14

    equal = 15

    select = 16

class Expression:
    def __init__(self) -> None: ...

    def load(self, rows: Rows) -> int: ...

    def number(self, value: float) -> int: ...

    def apply(self, op: Opcode, a: int, b: int, c: int) -> int: ...

    def output(self, value: int) -> int: ...

max_instructions: int = 96

max_operands: int = 16

max_numbers: int = 32

max_outputs: int = 4

def fused_sddmm(relation: Relation, expression: Expression, operands: Sequence[torch.Tensor], repeats: Sequence[int], width: int, shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor: ...

def fused_spmm(relation: Relation, expression: Expression, operands: Sequence[torch.Tensor], repeats: Sequence[int], width: int, shape: Sequence[int], dtype: torch.dtype, reducer: Reducer, divisor: Divisor) -> tuple[torch.Tensor, torch.Tensor | None]: ...

class Fold(enum.Enum):
    sum = 0

    mul = 1

    max = 2

    min = 3

def groups_of(index: torch.Tensor, num_groups: int | None) -> Relation: ...

def sort_index(index: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]: ...

def fold_edges(relation: Relation, fold: Fold, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]: ...

def sample_hops(num_node_types: int, edges: Sequence[tuple[int, int, Annotated[NDArray, dict(shape=(None,), order='C', device='cpu', writable=False)], Annotated[NDArray, dict(shape=(None,), order='C', device='cpu', writable=False)], Sequence[int], Annotated[NDArray, dict(shape=(None,), order='C', device='cpu', writable=False)] | None, Annotated[NDArray, dict(shape=(None,), order='C', device='cpu', writable=False)] | None, Annotated[NDArray, dict(shape=(None,), order='C', device='cpu', writable=False)] | None]], seeds: Sequence[tuple[int, Annotated[NDArray, dict(shape=(None,), order='C', device='cpu', writable=False)], Annotated[NDArray, dict(shape=(None,), order='C', device='cpu', writable=False)] | None]], seed: int, replace: bool, disjoint: bool, latest: bool) -> tuple[list[tuple[Annotated[NDArray[numpy.int64], dict(shape=(None,))], Annotated[NDArray[numpy.int64], dict(shape=(None,))], list[int]]], list[tuple[Annotated[NDArray[numpy.int64], dict(shape=(None,))], Annotated[NDArray[numpy.int64], dict(shape=(None,))], Annotated[NDArray[numpy.int64], dict(shape=(None,))], list[int]]]]: ...

def placed(relation: Relation, device: torch.device, place: Callable) -> Relation: ...

def gather_cached_rows(table: torch.Tensor, cache: torch.Tensor, slots: torch.Tensor, uses: torch.Tensor, ids: torch.Tensor) -> torch.Tensor: ...

def id_bound(ids: torch.Tensor) -> int: ...

def ascending_order(ids: torch.Tensor) -> torch.Tensor: ...

def distinct_ids(ids: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]: ...

def distinct_edges(relation: Relation) -> tuple[Relation, Relation]: ...

def edges_by_ends(relation: Relation, dtype: torch.dtype) -> torch.Tensor: ...

def inverted_places(ids: torch.Tensor, bound: int, in_range: bool = False) -> torch.Tensor: ...

def where_set(flags: torch.Tensor, dtype: torch.dtype) -> torch.Tensor: ...

def count_wait(device: torch.device, bytes_to_host: int) -> None: ...

class Target(enum.Enum):
    u = 0

    v = 1

    e = 2

class Binary(enum.Enum):
    copy = 0

    add = 1

    sub = 2

    mul = 3

    div = 4

class Reducer(enum.Enum):
    sum = 0

    max = 1

    min = 2

class Divisor(enum.Enum):
    one = 0

    root = 1

    degree = 2

def has_float64(device: torch.device) -> bool: ...

def spmm_sum(relation: Relation, x: torch.Tensor, target: Target, weight: torch.Tensor | None, src_divisor: Divisor, dst_divisor: Divisor, bias: torch.Tensor | None) -> torch.Tensor: ...

def sddmm_dot(relation: Relation, src: torch.Tensor, dst: torch.Tensor, shape: Sequence[int]) -> torch.Tensor: ...

def sddmm_elementwise(relation: Relation, op: Binary, lhs: torch.Tensor, lhs_target: Target, lhs_repeat: int, rhs: torch.Tensor | None, rhs_target: Target, rhs_repeat: int, shape: Sequence[int]) -> torch.Tensor: ...

def spmm_generic(relation: Relation, op: Binary, reducer: Reducer, divisor: Divisor, lhs: torch.Tensor, lhs_target: Target, lhs_repeat: int, rhs: torch.Tensor | None, rhs_target: Target, rhs_repeat: int, shape: Sequence[int], only_edges: torch.Tensor | None) -> tuple[torch.Tensor, torch.Tensor | None]: ...

def softmax_stats(relation: Relation, scores: torch.Tensor, dst_scores: torch.Tensor | None, slope: float) -> torch.Tensor: ...

def edge_softmax(relation: Relation, scores: torch.Tensor, stats: torch.Tensor) -> torch.Tensor: ...

softmax_stats_width: int = 4

def attention(relation: Relation, src_scores: torch.Tensor, stats: torch.Tensor, slope: float, dropout: float, seed: torch.Tensor | None, x: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor: ...

def attention_backward(relation: Relation, src_scores: torch.Tensor, stats: torch.Tensor, slope: float, dropout: float, seed: torch.Tensor | None, x: torch.Tensor, gradient: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]: ...

def draw_dropout(prototype: torch.Tensor, dropout: float, seed: torch.Tensor) -> torch.Tensor: ...

class TypedEdges:
    def __init__(self, relation: Relation | None, types: torch.Tensor, num_types: int) -> None: ...

    def has_types(self, types: torch.Tensor) -> bool: ...

    def reversed(self) -> TypedEdges: ...

    def product(self, x: torch.Tensor, matrices: torch.Tensor) -> torch.Tensor: ...

    def outer_sum(self, x: torch.Tensor, y: torch.Tensor, norm: torch.Tensor | None, blocks: int) -> torch.Tensor: ...

def flatten_relation(relation: Relation) -> tuple[torch.Tensor, int, list[int], list[int], list[int]]: ...

def relation_over(words: torch.Tensor, num_edges: int, num_nodes: Sequence[int], sorted: Sequence[int], indexed: Sequence[int]) -> Relation: ...

def moved(relation: Relation, device: torch.device) -> Relation: ...

def sparse_product(lhs: Relation, lhs_values: torch.Tensor | None, rhs: Relation, rhs_values: torch.Tensor | None) -> tuple[Relation, torch.Tensor]: ...

def masked_product(mask: Relation, lhs: Relation, lhs_values: torch.Tensor, rhs: Relation, rhs_values: torch.Tensor) -> torch.Tensor: ...

class DGLError(Exception):
    pass

class Relation:
    def __init__(self, src: torch.Tensor, dst: torch.Tensor, num_src: int | None = None, num_dst: int | None = None) -> None: ...

    @staticmethod
    def of_segments(lengths: torch.Tensor, total: int) -> Relation: ...

    @property
    def num_src(self) -> int: ...

    @property
    def num_dst(self) -> int: ...

    @property
    def num_edges(self) -> int: ...

    @property
    def device(self) -> torch.device: ...

    def ids(self, end: str, dtype: torch.dtype) -> torch.Tensor: ...

    def has_ids(self, src: torch.Tensor, dst: torch.Tensor) -> bool: ...

    def adjacency(self, end: str, dtype: torch.dtype) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]: ...

    def has_adjacency(self, end: str) -> bool: ...

    def build_adjacency(self, end: str) -> None: ...

    def degrees(self, end: str, dtype: torch.dtype) -> torch.Tensor: ...

    def degree_range(self, end: str) -> tuple[int, int]: ...

    def reversed(self) -> Relation: ...

    def resized(self, num_src: int, num_dst: int) -> Relation: ...

    def with_row_order(self, end: str, edges: torch.Tensor) -> Relation: ...

    def __getstate__(self) -> tuple: ...

    def __setstate__(self, arg: tuple, /) -> None: ...

class SearchMethod(enum.Enum):
    automatic = 0

    tree = 1

    scan = 2

class Members:
    @staticmethod
    def of_sizes(sizes: Sequence[int]) -> Members: ...

    @staticmethod
    def of_offsets(offsets: torch.Tensor, points: int) -> Members: ...

    @staticmethod
    def of_ids(ids: torch.Tensor, least: int) -> Members: ...

    def __len__(self) -> int: ...

    def first_missing(self, other: Members) -> int | None: ...

    def shares(self, ratios: Sequence[float]) -> list[int]: ...

def find_neighbors(points: torch.Tensor, of_points: Members, queries: torch.Tensor, of_queries: Members, limit: int, radius: float | None = None, includes_radius: bool = False, skips_same_id: bool = False, neighbors_first: bool = False, method: SearchMethod = SearchMethod.automatic) -> torch.Tensor: ...

def sample_farthest(points: torch.Tensor, members: Members, counts: Sequence[int], start: int | None, seed: int, method: SearchMethod = SearchMethod.automatic) -> torch.Tensor: ...

def unit_vectors(rows: torch.Tensor, of_zero: float) -> torch.Tensor: ...

def number_voxels(points: torch.Tensor, grid: torch.Tensor) -> torch.Tensor: ...

def batch(parts: list[Relation]) -> Relation: ...

def join(parts: list[Relation], first_src: Sequence[int], first_dst: Sequence[int], num_src: int, num_dst: int) -> Relation: ...

def segments(lengths: Sequence[int], device: torch.device) -> Relation: ...

def with_self_loops(relation: Relation) -> Relation: ...

def select_edges(relation: Relation, edges: torch.Tensor) -> Relation: ...

def degrees_at(relation: Relation, end: str, nodes: torch.Tensor) -> torch.Tensor: ...

def first_edges(relation: Relation, src: torch.Tensor, dst: torch.Tensor) -> torch.Tensor: ...

def edges_between(relation: Relation, src: torch.Tensor, dst: torch.Tensor) -> torch.Tensor: ...

def sample_edges(relation: Relation, end: str, nodes: torch.Tensor, fanout: int = -1, replace: bool = False, seed: int = 0, weights: torch.Tensor | None = None, excluded: torch.Tensor | None = None, in_range: bool = False) -> tuple[Relation, torch.Tensor]: ...

def renumber(ids: torch.Tensor, bound: int, in_range: bool = False) -> tuple[torch.Tensor, torch.Tensor]: ...

def compact_sources(relations: list[Relation], first: torch.Tensor, bound: int, in_range: bool = False) -> tuple[list[Relation], torch.Tensor]: ...

def random_by_node(relation: Relation, end: str, bound: int, seed: int) -> torch.Tensor: ...

def random_ids(count: int, bound: int, seed: int, prototype: torch.Tensor) -> torch.Tensor: ...

def search_breadth_first(relation: Relation, sources: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, list[int]]: ...

def topological_order(relation: Relation, dtype: torch.dtype) -> tuple[torch.Tensor, list[int]]: ...

def search_depth_first(relation: Relation, sources: torch.Tensor, back_edges: bool, nontree_edges: bool) -> tuple[torch.Tensor, torch.Tensor, list[int]]: ...

def shortest_paths(relation: Relation, roots: torch.Tensor, with_paths: bool) -> tuple[torch.Tensor, torch.Tensor]: ...

def walk(relations: list[Relation], weights: list, path: Sequence[int], traces: torch.Tensor, edges: torch.Tensor | None, restarts: torch.Tensor | None, p: float, q: float, seed: int) -> None: ...

def is_tracing(operands: tuple) -> bool:
    """
    Whether a tracer or a transform is active, or an operand is fake or batched.
    """

def define_getter(type: type, name: str, function: Callable) -> None:
    """Give a class a read-only attribute of the kind that C types have."""
