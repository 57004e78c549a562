"""The helper of torch_scatter that other libraries import."""

from torch import Tensor


def broadcast(src: Tensor, other: Tensor, dim: int) -> Tensor:
    """View an index with the shape of `other`.

    Args:
        src: A vector, which is laid along `dim`, or a tensor with the first axes of `other`.
        other: The tensor whose items it indexes.
        dim: The axis of the items.
    """
    before = dim % other.dim() if src.dim() == 1 else 0
    after = other.dim() - before - src.dim()
    return src.view([1] * before + list(src.shape) + [1] * after).expand_as(other)
