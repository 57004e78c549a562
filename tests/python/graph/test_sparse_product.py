import pytest
import torch

from tanglewood._sparse.ops.product import product_pattern, sparse_product
from tanglewood._sparse.relation import GraphError, Relation


def matrix(rows, columns, entries, device, dtype=torch.float32):
    ends = (torch.randint(bound, (entries,)).to(device) for bound in (rows, columns))
    values = torch.randn(entries, dtype=dtype).to(device).requires_grad_()
    return Relation(*ends, rows, columns), values


def dense(relation, values):
    ends = relation.ids("src", torch.int64), relation.ids("dst", torch.int64)
    return values.new_zeros(relation.num_src, relation.num_dst).index_put(ends, values, True)


@pytest.mark.everywhere
@pytest.mark.parametrize("entries", [0, 40, 700])
def test_values_and_gradients_are_those_of_dense_matrices(device, entries):
    a, b = matrix(300, 20, entries, device), matrix(20, 30, 90, device)
    product, expected = sparse_product(*a, *b), dense(*a) @ dense(*b)
    torch.testing.assert_close(dense(*product), expected)
    seed = torch.randn_like(expected)
    ours, theirs = (torch.autograd.grad(x, (a[1], b[1]), seed) for x in (dense(*product), expected))
    torch.testing.assert_close(ours, theirs)
    pattern = product_pattern(a[0], b[0])
    ends = torch.stack([pattern.ids(end, torch.int64) for end in ("src", "dst")], 1)
    assert ends.tolist() == (dense(a[0], a[1].abs()) @ dense(b[0], b[1].abs())).nonzero().tolist()


def test_second_derivatives(device, float64):
    (a, left), (b, right) = matrix(4, 3, 7, device, float64), matrix(3, 5, 8, device, float64)
    assert torch.autograd.gradgradcheck(lambda x, y: sparse_product(a, x, b, y)[1], (left, right))


def test_factors_that_do_not_fit(device):
    a, values = matrix(4, 3, 7, device)
    with pytest.raises(GraphError, match="3 columns by one of 4 rows"):
        sparse_product(a, values, a, values)
    with pytest.raises(GraphError, match="6 values for 7 edges"):
        sparse_product(a, values[1:], a.reversed(), values)
