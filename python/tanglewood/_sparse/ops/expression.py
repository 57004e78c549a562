"""Elementwise expressions over the rows at an edge and at its ends: their text and derivatives.

The text is what operators take and caches are keyed by. It has a word for each value in turn, as in
"u e add,0,1 number,0.5 mul,2,3 output,4". The words "u", "v", "e" and "c" read the next operand,
which has a row for each source, destination or edge, or one constant row.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

LOADS = ("u", "v", "e", "c")
COMPARISONS = ("less", "less_equal", "equal")
_serial_numbers = itertools.count()


class Expression:
    """An operation and its arguments. The `payload` of a leaf is its operand or its number."""

    __slots__ = ("arguments", "op", "payload", "serial")

    def __init__(self, op: str, *arguments: Term, payload: Any = None) -> None:
        self.op = op
        self.arguments = tuple(map(expression_of, arguments))
        self.payload = payload
        self.serial = next(_serial_numbers)

    def __add__(self, other: Term) -> Expression:
        return Expression("add", self, other)

    def __sub__(self, other: Term) -> Expression:
        return Expression("sub", self, other)

    def __rsub__(self, other: Term) -> Expression:
        return Expression("sub", other, self)

    def __mul__(self, other: Term) -> Expression:
        return Expression("mul", self, other)

    def __truediv__(self, other: Term) -> Expression:
        return Expression("div", self, other)

    def __rtruediv__(self, other: Term) -> Expression:
        return Expression("div", other, self)

    def __neg__(self) -> Expression:
        return self * -1

    __radd__, __rmul__ = __add__, __mul__


Term = Expression | float


def expression_of(term: Term) -> Expression:
    return term if isinstance(term, Expression) else Expression("number", payload=float(term))


def less(a: Term, b: Term) -> Expression:
    return Expression("less", a, b)


def less_equal(a: Term, b: Term) -> Expression:
    return Expression("less_equal", a, b)


def select(condition: Term, a: Term, b: Term) -> Expression:
    return Expression("select", condition, a, b)


def in_order(outputs: Iterable[Expression]) -> list[Expression]:
    """All that the outputs are made of, with arguments before their uses."""
    found, pending = set(), list(outputs)
    while pending:
        if (part := pending.pop()) not in found:
            found.add(part)
            pending += part.arguments
    return sorted(found, key=lambda part: part.serial)


def leaves_of(outputs: Iterable[Expression]) -> list[Expression]:
    return [part for part in in_order(outputs) if part.op in LOADS]


def replaced(outputs: Sequence[Expression], new: dict[Expression, Expression]) -> list[Expression]:
    """The outputs, with other expressions in the place of some of their parts."""
    made = dict(new)
    for part in in_order(outputs):
        if part.arguments and part not in made:
            made[part] = Expression(part.op, *[made.get(x, x) for x in part.arguments])
    return [made.get(output, output) for output in outputs]


def to_text(outputs: Sequence[Expression], reverse: bool = False) -> tuple[str, list[Any]]:
    """The text, and the payloads of its operands. `reverse` swaps the two ends."""
    words: list[str] = []
    payloads = []
    places: dict[Expression, int] = {}
    known: dict[str, int] = {}
    for part in in_order(outputs):
        if part.op in LOADS:
            places[part] = len(words)
            words.append({"u": "v", "v": "u"}.get(part.op, part.op) if reverse else part.op)
            payloads.append(part.payload)
            continue
        fields = [part.payload] if part.op == "number" else [places[x] for x in part.arguments]
        if part.op in ("add", "mul"):
            fields.sort()
        word = ",".join([part.op, *map(repr, fields)])
        if word not in known:
            known[word] = len(words)
            words.append(word)
        places[part] = known[word]
    return " ".join(words + [f"output,{places[x]}" for x in outputs]), payloads


def text_of(formula: Callable[..., Expression], loads: str) -> str:
    """The text of a function of operands, each of which has a letter in `loads`."""
    return to_text([formula(*[Expression(load) for load in loads])])[0]


def from_text(text: str) -> tuple[list[Expression], list[Expression]]:
    """The outputs and the operands, whose payloads are their positions."""
    values: list[Expression] = []
    outputs, operands = [], list[Expression]()
    for op, *fields in (word.split(",") for word in text.split()):
        if op in LOADS:
            operands.append(Expression(op, payload=len(operands)))
            values.append(operands[-1])
        elif op == "number":
            values.append(expression_of(float(fields[0])))
        elif op == "output":
            outputs.append(values[int(fields[0])])
        else:
            values.append(Expression(op, *[values[int(field)] for field in fields]))
    return outputs, operands


# From the gradient of a value, the value and its arguments, to the gradient of each argument.
_CHAIN_RULES: dict[str, Callable[..., Sequence[Expression | None]]] = {
    "add": lambda g, y, a, b: (g, g),
    "sub": lambda g, y, a, b: (g, -g),
    "mul": lambda g, y, a, b: (g * b, g * a),
    "div": lambda g, y, a, b: (g / b, -g * (y / b)),
    "abs": lambda g, y, a: (g * (less(0, a) - less(a, 0)),),
    "sqrt": lambda g, y, a: (g / (y + y),),
    "exp": lambda g, y, a: (g * y,),
    "expm1": lambda g, y, a: (g * Expression("exp", a),),
    "log": lambda g, y, a: (g / a,),
    "log1p": lambda g, y, a: (g / (a + 1),),
    "sigmoid": lambda g, y, a: (g * (y * (1 - y)),),
    "tanh": lambda g, y, a: (g * (1 - y * y),),
    "normal_cdf": lambda g, y, a: (g * (Expression("exp", a * a * -0.5) * math.tau**-0.5),),
    "select": lambda g, y, c, a, b: (None, select(c, g, 0), select(c, 0, g)),
}


def gradients(
    outputs: Sequence[Expression], seeds: Sequence[Expression]
) -> dict[Expression, Expression]:
    """The gradient of each part that has one, given those of the outputs."""
    found: dict[Expression, Expression] = {}

    def add(parts: Sequence[Expression], terms: Sequence[Expression | None]) -> None:
        for part, term in zip(parts, terms, strict=True):
            if term is not None:
                found[part] = found[part] + term if part in found else term

    add(outputs, seeds)
    for part in reversed(in_order(outputs)):
        if part in found and part.op in _CHAIN_RULES:
            add(part.arguments, _CHAIN_RULES[part.op](found[part], part, *part.arguments))
    return found
