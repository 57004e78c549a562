"""What the explainers share."""

from collections.abc import Mapping

from torch import Tensor, nn

from tanglewood._sparse.transfer import moved
from tanglewood.graph.base import DGLError
from tanglewood.graph.frame import _select
from tanglewood.graph.heterograph import DGLGraph


def only_type(graph: DGLGraph) -> str:
    if not graph.is_homogeneous:
        raise DGLError("the graph has several types, so it needs the explainer's Hetero form")
    return graph.ntypes[0]


def check_features(graph: DGLGraph, feat: Mapping[str, Tensor]) -> None:
    if not isinstance(feat, Mapping):
        raise DGLError(f"feat must be a dict by node type, not {type(feat).__name__}")
    for ntype, x in feat.items():
        if x.dim() != 2 or len(x) != graph.num_nodes(ntype):
            shape = f"({graph.num_nodes(ntype)}, width)"
            raise DGLError(f"expected features of shape {shape}, not {tuple(x.shape)}")


def bring(module: nn.Module, graph: DGLGraph) -> None:
    """Move a module to the graph's device."""
    if any(x.device != graph.device for x in (*nn.Module.parameters(module), *module.buffers())):
        module.to(graph.device)


def rows_of(values: Tensor, ids: Tensor) -> Tensor:
    return _select(values, moved(ids, values.device))


def mean(values: Tensor) -> Tensor:
    """0 if there are none, as for a relation without edges."""
    return values.sum() / max(values.numel(), 1)


def mean_entropy(mask: Tensor, eps: float = 0.0) -> Tensor:
    """It is low where each value is near 0 or 1."""
    rest = 1 - mask
    return -mean(mask * (mask + eps).log() + rest * (rest + eps).log())
