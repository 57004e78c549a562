"""Comparisons that allow what rounding explains, in any order of summation, and no more.

Every bound is relative: scaling both sides changes no verdict.
"""

import torch

# Kernels add in float32 or float64. In the worst order, one by one, n terms of either sign give an
# error of about n / 2 roundings of one term, and our longest rows have 700. The rest is room for
# exp, for second derivatives, and for sums that come out smaller than their terms.
SUMMATION = 2048
# An op in 16 bits rounds its result, and up to three intermediates such as a degree's inverse.
# Each of those errors may be twice as large against a result as against its terms.
ROUNDINGS = 8
# Under autocast each op of a model rounds so, and a gradient passes through a chain of them.
MODEL_ROUNDINGS = 6 * ROUNDINGS


def tolerance(dtype, roundings=ROUNDINGS):
    """1.2e-4 in float32, 4e-3 in float16 and 3e-2 in bfloat16. A rounding is half an epsilon."""
    if dtype == torch.float64:
        return 1e-10  # the reference errs as much as we do; one step in float32 would be 6e-8
    return (roundings * torch.finfo(dtype).eps + SUMMATION * torch.finfo(torch.float32).eps) / 2


def assert_near(actual, expected, dtype, what="the result", roundings=ROUNDINGS, terms=0.0):
    """Errors count against the size of their own row, so that a huge row hides no other.

    A row may cancel to nothing, so the mean size of all values is added, to stand for its terms.
    Where the whole result cancels, `terms` gives their size.
    """
    assert actual.shape == expected.shape, what
    if expected.numel() == 0:
        return
    wanted = expected.detach().cpu().double().reshape(len(expected), -1)
    errors = actual.detach().cpu().double().reshape_as(wanted) - wanted
    subnormal = torch.finfo(dtype).tiny  # below it, the spacing of numbers stops shrinking
    scale = wanted.abs().amax(1, keepdim=True) + wanted.abs().mean() + terms + subnormal
    worst = (errors.abs() / scale).max().item()
    assert worst <= tolerance(dtype, roundings), f"{what} is off by {worst:.2g} of its size"


def assert_all_near(actual, expected, dtype, what="the result", roundings=ROUNDINGS):
    """Compare values that are made of the same terms, such as the gradients of one function.

    One may be zero by an identity, as is the gradient of a shift before a softmax. It then counts
    against the largest of the others.
    """
    noise = tolerance(torch.float64 if expected[0].dtype == torch.float64 else torch.float32)
    sizes = [x.detach().cpu().abs().mean().item() if x.numel() else 0.0 for x in expected]
    for i, (got, wanted, size) in enumerate(zip(actual, expected, sizes, strict=True)):
        terms = max(sizes) if size < noise * max(sizes) else 0.0
        assert_near(got, wanted, dtype, f"{what}, item {i}", roundings, terms)
