from torch import Tensor, autocast, is_autocast_enabled


def index_put(
    base: Tensor, indices: tuple[Tensor, ...], values: Tensor, accumulate: bool = False
) -> Tensor:
    """`base.index_put`, in the operands' own type.

    CUDA's autocast refuses the 16-bit type that it was not asked for, which cuDNN's layers give.
    """
    if not (base.is_cuda and is_autocast_enabled("cuda")):
        return base.index_put(indices, values, accumulate)
    with autocast("cuda", enabled=False):
        return base.index_put(indices, values, accumulate)
