"""Where gathered rows came from, so that a backward pass can keep the nodes' rows and not theirs."""

import weakref
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from tanglewood.graph._bridge import Relation

# With fewer edges for each node, a snapshot of the nodes' rows saves too little.
_LEAST_COPIES = 4
_known: Any = WeakIdKeyDictionary()


class Origin(NamedTuple):
    """The rows are `gather(relation, target, nodes)`."""

    relation: Relation
    target: str
    nodes: Tensor


def note_origin(rows: Tensor, relation: Relation, target: str, nodes: Tensor) -> None:
    many = relation.num_edges >= _LEAST_COPIES * nodes.shape[0]
    if many and torch.is_grad_enabled() and not nodes.is_inference():
        _known[rows] = relation, target, weakref.ref(nodes), (rows._version, nodes._version)


def origin_of(rows: Tensor) -> Origin | None:
    """With a snapshot of the nodes' rows, if neither they nor the copies have changed since."""
    if rows not in _known:
        return None
    relation, target, reference, versions = _known[rows]
    nodes = reference()
    if nodes is None or versions != (rows._version, nodes._version):
        return None
    return Origin(relation, target, nodes.clone())
