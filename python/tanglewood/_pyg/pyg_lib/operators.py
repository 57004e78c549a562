"""The operators of `torch.ops.pyg`, which PyG calls by position."""

from collections.abc import Callable
from typing import Any

from tanglewood._pyg import points, products, sampling, sorting, splines, walks
from tanglewood._pyg.reductions.composite import softmax_csr
from tanglewood._pyg.reductions.operators import define_reductions
from tanglewood._pyg.registry import define, define_opaque

_PAIR = "(Tensor, Tensor)"
_SAMPLING_OPTIONS = (
    "bool csc=False, bool replace=False, bool directed=True, bool disjoint=False, "
    "str temporal_strategy='uniform', bool return_edge_id=True"
)
_POINTS = "Tensor x, Tensor y, Tensor? ptr_x=None, Tensor? ptr_y=None"
_TENSORS, _COUNTS = "Dict(str, Tensor)", "Dict(str, int[])"

_COMPOSED: dict[Callable[..., Any], str] = {
    products.segment_matmul: "(Tensor input, Tensor ptr, Tensor other) -> Tensor",
    products.grouped_matmul: "(Tensor[] input, Tensor[] other) -> Tensor[]",
    products.sampled_op: (
        "(Tensor left, Tensor right, Tensor? left_index, Tensor? right_index, str op) -> Tensor"
    ),
    softmax_csr: "(Tensor src, Tensor ptr, int dim=0) -> Tensor",
    sorting.index_sort: f"(Tensor indices, SymInt? max=None) -> {_PAIR}",
    splines.spline_basis: (
        f"(Tensor pseudo, Tensor kernel_size, Tensor is_open_spline, int degree=1) -> {_PAIR}"
    ),
    splines.spline_weighting: (
        "(Tensor x, Tensor weight, Tensor basis, Tensor weight_index) -> Tensor"
    ),
}

_OPAQUE: dict[Callable[..., Any], str] = {
    points.knn: f"({_POINTS}, int k=1, bool cosine=False, int num_workers=1) -> Tensor",
    points.radius: (
        f"({_POINTS}, float r=1.0, int max_num_neighbors=32, int num_workers=1, "
        "bool ignore_same_index=False) -> Tensor"
    ),
    points.nearest: f"({_POINTS}) -> Tensor",
    points.fps: "(Tensor src, Tensor ptr, float ratio=0.5, bool random_start=True) -> Tensor",
    points.grid_cluster: (
        "(Tensor pos, Tensor size, Tensor? start=None, Tensor? end=None) -> Tensor"
    ),
    points.graclus_cluster: "(Tensor rowptr, Tensor col, Tensor? weight=None) -> Tensor",
    walks.random_walk: (
        "(Tensor rowptr, Tensor col, Tensor seed, int walk_length, float p, float q) -> Tensor"
    ),
    sampling.neighbor_sample: (
        "(Tensor rowptr, Tensor col, Tensor seed, int[] num_neighbors, Tensor? node_time=None, "
        "Tensor? edge_time=None, Tensor? seed_time=None, Tensor? edge_weight=None, "
        f"{_SAMPLING_OPTIONS}) -> (Tensor, Tensor, Tensor, Tensor?, int[], int[])"
    ),
    sampling.hetero_neighbor_sample: (
        f"(str[] node_types, (str, str, str)[] edge_types, {_TENSORS} rowptr_dict, "
        f"{_TENSORS} col_dict, {_TENSORS} seed_dict, {_COUNTS} num_neighbors_dict, "
        f"{_TENSORS}? node_time_dict=None, {_TENSORS}? edge_time_dict=None, "
        f"{_TENSORS}? seed_time_dict=None, {_TENSORS}? edge_weight_dict=None, {_SAMPLING_OPTIONS}) "
        f"-> ({_TENSORS}, {_TENSORS}, {_TENSORS}, {_TENSORS}?, {_COUNTS}, {_COUNTS})"
    ),
    sampling.subgraph: (
        "(Tensor rowptr, Tensor col, Tensor nodes, bool return_edge_id) "
        "-> (Tensor, Tensor, Tensor?)"
    ),
}


def define_all() -> None:
    define_reductions("pyg", csr_includes_out=True)
    for how, signatures in (define, _COMPOSED), (define_opaque, _OPAQUE):
        for function, signature in signatures.items():
            how(f"pyg::{function.__name__}", signature, function)
