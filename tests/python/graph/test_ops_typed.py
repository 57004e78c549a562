"""Products in which each row or edge has the matrix of its type, against dense matrices."""

from functools import partial

import pytest
import torch
from ops_reference import DTYPES, SHAPES, check, dense_graph, generator, normal
from rounding import assert_near

import tanglewood.graph as dgl
from tanglewood._sparse.ops.typed import typed_linear, typed_spmm
from tanglewood.graph import ops

TYPES = 5


def skewed_types(count):
    """Most rows have one type, and the last type has none."""
    draws = torch.rand(count, generator=generator(count))
    return (draws**8 * (TYPES - 1)).long()


def multiply(x, weight, types):
    blocks = weight if weight.dim() == 4 else weight.unsqueeze(1)
    parts = x.unflatten(1, blocks.shape[1:3])
    return torch.einsum("ebi,ebio->ebo", parts, blocks[types]).flatten(1)


def check_relational(dense, matrix, device, scaled=False, **options):
    types, blocks = skewed_types(dense.rows("e")), matrix[0] if len(matrix) == 3 else 1
    norm = normal((dense.rows("e"), 1))[0].bfloat16().float() if scaled else None
    ours = partial(typed_spmm, dense.on(device)._relation(), types=types.to(device))

    def reference(x, weight):
        messages = multiply(dense.gather("u", x), weight, types)
        return dense.reduce("sum", messages * norm if scaled else messages)

    inputs = normal((dense.num_src, blocks * matrix[-2]), (TYPES, *matrix))
    check(
        partial(ours, norm=norm.to(device) if scaled else None),
        reference,
        inputs,
        device,
        **options,
    )


@pytest.mark.everywhere
@pytest.mark.parametrize("shape", ["no edges", "huge row"])
def test_each_kernel(shape, device):
    check_relational(dense_graph(shape), (2, 4, 3), device, scaled=True)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("scaled", [False, True])
def test_relational_gradients(shape, scaled, device):
    for matrix in (6, 5), (3, 2, 4):
        check_relational(dense_graph(shape), matrix, device, scaled, order=2)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_width(dtype, device):
    for matrix in (1, 1), (32, 32), (32, 11), (33, 70), (70, 1), (1, 33), (20, 5, 5), (2, 16, 36):
        check_relational(dense_graph("huge row"), matrix, device, dtype=dtype)


@pytest.mark.everywhere
def test_matrices_of_one_column(device):
    check_relational(dense_graph("huge row"), (2, 37, 1), device)


@pytest.mark.parametrize("target", "uv")
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_products_of_gathered_rows(target, dtype, device):
    dense = dense_graph("dense")
    g, types = dense.on(device), skewed_types(dense.rows("e"))
    copy = ops.copy_u if target == "u" else ops.copy_v
    for matrix in (6, 5), (2, 3, 1):
        check(
            lambda x, w: typed_linear(copy(g, x), w, types.to(device)),
            lambda x, w: multiply(dense.gather(target, x), w, types),
            normal((dense.rows(target), 6), (TYPES, *matrix)),
            device,
            dtype=dtype,
            order=2 if dtype == torch.float64 else 1,
        )


def test_a_norm_gets_its_gradient(device):
    dense = dense_graph("dense")
    types, relation = skewed_types(dense.rows("e")), dense.on(device)._relation()

    def reference(x, weight, norm):
        return dense.reduce("sum", multiply(dense.gather("u", x), weight, types) * norm)

    inputs = normal((dense.num_src, 4), (TYPES, 4, 3), (dense.rows("e"), 1))
    check(
        lambda x, w, n: typed_spmm(relation, x, w, types.to(device), n), reference, inputs, device
    )


@pytest.mark.parametrize("rows", [0, 9, 1500])
def test_gather_mm_and_segment_mm(rows, device):
    types, inputs = skewed_types(rows), normal((rows, 7), (TYPES, 7, 12))
    ours = partial(ops.gather_mm, idx_b=types.to(device))
    check(ours, partial(multiply, types=types), inputs, device, order=2)
    ours = partial(ops.segment_mm, seglen_a=types.bincount(minlength=TYPES))
    check(ours, partial(multiply, types=types.sort().values), inputs, device, order=2)


@pytest.mark.parametrize("target", "uv")
@pytest.mark.parametrize("order", [1, 2])
def test_typed_products_of_gathered_rows(target, order, device):
    dense = dense_graph("huge row")
    g, types = dense.on(device), skewed_types(dense.rows("e"))
    copy = getattr(ops, f"copy_{target}")
    check(
        lambda x, weight: typed_linear(copy(g, x), weight, types.to(device)),
        lambda x, weight: multiply(dense.gather(target, x), weight, types),
        normal((dense.rows(target), 6), (TYPES, 6, 4)),
        device,
        order=order,
    )


def test_types_may_be_changed_in_place(device):
    x, weight = (value.float().to(device) for value in normal((40, 3), (TYPES, 3, 2)))
    types = skewed_types(40).to(device)
    typed_linear(x, weight, types)
    types += 1
    assert_near(typed_linear(x, weight, types), multiply(x, weight, types), torch.float32)


@pytest.mark.parametrize("bad", [-1, TYPES])
def test_a_type_without_a_matrix_is_refused(bad, device):
    x, weight = torch.ones(2, 3, device=device), torch.ones(TYPES, 3, 2, device=device)
    with pytest.raises(dgl.DGLError, match="type id"):
        typed_linear(x, weight, torch.tensor([0, bad], device=device))
