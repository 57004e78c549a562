"""Plans the backward pass of a fused expression. It recomputes, and so keeps operands alone."""

from functools import lru_cache
from itertools import count
from typing import NamedTuple

from tanglewood._sparse.ops.expression import (
    COMPARISONS,
    Expression,
    from_text,
    gradients,
    in_order,
    leaves_of,
    replaced,
    select,
    to_text,
)
from tanglewood._sparse.ops.operands import kernels

_MOST_MASKS = 2


class Pass(NamedTuple):
    """An expression whose outputs are gradients, once they are summed at the target."""

    target: str
    text: str
    operands: list[int]
    """Positions among the forward pass's operands, then the gradients of its outputs, and then the
    results of the passes whose target is the edges."""
    receivers: list[list[int]]
    """For each output, the operands whose gradient it is."""


@lru_cache(maxsize=1024)
def backward_passes(
    text: str,
    needs: tuple[bool, ...],
    target: str = "v",
    selects: bool = False,
    whole: frozenset[int] = frozenset(),
) -> list[Pass]:
    """For results at `target`. If they are maxima or minima, their edges follow their gradient.

    The `whole` operands are neither broadcast nor of a narrower type, so the gradient of one of the
    edges is stored as it is. Later passes read that in place of computing it again.
    """
    outputs, operands = from_text(text)
    positions = count(len(operands))
    seeds = [Expression(target, payload=next(positions)) for _ in outputs]
    if selects:
        seeds = [select(Expression(target, payload=next(positions)), seeds[0], 0)]
    found = gradients(outputs, seeds)
    wanted = [x for x, needed in zip(operands, needs, strict=True) if needed and x in found]

    passes, stored = [], dict[Expression, Expression]()
    for operand in wanted:
        if operand.op == "e":
            term, result = found[operand], Expression("e", payload=next(positions))
            passes.append(Pass("e", *to_text(replaced([term], stored)), [[operand.payload]]))
            if operand.payload in whole and term.arguments:
                stored.setdefault(term, result)
    # A constant's gradient is summed at each destination first, which takes no atomics.
    for end, loads in ("u", "u"), ("v", "vc"):
        receivers: dict[Expression, list[int]] = {}
        for operand in wanted:
            if operand.op in loads:
                receivers.setdefault(found[operand], []).append(operand.payload)
        terms = list(receivers)
        for first in range(0, len(terms), kernels.max_outputs):
            group = terms[first : first + kernels.max_outputs]
            written = to_text(replaced(group, stored), reverse=end == "u")
            passes.append(Pass(end, *written, [receivers[term] for term in group]))
    return passes


def read_backward(text: str, needs: tuple[bool, ...]) -> set[int]:
    """The operands that the backward pass reads."""
    passes = backward_passes(text, needs)
    return {i for each in passes for i in each.operands if i < len(needs)}


@lru_cache(maxsize=1024)
def with_masks(
    text: str, needs: tuple[bool, ...], large: frozenset[int]
) -> list[tuple[str, list[int]]]:
    """Spare the backward pass these operands, if it only compares them, as that of ReLU does.

    Returns:
        Texts with the positions of their operands: the comparisons, whose results follow the given
        operands, and then the expression that takes those. It is empty if that would not help.
    """
    (output,), _ = from_text(text)
    comparisons = [
        part
        for part in in_order([output])
        if part.op in COMPARISONS and any(leaf.payload in large for leaf in leaves_of([part]))
    ]
    masks = {part: Expression("e", payload=len(needs) + i) for i, part in enumerate(comparisons)}
    rest, order = to_text(replaced([output], masks))
    read = read_backward(rest, tuple(i < len(needs) and needs[i] for i in order))
    if len(masks) > _MOST_MASKS or any(order[i] in large for i in read):
        return []
    return [*(to_text([part]) for part in comparisons), (rest, order)]
