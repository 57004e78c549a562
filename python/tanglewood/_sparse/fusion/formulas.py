"""torch's elementwise functions as expressions, with its values and gradients at kinks and NaNs.

Each takes the arguments of the function of its name. Options that it lacks raise a `TypeError`,
and then torch computes that step.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch.autograd.graph import saved_tensors_hooks

from tanglewood._sparse.ops.expression import Expression, Term, less, less_equal, select
from tanglewood._sparse.tracing import untraced

_exp, _sqrt, _tanh = (partial(Expression, op) for op in ("exp", "sqrt", "tanh"))
_sigmoid = partial(Expression, "sigmoid")


def _scaled(x: Term, factor: float) -> Term:
    return x if factor == 1 else x * factor


def _divide(a: Term, b: Term, *, rounding_mode: str | None = None) -> Expression:
    if rounding_mode is not None:
        raise TypeError("rounding_mode")
    return Expression("div", a, b)


_POWERS: dict[Any, Callable[[Expression], Expression]] = {
    2: lambda x: x * x,
    3: lambda x: x * x * x,
    0.5: _sqrt,
    -0.5: lambda x: 1 / _sqrt(x),
    -1: lambda x: 1 / x,
    -2: lambda x: 1 / (x * x),
}


def _power(x: Expression, exponent: Term) -> Expression:
    if exponent not in _POWERS:
        raise TypeError("exponent")
    return _POWERS[exponent](x)


@cache
def _clamp_has_slope_at_its_bound() -> bool:
    """It depends on the version of torch."""
    # The hooks keep a checkpoint from counting what this saves.
    with untraced(), torch.enable_grad(), saved_tensors_hooks(torch.Tensor.detach, lambda x: x):
        clamped: Any = torch.zeros((), device="cpu", requires_grad=True).clamp(min=0)
        return bool(clamped.grad_fn(torch.ones_like(clamped)))


def _clamp(x: Expression, min: Term | None = None, max: Term | None = None) -> Expression:
    if not all(bound is None or bound == bound for bound in (min, max)):
        raise TypeError("a bound of NaN")
    if isinstance(min, Expression) or isinstance(max, Expression):
        raise TypeError("a bound that is a tensor")
    beyond = less if _clamp_has_slope_at_its_bound() else less_equal
    if min is not None:
        x = select(beyond(x, min), min, x)
    return x if max is None else select(beyond(max, x), max, x)


def _hardtanh(x: Expression, min_val: float = -1.0, max_val: float = 1.0) -> Expression:
    return select(less_equal(x, min_val), min_val, select(less_equal(max_val, x), max_val, x))


def _choose(a: Expression, b: Expression, if_less: Expression, if_more: Expression) -> Expression:
    """A tie shares the gradient."""
    return select(less(a, b), if_less, select(less(b, a), if_more, a * 0.5 + b * 0.5))


def _elu(x: Expression, alpha: float = 1.0, rate: float = 1.0) -> Expression:
    # The branch that is not taken must stay finite, or its gradient would be 0 · inf.
    positive = less(0, x)
    below = Expression("expm1", _scaled(select(positive, 0, x), rate))
    return select(positive, x, _scaled(below, alpha))


def _softplus(x: Expression, beta: float = 1.0, threshold: float = 20.0) -> Expression:
    linear = less(threshold, scaled := _scaled(x, beta))
    return select(
        linear, x, _scaled(Expression("log1p", _exp(select(linear, 0, scaled))), 1 / beta)
    )


def _gelu(x: Expression, approximate: str = "none") -> Expression:
    if approximate == "none":
        return x * Expression("normal_cdf", x)
    return x * _sigmoid((x + x * x * x * 0.044715) * (2 * math.sqrt(2 / math.pi)))


FORMULAS: dict[str, Callable[..., Expression]] = {
    **{
        op: partial(lambda op, x: Expression(op, x), op)
        for op in ("abs", "sqrt", "exp", "expm1", "log", "log1p", "sigmoid", "tanh")
    },
    "add": lambda a, b, *, alpha=1: Expression("add", a, _scaled(b, alpha)),
    "sub": lambda a, b, *, alpha=1: Expression("sub", a, _scaled(b, alpha)),
    "rsub": lambda a, b, *, alpha=1: Expression("sub", b, _scaled(a, alpha)),
    "mul": lambda a, b: Expression("mul", a, b),
    "div": _divide,
    "rdiv": lambda a, b: Expression("div", b, a),
    "neg": lambda x: -x,
    "pow": _power,
    "square": _POWERS[2],
    "reciprocal": _POWERS[-1],
    "rsqrt": _POWERS[-0.5],
    "lt": less,
    "le": less_equal,
    "gt": lambda a, b: less(b, a),
    "ge": lambda a, b: less_equal(b, a),
    "eq": lambda a, b: Expression("equal", a, b),
    "ne": lambda a, b: 1 - Expression("equal", a, b),
    "where": select,
    "lerp": lambda start, end, weight: select(
        less(Expression("abs", weight), 0.5),
        start + (end - start) * weight,
        end - (end - start) * (1 - weight),
    ),
    "addcmul": lambda x, a, b, *, value=1: x + _scaled(a, value) * b,
    "masked_fill": lambda x, mask, value: select(mask, value, x),
    "clamp": _clamp,
    "clamp_min": lambda x, min: _clamp(x, min),
    "clamp_max": lambda x, max: _clamp(x, None, max),
    "maximum": lambda a, b: _choose(a, b, b, a),
    "minimum": lambda a, b: _choose(a, b, a, b),
    "relu": lambda x: select(less_equal(x, 0), 0, x),
    "relu6": lambda x: _hardtanh(x, 0, 6),
    "hardtanh": _hardtanh,
    "leaky_relu": lambda x, negative_slope=0.01: select(less(0, x), x, x * negative_slope),
    "elu": lambda x, alpha=1.0: _elu(x, alpha),
    "celu": lambda x, alpha=1.0: _elu(x, alpha, 1 / alpha),
    "selu": lambda x: _elu(x, 1.6732632423543772) * 1.0507009873554805,
    "silu": lambda x: x * _sigmoid(x),
    "gelu": _gelu,
    "softplus": _softplus,
    "mish": lambda x: x * _tanh(_softplus(x)),
}
