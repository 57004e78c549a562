"""Where the entries of a matrix lie. Matrices share a pattern, and all that is built from it."""

from __future__ import annotations

import functools
import sys
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from tanglewood import _core
from tanglewood._sparse.relation import (
    Relation,
    TracedRelation,
    distinct_edges,
    ids_at,
    relation_of,
    reverse,
)
from tanglewood._sparse.tracing import is_concrete, is_tracing, uncompiled, untraced
from tanglewood.graph.sparse._checks import MatrixError

F = TypeVar("F", bound=Callable[..., Any])


def on_real_ids(function: F) -> F:
    """For work on ids alone, whose sizes depend on them. It runs outside any trace."""

    def run(*args: Any) -> Any:
        # What inference mode makes could not be kept for training.
        with untraced() if is_tracing() else torch.inference_mode(False):
            return function(*args)

    hidden = uncompiled(run)

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        # Hiding from the compiler imports it, which takes seconds.
        may_compile = is_dynamo_compiling() or "torch._dynamo" in sys.modules
        return hidden(*args) if may_compile else run(*args)

    return cast(F, call)


class Pattern:
    """A relation from rows to columns, with an edge for each entry. Its edges never change."""

    is_diag = False

    def __init__(
        self,
        relation: Relation,
        idtype: torch.dtype,
        device: torch.device,
        compressed: str | None = None,
        is_coalesced: bool = False,
    ) -> None:
        self._relation = relation
        self._describe((relation.num_src, relation.num_dst), idtype, device, is_coalesced)
        self.compressed = compressed
        """The end by which the entries were grouped when it was made: "src" for CSR."""

    def _describe(
        self, shape: tuple[int, int], idtype: torch.dtype, device: torch.device, is_coalesced: bool
    ) -> None:
        self.shape, self.idtype, self.device = shape, idtype, device
        self.is_coalesced = is_coalesced
        """Whether the entries are known to be distinct, and sorted by row and then column."""
        self.is_distinct = True if is_coalesced else None
        self.generation = 0
        """The length of the chain of patterns that keep this one alive."""
        self.plans: Any = None
        self._transposed: Pattern | None = None
        self._original: Callable[[], Pattern | None] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.concrete(), self.idtype, self.compressed, self.is_coalesced)

    @property
    def relation(self) -> Relation:
        """For operators, in traced code too."""
        return self._relation

    def concrete(self) -> Relation:
        """For queries. A matrix that compiled code has made holds only the ends of its edges."""
        relation = self.relation
        if not isinstance(relation, TracedRelation):
            return relation
        if not all(map(is_concrete, relation.tensors)):
            raise MatrixError(
                "this call needs the indices of the matrix, which are being traced: "
                "make the matrix outside the traced function"
            )
        return relation_of(*relation.tensors, *self.shape)

    def ids(self, end: str) -> Tensor:
        """A new tensor of the row ("src") or the column ("dst") of each entry."""
        return ids_at(self.relation, end, self.idtype)

    def transposed(self) -> Pattern:
        if is_tracing():
            return self._reversed()
        found = self._transposed or (self._original and self._original())
        if found is None:
            found = self._transposed = self._reversed()
            found._original = weakref.ref(self)  # a cycle would delay freeing the device's memory
        return found

    def _reversed(self) -> Pattern:
        compressed = self.compressed and ("dst" if self.compressed == "src" else "src")
        other = Pattern(reverse(self.relation), self.idtype, self.device, compressed)
        other.is_distinct, other.generation = self.is_distinct, self.generation
        return other

    def moved(self, device: torch.device) -> Pattern:
        relation = _core.graph.moved(self.concrete(), device)
        return Pattern(relation, self.idtype, device, self.compressed, self.is_coalesced)

    def has_duplicate(self) -> bool:
        if self.is_distinct is None:
            self._look_for_duplicates()
        return not self.is_distinct

    @on_real_ids
    def _look_for_duplicates(self) -> None:
        relation = self.concrete()
        self.is_distinct = distinct_edges(relation)[0].num_edges == relation.num_edges

    def check_distinct(self, operation: str) -> None:
        if self.has_duplicate():
            raise MatrixError(f"{operation} takes no duplicate entries: call coalesce() first")


class Diagonal(Pattern):
    """The main diagonal. Most of its uses need no relation, so it builds one only when asked."""

    is_diag = True

    def __init__(self, shape: tuple[int, int], device: torch.device) -> None:
        self._loops: Relation | None = None
        self._describe(shape, torch.int64, device, True)
        self.compressed = None

    def __reduce__(self) -> tuple[Any, ...]:
        # `torch.load` may move a tensor, and the values with it, but not a device.
        return _unpickle_diagonal, (self.shape, torch.empty(0, device=self.device))

    @property
    def relation(self) -> Relation:
        length = min(self.shape)
        if is_tracing():
            ids = torch.arange(length, dtype=torch.int32, device=self.device)
            return TracedRelation(ids, ids, *self.shape)
        if self._loops is None:  # made so that no ids need be checked, which would wait
            none = torch.empty(0, dtype=torch.int32, device=self.device)
            loops = _core.graph.with_self_loops(Relation(none, none, length, length))
            self._loops = loops.resized(*self.shape)
        return self._loops

    def transposed(self) -> Pattern:
        return Diagonal((self.shape[1], self.shape[0]), self.device)

    def moved(self, device: torch.device) -> Pattern:
        return Diagonal(self.shape, device)


class Entries(NamedTuple):
    pattern: Pattern
    val: Tensor


def _unpickle(relation: Relation, idtype: torch.dtype, *rest: Any) -> Pattern:
    return Pattern(relation, idtype, relation.device, *rest)


def _unpickle_diagonal(shape: tuple[int, int], prototype: Tensor) -> Pattern:
    return Diagonal(shape, prototype.device)
