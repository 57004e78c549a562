"""Label propagation (Zhu and Ghahramani, 2002)."""

import torch
from torch import Tensor, nn

from tanglewood import _core
from tanglewood._sparse.ops.operands import checked
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.tracing import is_tracing, uncompiled
from tanglewood._sparse.transfer import moved
from tanglewood.graph.base import DGLError
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common


class LabelPropagation(nn.Module):
    """Label propagation (Zhu and Ghahramani, 2002).

        Y = alpha P Y + (1 - alpha) Y_0, k times, from Y = Y_0

    Y_0 has the known labels, and 0 elsewhere. The layer has no parameters.

    Args:
        k: The number of steps.
        alpha: The share that comes from the neighbours in each step.
        norm_type: "sym" for P = D_in^-1/2 A D_out^-1/2, or "row" for P = D_in^-1 A. A sums over
            in-edges, and D_in and D_out hold the degrees.
        clamp: Whether to clamp Y to [0, 1] after each step.
        normalize: Whether to then scale each row, so that its absolute values add up to 1.
        reset: Whether to then restore the known labels.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> g = dgl.graph(([0, 1], [2, 3]))
        >>> layer = dgl.nn.LabelPropagation(k=2, alpha=0.5)
        >>> layer(g, torch.tensor([1, 0, 0, 0]), mask=torch.tensor([0, 1])).argmax(1).tolist()
        [1, 0, 1, 0]
    """

    def __init__(
        self,
        k: int,
        alpha: float,
        norm_type: str = "sym",
        clamp: bool = True,
        normalize: bool = False,
        reset: bool = False,
    ) -> None:
        super().__init__()
        common.check_choice("norm_type", norm_type, ("sym", "row"), ValueError)
        self.k = k
        self.alpha = alpha
        self.norm_type = norm_type
        self.clamp = clamp
        self.normalize = normalize
        self.reset = reset

    def forward(self, g: DGLGraph, labels: Tensor, mask: Tensor | None = None) -> Tensor:
        """Spread the known labels along the edges.

        Args:
            g: A homogeneous graph.
            labels: Each node's class, from 0, with shape (nodes,) or (nodes, 1). Or a value for
                each class, with shape (nodes, classes), which alone can be traced.
            mask: The nodes whose labels are known: their ids, or booleans of shape (nodes,). By
                default all are.

        Returns:
            The scores Y in float32, with shape (nodes, classes).
        """
        labels = checked(labels)
        labels = labels.float() if labels.dim() > 1 and labels.shape[1] > 1 else _one_hot(labels)
        unknown = None if mask is None else _unknown(mask, labels)
        y = first = labels if unknown is None else labels.masked_fill(unknown, 0)
        restored, is_symmetric = (1 - self.alpha) * first, self.norm_type == "sym"
        for _ in range(self.k):
            sent = common.scale_by_degree(g, "src", -0.5, y) if is_symmetric else y
            sums = spmm(g._relation(), "copy_lhs", "sum", sent, None, cast=False)
            spread = common.scale_by_degree(g, "dst", -0.5 if is_symmetric else -1.0, sums)
            y = torch.add(restored, spread, alpha=self.alpha)
            if self.clamp:
                y = y.clamp(0, 1)
            if self.normalize:
                y = nn.functional.normalize(y, p=1)
            if self.reset:
                y = first.clone() if unknown is None else torch.where(unknown, y, first)
        return y


@uncompiled
def _one_hot(labels: Tensor) -> Tensor:
    if labels.is_floating_point():
        raise DGLError(f"labels of one column must be integers, not {labels.dtype}")
    if is_tracing(labels):
        raise DGLError("LabelPropagation can be traced only with a column for each class")
    ids = labels.reshape(-1).long()
    classes = torch.arange(_core.graph.id_bound(ids), device=ids.device)
    return (ids.unsqueeze(1) == classes).float()


def _unknown(mask: Tensor, labels: Tensor) -> Tensor:
    """Booleans that broadcast over the labels."""
    mask = moved(torch.as_tensor(mask), labels.device)
    if mask.dtype in (torch.bool, torch.uint8):
        if mask.shape not in (labels.shape[:1], labels.shape):
            raise DGLError(f"a mask of shape {tuple(mask.shape)} is not for {len(labels)} nodes")
        return (mask if mask.dim() > 1 else mask.unsqueeze(1)) == 0
    everywhere = labels.new_ones((labels.shape[0], 1), dtype=torch.bool)
    return everywhere.index_put((mask,), everywhere.new_zeros(()))
