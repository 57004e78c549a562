"""Which entries of two matrices meet depends on their patterns alone.

A pattern keeps that as a plan, so the same operation on new values neither sorts nor waits.
"""

import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from tanglewood.graph.sparse._pattern import Diagonal, Pattern, on_real_ids

Plan = TypeVar("Plan", bound=tuple[Any, ...])

# A plan holds the pattern of its result, which holds plans in turn. Without a limit, the first
# matrix of a loop such as `S = S + I` would keep every later one alive.
_KEPT_GENERATIONS = 8


@on_real_ids
def planned(make: Callable[[Pattern, Pattern], Plan], a: Pattern, b: Pattern) -> Plan:
    """`make(a, b)`, which is kept while both live. A new pattern must come first in it.

    Diagonals are often made anew for each step, so all those of one shape count as one.
    """
    keeper, other = (b, a) if a.is_diag else (a, b)
    if keeper.plans is None:
        keeper.plans = weakref.WeakKeyDictionary()
    plans = keeper.plans.setdefault(Diagonal if other.is_diag else other, {})
    key = make, a.is_diag, other.shape
    plan: Plan | None = plans.get(key)
    if plan is None:
        plan, generation = make(a, b), max(a.generation, b.generation) + 1
        if isinstance(plan[0], Pattern):
            plan[0].generation = generation
        if generation <= _KEPT_GENERATIONS:
            plans[key] = plan
    return plan
