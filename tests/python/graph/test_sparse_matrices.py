"""`dgl.sparse` gives the values and the gradients of dense tensors."""

import copy
import gc
import operator
import os
import pickle
import weakref

import pytest
import torch
from graph_support import lists, small
from torch.testing import assert_close

import tanglewood
import tanglewood.graph as dgl
from tanglewood.graph import sparse

# Unsorted, with a duplicate at the end, an empty row and an empty column.
ROW, COL, SHAPE = [2, 0, 3, 0, 2, 3, 0], [1, 4, 3, 0, 4, 1, 4], (4, 5)


def ids(values, device, dtype=torch.int64):
    return torch.tensor(values, dtype=dtype, device=device)


def leaf(device, *shape):
    return torch.randn(shape).to(device).requires_grad_()


def matrix(val, idtype=torch.int64, row=ROW, col=COL):
    """The first entries, as many as there are values."""
    return sparse.spmatrix(ids([row, col], val.device, idtype)[:, : len(val)], val, SHAPE)


def shifted(val):
    """Shares three places with `matrix`."""
    return matrix(val, row=[3, 1, 0, 2, 1], col=[1, 1, 0, 1, 2])


def dense(A):
    out = A.val.new_zeros(*A.shape, *A.val.shape[1:])
    return out.index_put((A.row, A.col), A.val, accumulate=True)


def places(A):
    return list(zip(*lists(A.coo())))


def assert_same(found, expected, *leaves):
    """The values, and the gradients of the leaves."""
    found = dense(found) if isinstance(found, sparse.SparseMatrix) else found
    assert_close(found, expected)
    if leaves:
        g = torch.randn(found.shape).to(found)
        assert_close(*[torch.autograd.grad(x, leaves, g, True) for x in (found, expected)])


@pytest.fixture(params=[(), (3,)], ids=["numbers", "vectors"])
def entry(request):
    return request.param


def test_formats(device, idtype):
    A = matrix(torch.arange(7.0, device=device), idtype)
    assert (A.shape, A.nnz, A.dtype, A.row.dtype) == (SHAPE, 7, torch.float32, idtype)
    assert lists(A.coo()) == A.indices().tolist() == A.T.indices().flip(0).tolist() == [ROW, COL]
    by_row = [[0, 3, 3, 5, 7], [4, 0, 4, 1, 4, 3, 1], [1, 3, 6, 0, 4, 2, 5]]
    assert lists(A.csr()) == lists(A.t().csc()) == by_row
    offsets, others, order = A.csr()
    B = sparse.from_csr(offsets, others, A.val[order])
    C = sparse.from_csc(offsets, others, A.val[order])
    assert (B.csr()[2], C.csc()[2], C.T.csr()[2], B.col.dtype) == (None, None, None, idtype)
    assert A.to_dense().tolist() == B.to_dense().tolist() == C.to_dense().T.tolist()
    assert A.to_dense()[0].tolist() == [3, 0, 0, 0, 7]


def test_defaults_and_casts(device):
    A = sparse.from_coo(ids([1, 0], device), ids([0, 2], device))
    assert (A.shape, A.val.tolist(), A.is_diag()) == ((2, 3), [1, 1], False)
    assert A.to(device) is A.float() is A
    assert (A.int().dtype, A.long().dtype) == (torch.int32, torch.int64)
    assert A.cpu().to(device, torch.float16).to_dense().tolist() == [[0, 0, 1], [1, 0, 0]]
    eye = sparse.identity((2, 3), 2, torch.int32).to(device)
    assert (eye.is_diag(), eye.T.shape, eye.val.tolist()) == (True, (3, 2), [[1, 1], [1, 1]])
    assert lists(eye.csc()[:2]) == [[0, 1, 2, 2], [0, 1]]


def test_writes_to_index_tensors_change_no_result(device):
    g, indices = small(device), ids([ROW, COL], device)
    A, x = sparse.spmatrix(indices), torch.arange(5.0, device=device)
    for tensor in indices, A.indices(), g.adj().indices():
        tensor.zero_()
    assert (A @ x).tolist() == [8, 0, 5, 4]
    assert lists(g.adj().coo()) == lists(g.edges())


def test_the_matrix_of_a_graph(device, idtype):
    g = small(device, idtype)
    A = g.adj(eweight_name="w")
    assert (type(A), A.row.dtype, A.val is g.edata["w"]) == (sparse.SparseMatrix, idtype, True)
    assert_same(A.T @ g.ndata["x"], dgl.ops.u_mul_e_sum(g, g.ndata["x"], g.edata["w"]))
    assert g._graph.relations[0].has_adjacency("dst")


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda A: pickle.loads(pickle.dumps(A))])
def test_copies(device, idtype, clone):
    A = matrix(torch.arange(7.0, device=device), idtype)
    for old in A, A.T, A + sparse.identity(SHAPE, device=device), sparse.diag(A.val, (7, 9)):
        new = clone(old)
        assert (repr(new), new.is_diag(), new.row.dtype) == (
            repr(old),
            old.is_diag(),
            old.row.dtype,
        )


@pytest.mark.filterwarnings("ignore:Sparse CS. tensor support is in beta")
@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
def test_to_torch_and_back(device, float64, layout):
    val = torch.arange(6, dtype=float64, device=device, requires_grad=True)
    A = matrix(val)
    A = A.T.coalesce().T if layout == "csc" else A.coalesce()
    tensor = getattr(sparse, f"to_torch_sparse_{layout}")(A)
    assert tensor.layout == getattr(torch, f"sparse_{layout}")
    assert_same(tensor.to_dense(), dense(A))
    assert_same(sparse.from_torch_sparse(tensor), dense(A), val)


def test_coalescing(device, entry):
    A = matrix(val := leaf(device, 7, *entry))
    B = A.coalesce()
    assert (A.has_duplicate(), A.T.has_duplicate(), B.has_duplicate()) == (True, True, False)
    assert places(B) == sorted(set(places(A)))
    assert_same(B, dense(A), val)
    whole = matrix(ids([2**40 + 1] * 7, device)).coalesce()
    assert whole.val.tolist()[:2] == [2**40 + 1, 2**41 + 2]


@pytest.mark.parametrize("name", ["add", "sub", "mul"])
def test_two_matrices_entry_by_entry(device, entry, name):
    a, b, d = (leaf(device, n, *entry) for n in (6 if name == "mul" else 7, 5, 4))
    A, B, D = matrix(a), shifted(b), sparse.diag(d, SHAPE)
    for left, right in [(A, B), (B, A), (A, A), (A, D), (D, A), (D, D), (A, B)]:
        found = getattr(sparse, name)(left, right)
        merge = operator.and_ if name == "mul" else operator.or_
        assert places(found) == sorted(merge(set(places(left)), set(places(right))))
        assert found.is_diag() == (left is right is D)
        assert_same(found, getattr(operator, name)(dense(left), dense(right)), left.val, right.val)


def test_division_and_numbers(device, entry):
    a, b, scale = leaf(device, 6, *entry), leaf(device, 6, *entry), leaf(device)
    A = matrix(a)
    quotient = sparse.div(A, matrix(b, row=ROW[5::-1], col=COL[5::-1]))
    assert places(quotient) == places(A)
    assert_same(quotient.val, a / b.flip(0), a, b)
    assert_same((A / sparse.val_like(A, b)).val, a / b, a, b)
    assert_same(sparse.power(-(scale * A) / 4, 2).val, (scale * a / 4) ** 2, a, scale)
    assert sparse.diag(ids([2, 4], device)).inv().val.tolist() == [0.5, 0.25]


@pytest.mark.parametrize("name", ["add", "sub", "mul", "div"])
def test_broadcasting(device, entry, name):
    op, function = getattr(torch, name), getattr(sparse, f"sp_{name}_v")
    for A in matrix(leaf(device, 7, *entry)), sparse.diag(leaf(device, 4, *entry), SHAPE):
        for shape, at in [((5,), A.col), ((1, 5), A.col), ((4, 1), A.row)]:
            v = leaf(device, *shape)
            numbers = v.flatten()[at].view(-1, *[1] * len(entry))
            assert_same(function(A, v).val, op(A.val, numbers), A.val, v)


REDUCTIONS = {
    "sum": torch.sum,
    "smax": torch.amax,
    "smin": torch.amin,
    "smean": torch.mean,
    "sprod": torch.prod,
}


@pytest.mark.parametrize("name", REDUCTIONS)
def test_reductions_with_ties_and_zeros(device, name):
    columns = [[2, -3, 0, -3, 0, 0, -1], [1, 4, -2, 4, 5, 3, 0]]
    val = torch.tensor(columns, dtype=torch.float32, device=device).T.requires_grad_()
    reference, function = REDUCTIONS[name], getattr(sparse, name)
    for A in matrix(val), matrix(val[:, 0]), sparse.diag(val[:4], SHAPE):
        assert_same(function(A), reference(A.val, 0), val)
        for dim, lines in enumerate([A.col, A.row]):
            groups = [A.val[lines == i] for i in range(SHAPE[1 - dim])]
            expected = torch.stack([reference(x, 0) if len(x) else x.sum(0) for x in groups])
            assert_same(getattr(A, name)(dim), expected, val)
            assert function(A.int(), dim).tolist() == expected.floor().tolist()


def test_softmax(device, entry):
    A = matrix(val := leaf(device, 7, *entry))
    for dim, lines in enumerate([A.col, A.row]):
        together = (lines[:, None] == lines).float()
        assert_same(sparse.softmax(A, dim).val, val.exp() / (together @ val.exp()), val)


@pytest.mark.parametrize("shape", [(4, 5), (5, 4), None])
@pytest.mark.parametrize(("entry", "width"), [((), ()), ((), (6,)), ((3,), (2, 3)), ((3,), (8, 3))])
def test_times_dense(device, shape, entry, width):
    val = leaf(device, 4 if shape else 7, *entry)
    A = sparse.diag(val, shape) if shape else matrix(val)
    x = leaf(device, A.shape[1], *width)
    found = sparse.bspmm(A, x) if entry else sparse.matmul(A, x)
    assert found.is_contiguous()
    assert_same(
        found, torch.einsum("nmb,mkb->nkb" if entry else "nm,m...->n...", dense(A), x), val, x
    )


@pytest.mark.parametrize(
    ("entry", "left", "right", "formula"),
    [
        ((), (4,), (5,), "n,m,nm->nm"),
        ((), (4, 2), (2, 5), "nk,km,nm->nm"),
        ((3,), (4, 2), (2, 5), "nk,km,nmb->nmb"),
        ((), (4, 2, 3), (2, 5, 3), "nkb,kmb,nm->nmb"),
        ((3,), (4, 2, 3), (2, 5, 3), "nkb,kmb,nmb->nmb"),
    ],
)
def test_sampled_products(device, entry, left, right, formula):
    A, x, y = matrix(leaf(device, 7, *entry)), leaf(device, *left), leaf(device, *right)
    assert_same(sparse.bsddmm(A, x, y), torch.einsum(formula, x, y, dense(A)), A.val, x, y)


def test_times_sparse(device):
    A, B = matrix(leaf(device, 6)), shifted(leaf(device, 5))
    shapes = [(4, 4), (5, 5), (2, 4), (6, 4), (5, 3), (5, 7), (4, 6)]
    factors = [A, B.T, *(sparse.diag(leaf(device, min(shape)), shape) for shape in shapes)]
    for left in factors:
        for right in (each for each in factors if each.shape[0] == left.shape[1]):
            assert_same(left @ right, dense(left) @ dense(right), left.val, right.val)
            with torch.no_grad():
                assert_same(sparse.spspmm(left, right), dense(left) @ dense(right))
    assert places(A @ B.T) == [(0, 0), (2, 1), (2, 2), (2, 3), (3, 1), (3, 2), (3, 3)]
    assert places(factors[2] @ A @ factors[3]) == places(A)


def attention(A, val, x):
    """Uses each kind of operation that a layer might."""
    scores = sparse.sddmm(sparse.val_like(A, val), x, x.T).softmax()
    D = sparse.diag((2 * scores).sum(0) + scores.smax(1) + 1) ** -0.5
    B = sparse.mul(
        scores.smin(), sparse.sp_mul_v(sparse.matmul(sparse.matmul(D, scores), D), x[:, 0])
    )
    return sparse.matmul(B.T, sparse.spmm(D, x))


def two_hops(A, val, x):
    B = (sparse.val_like(A, val) + sparse.identity(A.shape, None, val.dtype, val.device)).softmax()
    return (B @ B.T - B * B.T) @ x


@pytest.mark.parametrize("layer", [attention, two_hops])
def test_second_derivatives(device, float64, layer):
    A = small(device).adj()
    val, x = (leaf(device, *shape).detach().to(float64).requires_grad_() for shape in [[7], [6, 2]])
    assert torch.autograd.gradgradcheck(lambda *args: layer(A, *args), (val, x), fast_mode=True)


@pytest.mark.everywhere
@pytest.mark.skipif(
    os.environ.get("TANGLEWOOD_BACKEND") == "sycl", reason="on the CPU's tensors each call waits"
)
@pytest.mark.parametrize("layer", [attention, two_hops])
def test_a_repeated_step_waits_for_nothing(device, layer):
    def waits():
        layer(g.adj(), val, x).sum().backward()
        return sum(counts["waits"] for counts in tanglewood.counters().values())

    g, val, x = small(device), leaf(device, 7), leaf(device, 6, 2)
    with torch.inference_mode():  # what this leaves behind must serve for training
        layer(g.adj(), val, x)
    assert waits() == waits()


def test_a_loop_of_sums_keeps_few_patterns(device):
    first = total = matrix(torch.ones(7, device=device))
    seen = weakref.WeakSet()
    gc.disable()
    try:
        for _ in range(30):
            total = (total.T + sparse.identity(SHAPE[::-1], device=device)).T
            seen.add(total._pattern)
        assert len(seen) <= 9
        del first, total
        assert not seen
    finally:
        gc.enable()


@pytest.mark.parametrize("layer", [attention, pytest.param(two_hops, marks=pytest.mark.slow)])
def test_compiled(device, compiler, layer):
    A, val, x = small(device).adj(), leaf(device, 7), leaf(device, 6, 2)
    compiled = compiler(layer, backend="aot_eager", fullgraph=layer is attention)
    assert_same(compiled(A, val, x), layer(A, val, x), val, x)


def test_a_function_transform(device, compiler):
    def total(val):
        return attention(A + sparse.identity(A.shape, device=device), val, x).sum()

    A, val, x = small(device).adj(), leaf(device, 11), leaf(device, 6, 2)
    assert_close(torch.func.grad(total)(val), torch.autograd.grad(total(val), val)[0])


def test_a_matrix_that_compiled_code_made(device, compiler):
    make = compiler(sparse.spmatrix, backend="eager", fullgraph=True)
    A = make(ids([ROW, COL], device), val := leaf(device, 7), SHAPE)
    assert_same(A.T.coalesce(), dense(matrix(val)).T, val)


def test_selecting(device, idtype, entry):
    A = matrix(val := leaf(device, 7, *entry), idtype)
    for dim in 0, 1:
        index = ids([3, 0, 1, 3], device)
        assert_same(A.index_select(dim, index), dense(A).index_select(dim, index), val)
        for part in slice(1, 3), slice(None), slice(-2, 9), slice(3, 1), slice(None, None, -2):
            index = ids(range(SHAPE[dim])[part], device)
            assert_same(A.range_select(dim, part), dense(A).index_select(dim, index))


@pytest.mark.parametrize(
    ("dim", "leading", "expected"),
    [(0, None, [0, 2, 3]), (1, None, [0, 1, 3, 4]), (1, [4, 2, 4], [4, 2, 0, 1, 3])],
)
def test_compacting(device, idtype, dim, leading, expected):
    A = matrix(leaf(device, 7), idtype)
    B, kept = A.compact(dim, leading and ids(leading, device))
    assert (kept.tolist(), B.val is A.val) == (expected, True)
    assert_same(B, dense(A).index_select(dim, kept))


def test_sampling(device, idtype):
    A = matrix(torch.tensor([1.0, 9, 0, 1, 3, 5], device=device), idtype)
    drawn = A.sample(0, 1)
    assert (drawn.shape, drawn.row.tolist()) == (SHAPE, [0, 2, 3])
    assert dense(A)[drawn.row, drawn.col].tolist() == drawn.val.tolist()
    dgl.seed(0)
    assert places(A.sample(0, 1)) == places(drawn)
    drawn = A.T.sample(1, 2000, ids([3, 1, 0], device), replace=True, bias=True)
    shares = sparse.val_like(drawn, torch.ones_like(drawn.val)).to_dense().T.cpu() / 2000
    expected = torch.tensor([[0, 1, 0, 0, 0], [0, 0, 0, 0, 0], [0.1, 0, 0, 0, 0.9]])
    assert_close(shares, expected, atol=0.03, rtol=0)


def test_tiny_weights_are_drawn(device, float64):
    A = matrix(torch.tensor([1e-300, 0, 1e300, 1e-90], dtype=float64, device=device))
    assert A.sample(0, 2, bias=True).val.tolist() == [1e-90, 1e-300, 1e300]


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (2, 3)])
def test_no_entries(device, shape):
    A = sparse.spmatrix(ids([[], []], device), shape=shape)
    x = torch.ones(shape[1], 2, device=device)
    zeros = torch.zeros(shape, device=device)
    for B in A + A, A * A.T.T, A.softmax(), A.sample(0, 2), A @ (A.T @ A):
        assert (B.nnz, B.shape) == (0, shape)
    assert_same(A @ x, zeros @ x)
    assert_same(A + sparse.identity(shape, device=device), torch.eye(*shape, device=device))
    assert_same(A.smax(0), zeros.sum(0))
    assert (A.sum().item(), A.sprod().item(), A.compact(1)[0].shape) == (0, 1, (shape[0], 0))


MISTAKES = {
    r"shape \(2, nnz\)": lambda A: sparse.spmatrix(A.row),
    "int32 or int64": lambda A: sparse.from_coo(A.val, A.col),
    "but col has 3": lambda A: sparse.from_coo(A.row, A.col[:3]),
    r"a matrix of shape \(4, 4\)": lambda A: sparse.spmatrix(A.indices(), shape=(4, 4)),
    "two integers": lambda A: sparse.spmatrix(A.indices(), shape=(4, 5, 1)),
    "but val has 2": lambda A: sparse.val_like(A, A.val[:2]),
    "a number or a vector": lambda A: sparse.val_like(A, A.val.view(7, 1, 1)),
    "must have 4 offsets": lambda A: sparse.from_csr(*A.csr()[:2], shape=(3, 5)),
    "must run from 0 to 7": lambda A: sparse.from_csc(A.csc()[0][:-1], A.row),
    "has 4 entries, but val has 7": lambda A: sparse.diag(A.val, SHAPE),
    "must be sparse": lambda A: sparse.from_torch_sparse(A.val),
    "cannot add matrices of shapes": lambda A: A + A.T,
    "cannot add entries": lambda A: A + sparse.val_like(A, A.val[:, None]),
    "multiplying entry by entry takes no duplicate": lambda A: A * A,
    "matrices takes no duplicate": lambda A: A @ A.T,
    "same places": lambda A: A.coalesce() / shifted(A.val[:5]),
    "cannot multiply matrices of shapes": lambda A: A @ A,
    r"by a tensor of shape \(7,\)": lambda A: A @ A.val,
    "floating-point values": lambda A: A.int() @ A.int().T,
    "cannot be sampled": lambda A: sparse.sddmm(A, A.val[:4], A.val[:4]),
    "cannot be multiplied by a SparseMatrix": lambda A: sparse.matmul(A.val, A),
    "must be a SparseMatrix": lambda A: sparse.spmm(A.val, A.val),
    r"v must have shape \(5,\)": lambda A: sparse.sp_add_v(A, A.val[:4]),
    "not 'div'": lambda A: sparse.sp_broadcast_v(A, A.val[:5], "div"),
    "dim must be 0 or 1": lambda A: A.sum(-1),
    "not 'max'": lambda A: A.reduce(0, "max"),
    "stored as a diagonal": lambda A: A.inv(),
    "holds the id 4": lambda A: A.index_select(0, A.col),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(device, message):
    with pytest.raises(dgl.DGLError, match=message):
        MISTAKES[message](matrix(torch.ones(7, device=device)))
