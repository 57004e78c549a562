"""The comparison of the other tests accepts rounding, and refuses results that are wrong."""

import pytest
import torch
from ops_reference import DTYPES, dense_graph, normal
from rounding import MODEL_ROUNDINGS, assert_all_near, assert_near

FAULTS = [
    (torch.bfloat16, 0.0),
    (torch.bfloat16, 1.1),
    (torch.float16, 1.01),
    (torch.float32, 1.001),
    (torch.float64, 1 + 1e-8),
]


@pytest.mark.parametrize(("dtype", "factor"), FAULTS, ids=str)
@pytest.mark.parametrize("row", [(), (9,)], ids=str)
def test_wrong_softmax_weights_at_a_hub_are_refused(row, dtype, factor):
    dense = dense_graph("huge row")
    exact = dense.softmax(*normal((dense.rows("e"), *row)))
    assert_near(exact.to(dtype), exact, dtype)
    wrong = exact.clone()
    wrong[dense.dst == 0] *= factor
    with pytest.raises(AssertionError, match="is off by"):
        assert_near(wrong.to(dtype), exact, dtype)


@pytest.mark.parametrize(("dtype", "factor"), FAULTS, ids=str)
@pytest.mark.parametrize("size", [1e-3, 1, 1e3])
def test_the_size_of_the_values_changes_no_verdict(size, dtype, factor):
    exact = size * normal((20, 4))[0]
    assert_near(exact.to(dtype), exact, dtype)
    with pytest.raises(AssertionError, match="is off by"):
        assert_near((factor * exact).to(dtype), exact, dtype)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("value", [0.0, torch.nan])
def test_a_small_gradient_may_not_be_lost_beside_a_large_one(value, dtype):
    exact = [torch.full((3,), 1.0), torch.full((3,), 1e-3)]
    with pytest.raises(AssertionError, match="item 1"):
        assert_all_near([exact[0], value * exact[1]], exact, dtype, roundings=MODEL_ROUNDINGS)


def test_a_gradient_that_cancels_counts_against_the_others():
    ones, zeros = torch.ones(3, dtype=torch.float64), torch.zeros(3, dtype=torch.float64)
    assert_all_near([ones, zeros + 1e-6], [ones, zeros], torch.float32)
    with pytest.raises(AssertionError, match="item 1"):
        assert_all_near([ones, zeros + 1e-3], [ones, zeros], torch.float32)


def test_the_longest_row_may_be_summed_in_any_order():
    terms = normal((700, 64))[0].float()
    for order in torch.arange(700), torch.randperm(700), terms[:, 0].abs().argsort(descending=True):
        one_by_one = sum(terms[order].unbind())
        assert_near(one_by_one, terms.double().sum(0), torch.float32)
